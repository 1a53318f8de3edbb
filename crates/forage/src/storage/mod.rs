//! The connections to the store, the feed of changes and the leader's lease. Only this folder knows how replicas work.
//!
//! Every write says what it changed, as a [`Change`], and memory is touched only by the [`Subscriber`] that is handed
//! that. On a directory this happens right after the commit. On PostgreSQL the change goes into a feed in the write's
//! own transaction, and every replica applies the feed in order, its own writes included.

mod change;
pub(crate) mod compact;
mod feed;
mod lock;

use std::ops::Deref;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::Duration;

pub(crate) use change::{Activity, Change, Conversion, Erasure, Login, Served};
use feed::Feed;
pub(crate) use feed::{Position, Subscriber};
use forage_data::{MINUTE, Millis};
use forage_store::{Error as StoreError, Lease, Location, Pool, Store, Transaction};
pub use lock::DirLock;
use parking_lot::{Mutex, MutexGuard};

use crate::api::{Error, Result, now};

/// How long the feed keeps a change. A replica that falls further behind reads the store afresh.
const FEED_KEPT_FOR: Millis = 5 * MINUTE;
/// While the database is away, one request in this long tries it.
const PROBE_EVERY: Millis = 5000;

pub(crate) struct Storage {
    /// `None` for a store in memory, which also has no readers.
    location: Option<Location>,
    readers: Option<Pool>,
    writer: Mutex<Store>,
    feed: Feed,
    /// On PostgreSQL, the connection by which this replica leads.
    lease: Option<Mutex<Lease>>,
    /// While the database is away, when a request is next to try it. Otherwise 0.
    next_probe: AtomicI64,
}

impl Storage {
    /// `applied` is the number of the last change in the feed that memory already has.
    pub fn new(store: Store, applied: i64) -> Result<Self> {
        let location = store.location().cloned();
        let lease = location.as_ref().filter(|_| store.is_shared()).map(Lease::new).transpose()?;
        let feed = Feed::default();
        feed.lock().applied = applied;
        Ok(Self {
            readers: location.clone().map(Pool::new),
            location,
            writer: Mutex::new(store),
            feed,
            lease: lease.map(Mutex::new),
            next_probe: AtomicI64::default(),
        })
    }

    pub fn location(&self) -> Option<&Location> {
        self.location.as_ref()
    }

    /// Whether other replicas may be writing to the store.
    pub fn is_shared(&self) -> bool {
        self.lease.is_some()
    }

    /// Runs `read` on a connection of its own, so that it waits for no write. The caller must not hold the
    /// [`Writer`], since a store in memory has only the one connection.
    pub fn read<T>(&self, read: impl FnOnce(&Store) -> Result<T>) -> Result<T> {
        match &self.readers {
            Some(readers) => read(&*readers.get()?),
            None => read(&self.writer.lock()),
        }
    }

    /// Runs `read` on a snapshot of the store that is of the same moment as memory. No change is applied until `read`
    /// drops the guard that it is given.
    pub fn read_in_step<T>(
        &self,
        subscriber: &dyn Subscriber,
        read: impl FnOnce(&Store, MutexGuard<Position>) -> Result<T>,
    ) -> Result<T> {
        self.read(|store| {
            let mut position = self.feed.lock();
            store.snapshot(|| {
                if self.is_shared() {
                    position.catch_up(store, subscriber)?;
                }
                read(store, position)
            })
        })
    }

    /// Waits for the one connection that writes.
    pub fn writer<'a>(&'a self, subscriber: &'a dyn Subscriber) -> Writer<'a> {
        Writer { storage: self, subscriber, store: self.writer.lock() }
    }

    pub fn try_writer<'a>(&'a self, subscriber: &'a dyn Subscriber) -> Option<Writer<'a>> {
        self.writer.try_lock().map(|store| Writer { storage: self, subscriber, store })
    }

