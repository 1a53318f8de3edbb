//! Chooses the column of times.

use foldhash::{HashMap, HashSet};

use super::{Candidate, take_first, varies_within};
use crate::read::cells::time::{Times, is_date, is_recent_epoch, is_small_number, looks_like_time};
use crate::read::columns::assignment::Columns;
use crate::read::error::Problem;
use crate::read::names::{UNSURE_TIME, rank_path, simplified};
use crate::read::role::Role;
use crate::rules::is_missing;
use crate::rules::time::{compact, parse_clock};

/// Large numbers are times only under a name with one of these in it, since they could as well be ids.
const TIME_HINTS: [&str; 8] = ["time", "date", "day", "stamp", "unix", "epoch", "_at", "_ts"];
/// Dates with these in their names are about the user or the item, and not about the event.
const OTHER_DATES: [&str; 13] = [
    "birth", "dob", "releas", "publish", "signup", "regist", "join", "expir", "launch", "since", "cancel", "refund",
    "return",
];

pub(super) fn take(columns: &mut Columns, candidates: &[Candidate]) -> Result<(), Problem> {
    let table = &columns.table;
    let is_count =
        |column| table.mostly(column, is_small_number) && Times::of(table, column, None).is_ok_and(Times::is_counter);
    let Some(best) = candidates.first() else {
        let dates = unnamed_dates(columns).or_else(|| order_counts(columns));
        dates.into_iter().for_each(|column| columns.assign(Role::Time, column));
        return Ok(());
    };
    if !is_count(best.column) {
        let sound: Vec<_> = candidates
            .iter()
            .copied()
            .filter(|other| other.column == best.column || table.mostly(other.column, looks_like_time))
            .collect();
        return take_first(columns, Role::Time, &sound);
    }
    let note = format!("{} is not the time, since it would be in 1970", table.names[best.column]);
    let is_stamp = ["stamp", "ts"].iter().any(|ending| simplified(&table.names[best.column]).ends_with(ending));
    match unnamed_dates(columns) {
        None if best.rank < UNSURE_TIME && !is_stamp && !gives_order(columns, best.column) => {
            let doubt = format!("the times in {:?} would be in 1970, and may be durations", table.names[best.column]);
            let remedy = "leave them out with --column time=, or name the column if they give the order".to_owned();
            return Err(Problem::Doubt { doubt, remedy });
        }
        None if best.rank < UNSURE_TIME => columns.assign(Role::Time, best.column),
        dates => {
            columns.notes.push(note);
            dates.into_iter().for_each(|column| columns.assign(Role::Time, column));
        }
    }
    Ok(())
}

/// Whether small numbers are steps and not durations: they rise for each user, or are nearly evenly spaced.
fn gives_order(columns: &Columns, column: usize) -> bool {
    let (table, owner) = (&columns.table, columns.get(Role::User).or(columns.get(Role::Session)));
    let (mut latest, mut rises, mut steps) = (HashMap::default(), true, Vec::new());
    for row in &table.rows {
        let Ok(step) = row.cell(column).parse::<f64>() else { continue };
        rises &= latest.insert(owner.map(|owner| row.cell(owner)), step).is_none_or(|earlier| earlier <= step);
        steps.push(step);
    }
    steps.sort_by(f64::total_cmp);
    steps.dedup();
    let gaps = || steps.windows(2).map(|pair| pair[1] - pair[0]);
    let unit = gaps().fold(f64::INFINITY, f64::min);
    let is_even = gaps().sum::<f64>() <= 3.0 * unit * steps.len() as f64 && gaps().all(|gap| gap % unit == 0.0);
    rises || is_even && steps.iter().all(|step| step.fract() == 0.0)
}

/// A column that counts each user's orders from 1, as Instacart's `order_number` does beside its `order_id`.
fn order_counts(columns: &Columns) -> Option<usize> {
    let (table, orders) = (&columns.table, columns.get(Role::User).and(columns.get(Role::Session))?);
    columns.free().find(|&column| {
        simplified(&table.names[column]) == "ordernumber"
            && table.nearly_all(column, is_small_number)
            && table.distinct(column) < table.distinct(orders)
    })
}

/// A column of dates with an unknown name, unless they belong to the user or the item, as birthdays and releases do.
fn unnamed_dates(columns: &Columns) -> Option<usize> {
    let table = &columns.table;
    let dates = columns.free().filter(|&column| {
        let name = table.names[column].to_lowercase();
        let hints_at_time = TIME_HINTS.iter().any(|hint| name.contains(hint))
            || table.names[column].ends_with("At")
            || matches!(&*name, "t" | "dt" | "tm");
        let is_time = |cell: &str| is_recent_epoch(cell) || compact(cell).is_some();
        let has_dates = table.mostly(column, |cell| is_date(cell) || hints_at_time && is_time(cell));
        let is_fixed = |role| {
            table.distinct(column) > 1 && table.rows.len() >= 20 && varies_within(columns, column, role) == Some(0.0)
        };
        has_dates
            && !OTHER_DATES.iter().any(|word| name.contains(word))
            && !is_fixed(Role::User)
            && !is_fixed(Role::Item)
    });
    let is_edit =
        |column: usize| ["updat", "modif"].iter().any(|word| table.names[column].to_lowercase().contains(word));
    dates.min_by_key(|&column| (is_edit(column), table.rows.len() - table.sample(column).count()))
}

/// Counted times that a user's rows mostly share are the numbers of their orders, so they are the sessions too.
pub(super) fn take_numbered_orders(columns: &mut Columns) {
    /// Fewer rows than this may share their times by chance.
    const LEAST_ROWS: usize = 100;
    let (table, has_none) = (&columns.table, columns.is_open(Role::Session) && columns.get(Role::Session).is_none());
    let Some((user, time)) = columns.get(Role::User).zip(columns.get(Role::Time)).filter(|_| has_none) else { return };
    if columns.is_excerpt || table.rows.len() < LEAST_ROWS || !Times::of(table, time, None).is_ok_and(Times::is_counter)
    {
        return;
    }
    let orders = HashSet::from_iter(table.rows.iter().map(|row| (row.cell(user), row.cell(time))));
    let are_shared = 2 * orders.len() <= table.rows.len() && orders.len() > table.distinct(user);
    // A row without a user would come to belong to its session, along with everybody's of the same number.
    if are_shared && !orders.iter().any(|&(user, _)| is_missing(user)) {
        columns.assign(Role::Session, time);
    }
}

pub(super) fn take_clock(columns: &mut Columns) {
    let has_clock = |cell: &str| cell.contains(':') && !cell.contains("00:00:00");
    if columns.get(Role::Time).is_some_and(|dates| !columns.table.sample(dates).any(has_clock)) {
        columns.guess(Role::Clock, |table, column| {
            rank_path(Role::Time, &table.names[column]).is_some()
                && table.mostly(column, |cell| parse_clock(cell).is_some())
        });
    }
}
