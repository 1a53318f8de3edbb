//! Each item's appeal to the average user, and the doubt in it.
//!
//! An item's odds have a gamma distribution. A trial with predicted chance p and log-odds `lift` from the user and
//! the position adds 1 - p to its shape if clicked, and (1 - p)·e^lift to its rate if skipped. Their ratio then
//! solves the logistic likelihood equation, and the shape is the Fisher information. A Gaussian on the log-odds was
//! the alternative, but two sums can be aged, and can be given a new prior, without replaying the trials.

use serde::{Deserialize, Serialize};

use super::regression::Regression;

/// What the log says about an item, leaving out the clicks that recommendations caused.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ItemPrior {
    /// The log of how much likelier it is than the average item.
    pub popularity: f32,
    /// The number of likes behind that figure.
    pub likes: f32,
}

/// What is believed about one item.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct ItemBelief {
    /// The chance that the average user clicks it at the top of a slate.
    pub click_rate: f32,
    /// The rate that it could plausibly turn out to have.
    pub upper_bound: f32,
}

/// How long evidence may last, in trials per item of the catalogue. Each speed is tracked, and the one that has
/// lately predicted best is used. Traffic is the clock, because it bounds what relearning costs any shop.
const LIFETIMES: [f32; 5] = [65536.0, 8192.0, 1024.0, 256.0, 64.0];
/// The gamma shape of an item that nothing is known about. Below 1, most items are poor and a few are very good.
const LEAST_SHAPE: f32 = 0.25;
/// Likes that were not trials say only so much about a click rate, however many there are.
const MOST_SHAPE: f32 = 20.0;
/// How many standard deviations above its mean an item is hoped to be. It is high because a trial costs one slot,
/// and a find fills a slot for every user.
const OPTIMISM: f32 = 2.7;
/// The speeds of ageing are compared over about this many of the latest trials.
const JUDGED_TRIALS: f32 = 50_000.0;
/// How many items are aged at a time, since requests wait meanwhile.
const SLICE: usize = 1 << 14;

/// A gamma's upper quantile over its mean, after Wilson and Hilferty.
fn upper_quantile(shape: f32) -> f32 {
    (1.0 + OPTIMISM / (3.0 * shape.sqrt())).powi(3)
}

/// An item's mean and hope in one word, to a 256th, since a scan is bound by the bytes that it reads.
fn pack_bias(mean: f32, ucb_bonus: f32) -> u32 {
    u32::from((256.0 * mean).round() as i16 as u16) << 16 | u32::from((256.0 * ucb_bonus).round() as u16)
}

#[inline(always)]
pub(super) fn unpack_bias(pack_bias: u32) -> (f32, f32) {
    ((pack_bias as i32 >> 16) as f32 / 256.0, f32::from(pack_bias as u16) / 256.0)
}

fn prior_shape(likes: f32) -> f32 {
    1.0 / (1.0 / (LEAST_SHAPE + likes) + 1.0 / MOST_SHAPE)
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Gamma {
    shape: f32,
    rate: f32,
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
struct Record {
    prior: ItemPrior,
    evidence: [Gamma; LIFETIMES.len()],
    /// Impressions that still wait for an answer.
    waiting: u32,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct ItemBiases {
    records: Vec<Record>,
    losses: [f32; LIFETIMES.len()],
    /// The index of the lifetime in use.
    speed: usize,
    /// The next item to age, and the share of each lifetime that has passed.
    ageing: Option<(usize, [f32; LIFETIMES.len()])>,
    /// Each item's log-odds.
    pub means: Vec<f32>,
    /// How much higher they are hoped to be.
    pub ucb_bonuses: Vec<f32>,
    /// The [`brief`] of those two. After loading, it is filled by the first [`set_priors`](Self::set_priors).
    #[serde(skip)]
    pub packed_biases: Vec<u32>,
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
        self.packed_biases
            .extend((self.packed_biases.len()..len).map(|item| pack_bias(self.means[item], self.ucb_bonuses[item])));
        for (item, &prior) in (first..).zip(priors) {
            self.records[item].prior = prior;
            self.summarise(item, regression);
        }
    }

    fn start(&self, item: usize, regression: &Regression) -> Gamma {
        let prior = self.prior(item);
        let shape = prior_shape(prior.likes);
        Gamma { shape, rate: shape * self.len() as f32 * (-regression.prior(prior)).clamp(-40.0, 40.0).exp() }
    }

    /// The item's log-odds, and the share of them that comes from its prior.
    pub fn estimate(&self, item: usize, regression: &Regression) -> (f32, f32) {
        let start = self.start(item, regression);
        let belief = start.plus(self.records[item].evidence[self.speed]);
        (belief.mean().ln(), start.rate / belief.rate)
    }

    fn summarise(&mut self, item: usize, regression: &Regression) {
        let record = &self.records[item];
        let belief = self.start(item, regression).plus(record.evidence[self.speed]);
        // Waiting impressions count as skips here, or an item would be tried by everybody until the first answer came.
        let caution = 1.0 + record.waiting as f32 / belief.rate;
        self.means[item] = belief.mean().ln();
        self.ucb_bonuses[item] = (upper_quantile(belief.shape) / caution).ln().max(0.0);
        self.packed_biases[item] = pack_bias(self.means[item], self.ucb_bonuses[item]);
    }

    /// Changes the number of impressions that wait for an answer.
    pub fn wait(&mut self, item: usize, change: i32, regression: &Regression) {
        let waiting = &mut self.records[item].waiting;
        *waiting = waiting.saturating_add_signed(change);
        self.summarise(item, regression);
    }

    /// Counts a trial whose user and position added `lift` to the log-odds. A `weight` of -1 takes it back.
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

    /// Starts to age all evidence by `trials` trials, and to bring every item up to date with `blend`.
    pub fn age(&mut self, trials: u32, regression: &Regression) {
        let passed = LIFETIMES.map(|lifetime| trials as f32 / (lifetime * self.len() as f32));
        let least = self.losses.into_iter().fold(f32::INFINITY, f32::min);
        self.speed = self.losses.iter().position(|&loss| loss == least).unwrap_or(0);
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
            self.summarise(item, regression);
        }
    }
}
