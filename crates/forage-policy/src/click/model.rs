//! The click model: learning from trials.

use serde::{Deserialize, Serialize};

use super::calibration::Calibration;
use super::constants::ITEM_NOISE;
use super::item_bias::ItemBiases;
use super::regression::Regression;
use super::{Features, ItemBelief, ItemPrior, Kind, Observation, Part, sigmoid};

/// One impression and its answer.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Trial {
    /// The item that was shown.
    pub item: u32,
    /// Counted from 0 at the top.
    pub position: u16,
    /// False for a skip.
    pub clicked: bool,
    /// As they were when the item was picked.
    pub features: Features,
    /// Whether the user had liked nothing yet.
    pub first_visit: bool,
}

/// What is believed about items, features and positions.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ClickModel {
    pub(super) regression: Regression,
    pub(super) item_biases: ItemBiases,
    pub(super) trials: u64,
    /// The trials since evidence was last aged.
    pub(super) recent: u32,
    #[serde(default)]
    pub(super) calibration: Calibration,
}

impl ClickModel {
    /// How many items it covers.
    pub fn items(&self) -> usize {
        self.item_biases.len()
    }

    /// How many trials it has learned from.
    pub fn trials(&self) -> u64 {
        self.trials
    }

    /// The weight that each feature has earned.
    pub fn weights(&self) -> Features {
        self.regression.weights()
    }

    /// What is believed about an item that it covers.
    pub fn belief(&self, item: u32) -> ItemBelief {
        let (mean, ucb_bonus) = (
            self.item_biases.means[item as usize] + self.regression.intercept("", false),
            self.item_biases.ucb_bonuses[item as usize],
        );
        let [click_rate, upper_bound] = [mean, mean + ucb_bonus].map(|logit| sigmoid(self.calibration.apply(logit)));
        ItemBelief { click_rate, upper_bound }
    }

    /// Sets the priors of the items from `first` on, adding those that are new. What trials taught is kept.
    pub fn set_priors(&mut self, first: usize, priors: &[ItemPrior]) {
        self.item_biases.set_priors(first, priors, &self.regression);
    }

    /// Says what an item has in common with others, so that they share what trials teach. It is not saved.
    pub fn set_kinds(&mut self, item: u32, kinds: Box<[Kind]>) {
        self.item_biases.set_kinds(item as usize, kinds, &self.regression);
    }

    /// A model that knows the same kinds, and nothing else.
    pub fn untaught(&self) -> Self {
        let item_biases = ItemBiases { pooling: self.item_biases.pooling.untaught(), ..ItemBiases::default() };
        Self { item_biases, ..Self::default() }
    }

    /// An item's kinds.
    pub fn kinds(&self, item: u32) -> &[Kind] {
        self.item_biases.pooling.kinds(item as usize)
    }

    /// The items of a kind, ascending. It scans the catalogue, unless there are none.
    pub fn items_of(&self, kind: Kind) -> Vec<u32> {
        self.item_biases.pooling.items_of(kind)
    }

    /// Switches one part of the policy off, or none, to measure what it earns. It is not saved.
    pub fn leave_out(&mut self, part: Option<Part>) {
        self.regression.without = part;
    }

    /// Notes that an impression of `item` began (1) or ceased (-1) to wait for its answer.
    pub fn wait(&mut self, item: u32, change: i32) {
        self.item_biases.wait(item as usize, change, &self.regression);
    }

    /// The log-odds that the user, the position and the placement add to the item's own.
    fn logit_offset(&self, trial: &Trial, placement: &str) -> f32 {
        self.regression.logit_offset(trial.features)
            + self.regression.position(trial.position)
            + self.regression.intercept(placement, trial.first_visit)
    }

    /// The chance of a click on a trial like this one.
    #[cfg(test)]
    pub(super) fn predict(&self, trial: &Trial, placement: &str) -> f32 {
        let position = self.regression.position(trial.position);
        let logit = self.item_biases.means[trial.item as usize] + self.logit_offset(trial, placement);
        sigmoid(self.calibration.apply(logit - position) + position)
    }

    /// Counts a trial that is predicted at `logit` towards the calibration.
    fn calibrate(&mut self, trial: &Trial, logit: f32, clicked: bool, weight: f32) {
        let position = self.regression.position(trial.position);
        self.calibration.count(logit - position, position, clicked, weight);
    }

    /// Learns from one answer.
    pub fn learn(&mut self, trial: &Trial, placement: &str) {
        let (item, logit_offset) = (trial.item as usize, self.logit_offset(trial, placement));
        let bias = self.item_biases.estimate(item, &self.regression);
        let gradient = self.regression.gradient(trial, placement, self.item_biases.prior(item), bias);
        // Unlikely items stand low in a slate, so an error that the calibration knows of would pass for position bias.
        let position = self.regression.position(trial.position);
        let calibrated = self.calibration.reshape(bias.log_odds + logit_offset - position) + position;
        self.calibrate(trial, bias.log_odds + logit_offset, trial.clicked, 1.0);
        self.item_biases.optimism.count(self.weights().factors * trial.features.factors);
        self.regression.learn(&gradient, calibrated, trial.clicked);
        self.item_biases.count(item, logit_offset, trial.clicked, 1.0, &self.regression);
        self.trials += 1;
        self.recent += 1;
        // A pass over the catalogue is paid for by a share as many trials, except early on, when weights move fast.
        let items = self.items() as u64;
        if !self.is_ageing() && u64::from(self.recent) > (self.trials / 16).clamp(items / 4096, items / 8) {
            let trials = std::mem::take(&mut self.recent);
            self.regression.age(trials);
            self.item_biases.optimism.update(self.trials as f32 / items as f32);
            self.item_biases.age(trials, &self.regression);
        }
    }

    /// Whether a pass over a large catalogue is under way, which [`go_on_ageing`](Self::go_on_ageing) must finish.
    pub fn is_ageing(&self) -> bool {
        self.item_biases.is_ageing()
    }

    /// Does a few milliseconds more of that pass.
    pub fn go_on_ageing(&mut self) {
        self.item_biases.go_on_ageing(&self.regression);
    }

    /// Turns a trial that was learned as a skip into a click.
    pub fn reverse_skip(&mut self, trial: &Trial, placement: &str) {
        let (item, logit_offset) = (trial.item as usize, self.logit_offset(trial, placement));
        self.item_biases.count(item, logit_offset, false, -1.0, &self.regression);
        let bias = self.item_biases.estimate(item, &self.regression);
        let gradient = self.regression.gradient(trial, placement, self.item_biases.prior(item), bias);
        self.calibrate(trial, bias.log_odds + logit_offset, false, -1.0);
        self.calibrate(trial, bias.log_odds + logit_offset, true, 1.0);
        self.regression.reverse_skip(&gradient);
        self.item_biases.count(item, logit_offset, true, 1.0, &self.regression);
    }

    /// A trial as evidence about its user's factors. Those explain why a user has liked nothing yet, if they have not.
    pub fn observation(&self, trial: &Trial, placement: &str) -> Observation {
        let impersonal = Trial { features: Features { factors: 0.0, ..trial.features }, first_visit: false, ..*trial };
        let offset = self.item_biases.means[trial.item as usize] + self.logit_offset(&impersonal, placement);
        let noise = ITEM_NOISE * self.item_biases.variance(trial.item as usize);
        Observation { item: trial.item, offset, noise, clicked: trial.clicked }
    }
}
