//! The click model: learning from trials.

use serde::{Deserialize, Serialize};

use super::item_bias::ItemBiases;
use super::regression::Regression;
use super::{Features, ItemBelief, ItemPrior, Observation, sigmoid};

/// One impression and its answer.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Trial {
    pub item: u32,
    /// Counted from 0 at the top.
    pub position: u16,
    pub clicked: bool,
    /// As they were when the item was picked.
    pub features: Features,
}

/// What is believed about items, signals and positions.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ClickModel {
    pub(super) regression: Regression,
    pub(super) item_biases: ItemBiases,
    trials: u64,
    /// The trials since evidence was last aged.
    recent: u32,
}

impl ClickModel {
    pub fn items(&self) -> usize {
        self.item_biases.len()
    }

    /// How many trials it has learned from.
    pub fn trials(&self) -> u64 {
        self.trials
    }

    /// The weight that each signal has earned.
    pub fn weights(&self) -> Features {
        self.regression.weights()
    }

    pub fn belief(&self, item: u32) -> ItemBelief {
        let (mean, ucb_bonus) = (
            self.item_biases.means[item as usize] + self.regression.placement(""),
            self.item_biases.ucb_bonuses[item as usize],
        );
        ItemBelief { click_rate: sigmoid(mean), upper_bound: sigmoid(mean + ucb_bonus) }
    }

    /// Sets the priors of the items from `first` on, adding those that are new. What trials taught is kept.
    pub fn set_priors(&mut self, first: usize, priors: &[ItemPrior]) {
        self.item_biases.set_priors(first, priors, &self.regression);
    }

    /// Notes that an impression of `item` began (1) or ceased (-1) to wait for its answer.
    pub fn wait(&mut self, item: u32, change: i32) {
        self.item_biases.wait(item as usize, change, &self.regression);
    }

    /// The log-odds that the user, the position and the placement add to the item's own.
    fn logit_offset(&self, trial: &Trial, placement: &str) -> f32 {
        self.regression.logit_offset(trial.features)
            + self.regression.position(trial.position)
            + self.regression.placement(placement)
    }

    /// The chance of a click on a trial like this one.
    #[cfg(test)]
    pub(super) fn predict(&self, trial: &Trial, placement: &str) -> f32 {
        sigmoid(self.item_biases.means[trial.item as usize] + self.logit_offset(trial, placement))
    }

    pub fn learn(&mut self, trial: &Trial, placement: &str) {
        let (item, logit_offset) = (trial.item as usize, self.logit_offset(trial, placement));
        let (item_biases, reliance) = self.item_biases.estimate(item, &self.regression);
        let gradient = self.regression.gradient(trial, placement, self.item_biases.prior(item), reliance);
        self.regression.learn(&gradient, item_biases + logit_offset, trial.clicked);
        self.item_biases.count(item, logit_offset, trial.clicked, 1.0, &self.regression);
        self.trials += 1;
        self.recent += 1;
        // A pass over the catalogue is paid for by a share as many trials, except early on, when weights move fast.
        let items = self.items() as u64;
        if !self.is_ageing() && u64::from(self.recent) > (self.trials / 16).clamp(items / 4096, items / 8) {
            let trials = std::mem::take(&mut self.recent);
            self.regression.age(trials);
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
        let (_, reliance) = self.item_biases.estimate(item, &self.regression);
        let gradient = self.regression.gradient(trial, placement, self.item_biases.prior(item), reliance);
        self.regression.reverse_skip(&gradient);
        self.item_biases.count(item, logit_offset, true, 1.0, &self.regression);
    }

    /// A trial as evidence about its user's taste.
    pub fn observation(&self, trial: &Trial, placement: &str) -> Observation {
        let impersonal = Trial { features: Features { factors: 0.0, ..trial.features }, ..*trial };
        let offset = self.item_biases.means[trial.item as usize] + self.logit_offset(&impersonal, placement);
        Observation { item: trial.item, offset, clicked: trial.clicked }
    }
}
