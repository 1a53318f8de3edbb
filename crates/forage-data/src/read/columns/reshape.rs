//! Tables that are made from other tables, so that each role is one column and each event one row.

use std::sync::Arc;

use serde_json::value::RawValue;

use crate::read::cells::list::{as_json, has_objects, is_bracketed};
use crate::read::error::Problem;
use crate::read::format::json::{MAX_KEYS, leaves, push_written};
use crate::read::format::row::{Format, Row, Visit};
use crate::read::table::Table;
use crate::rules::is_missing;

/// How many of a column's objects are searched for keys.
const OBJECTS_SEARCHED: usize = 10_000;

/// Makes one row or several from each row of a table.
trait Step: Send + Sync + 'static {
    /// `row` has the old table's cells, and `first` is the step's own to keep an earlier row in.
    fn apply(&self, row: &mut Row, first: &mut Row, visit: Visit) -> Result<bool, Problem>;
}

struct Reshaped<S> {
    inner: Arc<dyn Format>,
    names: Vec<String>,
    step: S,
}

impl<S: Step> Format for Reshaped<S> {
    fn describe(&self) -> String {
        self.inner.describe()
    }

    fn header(&self) -> Option<Vec<String>> {
        Some(self.names.clone())
    }

    fn scan(&self, visit: Visit) -> Result<(), Problem> {
        let (mut copy, mut first) = (Row::default(), Row::default());
        self.inner.scan(&mut |row| {
            copy.copy_from(row);
            self.step.apply(&mut copy, &mut first, visit)
        })
    }

    fn has_objects(&self) -> bool {
        self.inner.has_objects()
    }

    fn favours_decimal_comma(&self) -> bool {
        self.inner.favours_decimal_comma()
    }
}

fn reshaped(table: &Table, names: Vec<String>, step: impl Step) -> Result<Table, Problem> {
    let format = Arc::new(Reshaped { inner: table.format.clone(), names, step });
    Ok(Table { has_header: table.has_header, ..Table::new(format)? })
}

/// Whether a column's first cells are objects or lists of them, whose keys are not columns yet.
pub(crate) fn is_nested(table: &Table, column: usize) -> bool {
    let prefixes = [".", "[]."].map(|mark| format!("{}{mark}", table.names[column]));
    let is_unnested = || table.names.iter().any(|name| prefixes.iter().any(|prefix| name.starts_with(prefix)));
    table.mostly(column, |cell| has_objects(cell) || cell == "[]") && !is_unnested()
}

/// The table with a further column for each key of a column's objects, and a row for each of them if they are in lists.
/// The search for keys goes on until `wanted` is among them.
pub(crate) fn unnest(table: &Table, column: usize, wanted: Option<&str>) -> Result<Table, Problem> {
    let (mut keys, mut searched) = (Vec::<String>::new(), 0);
    table.format.scan(&mut |row| {
        for object in objects(&as_json(row.cell(column))).unwrap_or_default() {
            searched += 1;
            for (key, _) in leaves(object).unwrap_or_default() {
                if keys.len() < MAX_KEYS && !keys.iter().any(|known| *known == key) {
                    keys.push(key.into_owned());
                }
            }
        }
        Ok(searched < OBJECTS_SEARCHED || wanted.is_some_and(|wanted| !keys.iter().any(|key| key == wanted)))
    })?;
    let prefix = format!("{}{}", table.names[column], if table.mostly(column, is_bracketed) { "[]" } else { "" });
    let names = table.names.iter().cloned().chain(keys.iter().map(|key| format!("{prefix}.{key}"))).collect();
    reshaped(table, names, Unnest { column, width: table.names.len(), keys })
}

/// The text of each object in a cell.
fn objects(json: &str) -> serde_json::Result<Vec<&str>> {
    match json {
        _ if is_missing(json) => Ok(Vec::new()),
        _ if json.starts_with('{') => Ok(vec![json]),
        _ => Ok(serde_json::from_str::<Vec<&RawValue>>(json)?.into_iter().map(RawValue::get).collect()),
    }
}

