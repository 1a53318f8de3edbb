//! Numbers for names, without asking the database for every row.

use std::ops::Range;

use foldhash::HashMap;
use xxhash_rust::xxh3::xxh3_128;

use crate::names::Names;
use crate::{Result, Transaction};

/// Beyond this many names of one sort, about 140 MB, the cache starts again.
const CAPACITY: usize = 7_000_000;

/// Keyed by 96 bits of hash: a quarter of the memory of the names, and no pointer to follow. Among as many names as
/// fit, the chance of any collision is under one in 10^15.
#[derive(Default)]
pub(super) struct NameCache([HashMap<[u32; 3], u32>; 4]);

fn key(name: &str) -> [u32; 3] {
    let hash = xxh3_128(name.as_bytes());
    [hash as u32, (hash >> 32) as u32, (hash >> 64) as u32]
}

impl NameCache {
    #[inline]
    pub fn number(&mut self, store: &Transaction, names: Names, name: &str) -> Result<u32> {
        let (key, numbers) = (key(name), &mut self.0[names as usize]);
        if let Some(&number) = numbers.get(&key) {
            return Ok(number);
        }
        if numbers.len() == CAPACITY {
            numbers.clear();
        }
        let number = store.intern(names, name)?;
        numbers.insert(key, number);
        Ok(number)
    }

    /// The numbers of a batch's names, in order. The batch is left empty.
    pub fn numbers(&mut self, store: &Transaction, batch: &mut NameBatch) -> Result<Vec<u32>> {
        let known: Vec<_> =
            batch.keys.iter().map(|(names, key, _)| self.0[*names as usize].get(key).copied()).collect();
        let numbers = known.into_iter().zip(batch.keys.drain(..)).map(|(known, (names, _, place))| match known {
            Some(number) => Ok(number),
            None => self.number(store, names, &batch.text[place]),
        });
        let numbers = numbers.collect();
        batch.text.clear();
        numbers
    }
}

/// Names to be looked up together. With a million users each lookup waits for main memory, and only in a tight loop
/// does the processor overlap those waits.
#[derive(Default)]
pub(super) struct NameBatch {
    text: String,
    keys: Vec<(Names, [u32; 3], Range<usize>)>,
}

impl NameBatch {
    #[inline]
    pub fn push(&mut self, names: Names, name: &str) {
        self.keys.push((names, key(name), self.text.len()..self.text.len() + name.len()));
        self.text.push_str(name);
    }
}