    /// How far memory has got in the feed. No change is applied while this is held.
    pub fn position(&self) -> MutexGuard<'_, Position> {
        self.feed.lock()
    }

    /// Applies all that other replicas have committed, and notes whether the database could be reached.
    pub fn catch_up(&self, subscriber: &dyn Subscriber) -> Result<()> {
        if !self.is_shared() {
            return Ok(());
        }
        let result = self.read(|store| self.feed.catch_up(store, subscriber));
        let is_away = matches!(result, Err(Error::Store(StoreError::Unreachable(_))));
        self.next_probe.store(if is_away { now() + PROBE_EVERY } else { 0 }, Relaxed);
        result
    }

    /// Catches up before a request. While the database is away memory serves as it is, and because a machine that has
    /// vanished is slow to say so, only one request in a while waits to try it.
    pub fn catch_up_if_reachable(&self, subscriber: &dyn Subscriber) -> Result<()> {
        let claim = |probe| (probe == 0 || now() >= probe).then(|| if probe == 0 { 0 } else { now() + PROBE_EVERY });
        if !self.is_shared() || self.next_probe.fetch_update(Relaxed, Relaxed, claim).is_err() {
            return Ok(());
        }
        match self.catch_up(subscriber) {
            Err(Error::Store(StoreError::Unreachable(_))) => Ok(()),
            result => result,
        }
    }

    /// Whether this is the replica that is to fine-tune, train and save. The first to ask leads until it loses its
    /// connection, so each should ask every second or so.
    pub fn leads(&self) -> Result<bool> {
        self.lease.as_ref().map_or(Ok(true), |lease| Ok(lease.lock().renew()?))
    }

    /// Removes the old changes from the feed. The leader does this now and then.
    pub fn prune_feed(&self) -> Result<()> {
        if !self.is_shared() {
            return Ok(());
        }
        Ok(self.writer.lock().transaction(|tx| tx.prune_changes(now() - FEED_KEPT_FOR))?)
    }
}

/// The connection that writes. No other write of this process happens while it is held.
pub(crate) struct Writer<'a> {
    storage: &'a Storage,
    subscriber: &'a dyn Subscriber,
    store: MutexGuard<'a, Store>,
}

impl Deref for Writer<'_> {
    type Target = Store;

    fn deref(&self) -> &Store {
        &self.store
    }
}

impl Writer<'_> {
    /// Runs `work` as one transaction and, only if that commits, has its change applied to memory.
    pub fn commit<T>(&mut self, work: impl FnOnce(&Transaction) -> Result<(T, Change)>) -> Result<T> {
        let Self { storage: Storage { feed, .. }, subscriber, store } = self;
        if !store.is_shared() {
            let _no_other_change = feed.lock();
            let (result, change) = store.transaction(work)?;
            return subscriber.apply(store, change).map(|()| result);
        }
        let result = store.transaction(|tx| {
            feed.catch_up(tx, *subscriber)?;
            let (result, change) = work(tx)?;
            tx.announce(now(), &feed::encode(&change))?;
            Ok::<_, Error>(result)
        })?;
        // The write stands even if this fails, and whatever reads next catches up first.
        let _ = feed.catch_up(store, *subscriber);
        Ok(result)
    }

    /// Runs a transaction that changes nothing of which memory has a copy.
    pub fn transaction<T>(&mut self, work: impl FnOnce(&Transaction) -> Result<T>) -> Result<T> {
        self.exclusively(|mut store| store.write(work))
    }

    /// Runs `work` while no other replica writes, and with all that they have written applied.
    pub fn exclusively<T>(&mut self, work: impl FnOnce(Exclusive) -> Result<T>) -> Result<T> {
        let Self { storage: Storage { feed, .. }, subscriber, store } = self;
        if !store.is_shared() {
            return work(Exclusive::Alone(store));
        }
        store.transaction(|tx| feed.catch_up(tx, *subscriber).and_then(|()| work(Exclusive::Locked(tx))))
    }

    /// The connection itself, for an import, which makes its own transactions.
    pub fn store_mut(&mut self) -> &mut Store {
        &mut self.store
    }

    /// Lets the writes that are waiting go first, and sleeps for `pause` meanwhile.
    pub fn give_way(&mut self, pause: Duration) {
        MutexGuard::unlocked_fair(&mut self.store, || std::thread::sleep(pause));
    }
}

/// Sole use of the store. A directory needs no transaction for that, and opens one only if something is written.
pub(crate) enum Exclusive<'a, 'tx> {
    Alone(&'a mut Store),
    Locked(&'a Transaction<'tx>),
}

impl Deref for Exclusive<'_, '_> {
    type Target = Store;

    fn deref(&self) -> &Store {
        match self {
            Self::Alone(store) => store,
            Self::Locked(tx) => tx,
        }
    }
}

impl Exclusive<'_, '_> {
    pub fn write<T>(&mut self, work: impl FnOnce(&Transaction) -> Result<T>) -> Result<T> {
        match self {
            Self::Alone(store) => store.transaction(work),
            Self::Locked(tx) => work(tx),
        }
    }
}
