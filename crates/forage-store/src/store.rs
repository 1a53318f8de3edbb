//! Opening a store.

use std::fmt;
use std::path::{Path, PathBuf};

use rusqlite::Connection;

use crate::db::sqlite::{self, CACHE_KIB, FILE_NAME};
use crate::db::{Address, Db, Postgres};
use crate::{Error, Result};

/// Where a recommender is kept.
#[derive(Clone, Debug)]
pub enum Location {
    Dir(PathBuf),
    /// A PostgreSQL database, which any number of replicas may share.
    Database(Address),
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Dir(dir) => dir.display().fmt(f),
            Self::Database(address) => address.fmt(f),
        }
    }
}

impl Location {
    /// Opens the store, creating it if need be.
    pub fn open(&self) -> Result<Store> {
        let address = match self {
            Self::Dir(dir) => return Store::open(dir),
            Self::Database(address) => address,
        };
        let db = Postgres::new(address);
        if !db.has_schema()? {
            db.begin(true)?;
            // Another process may have got the write lock first.
            if !db.has_schema()? {
                db.create_schema()?;
            }
            db.commit()?;
        }
        Ok(Store { db: Db::Postgres(Box::new(db)), location: Some(self.clone()) })
    }

    /// Opens the store, and creates nothing.
    pub fn open_existing(&self) -> Result<Store> {
        let exists = match self {
            Self::Dir(dir) => Store::exists(dir),
            Self::Database(address) => Postgres::new(address).has_schema()?,
        };
        if exists { self.open() } else { Err(Error::Missing(self.to_string())) }
    }

    /// A further connection to a store that is open, for work that waits for no write.
    pub fn open_reader(&self) -> Result<Store> {
        if let Self::Database(address) = self {
            return Ok(Store { db: Db::Postgres(Box::new(Postgres::new(address))), location: Some(self.clone()) });
        }
        let store = self.open_existing()?;
        // Every write by another connection empties the cache, so a large one would be of no use.
        store.set_cache(CACHE_KIB / 8)?;
        store.execute("PRAGMA query_only = true", ())?;
        Ok(store)
    }
}

/// One connection to a recommender's database. Other threads and processes may hold their own.
#[derive(Debug)]
pub struct Store {
    pub(crate) db: Db,
    location: Option<Location>,
}

impl Store {
    /// Opens the store in `dir`, creating both if need be.
    pub fn open(dir: impl AsRef<Path>) -> Result<Self> {
        let dir = dir.as_ref();
        std::fs::create_dir_all(dir).map_err(Error::writing(dir))?;
        Ok(Self { db: Db::Sqlite(sqlite::open(&dir.join(FILE_NAME))?), location: Some(Location::Dir(dir.to_owned())) })
    }

    /// Opens the store in `dir`, and creates nothing.
    pub fn open_existing(dir: impl AsRef<Path>) -> Result<Self> {
        Location::Dir(dir.as_ref().to_owned()).open_existing()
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
        if is_new
            && store.is_empty().unwrap_or(false)
            && store.value::<String>("PRAGMA journal_mode = DELETE", ()).is_ok()
        {
            drop(store);
            // What went wrong first is what the caller needs to hear.
            let _ = std::fs::remove_file(dir.join(FILE_NAME))
                .and_then(|()| new_dirs.into_iter().try_for_each(std::fs::remove_dir));
        }
        Err(error)
    }

    /// A store that lasts as long as the value.
    pub fn in_memory() -> Result<Self> {
        Self::of_connection(Connection::open_in_memory()?)
    }

    pub(crate) fn of_connection(db: Connection) -> Result<Self> {
        Ok(Self { db: Db::Sqlite(sqlite::prepare(db, Path::new(FILE_NAME))?), location: None })
    }

    /// Whether `dir` holds a store.
    pub fn exists(dir: impl AsRef<Path>) -> bool {
        dir.as_ref().join(FILE_NAME).is_file()
    }

    /// Whether it has never had a user or an item.
    pub fn is_empty(&self) -> Result<bool> {
        Ok(self.user_count()? == 0 && self.item_count()? == 0)
    }

    /// `None` for a store in memory.
    pub fn location(&self) -> Option<&Location> {
        self.location.as_ref()
    }

    /// The directory, if the store is in one.
    pub fn dir(&self) -> Option<&Path> {
        if let Some(Location::Dir(dir)) = &self.location { Some(dir) } else { None }
    }

    /// Whether it is in PostgreSQL, where several engines may be writing to it.
    pub fn is_shared(&self) -> bool {
        matches!(self.db, Db::Postgres(_))
    }

    pub(crate) fn set_cache(&self, kib: i64) -> Result<()> {
        if let Db::Sqlite(db) = &self.db { sqlite::set_cache(db, kib) } else { Ok(()) }
    }
}
