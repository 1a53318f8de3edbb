//! The arms of an experiment, and which of them serves a user.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{Error, Policy, Result, UserKey, check_explore};

const MOST_ARMS: usize = 16;

/// A named policy, and its share of the users. It is written `NAME=POLICY[@EXPLORE]:SHARE`, as in `bold=default@0.4:10`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Arm {
    /// What answers and reports call it.
    pub name: String,
    /// How its users' slates are chosen.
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

impl Arm {
    pub(super) fn check_all(arms: &[Self]) -> Result<()> {
        for (at, Self { name, explore, share, .. }) in arms.iter().enumerate() {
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

    /// The arm of a user or session. It is a hash of their id, so it is the same on every replica and in every release.
    /// The arms' names salt the hash, so that a new experiment splits the users afresh.
    pub(crate) fn assign<'a>(arms: &'a [Self], key: &UserKey) -> Option<&'a Self> {
        let salt = arms.iter().fold(0, |salt, arm| xxh3_64_with_seed(arm.name.as_bytes(), salt));
        let uniform = (xxh3_64_with_seed(key.text().as_bytes(), salt) >> 11) as f64 / (1_u64 << 53) as f64;
        let mut left = uniform * arms.iter().map(|arm| f64::from(arm.share)).sum::<f64>();
        let arm = arms.iter().find(|arm| {
            left -= f64::from(arm.share);
            left < 0.0
        });
        arm.or(arms.last())
    }
}
