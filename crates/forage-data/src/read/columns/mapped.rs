//! Gives columns the roles that the options and a mapping name.

use std::collections::BTreeMap;

use super::assignment::Columns;
use super::reshape;
use crate::read::error::Problem;
use crate::read::mapping::{Mapping, Names};
use crate::read::names::{UNSURE_ITEM, rank_path};
use crate::read::options::ReadOptions;
use crate::read::role::{Content, Role};
use crate::read::table::Table;

pub(super) fn apply(mut table: Table, content: Content, options: &ReadOptions) -> Result<Columns, Problem> {
    let own = options.mappings.get(content);
    let known = Mapping::known(content, &table.names).filter(|_| own.is_none());
    let mut mapping = own.or(known.map(|(_, mapping)| mapping)).cloned().unwrap_or_default();

    let mut wanted: BTreeMap<Role, Names> = std::mem::take(&mut mapping.columns);
    let mut chosen = Vec::new();
    for &role in content.roles() {
        if let Some(names) = options.chosen(content, role) {
            wanted.insert(role, names.into_iter().filter(|name| !name.is_empty()).map(String::from).collect());
            chosen.push(role);
        }
    }
    for (role, names) in &wanted {
        for path in names.iter() {
            table = reach(table, path, chosen.contains(role))?;
        }
    }

    // What a known export lacks is passed over, but what the user names must be there.
    let find = |table: &Table, name: &str| match name.split('|').find_map(|name| table.find(name)) {
        None if known.is_none() => Err(Problem::Mapping(format!("the file has no column {name:?}"))),
        column => Ok(column),
    };
    let mut filters = Vec::new();
    for (name, values) in &mapping.only {
        filters.extend(find(&table, name)?.map(|column| (column, values.clone())));
    }
    let has = |name: &str| find(&table, name).is_ok_and(|column| column.is_some());
    mapping.hide.keys().chain(&mapping.inherit).try_for_each(|name| find(&table, name).map(drop))?;
    mapping.only.retain(|name, _| has(name));
    mapping.hide.retain(|name, _| has(name));
    mapping.inherit.retain(|name| has(name));
    let group = mapping.group.as_deref().map(|name| find(&table, name)).transpose()?.flatten();
    mapping.group = group.map(|column| table.names[column].clone());

    // What marks an export, as `app_id` marks Snowplow's, is not its item.
    let marks = mapping.signature.iter().filter(|_| content == Content::Events && wanted.contains_key(&Role::Item));
    let is_unsure_item = |name: &&String| rank_path(Role::Item, name).is_some_and(|rank| rank >= UNSURE_ITEM);
    let spent = marks.filter(is_unsure_item).filter_map(|name| table.find(name)).collect();
    let (known, roles, notes, warnings) = (known.map(|(name, _)| name), Vec::new(), Vec::new(), Vec::new());
    let is_excerpt = options.is_excerpt;
    let mut columns =
        Columns { table, content, mapping, known, chosen, is_excerpt, notes, warnings, roles, spent, filters };
    // The item is settled before cells are inherited, so that a row with only a further picture stays without one.
    let (items, others): (Vec<_>, _) = wanted.into_iter().partition(|(role, _)| matches!(role, Role::Item | Role::Id));
    items.into_iter().try_for_each(|(role, names)| take(&mut columns, role, &names))?;
    if let Some(group) = group {
        let inherited = columns.mapping.inherit.iter().filter_map(|name| columns.table.find(name)).collect();
        columns.table = reshape::inherit(&columns.table, group, inherited)?;
    }
    others.into_iter().try_for_each(|(role, names)| take(&mut columns, role, &names))?;
    Ok(columns)
}

/// Reshapes the table so that it has the column at a path such as `orders[].items[].sku` or `2..`, if it can.
fn reach(mut table: Table, path: &str, is_chosen: bool) -> Result<Table, Problem> {
    let first = path.strip_suffix("..").and_then(|first| first.parse::<usize>().ok()?.checked_sub(1));
    if let Some(first) = first.filter(|&first| first < table.names.len()) {
        return reshape::gather(&table, first);
    }
    while table.find(path).is_none() {
        let rest = |column: usize| {
            let rest = path.strip_prefix(&table.names[column])?;
            rest.strip_prefix("[].").or_else(|| rest.strip_prefix('.')).map(|rest| (column, rest))
        };
        let outer = (0..table.names.len()).filter_map(rest).min_by_key(|(_, rest)| rest.len());
        let Some((column, rest)) = outer.filter(|&(column, _)| reshape::is_nested(&table, column)) else { break };
        if path[table.names[column].len()..].starts_with("[]") {
            refuse_second_list(&table, path)?;
        }
        let key = rest.split("[]").next().filter(|_| is_chosen);
        table = reshape::unnest(&table, column, key)?;
    }
    Ok(table)
}

/// The elements of two separate lists would be paired in every way.
fn refuse_second_list(table: &Table, path: &str) -> Result<(), Problem> {
    let lists = table.names.iter().filter_map(|name| Some(&name[..name.rfind("[].")? + 2]));
    match lists.into_iter().find(|list| !path.starts_with(list)) {
        Some(list) => {
            Err(Problem::Mapping(format!("{path} and {list} are in different lists, and only one can give the rows")))
        }
        None => Ok(()),
    }
}

fn take(columns: &mut Columns, role: Role, names: &Names) -> Result<(), Problem> {
    let mut found: Vec<usize> = names.iter().filter_map(|name| columns.table.find(name)).collect();
    found.dedup();
    match (&found[..], names.iter().next()) {
        ([], None) => {
            columns.mapping.columns.insert(role, names.clone());
        }
        ([], Some(name)) if columns.chosen.contains(&role) && !columns.is_excerpt => {
            return Err(Problem::UnknownColumn { role, name: name.to_owned(), found: columns.table.names.clone() });
        }
        ([_, _, ..], _) if role != Role::Status => assign_first_filled(columns, role, found)?,
        _ => found.into_iter().for_each(|column| columns.assign(role, column)),
    }
    Ok(())
}

/// Gives a role to whichever of several columns a row fills first.
pub(super) fn assign_first_filled(columns: &mut Columns, role: Role, sources: Vec<usize>) -> Result<(), Problem> {
    let names = sources.iter().map(|&column| columns.table.names[column].clone()).collect();
    // A catalogue keeps them as fields.
    if columns.content == Content::Events {
        columns.spent.extend(&sources);
    }
    columns.table = reshape::coalesce(&columns.table, sources)?;
    columns.assign(role, columns.table.names.len() - 1);
    columns.mapping.columns.insert(role, names);
    Ok(())
}
