//! Chooses the columns of the user and the item.

use super::{Candidate, ambiguous, take_first};
use crate::read::columns::assignment::Columns;
use crate::read::columns::doubts::{self, Doubt};
use crate::read::error::Problem;
use crate::read::names::{SHOP_ITEM, UNSURE_ITEM, names_an_order, rank_path, simplified};
use crate::read::options::ReadOptions;
use crate::read::role::Role;
use crate::rules::parse_id;

/// The user or the item: the best named column, unless its cells speak against it.
pub(super) fn take(columns: &mut Columns, role: Role, candidates: &[Candidate]) -> Result<(), Problem> {
    let ([best, others @ ..], false) = (candidates, columns.is_excerpt) else {
        return take_first(columns, role, candidates);
    };
    let table = &columns.table;
    let orders = columns.get(Role::Session).filter(|&session| names_an_order(&table.names[session]));
    let doubt_about = |column: usize| {
        let counts = |doubt: &Doubt| match doubt {
            Doubt::Objects | Doubt::Constant => true,
            Doubt::FewWords => {
                rank_path(role, &table.names[column]).is_some_and(|rank| rank >= UNSURE_ITEM)
                    && role == Role::Item
                    && simplified(&table.names[column]).ends_with("id")
            }
            // Any user may have one row, and Google's ids for them look like decimals.
            _ => role == Role::Item,
        };
        doubts::about(table, column, orders).map(|doubt| doubt.filter(counts))
    };
    let repeats = |column| table.distinct(column) < table.sample(column).count();
    // In a small file, ids that never repeat are suspect only beside others that do.
    let is_outdone = role == Role::Item
        && table.rows.len() > 3
        && !repeats(best.column)
        && simplified(&table.names[best.column]).starts_with("item")
        && orders.is_some()
        && others.iter().any(|other| other.rank <= SHOP_ITEM && repeats(other.column));
    let Some(doubt) = doubt_about(best.column)?.or(is_outdone.then_some(Doubt::Unique)) else {
        return take_first(columns, role, candidates);
    };
    let name = simplified(&table.names[best.column]);
    let is_sure = if role == Role::Item {
        best.rank < UNSURE_ITEM
    } else {
        !name.starts_with("account") && !name.starts_with("client")
    };
    let mut rival = None;
    for other in others.iter().filter(|other| !is_sure || role == Role::Item && other.rank <= SHOP_ITEM) {
        let (rows, distinct) = (table.sample(other.column).count(), table.distinct(other.column));
        let is_better = rows > 0 && (doubt != Doubt::RowNumbers || distinct < rows);
        if rival.is_none() && is_better && doubt_about(other.column)?.is_none() {
            rival = Some(other.column);
        }
    }
    let has_orders = table.names.iter().any(|name| names_an_order(name));
    let could_be_lines = has_orders || ["no", "nr", "num", "number"].iter().any(|ending| name.ends_with(ending));
    match (rival, doubt) {
        (Some(rival), Doubt::Constant | Doubt::Decimals | Doubt::Unique) if is_sure => {
            return Err(ambiguous(columns, role, best.column, rival));
        }
        (Some(rival), _) => {
            columns.notes.push(format!("{} is not the {role}, since it {doubt}", table.names[best.column]));
            columns.assign(role, rival);
        }
        (None, Doubt::Objects | Doubt::Dates | Doubt::FewWords) => return Err(columns.doubt(role, best.column, doubt)),
        (None, Doubt::LineNumbers) if could_be_lines => return Err(columns.doubt(role, best.column, doubt)),
        (None, Doubt::Constant | Doubt::Decimals | Doubt::Unique) if !is_sure && role == Role::Item => {
            return Err(columns.doubt(role, best.column, doubt));
        }
        (None, Doubt::Constant | Doubt::Unique) if role == Role::Item => {
            columns.warnings.push(format!("the item's column {} {doubt}", table.names[best.column]));
            columns.assign(role, best.column);
        }
        (None, _) => take_first(columns, role, candidates)?,
    }
    Ok(())
}

/// If the item's column shares no id with the catalogue and another column does, the user must choose.
pub(super) fn check_against_catalogue(columns: &Columns, options: &ReadOptions) -> Result<(), Problem> {
    let table = &columns.table;
    let is_listed = |cell: &str| parse_id(cell).ok().flatten().is_some_and(|id| options.catalogue.contains(&id));
    let item =
        columns.get(Role::Item).filter(|_| !options.catalogue.is_empty() && !columns.chosen.contains(&Role::Item));
    let Some(item) = item.filter(|&item| !table.sample(item).any(is_listed)) else { return Ok(()) };
    let mut others = (0..table.names.len()).filter(|&column| rank_path(Role::Item, &table.names[column]).is_some());
    match others.find(|&column| table.mostly(column, is_listed)) {
        Some(other) => Err(Problem::Doubt {
            doubt: format!(
                "the ids in {:?} are not in the catalogue, but those in {:?} are",
                table.names[item], table.names[other]
            ),
            remedy: "choose with --column item=NAME".to_owned(),
        }),
        None => Ok(()),
    }
}
