//! Cells that hold ids.

use std::borrow::Cow;

use super::role::Role;
use crate::rules::id::is_placeholder;
use crate::rules::{excerpt, parse_id};

/// Reads one column's ids.
#[derive(Clone, Copy)]
pub(super) struct Ids {
    pub column: usize,
    pub role: Role,
}

impl Ids {
    #[inline]
    pub fn optional(self, cell: &str) -> Result<Option<Cow<'_, str>>, String> {
        let role = self.role;
        if matches!(role, Role::User | Role::Session) && is_placeholder(cell) {
            Ok(None)
        } else if !cell.is_ascii() && cell.contains(char::REPLACEMENT_CHARACTER) {
            Err(format!("the {role} {} is not in the file's encoding; see --encoding", excerpt(cell)))
        } else {
            parse_id(cell).map_err(|problem| format!("the {role} {problem}"))
        }
    }

    #[inline]
    pub fn required(self, cell: &str) -> Result<Cow<'_, str>, String> {
        self.optional(cell)?.ok_or_else(|| format!("no {}", self.role))
    }
}
