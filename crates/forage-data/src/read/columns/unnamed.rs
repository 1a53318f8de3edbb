//! Gives roles to the columns of a table without a header, by their places and their cells.

use super::assignment::Columns;
use super::doubts::{self, Doubt};
use crate::read::cells::list::labelled;
use crate::read::cells::time::{is_date, is_recent_epoch, looks_like_time};
use crate::read::error::Problem;
use crate::read::format::row::commonest_width;
use crate::read::options::ReadOptions;
use crate::read::role::{Content, Role};
use crate::read::table::Table;
use crate::rules::number::{Numbers, is_number};
use crate::rules::time::parse_clock;
use crate::{EventRules, Meaning};

/// A column with more different words than this holds names, and not types.
const MOST_TYPES: usize = 20;

pub(super) fn assign(columns: &mut Columns, options: &ReadOptions) -> Result<(), Problem> {
    match columns.content {
        Content::Events => return events(columns, options),
        Content::Items => {
            columns.guess(Role::Id, |_, _| true);
            let is_text = |table: &Table, column| {
                table.mostly(column, |cell| !is_number(cell)) && !table.mostly(column, |cell| cell.contains('|'))
            };
            // A category repeats, and titles seldom do.
            columns.guess(Role::Title, |table, column| {
                is_text(table, column) && table.distinct(column) * 4 > table.sample(column).count() * 3
            });
            columns.guess(Role::Title, is_text);
        }
        Content::Friends => {
            columns.guess(Role::Follower, |_, _| true);
            columns.guess(Role::Friend, |_, _| true);
            columns.guess(Role::Weight, |table, column| {
                table.mostly(column, |cell| is_number(cell) && !looks_like_time(cell))
            });
        }
    }
    Ok(())
}

/// User, item, then optionally a rating and a time. Dates, known types and impressions are found wherever they are.
fn events(columns: &mut Columns, options: &ReadOptions) -> Result<(), Problem> {
    let rules = options.rules();
    columns.guess(Role::Time, |table, column| table.mostly(column, is_date));
    if columns.get(Role::Time).is_some() {
        columns.guess(Role::Clock, |table, column| table.mostly(column, |cell| parse_clock(cell).is_some()));
    }
    if columns.table.names.len() > 2 {
        columns.guess(Role::Type, |table, column| table.mostly(column, |kind| rules.is_known(kind)));
    }
    columns.guess(Role::Impressions, |table, column| {
        table.nearly_all(column, |cell| cell.contains(' ') && cell.split(' ').all(|shown| labelled(shown).is_some()))
    });
    if columns.get(Role::Session).is_none() {
        columns.guess(Role::User, |_, _| true);
    }
    if columns.get(Role::Impressions).is_none() {
        // Coordinates come before the place in a log of check-ins.
        columns.guess(Role::Item, |table, column| {
            !matches!(doubts::about(table, column, None), Ok(Some(Doubt::Decimals)))
        });
        columns.guess(Role::Item, |_, _| true);
    }
    columns.guess(Role::Time, |table, column| table.mostly(column, looks_like_time));
    // Beside a type, a number may as well be a category or a price.
    let has_type = columns
        .get(Role::Type)
        .is_some_and(|column| !columns.table.sample(column).any(|kind| rules.meaning(kind) == Meaning::Rating));
    if columns.get(Role::Item) == Some(1) && !has_type {
        columns.guess(Role::Rating, |table, column| column == 2 && table.mostly(column, is_number));
    }
    let is_word =
        |cell: &str| cell.len() < 30 && cell.bytes().all(|byte| byte.is_ascii_alphabetic() || b"_-".contains(&byte));
    columns
        .guess(Role::Type, |table, column| table.nearly_all(column, is_word) && table.distinct(column) <= MOST_TYPES);
    judge_shape(columns)?;
    judge_columns(columns, &rules)
}

const NAME_THEM: &str = "say which column is which, as in --column user=2 --column item=3";
const IF_LISTS: &str =
    "if a row is a user and their items, give --column user=1 --column item=2.. and otherwise name the two columns";
const NEEDS_ROWS: &str = "Forage needs a table with a user and an item in each row";

fn ask(doubt: &str, remedy: &str) -> Result<(), Problem> {
    Err(Problem::Doubt { doubt: format!("the file has no header, and {doubt}"), remedy: remedy.to_owned() })
}

/// The column of a role that the user has not named.
fn guessed(columns: &Columns, role: Role) -> Option<usize> {
    columns.get(role).filter(|_| !columns.chosen.contains(&role))
}

