//! How much each kind of evidence counts, learned from the impressions themselves.
//!
//! A trial is judged by features that were computed before its answer was known. So a feature that only memorises
//! the past earns no weight, and no setting has to be matched to the catalogue.

use forage_math::{dot, vectorized};
use serde::{Deserialize, Serialize};

use super::constants as prior;
use super::gaussian::Gaussian;
use super::item_bias::Estimate;
use super::{ItemPrior, Part, Trial};

/// What is known about one user and one item, beyond the item's bias.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Features {
    /// The log of how much likelier the sequence model finds the item for this user than for the average one.
    pub sequence: f32,
    /// The log-odds that the user's own clicks and skips add.
    pub factors: f32,
    /// The log of how much likelier their friends and their segments make it.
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
/// The positions at which the position bias may change.
const STEPS: [u16; 9] = [1, 2, 3, 4, 6, 9, 15, 30, 60];
/// Placements beyond this many share the rate of the unnamed one.
const PLACEMENTS: usize = 30;

// Where each weight stands. Stored models have them in this order, so a new one goes last.
const LEVEL: usize = 0;
const POPULARITY: usize = 1;
const UNLIKED: usize = 2;
const FIRST_FEATURE: usize = 3;
const FIRST_STEP: usize = FIRST_FEATURE + FEATURES;
/// Item biases could do an intercept's job. But then each change of a feature's weight would look wrong until every
/// item had caught up with it, and the weights would barely move.
const INTERCEPT: usize = FIRST_STEP + STEPS.len();
const FIRST_PLACEMENT: usize = INTERCEPT + 1;
const APPROVAL: usize = FIRST_PLACEMENT + PLACEMENTS;
const FIRST_VISIT: usize = APPROVAL + 1;
const WEIGHTS: usize = FIRST_VISIT + 1;

