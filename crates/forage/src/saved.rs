//! Saving what was learned, and loading it again.
//!
//! The model is a numbered file in `models/`. The rest is one value in the store, which names that file and is
//! written after it. So a save that is cut short leaves the previous model in service.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use forage_model::Model;
use forage_store::Store;
use serde::{Deserialize, Serialize};

use crate::snapshot::{Audience, Snapshot};
use crate::state::{Knowledge, State};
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

pub(crate) fn load(store: &Store) -> Result<State> {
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
    Ok(State::new(saved.known.into_owned(), snapshot))
}

pub(crate) fn load_without_model(store: &Store) -> Result<State> {
    match read(store) {
        Err(Error::Damaged) => Ok(State::default()),
        saved => Ok(State::new(saved?.known.into_owned(), None)),
    }
}

fn model_path(dir: &Path, number: u64) -> PathBuf {
    dir.join("models").join(format!("{number}.safetensors"))
}

/// The numbers of the model files, lowest first.
fn model_numbers(dir: &Path) -> Result<Vec<u64>> {
    let path = dir.join("models");
    let entries = std::fs::create_dir_all(&path).and_then(|()| std::fs::read_dir(&path));
    let number = |entry: std::fs::DirEntry| entry.file_name().to_str()?.strip_suffix(".safetensors")?.parse().ok();
    let mut numbers: Vec<u64> =
        entries.map_err(|source| Error::Io { path, source })?.flatten().filter_map(number).collect();
    numbers.sort_unstable();
    Ok(numbers)
}

impl Engine {
    /// Saves the model in service and what trials have taught. Events need no saving, and training saves by itself.
    pub fn save(&self) -> Result<()> {
        let mut store = self.store.lock();
        self.flush_impressions(&mut store)?;
        let Some(dir) = store.dir().map(Path::to_owned) else { return Ok(()) };
        let state = self.state.read();
        // The write lock keeps another process from taking the same number.
        let older = store.transaction(|store| {
            let older = model_numbers(&dir)?;
            let number = older.last().map_or(1, |last| last + 1);
            if let Some(snapshot) = &state.snapshot {
                snapshot.model.save(&model_path(&dir, number))?;
            }
            let model = state.snapshot.as_ref().map(|snapshot| (number, Cow::Borrowed(&snapshot.audience)));
            let saved = (FORMAT_VERSION, Saved { known: Cow::Borrowed(&state.known), model });
            store.set_setting(KEY, &postcard::to_stdvec(&saved).expect("every length is known"))?;
            Ok::<_, Error>(older)
        })?;
        // The previous model stays, since another process may be about to load it.
        for &number in older.iter().rev().skip(1) {
            let path = model_path(&dir, number);
            std::fs::remove_file(&path).map_err(|source| Error::Io { path, source })?;
        }
        Ok(())
    }
}
