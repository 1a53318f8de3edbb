//! Numbers for the names in an import. While the files are read each name gets a provisional one, without asking the
//! database. The store's own are looked up afterwards, many at a time.

use std::ops::Range;

use foldhash::HashMap;
use forage_data::{ItemId, KindId, Millis, UserId};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use super::pace::Paced;
use super::spill::{Scratch, Stream};
use crate::db::Cell;
use crate::names::Names;
use crate::packed::decode_all;
use crate::{Error, Owner, Result};

/// Beyond this many names of one sort, about 140 MB, the cache starts again. A name may then get a second number.
const CAPACITY: usize = 7_000_000;
/// No import has more names, so the numbers from here up are free to stand for deleted users.
const FIRST_ERASED: u32 = u32::MAX / 2;

/// A name's number while the files are being read.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Provisional(u32);

/// 96 bits of hash: a quarter of the memory of the names, and no pointer to follow. Among as many names as fit in the
/// cache, the chance of any collision is under one in 10^15.
type Key = [u32; 3];

fn key(name: &str) -> Key {
    let hash = xxh3_128(name.as_bytes());
    [hash as u32, (hash >> 32) as u32, (hash >> 64) as u32]
}

/// The names that the files have, in order of their first appearance.
#[derive(Default)]
pub(super) struct NameLog {
    cache: [HashMap<Key, Provisional>; 4],
    log: Stream,
    /// For each number, a byte of its name's hash.
    parts: Vec<u8>,
}

impl NameLog {
    #[inline]
    pub fn number(&mut self, scratch: &mut Scratch, names: Names, name: &str) -> Result<Provisional> {
        let (key, cache) = (key(name), &mut self.cache[names as usize]);
        if let Some(&number) = cache.get(&key) {
            return Ok(number);
        }
        if cache.len() == CAPACITY {
            cache.clear();
        }
        names.check(name)?;
        if self.parts.len() == FIRST_ERASED as usize {
            return Err(Error::TooManyEvents);
        }
        let number = Provisional(self.parts.len() as u32);
        cache.insert(key, number);
        self.parts.push(key[0] as u8);
        self.log.push(scratch, &(names, name)).map(|()| number)
    }

    /// The numbers of a batch's names, in order. The batch is left empty.
    pub fn numbers(&mut self, scratch: &mut Scratch, batch: &mut NameBatch) -> Result<Vec<Provisional>> {
        let known: Vec<_> =
            batch.keys.iter().map(|(names, key, _)| self.cache[*names as usize].get(key).copied()).collect();
        let numbers = known.into_iter().zip(batch.keys.drain(..)).map(|(known, (names, _, place))| match known {
            Some(number) => Ok(number),
            None => self.number(scratch, names, &batch.text[place]),
        });
        let numbers = numbers.collect();
        batch.text.clear();
        numbers
    }

    /// Which part of a [`ByUser`](super::spill::ByUser) a user belongs in. It is the same for both numbers of a name.
    pub fn part(&self, user: Provisional) -> u8 {
        self.parts[user.0 as usize]
    }

    pub fn finish(mut self, scratch: &mut Scratch) -> Result<Stream> {
        self.log.finish(scratch).map(|()| self.log)
    }
}

/// Names to be looked up together. With a million users each lookup waits for main memory, and only in a tight loop
/// does the processor overlap those waits.
#[derive(Default)]
pub(super) struct NameBatch {
    text: String,
    keys: Vec<(Names, Key, Range<usize>)>,
}

impl NameBatch {
    #[inline]
    pub fn push(&mut self, names: Names, name: &str) {
        self.keys.push((names, key(name), self.text.len()..self.text.len() + name.len()));
        self.text.push_str(name);
    }
}

/// One of the import's users. It is their id in the store, unless they have been deleted from it before.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Person(u32);

/// A deleted user, whose name is stored again only if the import has something of theirs from after the deletion.
struct Erased {
    names: Names,
    name: String,
    time: Millis,
}

/// The store's number for each provisional one.
pub(super) struct Numbering<'a> {
    tx: &'a Paced<'a>,
    numbers: Vec<u32>,
    erased: Vec<Erased>,
}