/// Each weight's prior mean and variance.
fn start() -> [(f32, f32); WEIGHTS] {
    let mut start = [prior::UNKNOWN_EFFECT; WEIGHTS];
    (start[LEVEL], start[POPULARITY], start[APPROVAL]) = (prior::LEVEL, prior::POPULARITY, prior::APPROVAL);
    start[FIRST_FEATURE..][..4].copy_from_slice(&[prior::SEQUENCE, prior::FACTORS, prior::PEERS, prior::SKIPPED]);
    start[FIRST_STEP..INTERCEPT].fill(prior::POSITION_STEP);
    (start[UNLIKED], start[INTERCEPT]) = (prior::UNLIKED, prior::INTERCEPT);
    start
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Regression {
    weights: Gaussian<WEIGHTS>,
    placements: Vec<String>,
    #[serde(skip)]
    pub without: Option<Part>,
}

impl Default for Regression {
    fn default() -> Self {
        let start = start();
        let mut weights = Gaussian::independent(start.map(|(mean, _)| mean), start.map(|(_, variance)| variance));
        // The steps mostly move together, as attention that falls with a power of the position.
        let mut falls = [0.0; WEIGHTS];
        for ((fall, step), above) in falls[FIRST_STEP..].iter_mut().zip(STEPS).zip([0].into_iter().chain(STEPS)) {
            *fall = prior::POSITION_POWER * (f32::from(step + 1) / f32::from(above + 1)).ln();
        }
        weights.widen(&falls);
        Self { weights, placements: Vec::new(), without: None }
    }
}

impl Regression {
    /// From a stored belief about the first weights only.
    pub fn with_first_weights<const N: usize>(weights: &Gaussian<N>, placements: Vec<String>) -> Self {
        let mut regression = Self { placements, ..Self::default() };
        regression.weights.overlay(weights);
        regression
    }

    /// Whether this part of the policy is in use.
    pub fn has(&self, part: Part) -> bool {
        self.without != Some(part)
    }

    /// Each feature of an item's prior, with the place of its weight.
    fn prior_features(&self, prior: &ItemPrior) -> [(usize, f32); 5] {
        let approval = if self.has(Part::Dislikes) { prior.approval } else { 0.0 };
        let modelled = if self.has(Part::Sequence) { prior.modelled } else { 0.0 };
        [
            (LEVEL, 1.0),
            (POPULARITY, prior.popularity),
            (FIRST_FEATURE, modelled),
            (UNLIKED, f32::from(prior.likes == 0.0)),
            (APPROVAL, approval),
        ]
    }

    /// One value for each feature, with 0 for those that are left out.
    fn in_use(&self, values: [f32; FEATURES]) -> [f32; FEATURES] {
        let parts = [Part::Sequence, Part::Factors, Part::Peers, Part::Streaks, Part::Streaks];
        std::array::from_fn(|at| if self.has(parts[at]) { values[at] } else { 0.0 })
    }

    /// The log of an untried item's odds, times the number of items.
    pub fn prior(&self, prior: &ItemPrior) -> f32 {
        self.prior_features(prior).iter().map(|&(at, feature)| feature * self.weights.mean[at]).sum()
    }

    /// The standard deviation of what having no likes adds to that.
    pub fn unliked_sd(&self) -> f32 {
        self.weights.rows()[UNLIKED][UNLIKED].max(0.0).sqrt()
    }

    /// The weight of each feature.
    pub fn weights(&self) -> Features {
        self.in_use(std::array::from_fn(|at| self.weights.mean[FIRST_FEATURE + at])).into()
    }

    /// The log-odds that `features` add.
    pub fn logit_offset(&self, features: Features) -> f32 {
        dot(&self.weights.mean[FIRST_FEATURE..FIRST_STEP], &self.in_use(features.into()))
    }

    /// The log-odds that a position adds, which are 0 at the top.
    pub fn position(&self, position: u16) -> f32 {
        self.weights.mean[FIRST_STEP..][..steps_above(position)].iter().sum()
    }

    /// The log-odds that all items of a slate share.
    pub fn intercept(&self, placement: &str, first_visit: bool) -> f32 {
        let terms = [Some(INTERCEPT), self.placement_index(placement), first_visit.then_some(FIRST_VISIT)];
        terms.into_iter().flatten().map(|at| self.weights.mean[at]).sum()
    }

    fn placement_index(&self, name: &str) -> Option<usize> {
        self.placements.iter().position(|known| known == name).map(|at| FIRST_PLACEMENT + at)
    }

    /// The gradient of a trial's log-odds. A new placement is given a weight.
    pub fn gradient(&mut self, trial: &Trial, placement: &str, prior: &ItemPrior, bias: Estimate) -> [f32; WEIGHTS] {
        if !placement.is_empty() && self.placement_index(placement).is_none() && self.placements.len() < PLACEMENTS {
            self.placements.push(placement.to_owned());
        }
        let mut features = [0.0; WEIGHTS];
        features[FIRST_FEATURE..FIRST_STEP].copy_from_slice(&self.in_use(trial.features.into()));
        self.prior_features(prior).into_iter().for_each(|(at, feature)| features[at] += feature * bias.reliance);
        // Little-known items stand low in a slate, so errors in their priors would pass for position bias.
        features[FIRST_STEP..][..steps_above(trial.position)].fill(bias.clicks / (bias.clicks + prior::KNOWN_CLICKS));
        (features[INTERCEPT], features[FIRST_VISIT]) = (1.0, trial.first_visit.into());
        if let Some(at) = self.placement_index(placement) {
            features[at] = 1.0;
        }
        features
    }

    /// Learns from a trial that was predicted at `logit`.
    pub fn learn(&mut self, features: &[f32; WEIGHTS], logit: f32, clicked: bool) {
        vectorized!(self.weights.observe(features, logit, 0.0, clicked));
    }

    pub fn reverse_skip(&mut self, features: &[f32; WEIGHTS]) {
        vectorized!(self.weights.reverse_skip(features));
    }

    /// Lets the weights drift by as much as `trials` trials allow.
    pub fn age(&mut self, trials: u32) {
        // No position is looked at more than the one above. A rise would only be soaking up some other error.
        self.weights.mean[FIRST_STEP..INTERCEPT].iter_mut().for_each(|step| *step = step.min(0.0));
        self.weights.loosen((prior::DRIFT * trials as f32).min(1.0), &start().map(|(_, variance)| variance));
    }
}

fn steps_above(position: u16) -> usize {
    STEPS.partition_point(|&step| step <= position)
}
