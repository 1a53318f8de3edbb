//! Copying a whole store into another, whichever database each is in.

use crate::db::{Cell, Db, Row, sqlite};
use crate::schema::{self, Table, VERSION};
use crate::{Error, Result, Store, Transaction};

/// Rows are written when this many have been read, or this many bytes.
const ROWS: usize = 4096;
const BYTES: usize = 4 << 20;

impl Store {
    /// An independent copy of all that is committed, without the models.
    pub fn copy_in_memory(&self) -> Result<Self> {
        if let Db::Sqlite(ours) = &self.db {
            let mut db = sqlite::in_memory()?;
            return sqlite::copy(ours, &mut db).map(|()| Self::on_sqlite(db, None));
        }
        let mut copy = Self::in_memory()?;
        copy.transaction(|tx| self.snapshot(|| self.copy_tables(tx)))?;
        Ok(copy)
    }

    /// Copies everything, with the models of these numbers, into a store that is empty. It copies all or nothing.
    pub fn copy_into(&self, copy: &mut Self, models: &[u64]) -> Result<()> {
        self.snapshot(|| {
            self.check()?;
            copy.transaction(|tx| {
                // A server that is running there would go on without what is copied, and save over it.
                if !tx.is_empty()? || tx.leader()?.is_some() {
                    return Err(Error::Occupied(tx.location().map(ToString::to_string).unwrap_or_default()));
                }
                if tx.is_shared() {
                    // Reading a large model leaves the database waiting, and nobody else is using it.
                    tx.execute("SET LOCAL idle_in_transaction_session_timeout = 0", ())?;
                }
                tx.remove_models(&tx.model_numbers()?)?;
                for &number in models {
                    tx.number_model(tx.stage_model(&self.model(number)?.0)?, number)?;
                }
                self.copy_tables(tx)
            })
        })
    }

    fn copy_tables(&self, copy: &Transaction) -> Result<()> {
        for table in schema::tables(VERSION) {
            let mut loader = Loader::new(copy, table)?;
            self.scan_table(table, |row| loader.push(row.0))?;
            loader.flush()?;
        }
        Ok(())
    }

    /// Visits a table's rows in the order of its key, in which they load fastest.
    pub(crate) fn scan_table(&self, table: &Table, visit: impl FnMut(&Row) -> Result<()>) -> Result<()> {
        let mut key: Vec<_> = table.columns.iter().filter(|column| column.key > 0).collect();
        key.sort_by_key(|column| column.key);
        let key = Vec::from_iter(key.iter().map(|column| &*column.name)).join(", ");
        let columns = Vec::from_iter(table.columns.iter().map(|column| &*column.name)).join(", ");
        self.scan(
            &format!("SELECT {columns} FROM {} ORDER BY {}", table.name, if key.is_empty() { "1" } else { &key }),
            visit,
        )
    }
}

/// Replaces the rows of a table. They must outlive the query that read them, so they wait here in encoded form.
pub(crate) struct Loader<'a> {
    tx: &'a Transaction<'a>,
    table: &'a Table,
    rows: usize,
    encoded: Vec<u8>,
}

impl<'a> Loader<'a> {
    pub fn new(tx: &'a Transaction, table: &'a Table) -> Result<Self> {
        tx.execute(&format!("DELETE FROM {}", table.name), ())?;
        Ok(Self { tx, table, rows: 0, encoded: Vec::new() })
    }

    pub fn push(&mut self, row: &[Cell]) -> Result<()> {
        if row.len() != self.table.columns.len() {
            return Err(Error::Damaged("a row"));
        }
        for (&cell, column) in row.iter().zip(&self.table.columns) {
            let cell = match cell {
                Cell::Blob(bytes) if column.is_text => Cell::Text(bytes),
                cell => cell,
            };
            postcard::to_io(&cell, &mut self.encoded).expect("a vector takes any bytes");
        }
        self.rows += 1;
        if self.rows == ROWS || self.encoded.len() >= BYTES { self.flush() } else { Ok(()) }
    }

    pub fn flush(&mut self) -> Result<()> {
        let cells: Vec<Cell> = crate::packed::decode_all(&self.encoded).collect();
        self.tx.insert(&self.table.name, self.table.columns.len(), &cells)?;
        self.rows = 0;
        self.encoded.clear();
        Ok(())
    }
}
