//! The click model: learning from trials, and scoring a catalogue for one visitor.

use forage_math::{axpy, vectorized};
use serde::{Deserialize, Serialize};

use super::appeal::Appeal;
use super::blend::Blend;
use super::budget::spend;
use super::{DEFAULT_EXPLORE, ItemBelief, ItemPrior, Observation, Pick, Signals, Tastes, Visitor, sigmoid};
use crate::top;

/// How many standard deviations of a user's taste are hoped for. It is far below the optimism about an item,
/// because what is learned here serves one user and what is learned there serves all.
const CURIOSITY: f32 = 0.3;
/// The most items that may replace likelier ones in one slate.
const CHALLENGERS: usize = 128;

/// One impression and its answer.
#[derive(Clone, Copy, Debug)]
pub struct Trial {
    pub item: u32,
    /// Counted from 0 at the top.
    pub position: u16,
    pub clicked: bool,
    /// As they were when the item was picked.
    pub signals: Signals,
}

/// What [`ClickModel::slate`] chooses from. Each slice has one value per item.
#[derive(Clone, Copy)]
pub struct ClickRequest<'a> {
    pub tastes: &'a Tastes,
    pub visitor: &'a Visitor,
    /// Each item's [`Signals::sequence`].
    pub sequence: &'a [f32],
    /// Added to the log-odds: -inf for an item that must not be shown, and otherwise the log of its boost.
    pub offsets: &'a [f32],
    pub placement: &'a str,
    pub n: usize,
    /// The largest share of the slate's expected clicks to spend on learning, from 0 to 1.
    pub explore: f32,
    /// A uniform random number from 0 to 1.
    pub luck: f32,
}

/// What is believed about items, signals and positions.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ClickModel {
    blend: Blend,
    appeal: Appeal,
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
    pub fn predict(&self, trial: &Trial, placement: &str) -> f32 {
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
        if u64::from(self.recent) > (self.items() as u64 / 8).min(self.trials / 16) {
            let trials = std::mem::take(&mut self.recent);
            self.blend.age(trials);
            self.appeal.age(trials, &self.blend);
        }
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

    /// The best `n` items for a visitor, or all that may be shown if they are fewer, by falling score.
    pub fn slate(&self, request: &ClickRequest) -> Vec<Pick> {
        let &ClickRequest { tastes, visitor, sequence, offsets, explore, .. } = request;
        let (weights, n) = (self.weights(), request.n.min(self.items()));
        let taste = tastes.lifts(&visitor.taste, self.items());
        let mut logits = self.appeal.means.clone();
        axpy(&mut logits, weights.sequence, sequence);
        let (unliked, favourites) = visitor.circle.lifts(&logits);
        // Taste comes after friends, so that a skip also lowers the items that only friends speak for.
        axpy(&mut logits, weights.taste, &taste);
        for &(item, lift) in &favourites {
            logits[item as usize] += weights.friends * lift;
        }
        for &(item, (skipped, clicked)) in &visitor.streaks {
            logits[item as usize] += weights.skipped * skipped + weights.clicked * clicked;
        }
        axpy(&mut logits, 1.0, offsets);

        // The dial scales hope as well as capping its cost, so that turning it up does something on any catalogue.
        let boldness = (explore / DEFAULT_EXPLORE).sqrt();
        let mut items = top(&logits, n);
        if explore > 0.0 {
            let mut hopes = logits.clone();
            axpy(&mut hopes, boldness, &self.appeal.hopes);
            items.iter().for_each(|&item| hopes[item as usize] = f32::NEG_INFINITY);
            items.extend(top(&hopes, (n + 8).min(CHALLENGERS)));
        }

        let level = self.blend.placement(request.placement) + weights.friends * unliked;
        let mut contenders = Vec::with_capacity(items.len());
        vectorized!(for item in items {
            let at = item as usize;
            let (skipped, clicked) = lookup(&visitor.streaks, item);
            let friends = unliked + lookup(&favourites, item);
            let logit = logits[at] + level;
            let curious = logit + boldness * CURIOSITY * tastes.doubt(&visitor.taste, item);
            let relevance = sigmoid(logit - weights.friends * friends);
            contenders.push(Pick {
                relevance,
                friends: sigmoid(logit) - relevance,
                diversity: sigmoid(curious) - sigmoid(logit),
                uncertainty: sigmoid(curious + boldness * self.appeal.hopes[at]) - sigmoid(curious),
                item,
                signals: Signals { sequence: sequence[at], taste: taste[at], friends, skipped, clicked },
            });
        });
        spend(&contenders, &self.attention(n), explore, request.luck)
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
