//! Connections for reads, which then wait for no write.

use crate::{Error, Location, Result, Store};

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

    /// Lends `read` a connection, and waits for one if all are in use.
    pub fn read<T, E: From<Error>>(&self, read: impl FnOnce(&Store) -> Result<T, E>) -> Result<T, E> {
        // On a thread of Tokio's, a constrained wait could be told to yield, which a blocking call cannot do.
        let slot = pollster::block_on(tokio::task::unconstrained(self.slots.get()));
        match &mut *slot.expect("the pool is never closed, and has no time limit") {
            Some(store) => read(store),
            empty => read(empty.insert(Box::new(self.location.open_reader()?))),
        }
    }
}
