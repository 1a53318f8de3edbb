//! Serving different policies to different users, and comparing what they earn.

use std::fmt;
use std::str::FromStr;

use forage_data::{Millis, UserId};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::books::{Counts, Totals};
use crate::settings::check_explore;
use crate::{Engine, Error, Estimate, Name, Policy, Result};

const MOST_ARMS: usize = 16;
/// An arm's users are pooled in this many groups. Groups are independent as users are, so they give the same interval
/// in memory that does not grow.
const GROUPS: usize = 1024;

/// A named policy, and its share of the users. It is written `NAME=POLICY[@EXPLORE]:SHARE`, as in `bold=default@0.4:10`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Arm {
    pub name: String,
    pub policy: Policy,
    /// By default the engine's.
    pub explore: Option<f32>,
    /// In proportion to the other arms'.
    pub share: f32,
}

impl FromStr for Arm {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parse = || {
            let (name, rest) = text.split_once('=')?;
            let (rule, share) = rest.rsplit_once(':')?;
            let (policy, explore) = rule.split_once('@').map_or((rule, None), |(policy, x)| (policy, Some(x)));
            let (explore, share) =
                (explore.map(str::parse).transpose().ok()?, share.trim_end_matches('%').parse().ok()?);
            Some(Self { name: name.to_owned(), policy: policy.parse().ok()?, explore, share })
        };
        let form = "must be NAME=POLICY[@EXPLORE]:SHARE, as in bold=default@0.4:10, where the policy is one of";
        parse().ok_or_else(|| Error::invalid("arm", format!("{form} {}", Policy::NAMES.join(", "))))
    }
}

impl fmt::Display for Arm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let explore = self.explore.map(|explore| format!("@{explore}")).unwrap_or_default();
        write!(f, "{}={}{explore}:{}", self.name, self.policy, self.share)
    }
}

pub(crate) fn check(arms: &[Arm]) -> Result<()> {
    for (at, Arm { name, explore, share, .. }) in arms.iter().enumerate() {
        explore.map_or(Ok(()), check_explore)?;
        let problem = if at == MOST_ARMS {
            format!("may be given {MOST_ARMS} times at most")
        } else if !(1..=64).contains(&name.len()) || arms[..at].iter().any(|other| other.name == *name) {
            format!("needs a name of its own, of 1 to 64 bytes, and has {name:?}")
        } else if !(share.is_finite() && *share > 0.0) {
            format!("{name:?} needs a share above 0, not {share}")
        } else {
            continue;
        };
        return Err(Error::invalid("arm", problem));
    }
    Ok(())
}

/// The arm of a user or session. It is the same on every replica and in every release, and arms of other names deal
/// the users afresh.
pub(crate) fn assign<'a>(arms: &'a [Arm], name: &Name) -> Option<&'a Arm> {
    let salt = arms.iter().fold(0, |salt, arm| xxh3_64_with_seed(arm.name.as_bytes(), salt));
    let place = (xxh3_64_with_seed(name.text().as_bytes(), salt) >> 11) as f64 / (1_u64 << 53) as f64;
    let mut left = place * arms.iter().map(|arm| f64::from(arm.share)).sum::<f64>();
    let arm = arms.iter().find(|arm| {
        left -= f64::from(arm.share);
        left < 0.0
    });
    arm.or(arms.last())
}

/// The totals of the latest experiment.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Results {
    since: Millis,
    /// Each arm, with each group's counts and reward.
    arms: Vec<(Arm, Vec<(Counts, f64)>)>,
}

impl Results {
    /// Starts again if the arms are not the ones that it has. No arms at all leave the last results standing.
    pub fn follow(&mut self, arms: &[Arm], now: Millis) {
        if !arms.is_empty() && !self.arms.iter().map(|(arm, _)| arm).eq(arms) {
            *self = Self {
                since: now,
                arms: arms.iter().map(|arm| (arm.clone(), vec![Default::default(); GROUPS])).collect(),
            };
        }
    }

    pub fn enter(&mut self, time: Millis, name: &str, user: UserId, totals: &Totals) {
        if let Some((_, groups)) = self.arms.iter_mut().find(|(arm, _)| arm.name == name && time >= self.since) {
            let (counts, reward) = &mut groups[xxh3_64(&user.0.to_le_bytes()) as usize % GROUPS];
            *counts += totals.all;
            *reward += totals.reward;
        }
    }
}

/// How the arms of the latest experiment have done.
#[derive(Clone, Debug, PartialEq)]
pub struct Experiment {
    pub since: Millis,
    pub is_running: bool,
    pub arms: Vec<ArmResult>,
}

/// The rates are for one impression, and their errors take the user as the unit. They are `None` for an arm with too
/// few users or clicks to judge by.
#[derive(Clone, Debug, PartialEq)]
pub struct ArmResult {
    pub arm: Arm,
    pub counts: Counts,
    pub click_rate: Option<Estimate>,
    pub reward_rate: Option<Estimate>,
}

impl ArmResult {
    /// How many users must have clicked before an arm has rates.
    pub const FEWEST_USERS: usize = 10;
}

impl Engine {
    /// `None` if no experiment has ever run.
    pub fn experiment(&self) -> Option<Experiment> {
        let Results { since, arms } = &self.state.read().known.books.experiment;
        let result = |(arm, groups): &(Arm, Vec<(Counts, f64)>)| {
            let seen = groups.iter().filter(|(counts, _)| *counts != Counts::default());
            let is_telling = seen.clone().filter(|(counts, _)| counts.clicks > 0).count() >= ArmResult::FEWEST_USERS;
            let rate = |earned: fn(&(Counts, f64)) -> f64| {
                Estimate::ratio(seen.clone().map(|group| (earned(group), group.0.impressions as f64)))
                    .filter(|_| is_telling)
            };
            let mut counts = Counts::default();
            groups.iter().for_each(|group| counts += group.0);
            ArmResult {
                arm: arm.clone(),
                counts,
                click_rate: rate(|group| group.0.clicks as f64),
                reward_rate: rate(|group| group.1),
            }
        };
        let is_running = !self.settings.arms.is_empty();
        (!arms.is_empty()).then(|| Experiment { since: *since, is_running, arms: arms.iter().map(result).collect() })
    }
}
