//! The account of how a file was read, and the loop that keeps it.

use serde::Serialize;
use serde_json::Value;

use super::catalogue::CatalogueIds;
use super::columns::Columns;
use super::entry::{BadRow, Entry, Sink};
use super::error::Problem;
use super::format::ahead;
use super::format::row::Row;
use super::role::Role;

const EXAMPLES: usize = 5;

/// How a file was read.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Reading {
    /// A phrase such as "separated by tabs, no header".
    pub format: String,
    /// Whether its columns have names.
    #[serde(skip)]
    pub has_header: bool,
    /// The known export that the file was recognised as.
    pub export: Option<&'static str>,
    /// What each column was taken for.
    pub columns: Vec<ColumnUse>,
    /// The mapping that gives this reading, in TOML.
    pub mapping: String,
    /// The lowest rating that is a like, if the file has ratings.
    pub min_rating: Option<f32>,
    /// Decisions that the user should see.
    pub notes: Vec<String>,
    /// What is probably wrong with the file, although it could be read.
    pub warnings: Vec<String>,
    /// Not counting the header and blank rows. Each element of an unnested list is one.
    pub rows: u64,
    /// Rows that are sound but are not about an item, such as searches.
    pub ignored: u64,
    /// Rows that could not be used.
    pub skipped: u64,
    /// The first of those.
    pub first_skipped: Vec<SkippedRow>,
    /// The first entries, as they were understood.
    pub first_entries: Vec<Value>,
    /// A catalogue's ids, for [`ReadOptions::catalogue`](super::ReadOptions::catalogue).
    #[serde(skip)]
    pub catalogue: CatalogueIds,
}

/// What a column was taken for.
#[derive(Clone, Debug, Serialize)]
pub struct ColumnUse {
    /// The column's name or path.
    pub name: String,
    /// `None` for an item's field, and for a column that is not used.
    pub role: Option<Role>,
    /// The item field that the column became, with its type.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<(String, &'static str)>,
}

/// A row that could not be used.
#[derive(Clone, Debug, Serialize)]
pub struct SkippedRow {
    /// Counted from 1.
    pub line: u64,
    /// What is wrong with it.
    pub reason: String,
}

/// Why a row yields nothing.
pub(crate) enum Pass {
    Bad(String),
    /// Skipped like a bad row, but no sign of a misread file: most of a shop's visitors may be anonymous.
    Unusable(&'static str),
    Ignored,
    /// Reading cannot go on.
    Stop(Problem),
}

impl From<String> for Pass {
    fn from(reason: String) -> Self {
        Self::Bad(reason)
    }
}

pub(crate) type Emit<'a> = &'a mut dyn FnMut(Entry) -> Result<(), Pass>;

impl Reading {
    /// Runs `convert` on every row and keeps count. It must find any fault in a row before it emits.
    pub(crate) fn of(
        columns: &Columns,
        sink: Sink,
        mut convert: impl FnMut(&Row, Emit) -> Result<(), Pass>,
    ) -> Result<Self, Problem> {
        let table = &columns.table;
        let column_use =
            |index: usize| ColumnUse { name: table.names[index].clone(), role: columns.role(index), field: None };
        let is_listed = |&index: &usize| !columns.is_spent(index) || columns.role(index).is_some();
        let mut reading = Self {
            format: table.format.describe(),
            has_header: table.has_header,
            export: columns.known,
            columns: (0..table.names.len()).filter(is_listed).map(column_use).collect(),
            mapping: columns.mapping.to_toml(columns.content),
            notes: columns.notes.clone(),
            warnings: columns.warnings.clone(),
            ..Self::default()
        };
        let (mut bad, mut first_bad) = (0, None);
        ahead::for_each_row(&*table.format, |row| {
            reading.rows += 1;
            let mut emit = |entry: Entry| {
                if reading.first_entries.len() < EXAMPLES {
                    reading.first_entries.extend(serde_json::to_value(&entry));
                }
                sink(entry).map_err(Pass::Stop)
            };
            match if columns.keeps(row) { convert(row, &mut emit) } else { Err(Pass::Ignored) } {
                Ok(()) => {}
                Err(Pass::Ignored) => reading.ignored += 1,
                Err(Pass::Stop(problem)) => return Err(problem),
                Err(Pass::Unusable(reason)) => reading.skip(row, reason, sink)?,
                Err(Pass::Bad(reason)) => {
                    bad += 1;
                    reading.skip(row, &reason, sink)?;
                    first_bad.get_or_insert((row.line, reason));
                }
            }
            Ok(())
        })?;
        match first_bad {
            Some((line, reason)) if bad * 2 > reading.rows - reading.ignored && !columns.is_excerpt => {
                Err(Problem::MostlyBad { bad, rows: reading.rows, line, reason })
            }
            _ => Ok(reading),
        }
    }

    fn skip(&mut self, row: &Row, reason: &str, sink: Sink) -> Result<(), Problem> {
        self.skipped += 1;
        let reason = &row.part.as_ref().map_or_else(|| reason.to_owned(), |part| format!("in {part}: {reason}"));
        if self.first_skipped.len() < EXAMPLES {
            self.first_skipped.push(SkippedRow { line: row.line, reason: reason.clone() });
        }
        let cells = row.written().is_empty().then(|| row.cells().collect::<Vec<_>>().join("\t"));
        sink(Entry::Bad(BadRow { line: row.line, reason, text: cells.as_deref().unwrap_or(row.written()) }))
    }
}
