//! The account of how a file was read.

use serde::Serialize;
use serde_json::Value;

use super::ahead;
use super::columns::Columns;
use super::entry::{BadRow, Entry, Sink};
use super::error::Problem;
use super::role::Role;
use super::table::Row;

const EXAMPLES: usize = 5;

/// How a file was read.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Reading {
    /// A phrase such as "separated by tabs, no header".
    pub format: String,
    pub columns: Vec<ColumnUse>,
    /// The lowest rating that is a like, if the file has ratings.
    pub min_rating: Option<f32>,
    /// Decisions that the user should see.
    pub notes: Vec<String>,
    /// Not counting the header and blank rows.
    pub rows: u64,
    /// Rows that are sound but are not about an item, such as searches.
    pub ignored: u64,
    /// Rows that could not be used.
    pub skipped: u64,
    pub first_skipped: Vec<SkippedRow>,
    /// The first entries, as they were understood.
    pub first_entries: Vec<Value>,
}

#[derive(Clone, Debug, Serialize)]
pub struct ColumnUse {
    pub name: String,
    pub role: Option<Role>,
    /// The item field that the column became, with its type.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<(String, &'static str)>,
}

#[derive(Clone, Debug, Serialize)]
pub struct SkippedRow {
    pub line: u64,
    pub reason: String,
}

/// Why a row yields nothing.
pub(super) enum Pass {
    Bad(String),
    /// Skipped like a bad row, but no sign of a misread file: most of a shop's visitors may be anonymous.
    Anonymous,
    Ignored,
    /// Reading cannot go on.
    Stop(Problem),
}

impl From<String> for Pass {
    fn from(reason: String) -> Self {
        Self::Bad(reason)
    }
}

pub(super) type Emit<'a> = &'a mut dyn FnMut(Entry) -> Result<(), Pass>;

impl Reading {
    /// Runs `convert` on every row and keeps count. It must find any fault in a row before it emits.
    pub(super) fn of(
        columns: &Columns,
        sink: Sink,
        mut convert: impl FnMut(&Row, Emit) -> Result<(), Pass>,
    ) -> Result<Self, Problem> {
        let table = columns.table;
        let column_use =
            |(index, name): (_, &String)| ColumnUse { name: name.clone(), role: columns.role(index), field: None };
        let mut reading = Self {
            format: table.format.describe(),
            columns: table.names.iter().enumerate().map(column_use).collect(),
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
            match convert(row, &mut emit) {
                Ok(()) => {}
                Err(Pass::Ignored) => reading.ignored += 1,
                Err(Pass::Stop(problem)) => return Err(problem),
                Err(Pass::Anonymous) => reading.skip(row, "no user or session", sink)?,
                Err(Pass::Bad(reason)) => {
                    bad += 1;
                    reading.skip(row, &reason, sink)?;
                    first_bad.get_or_insert((row.line, reason));
                }
            }
            Ok(())
        })?;
        match first_bad {
            Some((line, reason)) if bad * 2 > reading.rows => {
                Err(Problem::MostlyBad { bad, rows: reading.rows, line, reason })
            }
            _ => Ok(reading),
        }
    }

    fn skip(&mut self, row: &Row, reason: &str, sink: Sink) -> Result<(), Problem> {
        self.skipped += 1;
        if self.first_skipped.len() < EXAMPLES {
            self.first_skipped.push(SkippedRow { line: row.line, reason: reason.to_owned() });
        }
        let cells = row.written().is_empty().then(|| row.cells().collect::<Vec<_>>().join("\t"));
        sink(Entry::Bad(BadRow { line: row.line, reason, text: cells.as_deref().unwrap_or(row.written()) }))
    }
}
