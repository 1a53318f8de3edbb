//! Where a store is, and opening it.

use std::fmt;
use std::path::{Path, PathBuf};

use rusqlite::Connection;

use crate::db::sqlite::{self, CACHE_KIB, Sharing};
use crate::db::{Address, Db, Postgres};
use crate::schema::VERSION;
use crate::{Error, Result, directory};

/// Where a recommender is kept.
#[derive(Clone, Debug)]
pub enum Location {
    /// A directory on a local disk, with an SQLite database and the model files.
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
    /// Opens the store. It is created if there is none, and upgraded if an older Forage wrote it.
    pub fn open(&self) -> Result<Store> {
        if let Self::Dir(dir) = self {
            return directory::open(dir);
        }
        let mut store = self.connect()?;
        if store.schema_version()? < VERSION {
            store.migrate(VERSION)?;
        }
        Ok(store)
    }

    /// Opens the store, and upgrades it if need be, but does not create one.
    pub fn open_existing(&self) -> Result<Store> {
        let store = self.connect()?;
        match store.schema_version()? {
            0 => Err(Error::Missing(self.to_string())),
            VERSION => Ok(store),
            _ => {
                drop(store);
                self.open()
            }
        }
    }

    /// Opens the store only for [`Store::back_up`]. Nothing is written and nothing upgraded, so this works on a full
    /// disk, and beside a server of an older version.
    pub fn open_for_backup(&self) -> Result<Store> {
        let store = match (self.connect(), self) {
            // There is no room for the index through which SQLite's connections share its log.
            (Err(Error::Full), Self::Dir(dir)) => directory::connect(dir, Sharing::Sole)?,
            (store, _) => store?,
        };
        if store.schema_version()? == 0 { Err(Error::Missing(self.to_string())) } else { Ok(store) }
    }

    /// A further connection to a store that is open, for work that waits for no write.
    pub fn open_reader(&self) -> Result<Store> {
        let store = self.connect()?;
        if !store.is_shared() {
            // Every write by another connection empties the cache, so a large one would be of no use.
            store.set_cache(CACHE_KIB / 8)?;
            store.execute("PRAGMA query_only = true", ())?;
        }
        Ok(store)
    }

    fn connect(&self) -> Result<Store> {
        match self {
            Self::Dir(dir) => directory::connect(dir, Sharing::Shared),
            Self::Database(address) => {
                Ok(Store { db: Db::Postgres(Box::new(Postgres::new(address))), location: Some(self.clone()) })
            }
        }
    }
}

/// One connection to a recommender's database. Other threads and processes may hold their own.
#[derive(Debug)]
pub struct Store {
    pub(crate) db: Db,
    location: Option<Location>,
}

impl Store {
    /// Opens the store in `dir`, as [`Location::open`] does.
    pub fn open(dir: impl AsRef<Path>) -> Result<Self> {
        directory::open(dir.as_ref())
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
        if is_new && store.is_empty().unwrap_or(false) {
            // What went wrong first is what the caller needs to hear.
            let _ = directory::remove_unused(store, dir, &new_dirs);
        }
        Err(error)
    }

    /// A store that lasts as long as the value.
    pub fn in_memory() -> Result<Self> {
        let mut store = Self::on_sqlite(sqlite::in_memory()?, None);
        store.migrate(VERSION).map(|()| store)
    }

    pub(crate) fn on_sqlite(db: Connection, location: Option<Location>) -> Self {
        Self { db: Db::Sqlite(db), location }
    }

    /// Whether `dir` holds a store.
    pub fn exists(dir: impl AsRef<Path>) -> bool {
        dir.as_ref().join(directory::DATABASE).is_file()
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

    /// The last step in making an SQLite file. The mode is kept in the file.
    pub(crate) fn start_write_ahead_log(&self) -> Result<()> {
        self.value::<String>("PRAGMA journal_mode = WAL", ()).map(drop)
    }
}
