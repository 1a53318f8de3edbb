//! Rows of a list of friends.

use super::cells::{self, list};
use super::columns::Columns;
use super::entry::{Entry, Sink};
use super::error::Problem;
use super::options::ReadOptions;
use super::reading::{Pass, Reading};
use super::role::Role;

pub(crate) fn read(columns: &Columns, options: &ReadOptions, sink: Sink) -> Result<Reading, Problem> {
    let table = &columns.table;
    let (users, friends) = (columns.require_ids(Role::Follower)?, columns.require_ids(Role::Friend)?);
    let weights = columns.numbers(Role::Weight);
    let has_lists = table.mostly(friends.column, list::is_bracketed);
    let mut reading = Reading::of(columns, sink, |row, emit| {
        table.check(row, users.column.max(friends.column) + 1)?;
        let (user, weight) = (users.required(row.cell(users.column))?, cells::number(row, weights)?);
        let cell = row.cell(friends.column);
        let listed = if has_lists { list::split(cell) } else { vec![cell.into()] };
        let mut others = listed.iter().map(|friend| friends.required(friend)).collect::<Result<Vec<_>, _>>()?;
        others.retain(|friend| *friend != user);
        if others.is_empty() {
            return Err(Pass::Ignored);
        }
        for friend in &others {
            let user = &*user;
            emit(Entry::Friend { user, friend, weight })?;
            if options.mutual_friends {
                emit(Entry::Friend { user: friend, friend: user, weight })?;
            }
        }
        Ok(())
    })?;
    let direction = if options.mutual_friends { "both directions" } else { "one direction; see --mutual-friends" };
    reading.notes.push(format!("a row stands for {direction}"));
    Ok(reading)
}
