//! The database that replicas share.
//!
//! Every write takes one lock, as in SQLite. So numbers are committed in the order in which they are given out, and a
//! reader who has seen one has seen all before it. With sequences, a later number could commit first.

use std::cell::{self, RefCell};
use std::error::Error as _;
use std::fmt;

use bytes::BytesMut;
use foldhash::HashMap;
use postgres::error::SqlState;

use postgres::types::{FromSql, IsNull, ToSql, Type, to_sql_checked};
use postgres::{Client, Statement};

use super::{Address, Cell, Row, SCHEMA, SCHEMA_VERSION, Visit};
use crate::{Error, Result};

type Cause = Box<dyn std::error::Error + Send + Sync>;

/// The first number of each advisory lock is "Forg". The timeout frees it from a process that has hung.
const WRITE: &str = "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '30s';
    SELECT pg_advisory_xact_lock(1181708903, 0)";
const READ: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ";
pub(crate) const LEAD: &str = "SELECT pg_try_advisory_lock(1181708903, 1)::int";
/// The keepalives free the locks of a machine that has vanished. Every query is a lookup by key or a whole scan, and
/// a plan made while a table was still empty would scan it for ever.
const SESSION: &str = "SET search_path = forage; SET lock_timeout = '60s'; SET jit = off; SET enable_seqscan = off;
    SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3;
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'";
/// Text is kept as bytes, because PostgreSQL's own cannot hold every character that an id may have.
const TYPES: [(&str, &str); 5] =
    [("INTEGER", "BIGINT"), ("REAL", "FLOAT8"), ("TEXT", "BYTEA"), ("BLOB", "BYTEA"), (" WITHOUT ROWID", "")];
/// The columns that would be text in SQLite.
const TEXT_COLUMNS: [&str; 5] = ["name", "fields", "key", "placement", "arm"];

struct Session {
    client: Client,
    statements: HashMap<String, Statement>,
}

/// One connection, which is made again whenever it has been lost outside a transaction.
pub(crate) struct Postgres {
    address: Address,
    session: RefCell<Option<Session>>,
    pub in_transaction: cell::Cell<bool>,
}

impl fmt::Debug for Postgres {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.address.fmt(f)
    }
}

impl Postgres {
    /// Connects on first use.
    pub fn new(address: &Address) -> Self {
        Self { address: address.clone(), session: RefCell::default(), in_transaction: false.into() }
    }

    /// False for a database without our tables, and an error for one that this version must not touch.
    pub fn has_schema(&self) -> Result<bool> {
        let number = |sql| self.run(true, |session| session.client.query_one(sql, &[])?.try_get::<_, i32>(0));
        if number("SELECT count(*)::int FROM pg_tables WHERE schemaname = 'forage' AND tablename = 'version'")? == 0 {
            return Ok(false);
        }
        match number("SELECT number FROM version")? {
            SCHEMA_VERSION => Ok(true),
            found => Err(Error::Newer { place: self.address.to_string(), found, supported: SCHEMA_VERSION }),
        }
    }

    /// For use inside a transaction.
    pub fn create_schema(&self) -> Result<()> {
        let tables = TYPES.iter().fold(SCHEMA.to_owned(), |schema, (ours, theirs)| schema.replace(ours, theirs));
        self.batch(&format!(
            "DO $$ BEGIN IF to_regnamespace('forage') IS NULL THEN CREATE SCHEMA forage; END IF; END $$;
             {tables}
             CREATE TABLE version AS SELECT {SCHEMA_VERSION} AS number;
             CREATE TABLE models (number BIGINT, part BIGINT, bytes BYTEA NOT NULL, PRIMARY KEY (number, part));
             ALTER TABLE models ALTER bytes SET STORAGE EXTERNAL;
             ALTER TABLE settings ALTER value SET STORAGE EXTERNAL"
        ))
    }

    pub fn begin(&self, writes: bool) -> Result<()> {
        let begun = self.run(true, |session| session.client.batch_execute(if writes { WRITE } else { READ }));
        self.in_transaction.set(true);
        begun.inspect_err(|_| self.roll_back())
    }

    pub fn commit(&self) -> Result<()> {
        let committed = self.batch("COMMIT");
        self.in_transaction.set(false);
        committed
    }

    pub fn roll_back(&self) {
        if self.batch("ROLLBACK").is_err() {
            // Hanging up undoes it as well.
            self.session.take();
        }
        self.in_transaction.set(false);
    }

