//! Tracked slates that wait to be written. They are written in batches, since losing the last few loses no event.

use forage_data::{Fields, Slate};

use crate::api::UserKey;

/// With this many impressions waiting, it is time to write them...
const FULL: usize = 1 << 15;
/// ...and with this many, the store is stuck and no more are kept.
const MOST: usize = 1 << 20;

/// A slate that waits, and whom it is for. A newcomer gets their number only when it is written.
pub(crate) struct Unwritten {
    pub user: UserKey,
    pub slate: Slate,
    pub context: Fields,
}

impl Unwritten {
    /// A slate without items takes memory too.
    fn size(&self) -> usize {
        self.slate.slots.len().max(1)
    }
}

#[derive(Default)]
pub(super) struct ImpressionBuffer {
    slates: Vec<Unwritten>,
    impressions: usize,
    /// How many of those impressions the store has been too busy for already. They do not count towards `FULL`, or
    /// every request would try the store again.
    refused: usize,
    /// How many slates have been tracked, and how many of those could not be written.
    pub tracked: u64,
    pub lost: u64,
}

impl ImpressionBuffer {
    pub fn push(&mut self, unwritten: Unwritten) {
        self.tracked += 1;
        if self.impressions < MOST {
            self.impressions += unwritten.size();
            self.slates.push(unwritten);
        } else {
            self.lost += 1;
        }
    }

    pub fn is_empty(&self) -> bool {
        self.slates.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.impressions - self.refused >= FULL
    }

    pub fn take(&mut self) -> Vec<Unwritten> {
        (self.impressions, self.refused) = (0, 0);
        std::mem::take(&mut self.slates)
    }

    /// Takes back slates that could not be written for the time being.
    pub fn put_back(&mut self, slates: Vec<Unwritten>) {
        let impressions: usize = slates.iter().map(Unwritten::size).sum();
        (self.impressions, self.refused) = (self.impressions + impressions, self.refused + impressions);
        self.slates.splice(..0, slates);
    }
}
