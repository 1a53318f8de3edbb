//! The feed of changes, through which replicas on PostgreSQL hear of one another's writes.

use forage_store::Store;
use parking_lot::{Mutex, MutexGuard};

use super::Change;
use crate::api::Result;

/// Written before each change in the feed. A change of another version counts as missed.
const VERSION: u8 = 2;
const PAGE: usize = 256;

/// Whatever keeps memory in step with the store.
pub(crate) trait Subscriber {
    /// Takes in a committed change. Changes come one at a time, in the order of their commits. `store` may be read for
    /// the items and event types that the change is the first to name.
    fn apply(&self, store: &Store, change: Change) -> Result<()>;
}

/// How far memory has got in the feed.
#[derive(Default)]
pub(crate) struct Position {
    /// The number of the last change that was applied.
    pub applied: i64,
    /// Whether changes were lost, so that everything must be counted and loaded again.
    pub has_missed: bool,
}

/// Its lock is held while a change is applied, on a directory too, so holding it keeps memory at one moment.
#[derive(Default)]
pub(super) struct Feed(Mutex<Position>);

pub(super) fn encode(change: &Change) -> Vec<u8> {
    postcard::to_stdvec(&(VERSION, change)).expect("every length is known")
}

impl Feed {
    pub fn lock(&self) -> MutexGuard<'_, Position> {
        self.0.lock()
    }

    /// Applies every change that `store` has and memory lacks.
    pub fn catch_up(&self, store: &Store, subscriber: &dyn Subscriber) -> Result<()> {
        loop {
            // Usually there is nothing new, and requests should not queue for the lock to find that out.
            let applied = self.lock().applied;
            let page = store.changes_after(applied, PAGE)?;
            if page.is_empty() {
                return Ok(());
            }
            self.lock().apply_page(store, subscriber, &page)?;
            if page.len() < PAGE {
                return Ok(());
            }
        }
    }
}

impl Position {
    /// Applies every change that `store` has and memory lacks, without letting any other thread apply one.
    pub(super) fn catch_up(&mut self, store: &Store, subscriber: &dyn Subscriber) -> Result<()> {
        while let page = store.changes_after(self.applied, PAGE)?
            && !page.is_empty()
        {
            self.apply_page(store, subscriber, &page)?;
        }
        Ok(())
    }

    fn apply_page(&mut self, store: &Store, subscriber: &dyn Subscriber, page: &[(i64, Vec<u8>)]) -> Result<()> {
        for (number, bytes) in page {
            match postcard::from_bytes(bytes) {
                // Another thread read the same page and got here first.
                _ if *number <= self.applied => continue,
                Ok((VERSION, change)) if *number == self.applied + 1 => subscriber.apply(store, change)?,
                _ => {
                    self.has_missed = true;
                    subscriber.apply(store, Change::Everything)?;
                }
            }
            self.applied = *number;
        }
        Ok(())
    }
}
