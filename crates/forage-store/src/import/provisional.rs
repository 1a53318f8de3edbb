//! Provisional numbers, which an import's names get while its files are read, without asking the database.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use super::spill::{Scratch, Stream};
use crate::names::Names;
use crate::{Error, Result};

/// Beyond this many names of one sort the cache starts again. A name may then get a second number.
const CAPACITY: usize = 7_000_000;
/// A cache of that many, which takes 134 MB.
const MOST_SLOTS: usize = CAPACITY.next_power_of_two();
/// No import may have more names.
pub(super) const MOST_NAMES: u32 = u32::MAX / 2;

/// A name's number while the files are being read. Within a [`NameBatch`] it is only the name's place there.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Provisional(u32);

impl Provisional {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// 96 bits of hash: a quarter of the memory of the names, and no pointer to follow. Among as many names as fit in the
/// cache, the chance of any collision is under one in 10^15.
pub(super) type Key = [u32; 3];

/// Names to be numbered together.
#[derive(Default)]
pub(super) struct NameBatch {
    text: String,
    names: Vec<(Names, Key, Range<usize>)>,
}

impl NameBatch {
    #[inline]
    pub fn push(&mut self, names: Names, name: &str) -> Provisional {
        let hash = xxh3_128(name.as_bytes());
        let key = [hash as u32, (hash >> 32) as u32, (hash >> 64) as u32];
        self.names.push((names, key, self.text.len()..self.text.len() + name.len()));
        self.text.push_str(name);
        Provisional(self.names.len() as u32 - 1)
    }

    pub fn len(&self) -> usize {
        self.names.len()
    }

    pub fn name(&self, place: Provisional) -> &str {
        &self.text[self.names[place.index()].2.clone()]
    }

    pub fn key(&self, place: Provisional) -> Key {
        self.names[place.index()].1
    }

    /// Which part of a [`ByUser`](super::spill::ByUser) a user belongs in. It is the same for both numbers of a name.
    pub fn part(&self, user: Provisional) -> u8 {
        self.key(user)[0] as u8
    }
}

/// A key and its number. The key of an empty one is all zeros.
type Slot = (Key, Provisional);

/// A hash table with linear probing. With a million users each lookup waits for main memory, and a library's table
/// cannot be asked to start many of those waits at once.
struct Cache {
    slots: Vec<Slot>,
    filled: usize,
}

impl Default for Cache {
    fn default() -> Self {
        Self { slots: vec![Slot::default(); 64], filled: 0 }
    }
}

impl Cache {
    #[inline]
    fn home(&self, key: Key) -> usize {
        key[1] as usize & (self.slots.len() - 1)
    }

    /// The slot that has the key, or else the empty one that is to have it.
    #[inline]
    fn slot(&mut self, key: Key) -> &mut Slot {
        let mut at = self.home(key);
        while self.slots[at].0 != key && self.slots[at].0 != Key::default() {
            at = (at + 1) & (self.slots.len() - 1);
        }
        &mut self.slots[at]
    }

    fn insert(&mut self, key: Key, number: Provisional) {
        if self.filled * 2 >= self.slots.len() && self.slots.len() < MOST_SLOTS {
            let larger = vec![Slot::default(); self.slots.len() * 2];
            for slot in std::mem::replace(&mut self.slots, larger).into_iter().filter(|slot| *slot != Slot::default()) {
                *self.slot(slot.0) = slot;
            }
        }
        *self.slot(key) = (key, number);
        self.filled += 1;
    }
}

/// The names that the files have, in order of their first appearance.
#[derive(Default)]
pub(super) struct NameLog {
    caches: [Cache; 4],
    count: u32,
    pub log: Stream,
    /// Whether a name may be in the log twice.
    pub has_repeats: bool,
}

impl NameLog {
    /// The numbers of a batch's names, in order.
    pub fn numbers(&mut self, scratch: &mut Scratch, batch: &NameBatch) -> Result<Vec<Provisional>> {
        // This loop has no branch that depends on what it loads, so the processor overlaps the loads.
        let homes = Vec::from_iter(batch.names.iter().map(|&(names, key, _)| {
            let cache = &self.caches[names as usize];
            cache.slots[cache.home(key)]
        }));
        let mut numbers = Vec::with_capacity(homes.len());
        for (home, (names, key, place)) in homes.into_iter().zip(&batch.names) {
            let (found, number) = if home.0 == *key { home } else { *self.caches[*names as usize].slot(*key) };
            numbers.push(if found == *key {
                number
            } else {
                self.add(scratch, *names, *key, &batch.text[place.clone()])?
            });
        }
        Ok(numbers)
    }

    fn add(&mut self, scratch: &mut Scratch, names: Names, key: Key, name: &str) -> Result<Provisional> {
        names.check(name)?;
        if self.count == MOST_NAMES {
            return Err(Error::TooManyEvents);
        }
        let (cache, number) = (&mut self.caches[names as usize], Provisional(self.count));
        if cache.filled == CAPACITY {
            (*cache, self.has_repeats) = (Cache::default(), true);
        }
        cache.insert(key, number);
        self.count += 1;
        self.log.push(scratch, &(names, name)).map(|()| number)
    }

    /// Writes the rest of the log, and frees the caches.
    pub fn finish(&mut self, scratch: &mut Scratch) -> Result<()> {
        self.caches = Default::default();
        self.log.finish(scratch)
    }
}

#[cfg(test)]
mod tests {
    use foldhash::HashMap;
    use proptest::collection::vec;

    use super::*;

    proptest::proptest! {
        #![proptest_config(proptest::test_runner::Config::with_cases(20))]

        #[test]
        fn names_are_numbered_as_by_a_plain_map(batches in vec(vec((0..2_usize, 0..400_u32), 0..300), 0..6)) {
            let mut scratch = Scratch::new(std::env::temp_dir()).unwrap();
            let (mut log, mut plain) = (NameLog::default(), HashMap::default());
            for names in batches {
                let (mut batch, mut expected) = (NameBatch::default(), Vec::new());
                for (sort, name) in names {
                    batch.push([Names::Users, Names::Items][sort], &name.to_string());
                    let next = plain.len();
                    expected.push(*plain.entry((sort, name)).or_insert(next));
                }
                assert!(log.numbers(&mut scratch, &batch).unwrap().into_iter().map(Provisional::index).eq(expected));
            }
        }
    }
}
