//! What each arm of an experiment has earned.

use forage_data::{Millis, UserId};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::estimate::Estimate;
use super::totals::{Counts, Totals};
use crate::api::Arm;

/// An arm's users are hashed into this many buckets. Buckets are as independent of one another as users are, so they
/// give the same interval, in memory that does not grow.
const BUCKETS: usize = 1024;

/// The totals of the latest experiment.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct ArmTotals {
    since: Millis,
    arms: Vec<BucketedArm>,
}

#[derive(Clone, Serialize, Deserialize)]
struct BucketedArm {
    arm: Arm,
    buckets: Vec<Bucket>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Bucket {
    counts: Counts,
    reward: f64,
}

impl ArmTotals {
    /// Starts again if the arms are not the ones that it has. No arms at all leave the last results standing.
    pub(super) fn follow(&mut self, arms: &[Arm], now: Millis) {
        if !arms.is_empty() && !self.arms.iter().map(|kept| &kept.arm).eq(arms) {
            let empty = |arm: &Arm| BucketedArm { arm: arm.clone(), buckets: vec![Bucket::default(); BUCKETS] };
            *self = Self { since: now, arms: arms.iter().map(empty).collect() };
        }
    }

    pub(super) fn add(&mut self, time: Millis, arm: &str, user: UserId, totals: &Totals) {
        if let Some(kept) = self.arms.iter_mut().find(|kept| kept.arm.name == arm && time >= self.since) {
            let bucket = &mut kept.buckets[xxh3_64(&user.0.to_le_bytes()) as usize % BUCKETS];
            bucket.counts += totals.all;
            bucket.reward += totals.reward;
        }
    }

    /// `None` if no experiment has ever run.
    pub(super) fn report(&self, is_running: bool) -> Option<Experiment> {
        let arms: Vec<ArmResult> = self.arms.iter().map(BucketedArm::result).collect();
        (!arms.is_empty()).then_some(Experiment { since: self.since, is_running, arms })
    }
}

impl BucketedArm {
    fn result(&self) -> ArmResult {
        let used = self.buckets.iter().filter(|bucket| bucket.counts != Counts::default());
        let has_enough = used.clone().filter(|bucket| bucket.counts.clicks > 0).count() >= ArmResult::FEWEST_USERS;
        let rate = |earned: fn(&Bucket) -> f64| {
            let by_bucket = used.clone().map(|bucket| (earned(bucket), bucket.counts.impressions as f64));
            Estimate::ratio(by_bucket).filter(|_| has_enough)
        };
        let mut counts = Counts::default();
        self.buckets.iter().for_each(|bucket| counts += bucket.counts);
        ArmResult {
            arm: self.arm.clone(),
            counts,
            click_rate: rate(|bucket| bucket.counts.clicks as f64),
            reward_rate: rate(|bucket| bucket.reward),
        }
    }
}

/// How the arms of the latest experiment have done.
#[derive(Clone, Debug, PartialEq)]
pub struct Experiment {
    /// When it began.
    pub since: Millis,
    /// Whether the engine still serves by these arms.
    pub is_running: bool,
    /// In the order in which they were given.
    pub arms: Vec<ArmResult>,
}

/// One arm's results. The rates' standard errors take the user as the unit, since one user's impressions are not
/// independent. Rates are `None` for an arm with too few users or clicks to judge by.
#[derive(Clone, Debug, PartialEq)]
pub struct ArmResult {
    /// The arm, with the `explore` that it ran at.
    pub arm: Arm,
    /// Its impressions and clicks.
    pub counts: Counts,
    /// Clicks per impression.
    pub click_rate: Option<Estimate>,
    /// Likes per impression, each by the weight of its type.
    pub reward_rate: Option<Estimate>,
}

impl ArmResult {
    /// How many users must have clicked before an arm has rates.
    pub const FEWEST_USERS: usize = 10;
}
