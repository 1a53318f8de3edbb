//! A recommender's directory: which files it has, and creating or upgrading the database in it.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::db::sqlite::{self, Sharing};
use crate::schema::VERSION;
use crate::{Error, Location, Result, Store, models, private, skipped_rows};

pub(crate) const DATABASE: &str = "forage.db";
pub(crate) const WRITE_AHEAD_LOG: &str = "forage.db-wal";
pub(crate) const LOG_INDEX: &str = "forage.db-shm";
/// A writer holds a shared lock on this while it waits for the write lock, which tells an import to give way.
pub(crate) const WRITERS_QUEUE: &str = "forage.db-queue";
/// The folder in which a restore builds the recommender.
pub(crate) const RESTORING: &str = "restoring";
/// How long an upgrade waits for other processes to close the database.
const UPGRADE_WAIT: Duration = Duration::from_secs(3);

/// Opens the database in `dir`, creating both or upgrading it if need be.
pub(crate) fn open(dir: &Path) -> Result<Store> {
    if !Store::exists(dir) {
        create(dir)?;
    }
    let deadline = Instant::now() + UPGRADE_WAIT;
    loop {
        let store = connect(dir, Sharing::Shared)?;
        if store.schema_version()? == VERSION {
            return Ok(store);
        }
        drop(store);
        match upgrade(dir) {
            Err(Error::Busy) if Instant::now() > deadline => return Err(Error::InUse(dir.to_owned())),
            // Two processes that start together are in each other's way, so each waits for a different time.
            Err(Error::Busy) => std::thread::sleep(Duration::from_millis(10 + crate::random() as u64 % 50)),
            upgraded => upgraded?,
        }
    }
}

/// Opens the database in `dir` at whatever version it has.
pub(crate) fn connect(dir: &Path, sharing: Sharing) -> Result<Store> {
    if !Store::exists(dir) {
        return Err(refuse_remains(dir).err().unwrap_or_else(|| Error::Missing(dir.display().to_string())));
    }
    let db = sqlite::open(&dir.join(DATABASE), sharing)?;
    Ok(Store::on_sqlite(db, Some(Location::Dir(dir.to_owned()))))
}

/// It needs the database to itself, so no process of an older version can go on writing after it.
fn upgrade(dir: &Path) -> Result<()> {
    connect(dir, Sharing::Sole)?.migrate(VERSION)?;
    // The first release left these readable by everybody. Only their owner can change that, and some may be absent.
    let files = [DATABASE, WRITE_AHEAD_LOG, LOG_INDEX, models::FOLDER].map(|name| dir.join(name));
    let lists = self::files(dir, skipped_rows::is_list)?;
    files.iter().chain(&lists).for_each(|file| _ = private::close_to_others(file));
    Ok(())
}

/// The database gets its name only when it is complete, so an empty `forage.db` is always damage.
fn create(dir: &Path) -> Result<()> {
    private::create_dir(dir)?;
    // Another process may be creating it right now, and its files are no remains.
    refuse_remains(dir).or_else(|error| if Store::exists(dir) { Ok(()) } else { Err(error) })?;
    let file = tempfile::Builder::new().prefix(".new").tempfile_in(dir).map_err(Error::writing(dir))?.into_temp_path();
    let mut store = Store::on_sqlite(sqlite::create(&file)?, None);
    store.migrate(VERSION)?;
    store.start_write_ahead_log()?;
    drop(store);
    match file.persist_noclobber(dir.join(DATABASE)) {
        Err(failure) if failure.error.kind() != ErrorKind::AlreadyExists => Err(Error::writing(dir)(failure.error)),
        _ => private::sync_dir(dir).map_err(Error::writing(dir)),
    }
}

/// A directory that has lost its database must not pass for a new shop, which would go on to delete the models.
fn refuse_remains(dir: &Path) -> Result<()> {
    if dir.join(RESTORING).exists() {
        return Err(Error::HalfRestored(dir.to_owned()));
    }
    if dir.join(WRITE_AHEAD_LOG).exists() || !models::numbers_in(dir)?.is_empty() {
        return Err(Error::DatabaseLost(dir.to_owned()));
    }
    Ok(())
}

/// Removes a database that was never used, and the folders `made` for it, unless another process has it open.
pub(crate) fn remove_unused(store: Store, dir: &Path, made: &[&Path]) -> Result<()> {
    // SQLite leaves write-ahead mode only for the sole connection.
    store.value::<String>("PRAGMA journal_mode = DELETE", ())?;
    drop(store);
    [LOG_INDEX, WRITE_AHEAD_LOG, DATABASE].into_iter().try_for_each(|file| private::remove(&dir.join(file)))?;
    made.iter().try_for_each(|folder| std::fs::remove_dir(folder).map_err(Error::writing(folder)))
}

/// The files in `dir` whose names pass a test.
pub(crate) fn files(dir: &Path, is_wanted: impl Fn(&str) -> bool) -> Result<Vec<PathBuf>> {
    let entries: Vec<_> = match dir.read_dir() {
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        entries => entries.and_then(Iterator::collect).map_err(Error::reading(dir))?,
    };
    Ok(entries
        .iter()
        .filter(|file| file.file_name().to_str().is_some_and(&is_wanted))
        .map(|file| file.path())
        .collect())
}

/// Removes what an interrupted import, backup or restore left in `dir`, since it may hold anybody's data.
pub(crate) fn remove_leftovers(dir: &Path) -> Result<()> {
    // The first release named its temporary files so. Where a file cannot be nameless, a list of skipped rows is
    // hidden while it is written.
    let is_temporary = |name: &str| name.starts_with(".tmp") && name.len() == 10 || name.starts_with(".skipped-");
    files(dir, |name| is_temporary(name) || name == RESTORING)?.iter().try_for_each(|path| private::remove(path))
}
