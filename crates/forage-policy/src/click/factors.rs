//! A small space of tastes, in which skips teach as well as clicks.
//!
//! A user is a point φ ~ N(0, I), an item a vector v, and φ·v is added to the log-odds. The sequence model cannot do
//! this job, since a softmax learns nothing from what was passed over.

use std::array::from_fn;
use std::sync::OnceLock;

use forage_math::inline::{axpy, dot, max, prefetch};
use forage_math::{dot_rows, gemv, vectorized};
use serde::{Deserialize, Serialize};

use super::constants::{ANCHOR_LIKES, ANCHOR_SCALE, FACTOR_VARIANCE, UNCHOSEN_WEIGHT};
use super::gaussian::Gaussian;
use crate::{Factors, top};

pub(super) const WIDTH: usize = 16;
pub(super) type Vector = [f32; WIDTH];

/// What [`ItemFactors::keenness`] is until it has been fitted.
const FIRST_KEENNESS: f32 = 0.5;
const LONGEST_ANCHOR: f32 = 2.0;
/// In a larger catalogue only this many of the most liked items are anchored, and trials may place as many again.
/// The rest have too few likes to be told from an unknown item.
const MOST_ANCHORS: usize = 1 << 16;
/// Later picks of a long slate shrink the diversity term no further, which bounds what it costs.
const MOST_DIVERSE_PICKS: usize = 24;

/// One answer of one user.
#[derive(Clone, Copy, Debug)]
pub struct Observation {
    /// The item that was answered.
    pub item: u32,
    /// The log-odds of a click from everything but the user's factors.
    pub offset: f32,
    /// The variance of the error in those and in the item's factors.
    pub noise: f32,
    /// False for a skip.
    pub clicked: bool,
}

/// What is believed about one user's factors.
#[derive(Clone, Debug)]
pub struct UserFactors(pub(super) Gaussian<WIDTH>);

/// The items' places in the space of tastes.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct ItemFactors {
    /// The item of each row, ascending.
    pub(super) items: Vec<u32>,
    /// For every 32 items, a bit for each that has a row, and the first of those rows.
    #[serde(skip)]
    pub(super) ranks: OnceLock<Vec<(u32, u32)>>,
    pub(super) vectors: Vec<Vector>,
    /// Where the log puts each item, before any trial.
    pub(super) anchors: Vec<Vector>,
    /// The precision that ratings in the log have added to each anchor.
    pub(super) rated: Vec<f32>,
    /// The [`Factors`] that the anchors came from.
    pub(super) components: Vec<[f32; Factors::WIDTH]>,
    /// Every item's first coordinate, so that a user's first coordinate is how readily they click at all.
    pub(super) keenness: f32,
    /// The share of the log that such ratings make up.
    pub(super) rated_share: f32,
    /// The variance of each coordinate of an item about its anchor.
    pub(super) variance: f32,
    /// The mean of the users' factors. It is taken off each user's, or it and the items' biases could drift apart for
    /// ever, and older evidence about an item would be on another scale than newer.
    pub(super) centre: Vector,
}

impl Default for ItemFactors {
    fn default() -> Self {
        Self {
            items: Vec::new(),
            ranks: OnceLock::new(),
            vectors: Vec::new(),
            anchors: Vec::new(),
            rated: Vec::new(),
            components: Vec::new(),
            keenness: FIRST_KEENNESS,
            rated_share: 0.0,
            variance: FACTOR_VARIANCE.0,
            centre: [0.0; WIDTH],
        }
    }
}

impl ItemFactors {
    /// Starts from the principal components of who liked what.
    pub fn new(factors: &Factors) -> Self {
        let anchor = |&item: &u32| {
            let (row, share) = (factors.item(item), factors.shares()[item as usize]);
            // A component's effect on the chance of a like, over p(1 - p), is its effect on the log-odds.
            let slope = ANCHOR_SCALE / (share * (1.0 - share) + ANCHOR_LIKES / factors.users() as f32);
            // The first component is how much a user likes at all, which is the first coordinate's job already.
            let vector: Vector = from_fn(|at| if at == 0 { 0.0 } else { slope * row[at] * factors.spreads()[at] });
            let shrink = (LONGEST_ANCHOR / forage_math::dot(&vector, &vector).sqrt()).min(1.0);
            from_fn(|at| if at == 0 { FIRST_KEENNESS } else { shrink * vector[at] })
        };
        let mut items = top(factors.shares(), MOST_ANCHORS);
        items.sort_unstable();
        let anchors: Vec<Vector> = items.iter().map(anchor).collect();
        let components = items.iter().map(|&item| from_fn(|at| factors.item(item)[at])).collect();
        Self { rated: vec![0.0; items.len()], items, vectors: anchors.clone(), anchors, components, ..Self::default() }
    }

