//! Which rows of a table have lately changed, so that what is derived from it can catch up without reading it all.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// A reader that is further behind than this reads the whole table.
const KEPT: usize = 1 << 15;

/// A clone is the log of another table, so no position in the original holds in it.
#[derive(Debug)]
pub(crate) struct ChangeLog {
    table: u64,
    /// How many entries have been dropped from the front of `rows`.
    dropped: usize,
    rows: Vec<u32>,
}

/// How far one [`ChangeLog`] had got. The default is in none.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Position {
    table: u64,
    entries: usize,
}

impl Default for ChangeLog {
    fn default() -> Self {
        static TABLES: AtomicU64 = AtomicU64::new(1);
        Self { table: TABLES.fetch_add(1, Relaxed), dropped: 0, rows: Vec::new() }
    }
}

impl Clone for ChangeLog {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl ChangeLog {
    pub fn note(&mut self, row: usize) {
        if self.rows.len() == 2 * KEPT {
            self.rows.drain(..KEPT);
            self.dropped += KEPT;
        }
        self.rows.push(row as u32);
    }

    pub fn position(&self) -> Position {
        Position { table: self.table, entries: self.dropped + self.rows.len() }
    }

    /// Whether a position is in this log.
    pub fn has(&self, then: Position) -> bool {
        then.table == self.table
    }

    /// `None` if any row may have changed.
    pub fn since(&self, then: Position) -> Option<&[u32]> {
        self.rows.get(then.entries.checked_sub(self.dropped).filter(|_| self.has(then))?..)
    }
}
