//! The parts in use, and reading them afresh once the database has been set back.

use std::sync::Arc;

use forage_store::Error as StoreError;
use parking_lot::{Mutex, RwLock};
use tracing::warn;

use super::Parts;
use crate::api::{Error, Result};

/// A call takes the parts once, and finishes with those even if they are replaced meanwhile.
pub(crate) struct Current {
    parts: RwLock<Arc<Parts>>,
    reloading: Mutex<()>,
}

impl Current {
    pub fn new(parts: Parts) -> Self {
        Self { parts: RwLock::new(parts.into()), reloading: Mutex::default() }
    }

    /// The parts as they are, without any wait.
    pub fn peek(&self) -> Arc<Parts> {
        self.parts.read().clone()
    }

    /// Parts that are out of step are returned only if no others can be read. They refuse to touch the database.
    pub fn get(&self) -> Arc<Parts> {
        let parts = self.peek();
        let link = &parts.replica.storage.link;
        if link.is_out_of_step() && link.require_reachable().is_ok() {
            return self.reload(&parts).unwrap_or(parts);
        }
        parts
    }

    /// Runs `work`. If that finds the database set back, it has not begun to write, and is run again on fresh parts.
    pub fn with<T>(&self, mut work: impl FnMut(&Parts) -> Result<T>) -> Result<T> {
        let parts = self.peek();
        match work(&parts) {
            Err(Error::Store(StoreError::OutOfStep)) => work(&*self.reload(&parts)?),
            result => result,
        }
    }

    fn reload(&self, old: &Arc<Parts>) -> Result<Arc<Parts>> {
        let (_alone, has_waited) =
            self.reloading.try_lock().map_or_else(|| (self.reloading.lock(), true), |alone| (alone, false));
        let current = self.peek();
        if !Arc::ptr_eq(&current, old) {
            return Ok(current);
        }
        let unreachable = |why: String| Error::from(StoreError::Unreachable(why));
        if has_waited {
            // A queue of callers must not each wait out a failure of their own.
            return Err(unreachable("it could not be read afresh".into()));
        }
        let new = Arc::new(old.reopen().map_err(|error| {
            old.replica.storage.link.set_away(true);
            // While a restore is under way, tables may be missing or half filled.
            if error.is_passing() || error.is_newer() { error } else { unreachable(error.to_string()) }
        })?);
        warn!("the database was restarted, restored or failed over, so everything was read afresh");
        *self.parts.write() = new.clone();
        Ok(new)
    }
}
