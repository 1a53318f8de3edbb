//! Backups, exports and moves of a whole recommender. Another process may be serving it meanwhile.

use std::path::Path;

use forage_store::{Exported, Store};

use super::learned;
use super::load::{is_damaged_model, load_model, stored_recipe};
use super::manifest::Manifest;
use crate::api::{Recipe, Result};

/// Writes the recommender in `store`, with its models, to one new file, which [`Store::restore`] reads.
///
/// It fails if the database or the model in service is damaged. Earlier versions whose files are damaged or missing are
/// left out, and their numbers returned.
pub fn back_up(store: &Store, file: &Path) -> Result<Vec<u64>> {
    with_sound_models(store, |models| Ok(store.back_up(models, file)?))
}

/// Copies the recommender in `store` into an empty store. It treats damage as [`back_up`] does.
pub fn copy(store: &Store, into: &mut Store) -> Result<Vec<u64>> {
    with_sound_models(store, |models| Ok(store.copy_into(into, models)?))
}

/// Writes the events, impressions, items, friends, users' attributes and scenarios into a new or empty folder, as files
/// that an import reads. The weights of event types and the choice of repeats go with them.
pub fn export(store: &Store, folder: &Path) -> Result<Exported> {
    let Recipe { weights, repeats, .. } = stored_recipe(store)?;
    let kept = serde_json::json!({ "weights": weights, "repeats": repeats });
    Ok(store.export(folder, Some(kept))?)
}

/// Gives `write` the numbers of the model files that load, and returns the versions whose files do not.
fn with_sound_models(store: &Store, mut write: impl FnMut(&[u64]) -> Result<()>) -> Result<Vec<u64>> {
    Manifest::with_files(store, |manifest| {
        learned::read(store)?;
        let mut sound = Vec::new();
        for file in manifest.files() {
            match load_model(store, file) {
                Err(error) if is_damaged_model(&error) && manifest.file != Some(file) => {}
                model => sound.push(model.map(|_| file)?),
            }
        }
        write(&sound)?;
        let lost = manifest.versions.iter().filter(|version| version.file.is_some_and(|file| !sound.contains(&file)));
        Ok(lost.map(|version| version.number).collect())
    })
}
