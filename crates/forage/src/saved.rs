//! Saving what was learned, and loading it again.
//!
//! The model is a numbered file in `models/`. The rest is one value in the store, which names that file and is
//! written after it. So a save that is cut short leaves the previous model in service.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use forage_model::Model;
use forage_store::{MODELS, Store, model_path};
use serde::{Deserialize, Serialize};

use crate::snapshot::{Audience, Snapshot};
use crate::state::{Knowledge, State};
use crate::versions::{self, Change, Lineage};
use crate::{Engine, Error, Result};

const KEY: &str = "engine";
/// Written before the rest. Any change to the layout of [`Saved`], at any depth, needs a new one and a migration.
const FORMAT_VERSION: u32 = 1;

#[derive(Default, Serialize, Deserialize)]
struct Saved<'a> {
    known: Cow<'a, Knowledge>,
    /// The number of the model's file.
    model: Option<(u64, Cow<'a, Audience>)>,
}

fn read(store: &Store) -> Result<Saved<'static>> {
    let Some(bytes) = store.setting(KEY)? else { return Ok(Saved::default()) };
    match postcard::take_from_bytes::<u32>(&bytes) {
        Ok((FORMAT_VERSION, rest)) => postcard::from_bytes(rest).map_err(|_| Error::Damaged),
        Ok((found, _)) if found > FORMAT_VERSION => Err(Error::Newer { found, supported: FORMAT_VERSION }),
        _ => Err(Error::Damaged),
    }
}

/// Runs `read` on one moment of the store. Another process may save meanwhile and remove the files named there, so
/// it is tried again if a file cannot be read.
fn with_model_files<T>(store: &Store, read: impl Fn() -> Result<T>) -> Result<T> {
    let is_io =
        |result: &Result<T>| matches!(result, Err(Error::Io { .. } | Error::Model(forage_model::Error::Io { .. })));
    (0..3).map(|_| store.snapshot(&read)).find(|result| !is_io(result)).unwrap_or_else(|| store.snapshot(&read))
}

pub(crate) fn load(store: &Store) -> Result<(State, Lineage)> {
    with_model_files(store, || {
        let saved = read(store)?;
        let snapshot = match (saved.model, store.dir()) {
            (Some((number, audience)), Some(dir)) => {
                let model = Model::load(&model_path(dir, number))?;
                if model.item_count() != audience.log_chances.len() {
                    return Err(Error::Damaged);
                }
                Some(Snapshot::new(model, audience.into_owned()))
            }
            _ => None,
        };
        Ok((State::new(saved.known.into_owned(), snapshot), Lineage::read(store)?))
    })
}

pub(crate) fn load_without_model(store: &Store) -> Result<(State, Lineage)> {
    let state = match read(store) {
        Err(Error::Damaged) => State::default(),
        saved => State::new(saved?.known.into_owned(), None),
    };
    Ok((state, Lineage::read(store)?))
}

/// Writes the recommender in `store`, with its models, to one new file. Another process may be serving it.
/// [`Store::restore`] reads the file.
pub fn back_up(store: &Store, file: &Path) -> Result<()> {
    with_model_files(store, || {
        let kept = Lineage::read(store)?.versions.into_iter().map(|version| version.file);
        let numbers: BTreeSet<u64> = kept.chain(read(store)?.model.map(|(number, _)| number)).collect();
        let with_bytes = |(number, dir)| {
            let path = model_path(dir, number);
            std::fs::read(&path).map(|bytes| (number, bytes)).map_err(|source| Error::Io { path, source })
        };
        let models = numbers.into_iter().zip(store.dir().into_iter().cycle()).map(with_bytes);
        Ok(store.back_up(&models.collect::<Result<Vec<_>>>()?, file)?)
    })
}

/// The model files with their numbers, and with none the temporary files that a crash left.
fn model_files(dir: &Path) -> Result<Vec<(Option<u64>, PathBuf)>> {
    let path = dir.join(MODELS);
    let entries = std::fs::create_dir_all(&path).and_then(|()| std::fs::read_dir(&path));
    let ours = |entry: std::fs::DirEntry| {
        let name = entry.file_name().into_string().ok()?;
        let number = name.strip_suffix(".safetensors").and_then(|number| number.parse().ok());
        (number.is_some() || name.starts_with(".tmp")).then(|| (number, entry.path()))
    };
    Ok(entries.map_err(|source| Error::Io { path, source })?.flatten().filter_map(ours).collect())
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
        let mut store = self.store.lock();
        self.flush_impressions(&mut store)?;
        // Copies, so that requests do not wait for the disk behind a writer that waits for this.
        let (known, model) = {
            let state = self.state.read();
            let snapshot = state.snapshot.as_ref().filter(|_| self.dir.is_some());
            (state.known.clone(), snapshot.map(|snapshot| (snapshot.model.clone(), snapshot.audience.clone())))
        };
        let ours = self.lineage.lock().revision;
        // The write lock keeps another process from taking the same number.
        let saved = store.transaction(|store| {
            let mut lineage = Lineage::read(store)?;
            if lineage.revision != ours && matches!(change, Change::Tuned | Change::Trained { yields: true, .. }) {
                return Ok(None);
            }
            let mut older = Vec::new();
            if let Some(dir) = &self.dir {
                older = model_files(dir)?;
                let number = older.iter().filter_map(|file| file.0).max().map_or(1, |last| last + 1);
                if let Some((model, _)) = &model {
                    model.save(&model_path(dir, number))?;
                }
                let model = model.map(|(_, audience)| (number, Cow::Owned(audience)));
                lineage.record(change, model.as_ref().map(|_| number));
                let saved = (FORMAT_VERSION, Saved { known: Cow::Owned(known), model });
                store.set_setting(KEY, &postcard::to_stdvec(&saved).expect("every length is known"))?;
            } else {
                lineage.record(change, None);
            }
            store.set_setting(versions::KEY, &serde_json::to_vec(&lineage).expect("it is plain data"))?;
            Ok::<_, Error>(Some((lineage, older)))
        })?;
        let Some((lineage, mut older)) = saved else { return Ok(false) };
        older.retain(|(number, _)| lineage.versions.iter().all(|version| Some(version.file) != *number));
        *self.lineage.lock() = lineage;
        for (_, path) in older {
            match std::fs::remove_file(&path) {
                Err(source) if source.kind() != ErrorKind::NotFound => return Err(Error::Io { path, source }),
                _ => {}
            }
        }
        Ok(true)
    }
}
