//! Cells that hold ids.

use super::error::excerpt;
use super::role::Role;
use super::table::{Table, is_missing};
use crate::MAX_ID_BYTES;

/// Reads one column's ids, which are text: `007` and `7` differ.
#[derive(Clone, Copy)]
pub(super) struct Ids {
    pub column: usize,
    role: Role,
    /// pandas writes `17850.0` in a column of whole numbers that has a gap.
    has_point_zero: bool,
}

impl Ids {
    pub fn of(table: &Table, column: usize, role: Role) -> Self {
        Self {
            column,
            role,
            has_point_zero: table.mostly(column, |cell| without_point_zero(cell).is_some() || is_nobody(cell)),
        }
    }

    #[inline]
    pub fn optional(self, cell: &str) -> Result<Option<&str>, String> {
        let role = self.role;
        if is_missing(cell) || matches!(role, Role::User | Role::Session) && is_nobody(cell) {
            Ok(None)
        } else if cell.len() > MAX_ID_BYTES {
            Err(format!("the {role} has {} bytes, more than the limit of {MAX_ID_BYTES}", cell.len()))
        } else if !cell.is_ascii() && cell.contains(char::REPLACEMENT_CHARACTER) {
            Err(format!("the {role} {} is not in the file's encoding; see --encoding", excerpt(cell)))
        } else if is_rounded(cell) {
            Err(format!("the {role} {cell} is a long id that a spreadsheet has rounded"))
        } else {
            Ok(Some(self.has_point_zero.then(|| without_point_zero(cell)).flatten().unwrap_or(cell)))
        }
    }

    #[inline]
    pub fn required(self, cell: &str) -> Result<&str, String> {
        self.optional(cell)?.ok_or_else(|| format!("no {}", self.role))
    }
}

/// Taken as a name, any of these would make one user of all the visitors who have none.
#[inline]
fn is_nobody(cell: &str) -> bool {
    ["na", "n/a", "none", "null", "anonymous", "guest", "unknown"].iter().any(|word| cell.eq_ignore_ascii_case(word))
}

/// Such as `9.78031E+12`, which a spreadsheet makes of every number with twelve digits or more.
#[inline]
fn is_rounded(cell: &str) -> bool {
    matches!(cell.as_bytes(), [_, b'.' | b',', .., b'E', b'+', b'1'..=b'9', _])
}

fn without_point_zero(cell: &str) -> Option<&str> {
    cell.strip_suffix(".0").filter(|whole| whole.parse::<i64>().is_ok())
}
