//! Transactions, which carry every write, and snapshots for reads that must agree with one another.

use std::ops::Deref;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::time::Duration;

use crate::db::{Access, Db, sqlite};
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

impl Transaction<'_> {
    /// Whether another connection is waiting to write.
    pub(crate) fn is_awaited(&self) -> Result<bool> {
        match &self.db {
            Db::Sqlite(_) => Ok(self.dir().is_some_and(sqlite::is_awaited)),
            Db::Postgres(db) => db.is_awaited(),
        }
    }

    /// Commits what has been written so far, lets others write for the time of `pause`, and goes on as a new transaction.
    pub(crate) fn commit_and_resume(&self, pause: Duration) -> Result<()> {
        let incarnation = || if let Db::Postgres(db) = &self.db { db.incarnation().map(Some) } else { Ok(None) };
        let before = incarnation()?;
        self.end(Ok::<_, Error>(()))?;
        std::thread::sleep(pause);
        self.begin(Access::Write)?;
        // After a failover, the numbers that the caller has given out may stand for other names.
        if incarnation()? == before { Ok(()) } else { Err(Error::OutOfStep) }
    }
}

impl Store {
    /// Runs `work` as one durable transaction, which is undone if it fails. No other connection writes meanwhile.
    pub fn transaction<T, E: From<Error>>(&mut self, work: impl FnOnce(&Transaction) -> Result<T, E>) -> Result<T, E> {
        self.write(Access::Write, work)
    }

    pub(crate) fn write<T, E: From<Error>>(
        &mut self,
        access: Access,
        work: impl FnOnce(&Transaction) -> Result<T, E>,
    ) -> Result<T, E> {
        self.begin(access)?;
        self.finish(|| work(&Transaction(self)))
    }

    /// Runs `read`, in which every query sees the store as the first one found it.
    pub fn snapshot<T, E: From<Error>>(&self, read: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
        if self.in_transaction() {
            return read();
        }
        self.begin(Access::Read)?;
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

    fn begin(&self, access: Access) -> Result<()> {
        match &self.db {
            Db::Sqlite(_) if access == Access::Read => self.execute("BEGIN", ()).map(drop),
            Db::Sqlite(db) => sqlite::begin_write(db, self.dir()),
            Db::Postgres(db) => db.begin(access),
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