    /// Trusts the anchors only by this `share`, which is that of the likes that no recommendation led to.
    ///
    /// The other likes show mostly who was shown what, and trials count them already, with their skips. The vectors
    /// stay as they are, since a fit to those trials gets further from there than from zero.
    pub fn discount_anchors(&mut self, share: f32) {
        self.anchors.iter_mut().flatten().chain(&mut self.rated).for_each(|value| *value *= share);
        self.rated_share *= share;
    }

    /// How far the items in the log's histories were their users' own choice, from 0 to 1. Popularity and the sequence
    /// model are scaled by it.
    pub fn choice(&self) -> f32 {
        1.0 - self.rated_share * (1.0 - UNCHOSEN_WEIGHT)
    }

    pub(super) fn set_keenness(&mut self, keenness: f32) {
        self.keenness = keenness;
        self.vectors.iter_mut().for_each(|vector| vector[0] = keenness);
    }

    /// `weight` times what a user's factors add to all items alike, and times the rest of those factors. `None` while
    /// they are all 0.
    pub(super) fn split(&self, UserFactors(user): &UserFactors, weight: f32) -> Option<(f32, Vector)> {
        let mut point = user.mean.map(|value| weight * value);
        (user.mean != [0.0; WIDTH]).then(|| (self.keenness * std::mem::take(&mut point[0]), point))
    }

    /// The items that have a row, ascending.
    pub(super) fn items(&self) -> &[u32] {
        &self.items
    }

    #[inline(always)]
    pub(super) fn row(&self, item: u32) -> Option<usize> {
        // In all but a large catalogue, an item's row is its number.
        if self.items.get(item as usize) == Some(&item) {
            Some(item as usize)
        } else {
            let (&(bits, before), bit) = (self.ranks.get_or_init(|| self.ranks()).get(item as usize / 32)?, item % 32);
            (bits >> bit & 1 == 1).then(|| (before + (bits & !(u32::MAX << bit)).count_ones()) as usize)
        }
    }

    fn ranks(&self) -> Vec<(u32, u32)> {
        let mut ranks = vec![(0, 0); self.items.last().map_or(0, |&last| last as usize / 32 + 1)];
        for (row, &item) in self.items.iter().enumerate().rev() {
            let (bits, before) = &mut ranks[item as usize / 32];
            (*bits, *before) = (*bits | 1 << (item % 32), row as u32);
        }
        ranks
    }

    /// Spreads `votes` for rows over the rows that the same people like, by projecting on the components.
    pub(super) fn generalise(&self, votes: &[f32]) -> Vec<f32> {
        let mut profile = [0.0; Factors::WIDTH];
        vectorized!(for (row, &vote) in self.components.iter().zip(votes).filter(|(_, vote)| **vote != 0.0) {
            axpy(&mut profile, vote, row);
        });
        let mut spread = vec![0.0; self.components.len()];
        gemv(&mut spread, self.components.as_flattened(), &profile);
        spread
    }

    #[inline(always)]
    fn unknown(&self) -> Vector {
        from_fn(|at| if at == 0 { self.keenness } else { 0.0 })
    }

    #[inline(always)]
    pub(super) fn vector(&self, item: u32) -> Vector {
        self.row(item).map_or_else(|| self.unknown(), |row| self.vectors[row])
    }

    /// The factors of a user who gave these answers.
    pub fn infer(&self, observations: &[Observation]) -> UserFactors {
        vectorized!({
            let mut belief = Gaussian::independent(self.centre, [1.0; WIDTH]);
            for &Observation { item, offset, noise, clicked } in observations {
                let vector = &self.vector(item);
                belief.observe(vector, offset + dot(&belief.mean, vector), noise, clicked);
            }
            axpy(&mut belief.mean, -1.0, &self.centre);
            UserFactors(belief)
        })
    }

    /// The log-odds that a user's `factors` add to an item.
    pub(super) fn logit_offset(&self, factors: &UserFactors, item: u32) -> f32 {
        forage_math::dot(&self.vector(item), &factors.0.mean)
    }

    /// Adds `weight` times those to the logits of these items.
    pub(super) fn add_logit_offsets_of(&self, items: &[u32], factors: &UserFactors, weight: f32, logits: &mut [f32]) {
        let Some((shared, point)) = self.split(factors, weight) else { return };
        let placed = items.iter().enumerate().filter_map(|(at, &item)| Some((at, self.row(item)? as u32)));
        let (places, rows): (Vec<usize>, Vec<u32>) = placed.unzip();
        rows.iter().for_each(|&row| prefetch(&self.vectors[row as usize], 1));
        let mut logit_offsets = vec![0.0; rows.len()];
        dot_rows(&mut logit_offsets, self.vectors.as_flattened(), &rows, &point);
        logits.iter_mut().for_each(|logit| *logit += shared);
        places.into_iter().zip(logit_offsets).for_each(|(at, logit_offset)| logits[at] += logit_offset);
    }

