//! Which trained models are kept, and which of them serves.

use std::collections::BTreeSet;

use forage_data::Millis;
use forage_store::{Error as StoreError, Store, Transaction};
use serde::{Deserialize, Serialize};

use crate::api::{Error, Result, Version, now};

/// The name of its setting in the store.
const KEY: &str = "lineage";
/// How many trained models are kept.
const KEPT: usize = 5;

/// It is stored as JSON, apart from the learned state, so that watching it for changes is cheap.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Manifest {
    /// Goes up with every training and rollback.
    pub revision: u64,
    /// Oldest first.
    pub versions: Vec<Version>,
    /// The version that the model in service was tuned from.
    pub serving: Option<u64>,
    /// The file of the model in service, as it was last saved.
    pub file: Option<u64>,
    /// When the last training or rollback was, and how many events there were.
    pub time: Millis,
    pub events: usize,
    /// How many erasures had been made when the model in service was trained, and so are not in its weights.
    pub erasures: u64,
}

/// Why a model is being saved.
#[derive(Clone, Copy)]
pub(crate) enum Occasion {
    Tuned,
    Trained {
        events: usize,
        erasures: u64,
        /// A scheduled training is not saved over another process's training or rollback, which somebody asked for.
        is_scheduled: bool,
    },
    RolledBack {
        to: u64,
        events: usize,
    },
}

impl Occasion {
    /// Whether another process's training or rollback takes precedence.
    pub(super) fn yields(self) -> bool {
        matches!(self, Self::Tuned | Self::Trained { is_scheduled: true, .. })
    }
}

impl Manifest {
    pub fn read(store: &Store) -> Result<Self> {
        let parse = |json: Vec<u8>| serde_json::from_slice(&json).map_err(|_| Error::Damaged);
        store.setting(KEY)?.map_or_else(|| Ok(Self::default()), parse)
    }

    /// The same, but one that is damaged gives way to an empty one, so that a training can replace it.
    pub(super) fn read_or_restart(store: &Store) -> Result<Self> {
        match Self::read(store) {
            // Its revision must differ from whichever a running server has.
            Err(Error::Damaged) => Ok(Self { revision: now() as u64, ..Self::default() }),
            manifest => manifest,
        }
    }

    pub(super) fn write(&self, tx: &Transaction) -> Result<()> {
        Ok(tx.set_setting(KEY, &serde_json::to_vec(self).expect("it is plain data"))?)
    }

    /// Runs `read` on one moment of the store. Another process may save meanwhile and remove the files that the
    /// manifest named at that moment, so it is tried again if one is missing.
    pub(super) fn with_files<T>(store: &Store, mut read: impl FnMut(&Self) -> Result<T>) -> Result<T> {
        let mut attempt = || store.snapshot(|| read(&Self::read(store)?));
        let is_missing = |result: &Result<T>| matches!(result, Err(Error::Store(StoreError::NoModel(_))));
        (0..3).map(|_| attempt()).find(|result| !is_missing(result)).unwrap_or_else(attempt)
    }

    /// The numbers of the model files that are in use, ascending.
    pub(super) fn files(&self) -> Vec<u64> {
        let files: BTreeSet<u64> = self.versions.iter().filter_map(|version| version.file).chain(self.file).collect();
        files.into_iter().collect()
    }

    /// The version that a rollback goes to, and its file. By default it is the one before the version in service.
    pub(super) fn rollback_target(&self, to: Option<u64>) -> Result<(u64, u64)> {
        let is_wanted = |version: &&Version| to.map_or(Some(version.number) < self.serving, |to| version.number == to);
        let found =
            self.versions.iter().rev().find(is_wanted).and_then(|version| Some((version.number, version.file?)));
        let kept = self.versions.iter().filter(|version| version.file.is_some()).map(|version| version.number);
        found.ok_or_else(|| Error::NoVersion { wanted: to, kept: kept.collect() })
    }

    /// The versions that could stand in for the model in service, best first, each with its file. Those that were
    /// rolled back from come last.
    pub(super) fn fallbacks(&self) -> impl Iterator<Item = (u64, u64)> {
        let (earlier, later) =
            self.versions.split_at(self.versions.partition_point(|version| Some(version.number) <= self.serving));
        earlier.iter().rev().chain(later).filter_map(|version| Some((version.number, version.file?)))
    }

    /// Records a save whose model, if there is one, is in this `file`.
    pub(super) fn record(&mut self, occasion: Occasion, has_model: bool, file: Option<u64>, time: Millis) {
        self.file = file;
        match occasion {
            Occasion::Tuned => return,
            Occasion::RolledBack { to, events } => (self.serving, self.events) = (Some(to), events),
            Occasion::Trained { events, erasures, .. } => {
                let number = self.versions.last().map_or(1, |last| last.number + 1);
                // An earlier model may hold users that this one has forgotten, and a rollback would bring them back.
                self.versions.retain(|version| version.erasures >= erasures);
                self.versions.extend(has_model.then_some(Version { number, time, events, file, erasures }));
                self.versions.drain(..self.versions.len().saturating_sub(KEPT));
                (self.serving, self.events, self.erasures) = (has_model.then_some(number), events, erasures);
            }
        }
        (self.revision, self.time) = (self.revision + 1, time);
    }
}
