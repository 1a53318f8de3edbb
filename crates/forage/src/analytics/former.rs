//! The one experiment that format 1 kept, in its learned state. It is still shown, and nothing is added to it.

use forage_data::Millis;
use serde::{Deserialize, Serialize};

use super::experiment::{ArmResult, Experiment};
use super::totals::Counts;
use crate::api::{Arm, Policy};

/// Format 1 writes fields by position, so these types must never change.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct ArmTotals {
    since: Millis,
    arms: Vec<(Format1Arm, Vec<Bucket>)>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Format1Arm {
    name: String,
    policy: Policy,
    explore: Option<f32>,
    share: f32,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Bucket {
    counts: Counts,
    reward: f64,
}

impl From<Format1Arm> for Arm {
    fn from(Format1Arm { name, policy, explore, share }: Format1Arm) -> Self {
        Self { name, policy, explore, share, external: false, scenario: None }
    }
}

impl ArmTotals {
    /// `None` if there was no experiment.
    pub(super) fn report(&self) -> Option<Experiment> {
        let result = |(arm, buckets): &(Format1Arm, Vec<Bucket>)| {
            let mut counts = Counts::default();
            buckets.iter().for_each(|bucket| counts += bucket.counts);
            ArmResult {
                arm: arm.clone().into(),
                users: 0,
                recommendations: 0,
                counts,
                orders: 0,
                revenue: 0.0,
                gain: None,
            }
        };
        (!self.arms.is_empty()).then(|| Experiment {
            id: 0,
            name: "Before the upgrade".to_owned(),
            since: self.since,
            ended: None,
            is_running: false,
            arms: self.arms.iter().map(result).collect(),
            measure: None,
            winner: None,
            summary: "It is from a release that counted only impressions and clicks.".to_owned(),
            is_split_uneven: false,
        })
    }
}
