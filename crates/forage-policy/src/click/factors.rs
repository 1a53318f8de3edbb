//! A small space of tastes, in which skips teach as well as clicks.
//!
//! A user is a point φ ~ N(0, I), an item a vector v, and φ·v is added to the log-odds. The sequence model cannot do
//! this job, since a softmax learns nothing from what was passed over.

use std::array::from_fn;
use std::sync::OnceLock;

use forage_math::inline::{axpy, dot, sigmoid};
use forage_math::{Quantised, gemv, vectorized};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use serde::{Deserialize, Serialize};

use super::gaussian::Gaussian;
use crate::{Factors, top};

const WIDTH: usize = 16;
type Vector = [f32; WIDTH];

/// Every item's first coordinate, so that a user's first coordinate is how readily they click at all.
const KEENNESS: f32 = 0.5;
/// The variance of each other coordinate of an item about its anchor.
const ITEM_VARIANCE: f32 = 0.1;
/// Vectors at zero would stay there whatever the trials said, so each fit starts with a nudge of this size.
const JITTER: f32 = 0.05;
/// Anchors are shortened, because the sequence model and friends already tell some of what they do.
const ANCHOR_SCALE: f32 = 0.7;
/// An anchor is shrunk as if this many more users had liked the item at random.
const ANCHOR_LIKES: f32 = 10.0;
const LONGEST_ANCHOR: f32 = 2.0;
/// In a larger catalogue only this many of the most liked items are anchored, and trials may place as many again.
/// The rest have too few likes to be told from an unknown item.
const MOST_ANCHORS: usize = 1 << 16;

/// One answer of one user.
#[derive(Clone, Copy, Debug)]
pub struct Observation {
    pub item: u32,
    /// The log-odds of a click from everything but the user's taste.
    pub offset: f32,
    pub clicked: bool,
}

/// What is believed about one user's taste.
#[derive(Clone, Debug)]
pub struct UserFactors(Gaussian<WIDTH>);

impl UserFactors {
    /// `weight` times what it adds to all items alike, and times the rest of its point. `None` while that is the origin.
    fn split(&self, weight: f32) -> Option<(f32, Vector)> {
        let mut point = self.0.mean.map(|value| weight * value);
        (self.0.mean != [0.0; WIDTH]).then(|| (KEENNESS * std::mem::take(&mut point[0]), point))
    }
}

/// The items' places in the space of tastes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ItemFactors {
    /// The item of each row, ascending.
    items: Vec<u32>,
    vectors: Vec<Vector>,
    /// Where the log of likes puts each item, before any trial.
    anchors: Vec<Vector>,
    /// The [`Factors`] that the anchors came from.
    components: Vec<[f32; Factors::WIDTH]>,
    /// The vectors, for the scan of a large catalogue.
    #[serde(skip)]
    rough: OnceLock<Quantised>,
}

