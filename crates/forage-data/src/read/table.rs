//! Every format as named columns and rows of text, so that one set of rules gives them meaning.

use std::ops::Range;

use super::error::Problem;
use super::input::Input;
use super::json::Json;
use super::layout::Layout;
use super::options::ReadOptions;
use super::parquet::Parquet;
use super::role::Content;
use super::source::Source;
use crate::rules::is_missing;
use crate::rules::number::Numbers;

/// The longest row, in bytes.
pub const MAX_ROW_BYTES: usize = 1 << 20;
/// How many rows are looked at to tell what columns hold.
const SAMPLE_ROWS: usize = 1000;
const SAMPLE_BYTES: usize = 4 << 20;
const ABSENT: Range<usize> = usize::MAX..usize::MAX;

#[derive(Clone, Debug, Default)]
pub(super) struct Row {
    /// Counted from 1. In a file without lines, the row's number.
    pub line: u64,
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
        (self.line, self.written_bytes) = (other.line, other.written_bytes);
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
    #[inline]
    pub fn cell(&self, index: usize) -> &str {
        let cell = self.cells.get(index).and_then(|range| self.text.get(range.clone())).unwrap_or("");
        match cell.as_bytes() {
            [b'!'..=b'~'] | [b'!'..=b'~', .., b'!'..=b'~'] => cell,
            _ => cell.trim_matches(|c: char| c.is_whitespace() || c == '\0' || c == '\u{feff}'),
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

/// Takes each row in turn, and answers whether to go on.
pub(super) type Visit<'a> = &'a mut dyn FnMut(&Row) -> Result<bool, Problem>;

/// A file format.
pub(super) trait Format: Sync {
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

pub(super) struct Table {
    pub format: Box<dyn Format>,
    /// A column without a name is called `column_N`.
    pub names: Vec<String>,
    pub has_header: bool,
    sample: Vec<Row>,
}

impl Table {
    pub fn open(input: &Input, content: Content, options: &ReadOptions) -> Result<Self, Problem> {
        let source = match input {
            Input::Path(path) => Source::open(path)?,
            Input::Frame(frame) => {
                let table = Self::new(Box::new(frame.clone()))?;
                return Ok(Self { has_header: !table.is_numbered(), ..table });
            }
        };
        match source.head()?.as_slice() {
            [] => Err(Problem::Empty),
            [b'P', b'A', b'R', b'1', 0..0x20, ..] => Self::new(Box::new(Parquet::open(&source)?)),
            [b'P', b'K', 3, 4, ..] => Err(Problem::Unsupported("a zip archive or a spreadsheet")),
            [0xd0, 0xcf, 0x11, 0xe0, ..] => Err(Problem::Unsupported("an Excel workbook")),
            [0xfd, b'7', b'z', ..] | [b'B', b'Z', b'h', _, b'1', b'A', b'Y', ..] => {
                Err(Problem::Unsupported("an xz or bzip2 archive"))
            }
            _ => {
                let encoding = options.encoding.map_or_else(|| source.encoding(), |named| Ok(named.0))?;
                match Json::shape(&source, encoding)? {
                    Some(shape) => Self::new(Box::new(Json::open(source, encoding, shape, content)?)),
                    None => Self::new(Box::new(Layout::find(source, encoding, content, options)?)),
                }
            }
        }
    }

    fn new(format: Box<dyn Format>) -> Result<Self, Problem> {
        let (mut sample, mut bytes) = (Vec::new(), 0);
        format.scan(&mut |row| {
            bytes += row.bytes();
            sample.push(row.clone());
            Ok(sample.len() < SAMPLE_ROWS && bytes < SAMPLE_BYTES)
        })?;
        sample.retain(|row| row.fault.is_none());
        let header = format.header();
        let has_header = header.is_some();
        let mut names = header.unwrap_or_else(|| vec![String::new(); commonest_width(&sample)]);
        for (index, name) in names.iter_mut().enumerate().filter(|(_, name)| name.is_empty()) {
            *name = unnamed(index);
        }
        Ok(Self { format, names, has_header, sample })
    }

    /// Whether the names are those that pandas or Polars makes up for a file without a header.
    fn is_numbered(&self) -> bool {
        let numbers = || self.names.iter().map(|name| name.trim_start_matches("column_").parse().ok());
        [0, 1].into_iter().any(|first| numbers().eq((first..first + self.names.len()).map(Some)))
    }

    pub fn is_named(&self, column: usize) -> bool {
        self.names[column] != unnamed(column)
    }

    /// The column's first cells that are not missing.
    pub fn sample(&self, column: usize) -> impl Iterator<Item = &str> + Clone {
        self.sample.iter().map(move |row| row.cell(column)).filter(|cell| !is_missing(cell))
    }

    /// The reader of a column's numbers.
    pub fn numbers(&self, column: usize) -> Numbers {
        Numbers::of(self.sample(column), self.format.favours_decimal_comma())
    }

    /// Whether most of the column's first cells pass a test.
    pub fn mostly(&self, column: usize, test: impl Fn(&str) -> bool) -> bool {
        self.sample(column).filter(|cell| test(cell)).count() * 2 > self.sample(column).count()
    }

    /// Whether over nine in ten of them do.
    pub fn nearly_all(&self, column: usize, test: impl Fn(&str) -> bool) -> bool {
        self.sample(column).filter(|cell| test(cell)).count() * 10 > self.sample(column).count() * 9
    }

    /// Why the row's cells cannot be matched to the columns. It may stop short, but not before `needed` cells.
    pub fn check(&self, row: &Row, needed: usize) -> Result<(), String> {
        let width = self.names.len();
        match &row.fault {
            Some(fault) => Err(fault.clone()),
            None if row.len() < needed || row.len() > width && row.filled() > width => {
                Err(format!("expected {width} cells, found {}", row.len()))
            }
            None => Ok(()),
        }
    }
}

fn unnamed(column: usize) -> String {
    format!("column_{}", column + 1)
}

pub(super) fn commonest_width(rows: &[Row]) -> usize {
    let mut widths: Vec<_> = rows.iter().map(Row::len).collect();
    widths.sort_unstable();
    widths.chunk_by(|a, b| a == b).max_by_key(|run| run.len()).map_or(0, |run| run[0])
}
