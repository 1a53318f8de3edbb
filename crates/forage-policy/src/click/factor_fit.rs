//! Fitting the item factors to users' answers, by expectation-maximisation.

use std::array::from_fn;

use forage_math::inline::{axpy, dot, sigmoid};
use forage_math::vectorized;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::constants::{FACTOR_VARIANCE, RATING_WEIGHT};
use super::factors::{Vector, WIDTH};
use super::{ItemFactors, Observation};

/// Vectors at zero would stay there whatever the trials said, so each fit starts with a nudge of this size.
const JITTER: f32 = 0.05;
/// The range of the standard deviation of users' overall log-odds of clicking.
const KEENNESS: (f32, f32) = (0.25, 3.0);
/// That deviation moves as if this many more users had confirmed it.
const KEENNESS_USERS: f32 = 5.0;
/// Rounds of fitting a log's ratings.
const RATING_ROUNDS: usize = 15;

/// A user's posterior, as the M-step reads it.
struct Moments {
    mean: Vector,
    /// The expected outer product.
    second: [Vector; WIDTH],
}

impl ItemFactors {
    /// Improves the item vectors by `rounds` of expectation-maximisation on each user's answers.
    pub fn fit(&mut self, users: &[Vec<Observation>], rounds: usize, seed: u64) {
        self.fit_and_measure(users, rounds, seed);
    }

    /// Anchors the items where these users' likes (`true`) and dislikes put them.
    ///
    /// It is for users who answered much of the catalogue. What they did not choose to rate then says little, and a
    /// decomposition of the likes alone would mostly find out who rated what.
    pub fn anchor_to_ratings(&mut self, users: &[Vec<(u32, bool)>], share_of_log: f32, seed: u64) {
        self.rated_share = share_of_log;
        let mut counts = std::collections::BTreeMap::new();
        users
            .iter()
            .flatten()
            .for_each(|&(item, liked)| counts.entry(item).or_insert([1.0_f32; 2])[liked as usize] += 1.0);
        let observe = |&(item, clicked): &(u32, bool)| {
            let [dislikes, likes] = counts[&item];
            Observation { item, offset: (likes / dislikes).ln(), noise: 0.0, clicked }
        };
        let users: Vec<Vec<Observation>> = users.iter().map(|ratings| ratings.iter().map(observe).collect()).collect();
        for (row, information) in self.fit_and_measure(&users, RATING_ROUNDS, seed) {
            (self.anchors[row], self.rated[row]) = (self.vectors[row], RATING_WEIGHT * information);
        }
    }

    /// Returns the rows that had answers, each with the mean precision that those gave its coordinates.
    fn fit_and_measure(&mut self, users: &[Vec<Observation>], rounds: usize, seed: u64) -> Vec<(usize, f32)> {
        let users: Vec<&Vec<Observation>> = users.iter().filter(|answers| !answers.is_empty()).collect();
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
        let mut informations = Vec::new();
        for _ in 0..rounds {
            let moments = self.expect(&users);
            // MacKay's estimate of the variance counts each coordinate as far as the answers determine it.
            let (variance, mut measured) = FACTOR_VARIANCE;
            let mut squares = variance * measured;
            informations.clear();
            for &(row, answers) in &by_row {
                let (vector, anchor) = (&mut self.vectors[row], &self.anchors[row]);
                let precision = 1.0 / self.variance + self.rated[row];
                let information = vectorized!(improve(vector, anchor, precision, answers, &moments));
                if self.rated[row] == 0.0 {
                    squares += (1..WIDTH).map(|at| (vector[at] - anchor[at]).powi(2)).sum::<f32>();
                    measured += (WIDTH - 1) as f32 * information / (information + precision);
                }
                informations.push((row, information));
            }
            self.variance = squares / measured;
        }
        informations
    }

    /// The E-step. It also corrects how much users are taken to differ in clicking at all.
    fn expect(&mut self, users: &[&Vec<Observation>]) -> Vec<Moments> {
        let moments = |answers: &&Vec<Observation>| {
            let posterior = self.infer(answers).0;
            Moments { mean: posterior.mean, second: from_fn(|at| posterior.rows()[at]) }
        };
        let mut all: Vec<Moments> = users.iter().map(moments).collect();
        // What users share is the items' biases, and would otherwise become a bonus that only well-tried items have.
        let mut centre = [0.0; WIDTH];
        all.iter().for_each(|user| axpy(&mut centre, 1.0 / users.len() as f32, &user.mean));
        axpy(&mut self.centre, 1.0, &centre);
        let (mut found, mut expected) = (KEENNESS_USERS, KEENNESS_USERS);
        for Moments { mean, second } in &mut all {
            axpy(mean, -1.0, &centre);
            found += mean[0] * mean[0];
            expected += 1.0 - second[0][0];
            second.iter_mut().zip(*mean).for_each(|(row, value)| axpy(row, value, mean));
        }
        // MacKay's update, which settles in far fewer rounds than the M-step would.
        let change = (found / expected).sqrt().clamp(0.75, 1.35);
        self.set_keenness((self.keenness * change).clamp(KEENNESS.0, KEENNESS.1));
        all
    }
}

/// One Newton step on an item's expected log-posterior. Returns the mean precision that the answers give.
///
/// The users' covariances enter as a penalty. With their means alone, a few answers a user are fitted perfectly.
#[inline(always)]
fn improve(
    vector: &mut Vector,
    anchor: &Vector,
    precision: f32,
    answers: &[(usize, Observation)],
    users: &[Moments],
) -> f32 {
    // The step solves `(curvature + precision) · new = target`.
    let (mut curvature, mut target) = ([[0.0; WIDTH]; WIDTH], anchor.map(|value| value * precision));
    // The same for an error in the item's bias, with a prior of N(0, 1), and its coupling with the vector.
    let (mut bias_curvature, mut bias_target, mut coupling) = (1.0, 0.0, [0.0; WIDTH]);
    for (user, observation) in answers {
        let Moments { mean, second } = &users[*user];
        let logit_offset = dot(mean, vector);
        let chance = sigmoid(observation.offset + logit_offset);
        let information = chance * (1.0 - chance);
        let response = f32::from(observation.clicked) - chance + information * logit_offset;
        axpy(&mut target, response, mean);
        axpy(curvature.as_flattened_mut(), information, second.as_flattened());
        axpy(&mut coupling, information, mean);
        (bias_curvature, bias_target) = (bias_curvature + information, bias_target + response);
    }
    // That error is integrated out. Otherwise the vector would explain it by whoever happened to be shown the item.
    axpy(&mut target, -bias_target / bias_curvature, &coupling);
    curvature.iter_mut().zip(coupling).for_each(|(row, value)| axpy(row, -value / bias_curvature, &coupling));

    // From a warm start, two sweeps of Gauss-Seidel do as well as a factorisation.
    let mut step = *vector;
    for at in (1..WIDTH).chain(1..WIDTH) {
        step[at] += (target[at] - dot(&curvature[at], &step) - step[at] * precision) / (curvature[at][at] + precision);
    }
    axpy(&mut step, -1.0, vector);
    // Where chances are near 0 or 1 the curvature vanishes, and whole steps would swing ever wider.
    axpy(vector, 1.0 / dot(&step, &step).sqrt().max(1.0), &step);
    (1..WIDTH).map(|at| curvature[at][at]).sum::<f32>() / (WIDTH - 1) as f32
}
