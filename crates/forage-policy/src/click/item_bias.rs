//! Each item's bias, which is the log-odds that the average user clicks it, and its uncertainty.
//!
//! An item's odds have a gamma distribution. A trial with predicted chance p and a logit offset x from the user and
//! the position adds 1 - p to its shape if clicked, and (1 - p)·eˣ to its rate if skipped. Their ratio then
//! solves the logistic likelihood equation, and the shape is the Fisher information. A Gaussian on the log-odds was
//! the alternative, but two sums can be aged, and can be given a new prior, without replaying the trials.

use serde::{Deserialize, Serialize};

use super::constants::{JUDGED_TRIALS, LEAST_SHAPE, LIFETIME_MARGIN, LIFETIMES, MOST_SHAPE};
use super::optimism::Optimism;
use super::pooling::{Derivatives, Pooling};
use super::regression::Regression;
use super::{Kind, Part};
use crate::changes::ChangeLog;

/// What the log says about an item, leaving out the clicks that recommendations caused.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ItemPrior {
    /// The log of how much likelier it is than the average item, by counting.
    pub popularity: f32,
    /// What the sequence model adds to that. It is trusted as far as the model's [`sequence`](super::Features) is.
    pub modelled: f32,
    /// The number of likes behind that figure.
    pub likes: f32,
    /// The log of its share of likes among its likes and dislikes, over that share of all items.
    pub approval: f32,
    /// Which region of the sequence model's space it lies in.
    pub cluster: Option<u8>,
}

/// What is believed about one item.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct ItemBelief {
    /// The chance that the average user clicks it at the top of a slate.
    pub click_rate: f32,
    /// The rate that it could plausibly turn out to have.
    pub upper_bound: f32,
}

/// How many items are aged at a time, since requests wait meanwhile.
const SLICE: usize = 1 << 14;

fn prior_shape(likes: f32) -> f32 {
    1.0 / (1.0 / (LEAST_SHAPE + likes) + 1.0 / MOST_SHAPE)
}

/// An item's bias, and how it depends on its prior.
#[derive(Clone, Copy)]
pub(super) struct Estimate {
    pub log_odds: f32,
    /// Its derivative by the log of the prior's mean, which is the share of it that still comes from the prior.
    pub reliance: f32,
    /// How many clicks and likes it rests on.
    pub clicks: f32,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Gamma {
    pub shape: f32,
    pub rate: f32,
}

impl Gamma {
    fn plus(self, other: Self) -> Self {
        Self { shape: self.shape + other.shape, rate: self.rate + other.rate }
    }

