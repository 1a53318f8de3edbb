//! The database that replicas share.
//!
//! Every write takes one lock, as in SQLite. So numbers are committed in the order in which they are given out, and a
//! reader who has seen one has seen all before it. With sequences, a later number could commit first.
//!
//! A pooler such as PgBouncer gives each transaction whichever server connection is free, and lends that to other
//! programs afterwards. So no setting, lock or temporary table outlasts a transaction, and queries stay prepared only
//! where there is no pooler.

mod address;
mod convert;
mod prepared;
mod session;
mod statement;
mod tls;

use std::cell::{self, RefCell};
use std::fmt;

pub use address::Address;
use convert::visit_all;
use futures_util::TryStreamExt;
use futures_util::future::{join, try_join_all};
use session::{Connection, Patience, Session};
pub(super) use statement::Statement;
use statement::translate;
use tokio_postgres::{Client, SimpleQueryMessage};

use super::{Access, Visit};
use crate::{Error, Result, schema};

/// The lock's first number is "Forg". The idle timeout takes it from a process that hangs while holding it. Writes
/// look rows up by key, and at the default cost of a page the planner would read a whole table for a long list of keys.
const BEGIN_WRITE: &str = "BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL idle_in_transaction_session_timeout = '10s'; SET LOCAL lock_timeout = '60s'; SET LOCAL jit = off;
    SET LOCAL random_page_cost = 0.1;
    SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off';
    SELECT pg_advisory_xact_lock(1181708903, 0)";
const WAITING_WRITERS: &str = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND classid = 1181708903
    AND NOT granted AND database = (SELECT oid FROM pg_database WHERE datname = current_database())";
const BEGIN_READ: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ; SET LOCAL jit = off";
/// A number that changes whenever the data may have been set back: after a failover, a restart, or a restore of the
/// tables. It cannot be told from the data alone, since other replicas may have written since.
pub(crate) const INCARNATION: &str = "(extract(epoch FROM pg_postmaster_start_time()) * 1e6)::bigint
    # pg_relation_filenode('forage.users')::bigint";

/// Unsent writes go out by themselves once there are this many. `try_join_all` starts up to 30 futures in their order.
const MOST_UNSENT: usize = 24;

