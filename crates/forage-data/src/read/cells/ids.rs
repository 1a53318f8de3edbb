//! Cells that hold ids.

use std::borrow::Cow;

use crate::MAX_ID_BYTES;
use crate::read::role::Role;
use crate::rules::id::is_placeholder;
use crate::rules::{excerpt, parse_id};

/// Reads one column's ids.
#[derive(Clone, Copy)]
pub(crate) struct Ids {
    pub column: usize,
    pub role: Role,
    /// Whether a spreadsheet or a script may have printed the cells with marks around them.
    pub may_have_marks: bool,
}

impl Ids {
    #[inline(always)]
    pub fn optional(self, cell: &str) -> Result<Option<Cow<'_, str>>, String> {
        if is_plain(cell) { Ok(Some(cell.into())) } else { self.by_the_rules(cell) }
    }

    #[inline(always)]
    pub fn required(self, cell: &str) -> Result<Cow<'_, str>, String> {
        self.optional(cell)?.ok_or_else(|| format!("no {}", self.role))
    }

    #[inline(never)]
    fn by_the_rules(self, cell: &str) -> Result<Option<Cow<'_, str>>, String> {
        let role = self.role;
        if matches!(role, Role::User | Role::Session) && is_placeholder(cell) {
            Ok(None)
        } else if cell.starts_with("{\"") {
            Err(format!("the {role} {} is an object, not an id", excerpt(cell)))
        } else if !cell.is_ascii() && cell.contains(char::REPLACEMENT_CHARACTER) {
            Err(format!("the {role} {} is not in the file's encoding; see --encoding", excerpt(cell)))
        } else {
            let cell = without_marks(cell).filter(|_| self.may_have_marks).unwrap_or(cell);
            parse_id(cell).map_err(|problem| format!("the {role} {problem}"))
        }
    }
}

/// Spreadsheets keep the zeros of `007` by writing `="007"` or `'007`, and Python prints bytes as `b'007'`.
fn without_marks(cell: &str) -> Option<&str> {
    let between = |open, close| cell.strip_prefix(open)?.strip_suffix(close);
    let digits = between("'", "'").or(between("'", ""));
    let digits = digits.filter(|digits| !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()));
    digits.or(between("=\"", "\"")).or(between("b'", "'"))
}

/// Whether the cell is like `42` or `sku-42`, as most ids are, so that no rule applies to it.
#[inline(always)]
fn is_plain(cell: &str) -> bool {
    matches!(cell.as_bytes(), [b'1'..=b'9'] | [b'1'..=b'9' | b'A'..=b'z', .., b'0'..=b'9'])
        && cell.len() <= MAX_ID_BYTES
        && cell.bytes().all(|byte| byte.is_ascii() && byte != b'.' && byte != b'+')
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #[test]
        fn a_plain_id_needs_no_rule(cell in "(-1|1e\\+05|1|0|a|NA|null|guest|\\.0|=\"|b'|'|é|\u{fffd}){0,4}") {
            let ids = Ids { column: 0, role: Role::User, may_have_marks: true };
            assert_eq!(ids.optional(&cell), ids.by_the_rules(&cell));
        }
    }
}
