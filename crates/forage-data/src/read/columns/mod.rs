//! Which column plays which role.
//!
//! The user's options come first, then the mapping of a known export (`mapped`), then the columns' names (`named`) or,
//! without a header, their places (`unnamed`). A guess is judged by the log that it would give (`doubts`). If it fails,
//! the next one is tried, and if none is left the file is refused with the option that settles it.

mod assignment;
mod doubts;
mod mapped;
mod named;
mod reshape;
mod unnamed;

pub(crate) use assignment::Columns;

use super::error::Problem;
use super::options::ReadOptions;
use super::role::Content;
use super::table::Table;

pub(crate) fn find(table: Table, content: Content, options: &ReadOptions) -> Result<Columns, Problem> {
    let mut columns = mapped::apply(table, content, options)?;
    if columns.table.has_header {
        named::assign(&mut columns, options)?;
    } else {
        unnamed::assign(&mut columns, options)?;
    }
    Ok(columns)
}
