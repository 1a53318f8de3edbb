//! Letting live writes in while an import is being stored.

use std::cell::Cell;
use std::ops::Deref;
use std::time::{Duration, Instant};

use crate::db::sqlite;
use crate::{Result, Transaction};

/// How long the write lock is held before looking whether anybody is waiting for it...
const TURN: Duration = Duration::from_millis(150);
/// ...and how long it is then left to them, which is enough for a server to make several writes in a row.
const PAUSE: Duration = Duration::from_millis(50);
/// A transaction that nobody has interrupted for this long syncs its log, since its commit may have to be quick.
const SYNC_EVERY: Duration = Duration::from_secs(1);

/// An import's transaction. It stays one transaction for as long as nobody else wants to write.
pub(super) struct Paced<'a> {
    tx: &'a Transaction<'a>,
    looked: Cell<Instant>,
    synced: Cell<Instant>,
    has_given_way: &'a Cell<bool>,
}

impl<'a> Deref for Paced<'a> {
    type Target = Transaction<'a>;

    fn deref(&self) -> &Self::Target {
        self.tx
    }
}

impl<'a> Paced<'a> {
    /// `has_given_way` is set once a part may have been committed.
    pub fn new(tx: &'a Transaction<'a>, has_given_way: &'a Cell<bool>) -> Self {
        Self { tx, looked: Instant::now().into(), synced: Instant::now().into(), has_given_way }
    }

    /// Whether others may have written since the import began to store.
    pub fn has_given_way(&self) -> bool {
        self.has_given_way.get()
    }

    /// Whether it is time to [`give_way`](Self::give_way).
    pub fn is_due(&self) -> bool {
        self.looked.get().elapsed() >= TURN
    }

    /// Commits and lets others write, if that is due and any are waiting. What is written so far must be sound by
    /// itself, and such that running the import again adds only the rest.
    pub fn give_way(&self) -> Result<()> {
        if !self.is_due() {
            return Ok(());
        }
        if self.is_awaited()? {
            self.has_given_way.set(true);
            self.commit_and_resume(PAUSE)?;
            self.synced.set(Instant::now());
        } else if let Some(dir) = self.dir().filter(|_| self.synced.get().elapsed() >= SYNC_EVERY) {
            sqlite::sync_log(dir)?;
            self.synced.set(Instant::now());
        }
        self.looked.set(Instant::now());
        Ok(())
    }
}
