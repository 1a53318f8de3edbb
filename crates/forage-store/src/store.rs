//! Opening a database, and transactions.

use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::backup::{Backup, StepResult};
use rusqlite::types::FromSql;
use rusqlite::{Connection, ErrorCode, OptionalExtension, Params, Row};

use crate::{Error, Result};

pub(crate) const FILE_NAME: &str = "forage.db";
const SCHEMA_VERSION: i32 = 1;
/// Tells our databases from other programs'.
const APPLICATION_ID: i32 = i32::from_be_bytes(*b"Forg");
/// How long a write waits for another process's, such as an import.
pub(crate) const BUSY_TIMEOUT: Duration = Duration::from_secs(60);

/// Enough for the pages that writes keep touching. The system caches the rest.
pub(crate) const CACHE_KIB: i64 = 8 << 10;

/// One connection to a recommender's database. Other threads and processes may hold their own.
#[derive(Debug)]
pub struct Store {
    pub(crate) db: Connection,
    dir: Option<PathBuf>,
}

impl Store {
    /// Opens the store in `dir`, creating both if need be.
    pub fn open(dir: impl AsRef<Path>) -> Result<Self> {
        let dir = dir.as_ref();
        std::fs::create_dir_all(dir).map_err(Error::writing(dir))?;
        let path = dir.join(FILE_NAME);
        Self::connect(Connection::open(&path)?, Some(dir)).map_err(|error| match error {
            Error::Database(cause)
                if matches!(cause.sqlite_error_code(), Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt)) =>
            {
                Error::NotAStore(path)
            }
            other => other,
        })
    }

    /// Opens the store in `dir`, and creates nothing.
    pub fn open_existing(dir: impl AsRef<Path>) -> Result<Self> {
        let dir = dir.as_ref();
        if Self::exists(dir) { Self::open(dir) } else { Err(Error::Missing(dir.to_owned())) }
    }

    /// Opens the store in `dir` and runs `fill` on it. If that fails, a store made for it is removed again.
    pub fn open_with<T, E: From<Error>>(
        dir: impl AsRef<Path>,
        fill: impl FnOnce(&mut Self) -> Result<T, E>,
    ) -> Result<(Self, T), E> {
        let dir = dir.as_ref();
        let new_dirs: Vec<_> = dir.ancestors().take_while(|folder| !folder.exists()).collect();
        let is_new = !Self::exists(dir);
        let mut store = Self::open(dir)?;
        let error = match fill(&mut store) {
            Ok(value) => return Ok((store, value)),
            Err(error) => error,
        };
        // SQLite leaves write-ahead mode only for the sole connection, so no other process loses the file.
        let is_empty = matches!((store.user_count(), store.item_count()), (Ok(0), Ok(0)));
        if is_new && is_empty && store.db.pragma_update(None, "journal_mode", "DELETE").is_ok() {
            drop(store);
            // What went wrong first is what the caller needs to hear.
            let _ = std::fs::remove_file(dir.join(FILE_NAME))
                .and_then(|()| new_dirs.into_iter().try_for_each(std::fs::remove_dir));
        }
        Err(error)
    }

    /// A store that lasts as long as the value.
    pub fn in_memory() -> Result<Self> {
        Self::connect(Connection::open_in_memory()?, None)
    }

    /// An independent copy of all that is committed.
    pub fn copy_in_memory(&self) -> Result<Self> {
        let mut copy = Connection::open_in_memory()?;
        self.copy_to(&mut copy)?;
        Self::connect(copy, None)
    }

    pub(crate) fn copy_to(&self, copy: &mut Connection) -> Result<()> {
        let progress = Backup::new(&self.db, copy)?.step(-1)?;
        if progress == StepResult::Done { Ok(()) } else { Err(Error::CopyDuringWrite) }
    }

    /// A connection to the store in `dir` that only reads, and so never waits for a write.
    pub fn open_reader(dir: impl AsRef<Path>) -> Result<Self> {
        let store = Self::open_existing(dir)?;
        // Every write by another connection empties the cache, so a large one would be of no use.
        store.set_cache(CACHE_KIB / 8)?;
        store.db.pragma_update(None, "query_only", true)?;
        Ok(store)
    }

    /// Whether `dir` holds a store.
    pub fn exists(dir: impl AsRef<Path>) -> bool {
        dir.as_ref().join(FILE_NAME).is_file()
    }

    /// The directory, unless the store is in memory.
    pub fn dir(&self) -> Option<&Path> {
        self.dir.as_deref()
    }

    fn connect(db: Connection, dir: Option<&Path>) -> Result<Self> {
        db.busy_timeout(BUSY_TIMEOUT)?;
        db.set_prepared_statement_cache_capacity(64);
        let mut store = Self { db, dir: dir.map(Path::to_owned) };
        let is_ready = store.has_schema()?;
        store.db.execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
             PRAGMA journal_size_limit = 67108864; PRAGMA wal_autocheckpoint = 8000; PRAGMA secure_delete = ON;",
        )?;
        store.set_cache(CACHE_KIB)?;
        if !is_ready {
            store.transaction(Self::create_schema)?;
        }
        Ok(store)
    }

    pub(crate) fn set_cache(&self, kib: i64) -> Result<()> {
        Ok(self.db.pragma_update(None, "cache_size", -kib)?)
    }

    /// False for an empty database, and an error for one that this version must not touch.
    fn has_schema(&self) -> Result<bool> {
        let sql = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
                   FROM pragma_application_id, pragma_user_version";
        let found: (i32, i32, i64) = self.db.query_row(sql, [], |row| row.try_into())?;
        let path = self.dir.clone().unwrap_or_default().join(FILE_NAME);
        match found {
            (0, 0, 0) => Ok(false),
            (APPLICATION_ID, SCHEMA_VERSION, _) => Ok(true),
            (APPLICATION_ID, found, _) if found > SCHEMA_VERSION => {
                Err(Error::Newer { path, found, supported: SCHEMA_VERSION })
            }
            _ => Err(Error::NotAStore(path)),
        }
    }

    fn create_schema(&mut self) -> Result<()> {
        // Another process may have got the write lock first.
        if !self.has_schema()? {
            self.db.execute_batch(include_str!("schema.sql"))?;
            self.db.pragma_update(None, "application_id", APPLICATION_ID)?;
            self.db.pragma_update(None, "user_version", SCHEMA_VERSION)?;
        }
        Ok(())
    }

    /// Runs `work` as one transaction, which is undone if it fails. One inside another is simply part of it, so its
    /// error must be passed on; a savepoint would copy every page that it touched.
    pub fn transaction<T, E: From<Error>>(&mut self, work: impl FnOnce(&mut Self) -> Result<T, E>) -> Result<T, E> {
        if !self.db.is_autocommit() {
            return work(self);
        }
        // IMMEDIATE, because a reader that turns writer fails at once instead of waiting for its turn.
        self.execute("BEGIN IMMEDIATE", [])?;
        let result = work(self).and_then(|value| {
            self.execute("COMMIT", [])?;
            Ok(value)
        });
        // After a full disk or the like, SQLite has rolled back by itself.
        if result.is_err() && !self.db.is_autocommit() {
            self.execute("ROLLBACK", [])?;
        }
        result
    }

    /// Runs `read`, in which every query sees the store as the first one found it.
    pub fn snapshot<T, E: From<Error>>(&self, read: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
        let begun = self.db.is_autocommit().then(|| self.db.unchecked_transaction());
        let _until_dropped = begun.transpose().map_err(Error::from)?;
        read()
    }

    /// A small value that the engine keeps under `key`.
    pub fn setting(&self, key: &str) -> Result<Option<Vec<u8>>> {
        self.value("SELECT value FROM settings WHERE key = ?1", [key])
    }

    pub fn set_setting(&mut self, key: &str, value: &[u8]) -> Result<()> {
        self.execute("INSERT INTO settings VALUES (?1, ?2) ON CONFLICT (key) DO UPDATE SET value = ?2", (key, value))?;
        Ok(())
    }

    /// Returns the number of rows changed.
    pub(crate) fn execute(&self, sql: &str, params: impl Params) -> Result<usize> {
        Ok(self.db.prepare_cached(sql)?.execute(params)?)
    }

    /// The first column of the first row, if there is one.
    pub(crate) fn value<T: FromSql>(&self, sql: &str, params: impl Params) -> Result<Option<T>> {
        Ok(self.db.prepare_cached(sql)?.query_row(params, |row| row.get(0)).optional()?)
    }

    pub(crate) fn for_each_row(
        &self,
        sql: &str,
        params: impl Params,
        mut visit: impl FnMut(&Row) -> Result<()>,
    ) -> Result<()> {
        let mut statement = self.db.prepare_cached(sql)?;
        let mut rows = statement.query(params)?;
        while let Some(row) = rows.next()? {
            visit(row)?;
        }
        Ok(())
    }

    pub(crate) fn collect<T>(
        &self,
        sql: &str,
        params: impl Params,
        convert: impl Fn(&Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut all = Vec::new();
        self.for_each_row(sql, params, |row| convert(row).map(|value| all.push(value)))?;
        Ok(all)
    }
}

/// A row count for `LIMIT ?n + 0`. With a bare parameter there, SQLite plans the query again at every call.
pub(crate) fn sql_limit(limit: usize) -> i64 {
    limit.try_into().unwrap_or(i64::MAX)
}
