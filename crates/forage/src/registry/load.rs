//! Reading a saved recommender.

use forage_model::Model;
use forage_store::{Error as StoreError, Store};

use super::learned::{self, LearnedState};
use super::manifest::Manifest;
use crate::api::{Error, Recipe, Result};
use crate::sequence::Release;

/// All that a save wrote, as of one moment.
pub(crate) struct Checkpoint {
    pub manifest: Manifest,
    /// It has no model if there is a `stand_in`.
    pub release: Release,
    pub state: LearnedState<'static>,
    pub stand_in: Option<StandIn>,
}

/// A kept version that is to serve because the saved model is damaged or missing.
pub(crate) struct StandIn {
    pub(super) version: u64,
    pub(super) model: Model,
}

impl Checkpoint {
    pub fn load(store: &Store) -> Result<Self> {
        let load = |manifest: &Manifest, model, stand_in| {
            let mut state = learned::read(store)?;
            let release = state.take_release(model, manifest.file)?;
            Ok(Self { manifest: manifest.clone(), release, state, stand_in })
        };
        let saved = Manifest::with_files(store, |manifest| {
            load(manifest, manifest.file.map(|number| load_model(store, number)).transpose()?, None)
        });
        match saved {
            Err(damage) if is_damaged_model(&damage) => store.snapshot(|| {
                let manifest = Manifest::read(store)?;
                for (version, file) in manifest.fallbacks() {
                    match load_model(store, file) {
                        Err(error) if is_damaged_model(&error) => {}
                        model => return load(&manifest, None, Some(StandIn { version, model: model? })),
                    }
                }
                Err(damage)
            }),
            saved => saved,
        }
    }

    /// For a training or a rollback, which replace the model and so must work when anything that was saved is damaged.
    pub fn load_without_model(store: &Store) -> Result<Self> {
        let mut state = match learned::read(store) {
            Err(Error::Damaged) => LearnedState::default(),
            state => state?,
        };
        let manifest = Manifest::read_or_restart(store)?;
        Ok(Self { manifest, release: state.take_release(None, None)?, state, stand_in: None })
    }
}

pub(super) fn load_model(store: &Store, number: u64) -> Result<Model> {
    let (bytes, name) = store.model(number)?;
    Ok(Model::from_bytes(&bytes, &name)?)
}

/// Whether [`load_model`] failed for a fault of that one file.
pub(super) fn is_damaged_model(error: &Error) -> bool {
    use StoreError::{NoModel, Unreadable};
    matches!(error, Error::Store(NoModel(_) | Unreadable { .. }) | Error::Model(forage_model::Error::Damaged { .. }))
}

/// How the recommender in `store` was last trained, with the weights and repeats of any export that it has imported.
pub fn stored_recipe(store: &Store) -> Result<Recipe> {
    Ok(Checkpoint::load_without_model(store)?.state.recipe.after(Recipe::imported_into(store)?))
}
