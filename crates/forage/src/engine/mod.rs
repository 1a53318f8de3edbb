//! The facade. Every method hands its work to one of the [`Parts`].

mod data;
mod learning;
mod recommending;
mod reports;

use std::path::Path;
use std::sync::Arc;

use forage_store::{Location, Store};

use crate::api::{Result, Settings};
use crate::background::Scheduler;
use crate::parts::{Current, Parts};
use crate::registry::Occasion;
use crate::storage::DirLock;

/// A recommender. Threads may share it.
///
/// Events and items take effect as they arrive. The sequence model changes with [`train`](Self::train), and on a
/// schedule once [`learn_in_background`](Self::learn_in_background) has been called. Requests never wait for that.
///
/// Dropping it writes the slates that were still buffered.
pub struct Engine {
    settings: Settings,
    scheduler: Arc<Scheduler>,
    current: Arc<Current>,
    /// Last, so that the directory is released only when everything has been written.
    _dir_lock: Option<DirLock>,
}

/// Opening and saving.
impl Engine {
    /// Opens the recommender in `dir`, creating it if need be.
    ///
    /// It takes the directory's lock, and fails with [`Error::Locked`](crate::Error::Locked) while another process,
    /// such as `forage serve`, has that. To read, import or train beside a server, use [`with_store`](Self::with_store).
    pub fn open(dir: impl AsRef<Path>, settings: Settings) -> Result<Self> {
        Self::open_at(&Location::Dir(dir.as_ref().to_owned()), settings)
    }

    /// The same for a directory or a PostgreSQL database. Any number of engines may share a database.
    pub fn open_at(location: &Location, settings: Settings) -> Result<Self> {
        let store = location.open()?;
        let _dir_lock = store.dir().map(DirLock::new).transpose()?;
        Ok(Self { _dir_lock, ..Self::with_store(store, settings)? })
    }

    /// A recommender that keeps nothing on disk.
    pub fn in_memory(settings: Settings) -> Result<Self> {
        Self::with_store(Store::in_memory()?, settings)
    }

    /// The recommender that `store` holds, without taking a directory's lock. While a server runs on that directory,
    /// live events must go to the server, or to an engine [`for_observing`](Self::for_observing).
    pub fn with_store(store: Store, settings: Settings) -> Result<Self> {
        Parts::open(store, settings).map(Self::of)
    }

    /// The same without loading the model, for an engine that is about to be trained or rolled back. It opens even if
    /// the model is damaged.
    pub fn for_training(store: Store, settings: Settings) -> Result<Self> {
        Parts::open_without_model(store, settings).map(Self::of)
    }

    /// An engine only for [`observe`](Self::observe), which loads no model. A server on the same directory or database
    /// takes its events in within moments, as if they had been sent to it.
    pub fn for_observing(store: Store) -> Result<Self> {
        let parts = Parts::open_without_model(store, Settings::default())?;
        parts.replica.become_guest();
        Ok(Self::of(parts))
    }

    /// An independent copy in memory, with other settings.
    pub fn fork(&self, settings: Settings) -> Result<Self> {
        self.parts().fork(settings).map(Self::of)
    }

    /// A copy in memory of its store, with every slate that it has tracked.
    pub fn copy_store(&self) -> Result<Store> {
        let replica = &self.parts().replica;
        let mut writer = replica.writer();
        replica.flush_slates(&mut writer)?;
        Ok(writer.copy_in_memory()?)
    }

    /// Saves the fine-tuned model and what slates have taught. Events need no saving, and training and background
    /// learning save by themselves. If another process has trained meanwhile, its model is left as it is.
    pub fn save(&self) -> Result<()> {
        self.current.with(|parts| parts.registry.publisher().save(Occasion::Tuned).map(drop))
    }

    /// Takes in what other processes have imported, trained or rolled back, and says whether there was any. Background
    /// learning does this by itself.
    pub fn refresh(&self) -> Result<bool> {
        self.current.with(Parts::refresh)
    }

    /// How it serves.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Whether its store is a database that other engines may share.
    pub fn is_shared(&self) -> bool {
        self.parts().replica.storage.is_shared()
    }

    fn of(parts: Parts) -> Self {
        let (settings, current) = (parts.replica.settings.clone(), Arc::new(Current::new(parts)));
        Self { settings, scheduler: Scheduler::new(current.clone()).into(), current, _dir_lock: None }
    }

    fn parts(&self) -> Arc<Parts> {
        self.current.get()
    }
}
