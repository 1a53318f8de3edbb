//! Format 1 of the exports for Spark. As in the registry's `format1`, these types must never change.

use forage_data::{ItemId, Millis, Step};
use forage_policy::click::format1::Trial;
use forage_policy::papers::{RenWeights, Trust};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_bytes::ByteBuf;

use crate::analytics::Format1Arm;
use crate::api::{self, Optimism, Policy};
use crate::registry::envelope::verified;
use crate::registry::format1::State;
use crate::sequence::Marginal;

#[derive(Deserialize)]
struct Export {
    settings: Settings,
    items_json: Vec<u8>,
    _type_weights: Vec<f32>,
    state: State,
    model: Option<(Vec<u8>, Marginal)>,
}

#[derive(Deserialize)]
struct Settings {
    policy: Policy,
    explore: f32,
    arms: Vec<Format1Arm>,
    seed: u64,
    /// These are about writing and learning, which a ranker does not do.
    _unused: (Millis, Millis, u32, bool, Option<f32>, Option<f32>),
    ren: RenWeights,
    ridge: bool,
    optimism: Optimism,
    trust: Trust,
}

#[derive(Deserialize)]
struct Profile {
    key: (String, bool),
    recent: Vec<Step>,
    /// Each with whether the last event on it was a like.
    seen: Vec<(ItemId, bool)>,
    likes: Vec<ItemId>,
    trials: Vec<(Trial, String)>,
    friends: Vec<super::Friend>,
    acquaintances: Vec<super::Friend>,
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    postcard::from_bytes(verified(bytes)?).ok()
}

pub(super) fn export(bytes: &[u8]) -> Option<super::Export<'static>> {
    let Export { settings, items_json, state, model, .. } = decode(bytes)?;
    let Settings { policy, explore, arms, seed, ren, ridge, optimism, trust, .. } = settings;
    let ((model, marginal), arms) = (model.unzip(), arms.into_iter().map(Into::into).collect());
    Some(super::Export {
        settings: api::Settings { policy, explore, arms, seed, ren, ridge, optimism, trust, ..Default::default() },
        items: serde_json::from_slice(&items_json).ok()?,
        unlisted: Vec::new(),
        types: Vec::new(),
        scenarios: Default::default(),
        state: state.migrate(marginal),
        model: model.map(ByteBuf::from),
    })
}

pub(super) fn profile(bytes: &[u8]) -> Option<super::Profile> {
    let Profile { key, recent, seen, likes, trials, friends, acquaintances } = decode(bytes)?;
    let disliked = seen.iter().filter(|(_, is_liked)| !is_liked).map(|&(item, _)| item).collect();
    let seen = seen.into_iter().map(|(item, _)| item).collect();
    let trials = trials.into_iter().map(|(trial, placement)| (trial.into(), placement)).collect();
    Some(super::Profile {
        key: key.into(),
        recent,
        seen,
        disliked,
        likes,
        trials,
        friends,
        acquaintances,
        traits: Vec::new(),
    })
}
