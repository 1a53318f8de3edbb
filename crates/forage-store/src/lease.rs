//! Which of the replicas on PostgreSQL leads.
//!
//! The lease is a row with an expiry by the database's clock. A lock would need a session, which a pooler does not
//! give, and would be held for ever by a process that hangs with its connection open.

use std::time::Duration;

use crate::{Location, Result, Store};

/// How long a leader that has stopped renewing is waited for.
pub const LEASE_TERM: Duration = Duration::from_secs(5);

/// One replica's bid to lead. Dropping it hands the lead on at once.
#[derive(Debug)]
pub struct Lease {
    store: Store,
    id: i64,
    is_held: bool,
}

impl Lease {
    /// A bid that has not been made yet, with a connection of its own to a shared store.
    pub fn new(location: &Location) -> Result<Self> {
        Ok(Self { store: location.open_reader()?, id: crate::random(), is_held: false })
    }

    /// What [`Store::leader`] gives while this lease is held.
    pub fn id(&self) -> i64 {
        self.id
    }

    /// Takes the lease if it is free, or extends it, and says whether this replica leads for the next [`LEASE_TERM`].
    pub fn renew(&mut self) -> Result<bool> {
        // It takes no write lock, so that a long write does not cost the leader its lease.
        let sql = "UPDATE forage.lease SET holder = ?1, expires = clock_timestamp() + ?2 * interval '1 ms'
                   WHERE holder = ?1 OR expires < clock_timestamp() RETURNING id";
        self.is_held = self.store.value::<i64>(sql, (self.id, LEASE_TERM.as_millis() as i64))?.is_some();
        Ok(self.is_held)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if self.is_held {
            // If this fails, it expires.
            let sql = "UPDATE forage.lease SET expires = '-infinity' WHERE holder = ?1 RETURNING id";
            let _ = self.store.value::<i64>(sql, [self.id]);
        }
    }
}

impl Store {
    /// The id of the [`Lease`] that is in force, if there is one.
    pub fn leader(&self) -> Result<Option<i64>> {
        let sql = "SELECT holder FROM forage.lease WHERE expires >= clock_timestamp()";
        if self.is_shared() { self.value(sql, ()) } else { Ok(None) }
    }
}
