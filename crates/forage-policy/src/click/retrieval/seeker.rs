//! One request's search of an index: for the likeliest items, and for those with the highest UCB.

use forage_math::inline::{above, axpy, prefetch};
use forage_math::{Query, dot, vectorized};

use super::Rules;
use super::terms::{Highest, ItemTerms};
use crate::click::factors::WIDTH;
use crate::click::{Candidates, ClickRequest};
use crate::index::{BLOCK, LOWEST, Probe, Seeker, Total};
use crate::top::Top;

/// How many standard deviations an item's residual and factors may add to its score. The bound also takes the block's
/// highest bias and longest residual, which are seldom one item's, so less is lost than a normal tail would suggest.
const DEVIATIONS: f32 = 4.3;
/// This many blocks are read whatever the rules allow of them, since they hold much of the normaliser.
const LEAST_BLOCKS: usize = 32;
/// Reading a block takes as long as marking this many items. A filter's items are marked once the search has taken as
/// long as that will, so neither a broad filter nor a narrow one costs more than twice what it must.
const MARKS_A_BLOCK: usize = 128;

/// How many of the likeliest and of the optimistic items to keep by their rough scores, so that the best by their exact
/// ones are among them. Where there are optimistic items, they are also a reserve for the likeliest.
fn kept(n: usize, explores: bool) -> [usize; 2] {
    let some_more = n + n / 4;
    if explores { [some_more + 8, (some_more + 4).max(Candidates::size(n)) + 8] } else { [some_more + 16, 0] }
}

pub(super) struct SlateSeeker<'a> {
    probe: &'a Probe<'a>,
    terms: &'a ItemTerms,
    rules: &'a Rules<'a>,
    /// The user's factors, unless they are zero.
    factors: Option<Query>,
    exploration_scale: f32,
    /// The squares of what a residual and factors of length 1 may add.
    reach: [f32; 2],
    /// Ascending. These items are scored apart.
    own_slots: Vec<u32>,
    /// For each block, the slots that the rules may allow, once those have been listed.
    marks: Vec<u64>,
    blocks_read: usize,
    /// For each cluster, the highest score and UCB that it may hold.
    bounds: Vec<[f32; 2]>,
    pub likeliest: Top,
    pub optimistic: Top,
    /// Of the sequence model's logits, and for a user with friends of the click model's.
    pub logits: Total,
    pub odds: Option<Total>,
}

impl<'a> SlateSeeker<'a> {
    pub fn new(
        (probe, terms): (&'a Probe, &'a ItemTerms),
        request: &ClickRequest,
        rules: &'a Rules,
        (factor_weight, exploration_scale): (f32, f32),
        own: &[u32],
    ) -> Self {
        let (index, n) = (probe.index, request.n.min(probe.index.slots.len()));
        let point = request.item_factors.split(&request.user.factors, factor_weight).map(|(_, point)| point);
        let factor_variance = point.map_or(0.0, |point| dot(&point, &point) / (WIDTH - 1) as f32);
        let mut own_slots = Vec::from_iter(own.iter().map(|&item| index.slots[item as usize]));
        own_slots.sort_unstable();
        let has_friends = request.user.social.favourites().len() > 0;
        let [likeliest, optimistic] = kept(n, exploration_scale > 0.0);
        let mut seeker = Self {
            probe,
            terms,
            rules,
            factors: point.map(|point| terms.factors.query(&point)),
            exploration_scale,
            reach: [(terms.weight * probe.deviation).powi(2), factor_variance]
                .map(|square| DEVIATIONS.powi(2) * square),
            own_slots,
            marks: Vec::new(),
            blocks_read: 0,
            bounds: Vec::new(),
            likeliest: Top::new(likeliest),
            optimistic: Top::new(optimistic),
            logits: Total::new(probe, 1.0, &index.masses),
            odds: has_friends.then(|| Total::new(probe, terms.weight, &terms.cluster_masses)),
        };
        let (mut bounds, error) = (vec![[0.0; 2]; index.radii.len()], terms.weight.abs() * probe.centre_error);
        let clusters = probe.centres.iter().zip(&index.radii).zip(&terms.clusters);
        vectorized!(for (bounds, ((&centre, &radius), highest)) in bounds.iter_mut().zip(clusters) {
            let [score, upper] = seeker.bounds(centre, radius, highest);
            *bounds = [score + error, upper + error];
        });
        seeker.bounds = bounds;
        seeker
    }

