//! Finds columns that tell likes from refunds and dislikes, whatever they are called.

use crate::read::columns::assignment::Columns;
use crate::read::error::Problem;
use crate::read::format::row::Row;
use crate::read::names::{names_a_verdict, names_money, simplified};
use crate::read::role::Role;
use crate::read::table::Table;
use crate::rules::parse_flag;
use crate::{EventRules, Meaning};

/// A column that holds types or refunds must not go unused because of its name, or they would all be likes.
pub(super) fn take_unnamed(columns: &mut Columns, rules: &EventRules) -> Result<(), Problem> {
    let has_few_values = |table: &Table, column| table.distinct(column) <= 20;
    columns.guess(Role::Type, |table, column| {
        has_few_values(table, column)
            && table.distinct(column) > 1
            && table.mostly(column, |kind| rules.is_known(kind))
            && table.nearly_all(column, |kind| rules.is_known(kind) || rules.meaning(kind) != Meaning::View)
    });
    if [Role::Type, Role::Quantity, Role::Value, Role::Rating].iter().all(|&role| columns.get(role).is_none()) {
        columns.guess(Role::Status, |table, column| {
            let is_negative = |cell: &str| table.numbers(column).parse(cell).is_some_and(|total| total < 0.0);
            names_money(&table.names[column])
                && table.sample(column).filter(|cell| cell.contains(['-', '('])).any(is_negative)
                && !table.mostly(column, |cell| cell.contains('-'))
        });
    }
    take_verdict(columns);
    let table = &columns.table;
    let sign = |column| {
        let means = |word: &str, meaning| rules.is_known(word) && rules.meaning(word) == meaning;
        // Such as `Returned to seller`, but not `Return of the King` or a sentence.
        let is_phrase = |cell: &str| {
            let mut words = cell.split([' ', '_', '-']);
            words.clone().count() <= 4 && words.any(|word| word.ends_with("ed") && means(word, Meaning::Undo))
        };
        let is_sign = |cell: &&str| {
            means(cell, Meaning::Undo)
                || means(cell, Meaning::Dislike)
                || is_phrase(cell) && Meaning::of_status(cell).is_some()
        };
        Some((column, table.sample(column).find(is_sign)?))
    };
    // A second name for the type, as Segment's `event_text` is, says nothing new.
    let is_told = |column: usize, word: &str| {
        let says_so = |row: &Row, told| matches!(rules.meaning(row.cell(told)), Meaning::Undo | Meaning::Dislike);
        let mut rows = table.rows.iter().filter(|row| row.cell(column) == word);
        rows.all(|row| columns.all(Role::Type).chain(columns.all(Role::Status)).any(|told| says_so(row, told)))
    };
    let is_settled =
        columns.known.is_some() || columns.chosen.contains(&Role::Status) || columns.get(Role::Liked).is_some();
    let mut signs = columns.free().filter(|&column| !is_settled && has_few_values(table, column)).filter_map(sign);
    match signs.find(|&(column, word)| !is_told(column, word)) {
        Some((column, word)) => Err(Problem::Doubt {
            doubt: format!(
                "the column {:?} has values such as {word:?}, but is not used, so those rows would be likes",
                table.names[column]
            ),
            remedy: "name it with --column status=NAME or --column type=NAME, or leave it out with --column status="
                .to_owned(),
        }),
        None => Ok(()),
    }
}

/// Among reviews, `is_recommended` says whether the user liked the item. Elsewhere it may not, so the user is told.
fn take_verdict(columns: &mut Columns) {
    let table = &columns.table;
    let is_verdict = |&column: &usize| {
        names_a_verdict(&table.names[column]) && table.nearly_all(column, |cell| parse_flag(cell).is_some())
    };
    let is_unjudged = columns.is_open(Role::Liked) && columns.get(Role::Rating).is_none();
    let Some(column) = columns.free().find(is_verdict).filter(|_| is_unjudged) else { return };
    let is_of_review =
        |name: &String| ["review", "helpful", "funny"].iter().any(|word| simplified(name).contains(word));
    if table.names.iter().any(is_of_review) {
        columns.assign(Role::Liked, column);
    } else {
        let name = &table.names[column];
        columns.warnings.push(format!(
            "the column {name:?} is not used; if it says whether the user liked the item, add --column liked={name}"
        ));
    }
}