    /// Adds `weight` times those to every item's logit.
    pub(super) fn add_logit_offsets(&self, factors: &UserFactors, weight: f32, logits: &mut [f32]) {
        let Some((shared, point)) = self.split(factors, weight) else { return };
        vectorized!(logits.iter_mut().for_each(|logit| *logit += shared));
        let count = self.items.partition_point(|&item| (item as usize) < logits.len());
        let mut logit_offsets = vec![0.0; count];
        gemv(&mut logit_offsets, self.vectors[..count].as_flattened(), &point);
        if count == logits.len() {
            forage_math::axpy(logits, 1.0, &logit_offsets);
        } else {
            self.items
                .iter()
                .zip(logit_offsets)
                .for_each(|(&item, logit_offset)| logits[item as usize] += logit_offset);
        }
    }

    /// For each candidate, the standard deviation of what the user's factors add: `sqrt(vᵀA⁻¹v)`, REN's diversity term.
    ///
    /// As in REN, `A` gains `vvᵀ` with each of the first `picks` picks, so the term shrinks for items like those. The
    /// picks are greedy, by each candidate's score plus `optimism` times the term.
    pub(super) fn user_sds(&self, user: &UserFactors, scored: &[(u32, f32)], picks: usize, optimism: f32) -> Vec<f32> {
        // Candidates lie side by side, a lane each, so that no sum runs across a vector register.
        const LANES: usize = 16;
        let mut groups = vec![[[0.0; LANES]; WIDTH]; scored.len().div_ceil(LANES)];
        let mut scores = vec![f32::NEG_INFINITY; groups.len() * LANES];
        for (at, &(item, score)) in scored.iter().enumerate() {
            scores[at] = score;
            for (column, value) in groups[at / LANES].iter_mut().zip(self.vector(item)).skip(1) {
                column[at % LANES] = value;
            }
        }
        #[inline(always)]
        fn products(group: &[[f32; LANES]; WIDTH], with: &Vector) -> [f32; LANES] {
            let mut sums = [0.0; LANES];
            for (column, &factor) in group.iter().zip(with) {
                axpy(&mut sums, factor, column);
            }
            sums
        }
        let (mut belief, mut variances, mut hopes) = (user.0.clone(), vec![0.0; scores.len()], scores.clone());
        let mut sds = vec![0.0; scores.len()];
        vectorized!({
            for (group, variances) in groups.iter().zip(variances.as_chunks_mut::<LANES>().0) {
                let mut sums = [0.0; LANES];
                for (row, column) in belief.rows().iter().zip(group) {
                    let products = products(group, row);
                    (0..LANES).for_each(|lane| sums[lane] = column[lane].mul_add(products[lane], sums[lane]));
                }
                *variances = sums;
            }
            for (score, &variance) in scores.iter_mut().zip(&variances) {
                *score = if variance > 0.0 { *score } else { f32::NEG_INFINITY };
            }
            for _ in 0..picks.min(MOST_DIVERSE_PICKS) {
                for ((hope, score), variance) in hopes.iter_mut().zip(&scores).zip(&variances) {
                    *hope = score + optimism * variance.max(0.0).sqrt();
                }
                let most = max(&hopes);
                let Some(best) = hopes.iter().position(|&hope| hope == most && hope.is_finite()) else { break };
                (scores[best], sds[best]) = (f32::NEG_INFINITY, variances[best].max(0.0).sqrt());
                let explained = belief.condition(&from_fn(|column| groups[best / LANES][column][best % LANES]));
                for (group, variances) in groups.iter().zip(variances.as_chunks_mut::<LANES>().0) {
                    let (products, mut left) = (products(group, &explained), *variances);
                    (0..LANES).for_each(|lane| left[lane] -= products[lane] * products[lane]);
                    *variances = left;
                }
            }
            // A pick keeps the term that it was picked with, and variances only fall.
            sds.iter_mut().zip(&variances).for_each(|(sd, variance)| *sd = sd.max(variance.max(0.0).sqrt()));
        });
        sds.truncate(scored.len());
        sds
    }

    /// Gives a row to each of these items that has none, while there is room.
    pub(super) fn place(&mut self, items: impl Iterator<Item = u32>) {
        let new = items.filter(|&item| self.row(item).is_none()).take(2 * MOST_ANCHORS - self.items.len());
        let mut items: Vec<u32> = new.chain(self.items.iter().copied()).collect();
        items.sort();
        let rows: Vec<Option<usize>> = items.iter().map(|&item| self.row(item)).collect();
        fn moved<T: Copy>(rows: &[Option<usize>], old: &[T], unknown: T) -> Vec<T> {
            rows.iter().map(|row| row.map_or(unknown, |row| old[row])).collect()
        }
        *self = Self {
            vectors: moved(&rows, &self.vectors, self.unknown()),
            anchors: moved(&rows, &self.anchors, self.unknown()),
            rated: moved(&rows, &self.rated, 0.0),
            keenness: self.keenness,
            rated_share: self.rated_share,
            variance: self.variance,
            centre: self.centre,
            components: moved(&rows, &self.components, [0.0; Factors::WIDTH]),
            items,
            ranks: OnceLock::new(),
        };
    }
}
