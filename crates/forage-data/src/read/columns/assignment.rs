//! A table, and the roles that its columns have been given so far.

use crate::read::cells::Amounts;
use crate::read::cells::ids::Ids;
use crate::read::error::Problem;
use crate::read::format::row::Row;
use crate::read::mapping::{Mapping, Names};
use crate::read::role::{Content, Role};
use crate::read::table::Table;

pub(crate) struct Columns {
    pub table: Table,
    pub content: Content,
    /// The mapping in force. Its `columns` has each role that is settled, be it as no column.
    pub mapping: Mapping,
    /// The known export that the mapping is for.
    pub known: Option<&'static str>,
    /// The roles whose columns the user named.
    pub chosen: Vec<Role>,
    /// See [`ReadOptions::is_excerpt`](crate::ReadOptions::is_excerpt).
    pub is_excerpt: bool,
    /// Decisions that the user should see.
    pub notes: Vec<String>,
    /// What is probably wrong, but is for the user to judge.
    pub warnings: Vec<String>,
    pub(super) roles: Vec<(Role, usize)>,
    /// Columns that have no role and cannot get one, such as those that another column was made from.
    pub(super) spent: Vec<usize>,
    /// The columns of the mapping's `only`, with the values that pass.
    pub(super) filters: Vec<(usize, Names)>,
}

impl Columns {
    pub fn get(&self, role: Role) -> Option<usize> {
        self.all(role).next()
    }

    /// Only the status may have several columns.
    pub fn all(&self, role: Role) -> impl Iterator<Item = usize> {
        self.roles.iter().filter(move |taken| taken.0 == role).map(|taken| taken.1)
    }

    pub fn role(&self, column: usize) -> Option<Role> {
        self.roles.iter().find(|taken| taken.1 == column).map(|taken| taken.0)
    }

    pub fn is_spent(&self, column: usize) -> bool {
        self.spent.contains(&column)
    }

    pub fn ids(&self, role: Role) -> Option<Ids> {
        self.get(role).map(|column| Ids { column, role, may_have_marks: !self.table.format.has_objects() })
    }

    pub fn require_ids(&self, role: Role) -> Result<Ids, Problem> {
        self.ids(role).ok_or_else(|| self.missing(role))
    }

    pub fn numbers(&self, role: Role) -> Option<Amounts> {
        self.get(role).map(|column| Amounts { column, role, numbers: self.table.numbers(column) })
    }

    pub fn missing(&self, role: Role) -> Problem {
        Problem::MissingColumn { role, found: self.table.names.clone() }
    }

    /// The columns that have no role yet.
    pub fn free(&self) -> impl Iterator<Item = usize> {
        (0..self.table.names.len()).filter(|&column| self.role(column).is_none() && !self.is_spent(column))
    }

    /// Whether the mapping lets a row be read.
    #[inline]
    pub fn keeps(&self, row: &Row) -> bool {
        self.filters.iter().all(|(column, values)| row.fault.is_some() || values.has(row.cell(*column)))
    }

    /// Whether some rows are expected to name no item: the mapping says so, or a list of items may be empty.
    pub fn has_rows_without_items(&self) -> bool {
        self.mapping.item_is_optional || self.table.names.iter().any(|name| name.contains("[]."))
    }

    pub(super) fn is_open(&self, role: Role) -> bool {
        !self.mapping.columns.contains_key(&role)
    }

    pub(super) fn assign(&mut self, role: Role, column: usize) {
        self.roles.push((role, column));
        let names = self.all(role).map(|column| self.table.names[column].clone()).collect();
        self.mapping.columns.insert(role, names);
    }

    /// Gives the role, if it is open, to the first free column that passes a test.
    pub(super) fn guess(&mut self, role: Role, test: impl Fn(&Table, usize) -> bool) {
        let column = self.is_open(role).then(|| self.free().find(|&column| test(&self.table, column)));
        if let Some(column) = column.flatten() {
            self.assign(role, column);
        }
    }

    /// A refusal because of what a column holds.
    pub(super) fn doubt(&self, role: Role, column: usize, doubt: impl std::fmt::Display) -> Problem {
        let name = &self.table.names[column];
        Problem::Doubt {
            doubt: format!("the {role} seems to be {name:?}, but that column {doubt}"),
            remedy: format!("name the right column with --column {role}=NAME, or this one if it is right"),
        }
    }
}
