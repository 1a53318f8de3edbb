//! A policy, as named on the command line.

use std::str::FromStr;

use forage::{Part, Policy, RenWeights, Settings, Trust};

use super::{Error, Result};

const ORACLE: &str = "oracle";
const RECENT_POPULAR: &str = "recent-popular";
const EQUAL_TRUST: &str = "isr-equal";

/// Who chooses the slates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The engine that serves.
    Engine(Policy),
    /// One list for everybody, of the items with the most likes lately.
    RecentPopular,
    /// The world itself, which knows what its users want.
    Oracle,
}

/// One of the engine's policies, `recent-popular`, `oracle`, or `isr-equal`, which is `isr` with friends' weights left equal.
///
/// A policy may be followed by weights for REN: `ren:0.005` gives λ_d, and `ren:0.005:0.001` gives λ_u too. `no-` and the
/// name of a [`Part`], such as `no-pooling`, is the default policy without that part.
#[derive(Clone, Debug, PartialEq)]
pub struct Contestant {
    /// What results call it.
    pub name: String,
    /// What plays.
    pub role: Role,
    /// REN's weights, if they are not the settings' own.
    pub weights: Option<RenWeights>,
    /// Whether friends' weights are learned, if that is not as the settings say.
    pub trust: Option<Trust>,
    /// The part of the default policy that it leaves out, to measure what that earns.
    pub without: Option<Part>,
}

impl Contestant {
    /// From names that are written in this crate, separated by spaces.
    pub(super) fn built_in(names: &str) -> Vec<Self> {
        names.split(' ').map(|name| name.parse().expect("a built-in policy")).collect()
    }

    /// `base`, with what this contestant's name changes.
    pub(super) fn settings(&self, policy: Policy, base: &Settings) -> Settings {
        Settings {
            policy,
            ren: self.weights.unwrap_or(base.ren),
            trust: self.trust.unwrap_or(base.trust),
            without: self.without,
            ..base.clone()
        }
    }
}

impl FromStr for Contestant {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let (policy, weights) = name.split_once(':').map_or((name, None), |(policy, weights)| (policy, Some(weights)));
        let unknown = |_| Error::UnknownPolicy {
            name: policy.to_owned(),
            known: [Policy::NAMES, &[EQUAL_TRUST, RECENT_POPULAR, ORACLE]].concat().join(", "),
        };
        let part = Part::ALL.into_iter().find(|&(_, part)| policy.strip_prefix("no-") == Some(part));
        let (role, trust) = match policy {
            _ if part.is_some() => (Role::Engine(Policy::Default), None),
            ORACLE => (Role::Oracle, None),
            RECENT_POPULAR => (Role::RecentPopular, None),
            EQUAL_TRUST => (Role::Engine(Policy::Isr), Some(Trust::Equal)),
            _ => (Role::Engine(policy.parse().map_err(unknown)?), None),
        };
        let is_weighted = matches!(role, Role::Engine(Policy::Ren | Policy::RenDiversity | Policy::RenUncertainty));
        let read = |text| parse_weights(text).filter(|_| is_weighted).ok_or_else(|| Error::BadWeights(name.to_owned()));
        Ok(Self {
            name: name.to_owned(),
            role,
            weights: weights.map(read).transpose()?,
            trust,
            without: part.map(|(part, _)| part),
        })
    }
}

fn parse_weights(text: &str) -> Option<RenWeights> {
    let weight = |text: &str| text.parse().ok().filter(|weight| (0.0..f32::INFINITY).contains(weight));
    Some(match text.split_once(':') {
        Some((diversity, uncertainty)) => {
            RenWeights { diversity: weight(diversity)?, uncertainty: weight(uncertainty)? }
        }
        None => RenWeights::paper(weight(text)?),
    })
}
