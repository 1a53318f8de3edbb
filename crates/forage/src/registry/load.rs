//! Reading a saved recommender, and copying one whole.

use std::path::Path;

use forage_model::Model;
use forage_store::Store;

use super::learned::{self, LearnedState};
use super::manifest::Manifest;
use crate::api::{Error, Recipe, Result};
use crate::sequence::Release;

/// All that a save wrote, as of one moment.
pub(crate) struct Checkpoint {
    pub manifest: Manifest,
    pub release: Release,
    pub state: LearnedState<'static>,
}

impl Checkpoint {
    pub fn load(store: &Store) -> Result<Self> {
        Manifest::with_files(store, |manifest| {
            let model = manifest.file.map(|number| load_model(store, number)).transpose()?;
            let mut state = learned::read(store)?;
            Ok(Self { manifest: manifest.clone(), release: state.take_release(model, manifest.file)?, state })
        })
    }

    /// For a training or a rollback, which replace the model and so must work when it or the state is damaged.
    pub fn load_without_model(store: &Store) -> Result<Self> {
        let mut state = match learned::read(store) {
            Err(Error::Damaged) => LearnedState::default(),
            state => state?,
        };
        Ok(Self { manifest: Manifest::read(store)?, release: state.take_release(None, None)?, state })
    }
}

pub(super) fn load_model(store: &Store, number: u64) -> Result<Model> {
    let (bytes, name) = store.model(number)?;
    Ok(Model::from_bytes(&bytes, &name)?)
}

/// How the recommender in `store` was last trained.
pub fn stored_recipe(store: &Store) -> Result<Recipe> {
    Ok(Checkpoint::load_without_model(store)?.state.recipe)
}

/// Writes the recommender in `store`, with its models, to one new file. Another process may be serving it.
/// [`Store::restore`] reads the file.
pub fn back_up(store: &Store, file: &Path) -> Result<()> {
    Manifest::with_files(store, |manifest| Ok(store.back_up(&manifest.files(), file)?))
}

/// Copies the recommender in `store`, with its models, into an empty store.
pub fn copy(store: &Store, into: &mut Store) -> Result<()> {
    Manifest::with_files(store, |manifest| Ok(store.copy_into(into, &manifest.files())?))
}
