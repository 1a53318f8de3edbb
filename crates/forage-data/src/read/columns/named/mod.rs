//! Gives roles to the columns of a table with a header.

mod ids;
mod nested;
mod signs;
mod times;

use foldhash::HashMap;

use super::assignment::Columns;
use super::reshape;
use crate::read::cells::time::looks_like_time;
use crate::read::error::Problem;
use crate::read::format::row::Row;
use crate::read::names::{names_an_order, names_returned_units, rank_path, simplified};
use crate::read::options::ReadOptions;
use crate::read::role::{Content, Role};
use crate::rules::number::is_number;
use crate::rules::{is_missing, parse_flag};
use crate::{EventRules, Meaning};

/// A column whose name fits a role.
#[derive(Clone, Copy)]
struct Candidate {
    column: usize,
    /// The lower, the surer.
    rank: usize,
}

pub(super) fn assign(columns: &mut Columns, options: &ReadOptions) -> Result<(), Problem> {
    let (content, rules) = (columns.content, options.rules());
    if content == Content::Events && columns.is_open(Role::Item) {
        nested::unnest_items(columns)?;
    }
    let names = &columns.table.names;
    if content == Content::Items
        && columns.table.format.has_objects()
        && !names.iter().any(|name| simplified(name) == "itemid")
    {
        // Beside it, an `id` or a `product_id` is a field.
        columns.guess(Role::Id, |table, column| column == 0 && table.names[0] == "item");
    }
    for &role in content.roles() {
        if !columns.is_open(role) {
            continue;
        }
        let candidates = candidates(columns, role, &rules);
        match role {
            Role::User | Role::Item => ids::take(columns, role, &candidates)?,
            Role::Time => times::take(columns, &candidates)?,
            Role::Status => candidates.iter().for_each(|candidate| columns.assign(role, candidate.column)),
            _ => take_first(columns, role, &candidates)?,
        }
    }
    match content {
        Content::Events => {
            times::take_clock(columns);
            signs::take_unnamed(columns, &rules)?;
            continue_orders(columns)?;
            times::take_numbered_orders(columns);
            ids::check_against_catalogue(columns, options)
        }
        Content::Items => {
            // The name chosen for the item in the event files is likely to be its name here too.
            let in_events = options.chosen(Content::Events, Role::Item).unwrap_or_default();
            columns.guess(Role::Id, |table, column| {
                in_events.iter().any(|name| simplified(name) == simplified(&table.names[column]))
            });
            Ok(())
        }
        Content::Friends => Ok(()),
    }
}

/// The free columns that could play a role, the likeliest first.
fn candidates(columns: &Columns, role: Role, rules: &EventRules) -> Vec<Candidate> {
    let table = &columns.table;
    let rank = |column: usize| match role {
        // Such as `is_returned` or `cancelled_at`.
        Role::Status if Meaning::of_status_column(&table.names[column]).is_some() => Some(0),
        Role::Status if names_returned_units(&table.names[column]) => Some(0),
        _ => rank_path(role, &table.names[column]),
    };
    let ranked = columns.free().filter_map(|column| Some(Candidate { column, rank: rank(column)? }));
    let mut candidates: Vec<_> = ranked.filter(|found| could_hold(columns, role, found.column, rules)).collect();
    candidates.sort_by_cached_key(|&Candidate { column, rank }| {
        let is_poor = match role {
            Role::User => false,
            Role::Title => !names_the_item(columns, column),
            Role::Time => !table.mostly(column, looks_like_time),
            Role::Type => !table.sample(column).any(|kind| rules.is_known(kind)),
            _ => table.sample(column).next().is_none(),
        };
        (is_poor, rank)
    });
    candidates
}

