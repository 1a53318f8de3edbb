//! Copying a whole store into another, whichever database each is in.

use rusqlite::Connection;

use crate::db::{Cell, Db, sqlite, tables};
use crate::{Error, Result, Store, Transaction};

/// Rows are written when this many have been read, or this many bytes.
const ROWS: usize = 512;
const BYTES: usize = 4 << 20;

impl Store {
    /// An independent copy of all that is committed, without the models.
    pub fn copy_in_memory(&self) -> Result<Self> {
        self.copy_to_sqlite(Connection::open_in_memory()?)
    }

    pub(crate) fn copy_to_sqlite(&self, mut db: Connection) -> Result<Self> {
        if let Db::Sqlite(ours) = &self.db {
            sqlite::copy(ours, &mut db)?;
            return Self::of_connection(db);
        }
        let mut copy = Self::of_connection(db)?;
        copy.transaction(|copy| self.snapshot(|| self.copy_tables(copy)))?;
        Ok(copy)
    }

    /// Copies everything, with the models of these numbers, into a store that is empty. It copies all or nothing.
    pub fn copy_into(&self, copy: &mut Self, models: &[u64]) -> Result<()> {
        copy.transaction(|copy| {
            // A server that is running there would go on without what is copied, and save over it.
            if !copy.is_empty()? || !copy.leads()? {
                return Err(Error::Occupied(copy.location().map(ToString::to_string).unwrap_or_default()));
            }
            copy.remove_models(&copy.model_numbers()?)?;
            for &number in models {
                copy.number_model(copy.stage_model(&self.model(number)?.0)?, number)?;
            }
            self.snapshot(|| self.copy_tables(copy))
        })
    }

    fn copy_tables(&self, copy: &Transaction) -> Result<()> {
        for table in tables().filter(|&table| table != "changes") {
            copy.execute(&format!("DELETE FROM {table}"), ())?;
            let mut waiting = Waiting::default();
            self.scan(&format!("SELECT * FROM {table}"), |row| {
                waiting.push(row.0);
                if waiting.rows == ROWS || waiting.bytes.len() >= BYTES { waiting.write(copy, table) } else { Ok(()) }
            })?;
            waiting.write(copy, table)?;
        }
        Ok(())
    }
}

/// Rows that outlive the query that read them.
#[derive(Default)]
struct Waiting {
    rows: usize,
    /// Each cell with its bytes left out, and how many of `bytes` are its own.
    cells: Vec<(Cell<'static>, usize)>,
    bytes: Vec<u8>,
}

impl Waiting {
    fn push(&mut self, row: &[Cell]) {
        self.rows += 1;
        for &cell in row {
            let (shape, bytes) = match cell {
                Cell::Null => (Cell::Null, &[][..]),
                Cell::Integer(number) => (Cell::Integer(number), &[][..]),
                Cell::Real(number) => (Cell::Real(number), &[][..]),
                Cell::Text(bytes) => (Cell::Text(&[]), bytes),
                Cell::Blob(bytes) => (Cell::Blob(&[]), bytes),
            };
            self.cells.push((shape, bytes.len()));
            self.bytes.extend(bytes);
        }
    }

    fn write(&mut self, store: &Store, table: &str) -> Result<()> {
        let Self { rows, cells, bytes } = std::mem::take(self);
        let Some(width) = cells.len().checked_div(rows) else { return Ok(()) };
        let mut rest = &bytes[..];
        let whole =
            cells.into_iter().map(|(shape, length)| match (shape, rest.split_off(..length).unwrap_or_default()) {
                (Cell::Text(_), bytes) => Cell::Text(bytes),
                (Cell::Blob(_), bytes) => Cell::Blob(bytes),
                (number, _) => number,
            });
        store.insert(table, width, &whole.collect::<Vec<_>>())
    }
}
