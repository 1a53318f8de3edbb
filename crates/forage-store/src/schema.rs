//! The schema's versions, and the one way forward through them.
//!
//! A new database runs every migration, so there is no second description of the schema to keep in step. To change it,
//! add a pair of files to `migrations` and a line to [`MIGRATIONS`]. Never edit a migration that has been released.

use std::sync::LazyLock;

use rusqlite::Connection;

use crate::db::{Access, Db, sqlite};
use crate::{Error, Result, Store, Transaction};

/// The step from one version to the next.
struct Migration {
    sqlite: &'static str,
    postgres: &'static str,
    /// What SQL cannot do. It runs before any later step, so it must keep to the tables of its own version.
    then: fn(&Transaction) -> Result<()>,
}

macro_rules! migration {
    ($version:literal, $then:expr) => {
        Migration {
            sqlite: include_str!(concat!("../migrations/", $version, ".sqlite.sql")),
            postgres: include_str!(concat!("../migrations/", $version, ".postgres.sql")),
            then: $then,
        }
    };
}

const MIGRATIONS: [Migration; 2] =
    [migration!(1, |_| Ok(())), migration!(2, |tx| tx.compact_kinds().and_then(|()| tx.count_logged_slates()))];

/// The version that this Forage works with. An empty database has version 0.
pub(crate) const VERSION: usize = MIGRATIONS.len();

/// A table that both databases have, and that backups and copies hold.
pub(crate) struct Table {
    pub name: String,
    pub columns: Vec<Column>,
}

pub(crate) struct Column {
    pub name: String,
    /// SQLite tells text from bytes, and PostgreSQL holds both as bytes.
    pub is_text: bool,
    /// Its place in the primary key, counted from 1, or 0.
    pub key: i32,
}

/// The tables of a version, as SQLite describes them after running the migrations.
pub(crate) fn tables(version: usize) -> &'static [Table] {
    static TABLES: LazyLock<Vec<Vec<Table>>> = LazyLock::new(|| describe().expect("the migrations are valid SQL"));
    &TABLES[version - 1]
}

fn describe() -> rusqlite::Result<Vec<Vec<Table>>> {
    let db = Connection::open_in_memory()?;
    let table = |name: String| {
        let mut columns = db.prepare("SELECT name, type = 'TEXT', pk FROM pragma_table_info(?1)")?;
        let columns = columns
            .query_map([&name], |row| Ok(Column { name: row.get(0)?, is_text: row.get(1)?, key: row.get(2)? }))?;
        Ok(Table { columns: columns.collect::<Result<_, _>>()?, name })
    };
    let version = |migration: &Migration| {
        db.execute_batch(migration.sqlite)?;
        // The feed of schema 1 is in an encoding that no later version reads.
        let mut names = db.prepare("SELECT name FROM sqlite_schema WHERE type = 'table' AND name <> 'changes'")?;
        names.query_map([], |row| row.get(0))?.map(|name| table(name?)).collect()
    };
    MIGRATIONS.iter().map(version).collect()
}

/// Refuses a version that a later Forage wrote.
pub(crate) fn known(version: usize, place: impl std::fmt::Display) -> Result<usize> {
    if version <= VERSION {
        return Ok(version);
    }
    Err(Error::Newer { place: place.to_string(), found: version, supported: VERSION })
}

impl Store {
    pub(crate) fn schema_version(&self) -> Result<usize> {
        match &self.db {
            Db::Sqlite(db) => sqlite::schema_version(db),
            Db::Postgres(db) => db.schema_version(),
        }
    }

    /// Brings the schema to `version` in one transaction, so a kill leaves it either as it was or finished.
    pub(crate) fn migrate(&mut self, version: usize) -> Result<()> {
        self.write(Access::Migrate, |tx| {
            // Read only now, since another process may have got the write lock first.
            for (migration, reached) in MIGRATIONS[..version].iter().zip(1..).skip(tx.schema_version()?) {
                match &tx.db {
                    Db::Sqlite(db) => sqlite::migrate(db, migration.sqlite, reached)?,
                    Db::Postgres(db) => db.migrate(migration.postgres, reached)?,
                }
                (migration.then)(tx)?;
            }
            Ok(())
        })
    }
}
