//! Rows of a catalogue. Every column but the id becomes a field, of one type for the whole column.

use std::borrow::Cow;

use serde_json::Value;

use super::catalogue::CatalogueIds;
use super::cells::list;
use super::cells::time::{Times, is_date};
use super::columns::Columns;
use super::entry::{Entry, Sink};
use super::error::Problem;
use super::mapping::Names;
use super::names::{rank_path, simplified};
use super::options::ReadOptions;
use super::reading::{Pass, Reading};
use super::role::Role;
use crate::rules::flag::{mirror_hidden, parse_boolean, parse_flag};
use crate::rules::is_missing;
use crate::rules::number::Numbers;
use crate::rules::time::month;
use crate::{Fields, Item};

/// Columns with these names hold lists even where no cell has two values.
const LIST_NAMES: [&str; 6] = ["tags", "genres", "categories", "keywords", "labels", "attributes"];
/// The statuses of items that a shop does not show.
const OFF_SALE: [&str; 8] =
    ["draft", "hidden", "private", "archived", "deleted", "disabled", "inactive", "discontinued"];

pub(crate) fn read(columns: &Columns, options: &ReadOptions, sink: Sink) -> Result<Reading, Problem> {
    let table = &columns.table;
    let ids = columns.require_ids(Role::Id)?;
    let fields = fields(columns, options)?;
    let title = columns.get(Role::Title);
    let hiding: Vec<(usize, &Names)> =
        columns.mapping.hide.iter().filter_map(|(name, values)| Some((table.find(name)?, values))).collect();
    let mut catalogue = CatalogueIds::default();
    let mut reading = Reading::of(columns, sink, |row, emit| {
        table.check(row, table.names.len().min(2).max(ids.column + 1))?;
        if columns.has_rows_without_items() && row.cell(ids.column).is_empty() {
            return Err(Pass::Ignored);
        }
        let id = ids.required(row.cell(ids.column))?.into_owned();
        // The sums that a spreadsheet has below its table.
        if id.eq_ignore_ascii_case("total") && title.is_some_and(|title| row.cell(title).is_empty()) {
            return Err(Pass::Ignored);
        }
        let mut values = Fields::new();
        for field in fields.iter().filter(|field| row.mentions(field.column)) {
            field.add_to(&mut values, row.cell(field.column));
        }
        if !hiding.is_empty() {
            values
                .insert("hidden".to_owned(), hiding.iter().any(|(column, hides)| hides.has(row.cell(*column))).into());
        }
        mirror_hidden(&mut values);
        catalogue.insert(&id);
        emit(Entry::Item(Item { id, fields: values }))
    })?;
    reading.warnings.extend(unheeded_switch(columns));
    for field in fields {
        reading.columns[field.column].field = Some((field.name, field.kind.name()));
    }
    Ok(Reading { catalogue, ..reading })
}

/// A warning, if a column such as `active` seems to switch items off. Only `hidden` does, unless a mapping says so.
fn unheeded_switch(columns: &Columns) -> Option<String> {
    let table = &columns.table;
    let has_hidden = table.names.iter().any(|name| simplified(name).ends_with("hidden"));
    // A table of users' attributes is read as a catalogue too.
    let has_users = columns.get(Role::Id).is_some_and(|id| rank_path(Role::User, &table.names[id]).is_some());
    columns.free().filter(|_| columns.mapping.hide.is_empty() && !has_hidden && !has_users).find_map(|column| {
        let name = &table.names[column];
        let bare = simplified(name);
        let is_off = |cell: &&str| match bare.strip_prefix("is").unwrap_or(&bare) {
            "active" | "enabled" | "visible" | "published" | "available" => parse_flag(cell) == Some(false),
            "deleted" | "archived" | "disabled" | "discontinued" => parse_flag(cell) == Some(true),
            "status" | "visibility" => OFF_SALE.contains(&cell.to_lowercase().as_str()),
            _ => false,
        };
        let off = table.sample(column).find(is_off)?;
        Some(format!(
            "items whose {name} is {off} will be recommended; hide = {{ {name:?} = {off:?} }} in a mapping hides them"
        ))
    })
}

