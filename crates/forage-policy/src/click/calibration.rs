//! Correcting predicted log-odds by how often such predictions have lately come true.
//!
//! The priors of the click model never have quite the shape of a shop's own items, so its chances can be right on
//! average and wrong at the ends. The correction is piecewise linear and rising, so it changes no item's rank.

use serde::{Deserialize, Serialize};

use super::constants::CALIBRATION_CLICKS;
use super::sigmoid;

/// The knots stand at these log-odds. Beyond them the correction is level.
const FIRST_KNOT: f32 = -10.0;
const SPACING: f32 = 0.625;
const KNOTS: usize = 23;
/// How far a knot's correction may be below that of the knot before. Under the spacing, it keeps the curve rising.
const STEEPEST_FALL: f32 = 0.9 * SPACING;

/// The level is a mean over about this many clicks.
const LEVEL_CLICKS: f32 = 20.0;

/// The clicks and the expected clicks near one knot, both weighted as an item's evidence is.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Knot {
    clicks: f32,
    expected: f32,
    correction: f32,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Calibration {
    knots: [Knot; KNOTS],
    /// The mean correction of the latest trials.
    level: f32,
}

/// The two knots around some log-odds, each with its share.
fn around(logit: f32) -> [(usize, f32); 2] {
    let place = ((logit - FIRST_KNOT) / SPACING).clamp(0.0, (KNOTS - 1) as f32);
    let below = (place as usize).min(KNOTS - 2);
    [(below, 1.0 - (place - below as f32)), (below + 1, place - below as f32)]
}

impl Calibration {
    /// The corrected log-odds of a click at the top of a slate.
    pub fn apply(&self, logit: f32) -> f32 {
        logit + around(logit).iter().map(|&(at, share)| share * self.knots[at].correction).sum::<f32>()
    }

    /// The same without the part of the correction that all trials share.
    pub fn reshape(&self, logit: f32) -> f32 {
        self.apply(logit) - self.level
    }

    /// Counts a trial that had this `logit` at the top, to which its position added `position`. A `weight` of -1
    /// takes it back.
    pub fn count(&mut self, logit: f32, position: f32, clicked: bool, weight: f32) {
        let (prior, memory) = CALIBRATION_CLICKS;
        let corrected = self.apply(logit) + position;
        let skip_chance = sigmoid(-corrected);
        self.level += weight * skip_chance * (1.0 - skip_chance) * (self.reshape(logit) - logit) / LEVEL_CLICKS;
        for (at, share) in around(logit) {
            let beside = |at: usize| self.knots.get(at).map_or(0.0, |knot| knot.correction);
            let (least, most) = (beside(at.wrapping_sub(1)) - STEEPEST_FALL, beside(at + 1) + STEEPEST_FALL);
            let Knot { clicks, expected, correction } = &mut self.knots[at];
            // A knot answers only for what the curve leaves unexplained, or each would take a mean of its surroundings
            // and a sharp bend would be smoothed away.
            let odds = (corrected - *correction).min(10.0).exp();
            let (sum, term) = if clicked { (&mut *clicks, 1.0) } else { (&mut *expected, odds) };
            *sum = (*sum + weight * share * skip_chance * term).max(0.0);
            let kept = (2.0 * memory / (*clicks + *expected)).min(1.0);
            (*clicks, *expected) = (kept * *clicks, kept * *expected);
            *correction = ((*clicks + prior) / (*expected + prior)).ln().max(least).min(most);
        }
    }
}