impl<'a> Numbering<'a> {
    /// Stores the names of the `log` that are new.
    pub fn new(tx: &'a Paced, scratch: &Scratch, log: &Stream) -> Result<Self> {
        let mut this = Self { tx, numbers: Vec::new(), erased: Vec::new() };
        for chunk in log.chunks(scratch) {
            for batch in Vec::from_iter(decode_all(&chunk?)).chunks(1024) {
                this.add(batch)?;
                tx.give_way()?;
            }
        }
        Ok(this)
    }

    fn add(&mut self, batch: &[(Names, &str)]) -> Result<()> {
        let first = self.numbers.len();
        self.numbers.resize(first + batch.len(), 0);
        let (mut items, mut owners) = (Vec::new(), Vec::new());
        for (at, &(names, name)) in (first..).zip(batch) {
            match names {
                Names::Users => owners.push((at, Owner::User(name))),
                Names::Sessions => owners.push((at, Owner::Session(name))),
                Names::Items => items.push((at, (names, name))),
                Names::Kinds => self.numbers[at] = self.tx.intern_kind(name)?.0.into(),
            }
        }
        let mut users = Vec::new();
        let times = self.tx.erasure_times(&Vec::from_iter(owners.iter().map(|&(_, owner)| owner)))?;
        for ((at, owner), time) in owners.into_iter().zip(times) {
            let Some(time) = time else {
                users.push((at, (owner.names(), owner.name())));
                continue;
            };
            self.numbers[at] = FIRST_ERASED + self.erased.len() as u32;
            self.erased.push(Erased { names: owner.names(), name: owner.name().to_owned(), time });
        }
        for wanted in [users, items] {
            let (places, wanted): (Vec<usize>, Vec<_>) = wanted.into_iter().unzip();
            places.into_iter().zip(self.tx.intern_all(&wanted)?).for_each(|(at, number)| self.numbers[at] = number);
        }
        Ok(())
    }

    pub fn item(&self, item: Provisional) -> ItemId {
        ItemId(self.numbers[item.0 as usize])
    }

    pub fn kind(&self, kind: Provisional) -> KindId {
        KindId(self.numbers[kind.0 as usize] as u16)
    }

    pub fn person(&self, user: Provisional) -> Person {
        Person(self.numbers[user.0 as usize])
    }

    fn erasure(&self, person: Person) -> Option<&Erased> {
        self.erased.get(person.0.checked_sub(FIRST_ERASED)? as usize)
    }

    /// Whether something that a person did at this time was erased when they were deleted.
    pub fn is_erased(&self, person: Person, time: Millis) -> bool {
        self.erasure(person).is_some_and(|erased| time <= erased.time)
    }

    /// Whose history a person's new events go in, if anybody's.
    pub fn owner(&self, person: Person) -> Result<Option<UserId>> {
        if let Some(erased) = self.erasure(person) {
            self.tx.intern(erased.names, &erased.name)?;
        }
        Ok(self.users(&[person])?[0])
    }

    /// The users that these people are now. It is valid until the import next gives way.
    pub fn users(&self, people: &[Person]) -> Result<Vec<Option<UserId>>> {
        let mut heirs = HashMap::default();
        // A live write may have deleted a user or merged a session.
        if self.tx.has_given_way() {
            let (cells, mut nameless) =
                (Vec::from_iter(people.iter().map(|id| Cell::Integer(id.0.into()))), Vec::new());
            self.tx.for_each_row_in("SELECT id FROM users WHERE name IS NULL AND id IN (", &cells, |row| {
                row.get::<u32>(0).map(|id| nameless.push(id))
            })?;
            for id in nameless {
                // Deleting a user removes their logins too.
                let user = self.tx.value("SELECT user_id FROM logins WHERE session_id = ?1", [id])?;
                heirs.insert(id, user.map(UserId));
            }
        }
        let user = |&person: &Person| match self.erasure(person) {
            Some(erased) => Ok(self.tx.find(erased.names, &erased.name)?.map(UserId)),
            None => Ok(heirs.get(&person.0).copied().unwrap_or(Some(UserId(person.0)))),
        };
        people.iter().map(user).collect()
    }
}
