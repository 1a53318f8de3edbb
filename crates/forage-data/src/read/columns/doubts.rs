//! Judges a column of ids by the log that it would give.

use foldhash::{HashMap, HashSet};

use crate::read::cells::list::{has_objects, is_bracketed};
use crate::read::cells::time::is_date;
use crate::read::error::Problem;
use crate::read::table::Table;
use crate::rules::{is_missing, parse_id};

/// With fewer rows than this, nothing follows from how their ids repeat.
const FEW_ROWS: usize = 3;
/// With this many, it is no chance that they never do.
const MANY_ROWS: usize = 20;
/// A column such as `app_id` with no more values than this names platforms or shops.
const FEW_WORDS: usize = 3;
/// How far a file is searched for an id that repeats.
const ROWS_SEARCHED: usize = 100_000;

/// A reason to think that a column does not hold ids. It completes a sentence that starts with the column.
#[derive(Clone, Copy, PartialEq, strum::Display)]
pub(crate) enum Doubt {
    #[strum(to_string = "holds objects")]
    Objects,
    #[strum(to_string = "holds decimals")]
    Decimals,
    #[strum(to_string = "holds dates")]
    Dates,
    #[strum(to_string = "has the same value in every row")]
    Constant,
    #[strum(to_string = "has only a few words for values")]
    FewWords,
    #[strum(to_string = "counts 1, 2, 3 again and again, as the lines of orders do")]
    LineNumbers,
    #[strum(to_string = "numbers the rows")]
    RowNumbers,
    #[strum(to_string = "has a new value in every row")]
    Unique,
}

/// `orders` is the column of order numbers, if the table has one.
pub(crate) fn about(table: &Table, column: usize, orders: Option<usize>) -> Result<Option<Doubt>, Problem> {
    let is_decimal = |cell: &str| cell.contains('.') && cell.parse::<f64>().is_ok_and(|number| number.fract() != 0.0);
    let (rows, distinct) = (table.sample(column).count(), table.distinct(column));
    let whole = |cell| parse_id(cell).ok()??.parse::<i64>().ok();
    let numbers: Vec<i64> = table.sample(column).map(whole).collect::<Option<_>>().unwrap_or_default();
    Ok(if table.mostly(column, has_objects) {
        Some(Doubt::Objects)
    } else if table.mostly(column, is_decimal) {
        Some(Doubt::Decimals)
    } else if table.nearly_all(column, is_date) {
        Some(Doubt::Dates)
    } else if rows < FEW_ROWS || table.mostly(column, is_bracketed) {
        None
    } else if distinct == 1 {
        // A log that is sorted by item starts in the same way.
        (!any_cell(table, column, usize::MAX, |seen, _| seen.len() > 1)?).then_some(Doubt::Constant)
    } else if are_line_numbers(&numbers) || orders.is_some_and(|orders| numbers_each_order(table, column, orders)) {
        Some(Doubt::LineNumbers)
    } else if distinct * 2 <= rows
        && !table.sample(column).any(|cell| cell.contains(|c: char| c.is_ascii_digit()))
        && !any_cell(table, column, ROWS_SEARCHED, |seen, _| seen.len() > FEW_WORDS)?
    {
        Some(Doubt::FewWords)
    } else if distinct < rows || any_cell(table, column, ROWS_SEARCHED, |_, is_new| !is_new)? {
        None
    } else if numbers.len() > FEW_ROWS && numbers.is_sorted() {
        Some(Doubt::RowNumbers)
    } else {
        (rows >= MANY_ROWS).then_some(Doubt::Unique)
    })
}

/// Whether, within `limit` rows, the set of the column's values and the newness of the latest pass a test.
fn any_cell(
    table: &Table,
    column: usize,
    limit: usize,
    test: fn(&HashSet<String>, bool) -> bool,
) -> Result<bool, Problem> {
    let (mut seen, mut rows, mut is_found) = (HashSet::default(), 0, false);
    table.format.scan(&mut |row| {
        rows += 1;
        if !is_missing(row.cell(column)) {
            let is_new = seen.insert(row.cell(column).to_owned());
            is_found = test(&seen, is_new);
        }
        Ok(!is_found && rows < limit)
    })?;
    Ok(is_found)
}

/// Runs such as 1, 2, 1, 1, 2, 3, which may also count from 0 or in tens.
fn are_line_numbers(numbers: &[i64]) -> bool {
    let Some(&first @ (0 | 1 | 10)) = numbers.first() else { return false };
    let follows = |pair: &[i64]| pair[1] == first || pair[1].checked_sub(pair[0]) == Some(first.max(1));
    numbers[1..].contains(&first) && numbers.windows(2).all(follows)
}

/// The same, where the rows of an order are not together or not sorted.
fn numbers_each_order(table: &Table, column: usize, orders: usize) -> bool {
    let mut lines = HashMap::<&str, Vec<i64>>::default();
    for row in &table.rows {
        lines.entry(row.cell(orders)).or_default().push(row.cell(column).parse().unwrap_or(-1));
    }
    let counts_up = |numbers: &&Vec<i64>| {
        [1, 10].iter().any(|step| (1..=numbers.len() as i64).all(|line| numbers.contains(&(line * step))))
    };
    lines.len() >= FEW_ROWS && lines.values().filter(counts_up).count() * 5 > lines.len() * 4
}
