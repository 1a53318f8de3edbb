//! Whether the database can be reached, and is still the one that memory was read from.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use forage_store::Error as StoreError;

use crate::api::{Error, Result};

#[derive(Default)]
pub(crate) struct Link {
    is_away: AtomicBool,
    /// Set for good once the database may have lost writes. It gives their numbers out again, so from then on a number
    /// in memory may stand for another user or item there.
    is_out_of_step: AtomicBool,
    /// Whether background threads keep trying a database that is away, so that no request has to.
    is_watched: AtomicBool,
}

impl Link {
    pub fn is_away(&self) -> bool {
        self.is_away.load(Relaxed)
    }

    pub fn set_away(&self, is_away: bool) {
        self.is_away.store(is_away, Relaxed);
    }

    pub fn is_out_of_step(&self) -> bool {
        self.is_out_of_step.load(Relaxed)
    }

    pub fn is_watched(&self) -> bool {
        self.is_watched.load(Relaxed)
    }

    pub fn set_watched(&self, is_watched: bool) {
        self.is_watched.store(is_watched, Relaxed);
    }

    /// Fails at once while the database is away and others are trying it. A machine that has vanished takes seconds to
    /// be given up, which a request must not wait for.
    pub fn require_reachable(&self) -> Result<()> {
        let away = || StoreError::Unreachable("it has not come back yet".into()).into();
        if self.is_away() && self.is_watched() { Err(away()) } else { Ok(()) }
    }

    /// Runs `work` on the database unless that is out of step, and learns from how it fails.
    pub(super) fn guard<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        if self.is_out_of_step() {
            return Err(StoreError::OutOfStep.into());
        }
        work().inspect_err(|error| match error {
            Error::Store(StoreError::Unreachable(_)) => self.set_away(true),
            Error::Store(StoreError::OutOfStep) => {
                self.is_out_of_step.store(true, Relaxed);
                self.set_away(false);
            }
            _ => {}
        })
    }
}
