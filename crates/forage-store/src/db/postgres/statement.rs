//! A statement as PostgreSQL gets it.
//!
//! With its parameters' types given, it can be parsed and run in one round trip, with nothing left prepared. Many rows go as
//! one array for each column, so that they take no longer to parse and plan than one. `COPY` would need a prepared
//! statement and three round trips.

use bytes::BytesMut;
use tokio_postgres::types::{IsNull, ToSql, Type, to_sql_checked};

use super::convert::Cause;
use crate::db::Cell;
use crate::{Error, Result, schema};

pub(crate) struct Statement {
    pub(super) sql: String,
    params: Vec<(Encoded, Type)>,
}

impl Statement {
    pub fn new(sql: &str, cells: &[Cell]) -> Result<Self> {
        let params = cells.iter().map(|cell| encode(cell, types(cell).0));
        Ok(Self { sql: translate(sql), params: params.collect::<Result<_>>()? })
    }

    /// For SQL that ends in `IN (`.
    pub fn among(head: &str, list: &[Cell]) -> Result<Self> {
        let sql = format!("{} = ANY(?1)", head.trim_end_matches("IN ("));
        Ok(Self { sql: translate(&sql), params: vec![encode(&list, types(&list[0]).1)?] })
    }

    pub fn insert(table: &str, clause: &str, width: usize, cells: &[Cell]) -> Result<Self> {
        Self::of_rows(width, cells, |rows| format!("INSERT INTO {table} {rows} {clause}"))
    }

    /// `around` makes the SQL from a query that gives the rows, which have `width` cells each.
    pub fn of_rows(width: usize, cells: &[Cell], around: impl FnOnce(&str) -> String) -> Result<Self> {
        let (mut columns, mut params) = (Vec::new(), Vec::new());
        for first in 0..width {
            let column = Vec::from_iter(cells[first..].iter().step_by(width));
            columns.push(match column.iter().find(|cell| !matches!(cell, Cell::Null)) {
                None => "NULL".to_owned(),
                Some(cell) => {
                    params.push(encode(&column, types(cell).1)?);
                    format!("unnest(?{})", params.len())
                }
            });
        }
        Ok(Self { sql: translate(&around(&format!("SELECT {}", columns.join(", ")))), params })
    }

    pub(super) fn params(&self) -> Vec<(&(dyn ToSql + Sync), Type)> {
        self.params.iter().map(|(param, kind)| (param as _, kind.clone())).collect()
    }
}

/// A cell's type, and that of an array of such cells.
fn types(cell: &Cell) -> (Type, Type) {
    match cell {
        Cell::Null => (Type::UNKNOWN, Type::UNKNOWN),
        Cell::Integer(_) => (Type::INT8, Type::INT8_ARRAY),
        Cell::Real(_) => (Type::FLOAT8, Type::FLOAT8_ARRAY),
        Cell::Text(_) | Cell::Blob(_) => (Type::BYTEA, Type::BYTEA_ARRAY),
    }
}

/// Spells parameters as PostgreSQL does, and puts the schema before each table's name. Setting `search_path` instead
/// would leak through a pooler to the shop's own queries.
pub(super) fn translate(sql: &str) -> String {
    let is_table = |word: &str| schema::tables(schema::VERSION).iter().any(|table| table.name == word);
    let (mut translated, mut previous) = (String::with_capacity(sql.len() + 32), "");
    for piece in sql.split_inclusive([' ', '\n', ')']) {
        let word = piece.trim_end_matches([' ', '\n', ')']);
        if matches!(previous, "FROM" | "JOIN" | "INTO" | "UPDATE") && is_table(word) {
            translated.push_str("forage.");
        }
        translated.extend(piece.chars().map(|letter| if letter == '?' { '$' } else { letter }));
        if !word.is_empty() {
            previous = word;
        }
    }
    translated
}

/// A parameter that borrows nothing, so that its statement can wait to be sent. `None` is `NULL`.
#[derive(Debug)]
struct Encoded(Option<BytesMut>);

fn encode(value: &dyn ToSql, kind: Type) -> Result<(Encoded, Type)> {
    let mut bytes = BytesMut::new();
    let is_null = value.to_sql_checked(&kind, &mut bytes).map_err(|error| Error::Postgres(error.to_string()))?;
    Ok((Encoded(matches!(is_null, IsNull::No).then_some(bytes)), kind))
}

impl ToSql for Encoded {
    fn to_sql(&self, _: &Type, out: &mut BytesMut) -> Result<IsNull, Cause> {
        let Some(bytes) = &self.0 else { return Ok(IsNull::Yes) };
        out.extend_from_slice(bytes);
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}
