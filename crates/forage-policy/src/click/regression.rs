//! How much each kind of evidence counts, learned from the impressions themselves.
//!
//! A trial is judged by signals that were computed before its answer was known. So a signal that only memorises
//! the past earns no weight, and no setting has to be matched to the catalogue.

use forage_math::{dot, vectorized};
use serde::{Deserialize, Serialize};

use super::Trial;
use super::gaussian::Gaussian;
use super::item_bias::ItemPrior;

/// What is known about one user and one item, beyond the item's appeal to everybody.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Features {
    /// The log of how much likelier the sequence model finds the item for this user than for the average one.
    pub sequence: f32,
    /// The log-odds that the user's own clicks and skips add.
    pub factors: f32,
    /// The log of how much likelier their friends make it.
    pub friends: f32,
    /// `ln(1 + n)`, where they skipped this item the last `n` times that they saw it.
    pub skipped: f32,
    /// `ln(1 + n)`, where they clicked it the last `n` times.
    pub clicked: f32,
}

impl From<[f32; FEATURES]> for Features {
    fn from([sequence, factors, friends, skipped, clicked]: [f32; FEATURES]) -> Self {
        Self { sequence, factors, friends, skipped, clicked }
    }
}

impl From<Features> for [f32; FEATURES] {
    fn from(features: Features) -> Self {
        [features.sequence, features.factors, features.friends, features.skipped, features.clicked]
    }
}

const FEATURES: usize = 5;
/// The positions at which attention may drop.
const STEPS: [u16; 9] = [1, 2, 3, 4, 6, 9, 15, 30, 60];
/// Placements beyond this many share the rate of the unnamed one.
const PLACEMENTS: usize = 30;

// The weights stand in this order: three for an item's prior, the signals, the steps, the intercept, the placements.
const FIRST_FEATURE: usize = 3;
const FIRST_STEP: usize = FIRST_FEATURE + FEATURES;
/// Items' appeal could do an intercept's job. But then each change of a signal's weight would look wrong until every
/// item had caught up with it, and the weights would barely move.
const INTERCEPT: usize = FIRST_STEP + STEPS.len();
const FIRST_PLACEMENT: usize = INTERCEPT + 1;
const WEIGHTS: usize = FIRST_PLACEMENT + PLACEMENTS;

/// The share of its starting doubt that a weight regains with each trial.
const DRIFT: f32 = 1e-6;

/// Each weight's starting mean and variance. At these means the ranking is the sequence model's own.
fn start() -> [(f32, f32); WEIGHTS] {
    let mut start = [(0.0, 1.0); WEIGHTS];
    start[..FIRST_STEP].copy_from_slice(&[
        (0.0, 9.0),   // the overall level, which no log of likes can tell
        (1.0, 0.03),  // popularity
        (-1.0, 0.5),  // having no likes at all
        (1.0, 0.03),  // sequence
        (1.0, 0.03),  // factors
        (0.85, 0.03), // friends
        (-0.5, 0.5),  // skipped
        (0.0, 0.5),   // clicked
    ]);
    start[FIRST_STEP..INTERCEPT].fill((0.0, 0.02));
    start[INTERCEPT] = (0.0, 0.1);
    start
}

fn prior_features(prior: &ItemPrior) -> [f32; FIRST_FEATURE] {
    [1.0, prior.popularity, f32::from(prior.likes == 0.0)]
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Regression {
    weights: Gaussian<WEIGHTS>,
    placements: Vec<String>,
}

impl Default for Regression {
    fn default() -> Self {
        let start = start();
        let weights = Gaussian::independent(start.map(|(mean, _)| mean), start.map(|(_, variance)| variance));
        Self { weights, placements: Vec::new() }
    }
}

impl Regression {
    /// The log of an untried item's odds, times the number of items.
    pub fn prior(&self, prior: &ItemPrior) -> f32 {
        prior_features(prior).iter().zip(&self.weights.mean).map(|(feature, weight)| feature * weight).sum()
    }

    /// The weight of each signal.
    pub fn weights(&self) -> Features {
        std::array::from_fn(|at| self.weights.mean[FIRST_FEATURE + at]).into()
    }

    /// The log-odds that `signals` add.
    pub fn logit_offset(&self, features: Features) -> f32 {
        dot(&self.weights.mean[FIRST_FEATURE..FIRST_STEP], &<[f32; FEATURES]>::from(features))
    }

    /// The log-odds that a position adds, which are 0 at the top.
    pub fn position(&self, position: u16) -> f32 {
        self.weights.mean[FIRST_STEP..][..steps_above(position)].iter().sum()
    }

    /// The log-odds that a placement adds, with the intercept.
    pub fn placement(&self, name: &str) -> f32 {
        self.weights.mean[INTERCEPT] + self.placement_index(name).map_or(0.0, |at| self.weights.mean[at])
    }

    fn placement_index(&self, name: &str) -> Option<usize> {
        self.placements.iter().position(|known| known == name).map(|at| FIRST_PLACEMENT + at)
    }

    /// The gradient of a trial's log-odds, where `reliance` is the share of the item's appeal that still comes from
    /// its prior. A new placement is given a weight.
    pub fn gradient(&mut self, trial: &Trial, placement: &str, prior: &ItemPrior, reliance: f32) -> [f32; WEIGHTS] {
        if !placement.is_empty() && self.placement_index(placement).is_none() && self.placements.len() < PLACEMENTS {
            self.placements.push(placement.to_owned());
        }
        let mut features = [0.0; WEIGHTS];
        features[..FIRST_FEATURE].copy_from_slice(&prior_features(prior).map(|feature| feature * reliance));
        features[FIRST_FEATURE..FIRST_STEP].copy_from_slice(&<[f32; FEATURES]>::from(trial.features));
        features[FIRST_STEP..][..steps_above(trial.position)].fill(1.0);
        features[INTERCEPT] = 1.0;
        if let Some(at) = self.placement_index(placement) {
            features[at] = 1.0;
        }
        features
    }

    /// Learns from a trial that was predicted at `logit`.
    pub fn learn(&mut self, features: &[f32; WEIGHTS], logit: f32, clicked: bool) {
        vectorized!(self.weights.observe(features, logit, clicked));
    }

    pub fn reverse_skip(&mut self, features: &[f32; WEIGHTS]) {
        vectorized!(self.weights.reverse_skip(features));
    }

    /// Lets the weights drift by as much as `trials` trials allow.
    pub fn age(&mut self, trials: u32) {
        self.weights.loosen((DRIFT * trials as f32).min(1.0), &start().map(|(_, variance)| variance));
    }
}

fn steps_above(position: u16) -> usize {
    STEPS.partition_point(|&step| step <= position)
}
