//! Connections for reads, which then wait for no write.

use forage_store::{Location, Store};
use parking_lot::{Condvar, Mutex};

use crate::Result;

/// PostgreSQL allows only so many connections, which all the replicas must share.
const MOST_SHARED: usize = 8;

#[derive(Default)]
pub(crate) struct Readers {
    /// The idle ones, and how many are in use.
    pool: Mutex<(Vec<Store>, usize)>,
    returned: Condvar,
}

impl Readers {
    pub fn lend<T>(&self, location: &Location, read: impl FnOnce(&Store) -> Result<T>) -> Result<T> {
        let mut pool = self.pool.lock();
        self.returned
            .wait_while(&mut pool, |(_, lent)| matches!(location, Location::Database(_)) && *lent >= MOST_SHARED);
        pool.1 += 1;
        let mut loan = Loan { readers: self, store: pool.0.pop() };
        drop(pool);
        let store = loan.store.take().map_or_else(|| location.open_reader(), Ok)?;
        let result = read(&store);
        loan.store = Some(store);
        result
    }
}

/// Frees its place however the read ends.
struct Loan<'a> {
    readers: &'a Readers,
    store: Option<Store>,
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        let mut pool = self.readers.pool.lock();
        pool.0.extend(self.store.take());
        pool.1 -= 1;
        self.readers.returned.notify_one();
    }
}
