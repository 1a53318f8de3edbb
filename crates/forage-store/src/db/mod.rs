//! What SQLite and PostgreSQL have in common, so that each query is written once.
//!
//! Queries name their parameters `?1`, `?2` and so on, and keep to the SQL that both understand. A table is named
//! directly after `FROM`, `JOIN`, `INTO` or `UPDATE`, which is where PostgreSQL's side adds the schema's name.

mod cell;
mod postgres;
pub(crate) mod sqlite;

pub use self::postgres::Address;
use self::postgres::Statement;
pub(crate) use self::postgres::{INCARNATION, Postgres};
pub(crate) use cell::{Cell, FromCell, Params, Row, ToCell, as_bytes};

use crate::{Result, Store, Transaction};

type Visit<'a> = &'a mut dyn FnMut(&Row) -> Result<()>;

#[derive(Debug)]
pub(crate) enum Db {
    Sqlite(rusqlite::Connection),
    Postgres(Box<Postgres>),
}

/// What a transaction is for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Access {
    Read,
    Write,
    /// A write that does not need the schema to be the current one.
    Migrate,
}

impl Store {
    /// Returns the number of rows changed.
    pub(crate) fn execute(&self, sql: &str, params: impl Params) -> Result<usize> {
        params.with(|cells| match &self.db {
            Db::Sqlite(db) => Ok(db.prepare_cached(sql)?.execute(rusqlite::params_from_iter(cells))?),
            Db::Postgres(db) => db.execute(&Statement::new(sql, cells)?),
        })
    }

    pub(crate) fn for_each_row(
        &self,
        sql: &str,
        params: impl Params,
        mut visit: impl FnMut(&Row) -> Result<()>,
    ) -> Result<()> {
        params.with(|cells| match &self.db {
            Db::Sqlite(db) => sqlite::query(db, sql, cells, &mut visit),
            Db::Postgres(db) => db.query(&Statement::new(sql, cells)?, &mut visit),
        })
    }

    /// [`for_each_row`](Self::for_each_row) for more rows than fit in memory. Scans cannot be nested.
    pub(crate) fn scan(&self, sql: &str, mut visit: impl FnMut(&Row) -> Result<()>) -> Result<()> {
        self.snapshot(|| match &self.db {
            Db::Sqlite(db) => sqlite::query(db, sql, &[], &mut visit),
            Db::Postgres(db) => db.scan(sql, &mut visit),
        })
    }

    /// The first column of a query for at most one row.
    pub(crate) fn value<T: FromCell>(&self, sql: &str, params: impl Params) -> Result<Option<T>> {
        let mut value = None;
        self.for_each_row(sql, params, |row| row.get(0).map(|found| value = Some(found)))?;
        Ok(value)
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

    /// Visits the rows of a query that ends in `IN (`, for a list of any length.
    pub(crate) fn for_each_row_in(
        &self,
        head: &str,
        list: &[Cell],
        mut visit: impl FnMut(&Row) -> Result<()>,
    ) -> Result<()> {
        match &self.db {
            Db::Sqlite(_) => sqlite::in_lists(head, list, |sql, cells| self.for_each_row(sql, cells, &mut visit)),
            Db::Postgres(_) if list.is_empty() => Ok(()),
            Db::Postgres(db) => db.query(&Statement::among(head, list)?, &mut visit),
        }
    }
}

/// A write that needs no answer goes to PostgreSQL together with the next statement that does, which then reports its
/// failure. So it costs no round trip while the write lock is held.
impl Transaction<'_> {
    /// [`execute`](Store::execute) without the count of rows.
    pub(crate) fn send(&self, sql: &str, params: impl Params) -> Result<()> {
        match &self.db {
            Db::Sqlite(_) => self.execute(sql, params).map(drop),
            Db::Postgres(db) => db.send(params.with(|cells| Statement::new(sql, cells))?),
        }
    }

    /// Adds rows of `width` cells each to a table.
    pub(crate) fn insert(&self, table: &str, width: usize, cells: &[Cell]) -> Result<()> {
        self.upsert(table, "", width, cells)
    }

    /// The same with a clause such as `ON CONFLICT`. No two of the rows may conflict with each other.
    pub(crate) fn upsert(&self, table: &str, clause: &str, width: usize, cells: &[Cell]) -> Result<()> {
        match &self.db {
            Db::Postgres(db) if !cells.is_empty() => db.send(Statement::insert(table, clause, width, cells)?),
            _ => self.count_upserted(table, clause, width, cells).map(drop),
        }
    }

    /// The same, but it waits for the number of rows that were added or changed.
    pub(crate) fn count_upserted(&self, table: &str, clause: &str, width: usize, cells: &[Cell]) -> Result<usize> {
        match &self.db {
            _ if cells.is_empty() => Ok(0),
            Db::Sqlite(db) => sqlite::execute_each(db, &sqlite::insert(table, clause, width), cells.chunks(width)),
            Db::Postgres(db) => db.execute(&Statement::insert(table, clause, width, cells)?),
        }
    }

    /// The same with a clause that ends in `RETURNING`, whose rows are visited.
    pub(crate) fn for_each_upserted(
        &self,
        table: &str,
        clause: &str,
        width: usize,
        cells: &[Cell],
        mut visit: impl FnMut(&Row) -> Result<()>,
    ) -> Result<()> {
        match &self.db {
            _ if cells.is_empty() => Ok(()),
            Db::Sqlite(db) => {
                let sql = sqlite::insert(table, clause, width);
                cells.chunks(width).try_for_each(|row| sqlite::query(db, &sql, row, &mut visit))
            }
            Db::Postgres(db) => db.query(&Statement::insert(table, clause, width, cells)?, &mut visit),
        }
    }

    /// Sets one column of many rows, from pairs of a row's `id` and its new value. No id may come twice.
    pub(crate) fn update(&self, table: &str, column: &str, pairs: &[[Cell; 2]]) -> Result<()> {
        match &self.db {
            _ if pairs.is_empty() => Ok(()),
            Db::Sqlite(db) => {
                let sql = format!("UPDATE {table} SET {column} = ?2 WHERE id = ?1");
                sqlite::execute_each(db, &sql, pairs.iter().map(|pair| &pair[..])).map(drop)
            }
            Db::Postgres(db) => db.send(Statement::of_rows(2, pairs.as_flattened(), |rows| {
                format!("UPDATE {table} SET {column} = value FROM ({rows}) AS news (key, value) WHERE id = key")
            })?),
        }
    }

    /// Runs a statement that ends in `IN (`, for a list of any length.
    pub(crate) fn execute_in(&self, head: &str, list: &[Cell]) -> Result<()> {
        match &self.db {
            _ if list.is_empty() => Ok(()),
            Db::Sqlite(_) => sqlite::in_lists(head, list, |sql, cells| self.send(sql, cells)),
            Db::Postgres(db) => db.send(Statement::among(head, list)?),
        }
    }
}

/// A row count for `LIMIT ?n + 0`. With a bare parameter there, SQLite plans the query again at every call.
pub(crate) fn sql_limit(limit: usize) -> i32 {
    limit.try_into().unwrap_or(i32::MAX)
}
