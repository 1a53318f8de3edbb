//! Rows of a catalogue. Every column but the id becomes a field, of one type for the whole column.

use serde_json::Value;

use super::columns::Columns;
use super::entry::{Entry, Sink};
use super::error::Problem;
use super::list;
use super::options::ReadOptions;
use super::reading::{Pass, Reading};
use super::role::{Content, Role, simplified};
use super::table::Table;
use crate::Item;
use crate::rules::flag::{mirror_hidden, parse_boolean};
use crate::rules::is_missing;
use crate::rules::number::Numbers;

pub(super) fn read(table: &Table, options: &ReadOptions, sink: Sink) -> Result<Reading, Problem> {
    let columns = Columns::find(table, Content::Items, options)?;
    let ids = columns.require_ids(Role::Id)?;
    let fields = fields(&columns)?;
    let title = columns.get(Role::Title);
    let mut reading = Reading::of(&columns, sink, |row, emit| {
        table.check(row, table.names.len().min(2).max(ids.column + 1))?;
        let id = ids.required(row.cell(ids.column))?.into_owned();
        // The sums that a spreadsheet has below its table.
        if id.eq_ignore_ascii_case("total") && title.is_some_and(|title| row.cell(title).is_empty()) {
            return Err(Pass::Ignored);
        }
        let mut fields = fields
            .iter()
            .filter(|field| row.mentions(field.column))
            .map(|field| (field.name.clone(), field.value(row.cell(field.column))))
            .collect();
        mirror_hidden(&mut fields);
        emit(Entry::Item(Item { id, fields }))
    })?;
    for field in fields {
        reading.columns[field.column].field = Some((field.name, field.kind.name()));
    }
    Ok(reading)
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Text,
    Number,
    Boolean,
    Tags,
    /// With commas between them.
    CommaTags,
    Vector,
}

impl Kind {
    fn name(self) -> &'static str {
        match self {
            Self::Text => "text",
            Self::Number => "number",
            Self::Boolean => "boolean",
            Self::Tags | Self::CommaTags => "list",
            Self::Vector => "vector",
        }
    }
}

struct Field {
    column: usize,
    name: String,
    kind: Kind,
    numbers: Numbers,
}

impl Field {
    /// A cell that does not fit its column's type stays text.
    fn value(&self, cell: &str) -> Value {
        let is_absent = if self.name == "title" { cell.is_empty() } else { is_missing(cell) };
        let typed = match self.kind {
            _ if is_absent => Some(Value::Null),
            Kind::Text => None,
            Kind::Number => self.numbers.parse(cell).map(json_number),
            Kind::Boolean => parse_boolean(cell).map(Value::from),
            Kind::Tags => Some(list::split(cell).into()),
            Kind::CommaTags => Some(list::split_at(cell, ',').into()),
            Kind::Vector => vector(cell).map(Value::from),
        };
        typed.unwrap_or_else(|| cell.into())
    }
}

fn json_number(number: f64) -> Value {
    if number == number as i64 as f64 { (number as i64).into() } else { number.into() }
}

fn vector(cell: &str) -> Option<Vec<f64>> {
    list::split(cell).iter().map(|value| Numbers::PLAIN.parse(value)).collect()
}

/// Reads the whole file to type its columns.
fn fields(columns: &Columns) -> Result<Vec<Field>, Problem> {
    let table = columns.table;
    // A column with no name in a header is a data frame's index.
    let kept = columns.free().filter(|&column| table.is_named(column) || !table.has_header);
    let mut tallies: Vec<_> = kept.map(|column| (column, table.numbers(column), Tally::default())).collect();
    table.format.scan(&mut |row| {
        tallies.iter_mut().for_each(|(column, numbers, tally)| tally.add(row.cell(*column), *numbers));
        Ok(true)
    })?;

    let title = |column| Field { column, name: "title".to_owned(), kind: Kind::Text, numbers: Numbers::PLAIN };
    let mut fields = Vec::from_iter(columns.get(Role::Title).map(title));
    for (column, numbers, tally) in
        tallies.into_iter().filter(|(column, _, tally)| tally.cells > 0 || table.is_named(*column))
    {
        let kind = tally.kind(&simplified(&table.names[column]));
        let name = if !table.has_header && kind == Kind::Tags { "tags" } else { &table.names[column] };
        let is_taken = name == "item" || fields.iter().any(|field| field.name == name);
        let name = if is_taken { format!("{name}_{}", column + 1) } else { name.to_owned() };
        fields.push(Field { column, name, kind, numbers });
    }
    Ok(fields)
}

/// What a column's cells look like.
#[derive(Default)]
struct Tally {
    cells: u64,
    numbers: u64,
    /// Digits that would change as a number: those with a leading zero, and very long ones.
    codes: u64,
    booleans: u64,
    bracketed: u64,
    piped: u64,
    vectors: u64,
    vector_length: Option<usize>,
}

impl Tally {
    fn add(&mut self, cell: &str, numbers: Numbers) {
        if is_missing(cell) {
            return;
        }
        self.cells += 1;
        let is_digits = cell.bytes().all(|byte| byte.is_ascii_digit());
        self.codes += u64::from(is_digits && (cell.len() > 15 || cell.len() > 1 && cell.starts_with('0')));
        self.numbers += u64::from(numbers.parse(cell).is_some());
        self.booleans += u64::from(parse_boolean(cell).is_some());
        self.bracketed += u64::from(list::is_bracketed(cell));
        self.piped += u64::from(cell.contains('|'));
        if let Some(vector) = (list::is_bracketed(cell) || cell.contains('|')).then(|| vector(cell)).flatten() {
            self.vectors +=
                u64::from(vector.len() > 1 && *self.vector_length.get_or_insert(vector.len()) == vector.len());
        }
    }

    fn kind(&self, name: &str) -> Kind {
        let most = |count: u64| count * 2 > self.cells;
        let is_list_name = matches!(name, "tags" | "genres" | "categories" | "keywords" | "labels" | "attributes");
        // One `|` in a thousand descriptions is punctuation.
        let is_piped = self.piped * 20 > self.cells && name != "description";
        if self.vectors * 10 > self.cells * 9 && !is_list_name {
            Kind::Vector
        } else if is_list_name && self.bracketed + self.piped == 0 {
            Kind::CommaTags
        } else if most(self.bracketed) || is_piped || is_list_name {
            Kind::Tags
        } else if most(self.numbers) && self.codes == 0 {
            Kind::Number
        } else if most(self.booleans) {
            Kind::Boolean
        } else {
            Kind::Text
        }
    }
}
