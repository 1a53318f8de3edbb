//! Sharing what trials teach among items of one kind, such as a brand or a region of the sequence model's space.
//!
//! Each kind has a random effect, and the sum of an item's is added to the log of its prior odds. Every pass over the
//! catalogue collects the derivatives of the items' marginal likelihoods, and the next begins with one Newton step.

use std::collections::HashMap;

use foldhash::fast::FixedState;
use serde::{Deserialize, Serialize};

use super::constants::KIND_VARIANCE;

/// A hash of something that items can have in common.
pub type Kind = u32;

/// A rarer kind, such as an item's own URL, says nothing that the items' own biases do not.
const LEAST_MEMBERS: u32 = 5;
/// [`KIND_VARIANCE`] counts as this many kinds whose effects are known.
const PRIOR_KINDS: f32 = 4.0;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Effect {
    mean: f32,
    derivatives: Derivatives,
}

/// Of a log-likelihood, by the log of a prior's mean. The second is negated.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Derivatives {
    pub gradient: f32,
    pub curvature: f32,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Pooling {
    /// Of the kinds that have been tried.
    effects: HashMap<Kind, Effect, FixedState>,
    /// The variance of the effects, once it has been estimated.
    variance: Option<f32>,
    /// Over all items, whatever their kinds.
    total: Derivatives,
    /// Each item's kinds by its fields, which the catalogue keeps.
    #[serde(skip)]
    kinds: Vec<Box<[Kind]>>,
    #[serde(skip)]
    members: HashMap<Kind, u32, FixedState>,
}

impl Pooling {
    pub fn kinds(&self, item: usize) -> &[Kind] {
        self.kinds.get(item).map_or(&[], |kinds| kinds)
    }

    pub fn untaught(&self) -> Self {
        Self { kinds: self.kinds.clone(), members: self.members.clone(), ..Self::default() }
    }

    pub fn set_kinds(&mut self, item: usize, kinds: Box<[Kind]>) {
        if *self.kinds(item) == *kinds {
            return;
        }
        self.kinds.resize_with(self.kinds.len().max(item + 1), Box::default);
        kinds.iter().for_each(|&kind| *self.members.entry(kind).or_default() += 1);
        for kind in std::mem::replace(&mut self.kinds[item], kinds) {
            match self.members.remove(&kind) {
                Some(count @ 2..) => self.members.insert(kind, count - 1),
                _ => None,
            };
        }
    }

    /// The items of a kind, ascending.
    pub fn items_of(&self, kind: Kind) -> Vec<u32> {
        let count = self.members.get(&kind).map_or(0, |&count| count as usize);
        (0..).zip(&self.kinds).filter(|(_, kinds)| kinds.contains(&kind)).map(|(item, _)| item).take(count).collect()
    }

    /// What an item's kinds add to its log-odds.
    pub fn offset(&self, item: usize, cluster: Option<u8>) -> f32 {
        let kinds = self.kinds(item).iter().copied().chain(cluster.map(Kind::from));
        kinds.filter_map(|kind| self.effects.get(&kind)).map(|effect| effect.mean).sum()
    }

    /// Takes in one item's evidence.
    pub fn count(&mut self, item: usize, cluster: Option<u8>, Derivatives { gradient, curvature }: Derivatives) {
        self.total.gradient += gradient;
        self.total.curvature += curvature;
        let Self { effects, kinds, members, .. } = self;
        let shared = kinds.get(item).into_iter().flatten().copied().filter(|kind| members[kind] >= LEAST_MEMBERS);
        for kind in shared.chain(cluster.map(Kind::from)) {
            let derivatives = &mut effects.entry(kind).or_default().derivatives;
            derivatives.gradient += gradient;
            derivatives.curvature += curvature;
        }
    }

    /// Moves the effects by what has been counted since the last step.
    pub fn step(&mut self) {
        let total = std::mem::take(&mut self.total);
        if total.curvature <= 0.0 {
            return;
        }
        // All of an item's kinds step at once, so each goes only its share of the way.
        let overlap = self.effects.values().map(|effect| effect.derivatives.curvature).sum::<f32>() / total.curvature;
        let precision = 1.0 / self.variance.unwrap_or(KIND_VARIANCE);
        let (mut squares, mut measured) = (PRIOR_KINDS * KIND_VARIANCE, PRIOR_KINDS);
        self.effects.retain(|_, Effect { mean, derivatives }| {
            let Derivatives { gradient, curvature } = std::mem::take(derivatives);
            // What all items share is the regression's to learn.
            let contrast = gradient - curvature * total.gradient / total.curvature;
            *mean += ((contrast - precision * *mean) / (curvature + precision)).clamp(-1.0, 1.0) / (1.0 + overlap);
            // MacKay's estimate of the variance counts each effect as far as the data determine it.
            squares += *mean * *mean;
            measured += curvature / (curvature + precision);
            curvature > 0.0
        });
        self.variance = Some(squares / measured);
    }
}
