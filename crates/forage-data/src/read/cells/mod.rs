//! Readers of one column's cells.

pub(crate) mod ids;
pub(crate) mod list;
pub(crate) mod time;

use super::format::row::Row;
use super::role::Role;
use crate::rules::number::Numbers;
use crate::rules::{excerpt, is_missing, parse_flag};

/// Reads one column's numbers.
#[derive(Clone, Copy)]
pub(crate) struct Amounts {
    pub column: usize,
    pub role: Role,
    pub numbers: Numbers,
}

/// The number in a column that the file may not have, in a cell that may be empty.
#[inline(always)]
pub(crate) fn number(row: &Row, amounts: Option<Amounts>) -> Result<Option<f32>, String> {
    let Some(Amounts { column, role, numbers }) = amounts else { return Ok(None) };
    numbers.amount(row.cell(column)).map_err(|problem| format!("the {role} {problem}"))
}

/// The same for money, which needs more digits.
#[inline]
pub(crate) fn money(row: &Row, amounts: Option<Amounts>) -> Result<Option<f64>, String> {
    let Some(Amounts { column, role, numbers }) = amounts else { return Ok(None) };
    numbers.money(row.cell(column)).map_err(|problem| format!("the {role} {problem}"))
}

/// The cell of a column that the file may not have, unless it is missing.
#[inline]
pub(crate) fn text(row: &Row, column: Option<usize>) -> Option<&str> {
    column.map(|column| row.cell(column)).filter(|cell| !is_missing(cell))
}

#[inline]
pub(crate) fn flag(row: &Row, column: Option<usize>, role: Role) -> Result<Option<bool>, String> {
    let flag = |cell| parse_flag(cell).ok_or_else(|| format!("{role} is {}, not 0 or 1", excerpt(cell)));
    text(row, column).map(flag).transpose()
}