/// Refuses a table that is not one row for each event.
fn judge_shape(columns: &Columns) -> Result<(), Problem> {
    let (table, rows) = (&columns.table, &columns.table.rows);
    if guessed(columns, Role::Item).is_none() {
        return Ok(());
    }
    let width = commonest_width(rows);
    let widths: foldhash::HashSet<_> = rows.iter().map(|row| row.len()).collect();
    let scales = columns.free().filter(|&column| is_scale(table, column)).count();
    let zeros = rows.iter().flat_map(|row| row.cells()).filter(|cell| cell.parse() == Ok(0.0)).count();
    let is_sparse = width > 3 && (0..width).all(|column| is_scale(table, column)) && zeros * 5 > rows.len() * width * 2;
    if rows.iter().filter(|row| has_features(row.written())).count() * 2 > rows.len() {
        ask("its rows are labels and features, as for Vowpal Wabbit or LIBSVM", NEEDS_ROWS)
    } else if widths.len() > 2 && rows.iter().filter(|row| row.len() == width).count() * 5 < rows.len() * 4 {
        ask("its rows differ in length", IF_LISTS)
    } else if columns.get(Role::Time).is_none() && (scales >= 10 || is_sparse) {
        ask("it looks like a matrix of ratings", NEEDS_ROWS)
    } else {
        Ok(())
    }
}

/// Refuses a user, item or rating that would store nonsense.
fn judge_columns(columns: &Columns, rules: &EventRules) -> Result<(), Problem> {
    let table = &columns.table;
    let has_time = columns.get(Role::Time).is_some();
    let strange_types =
        guessed(columns, Role::Type).filter(|&column| !table.sample(column).any(|kind| rules.is_known(kind)));
    // Then another column may be the user or the item.
    let has_spares = columns.free().chain(strange_types).any(|spare| table.distinct(spare) > 1)
        || guessed(columns, Role::Rating).is_some_and(|rating| !is_scale(table, rating));
    let has_lists =
        columns.get(Role::Item).is_some_and(|item| table.mostly(item, |cell| cell.contains([' ', ',', '|', '['])));
    for role in [Role::User, Role::Item] {
        let Some(column) = guessed(columns, role) else { continue };
        if !has_time && table.names.len() > 2 && table.nearly_all(column, is_recent_epoch) {
            return ask(&format!("column {} could be the time or the {role}", column + 1), NAME_THEM);
        }
        match doubts::about(table, column, None)? {
            Some(doubt @ (Doubt::Objects | Doubt::Decimals)) => return Err(columns.doubt(role, column, doubt)),
            Some(doubt @ (Doubt::Constant | Doubt::Unique)) if has_spares => {
                return Err(columns.doubt(role, column, doubt));
            }
            _ => {}
        }
    }
    if let Some(user) = guessed(columns, Role::User) {
        let (rows, users) = (table.rows.len(), table.distinct(user));
        let is_row_number = rows > 2
            && users == rows
            && (has_spares || rows >= 20 && doubts::about(table, user, None)? == Some(Doubt::RowNumbers));
        if is_row_number && !has_lists {
            let doubt = format!("column {} has a new value in every row, so it may not be the user", user + 1);
            return ask(&doubt, if has_time { NAME_THEM } else { IF_LISTS });
        } else if strange_types.is_some_and(|types| table.distinct(types) > users) {
            return ask("it would have more types of event than users", NAME_THEM);
        }
    }
    let is_rival = |column| column == 3 && is_scale(table, 3) && table.distinct(3) > 1;
    if guessed(columns, Role::Rating).is_some()
        && columns.free().any(is_rival)
        && (!is_scale(table, 2) || table.names.len() > 4)
    {
        return ask(
            "either column 3 or column 4 could be the rating",
            "choose with --column rating=3 or --column rating=4",
        );
    }
    Ok(())
}

/// Whether the column's numbers fit a scale of ratings.
fn is_scale(table: &Table, column: usize) -> bool {
    table.nearly_all(column, |cell| Numbers::PLAIN.parse(cell).is_some_and(|number| number.abs() <= 10.0))
}

/// Such as `1 |item red size:2`, `2:0.7:0.5 | red` or `1 3:1 17:0.5`.
fn has_features(line: &str) -> bool {
    let is_clock =
        |word: &str| word.len() > 3 && word.as_bytes()[word.len() - 3] == b':' && parse_clock(word).is_some();
    let is_pair = |word: &str| {
        word.split_once(':').is_some_and(|(index, value)| is_number(index) && is_number(value)) && !is_clock(word)
    };
    let has_namespace = line
        .split_once(" |")
        .is_some_and(|(_, rest)| !rest.starts_with(' ') || !rest.contains('|') && rest.trim().contains([' ', ':']));
    !line.contains([',', '\t']) && (has_namespace || line.split(' ').any(is_pair))
}
