//! The click model: learning from trials.

use serde::{Deserialize, Serialize};

use super::appeal::Appeal;
use super::blend::Blend;
use super::{ItemBelief, ItemPrior, Observation, Signals, sigmoid};

/// One impression and its answer.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Trial {
    pub item: u32,
    /// Counted from 0 at the top.
    pub position: u16,
    pub clicked: bool,
    /// As they were when the item was picked.
    pub signals: Signals,
}

/// What is believed about items, signals and positions.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ClickModel {
    pub(super) blend: Blend,
    pub(super) appeal: Appeal,
    trials: u64,
    /// The trials since evidence was last aged.
    recent: u32,
}

impl ClickModel {
    pub fn items(&self) -> usize {
        self.appeal.len()
    }

    /// How many trials it has learned from.
    pub fn trials(&self) -> u64 {
        self.trials
    }

    /// The weight that each signal has earned.
    pub fn weights(&self) -> Signals {
        self.blend.weights()
    }

    pub fn belief(&self, item: u32) -> ItemBelief {
        let (mean, hope) =
            (self.appeal.means[item as usize] + self.blend.placement(""), self.appeal.hopes[item as usize]);
        ItemBelief { click_rate: sigmoid(mean), hoped_rate: sigmoid(mean + hope) }
    }

    /// Sets the priors of the items from `first` on, adding those that are new. What trials taught is kept.
    pub fn set_priors(&mut self, first: usize, priors: &[ItemPrior]) {
        self.appeal.set_priors(first, priors, &self.blend);
    }

    /// Notes that an impression of `item` began (1) or ceased (-1) to wait for its answer.
    pub fn wait(&mut self, item: u32, change: i32) {
        self.appeal.wait(item as usize, change, &self.blend);
    }

    /// The log-odds that the user, the position and the placement add to the item's own.
    fn lift(&self, trial: &Trial, placement: &str) -> f32 {
        self.blend.lift(trial.signals) + self.blend.position(trial.position) + self.blend.placement(placement)
    }

    /// The chance of a click on a trial like this one.
    #[cfg(test)]
    pub(super) fn predict(&self, trial: &Trial, placement: &str) -> f32 {
        sigmoid(self.appeal.means[trial.item as usize] + self.lift(trial, placement))
    }

    pub fn learn(&mut self, trial: &Trial, placement: &str) {
        let (item, lift) = (trial.item as usize, self.lift(trial, placement));
        let (appeal, reliance) = self.appeal.estimate(item, &self.blend);
        let features = self.blend.features(trial, placement, self.appeal.prior(item), reliance);
        self.blend.learn(&features, appeal + lift, trial.clicked);
        self.appeal.count(item, lift, trial.clicked, 1.0, &self.blend);
        self.trials += 1;
        self.recent += 1;
        // A pass over the catalogue is paid for by a share as many trials, except early on, when weights move fast.
        let items = self.items() as u64;
        if !self.is_ageing() && u64::from(self.recent) > (self.trials / 16).clamp(items / 4096, items / 8) {
            let trials = std::mem::take(&mut self.recent);
            self.blend.age(trials);
            self.appeal.age(trials, &self.blend);
        }
    }

    /// Whether a pass over a large catalogue is under way, which [`go_on_ageing`](Self::go_on_ageing) must finish.
    pub fn is_ageing(&self) -> bool {
        self.appeal.is_ageing()
    }

    /// Does a few milliseconds more of that pass.
    pub fn go_on_ageing(&mut self) {
        self.appeal.go_on_ageing(&self.blend);
    }

    /// Turns a trial that was learned as a skip into a click.
    pub fn reverse_skip(&mut self, trial: &Trial, placement: &str) {
        let (item, lift) = (trial.item as usize, self.lift(trial, placement));
        self.appeal.count(item, lift, false, -1.0, &self.blend);
        let (_, reliance) = self.appeal.estimate(item, &self.blend);
        let features = self.blend.features(trial, placement, self.appeal.prior(item), reliance);
        self.blend.reverse_skip(&features);
        self.appeal.count(item, lift, true, 1.0, &self.blend);
    }

    /// A trial as evidence about its user's taste.
    pub fn observation(&self, trial: &Trial, placement: &str) -> Observation {
        let impersonal = Trial { signals: Signals { taste: 0.0, ..trial.signals }, ..*trial };
        let offset = self.appeal.means[trial.item as usize] + self.lift(&impersonal, placement);
        Observation { item: trial.item, offset, clicked: trial.clicked }
    }
}
