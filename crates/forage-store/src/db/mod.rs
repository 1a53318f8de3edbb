//! What SQLite and PostgreSQL have in common, so that each query is written once.
//!
//! Queries name their parameters `?1`, `?2` and so on, and keep to the SQL that both understand. A table is named
//! directly after `FROM`, `JOIN`, `INTO` or `UPDATE`, which is where PostgreSQL's side adds the schema's name.

mod cell;
mod postgres;
pub(crate) mod sqlite;

use std::fmt::Write;

pub use self::postgres::Address;
pub(crate) use self::postgres::{INCARNATION, Postgres};
pub(crate) use cell::{Cell, FromCell, Params, Row, ToCell, as_bytes};

use crate::{Result, Store};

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
            Db::Postgres(db) => db.execute(sql, cells),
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
            Db::Postgres(db) => db.query(sql, cells, &mut visit),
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

    /// Adds rows of `width` cells each to a table, many to a statement, since each statement may cross a network.
    pub(crate) fn insert(&self, table: &str, width: usize, cells: &[Cell]) -> Result<()> {
        self.in_batches(&format!("INSERT INTO {table} VALUES "), "", width, cells, |sql, cells| {
            self.execute(sql, cells).map(drop)
        })
    }

    /// Visits the rows of a query that ends in `IN (`, for a list of any length.
    pub(crate) fn for_each_row_in(
        &self,
        head: &str,
        list: &[Cell],
        mut visit: impl FnMut(&Row) -> Result<()>,
    ) -> Result<()> {
        self.in_batches(head, ")", 1, list, |sql, cells| self.for_each_row(sql, cells, &mut visit))
    }

    /// Runs a statement that ends in `IN (`, for a list of any length.
    pub(crate) fn execute_in(&self, head: &str, list: &[Cell]) -> Result<()> {
        self.in_batches(head, ")", 1, list, |sql, cells| self.execute(sql, cells).map(drop))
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

/// A row count for `LIMIT ?n + 0`. With a bare parameter there, SQLite plans the query again at every call.
pub(crate) fn sql_limit(limit: usize) -> i32 {
    limit.try_into().unwrap_or(i32::MAX)
}