    fn mean(self) -> f32 {
        self.shape / self.rate
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Record {
    pub prior: ItemPrior,
    pub evidence: [Gamma; LIFETIMES.len()],
    /// Impressions that still wait for an answer.
    pub waiting: u32,
    /// What its kinds add to the log of its prior odds.
    pub pooled: f32,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct ItemBiases {
    pub records: Vec<Record>,
    pub pooling: Pooling,
    pub losses: [f32; LIFETIMES.len()],
    /// The index of the lifetime in use.
    pub speed: usize,
    /// The next item to age, and the share of each lifetime that has passed.
    pub ageing: Option<(usize, [f32; LIFETIMES.len()])>,
    /// Each item's log-odds.
    pub means: Vec<f32>,
    /// How far above those their upper confidence bounds are.
    pub ucb_bonuses: Vec<f32>,
    #[serde(default)]
    pub optimism: Optimism,
    /// The items for which those two have changed.
    #[serde(skip)]
    pub changes: ChangeLog,
}

impl ItemBiases {
    pub fn len(&self) -> usize {
        self.records.len()
    }

    pub fn prior(&self, item: usize) -> &ItemPrior {
        &self.records[item].prior
    }

    /// Sets the priors of the items from `first` on, adding those that are new.
    pub fn set_priors(&mut self, first: usize, priors: &[ItemPrior], regression: &Regression) {
        let len = self.len().max(first + priors.len());
        if len > self.records.capacity() {
            self.records.reserve_exact(len + len / 4 - self.len());
        }
        self.records.resize_with(len, Record::default);
        self.means.resize(len, 0.0);
        self.ucb_bonuses.resize(len, 0.0);
        for (item, &prior) in (first..).zip(priors) {
            if std::mem::replace(&mut self.records[item].prior, prior).cluster != prior.cluster {
                self.records[item].pooled = self.pooling.offset(item, prior.cluster);
            }
            self.summarise(item, regression);
        }
    }

    pub fn set_kinds(&mut self, item: usize, kinds: Box<[Kind]>, regression: &Regression) {
        self.pooling.set_kinds(item, kinds);
        let pooled = self.pooling.offset(item, self.prior(item).cluster);
        if std::mem::replace(&mut self.records[item].pooled, pooled) != pooled {
            self.summarise(item, regression);
        }
    }

    /// Gives an item the latest effects of its kinds, and gives those its evidence.
    fn pool(&mut self, item: usize, regression: &Regression) {
        let cluster = self.prior(item).cluster;
        self.records[item].pooled = self.pooling.offset(item, cluster);
        let Gamma { shape: clicks, rate: exposure } = self.records[item].evidence[self.speed];
        if clicks + exposure > 0.0 {
            // With its bias integrated out, an item's clicks have a negative binomial distribution.
            let start = self.start(item, regression);
            let (reliance, expected) = (start.rate / (start.rate + exposure), start.mean() * exposure);
            let curvature = reliance * (1.0 - reliance) * (start.shape + clicks);
            self.pooling.count(item, cluster, Derivatives { gradient: reliance * (clicks - expected), curvature });
        }
    }

    fn start(&self, item: usize, regression: &Regression) -> Gamma {
        let Record { prior, pooled, .. } = &self.records[item];
        let shape = prior_shape(prior.likes);
        Gamma { shape, rate: shape * self.len() as f32 * (-regression.prior(prior) - pooled).clamp(-40.0, 40.0).exp() }
    }

    pub fn estimate(&self, item: usize, regression: &Regression) -> Estimate {
        let start = self.start(item, regression);
        let belief = start.plus(self.records[item].evidence[self.speed]);
        Estimate { log_odds: belief.mean().ln(), reliance: start.rate / belief.rate, clicks: belief.shape }
    }

    /// Roughly the variance of an item's log-odds.
    pub fn variance(&self, item: usize) -> f32 {
        let Record { prior, evidence, .. } = &self.records[item];
        (prior_shape(prior.likes) + evidence[self.speed].shape).recip()
    }

    fn summarise(&mut self, item: usize, regression: &Regression) {
        let (record, start) = (&self.records[item], self.start(item, regression));
        let evidence = record.evidence[self.speed];
        // Waiting impressions count as skips here, or an item would be tried by everybody until the first answer came.
        let presumed = evidence.plus(Gamma { shape: 0.0, rate: record.waiting as f32 });
        self.means[item] = start.plus(evidence).mean().ln();
        let upper_bound = self.optimism.upper_bound(start, presumed, record.prior.likes, regression.unliked_sd());
        self.ucb_bonuses[item] = (upper_bound - self.means[item]).max(0.0);
        self.changes.note(item);
    }

    /// Changes the number of impressions that wait for an answer.
    pub fn wait(&mut self, item: usize, change: i32, regression: &Regression) {
        let waiting = &mut self.records[item].waiting;
        *waiting = waiting.saturating_add_signed(change);
        self.summarise(item, regression);
    }

    /// Counts a trial whose user and position added `logit_offset` to the log-odds. A `weight` of -1 takes it back.
    pub fn count(&mut self, item: usize, logit_offset: f32, clicked: bool, weight: f32, regression: &Regression) {
        let (start, boost) = (self.start(item, regression), logit_offset.clamp(-20.0, 20.0).exp());
        for (evidence, loss) in self.records[item].evidence.iter_mut().zip(&mut self.losses) {
            let odds = start.plus(*evidence).mean() * boost;
            let skip_chance = 1.0 / (1.0 + odds);
            *loss -= weight * (if clicked { odds * skip_chance } else { skip_chance }).max(1e-9).ln();
            if clicked {
                evidence.shape = (evidence.shape + weight * skip_chance).max(0.0);
            } else {
                evidence.rate = (evidence.rate + weight * skip_chance * boost).max(0.0);
            }
        }
        self.summarise(item, regression);
    }

    /// Starts to age all evidence by `trials` trials, and to bring every item up to date with `regression`.
    pub fn age(&mut self, trials: u32, regression: &Regression) {
        let passed = LIFETIMES.map(|lifetime| trials as f32 / (lifetime * self.len() as f32));
        let least = self.losses.into_iter().fold(f32::INFINITY, f32::min);
        let longest = self.losses.iter().position(|&loss| loss <= least + LIFETIME_MARGIN);
        self.speed = longest.filter(|_| regression.has(Part::Ageing)).unwrap_or(0);
        self.pooling.step();
        self.losses = self.losses.map(|loss| (loss - least) * (-(trials as f32) / JUDGED_TRIALS).exp());
        self.ageing = Some((0, passed));
        self.go_on_ageing(regression);
    }

    pub fn is_ageing(&self) -> bool {
        self.ageing.is_some()
    }

    pub fn go_on_ageing(&mut self, regression: &Regression) {
        let Some((first, passed)) = self.ageing else { return };
        self.ageing = Some((first + SLICE, passed)).filter(|(next, _)| *next < self.len());
        for item in first..self.len().min(first + SLICE) {
            for (evidence, passed) in self.records[item].evidence.iter_mut().zip(passed) {
                // As in a Kalman filter, drift adds the same variance to every item, so much evidence fades faster.
                let kept = 1.0 / (1.0 + passed * (1.0 + evidence.shape));
                *evidence = Gamma { shape: evidence.shape * kept, rate: evidence.rate * kept };
            }
            if regression.has(Part::Pooling) {
                self.pool(item, regression);
            }
            self.summarise(item, regression);
        }
    }
}