    fn batch(&self, sql: &str) -> Result<()> {
        self.run(false, |session| session.client.batch_execute(sql))
    }

    pub fn execute(&self, sql: &str, cells: &[Cell]) -> Result<usize> {
        let changed = self.run(false, |session| {
            let statement = session.prepare(sql)?;
            session.client.execute(&statement, &params(cells))
        });
        changed.map(|rows| rows as usize)
    }

    pub fn query(&self, sql: &str, cells: &[Cell], visit: Visit) -> Result<()> {
        let rows = self.run(true, |session| {
            let statement = session.prepare(sql)?;
            session.client.query(&statement, &params(cells))
        });
        visit_all(&rows?, visit)
    }

    /// For use inside a transaction.
    pub fn scan(&self, sql: &str, visit: Visit) -> Result<()> {
        self.batch(&format!("DECLARE scan NO SCROLL CURSOR FOR {sql}"))?;
        loop {
            match self.run(false, |session| session.client.query("FETCH 1024 FROM scan", &[]))? {
                rows if rows.is_empty() => return self.batch("CLOSE scan"),
                rows => visit_all(&rows, visit)?,
            }
        }
    }

    /// A connection is found to be dead only by using it, so work that `may_repeat` gets a second try on a new one.
    fn run<T>(&self, may_repeat: bool, work: impl Fn(&mut Session) -> Result<T, postgres::Error>) -> Result<T> {
        let mut slot = self.session.borrow_mut();
        let was_open = slot.is_some();
        let session = match &mut *slot {
            Some(session) => session,
            None if self.in_transaction.get() => return Err(Error::Unreachable("the connection was lost".into())),
            None => {
                let mut client = self.address.connect()?;
                client.batch_execute(SESSION)?;
                slot.insert(Session { client, statements: HashMap::default() })
            }
        };
        let result = work(session).map_err(Error::from);
        if let Err(Error::Unreachable(_)) = result {
            *slot = None;
            drop(slot);
            if was_open && may_repeat && !self.in_transaction.get() {
                return self.run(false, work);
            }
        }
        result
    }
}

impl Session {
    fn prepare(&mut self, sql: &str) -> Result<Statement, postgres::Error> {
        if let Some(statement) = self.statements.get(sql) {
            return Ok(statement.clone());
        }
        let statement = self.client.prepare(&sql.replace('?', "$"))?;
        self.statements.insert(sql.to_owned(), statement.clone());
        Ok(statement)
    }
}

fn params<'a>(cells: &'a [Cell]) -> Vec<&'a (dyn ToSql + Sync)> {
    cells.iter().map(|cell| cell as _).collect()
}

fn visit_all(rows: &[postgres::Row], visit: Visit) -> Result<()> {
    let mut cells = Vec::new();
    for row in rows {
        cells.clear();
        for (at, column) in row.columns().iter().enumerate() {
            cells.push(match row.try_get(at)? {
                Cell::Blob(bytes) if TEXT_COLUMNS.contains(&column.name()) => Cell::Text(bytes),
                cell => cell,
            });
        }
        visit(&Row(&cells))?;
    }
    Ok(())
}

/// The library's errors say what went wrong only in their causes.
pub(super) fn explain(error: &postgres::Error) -> String {
    match (error.as_db_error(), error.source()) {
        // Its detail may quote a row.
        (Some(refusal), _) => refusal.message().to_owned(),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}

impl From<postgres::Error> for Error {
    fn from(error: postgres::Error) -> Self {
        let is_io = error.source().is_some_and(|cause| cause.is::<std::io::Error>());
        match error.code() {
            Some(&SqlState::DISK_FULL) => Self::Full,
            Some(&SqlState::LOCK_NOT_AVAILABLE) => Self::Busy,
            // After a failover, the old primary may answer as a standby.
            Some(&SqlState::READ_ONLY_SQL_TRANSACTION | &SqlState::IDLE_IN_TRANSACTION_SESSION_TIMEOUT) => {
                Self::Unreachable(explain(&error))
            }
            // A failed connection, or a server that is stopping.
            Some(code) if code.code().starts_with("08") || code.code().starts_with("57P") => {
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
            Self::Integer(number) if *kind == Type::INT4 => i32::try_from(number)?.to_sql(kind, out),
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