#[derive(Clone, Copy)]
enum Kind {
    Text,
    Number,
    Boolean,
    /// Written in ISO 8601 whatever its spelling, so that filters can compare it.
    Date(Times),
    /// A list of texts, with this character between them unless it is in brackets.
    Tags(char),
    /// A list of numbers, likewise.
    Vector(char),
    /// A list of objects with a `name` and a `value`, each of which is a field of its own.
    Pairs,
}

impl Kind {
    fn name(self) -> &'static str {
        match self {
            Self::Text => "text",
            Self::Number => "number",
            Self::Boolean => "boolean",
            Self::Date(_) => "date",
            Self::Tags(_) => "list",
            Self::Vector(_) => "vector",
            Self::Pairs => "names and values",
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
    fn add_to(&self, fields: &mut Fields, cell: &str) {
        let is_absent = if self.name == "title" { cell.is_empty() } else { is_missing(cell) };
        let typed = match self.kind {
            Kind::Pairs => return fields.extend(pairs(cell).into_iter().flatten()),
            _ if is_absent => Some(Value::Null),
            Kind::Text => None,
            Kind::Number => self.numbers.parse(cell).map(json_number),
            Kind::Boolean => parse_boolean(cell).map(Value::from),
            Kind::Date(times) => iso_date(cell, times).map(Value::from),
            Kind::Tags(separator) => Some(list::labels(cell, separator).into()),
            Kind::Vector(separator) => vector(cell, separator).map(Value::from),
        };
        fields.insert(self.name.clone(), typed.unwrap_or_else(|| cell.into()));
    }
}

fn is_iso(cell: &str) -> bool {
    matches!(cell.as_bytes(), [_, _, _, _, b'-', _, _, b'-', _, _, ..])
}

/// A month such as `March 2024` as its first day, and any other cell as it is.
fn with_day(cell: &str) -> Cow<'_, str> {
    match cell.split_once(' ') {
        Some((name, year)) if year.len() == 4 && name.len() < 10 && month(name).is_some() => format!("1 {cell}").into(),
        _ => cell.into(),
    }
}

fn iso_date(cell: &str, times: Times) -> Option<String> {
    let cell = &with_day(cell);
    let time = jiff::Timestamp::from_millisecond(times.parse(cell).filter(|_| !is_iso(cell) && is_date(cell))?).ok()?;
    Some(if cell.contains(':') { time.to_string() } else { time.strftime("%F").to_string() })
}

fn pairs(cell: &str) -> Option<Fields> {
    #[derive(serde::Deserialize)]
    struct Pair {
        #[serde(alias = "key", alias = "attribute_code")]
        name: String,
        value: Value,
    }
    let pairs: Vec<Pair> = serde_json::from_str(&list::as_json(cell)).ok()?;
    let plain = pairs.into_iter().filter(|pair| pair.name != "item" && !pair.value.is_object());
    Some(plain.map(|pair| (pair.name, pair.value)).collect())
}

fn json_number(number: f64) -> Value {
    if number == number as i64 as f64 { (number as i64).into() } else { number.into() }
}

fn vector(cell: &str, separator: char) -> Option<Vec<f64>> {
    list::labels(cell, separator).iter().map(|value| Numbers::PLAIN.parse(value)).collect()
}

