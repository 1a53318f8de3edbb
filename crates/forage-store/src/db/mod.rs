//! What SQLite and PostgreSQL have in common, so that each query is written once.
//!
//! Queries name their parameters `?1`, `?2` and so on, and keep to the SQL that both understand. A table is named
//! directly after `FROM`, `JOIN`, `INTO` or `UPDATE`, which is where PostgreSQL's side adds the schema's name.

mod cell;
mod postgres;
pub(crate) mod sqlite;

use std::fmt::Write;

pub use self::postgres::Address;
use self::postgres::Statement;
pub(crate) use self::postgres::{INCARNATION, Postgres};
pub(crate) use cell::{Cell, FromCell, Params, Row, ToCell, as_bytes};

use crate::{Result, Store, Transaction};

/// How many rows one statement takes. Few sizes mean few statements to prepare.
const BATCHES: [usize; 4] = [512, 64, 8, 1];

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
    /// One of two ways to say the same, for the few things that the databases say differently.
    pub(crate) fn dialect<T>(&self, sqlite: T, postgres: T) -> T {
        if self.is_shared() { postgres } else { sqlite }
    }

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
            Db::Sqlite(_) => {
                self.in_batches(head, ")", 1, list, |sql, cells| self.for_each_row(sql, cells, &mut visit))
            }
            Db::Postgres(_) if list.is_empty() => Ok(()),
            Db::Postgres(db) => db.query(&Statement::among(head, list)?, &mut visit),
        }
    }

    /// Runs a statement that has a list of bracketed rows between `head` and `tail`, until all `cells` are used.
    pub(crate) fn in_batches(
        &self,
        head: &str,
        tail: &str,
        width: usize,
        mut cells: &[Cell],
        mut run: impl FnMut(&str, &[Cell]) -> Result<()>,
    ) -> Result<()> {
        // SQLite gains nothing from the longest, and parses them slowly.
        for rows in BATCHES.into_iter().skip(self.dialect(1, 0)) {
            let mut sql = String::new();
            while let Some(batch) = cells.split_off(..rows * width) {
                if sql.is_empty() {
                    sql.push_str(head);
                    for at in 0..batch.len() {
                        let before = if at == 0 { "(" } else { ["),(", ","][usize::from(at % width > 0)] };
                        write!(sql, "{before}?{}", at + 1).expect("a string takes any text");
                    }
                    sql.extend([")", tail]);
                }
                run(&sql, batch)?;
            }
        }
        Ok(())
    }
}

/// Writes that need no answer. PostgreSQL gets them together with the next statement that does, which then reports
/// their failure. So they cost no round trip while the write lock is held.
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
        match &self.db {
            _ if cells.is_empty() => Ok(()),
            // By default SQLite first copies each page that a statement changes, to be able to undo that statement
            // alone. A failed write fails its whole transaction here.
            Db::Sqlite(_) => {
                let head = format!("INSERT OR FAIL INTO {table} VALUES ");
                self.in_batches(&head, "", width, cells, |sql, cells| self.send(sql, cells))
            }
            Db::Postgres(db) => {
                db.send(Statement::of_rows(width, cells, |rows| format!("INSERT INTO {table} {rows}"))?)
            }
        }
    }

    /// Sets one column of many rows, from pairs of a row's `id` and its new value. No id may come twice.
    pub(crate) fn update(&self, table: &str, column: &str, pairs: &[[Cell; 2]]) -> Result<()> {
        match &self.db {
            _ if pairs.is_empty() => Ok(()),
            Db::Sqlite(_) => {
                let sql = format!("UPDATE {table} SET {column} = ?2 WHERE id = ?1");
                pairs.iter().try_for_each(|pair| self.send(&sql, &pair[..]))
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
            Db::Sqlite(_) => self.in_batches(head, ")", 1, list, |sql, cells| self.send(sql, cells)),
            Db::Postgres(db) => db.send(Statement::among(head, list)?),
        }
    }
}

/// A row count for `LIMIT ?n + 0`. With a bare parameter there, SQLite plans the query again at every call.
pub(crate) fn sql_limit(limit: usize) -> i32 {
    limit.try_into().unwrap_or(i32::MAX)
}