/// Words such as `label`, `rank`, `state` and `impressions` have other meanings too.
fn could_hold(columns: &Columns, role: Role, column: usize, rules: &EventRules) -> bool {
    let table = &columns.table;
    let has_column = |names: &[&str]| table.names.iter().any(|name| names.contains(&simplified(name).as_str()));
    let name = simplified(&table.names[column]);
    match role {
        // Its objects' keys are columns of their own.
        Role::Item if table.names.iter().any(|other| other.starts_with(&format!("{}[].", table.names[column]))) => {
            false
        }
        // A count of the items in an order.
        Role::Item if matches!(&*name, "items" | "products" | "articles") => !table.nearly_all(column, is_number),
        Role::Type if table.names[column].contains('.') && !name.contains("event") => {
            table.sample(column).any(|kind| rules.is_known(kind))
        }
        Role::Status if name == "state" => table.sample(column).any(|cell| Meaning::of_status(cell).is_some()),
        Role::Clicked | Role::Liked => {
            let is_flag = |cell: &str| parse_flag(cell).is_some();
            table.nearly_all(column, is_flag) && table.sample(column).all(|cell| is_flag(cell) || !is_number(cell))
        }
        // On an invoice it is the unit price.
        Role::Rating if name == "rate" => !has_column(&["quantity", "qty"]),
        Role::Description => {
            let is_headline = name == "title"
                && has_column(&["text", "review", "reviewtext", "reviewbody", "body", "comment", "content", "summary"]);
            // In a log of orders it varies too, since a return's description is often its reason.
            let varies = columns.get(Role::Quantity).is_none()
                && varies_within(columns, column, Role::Item).is_some_and(|share| share > 0.5);
            names_the_item(columns, column) && !is_headline && !varies
        }
        Role::History => columns.get(Role::Item).is_none(),
        Role::Impressions => !table.mostly(column, is_number),
        Role::Position | Role::Propensity | Role::Value | Role::Amount | Role::Weight => {
            !table.mostly(column, |cell| !is_number(cell))
        }
        _ => true,
    }
}

/// `artist_name` beside `track_id` is not the item's name.
fn names_the_item(columns: &Columns, column: usize) -> bool {
    let names = &columns.table.names;
    let item = columns.get(Role::Item).or(columns.get(Role::Id)).map(|item| simplified(&names[item]));
    let starts = ["item", "product", "title", "name", "description"]
        .into_iter()
        .chain(item.as_ref().and_then(|item| item.get(..4)));
    let name = simplified(&names[column]);
    starts.into_iter().any(|start| name.starts_with(start))
}

/// Of the users or items that have several rows, the share whose rows differ in `column`.
fn varies_within(columns: &Columns, column: usize, role: Role) -> Option<f64> {
    let key = columns.get(role)?;
    let mut groups: HashMap<&str, Vec<&str>> = HashMap::default();
    for row in columns.table.rows.iter().filter(|row| !is_missing(row.cell(key)) && !is_missing(row.cell(column))) {
        groups.entry(row.cell(key)).or_default().push(row.cell(column));
    }
    groups.retain(|_, cells| cells.len() > 1);
    let varied = groups.values().filter(|cells| cells.iter().any(|cell| *cell != cells[0])).count();
    (!groups.is_empty()).then(|| varied as f64 / groups.len() as f64)
}

fn take_first(columns: &mut Columns, role: Role, candidates: &[Candidate]) -> Result<(), Problem> {
    let is_filled = |candidate: &Candidate| columns.table.sample(candidate.column).next().is_some();
    match candidates {
        [best, next, ..]
            if best.rank == next.rank
                && is_filled(next)
                && matches!(role, Role::User | Role::Item | Role::Time | Role::Rating) =>
        {
            return Err(ambiguous(columns, role, best.column, next.column));
        }
        [best, ..] => columns.assign(role, best.column),
        [] => {}
    }
    Ok(())
}

fn ambiguous(columns: &Columns, role: Role, first: usize, second: usize) -> Problem {
    let [first, second] = [first, second].map(|column| columns.table.names[column].clone());
    Problem::AmbiguousColumn { role, first, second }
}

/// Many exports give the customer, the date and the status only on an order's first line.
fn continue_orders(columns: &mut Columns) -> Result<(), Problem> {
    let table = &columns.table;
    let is_order = |&session: &usize| names_an_order(&table.names[session]) && columns.mapping.group.is_none();
    let Some(order) = columns.get(Role::Session).filter(is_order) else { return Ok(()) };
    let Some(time) = columns.get(Role::Time) else { return Ok(()) };
    let shared: Vec<_> =
        [Role::User, Role::Time, Role::Clock, Role::Status].into_iter().flat_map(|role| columns.all(role)).collect();
    let continues = |pair: &[Row]| {
        ["", pair[0].cell(order)].contains(&pair[1].cell(order))
            && !pair[0].cell(time).is_empty()
            && !pair[0].cell(order).is_empty()
            && shared.iter().all(|&column| pair[1].cell(column).is_empty())
    };
    if table.rows.windows(2).any(continues) {
        columns.mapping.group = Some(table.names[order].clone());
        columns.mapping.inherit = shared.iter().map(|&column| table.names[column].clone()).collect();
        columns.notes.push("a line with no customer and no date belongs to the order above it".to_owned());
        columns.table = reshape::inherit(table, order, shared)?;
    }
    Ok(())
}
