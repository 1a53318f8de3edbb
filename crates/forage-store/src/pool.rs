//! Connections for reads, which then wait for no write.

use std::ops::Deref;

use deadpool::unmanaged::Object;

use crate::{Location, Result, Store};

/// PostgreSQL allows only so many connections, which all the replicas must share.
const SHARED_READERS: usize = 8;
/// SQLite's are cheap, so there are enough that a read seldom waits for one.
const EMBEDDED_READERS: usize = 256;

/// Read-only connections to a store that is open. Each is made when it is first needed.
pub struct Pool {
    location: Location,
    /// This kind of pool starts no thread, so a forked Python process inherits nothing half-dead.
    slots: deadpool::unmanaged::Pool<Option<Box<Store>>>,
}

impl Pool {
    /// A pool that has made no connection yet.
    pub fn new(location: Location) -> Self {
        let size = if matches!(location, Location::Database(_)) { SHARED_READERS } else { EMBEDDED_READERS };
        Self { location, slots: (0..size).map(|_| None).into() }
    }

    /// Lends a connection, and waits for one if all are in use.
    pub fn get(&self) -> Result<impl Deref<Target = Store> + use<>> {
        // On a thread of Tokio's, a constrained wait could be told to yield, which a blocking call cannot do.
        let slot = pollster::block_on(tokio::task::unconstrained(self.slots.get()));
        let mut slot = slot.expect("the pool is never closed, and has no time limit");
        if slot.is_none() {
            *slot = Some(Box::new(self.location.open_reader()?));
        }
        Ok(Loan(slot))
    }
}

/// A connection that goes back to its pool when it is dropped.
struct Loan(Object<Option<Box<Store>>>);

impl Deref for Loan {
    type Target = Store;

    fn deref(&self) -> &Store {
        self.0.as_deref().expect("the slot was filled before it was lent")
    }
}
