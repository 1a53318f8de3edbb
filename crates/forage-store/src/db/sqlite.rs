//! The embedded database.

use std::cell::LazyCell;
use std::fs::File;
use std::path::Path;
use std::time::{Duration, Instant};

use rusqlite::backup::{Backup, StepResult};
use rusqlite::types::{Assign, ToSql, ValueRef};
use rusqlite::{Connection, FileControl, OpenFlags};
use smallvec::{SmallVec, smallvec};

use super::{Cell, Row, Visit};
use crate::directory::{DATABASE, WRITE_AHEAD_LOG, WRITERS_QUEUE};
use crate::{Error, Result, schema};

/// Tells our databases from other programs'.
const APPLICATION_ID: i32 = i32::from_be_bytes(*b"Forg");
/// How long a write waits for another process's.
const BUSY_TIMEOUT: Duration = Duration::from_secs(60);
/// How often it tries meanwhile. SQLite's own wait backs off to a tenth of a second, and would miss short gaps.
const RETRY_EVERY: Duration = Duration::from_millis(1);
/// Enough for the pages that writes keep touching. The system caches the rest.
pub(crate) const CACHE_KIB: i64 = 8 << 10;

/// Whether other connections may use the database too.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Sharing {
    Shared,
    /// Opening fails with [`Error::Busy`] if any other connection is open.
    Sole,
}

fn configure(db: Connection) -> Result<Connection> {
    db.set_prepared_statement_cache_capacity(128);
    db.execute_batch("PRAGMA synchronous = FULL; PRAGMA secure_delete = ON")?;
    set_cache(&db, CACHE_KIB).map(|()| db)
}

pub(crate) fn in_memory() -> Result<Connection> {
    configure(Connection::open_in_memory()?)
}

/// Starts a database in an empty file that is of no use until it is finished, and so needs no journal on disk.
pub(crate) fn create(path: &Path) -> Result<Connection> {
    let db = configure(Connection::open(path)?)?;
    db.execute_batch("PRAGMA journal_mode = MEMORY")?;
    Ok(db)
}

/// Opens a database of Forage's, of this version or an older one.
pub(crate) fn open(path: &Path, sharing: Sharing) -> Result<Connection> {
    // SQLite would delete the write-ahead log of an empty file, and that may be all that is left to save.
    if path.metadata().is_ok_and(|file| file.len() == 0) {
        return Err(Error::NotAStore(path.to_owned()));
    }
    let open = || {
        let db =
            Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
        db.busy_timeout(if sharing == Sharing::Sole { Duration::ZERO } else { BUSY_TIMEOUT })?;
        if sharing == Sharing::Sole {
            db.execute_batch("PRAGMA locking_mode = EXCLUSIVE")?;
        }
        // The log's index stays on disk after the last close, so that the database can be opened on a full disk.
        db.file_control(None::<&str>, FileControl::PersistWal(&mut 1))?;
        let owner: i32 = db.pragma_query_value(None, "application_id", |row| row.get(0))?;
        if owner != APPLICATION_ID || schema_version(&db)? == 0 {
            return Err(Error::Corrupt);
        }
        db.execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA journal_size_limit = 67108864; PRAGMA wal_autocheckpoint = 8000",
        )?;
        configure(db)
    };
    open().map_err(|error| if let Error::Corrupt = error { Error::NotAStore(path.to_owned()) } else { error })
}

pub(crate) fn schema_version(db: &Connection) -> Result<usize> {
    let version: u32 = db.pragma_query_value(None, "user_version", |row| row.get(0))?;
    schema::known(version as usize, db.path().unwrap_or(DATABASE))
}

/// Runs the SQL that leads to `version`, in the transaction that is open.
pub(crate) fn migrate(db: &Connection, sql: &str, version: usize) -> Result<()> {
    db.execute_batch(sql)?;
    db.pragma_update(None, "application_id", APPLICATION_ID)?;
    Ok(db.pragma_update(None, "user_version", version as i64)?)
}

/// Takes the write lock of the database, which is in `dir` unless it is in memory or being made.
pub(crate) fn begin_write(db: &Connection, dir: Option<&Path>) -> Result<()> {
    // IMMEDIATE, because a reader that turns writer fails at once instead of waiting for its turn.
    let begin = || Ok(db.prepare_cached("BEGIN IMMEDIATE")?.execute([]).map(drop)?);
    let Some(dir) = dir else { return begin() };
    #[cfg(unix)]
    {
        // Writes to a file that has lost its name would be acknowledged, and gone at the next start.
        let mut has_moved = 0;
        db.file_control(None::<&str>, FileControl::HasMoved(&mut has_moved))?;
        if has_moved != 0 {
            return Err(Error::Replaced(dir.join(DATABASE)));
        }
    }
    db.busy_timeout(Duration::ZERO)?;
    let (deadline, mut place_in_queue) = (Instant::now() + BUSY_TIMEOUT, None);
    let mut begun = begin();
    while matches!(begun, Err(Error::Busy)) && Instant::now() < deadline {
        // Without a place, as on a full disk, it only has to wait for longer.
        place_in_queue = place_in_queue.or_else(|| join_queue(dir).ok());
        std::thread::sleep(RETRY_EVERY);
        begun = begin();
    }
    db.busy_timeout(BUSY_TIMEOUT)?;
    begun
}

fn join_queue(dir: &Path) -> std::io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let file = options.read(true).append(true).create(true).open(dir.join(WRITERS_QUEUE))?;
    file.lock_shared().map(|()| file)
}

/// Whether any connection is waiting for the write lock.
pub(crate) fn is_awaited(dir: &Path) -> bool {
    File::open(dir.join(WRITERS_QUEUE)).is_ok_and(|queue| queue.try_lock().is_err())
}

/// Puts what a long transaction has logged so far on the disk, so that its commit will be quick.
pub(crate) fn sync_log(dir: &Path) -> Result<()> {
    let log = dir.join(WRITE_AHEAD_LOG);
    File::options().append(true).open(&log).and_then(|log| log.sync_data()).map_err(Error::writing(&log))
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

pub(super) fn insert(table: &str, clause: &str, width: usize) -> String {
    format!("INSERT INTO {table} VALUES ({}) {clause}", placeholders(width))
}

fn placeholders(count: usize) -> String {
    vec!["?"; count].join(",")
}

/// Runs a statement once for each row, and returns how many rows it changed. For a statement that writes several rows,
/// SQLite would first copy each page that it touches to a temporary file, in case it had to undo that statement alone.
pub(super) fn execute_each<'a>(
    db: &Connection,
    sql: &str,
    rows: impl Iterator<Item = &'a [Cell<'a>]>,
) -> Result<usize> {
    let mut statement = db.prepare_cached(sql)?;
    Ok(rows.map(|row| statement.execute(rusqlite::params_from_iter(row))).sum::<Result<_, _>>()?)
}

/// Runs a statement that ends in `IN (` on parts of a list, until all of it is used.
pub(super) fn in_lists(head: &str, mut list: &[Cell], mut run: impl FnMut(&str, &[Cell]) -> Result<()>) -> Result<()> {
    // Few lengths mean few statements to prepare.
    for length in [64, 8, 1] {
        let sql = LazyCell::new(|| format!("{head}{})", placeholders(length)));
        while let Some(part) = list.split_off(..length) {
            run(&sql, part)?;
        }
    }
    Ok(())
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
