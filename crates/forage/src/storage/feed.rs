//! The feed of changes, through which memory hears of other processes' writes, and of those since it was last saved.

use forage_store::{FeedPosition, Store};
use parking_lot::{Mutex, MutexGuard};

use super::{Activity, Change};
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
pub(crate) struct Position {
    /// The place after the last change that was applied.
    pub applied: FeedPosition,
    /// Whether changes were lost, so that everything must be counted and loaded again.
    pub has_missed: bool,
}

/// Its lock is held while a change is applied, so holding it keeps memory at one moment.
pub(super) struct Feed(Mutex<Position>);

pub(super) fn encode(change: &Change) -> Vec<u8> {
    encode_as(change, matches!(change, Change::Retracted(_)))
}

/// `lacks_events` tells the reader that the change has lost its events, so that those must be counted afresh.
fn encode_as(change: &Change, lacks_events: bool) -> Vec<u8> {
    postcard::to_stdvec(&(VERSION, lacks_events, change)).expect("every length is known")
}

/// What a directory's feed keeps of a change: only that which could not be counted again from the tables after a kill.
/// That is the reward of a like and which impression it answered, and the impressions that a removal took out.
pub(super) fn encode_for_directory(change: &mut Change) -> Option<Vec<u8>> {
    match change {
        Change::Activity(Activity { conversions, .. }) if !conversions.is_empty() => {
            let kept = Activity { conversions: conversions.clone(), ..Activity::default() };
            Some(encode(&Change::Activity(kept)))
        }
        Change::Erased(erasure) => {
            let events = std::mem::take(&mut erasure.events);
            let encoded = encode_as(change, true);
            if let Change::Erased(erasure) = change {
                erasure.events = events;
            }
            Some(encoded)
        }
        Change::Retracted(_) => Some(encode(change)),
        _ => None,
    }
}

impl Feed {
    pub fn new(applied: FeedPosition) -> Self {
        Self(Mutex::new(Position { applied, has_missed: false }))
    }

    pub fn lock(&self) -> MutexGuard<'_, Position> {
        self.0.lock()
    }

    /// Applies every change that `store` has and memory lacks.
    pub fn catch_up(&self, store: &Store, subscriber: &dyn Subscriber) -> Result<()> {
        loop {
            // Usually there is nothing new, and requests should not queue for the lock to find that out.
            let applied = self.lock().applied;
            let page = store.feed_after(applied, PAGE)?;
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
        while let page = store.feed_after(self.applied, PAGE)?
            && !page.is_empty()
        {
            self.apply_page(store, subscriber, &page)?;
        }
        Ok(())
    }

    fn apply_page(
        &mut self,
        store: &Store,
        subscriber: &dyn Subscriber,
        page: &[(FeedPosition, Vec<u8>)],
    ) -> Result<()> {
        for (place, bytes) in page {
            match postcard::from_bytes(bytes) {
                // Another thread read the same page and got here first.
                _ if place.number <= self.applied.number => continue,
                Ok((VERSION, lacks_events, change)) if place.number == self.applied.number + 1 => {
                    subscriber.apply(store, change)?;
                    self.has_missed = self.has_missed || lacks_events;
                }
                _ => self.miss(store, subscriber),
            }
            self.applied = *place;
        }
        Ok(())
    }

    /// Gives up on a change. What is cached is dropped at once, and the counts are put right by the next refresh.
    pub(super) fn miss(&mut self, store: &Store, subscriber: &dyn Subscriber) {
        self.has_missed = true;
        // This reads nothing, and so cannot fail.
        let _ = subscriber.apply(store, Change::Everything);
    }
}
