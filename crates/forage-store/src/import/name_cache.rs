//! Numbers for names, without asking the database for every row.

use foldhash::HashMap;
use forage_data::UserId;
use xxhash_rust::xxh3::xxh3_128;

use crate::names::Names;
use crate::{Error, Result, Store};

/// Beyond this many names of one sort, about 140 MB, the cache starts again.
const CAPACITY: usize = 7_000_000;

/// Keyed by 96 bits of hash: a quarter of the memory of the names, and no pointer to follow. Among as many names as
/// fit, the chance of any collision is under one in 10^15.
#[derive(Default)]
pub(super) struct NameCache([HashMap<[u32; 3], u32>; 4]);

impl NameCache {
    #[inline]
    pub fn number(&mut self, store: &Store, names: Names, name: &str) -> Result<u32> {
        let hash = xxh3_128(name.as_bytes());
        let key = [hash as u32, (hash >> 32) as u32, (hash >> 64) as u32];
        let numbers = &mut self.0[names as usize];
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

    /// The user or, failing that, the session's stand-in.
    #[inline]
    pub fn owner(&mut self, store: &Store, user: Option<&str>, session: Option<&str>) -> Result<UserId> {
        let (names, name) = Names::owner(user, session).ok_or(Error::Nobody)?;
        self.number(store, names, name).map(UserId)
    }
}
