//! One connection to PostgreSQL, on which nothing waits for ever.
//!
//! A database can accept connections and then say nothing, which TCP does not notice. A long statement looks the same,
//! so silence is judged by the quick ones: when a lookup times out, every wait for that database is given up.

use std::ops::Deref;
use std::pin::pin;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use tokio::runtime::Runtime;
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_postgres::types::Type;
use tokio_postgres::{Client, Config, RowStream};

use super::convert::explain;
use super::prepared::Prepared;
use super::{Address, Statement};
use crate::{Error, Result};

/// How often a wait looks at whether another connection has found the database silent.
const CHECK_EVERY: Duration = Duration::from_millis(100);
/// After that, calls fail at once for this long, which clears the queue for the pool's connections.
const REST: Duration = Duration::from_secs(1);
/// The time for a goodbye or a cancellation, which are only courtesies.
const COURTESY: Duration = Duration::from_millis(100);

/// Gives the connection its real name, and a row, if the server got the name `$1` on connecting. A pooler makes its own
/// connections, and passes its clients' names on later or not at all.
const RENAME_IF_DIRECT: &str = "SELECT set_config(name, $2, false) FROM pg_settings
    WHERE name = 'application_name' AND reset_val = $1";

/// How long to wait for an answer.
#[derive(Clone, Copy)]
pub(super) enum Patience {
    /// For a read by key.
    Lookup,
    /// For a write, which may queue for the lock, or a scan, which may sort a whole table.
    Long,
}

impl Patience {
    fn limit(self) -> Duration {
        Duration::from_secs(match self {
            Self::Lookup => 2,
            Self::Long => 600,
        })
    }
}

/// When a database last failed to answer in time. All connections to one [`Address`] share it.
#[derive(Default)]
pub(super) struct Silence(Mutex<Option<Instant>>);

impl Silence {
    fn last(&self) -> std::sync::MutexGuard<'_, Option<Instant>> {
        self.0.lock().expect("nothing panics while holding it")
    }

    /// Waits for `work` until `limit` has passed, or another wait has timed out.
    async fn bound<T>(&self, limit: Duration, work: impl Future<Output = T>) -> Result<T> {
        if self.last().is_some_and(|time| time.elapsed() < REST) {
            return Err(silent());
        }
        let (mut work, started) = (pin!(work), Instant::now());
        loop {
            if let Ok(answer) = timeout(CHECK_EVERY, &mut work).await {
                return Ok(answer);
            }
            let mut last = self.last();
            if started.elapsed() >= limit {
                *last = Some(Instant::now());
            }
            if *last >= Some(started) {
                return Err(silent());
            }
        }
    }
}

fn silent() -> Error {
    Error::Unreachable("it does not answer".into())
}

/// A runtime that does not wait for a stuck lookup of a host's name when it is dropped.
struct Driver(Option<Runtime>);

impl Driver {
    fn run<T>(&self, work: impl Future<Output = T>) -> T {
        self.0.as_ref().expect("it is taken only when dropped").block_on(work)
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

pub(super) struct Connection {
    client: Client,
    /// `None` behind a pooler.
    prepared: Option<Prepared>,
}

impl Deref for Connection {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl Connection {
    pub async fn start_query(&self, query: &Statement) -> Result<RowStream, tokio_postgres::Error> {
        let Some(prepared) = &self.prepared else { return self.query_typed_raw(&query.sql, query.params()).await };
        self.query_raw(&prepared.get(self, query).await?, query.params().into_iter().map(|(param, _)| param)).await
    }
}

pub(super) struct Session {
    address: Address,
    /// Dropping it tells the server goodbye.
    client: Option<Connection>,
    connection: JoinHandle<Result<(), tokio_postgres::Error>>,
    driver: Driver,
}

impl Session {
    pub fn connect(address: &Address) -> Result<Self> {
        if !address.is_pooled.load(Relaxed) {
            let (name, mark) = (address.config.get_application_name(), format!("forage-{:x}", crate::random()));
            let mut session = Self::open(address, Config::clone(&address.config).application_name(&mark))?;
            let rename = async |client: &Connection| {
                client.query_typed(RENAME_IF_DIRECT, &[(&mark, Type::TEXT), (&name, Type::TEXT)]).await
            };
            if !session.wait(Patience::Lookup, rename)?.is_empty() {
                session.client.iter_mut().for_each(|client| client.prepared = Some(Prepared::new()));
                return Ok(session);
            }
            address.is_pooled.store(true, Relaxed);
        }
        Self::open(address, &address.config)
    }

    fn open(address: &Address, config: &Config) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let driver = Driver(Some(runtime.map_err(|error| Error::Unreachable(error.to_string()))?));
        let (client, connection) = driver.run(async {
            let connected = address.silence.bound(address.connect_limit(), config.connect(address.tls.clone()));
            let (client, connection) = connected.await?.map_err(|error| Error::Unreachable(explain(&error)))?;
            Ok::<_, Error>((client, tokio::spawn(connection)))
        })?;
        Ok(Self { address: address.clone(), client: Some(Connection { client, prepared: None }), connection, driver })
    }

    /// After [`Error::Unreachable`] the session must not be used again.
    pub fn wait<T>(
        &self,
        patience: Patience,
        work: impl AsyncFn(&Connection) -> Result<T, tokio_postgres::Error>,
    ) -> Result<T> {
        let client = self.client.as_ref().expect("it is taken only when dropped");
        let started = Instant::now();
        self.driver.run(async {
            let answer = self.address.silence.bound(patience.limit(), work(client)).await;
            if answer.is_err() && started.elapsed() >= CHECK_EVERY {
                // A statement that is waiting for a lock would keep its server process after we have hung up.
                let _ = timeout(COURTESY, client.cancel_token().cancel_query(self.address.tls.clone())).await;
            }
            Ok(answer??)
        })
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.client = None;
        let _ = self.driver.run(async { timeout(COURTESY, &mut self.connection).await });
    }
}
