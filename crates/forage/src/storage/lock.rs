//! Keeping a second process from serving a directory.

use std::collections::BTreeMap;
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::api::{Error, Result};

/// The locks of this process. It shares them among its engines, so that it can open a directory again before the
/// earlier engine has been dropped.
static HELD: Mutex<BTreeMap<PathBuf, Weak<File>>> = Mutex::new(BTreeMap::new());

/// The claim to be the only process that takes live events for a directory. It ends when this is dropped.
#[derive(Debug)]
pub struct DirLock {
    _file: Arc<File>,
}

impl DirLock {
    /// Claims `dir`, which must exist. It fails with [`Error::Locked`] while another process has it.
    pub fn new(dir: &Path) -> Result<Self> {
        let failed = |source| Error::from(forage_store::Error::Write { path: dir.to_owned(), source });
        let path = dir.canonicalize().map_err(failed)?.join("serve.lock");
        let mut held = HELD.lock();
        held.retain(|_, file| file.strong_count() > 0);
        if let Some(file) = held.get(&path).and_then(Weak::upgrade) {
            return Ok(Self { _file: file });
        }
        let file = Arc::new(File::create(&path).map_err(failed)?);
        file.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => Error::Locked(dir.to_owned()),
            TryLockError::Error(source) => failed(source),
        })?;
        held.insert(path, Arc::downgrade(&file));
        Ok(Self { _file: file })
    }
}
