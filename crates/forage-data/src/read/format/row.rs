//! What every format is turned into: rows of text cells.

use std::ops::Range;
use std::sync::Arc;

use crate::read::error::Problem;

/// The longest row, in bytes.
pub const MAX_ROW_BYTES: usize = 1 << 20;
const ABSENT: Range<usize> = usize::MAX..usize::MAX;

#[derive(Clone, Debug, Default)]
pub(crate) struct Row {
    /// Counted from 1. In a file without lines, the row's number.
    pub line: u64,
    /// The file or sheet that the row is from, if the table has several.
    pub part: Option<Arc<str>>,
    /// If the row stands for one element of a list, its place in that list.
    pub element: u16,
    /// The row as written, followed by any cells that are not a plain part of it.
    text: String,
    written_bytes: usize,
    cells: Vec<Range<usize>>,
    /// Why the row could not be split into cells.
    pub fault: Option<String>,
}

impl Row {
    pub fn start(&mut self, line: u64, written: &str) {
        self.line = line;
        self.text.clear();
        self.text.push_str(written);
        self.written_bytes = written.len();
        self.cells.clear();
        self.fault = None;
    }

    /// Adds a cell that is a part of the row as written.
    pub fn push_part(&mut self, part: Range<usize>) {
        self.cells.push(part);
    }

    pub fn push(&mut self, cell: &str) {
        self.cells.push(self.text.len()..self.text.len() + cell.len());
        self.text.push_str(cell);
    }

    /// Adds a cell whose text `write` appends to a string.
    #[inline]
    pub fn push_with(&mut self, write: impl FnOnce(&mut String)) {
        let start = self.text.len();
        write(&mut self.text);
        self.cells.push(start..self.text.len());
    }

    /// Replaces a cell.
    pub fn set(&mut self, index: usize, cell: &str) {
        self.push(cell);
        self.cells.swap_remove(index);
    }

    /// Keeps the first `length` cells, or adds absent ones up to that many.
    pub fn resize(&mut self, length: usize) {
        self.cells.resize(length, ABSENT);
    }

    /// Gives the row exactly `width` cells, so that more can follow. One that has more is marked as faulty.
    pub fn fit(&mut self, width: usize) {
        if self.filled() > width {
            self.fault = Some(format!("expected {width} cells, found {}", self.len()));
        }
        self.resize(width);
    }

    /// Adds a cell that the row does not mention, which reads as empty.
    pub fn push_absent(&mut self) {
        self.cells.push(ABSENT);
    }

    /// Whether the row has this cell, be it empty.
    pub fn mentions(&self, index: usize) -> bool {
        self.cells.get(index).is_some_and(|range| *range != ABSENT)
    }

    /// Like `clone`, but in the memory that this row has.
    pub fn copy_from(&mut self, other: &Self) {
        (self.line, self.element, self.written_bytes) = (other.line, other.element, other.written_bytes);
        self.part.clone_from(&other.part);
        self.text.clone_from(&other.text);
        self.cells.clone_from(&other.cells);
        self.fault.clone_from(&other.fault);
    }

    /// About how much memory the row takes.
    pub fn bytes(&self) -> usize {
        self.text.len() + size_of_val(self.cells.as_slice())
    }

    pub fn set_too_long(&mut self) {
        self.fault = Some(format!("the row is longer than {MAX_ROW_BYTES} bytes"));
    }

    /// The cell without padding. One past the row's end is empty.
    #[inline(always)]
    pub fn cell(&self, index: usize) -> &str {
        let cell = self.cells.get(index).and_then(|range| self.text.get(range.clone())).unwrap_or("");
        match cell.as_bytes() {
            [b'!'..=b'~'] | [b'!'..=b'~', .., b'!'..=b'~'] => cell,
            _ => without_padding(cell),
        }
    }

    pub fn cells(&self) -> impl Iterator<Item = &str> + Clone {
        (0..self.len()).map(|index| self.cell(index))
    }

    pub fn len(&self) -> usize {
        self.cells.len()
    }

    /// The number of cells, not counting empty ones at the end.
    pub fn filled(&self) -> usize {
        (0..self.len()).rfind(|&index| !self.cell(index).is_empty()).map_or(0, |last| last + 1)
    }

    pub fn written(&self) -> &str {
        &self.text[..self.written_bytes]
    }
}

#[inline(never)]
fn without_padding(cell: &str) -> &str {
    cell.trim_matches(|c: char| c.is_whitespace() || c == '\0' || c == '\u{feff}')
}

/// Takes each row in turn, and answers whether to go on.
pub(crate) type Visit<'a> = &'a mut dyn FnMut(&Row) -> Result<bool, Problem>;

/// A table that can be read more than once.
pub(crate) trait Format: Send + Sync {
    /// A phrase for the user.
    fn describe(&self) -> String;

    /// The columns' names, if the file has them.
    fn header(&self) -> Option<Vec<String>>;

    /// Visits the rows from the start.
    fn scan(&self, visit: Visit) -> Result<(), Problem>;

    /// Whether the rows are objects, as the HTTP API takes and an export has.
    fn has_objects(&self) -> bool {
        false
    }

    /// Whether `1,234` is likelier to be a decimal than a thousand.
    fn favours_decimal_comma(&self) -> bool {
        false
    }
}

pub(crate) fn commonest_width(rows: &[Row]) -> usize {
    let mut widths: Vec<_> = rows.iter().map(Row::len).collect();
    widths.sort_unstable();
    widths.chunk_by(|a, b| a == b).max_by_key(|run| run.len()).map_or(0, |run| run[0])
}
