//! A backup is a copy of the database that also holds the model files, compressed with a checksum.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use rusqlite::Connection;
use tempfile::NamedTempFile;

use crate::db::sqlite::FILE_NAME;
use crate::models::{FOLDER, number_file, stage_file};
use crate::{Error, Result, Store};

const LEVEL: i32 = 1;
const SQLITE_MAGIC: &[u8; 16] = b"SQLite format 3\0";

impl Store {
    /// Writes a backup, with the models of these numbers, to a `path` that holds nothing yet.
    pub fn back_up(&self, models: &[u64], path: &Path) -> Result<()> {
        if path.metadata().is_ok_and(|file| file.len() > 0 || !file.is_file()) {
            return Err(Error::occupied(path));
        }
        let path = &std::path::absolute(path).map_err(Error::writing(path))?;
        let folder = path.parent().unwrap_or(path);
        let plain = NamedTempFile::new_in(folder).map_err(Error::writing(folder))?;
        // First, since a server goes on replacing them.
        let models: Vec<_> = models.iter().map(|&number| Ok((number, self.model(number)?.0))).collect::<Result<_>>()?;
        let copy = self.copy_to_sqlite(Connection::open(plain.path())?)?;
        copy.value::<String>("PRAGMA journal_mode = OFF", ())?;
        copy.execute("CREATE TABLE models (number INTEGER, bytes BLOB)", ())?;
        for (number, bytes) in models {
            copy.execute("INSERT INTO models VALUES (?1, ?2)", (number as i64, &*bytes))?;
        }
        drop(copy);

        let compress = || {
            let mut encoder = zstd::Encoder::new(NamedTempFile::new_in(folder)?, LEVEL)?;
            encoder.include_checksum(true)?;
            std::io::copy(&mut plain.reopen()?, &mut encoder)?;
            keep(encoder.finish()?, path)
        };
        compress().map_err(Error::writing(path))
    }

    /// Makes a store in `dir`, which must not hold one or a part of one, from a backup.
    pub fn restore(backup: &Path, dir: &Path) -> Result<()> {
        // SQLite would play a log that was left behind over the new database.
        let has_models = dir.join(FOLDER).read_dir().is_ok_and(|mut files| files.next().is_some());
        if Self::exists(dir) || has_models || dir.join(format!("{FILE_NAME}-wal")).exists() {
            return Err(Error::occupied(dir));
        }
        let unreadable = |source| Error::BadBackup { path: backup.to_owned(), source };
        let mut decoder = File::open(backup).and_then(zstd::Decoder::new).map_err(unreadable)?;
        let mut magic = [0; SQLITE_MAGIC.len()];
        decoder.read_exact(&mut magic).map_err(unreadable)?;
        if magic != *SQLITE_MAGIC {
            return Err(unreadable(std::io::Error::other("it holds no database")));
        }
        // The database arrives last, by a rename, so that a restore that fails leaves no recommender behind.
        let staging =
            std::fs::create_dir_all(dir).and_then(|()| tempfile::tempdir_in(dir)).map_err(Error::writing(dir))?;
        let staged = staging.path().join(FILE_NAME);
        let mut file = File::create(&staged).map_err(Error::writing(dir))?;
        std::io::copy(&mut magic.chain(decoder), &mut file).map_err(unreadable)?;
        drop(file);

        let store = Self::open(staging.path())?;
        store.for_each_row("SELECT number, bytes FROM models", (), |row| {
            number_file(dir, stage_file(dir, &row.get::<Vec<u8>>(1)?)?, row.get::<i64>(0)? as u64)
        })?;
        store.execute("DROP TABLE models", ())?;
        store.empty_log()?;
        drop(store);
        std::fs::rename(staged, dir.join(FILE_NAME)).map_err(Error::writing(dir))
    }
}

/// Gives a finished file its name, once it is on disk.
pub(crate) fn keep(file: NamedTempFile, path: &Path) -> std::io::Result<()> {
    file.as_file().sync_all()?;
    file.persist(path).map(drop).map_err(|failure| failure.error)
}
