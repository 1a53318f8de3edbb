//! What kind of event a row is, by its type and its status.

use foldhash::HashMap;

use crate::read::cells::ids::Ids;
use crate::read::cells::time::looks_like_time;
use crate::read::cells::{self, Amounts};
use crate::read::columns::Columns;
use crate::read::format::row::Row;
use crate::read::names::{names_money, names_returned_units};
use crate::read::reading::Reading;
use crate::read::role::Role;
use crate::read::table::Table;
use crate::rules::{excerpt, is_missing, parse_flag};
use crate::{DEFAULT_KIND, EventRules, Meaning};

/// How many different types and statuses are remembered, with their meanings.
const REMEMBERED: usize = 4096;
/// How many unknown types are listed for the user.
const LISTED: usize = 10;

/// A row's type in lower case, and what it means.
pub(crate) struct Kind<'a> {
    pub name: &'a str,
    pub meaning: Meaning,
}

struct Tally {
    name: String,
    meaning: Meaning,
    rows: u64,
}

/// How a column says that a row's deed does not stand.
#[derive(Clone, Copy)]
enum Status {
    /// By a word such as `refunded`.
    Words,
    /// By a flag or a date, in a column such as `is_returned` or `cancelled_at`.
    WhenSet(Meaning),
    /// By counting as many units returned as the row's quantity.
    ReturnedUnits(Amounts),
    /// By a negative total.
    Money(Amounts),
}

impl Status {
    fn of(table: &Table, column: usize) -> Self {
        let (name, amounts) =
            (&table.names[column], Amounts { column, role: Role::Status, numbers: table.numbers(column) });
        match Meaning::of_status_column(name) {
            Some(meaning) => Self::WhenSet(meaning),
            None if names_returned_units(name) => Self::ReturnedUnits(amounts),
            None if names_money(name) => Self::Money(amounts),
            None => Self::Words,
        }
    }
}

pub(crate) struct Types {
    rules: EventRules,
    column: Option<Ids>,
    /// The first is the type of a row that names none.
    seen: Vec<Tally>,
    /// Each type's place in `seen`, by its spelling in the file.
    places: HashMap<String, usize>,
    status_columns: Vec<(usize, Status)>,
    quantity: Option<Amounts>,
    statuses: HashMap<String, Option<Meaning>>,
    undone_rows: u64,
}

impl Types {
    pub fn new(columns: &Columns, rules: EventRules) -> Self {
        let default = columns.mapping.default_type.as_deref().unwrap_or(DEFAULT_KIND).to_ascii_lowercase();
        Self {
            column: columns.ids(Role::Type),
            seen: vec![Tally { meaning: rules.meaning(&default), name: default, rows: 0 }],
            places: HashMap::default(),
            rules,
            status_columns: columns
                .all(Role::Status)
                .map(|column| (column, Status::of(&columns.table, column)))
                .collect(),
            quantity: columns.numbers(Role::Quantity),
            statuses: HashMap::default(),
            undone_rows: 0,
        }
    }

    #[inline]
    pub fn of(&mut self, row: &Row) -> Result<Kind<'_>, String> {
        if !self.status_columns.is_empty()
            && let Some(meaning) = self.status(row)
        {
            self.undone_rows += 1;
            return Ok(Kind { name: if meaning == Meaning::Undo { "refund" } else { "dislike" }, meaning });
        }
        let cell = self.column.map_or("", |ids| row.cell(ids.column));
        let known = if cell.is_empty() { Some(0) } else { self.places.get(cell).copied() };
        let place = known.map_or_else(|| self.add(cell), Ok)?;
        let tally = &mut self.seen[place];
        tally.rows += 1;
        Ok(Kind { name: &tally.name, meaning: tally.meaning })
    }

    /// Judges a type that is new, and gives its place in `seen`.
    #[cold]
    fn add(&mut self, cell: &str) -> Result<usize, String> {
        let Some(name) = self.column.map_or(Ok(None), |ids| ids.optional(cell))? else { return Ok(0) };
        self.seen.truncate(REMEMBERED);
        let (name, place) = (name.to_ascii_lowercase(), self.seen.len());
        self.seen.push(Tally { meaning: self.rules.meaning(&name), name, rows: 0 });
        if place < REMEMBERED {
            self.places.insert(cell.to_owned(), place);
        }
        Ok(place)
    }

    /// What the row's status makes of it, if it overrules the type.
    fn status(&mut self, row: &Row) -> Option<Meaning> {
        let number = |amounts| cells::number(row, amounts).ok().flatten();
        self.status_columns.iter().find_map(|&(column, status)| match (row.cell(column), status) {
            (cell, _) if is_missing(cell) => None,
            (cell, Status::WhenSet(meaning)) => {
                parse_flag(cell).unwrap_or_else(|| looks_like_time(cell)).then_some(meaning)
            }
            (_, Status::ReturnedUnits(units)) => {
                (number(Some(units))?.abs() >= number(self.quantity).unwrap_or(1.0)).then_some(Meaning::Undo)
            }
            (_, Status::Money(total)) => (number(Some(total))? < 0.0).then_some(Meaning::Undo),
            (cell, Status::Words) => self.statuses.get(cell).copied().unwrap_or_else(|| {
                let meaning = Meaning::of_status(cell);
                if self.statuses.len() < REMEMBERED {
                    self.statuses.insert(cell.to_owned(), meaning);
                }
                meaning
            }),
        })
    }

    pub fn report(&self, reading: &mut Reading) {
        if self.undone_rows > 0 {
            reading.notes.push(format!(
                "rows that are not likes because of their status, such as refunds: {}",
                self.undone_rows
            ));
        }
        let mut unknown: Vec<_> = self.seen.iter().filter(|tally| !self.rules.is_known(&tally.name)).collect();
        unknown.sort_by_key(|tally| std::cmp::Reverse(tally.rows));
        let taken =
            |tally: &&Tally| format!("{} taken as {} (rows: {})", excerpt(&tally.name), tally.meaning, tally.rows);
        let mut listed: Vec<_> = unknown.iter().take(LISTED).map(taken).collect();
        listed.extend((unknown.len() > LISTED).then(|| format!("and {} more", unknown.len() - LISTED)));
        if !listed.is_empty() {
            reading.warnings.push(format!(
                "unknown types: {}; correct one with --type NAME=like (or dislike, undo, impression, nothing)",
                listed.join(", ")
            ));
        }
    }
}
