//! The connections to the store, the feed of changes and the leader's lease. Only this folder knows how replicas work.
//!
//! Every write says what it changed, as a [`Change`], and memory is touched only by the [`Subscriber`] that is handed
//! that. On a directory this happens right after the commit. On PostgreSQL the change goes into a feed in the write's
//! own transaction, and every replica applies the feed in order, its own writes included. A directory has a feed too,
//! of the few things that could not be counted again after a kill, and of all that a guest writes.

mod change;
pub(crate) mod compact;
mod feed;
mod link;
mod lock;

use std::ops::Deref;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::Relaxed};
use std::time::Duration;

pub(crate) use change::{Activity, Change, Conversion, Erasure, Login, Retraction, Served};
use feed::Feed;
pub(crate) use feed::{Position, Subscriber};
use forage_data::{MINUTE, Millis};
use forage_store::{FeedPosition, Lease, Location, Pool, Store, Transaction};
use link::Link;
pub use lock::DirLock;
use parking_lot::{Mutex, MutexGuard};

use crate::api::{Result, now};

/// How long the feed keeps a change. A replica that falls further behind reads the store afresh.
const FEED_KEPT_FOR: Millis = 5 * MINUTE;
const PRUNE_EVERY: Millis = 10_000;

pub(crate) struct Storage {
    /// `None` for a store in memory, which also has no readers and no feed.
    location: Option<Location>,
    readers: Option<Pool>,
    writer: Mutex<Store>,
    feed: Feed,
    /// Where the feed stood when memory was read, which tells whether the database is still the same.
    opened_at: FeedPosition,
    /// On PostgreSQL, this replica's bid to lead.
    lease: Option<Mutex<Lease>>,
    pruned_at: AtomicI64,
    is_guest: AtomicBool,
    pub link: Link,
}

impl Storage {
    /// `applied` is the place in the feed that memory has reached.
    pub fn new(store: Store, applied: FeedPosition) -> Result<Self> {
        let location = store.location().cloned();
        let lease = location.as_ref().filter(|_| store.is_shared()).map(Lease::new).transpose()?;
        Ok(Self {
            readers: location.clone().map(Pool::new),
            location,
            writer: Mutex::new(store),
            feed: Feed::new(applied),
            opened_at: applied,
            lease: lease.map(Mutex::new),
            pruned_at: AtomicI64::default(),
            is_guest: AtomicBool::default(),
            link: Link::default(),
        })
    }

    pub fn location(&self) -> Option<&Location> {
        self.location.as_ref()
    }

    /// Whether other replicas may be writing to the store.
    pub fn is_shared(&self) -> bool {
        self.lease.is_some()
    }

    /// From now on this engine writes beside a server that may hold the directory, and tells it of each change in full,
    /// as replicas tell one another.
    pub fn become_guest(&self) {
        self.is_guest.store(true, Relaxed);
    }

    pub fn is_guest(&self) -> bool {
        self.is_guest.load(Relaxed)
    }

    /// Runs `read` on a connection of its own, so that it waits for no write. The caller must not hold the
    /// [`Writer`], since a store in memory has only the one connection.
    pub fn read<T>(&self, read: impl FnOnce(&Store) -> Result<T>) -> Result<T> {
        self.link.require_reachable()?;
        self.with_reader(|store| {
            if self.link.is_away() {
                // It may have come back without its latest writes.
                store.feed_after(self.opened_at, 0)?;
                self.link.set_away(false);
            }
            read(store)
        })
    }

