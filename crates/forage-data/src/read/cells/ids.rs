//! Cells that hold ids.

use std::borrow::Cow;

use crate::read::role::Role;
use crate::rules::id::is_placeholder;
use crate::rules::{excerpt, parse_id};

/// Reads one column's ids.
#[derive(Clone, Copy)]
pub(crate) struct Ids {
    pub column: usize,
    pub role: Role,
}

impl Ids {
    #[inline]
    pub fn optional(self, cell: &str) -> Result<Option<Cow<'_, str>>, String> {
        let role = self.role;
        if matches!(role, Role::User | Role::Session) && is_placeholder(cell) {
            Ok(None)
        } else if cell.starts_with("{\"") {
            Err(format!("the {role} {} is an object, not an id", excerpt(cell)))
        } else if !cell.is_ascii() && cell.contains(char::REPLACEMENT_CHARACTER) {
            Err(format!("the {role} {} is not in the file's encoding; see --encoding", excerpt(cell)))
        } else {
            // Reports for Excel write `="007"` to keep the zeros.
            let cell = cell.strip_prefix("=\"").and_then(|rest| rest.strip_suffix('"')).unwrap_or(cell);
            parse_id(cell).map_err(|problem| format!("the {role} {problem}"))
        }
    }

    #[inline]
    pub fn required(self, cell: &str) -> Result<Cow<'_, str>, String> {
        self.optional(cell)?.ok_or_else(|| format!("no {}", self.role))
    }
}
