//! The embedded database.

use std::path::Path;
use std::time::Duration;

use rusqlite::backup::{Backup, StepResult};
use rusqlite::types::{Assign, ToSql, ValueRef};
use rusqlite::{Connection, ErrorCode};
use smallvec::{SmallVec, smallvec};

use super::{Cell, Row, SCHEMA, SCHEMA_VERSION, Visit};
use crate::{Error, Result};

pub(crate) const FILE_NAME: &str = "forage.db";
/// Tells our databases from other programs'.
const APPLICATION_ID: i32 = i32::from_be_bytes(*b"Forg");
/// How long a write waits for another process's, such as an import.
const BUSY_TIMEOUT: Duration = Duration::from_secs(60);
/// Enough for the pages that writes keep touching. The system caches the rest.
pub(crate) const CACHE_KIB: i64 = 8 << 10;

/// Opens the database at `path`, creating it if need be.
pub(crate) fn open(path: &Path) -> Result<Connection> {
    prepare(Connection::open(path)?, path).map_err(|error| match error {
        Error::Database(cause)
            if matches!(cause.sqlite_error_code(), Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt)) =>
        {
            Error::NotAStore(path.to_owned())
        }
        other => other,
    })
}

pub(crate) fn prepare(mut db: Connection, path: &Path) -> Result<Connection> {
    db.busy_timeout(BUSY_TIMEOUT)?;
    db.set_prepared_statement_cache_capacity(96);
    let is_ready = has_schema(&db, path)?;
    db.execute_batch(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
         PRAGMA journal_size_limit = 67108864; PRAGMA wal_autocheckpoint = 8000; PRAGMA secure_delete = ON;",
    )?;
    set_cache(&db, CACHE_KIB)?;
    if !is_ready {
        let creation = db.transaction_with_behavior(rusqlite::TransactionBehavior::Immediate)?;
        // Another process may have got the write lock first.
        if !has_schema(&creation, path)? {
            creation.execute_batch(SCHEMA)?;
            creation.pragma_update(None, "application_id", APPLICATION_ID)?;
            creation.pragma_update(None, "user_version", SCHEMA_VERSION)?;
        }
        creation.commit()?;
    }
    Ok(db)
}

/// False for an empty database, and an error for one that this version must not touch.
fn has_schema(db: &Connection, path: &Path) -> Result<bool> {
    let sql = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
               FROM pragma_application_id, pragma_user_version";
    let found: (i32, i32, i64) = db.query_row(sql, [], |row| row.try_into())?;
    match found {
        (0, 0, 0) => Ok(false),
        (APPLICATION_ID, SCHEMA_VERSION, _) => Ok(true),
        (APPLICATION_ID, found, _) if found > SCHEMA_VERSION => {
            Err(Error::Newer { place: path.display().to_string(), found, supported: SCHEMA_VERSION })
        }
        _ => Err(Error::NotAStore(path.to_owned())),
    }
}

pub(crate) fn set_cache(db: &Connection, kib: i64) -> Result<()> {
    Ok(db.pragma_update(None, "cache_size", -kib)?)
}

pub(crate) fn copy(db: &Connection, copy: &mut Connection) -> Result<()> {
    let progress = Backup::new(db, copy)?.step(-1)?;
    if progress == StepResult::Done { Ok(()) } else { Err(Error::CopyDuringWrite) }
}

/// It gives up soon, since no write can be made while it waits.
pub(crate) fn empty_log(db: &Connection) -> Result<()> {
    db.busy_timeout(Duration::from_millis(100))?;
    let is_blocked = db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0));
    db.busy_timeout(BUSY_TIMEOUT)?;
    if is_blocked? { Err(Error::Busy) } else { Ok(()) }
}

pub(super) fn query(db: &Connection, sql: &str, params: &[Cell], visit: Visit) -> Result<()> {
    let mut statement = db.prepare_cached(sql)?;
    let width = statement.column_count();
    let mut rows = statement.query(rusqlite::params_from_iter(params))?;
    while let Some(row) = rows.next()? {
        let mut cells: SmallVec<[Cell; 16]> = smallvec![Cell::Null; width];
        for (column, cell) in cells.iter_mut().enumerate() {
            *cell = match row.get_ref(column)? {
                ValueRef::Null => Cell::Null,
                ValueRef::Integer(number) => Cell::Integer(number),
                ValueRef::Real(number) => Cell::Real(number),
                ValueRef::Text(bytes) => Cell::Text(bytes),
                ValueRef::Blob(bytes) => Cell::Blob(bytes),
            };
        }
        visit(&Row(&cells))?;
    }
    Ok(())
}

impl ToSql for Cell<'_> {
    fn to_sql(&self, place: Assign) -> rusqlite::Result<()> {
        let value = match *self {
            Self::Null => ValueRef::Null,
            Self::Integer(number) => ValueRef::Integer(number),
            Self::Real(number) => ValueRef::Real(number),
            Self::Text(bytes) => ValueRef::Text(bytes),
            Self::Blob(bytes) => ValueRef::Blob(bytes),
        };
        value.to_sql(place)
    }
}
