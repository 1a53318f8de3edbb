//! Queries that stay prepared, on a connection that is ours alone. Planning a lookup takes longer than running it.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use tokio_postgres::types::Type;
use tokio_postgres::{Client, Error};

use super::Statement;

/// A plan that was made for a small table may read all of it, so none is kept for long.
const LIFETIME: Duration = Duration::from_secs(10);

pub(super) struct Prepared {
    queries: RefCell<HashMap<(String, Vec<Type>), tokio_postgres::Statement>>,
    since: Cell<Instant>,
}

impl Prepared {
    pub fn new() -> Self {
        Self { queries: RefCell::default(), since: Instant::now().into() }
    }

    pub async fn get(&self, client: &Client, query: &Statement) -> Result<tokio_postgres::Statement, Error> {
        if self.since.get().elapsed() > LIFETIME {
            self.since.set(Instant::now());
            self.queries.take();
        }
        let key = (query.sql.clone(), Vec::from_iter(query.params().into_iter().map(|(_, kind)| kind)));
        if let Some(known) = self.queries.borrow().get(&key) {
            return Ok(known.clone());
        }
        let prepared = client.prepare_typed(&key.0, &key.1).await?;
        self.queries.borrow_mut().insert(key, prepared.clone());
        Ok(prepared)
    }
}