    fn with_reader<T>(&self, read: impl FnOnce(&Store) -> Result<T>) -> Result<T> {
        self.link.guard(|| match &self.readers {
            Some(readers) => read(&*readers.get()?),
            None => read(&self.writer.lock()),
        })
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
                if self.location.is_some() {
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

    /// Applies all that other processes have announced. It tries the database even while that is away.
    pub fn catch_up(&self, subscriber: &dyn Subscriber) -> Result<()> {
        if self.location.is_none() { Ok(()) } else { self.with_reader(|store| self.follow_feed(store, subscriber)) }
    }

    fn follow_feed(&self, store: &Store, subscriber: &dyn Subscriber) -> Result<()> {
        self.feed.catch_up(store, subscriber).inspect(|()| self.link.set_away(false))
    }

    /// Catches up with the other replicas before a request. While the database is away, memory serves as it is.
    pub fn catch_up_if_reachable(&self, subscriber: &dyn Subscriber) -> Result<()> {
        if !self.is_shared() || self.link.require_reachable().is_err() {
            return Ok(());
        }
        self.catch_up(subscriber).or_else(|error| if self.link.is_away() { Ok(()) } else { Err(error) })
    }

    /// Whether this is the replica that is to fine-tune, train and save. The first to ask leads for as long as it asks
    /// again within [`forage_store::LEASE_TERM`].
    pub fn leads(&self) -> Result<bool> {
        self.lease.as_ref().map_or(Ok(true), |lease| self.link.guard(|| Ok(lease.lock().renew()?)))
    }

    /// Takes the lease of the storage that this one replaces, so that the lead does not change hands.
    pub fn take_lease(&self, old: &Self) {
        if let Some((ours, theirs)) = self.lease.as_ref().zip(old.lease.as_ref()) {
            std::mem::swap(&mut *ours.lock(), &mut *theirs.lock());
        }
    }

    /// Removes the old changes from the replicas' feed, if that is due. A directory's is pruned by each save, and
    /// by a guest, which never saves.
    pub fn prune_feed_if_due(&self, subscriber: &dyn Subscriber) -> Result<()> {
        if !(self.is_shared() || self.is_guest()) || now().abs_diff(self.pruned_at.load(Relaxed)) < PRUNE_EVERY as u64 {
            return Ok(());
        }
        self.pruned_at.store(now(), Relaxed);
        self.writer(subscriber).transaction(prune_feed)
    }
}

/// Removes the changes that every running engine has had time to apply.
pub(crate) fn prune_feed(tx: &Transaction) -> Result<()> {
    Ok(tx.prune_changes(now() - FEED_KEPT_FOR)?)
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
    /// Runs `work` as one transaction and, only if that commits, has its change applied to memory. Nothing that
    /// follows the commit can fail the call, or the caller would send again what has been stored.
    pub fn commit<T>(&mut self, work: impl FnOnce(&Transaction) -> Result<(T, Change)>) -> Result<T> {
        if self.store.is_shared() { self.commit_through_feed(work) } else { self.commit_and_apply(work) }
    }

    fn commit_through_feed<T>(&mut self, work: impl FnOnce(&Transaction) -> Result<(T, Change)>) -> Result<T> {
        let result = self.transaction(|tx| {
            let (result, change) = work(tx)?;
            tx.announce(now(), &feed::encode(&change))?;
            Ok(result)
        })?;
        // Whatever reads next catches up first.
        let _ = self.storage.link.guard(|| self.storage.follow_feed(&self.store, self.subscriber));
        Ok(result)
    }

    fn commit_and_apply<T>(&mut self, work: impl FnOnce(&Transaction) -> Result<(T, Change)>) -> Result<T> {
        let Self { storage, subscriber, store } = self;
        let (mut position, has_feed) = (storage.feed.lock(), storage.location.is_some());
        let (result, mut change, applied) = storage.link.guard(|| {
            store.transaction(|tx| {
                if has_feed {
                    position.catch_up(tx, *subscriber)?;
                }
                if storage.is_guest() {
                    // The directory's server announces little of what it writes, so nothing cached can be trusted.
                    subscriber.apply(tx, Change::Everything)?;
                    subscriber.apply(tx, Change::Experiments)?;
                }
                let (result, mut change) = work(tx)?;
                let entry = match storage.is_guest() {
                    true => Some(feed::encode(&change)),
                    false => has_feed.then(|| feed::encode_for_directory(&mut change)).flatten(),
                };
                let applied = match entry {
                    Some(entry) => tx.announce(now(), &entry).and_then(|()| tx.feed_end())?,
                    None => position.applied,
                };
                Ok((result, change, applied))
            })
        })?;
        position.applied = applied;
        if let Change::Activity(activity) = &mut change {
            activity.is_latest = true;
        }
        position.has_missed |= matches!(change, Change::Retracted(_));
        if subscriber.apply(store, change).is_err() {
            position.miss(store, *subscriber);
        }
        Ok(result)
    }

    /// Runs a transaction that changes nothing of which memory has a copy.
    pub fn transaction<T>(&mut self, work: impl FnOnce(&Transaction) -> Result<T>) -> Result<T> {
        self.exclusively(|mut store| store.write(work))
    }

    /// Runs `work` while no other replica writes, and with all that they have written applied.
    pub fn exclusively<T>(&mut self, work: impl FnOnce(Exclusive) -> Result<T>) -> Result<T> {
        let Self { storage, subscriber, store } = self;
        storage.link.require_reachable()?;
        storage.link.guard(|| match storage.location {
            None => work(Exclusive::Alone(store)),
            Some(Location::Dir(_)) => {
                storage.follow_feed(store, *subscriber).and_then(|()| work(Exclusive::Alone(store)))
            }
            Some(Location::Database(_)) => {
                store.transaction(|tx| storage.follow_feed(tx, *subscriber).and_then(|()| work(Exclusive::Locked(tx))))
            }
        })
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

/// Sole use of the store among its replicas. A directory opens a transaction only if something is written, so as not to
/// interrupt an import. Until then a guest may write.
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