/// Reads the whole file to type its columns.
fn fields(columns: &Columns, options: &ReadOptions) -> Result<Vec<Field>, Problem> {
    let table = &columns.table;
    // A column with no name in a header is a data frame's index.
    let kept = columns.free().filter(|&column| table.is_named(column) || !table.has_header);
    let mut tallies: Vec<_> = kept.map(|column| (column, table.numbers(column), Tally::default())).collect();
    table.format.scan(&mut |row| {
        if columns.keeps(row) {
            tallies.iter_mut().for_each(|(column, numbers, tally)| tally.add(row.cell(*column), *numbers));
        }
        Ok(true)
    })?;

    let title = |column| Field { column, name: "title".to_owned(), kind: Kind::Text, numbers: Numbers::PLAIN };
    let mut fields = Vec::from_iter(columns.get(Role::Title).map(title));
    for (column, numbers, tally) in
        tallies.into_iter().filter(|(column, _, tally)| tally.cells > 0 || table.is_named(*column))
    {
        let written = table.names[column].as_str();
        let kind = match columns.mapping.separator(written) {
            Some(separator)
                if table.nearly_all(column, |cell| {
                    vector(cell, separator).is_some_and(|vector| vector.iter().any(|value| value.fract() != 0.0))
                }) =>
            {
                Kind::Vector(separator)
            }
            Some(separator) => Kind::Tags(separator),
            None if tally.has_dates(written) => Kind::Date(Times::of(table, column, options.date_order)?),
            None => tally.kind(&simplified(written)),
        };
        let bare = columns.mapping.suffixes.iter().find_map(|suffix| written.strip_suffix(suffix)).unwrap_or(written);
        let name = if !table.has_header && matches!(kind, Kind::Tags(_)) { "tags" } else { bare };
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
    dates: u64,
    /// Those of the dates that have only digits and no whole year, as sizes and versions do too.
    short_dates: u64,
    pairs: u64,
    bracketed: u64,
    piped: u64,
    commas: u64,
    semicolons: u64,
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
        // Parsing every text as a date would be slow, so the search stops once most are not.
        if self.dates * 2 + 20 > self.cells && is_date(&with_day(cell)) {
            self.dates += 1;
            self.short_dates += u64::from(
                cell.len() <= 8
                    && !cell.contains(char::is_alphabetic)
                    && cell.split(['/', '.', '-']).all(|part| part.len() < 4),
            );
        }
        self.pairs += u64::from(list::has_objects(cell) && pairs(cell).is_some());
        self.bracketed += u64::from(list::is_bracketed(cell));
        self.piped += u64::from(cell.contains('|'));
        self.commas += u64::from(cell.contains(','));
        self.semicolons += u64::from(cell.contains(';'));
        if let Some(vector) = (list::is_bracketed(cell) || cell.contains('|')).then(|| vector(cell, '|')).flatten() {
            self.vectors +=
                u64::from(vector.len() > 1 && *self.vector_length.get_or_insert(vector.len()) == vector.len());
        }
    }

    fn has_dates(&self, name: &str) -> bool {
        let is_named = ["date", "time", "releas", "publish", "creat", "add", "updat", "launch"]
            .iter()
            .any(|word| name.to_lowercase().contains(word));
        self.dates * 2 > self.cells && (is_named || self.short_dates < self.dates)
    }

    fn kind(&self, name: &str) -> Kind {
        let most = |count: u64| count * 2 > self.cells;
        let is_list_name = LIST_NAMES.contains(&name) || name == "genre" && self.commas + self.semicolons > 0;
        // One `|` in a thousand descriptions is punctuation.
        let is_piped = self.piped * 20 > self.cells && !name.contains("description") && name != "body";
        if most(self.pairs) {
            Kind::Pairs
        } else if self.vectors * 10 > self.cells * 9 && !is_list_name {
            Kind::Vector('|')
        } else if is_list_name && self.bracketed + self.piped == 0 {
            Kind::Tags(if self.semicolons > self.commas { ';' } else { ',' })
        } else if most(self.bracketed) || is_piped || is_list_name {
            Kind::Tags('|')
        } else if most(self.numbers) && self.codes == 0 {
            Kind::Number
        } else if most(self.booleans) {
            Kind::Boolean
        } else {
            Kind::Text
        }
    }
}
