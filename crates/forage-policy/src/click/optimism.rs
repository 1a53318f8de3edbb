//! How far above its estimate an item is presumed to be while exploring.
//!
//! The bound has three parts. An item without likes starts well above its prior, so that each gets its first few trials
//! early, when a find is worth the most, and further above until the shop has measured how such items do. Its evidence
//! is then read a number of standard deviations upwards, which grows with the shop's traffic. And an item with few
//! clicks is credited with what the others gain from being matched to the right users, since it would gain that too
//! once its factors were known.

use serde::{Deserialize, Serialize};

use super::constants::{
    FACTOR_CLICKS, GAIN_CREDIT, GROWTH_TRIALS, HEAD_START, ITEM_OPTIMISM, LEAST_SHAPE, OPTIMISM_GROWTH,
    UNLIKED_OPTIMISM,
};
use super::item_bias::Gamma;

/// The gain is a mean over about this many of the latest trials.
const GAIN_TRIALS: f32 = 5000.0;
/// More than this in log-odds would be users who click everything, and not a good match.
const MOST_GAIN: f32 = 0.5;

/// What the shop's own traffic says about the worth of a trial.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Optimism {
    /// The mean log-odds that users' factors added to the items that they were shown.
    gain: f32,
    /// These two change only when every item's bound is about to be worked out again.
    credit: f32,
    further_deviations: f32,
}

impl Optimism {
    /// Takes in the log-odds that a user's factors added to one trial.
    pub fn count(&mut self, factors: f32) {
        self.gain += (factors - self.gain) / GAIN_TRIALS;
    }

    pub fn update(&mut self, trials_an_item: f32) {
        self.credit = GAIN_CREDIT * self.gain.clamp(0.0, MOST_GAIN);
        self.further_deviations = OPTIMISM_GROWTH * (trials_an_item / GROWTH_TRIALS).ln_1p();
    }

    /// The log of the upper bound on the odds of an item that started with `prior`, and has this many `likes` in the log.
    /// `unliked_sd` is the standard deviation of what having none adds to the log-odds.
    pub fn upper_bound(&self, prior: Gamma, evidence: Gamma, likes: f32, unliked_sd: f32) -> f32 {
        let head_start = HEAD_START * (UNLIKED_OPTIMISM * unliked_sd).exp();
        let hopeful_rate = prior.rate * (likes + LEAST_SHAPE / head_start) / (likes + LEAST_SHAPE);
        let shape = prior.shape + evidence.shape;
        // A gamma's upper quantile over its mean, after Wilson and Hilferty.
        let quantile = (1.0 + (ITEM_OPTIMISM + self.further_deviations) / (3.0 * shape.sqrt())).powi(3);
        let unlearned = FACTOR_CLICKS / (FACTOR_CLICKS + likes + evidence.shape);
        (quantile * shape / (hopeful_rate + evidence.rate)).ln() + unlearned * self.credit
    }
}
