//! The arms of an experiment, and which of them serves a user.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{Error, Policy, Result, UserKey, check_explore};

const MOST_ARMS: usize = 16;
/// It is written in the place of a policy.
const EXTERNAL: &str = "external";

/// A named policy, and its share of the users. It is written `NAME=POLICY[@EXPLORE][/SCENARIO]:SHARE`, as in
/// `bold=default@0.4:10`, or `NAME=external:SHARE` for the application's own recommender.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Arm {
    /// What answers and reports call it.
    pub name: String,
    /// How its users' slates are chosen.
    #[serde(default)]
    pub policy: Policy,
    /// By default the engine's.
    pub explore: Option<f32>,
    /// In proportion to the other arms'.
    pub share: f32,
    /// Whether its users get no items, so that the application shows those of another recommender.
    #[serde(default)]
    pub external: bool,
    /// The scenario that its users get when a request names that of any arm.
    #[serde(default)]
    pub scenario: Option<String>,
}

impl FromStr for Arm {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parse = || {
            let (name, rest) = text.split_once('=')?;
            let (rule, share) = rest.rsplit_once(':')?;
            let (rule, scenario) =
                rule.split_once('/').map_or((rule, None), |(rule, name)| (rule, Some(name.to_owned())));
            let (policy, explore) = rule.split_once('@').map_or((rule, None), |(policy, x)| (policy, Some(x)));
            let (explore, share) =
                (explore.map(str::parse).transpose().ok()?, share.trim_end_matches('%').parse().ok()?);
            let external = policy == EXTERNAL;
            let policy = if external { Policy::default() } else { policy.parse().ok()? };
            Some(Self { name: name.to_owned(), policy, explore, share, external, scenario })
        };
        let form =
            "must be NAME=POLICY[@EXPLORE][/SCENARIO]:SHARE, as in bold=default@0.4:10, where the policy is one of";
        parse().ok_or_else(|| Error::invalid("arm", format!("{form} {EXTERNAL}, {}", Policy::NAMES.join(", "))))
    }
}

impl fmt::Display for Arm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let explore = self.explore.map(|explore| format!("@{explore}")).unwrap_or_default();
        let scenario = self.scenario.as_ref().map(|name| format!("/{name}")).unwrap_or_default();
        let policy: &dyn fmt::Display = if self.external { &EXTERNAL } else { &self.policy };
        write!(f, "{}={policy}{explore}{scenario}:{}", self.name, self.share)
    }
}

impl Arm {
    pub(crate) fn check_all(arms: &[Self]) -> Result<()> {
        for (at, Self { name, explore, share, external, scenario, .. }) in arms.iter().enumerate() {
            explore.map_or(Ok(()), check_explore)?;
            let problem = if at == MOST_ARMS {
                format!("may be given {MOST_ARMS} times at most")
            } else if !(1..=64).contains(&name.len()) || arms[..at].iter().any(|other| other.name == *name) {
                format!("needs a name of its own, of 1 to 64 bytes, and has {name:?}")
            } else if !(share.is_finite() && *share > 0.0) {
                format!("{name:?} needs a share above 0, not {share}")
            } else if *external && (explore.is_some() || scenario.is_some()) {
                format!("{name:?} is external, and so can have no explore or scenario")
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
