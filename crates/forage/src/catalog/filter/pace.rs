//! Judging a catalogue item by item without keeping anybody else waiting.

use std::time::{Duration, Instant};

use forage_data::ItemId;
use parking_lot::RwLockReadGuard;

use crate::catalog::{Entry, Items};

/// The longest that one request's conditions may take. A search of a million descriptions takes well under it.
const LONGEST: Duration = Duration::from_secs(5);
/// How many items are judged between two looks at the clock and the lock.
const SLICE: usize = 32;

/// The catalogue, lent on the terms that a waiting write gets its turn and that the work ends on time. A write that
/// waits also blocks every later reader, so a long hold would stall all requests.
pub(crate) struct Paced<'a> {
    items: RwLockReadGuard<'a, Items>,
    started: Instant,
    judged: usize,
}

impl<'a> Paced<'a> {
    pub fn new(items: RwLockReadGuard<'a, Items>) -> Self {
        Self { items, started: Instant::now(), judged: 0 }
    }

    /// The items as they are now. They may have changed after any call of [`entry`](Self::entry).
    pub fn items(&self) -> &Items {
        &self.items
    }

    /// The error is a phrase that follows the word "filter".
    pub(super) fn entry(&mut self, item: ItemId) -> Result<&Entry, String> {
        self.judged += 1;
        if self.judged.is_multiple_of(SLICE) {
            RwLockReadGuard::bump(&mut self.items);
            if self.started.elapsed() > LONGEST {
                return Err(format!("took more than {LONGEST:?}: use fewer or simpler conditions"));
            }
        }
        Ok(self.items.entry(item))
    }
}