struct Unnest {
    column: usize,
    width: usize,
    keys: Vec<String>,
}

impl Step for Unnest {
    fn apply(&self, row: &mut Row, parent: &mut Row, visit: Visit) -> Result<bool, Problem> {
        row.fit(self.width);
        let json = as_json(row.cell(self.column)).into_owned();
        let objects = objects(&json).unwrap_or_else(|error| {
            row.fault.get_or_insert(format!("a list of objects cannot be read: {error}"));
            Vec::new()
        });
        if objects.is_empty() {
            row.resize(self.width + self.keys.len());
            return visit(row);
        }
        // Without the list, so that a long one is not copied for each of its elements.
        parent.start(row.line, if objects.len() == 1 { row.written() } else { "" });
        for column in 0..self.width {
            if row.mentions(column) && column != self.column {
                parent.push(row.cell(column))
            } else {
                parent.push_absent()
            }
        }
        (parent.fault, parent.part) = (row.fault.take(), row.part.take());
        for (index, object) in objects.into_iter().enumerate() {
            row.copy_from(parent);
            row.element = index.try_into().unwrap_or(u16::MAX);
            let leaves = leaves(object).unwrap_or_else(|fault| {
                row.fault.get_or_insert(fault);
                Vec::new()
            });
            for key in &self.keys {
                match leaves.iter().find(|(name, _)| name == key) {
                    Some((_, value)) => push_written(row, value),
                    None => row.push_absent(),
                }
            }
            if !visit(row)? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// The table with a further column that has the first of these columns' cells that is not missing.
pub(crate) fn coalesce(table: &Table, columns: Vec<usize>) -> Result<Table, Problem> {
    let name = columns.iter().map(|&column| table.names[column].as_str()).collect::<Vec<_>>().join(" or ");
    reshaped(table, [&table.names[..], &[name]].concat(), Coalesce { width: table.names.len(), columns })
}

struct Coalesce {
    width: usize,
    columns: Vec<usize>,
}

impl Step for Coalesce {
    fn apply(&self, row: &mut Row, _: &mut Row, visit: Visit) -> Result<bool, Problem> {
        row.fit(self.width);
        let cell = self.columns.iter().map(|&column| row.cell(column)).find(|cell| !is_missing(cell));
        row.push(&cell.map(String::from).unwrap_or_default());
        visit(row)
    }
}

/// The table with the empty cells of `columns` filled from the first of the adjacent rows that have the same `group`.
/// A row in which all of these are empty, `group` too, continues the group above it.
pub(crate) fn inherit(table: &Table, group: usize, columns: Vec<usize>) -> Result<Table, Problem> {
    reshaped(table, table.names.clone(), Inherit { width: table.names.len(), group, columns })
}

struct Inherit {
    width: usize,
    group: usize,
    columns: Vec<usize>,
}

impl Step for Inherit {
    fn apply(&self, row: &mut Row, first: &mut Row, visit: Visit) -> Result<bool, Problem> {
        row.fit(self.width);
        let continues = match row.cell(self.group) {
            "" => self.columns.iter().all(|&column| row.cell(column).is_empty()),
            group => group == first.cell(self.group),
        };
        if !continues {
            first.copy_from(row);
        }
        for &column in self.columns.iter().chain([&self.group]) {
            if row.cell(column).is_empty() {
                row.set(column, first.cell(column));
            }
        }
        visit(row)
    }
}

/// The table with `column` and all cells after it, however many, as one list.
pub(crate) fn gather(table: &Table, column: usize) -> Result<Table, Problem> {
    let names = [&table.names[..column], &[format!("{}..", column + 1)]].concat();
    reshaped(table, names, Gather(column))
}

struct Gather(usize);

impl Step for Gather {
    fn apply(&self, row: &mut Row, _: &mut Row, visit: Visit) -> Result<bool, Problem> {
        let list: serde_json::Value = row.cells().skip(self.0).filter(|cell| !is_missing(cell)).collect();
        row.resize(self.0);
        row.push(&list.to_string());
        visit(row)
    }
}