const UNKNOWN: Vector = {
    let mut vector = [0.0; WIDTH];
    vector[0] = KEENNESS;
    vector
};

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
            from_fn(|at| UNKNOWN[at] + shrink * vector[at])
        };
        let mut items = top(factors.shares(), MOST_ANCHORS);
        items.sort_unstable();
        let anchors: Vec<Vector> = items.iter().map(anchor).collect();
        let components = items.iter().map(|&item| from_fn(|at| factors.item(item)[at])).collect();
        Self { items, vectors: anchors.clone(), anchors, components, rough: OnceLock::new() }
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
            self.items.binary_search(&item).ok()
        }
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
    fn vector(&self, item: u32) -> &Vector {
        self.row(item).map_or(&UNKNOWN, |row| &self.vectors[row])
    }

    /// The taste of a user who gave these answers.
    pub fn infer(&self, observations: &[Observation]) -> UserFactors {
        vectorized!({
            let mut belief = Gaussian::independent([0.0; WIDTH], [1.0; WIDTH]);
            for observation in observations {
                let vector = self.vector(observation.item);
                belief.observe(vector, observation.offset + dot(&belief.mean, vector), observation.clicked);
            }
            UserFactors(belief)
        })
    }

    /// The log-odds that `taste` adds to an item.
    pub(super) fn logit_offset(&self, factors: &UserFactors, item: u32) -> f32 {
        forage_math::dot(self.vector(item), &factors.0.mean)
    }

    /// Adds `weight` times those to every item's logit.
    pub(super) fn add_logit_offsets(&self, factors: &UserFactors, weight: f32, logits: &mut [f32]) {
        let Some((shared, point)) = factors.split(weight) else { return };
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

    /// Roughly the same for each of [`items`](Self::items), less what all items share. It is empty if all are 0.
    pub(super) fn rough_logit_offsets(&self, factors: &UserFactors, weight: f32) -> Vec<f32> {
        let Some((_, point)) = factors.split(weight) else { return Vec::new() };
        let rough = self.rough.get_or_init(|| {
            let mut rough = Quantised::new(self.vectors.as_flattened(), WIDTH);
            rough.set_rows(self.vectors.iter().enumerate().map(|(row, vector)| (row, &vector[..], [0.0; 2])));
            rough
        });
        let mut logit_offsets = vec![0.0; self.items.len()];
        rough.scan(&rough.query(&point), (0, &mut logit_offsets), &[], |_, _, _| {});
        logit_offsets
    }

    /// The standard deviation of one of those lifts: `sqrt(vᵀA⁻¹v)`, which is REN's diversity term.
    #[inline(always)]
    pub(super) fn user_sd(&self, factors: &UserFactors, item: u32) -> f32 {
        let mut vector = *self.vector(item);
        vector[0] = 0.0;
        factors.0.variance(&vector).sqrt()
    }

    /// Improves the item vectors by `rounds` of expectation-maximisation on each user's answers.
    pub fn fit(&mut self, users: &[Vec<Observation>], rounds: usize, seed: u64) {
        let mut answers: Vec<(usize, Observation)> =
            users.iter().enumerate().flat_map(|(user, all)| all.iter().map(move |&one| (user, one))).collect();
        answers.sort_by_key(|(_, observation)| observation.item);
        let by_item = || answers.chunk_by(|a, b| a.1.item == b.1.item);
        self.place(by_item().map(|all| all[0].1.item));
        let by_row: Vec<_> = by_item().filter_map(|all| Some((self.row(all[0].1.item)?, all))).collect();

        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        for &(row, _) in &by_row {
            self.vectors[row][1..].iter_mut().for_each(|value| *value += JITTER * rng.random_range(-1.0..1.0));
        }
        for _ in 0..rounds {
            let mut item_factors: Vec<UserFactors> =
                users.iter().map(|observations| self.infer(observations)).collect();
            centre(&mut item_factors);
            for &(row, answers) in &by_row {
                vectorized!(improve(&mut self.vectors[row], &self.anchors[row], answers, &item_factors));
            }
        }
    }

    /// Gives a row to each of these items that has none, while there is room.
    fn place(&mut self, items: impl Iterator<Item = u32>) {
        let new = items.filter(|&item| self.row(item).is_none()).take(2 * MOST_ANCHORS - self.items.len());
        let mut items: Vec<u32> = new.chain(self.items.iter().copied()).collect();
        items.sort();
        let rows: Vec<Option<usize>> = items.iter().map(|&item| self.row(item)).collect();
        fn moved<T: Copy>(rows: &[Option<usize>], old: &[T], unknown: T) -> Vec<T> {
            rows.iter().map(|row| row.map_or(unknown, |row| old[row])).collect()
        }
        *self = Self {
            vectors: moved(&rows, &self.vectors, UNKNOWN),
            anchors: moved(&rows, &self.anchors, UNKNOWN),
            components: moved(&rows, &self.components, [0.0; Factors::WIDTH]),
            items,
            rough: OnceLock::new(),
        };
    }
}

/// Moves the users' mean to zero. What they all share is appeal, and would otherwise become a bonus that only
/// well-tried items have.
fn centre(item_factors: &mut [UserFactors]) {
    let mut mean = [0.0; WIDTH];
    item_factors
        .iter()
        .for_each(|factors| forage_math::axpy(&mut mean, 1.0 / item_factors.len() as f32, &factors.0.mean));
    item_factors.iter_mut().for_each(|factors| forage_math::axpy(&mut factors.0.mean, -1.0, &mean));
}

/// One Newton step on an item's expected log-posterior.
///
/// The users' covariances enter as a penalty. With their means alone, a few answers a user are fitted perfectly.
#[inline(always)]
fn improve(vector: &mut Vector, anchor: &Vector, answers: &[(usize, Observation)], item_factors: &[UserFactors]) {
    // The step solves `curvature · new = target`.
    let mut curvature = [[0.0; WIDTH]; WIDTH];
    let mut target = anchor.map(|value| value / ITEM_VARIANCE);
    for (user, observation) in answers {
        let factors = &item_factors[*user].0;
        let logit_offset = dot(&factors.mean, vector);
        let chance = sigmoid(observation.offset + logit_offset);
        let information = chance * (1.0 - chance);
        axpy(&mut target, f32::from(observation.clicked) - chance + information * logit_offset, &factors.mean);
        for ((row, covariance), mean) in curvature.iter_mut().zip(factors.rows()).zip(factors.mean) {
            axpy(row, information, covariance);
            axpy(row, information * mean, &factors.mean);
        }
    }
    // From a warm start, two sweeps of Gauss-Seidel do as well as a factorisation.
    for at in (1..WIDTH).chain(1..WIDTH) {
        let residual = target[at] - dot(&curvature[at], vector) - vector[at] / ITEM_VARIANCE;
        vector[at] += residual / (curvature[at][at] + 1.0 / ITEM_VARIANCE);
    }
}
