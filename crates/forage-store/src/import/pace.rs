//! Letting live writes in while an import is being stored.

use std::cell::Cell;
use std::ops::Deref;
use std::time::{Duration, Instant};

use crate::db::{Db, sqlite};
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
    /// The statement that makes an index again, while that is dropped.
    dropped_index: Cell<Option<String>>,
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
        Self {
            tx,
            looked: Instant::now().into(),
            synced: Instant::now().into(),
            has_given_way,
            dropped_index: None.into(),
        }
    }

    /// Whether others may have written since the import began to store.
    pub fn has_given_way(&self) -> bool {
        self.has_given_way.get()
    }

    /// Drops an index until [`restore_index`](Self::restore_index), or until the import gives way. Sorting many rows
    /// once is far quicker than adding each. PostgreSQL keeps its index, since dropping one would shut readers out.
    pub fn drop_index(&self, name: &str) -> Result<()> {
        if let Db::Sqlite(_) = self.db {
            self.dropped_index.set(self.value("SELECT sql FROM sqlite_schema WHERE name = ?1", [name])?);
            self.send(&format!("DROP INDEX {name}"), ())?;
        }
        Ok(())
    }

    pub fn restore_index(&self) -> Result<()> {
        self.dropped_index.take().map_or(Ok(()), |sql| self.send(&sql, ()))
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
            self.restore_index()?;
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Store;
    use crate::directory::WRITERS_QUEUE;

    #[test]
    fn no_part_is_committed_without_the_dropped_index() {
        let dir = tempfile::tempdir().unwrap();
        let (mut store, has_given_way) = (Store::open(&dir).unwrap(), Cell::new(false));
        let waiting_writer = std::fs::File::create(dir.path().join(WRITERS_QUEUE)).unwrap();
        waiting_writer.lock_shared().unwrap();
        let interrupted: Result<()> = store.transaction(|tx| {
            let tx = Paced::new(tx, &has_given_way);
            tx.drop_index("event_runs_by_user")?;
            tx.looked.set(Instant::now() - TURN);
            tx.give_way().and(Err(crate::Error::Full))
        });
        assert!(interrupted.is_err() && has_given_way.get());
        let sql = "SELECT count(*) FROM sqlite_schema WHERE name = 'event_runs_by_user'";
        assert_eq!(store.value(sql, ()).unwrap(), Some(1));
    }
}
