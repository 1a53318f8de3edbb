//! Finds items that are inside objects or lists of objects.

use super::Candidate;
use crate::read::cells::list::has_objects;
use crate::read::columns::assignment::Columns;
use crate::read::columns::{mapped, reshape};
use crate::read::error::Problem;
use crate::read::format::row::Row;
use crate::read::names::{UNSURE_ITEM, rank_path};
use crate::read::role::Role;
use crate::read::table::Table;
use crate::rules::is_missing;

/// How deep in lists and objects the item is looked for.
const NESTING: usize = 3;

/// The column with the best name for an item, among those from `first` on that hold plain values.
fn best_item(table: &Table, first: usize) -> Option<Candidate> {
    let plain = (first..table.names.len())
        .filter(|&column| table.sample(column).next().is_some_and(|cell| !has_objects(cell) && cell != "[]"));
    let ranked =
        plain.filter_map(|column| Some(Candidate { column, rank: rank_path(Role::Item, &table.names[column])? }));
    ranked.min_by_key(|candidate| candidate.rank)
}

/// Gives a row to each element of a list such as an order's lines, if that is where the items are.
pub(super) fn unnest_items(columns: &mut Columns) -> Result<(), Problem> {
    let width = columns.table.names.len();
    let flat = best_item(&columns.table, 0).filter(|flat| flat.rank < UNSURE_ITEM).map(|flat| flat.column);
    if flat.is_some_and(|flat| columns.table.sample(flat).count() == columns.table.rows.len()) {
        return Ok(());
    }
    let is_other_role = |name: &str| rank_path(Role::Impressions, name).is_some();
    let nested: Vec<_> = columns.free().filter(|&column| !is_other_role(&columns.table.names[column])).collect();
    let Some(table) = with_items_unnested(&columns.table, &nested, NESTING)? else { return Ok(()) };
    let (Some(flat), Some(inner)) = (flat, best_item(&table, width)) else {
        columns.table = table;
        return Ok(());
    };
    // A view has one item and an order a list of them. But a row with both lists something else, such as related items.
    let has_both = |row: &Row| !is_missing(row.cell(flat)) && !is_missing(row.cell(inner.column));
    if !table.rows.iter().any(has_both) {
        columns.table = table;
        mapped::assign_first_filled(columns, Role::Item, vec![inner.column, flat])?;
    }
    Ok(())
}

fn with_items_unnested(table: &Table, among: &[usize], depth: usize) -> Result<Option<Table>, Problem> {
    let (width, mut best) = (table.names.len(), None::<(usize, Table)>);
    for &column in among.iter().filter(|&&column| depth > 0 && reshape::is_nested(table, column)) {
        let mut wider = reshape::unnest(table, column, None)?;
        if best_item(&wider, width).is_none() {
            let inner: Vec<_> = (width..wider.names.len()).collect();
            wider = with_items_unnested(&wider, &inner, depth - 1)?.unwrap_or(wider);
        }
        if let Some(item) =
            best_item(&wider, width).filter(|item| best.as_ref().is_none_or(|(rank, _)| item.rank < *rank))
        {
            best = Some((item.rank, wider));
        }
    }
    Ok(best.map(|(_, table)| table))
}
