//! Saving what was learned, and loading it again.
//!
//! The model is a numbered file. The rest is one value in the store, which names that file and is written after it.
//! So a save that is cut short leaves the previous model in service.

use std::collections::BTreeSet;
use std::path::Path;

use forage_model::Model;
use forage_store::Store;

use crate::snapshot::{Audience, Snapshot};
use crate::state::{Knowledge, State};
use crate::versions::{self, Change, Lineage};
use crate::{Engine, Error, Recipe, Result, StoreError};

const KEY: &str = "engine";
/// Written before the rest. Any change to the layout of [`Saved`], at any depth, needs a new one and a migration.
const FORMAT_VERSION: u32 = 1;

/// The last is how far in the feed the first had got.
type Saved = (Knowledge, Option<Audience>, i64);

pub(crate) type Loaded = (State, Lineage, i64);

fn read(store: &Store) -> Result<Saved> {
    let Some(bytes) = store.setting(KEY)? else { return Ok(Saved::default()) };
    match postcard::take_from_bytes::<u32>(&bytes) {
        Ok((FORMAT_VERSION, rest)) => postcard::from_bytes(rest).map_err(|_| Error::Damaged),
        Ok((found, _)) if found > FORMAT_VERSION => Err(Error::Newer { found, supported: FORMAT_VERSION }),
        _ => Err(Error::Damaged),
    }
}

/// Runs `read` on one moment of the store. Another process may save meanwhile and remove the files named there, so
/// it is tried again if one is missing.
fn with_model_files<T>(store: &Store, mut read: impl FnMut(&Lineage) -> Result<T>) -> Result<T> {
    let mut attempt = || store.snapshot(|| read(&Lineage::read(store)?));
    let is_missing = |result: &Result<T>| matches!(result, Err(Error::Store(StoreError::NoModel(_))));
    (0..3).map(|_| attempt()).find(|result| !is_missing(result)).unwrap_or_else(attempt)
}

pub(crate) fn load_model(store: &Store, number: u64) -> Result<Model> {
    let (bytes, name) = store.model(number)?;
    Ok(Model::from_bytes(&bytes, &name)?)
}

pub(crate) fn load(store: &Store) -> Result<Loaded> {
    with_model_files(store, |lineage| {
        let model = lineage.file.map(|number| load_model(store, number)).transpose()?;
        let (known, audience, position) = read(store)?;
        let snapshot = match model.zip(audience) {
            Some((model, audience)) if model.item_count() > audience.log_chances.len() => return Err(Error::Damaged),
            parts => parts.map(|(model, audience)| Snapshot { file: lineage.file, ..Snapshot::new(model, audience) }),
        };
        Ok((State::new(known, snapshot), lineage.clone(), position))
    })
}

pub(crate) fn load_without_model(store: &Store) -> Result<Loaded> {
    let (known, _, position) = match read(store) {
        Err(Error::Damaged) => Saved::default(),
        saved => saved?,
    };
    Ok((State::new(known, None), Lineage::read(store)?, position))
}

/// Writes the recommender in `store`, with its models, to one new file. Another process may be serving it.
/// [`Store::restore`] reads the file.
pub fn back_up(store: &Store, file: &Path) -> Result<()> {
    with_model_files(store, |lineage| Ok(store.back_up(&lineage.files(), file)?))
}

/// Copies the recommender in `store`, with its models, into an empty store.
pub fn copy(store: &Store, into: &mut Store) -> Result<()> {
    with_model_files(store, |lineage| Ok(store.copy_into(into, &lineage.files())?))
}

impl Recipe {
    /// How the recommender in `store` was last trained.
    pub fn stored_in(store: &Store) -> Result<Self> {
        Ok(load_without_model(store)?.0.known.recipe)
    }
}

impl Lineage {
    /// The numbers of the model files that are in use.
    fn files(&self) -> Vec<u64> {
        Vec::from_iter(
            self.versions.iter().filter_map(|version| version.file).chain(self.file).collect::<BTreeSet<_>>(),
        )
    }
}

impl Engine {
    /// Saves the model in service and what trials have taught. Events need no saving, and training saves by itself.
    /// If another process has trained meanwhile, its model is left as it is, for [`refresh`](Self::refresh) to take.
    pub fn save(&self) -> Result<()> {
        let _learner = self.learner.lock();
        self.persist(Change::Tuned).map(drop)
    }

    /// Says whether it saved. The caller holds the learner, so that the model saved is the one that `change` means.
    pub(crate) fn persist(&self, change: Change) -> Result<bool> {
        self.finish_passes();
        let kept = self.stored_lineage()?.files();
        // With the store locked no writer queues for the state, and so no request queues behind one.
        let no_writes = self.store.lock();
        let (mut file, bytes) = match self.state.read().snapshot.as_ref().filter(|_| self.location.is_some()) {
            None => (None, None),
            Some(Snapshot { file: Some(file), .. }) if kept.contains(file) => (Some(*file), None),
            Some(snapshot) => (None, Some(snapshot.model.to_bytes())),
        };
        // Events need not also wait for a large model to reach the disk.
        drop(no_writes);
        let staged = bytes.map(|bytes| self.read(|store| Ok(store.stage_model(&bytes)?))).transpose()?;

        let mut store = self.store.lock();
        self.flush_impressions(&mut store)?;
        let saved = {
            let (feed, state) = (self.feed.lock(), self.state.read());
            let audience = state.snapshot.as_ref().map(|snapshot| &snapshot.audience);
            let saved = self.location.as_ref().map(|_| (FORMAT_VERSION, &state.known, audience, feed.position));
            saved.map(|saved| postcard::to_stdvec(&saved).expect("every length is known"))
        };
        let ours = self.lineage.lock().revision;
        let written = store.transaction(|store| {
            let mut lineage = Lineage::read(store)?;
            if lineage.revision != ours && matches!(change, Change::Tuned | Change::Trained { yields: true, .. }) {
                return Ok(None);
            }
            let older = store.model_numbers()?;
            match (staged, file) {
                (Some(staged), _) => file = Some(store.keep_model(staged)?),
                (None, Some(file)) if !lineage.files().contains(&file) => return Err(StoreError::NoModel(file).into()),
                _ => {}
            }
            lineage.record(change, self.state.read().snapshot.is_some(), file);
            saved.map(|saved| store.set_setting(KEY, &saved)).transpose()?;
            store.set_setting(versions::KEY, &serde_json::to_vec(&lineage).expect("it is plain data"))?;
            Ok::<_, Error>(Some((lineage, older)))
        })?;
        let Some((lineage, mut older)) = written else { return Ok(false) };
        older.retain(|number| !lineage.files().contains(number));
        self.state.write().snapshot.iter_mut().for_each(|snapshot| snapshot.file = file);
        *self.lineage.lock() = lineage;
        store.remove_models(&older)?;
        Ok(true)
    }
}
