//! Scoring a catalogue for one visitor.

use forage_math::{Aligned, axpy, log_sum_exp, vectorized};
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;

use super::appeal::mean_and_hope;
use super::lottery::boldness;
use super::{ClickModel, Contender, Shortlist, Signals, Tastes, Visitor, sigmoid};
use crate::top::{Top, top};

/// How many items are scanned at a time, so that their scores stay in a near cache.
const STRIDE: usize = 2048;
/// A pool has this many of the likeliest items and of the most hoped for, and four more of each for every position.
const POOL: usize = 256;

/// What a slate is chosen for.
#[derive(Clone, Copy)]
pub struct ClickRequest<'a> {
    pub tastes: &'a Tastes,
    pub visitor: &'a Visitor,
    pub placement: &'a str,
    pub n: usize,
    /// The largest share of the slate's expected clicks to spend on learning, from 0 to 1.
    pub explore: f32,
    /// Whether to add the random part, which is of use only if the slate is logged.
    pub randomises: bool,
    pub seed: u64,
}

/// The items of a large catalogue that are worth scoring exactly.
#[derive(Debug)]
pub struct Pool {
    /// Ascending.
    pub items: Vec<u32>,
    /// The log of the sum of all items' odds, before taste and friends.
    normaliser: f32,
    /// What the scan's `sequence` signals were too high by. It is known only once they have all been seen.
    pub excess: f32,
}

/// One item of a slate. Its score is the sum of the first five figures.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Pick {
    /// The chance of a click at the top of the slate, leaving friends aside.
    pub relevance: f32,
    /// What friends add to that chance.
    pub friends: f32,
    /// The bonus for what showing it would teach about the user.
    pub diversity: f32,
    /// The bonus for what it would teach about the item.
    pub uncertainty: f32,
    /// What a random swap gave or took to put it here.
    pub random: f32,
    pub item: u32,
    /// Whether it is here only to be tried: it is not among the likeliest.
    pub explored: bool,
    /// The chance that it had of being put here, where that is known.
    pub probability: Option<f32>,
    /// To be handed back with the answer, in a [`Trial`](super::Trial).
    pub signals: Signals,
}

impl Pick {
    pub fn score(&self) -> f32 {
        self.relevance + self.friends + self.diversity + self.uncertainty + self.random
    }
}

/// A slate, and how it was chosen.
#[derive(Clone, Debug, Default)]
pub struct Choice {
    /// By falling score.
    pub picks: Vec<Pick>,
    /// The share of the likeliest slate's clicks that this one is expected to lose.
    pub cost: f32,
    /// Empty unless each of its items had a chance at each position.
    pub shortlist: Shortlist,
}

impl From<Vec<Pick>> for Choice {
    fn from(picks: Vec<Pick>) -> Self {
        Self { picks, ..Self::default() }
    }
}

impl ClickModel {
    /// Finds the items that may win a place, in one pass over rough signals. It ranks by hope as well as by chance,
    /// so a doubtful or new item is found however low its relevance.
    ///
    /// `fill` is given the first item of a run, and writes the run's `sequence` and `offsets`, as for
    /// [`slate`](Self::slate). `allows` is a further test, too slow to make of every item.
    pub fn retrieve(
        &self,
        request: &ClickRequest,
        allows: impl Fn(u32) -> bool,
        mut fill: impl FnMut(usize, &mut [f32], &mut [f32]),
    ) -> Pool {
        let &ClickRequest { tastes, visitor, n, explore, .. } = request;
        let (weights, boldness) = (self.weights(), boldness(explore));
        let [mut likeliest, mut hoped] = [(); 2].map(|()| Top::new(POOL + 4 * n.min(self.items())));
        let (mut logits, mut offsets, mut normalisers) = (Aligned::zeros(STRIDE), Aligned::zeros(STRIDE), Vec::new());
        let mut lifts = tastes.items().iter().zip(tastes.rough_lifts(&visitor.taste, weights.taste)).peekable();
        for (first, briefs) in (0..).step_by(STRIDE).zip(self.appeal.briefs.chunks(STRIDE)) {
            let (logits, scores) = (&mut logits[..briefs.len()], &mut offsets[..briefs.len()]);
            fill(first, logits, scores);
            vectorized!(for ((logit, score), &brief) in logits.iter_mut().zip(&mut *scores).zip(briefs) {
                *logit = logit.mul_add(weights.sequence, mean_and_hope(brief).0);
                *score += *logit;
            });
            if visitor.circle.favourites().len() > 0 {
                normalisers.push(log_sum_exp(logits));
            }
            while let Some((&item, lift)) = lifts.next_if(|&(&item, _)| (item as usize) < first + scores.len()) {
                scores[item as usize - first] += lift;
            }
            likeliest.offer(first, scores, &allows);
            if explore > 0.0 {
                vectorized!(for (score, &brief) in scores.iter_mut().zip(briefs) {
                    *score = boldness.mul_add(mean_and_hope(brief).1, *score);
                });
                hoped.offer(first, scores, &allows);
            }
        }
        let own = visitor.streaks.iter().map(|streak| streak.0).chain(visitor.circle.favourites());
        let mut items = [likeliest.finish(), hoped.finish()].concat();
        items.extend(own.filter(|&item| (item as usize) < self.items()));
        items.sort_unstable();
        items.dedup();
        Pool { items, normaliser: log_sum_exp(&normalisers), excess: 0.0 }
    }

