//! The learned state: all that an engine knows beside its events and its model file.

use std::borrow::Cow;

use forage_model::{Complements, Model};
use forage_store::{Store, Transaction};
use serde::{Deserialize, Serialize};

use super::{envelope, format1};
use crate::analytics::ServingMetrics;
use crate::api::{Error, Recipe, Result};
use crate::feedback::Beliefs;
use crate::sequence::{Marginal, Release, Serving, Snapshot};
use crate::storage::compact;

/// The name of its setting in the store.
const KEY: &str = "engine";

/// It borrows its large parts when it is written, so that saving does not copy them.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct LearnedState<'a> {
    pub recipe: Recipe,
    /// These two are the [`Release`]'s.
    pub is_trained: bool,
    pub repeats: bool,
    pub marginal: Option<Cow<'a, Marginal>>,
    #[serde(with = "compact")]
    pub complements: Cow<'a, Complements>,
    pub beliefs: Cow<'a, Beliefs>,
    pub metrics: ServingMetrics,
    /// The number of the last change in the feed that `beliefs` and `metrics` include.
    pub applied: i64,
}

impl<'a> LearnedState<'a> {
    /// Without metrics, and as of no change in the feed.
    pub fn of(recipe: Recipe, serving: &'a Serving, beliefs: &'a Beliefs) -> Self {
        Self {
            recipe,
            is_trained: serving.is_trained,
            repeats: serving.repeats,
            marginal: serving.snapshot.as_ref().map(|snapshot| Cow::Borrowed(&snapshot.marginal)),
            complements: Cow::Borrowed(&serving.complements),
            beliefs: Cow::Borrowed(beliefs),
            ..Self::default()
        }
    }

    /// The release that this state was saved with, given its model and the number of that model's file.
    pub fn take_release(&mut self, model: Option<Model>, file: Option<u64>) -> Result<Release> {
        let snapshot = match model.zip(self.marginal.take()) {
            Some((model, marginal)) if model.item_count() > marginal.log_probabilities.len() => {
                return Err(Error::Damaged);
            }
            both => both.map(|(model, marginal)| Snapshot { file, ..Snapshot::new(model, marginal.into_owned()) }),
        };
        let complements = std::mem::take(&mut self.complements).into_owned().into();
        Ok(Release { snapshot, is_trained: self.is_trained, repeats: self.repeats, complements, svd: None })
    }
}

/// The state as it was last saved, or an empty one if it never was.
pub(super) fn read(store: &Store) -> Result<LearnedState<'static>> {
    match store.setting(KEY)? {
        Some(bytes) => envelope::open(&bytes, format1::learned_state),
        None => Ok(LearnedState { recipe: Recipe::imported_into(store)?, ..LearnedState::default() }),
    }
}

/// `sealed` is a [`LearnedState`] in its envelope.
pub(super) fn write(tx: &Transaction, sealed: &[u8]) -> Result<()> {
    Ok(tx.set_setting(KEY, sealed)?)
}