/// One connection, which is made again whenever it has been lost outside a transaction.
pub(crate) struct Postgres {
    address: Address,
    session: RefCell<Option<Session>>,
    /// Writes of the open transaction, which go out ahead of its next statement.
    unsent: RefCell<Vec<Statement>>,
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
        Self {
            address: address.clone(),
            session: RefCell::default(),
            unsent: RefCell::default(),
            in_transaction: false.into(),
        }
    }

    /// 0 for a database without our tables, and an error for one that a later Forage has upgraded.
    pub fn schema_version(&self) -> Result<usize> {
        let sql = "SELECT count(*) FROM pg_tables WHERE schemaname = 'forage' AND tablename = 'version'";
        if self.number(sql)? == Some(0) { Ok(0) } else { self.known(self.number("SELECT number FROM forage.version")?) }
    }

    fn known(&self, version: Option<i64>) -> Result<usize> {
        // `pg_restore` creates every table first, and fills this one last.
        let version = version.ok_or_else(|| Error::Unreachable("its tables are being restored".into()))?;
        schema::known(version as usize, &self.address)
    }

    /// Refuses to go on with a database that was upgraded, or replaced by an older one, since it was opened.
    pub fn require_current(&self, version: Option<i64>) -> Result<()> {
        if self.known(version)? == schema::VERSION { Ok(()) } else { Err(Error::OutOfStep) }
    }

    /// Runs the SQL that leads to `version`, in the transaction that is open.
    pub fn migrate(&self, sql: &str, version: usize) -> Result<()> {
        self.batch(&format!("SET LOCAL search_path = forage; {sql}; UPDATE version SET number = {version}"))
    }

    pub fn incarnation(&self) -> Result<i64> {
        Ok(self.number(&format!("SELECT {INCARNATION}"))?.unwrap_or(0))
    }

    pub fn is_awaited(&self) -> Result<bool> {
        Ok(self.number(WAITING_WRITERS)? > Some(0))
    }

    pub fn begin(&self, access: Access) -> Result<()> {
        let sql = match access {
            Access::Read => BEGIN_READ,
            Access::Write => &format!("{BEGIN_WRITE}; SELECT number FROM forage.version"),
            Access::Migrate => BEGIN_WRITE,
        };
        let patience = if access == Access::Read { Patience::Lookup } else { Patience::Long };
        let answer = self.run(patience, true, async |client| client.simple_query(sql).await);
        self.in_transaction.set(true);
        let checked = answer.and_then(|answer| {
            let last = answer.iter().rev().find_map(|message| match message {
                SimpleQueryMessage::Row(row) => row.get(0),
                _ => None,
            });
            let version = last.and_then(|number| number.parse().ok());
            if access == Access::Write { self.require_current(version) } else { Ok(()) }
        });
        checked.inspect_err(|_| self.roll_back())
    }

    pub fn commit(&self) -> Result<()> {
        // If an unsent write fails, PostgreSQL takes this for a rollback.
        let committed = self.batch("COMMIT");
        self.in_transaction.set(false);
        committed
    }

    pub fn roll_back(&self) {
        self.unsent.take();
        if self.batch("ROLLBACK").is_err() {
            // Hanging up undoes it as well.
            self.session.take();
        }
        self.in_transaction.set(false);
    }

    fn batch(&self, sql: &str) -> Result<()> {
        self.run(Patience::Long, false, async |client| client.batch_execute(sql).await)
    }

    pub fn execute(&self, statement: &Statement) -> Result<usize> {
        self.run(Patience::Long, false, async |client| execute(client, statement).await).map(|rows| rows as usize)
    }

    /// Adds a write to the transaction that is open, without waiting for it.
    pub fn send(&self, statement: Statement) -> Result<()> {
        if self.unsent.borrow().len() == MOST_UNSENT {
            return self.execute(&statement).map(drop);
        }
        self.unsent.borrow_mut().push(statement);
        Ok(())
    }

    /// Outside a transaction it must be quick, and may be run twice. A request may be waiting for it.
    pub fn query(&self, statement: &Statement, visit: Visit) -> Result<()> {
        let patience = if self.in_transaction.get() { Patience::Long } else { Patience::Lookup };
        let stream = self.run(patience, true, async |connection| connection.start_query(statement).await)?;
        // Once the answer has begun, the database is there, and a long answer may take its time.
        let stream = cell::Cell::new(Some(stream));
        let rest = async |_: &Connection| stream.take().expect("it is not repeated").try_collect::<Vec<_>>().await;
        visit_all(&self.run(Patience::Long, false, rest)?, visit)
    }

    fn number(&self, sql: &str) -> Result<Option<i64>> {
        let mut number = None;
        self.query(&Statement::new(sql, &[])?, &mut |row| row.get(0).map(|found| number = found))?;
        Ok(number)
    }

    /// Visits any number of rows, within the transaction that is open.
    pub fn scan(&self, sql: &str, visit: Visit) -> Result<()> {
        self.batch(&format!("DECLARE scan NO SCROLL CURSOR FOR {}", translate(sql)))?;
        loop {
            match self
                .run(Patience::Long, false, async |client| client.query_typed("FETCH 1024 FROM scan", &[]).await)?
            {
                rows if rows.is_empty() => return self.batch("CLOSE scan"),
                rows => visit_all(&rows, visit)?,
            }
        }
    }

    /// A connection is found to be dead only by using it, so work that `may_repeat` gets a second try on a new one.
    fn run<T>(
        &self,
        patience: Patience,
        may_repeat: bool,
        work: impl AsyncFn(&Connection) -> Result<T, tokio_postgres::Error>,
    ) -> Result<T> {
        let (mut slot, unsent) = (self.session.borrow_mut(), self.unsent.take());
        let work = async |client: &Connection| {
            let (earlier, answer) =
                join(try_join_all(unsent.iter().map(|write| execute(client, write))), work(client)).await;
            earlier.and(answer)
        };
        let mut may_repeat = may_repeat && slot.is_some() && !self.in_transaction.get();
        loop {
            let session = match &mut *slot {
                Some(session) => session,
                None if self.in_transaction.get() => return Err(Error::Unreachable("the connection was lost".into())),
                None => slot.insert(Session::connect(&self.address)?),
            };
            match session.wait(patience, work) {
                Err(Error::Unreachable(why)) => {
                    *slot = None;
                    if !std::mem::take(&mut may_repeat) {
                        return Err(Error::Unreachable(why));
                    }
                }
                result => return result,
            }
        }
    }
}

async fn execute(client: &Client, statement: &Statement) -> Result<u64, tokio_postgres::Error> {
    client.execute_typed(&statement.sql, &statement.params()).await
}