    /// The highest score and UCB that some items may have, before their offsets.
    #[inline(always)]
    fn bounds(&self, centre: f32, radius: f32, highest: &Highest) -> [f32; 2] {
        let (&Highest { base, upper, bonus, factor_norm }, scale) = (highest, self.exploration_scale);
        let reach = (self.reach[0] * radius * radius + self.reach[1] * factor_norm * factor_norm).sqrt();
        let score = base + self.terms.weight * centre + reach;
        [score, score + scale.min(1.0) * (upper - base) + (scale - 1.0).max(0.0) * bonus]
    }

    /// What an item's score or UCB must exceed, before its offset.
    #[inline(always)]
    fn bars(&self) -> [f32; 2] {
        [self.likeliest.bar().max(LOWEST) - self.rules.ceiling, self.optimistic.bar().max(LOWEST) - self.rules.ceiling]
    }

    fn mark_if_narrow(&mut self) {
        let (index, Some(items)) = (self.probe.index, (self.rules.listed)(self.blocks_read * MARKS_A_BLOCK)) else {
            return;
        };
        self.marks = vec![0; index.blocks.len()];
        for slot in items.iter().filter_map(|&item| index.slots.get(item as usize)).map(|&slot| slot as usize) {
            self.marks[slot / BLOCK] |= 1 << (slot % BLOCK);
        }
        let is_marked = |&block: &u32| self.marks[block as usize] != 0;
        for (bounds, members) in self.bounds.iter_mut().zip(&index.members) {
            if !members.blocks.iter().any(is_marked) {
                *bounds = [f32::NEG_INFINITY; 2];
            }
        }
    }
}

impl Seeker for SlateSeeker<'_> {
    fn cluster_margins(&mut self, margins: &mut [f32]) {
        self.likeliest.tighten();
        self.optimistic.tighten();
        let bars = self.bars();
        vectorized!(for (margin, [score, upper]) in margins.iter_mut().zip(&self.bounds) {
            *margin = (score - bars[0]).max(upper - bars[1]);
        });
    }

    fn prefetch_margin(&self, block: usize) {
        prefetch(&self.terms.blocks[block], 1);
    }

    #[inline(always)]
    fn block_margin(&self, block: usize, centre: f32) -> f32 {
        if self.marks.get(block) == Some(&0) {
            return f32::NEG_INFINITY;
        }
        let [score, upper] = self.bounds(centre, self.probe.index.blocks[block].radius, &self.terms.blocks[block]);
        let bars = self.bars();
        (score - bars[0]).max(upper - bars[1])
    }

    fn read(&mut self, block: usize, centre: f32, later: usize) {
        let (index, terms, first) = (self.probe.index, self.terms, (block * BLOCK) as u32);
        for table in [&index.biases, &terms.bases, &terms.bonuses] {
            prefetch(&table[later], 1);
        }
        prefetch(&index.items[block], 1);
        let own = &self.own_slots[self.own_slots.partition_point(|&slot| slot < first)..];
        let (summary, bars, scale) = (&index.blocks[block], self.bars(), self.exploration_scale);
        let (mut scores, mut uppers) = ([0.0; BLOCK], [0.0; BLOCK]);
        let mut passing = vectorized!({
            let products = self.probe.products(block, centre, later);
            let (mut biases, mut sums) = (index.biases[block], terms.bases[block]);
            for lane in own.iter().map(|slot| (slot - first) as usize).take_while(|&lane| lane < BLOCK) {
                (biases[lane], sums[lane]) = (f32::NEG_INFINITY, f32::NEG_INFINITY);
            }
            self.logits.add(summary.cluster, summary.mass, &products, &biases);
            if let Some(odds) = &mut self.odds {
                odds.add(summary.cluster, terms.block_masses[block], &products, &sums);
            }
            axpy(&mut sums, terms.weight, &products);
            if let Some(factors) = self.factors.as_ref().filter(|_| terms.blocks[block].factor_norm > 0.0) {
                axpy(&mut sums, 1.0, &terms.factors.products(factors, block, later));
            }
            scores = sums;
            axpy(&mut sums, scale, &terms.bonuses[block]);
            uppers = sums;
            above(&scores, bars[0]) | above(&uppers, bars[1])
        });
        passing &= self.marks.get(block).unwrap_or(&u64::MAX);
        while passing != 0 {
            let lane = passing.trailing_zeros() as usize;
            passing &= passing - 1;
            let item = index.items[block][lane];
            let offset = (self.rules.offset)(item);
            self.likeliest.push(scores[lane] + offset, item);
            self.optimistic.push(uppers[lane] + offset, item);
        }
        self.blocks_read += 1;
        if self.marks.is_empty() && self.blocks_read >= LEAST_BLOCKS && self.blocks_read.is_power_of_two() {
            self.mark_if_narrow();
        }
    }
}
