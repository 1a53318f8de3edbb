//! The store's own numbers for an import's provisional ones, looked up many at a time.

use std::ops::Deref;

use foldhash::HashMap;
use forage_data::{ItemId, KindId, Millis, UserId};
use serde::{Deserialize, Serialize};

use super::pace::Paced;
use super::provisional::{MOST_NAMES, NameLog, Provisional};
use super::spill::Scratch;
use crate::db::Cell;
use crate::names::Names;
use crate::packed::decode_all;
use crate::{Owner, Result};

/// The numbers from here up are free to stand for deleted users.
const FIRST_ERASED: u32 = MOST_NAMES;
/// How many chunks of names are stored together. Tens of thousands of names share many pages of the index.
const CHUNKS: usize = 10;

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
pub(super) struct Numbers(Vec<u32>);

impl Numbers {
    pub fn item(&self, item: Provisional) -> ItemId {
        ItemId(self.0[item.index()])
    }

    pub fn kind(&self, kind: Provisional) -> KindId {
        KindId(self.0[kind.index()] as u16)
    }

    pub fn person(&self, user: Provisional) -> Person {
        Person(self.0[user.index()])
    }
}

/// Those numbers, and who each person is now.
pub(super) struct Numbering<'a> {
    tx: &'a Paced<'a>,
    numbers: Numbers,
    erased: Vec<Erased>,
}

impl Deref for Numbering<'_> {
    type Target = Numbers;

    fn deref(&self) -> &Numbers {
        &self.numbers
    }
}

impl<'a> Numbering<'a> {
    /// Stores those of the `names` that are new.
    pub fn new(tx: &'a Paced, scratch: &Scratch, names: &NameLog) -> Result<Self> {
        let mut this = Self { tx, numbers: Numbers(Vec::new()), erased: Vec::new() };
        let is_first = tx.user_count()? == 0 && !names.has_repeats;
        let mut chunks = names.log.chunks(scratch);
        while let page = chunks.by_ref().take(CHUNKS).collect::<Result<Vec<_>>>()?
            && !page.is_empty()
        {
            this.add(
                &Vec::from_iter(page.iter().flat_map(|chunk| decode_all(chunk))),
                is_first && !tx.has_given_way(),
            )?;
            tx.give_way()?;
        }
        Ok(this)
    }

    fn add(&mut self, batch: &[(Names, &str)], are_users_new: bool) -> Result<()> {
        let numbers = &mut self.numbers.0;
        let first = numbers.len();
        numbers.resize(first + batch.len(), 0);
        let (mut items, mut owners) = (Vec::new(), Vec::new());
        for (at, &(names, name)) in (first..).zip(batch) {
            match names {
                Names::Users => owners.push((at, Owner::User(name))),
                Names::Sessions => owners.push((at, Owner::Session(name))),
                Names::Items => items.push((at, (names, name))),
                Names::Kinds => numbers[at] = self.tx.intern_kind(name)?.0.into(),
            }
        }
        let mut users = Vec::new();
        let times = self.tx.erasure_times(&Vec::from_iter(owners.iter().map(|&(_, owner)| owner)))?;
        for ((at, owner), time) in owners.into_iter().zip(times) {
            let Some(time) = time else {
                users.push((at, (owner.names(), owner.name())));
                continue;
            };
            numbers[at] = FIRST_ERASED + self.erased.len() as u32;
            self.erased.push(Erased { names: owner.names(), name: owner.name().to_owned(), time });
        }
        for (wanted, are_new) in [(users, are_users_new), (items, false)] {
            let (places, wanted): (Vec<usize>, Vec<_>) = wanted.into_iter().unzip();
            let found = if are_new { self.tx.add_all(&wanted) } else { self.tx.intern_all(&wanted) }?;
            places.into_iter().zip(found).for_each(|(at, number)| numbers[at] = number);
        }
        Ok(())
    }

    fn erasure(&self, person: Person) -> Option<&Erased> {
        self.erased.get(person.0.checked_sub(FIRST_ERASED)? as usize)
    }

    /// Whether something that a person did at this time was erased when they were deleted.
    pub fn is_erased(&self, person: Person, time: Millis) -> bool {
        self.erasure(person).is_some_and(|erased| time <= erased.time)
    }

    /// Stores the name of a deleted person again, because they have done something since.
    pub fn revive(&self, person: Person) -> Result<()> {
        self.erasure(person).map_or(Ok(()), |erased| self.tx.intern(erased.names, &erased.name).map(drop))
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
