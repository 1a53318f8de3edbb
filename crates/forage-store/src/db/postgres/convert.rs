//! Values and errors on their way to and from PostgreSQL.

use std::error::Error as _;

use bytes::BytesMut;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{FromSql, IsNull, ToSql, Type, to_sql_checked};

use crate::db::{Cell, Row, Visit};
use crate::{Error, Result};

pub(super) type Cause = Box<dyn std::error::Error + Send + Sync>;

pub(super) fn visit_all(rows: &[tokio_postgres::Row], visit: Visit) -> Result<()> {
    let mut cells = Vec::new();
    for row in rows {
        cells.clear();
        for column in 0..row.len() {
            cells.push(row.try_get(column)?);
        }
        visit(&Row(&cells))?;
    }
    Ok(())
}

/// The library's errors say what went wrong only in their causes.
pub(super) fn explain(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), error.source()) {
        // Its detail may quote a row.
        (Some(refusal), _) => refusal.message().to_owned(),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        let is_io = error.source().is_some_and(|cause| cause.is::<std::io::Error>());
        match error.code() {
            Some(&SqlState::DISK_FULL) => Self::Full,
            // The second is what a `statement_timeout` gives.
            Some(&SqlState::LOCK_NOT_AVAILABLE | &SqlState::QUERY_CANCELED | &SqlState::T_R_DEADLOCK_DETECTED) => {
                Self::Busy
            }
            Some(&SqlState::DATA_CORRUPTED | &SqlState::INDEX_CORRUPTED) => Self::Corrupt,
            // A restore drops the tables before it fills them.
            Some(&SqlState::UNDEFINED_TABLE | &SqlState::INVALID_SCHEMA_NAME) => Self::Unreachable(explain(&error)),
            // After a failover, the old primary may answer as a standby.
            Some(&SqlState::READ_ONLY_SQL_TRANSACTION | &SqlState::IDLE_IN_TRANSACTION_SESSION_TIMEOUT) => {
                Self::Unreachable(explain(&error))
            }
            // A failed connection, or a server that is out of resources or stopping.
            Some(code) if ["08", "53", "57P"].iter().any(|class| code.code().starts_with(class)) => {
                Self::Unreachable(explain(&error))
            }
            None if error.is_closed() || is_io => Self::Unreachable(explain(&error)),
            _ => Self::Postgres(explain(&error)),
        }
    }
}

impl ToSql for Cell<'_> {
    fn to_sql(&self, kind: &Type, out: &mut BytesMut) -> Result<IsNull, Cause> {
        match *self {
            Self::Null => Ok(IsNull::Yes),
            Self::Integer(number) => number.to_sql_checked(kind, out),
            Self::Real(number) => number.to_sql_checked(kind, out),
            Self::Text(bytes) | Self::Blob(bytes) => bytes.to_sql_checked(kind, out),
        }
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

impl<'a> FromSql<'a> for Cell<'a> {
    fn from_sql(kind: &Type, raw: &'a [u8]) -> Result<Self, Cause> {
        Ok(match *kind {
            Type::INT4 => Self::Integer(i32::from_sql(kind, raw)?.into()),
            Type::INT8 => Self::Integer(i64::from_sql(kind, raw)?),
            Type::FLOAT8 => Self::Real(f64::from_sql(kind, raw)?),
            _ => Self::Blob(raw),
        })
    }

    fn from_sql_null(_: &Type) -> Result<Self, Cause> {
        Ok(Self::Null)
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}
