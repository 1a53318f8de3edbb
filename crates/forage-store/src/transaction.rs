//! Transactions, which carry every write, and snapshots for reads that must agree with one another.

use std::ops::Deref;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use crate::db::Db;
use crate::{Error, Result, Store};

/// The store's one write lock. Its writes are made together or not at all, and its reads see them.
///
/// After a write has failed, the transaction must fail too: pass the error on.
#[derive(Debug)]
pub struct Transaction<'a>(&'a Store);

impl Deref for Transaction<'_> {
    type Target = Store;

    fn deref(&self) -> &Store {
        self.0
    }
}

impl Store {
    /// Runs `work` as one durable transaction, which is undone if it fails. No other connection writes meanwhile.
    pub fn transaction<T, E: From<Error>>(&mut self, work: impl FnOnce(&Transaction) -> Result<T, E>) -> Result<T, E> {
        self.begin(true)?;
        self.finish(|| work(&Transaction(self)))
    }

    /// Runs `read`, in which every query sees the store as the first one found it.
    pub fn snapshot<T, E: From<Error>>(&self, read: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
        if self.in_transaction() {
            return read();
        }
        self.begin(false)?;
        self.finish(read)
    }

    /// Runs `work` in the transaction that has begun, and ends it.
    fn finish<T, E: From<Error>>(&self, work: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
        // Left open by a panic, it would keep the write lock or an old snapshot for good.
        match catch_unwind(AssertUnwindSafe(work)) {
            Ok(result) => self.end(result),
            Err(panic) => {
                let _ = self.end::<(), _>(Err(Error::Busy));
                resume_unwind(panic)
            }
        }
    }

    fn in_transaction(&self) -> bool {
        match &self.db {
            Db::Sqlite(db) => !db.is_autocommit(),
            Db::Postgres(db) => db.in_transaction.get(),
        }
    }

    fn begin(&self, writes: bool) -> Result<()> {
        match &self.db {
            // IMMEDIATE, because a reader that turns writer fails at once instead of waiting for its turn.
            Db::Sqlite(_) => self.execute(if writes { "BEGIN IMMEDIATE" } else { "BEGIN" }, ()).map(drop),
            Db::Postgres(db) => db.begin(writes),
        }
    }

    /// Commits if `result` is good, and otherwise undoes the transaction.
    fn end<T, E: From<Error>>(&self, result: Result<T, E>) -> Result<T, E> {
        let commit = || match &self.db {
            Db::Sqlite(_) => self.execute("COMMIT", ()).map(drop),
            Db::Postgres(db) => db.commit(),
        };
        let result = result.and_then(|value| Ok(commit().map(|()| value)?));
        match &self.db {
            // After a full disk or the like, SQLite has rolled back by itself.
            _ if !self.in_transaction() => {}
            Db::Sqlite(_) => _ = self.execute("ROLLBACK", ())?,
            Db::Postgres(db) => db.roll_back(),
        }
        result
    }
}