    /// A word for each item, which [`retrieve`](Self::retrieve) reads right after each `fill`.
    pub fn briefs(&self) -> &[u32] {
        &self.appeal.briefs
    }

    /// The best `n` items for a visitor, or all that may be shown if they are fewer.
    ///
    /// There is a value for each item of `pool`, or else of the catalogue, in `sequence`, which is its
    /// [`Signals::sequence`], and in `offsets`: -inf if it must not be shown, and otherwise the log of its boost.
    pub fn slate(&self, request: &ClickRequest, pool: Option<&Pool>, sequence: &[f32], offsets: &[f32]) -> Choice {
        let &ClickRequest { tastes, visitor, explore, randomises, .. } = request;
        let weights = self.weights();
        let item_at = |at: u32| pool.map_or(at, |pool| pool.items[at as usize]);
        let place_of = |item: u32| match pool {
            Some(pool) => pool.items.binary_search(&item).ok(),
            None => Some(item as usize).filter(|&at| at < sequence.len()),
        };
        let gather = |all: &[f32]| match pool {
            Some(pool) => pool.items.iter().map(|&item| all[item as usize]).collect(),
            None => all.to_vec(),
        };

        let mut logits: Vec<f32> = gather(&self.appeal.means);
        axpy(&mut logits, weights.sequence, sequence);
        let normaliser =
            || pool.map_or_else(|| log_sum_exp(&logits), |pool| pool.normaliser - weights.sequence * pool.excess);
        let (unliked, favourites) = visitor.circle.lifts(normaliser, |item| place_of(item).map(|at| logits[at]));
        // Taste comes after friends, so that a skip also lowers the items that only friends speak for.
        match pool {
            Some(pool) => (logits.iter_mut().zip(&pool.items))
                .for_each(|(logit, &item)| *logit += weights.taste * tastes.lift(&visitor.taste, item)),
            None => tastes.add_lifts(&visitor.taste, weights.taste, &mut logits),
        }
        let mut add = |item, lift| place_of(item).into_iter().for_each(|at| logits[at] += lift);
        favourites.iter().for_each(|&(item, lift)| add(item, weights.friends * lift));
        for &(item, (skipped, clicked)) in &visitor.streaks {
            add(item, weights.skipped * skipped + weights.clicked * clicked);
        }
        axpy(&mut logits, 1.0, offsets);

        let mut places = top(&logits, request.n);
        let n = places.len();
        if explore > 0.0 {
            let mut hopes = gather(&self.appeal.hopes);
            vectorized!(for (hope, logit) in hopes.iter_mut().zip(&logits) {
                *hope = hope.mul_add(boldness(explore), *logit);
            });
            places.iter().for_each(|&at| hopes[at as usize] = f32::NEG_INFINITY);
            places.extend(top(&hopes, Shortlist::size(n) - n));
        }
        let level = self.blend.placement(request.placement) + weights.friends * unliked;
        let mut contenders = Vec::with_capacity(places.len());
        vectorized!(for &at in &places {
            let item = item_at(at);
            let doubt = if explore > 0.0 { tastes.doubt(&visitor.taste, item) } else { 0.0 };
            let (logit, hope) = (logits[at as usize] + level, self.appeal.hopes[item as usize]);
            contenders.push(Contender { item, logit, doubt, hope });
        });

        let shortlist = Shortlist { contenders, attention: self.attention(n) };
        let lottery = shortlist.lottery(explore, randomises);
        let (seats, cost) = lottery.draw(&shortlist.attention, &mut Xoshiro256PlusPlus::seed_from_u64(request.seed));
        let picks = seats.iter().enumerate().map(|(position, seat)| {
            let at = seat.at as usize;
            let Contender { item, logit, .. } = shortlist.contenders[at];
            let (skipped, clicked) = lookup(&visitor.streaks, item);
            let (taste, friends) = (tastes.lift(&visitor.taste, item), unliked + lookup(&favourites, item));
            let relevance = if friends == 0.0 { seat.chance } else { sigmoid(logit - weights.friends * friends) };
            Pick {
                relevance,
                friends: seat.chance - relevance,
                diversity: seat.diversity,
                uncertainty: seat.uncertainty,
                random: seat.random,
                item,
                explored: at >= n,
                probability: randomises.then(|| lottery.chance(at, position)),
                signals: Signals { sequence: sequence[places[at] as usize], taste, friends, skipped, clicked },
            }
        });
        Choice {
            picks: picks.collect(),
            cost,
            shortlist: if lottery.covers() { shortlist } else { Default::default() },
        }
    }

    /// How much each of the first `n` positions is looked at. It never rises, or the likeliest order would not be best.
    fn attention(&self, n: usize) -> Vec<f32> {
        let lowest = |least: &mut f32, position: usize| {
            *least = least.min(self.blend.position(position.try_into().unwrap_or(u16::MAX)));
            Some(least.exp())
        };
        (0..n).scan(0.0, lowest).collect()
    }
}

fn lookup<T: Copy + Default>(sorted: &[(u32, T)], item: u32) -> T {
    sorted.binary_search_by_key(&item, |&(item, _)| item).map(|at| sorted[at].1).unwrap_or_default()
}
