//! Text ids, and the dense numbers that stand for them.

use foldhash::HashMap;
use forage_data::{ItemId, MAX_ID_BYTES, UserId};
use serde::{Deserialize, Serialize};

use crate::db::{Cell, Row, ToCell};
use crate::{Error, Result, Store, Transaction};

/// Whose history an event goes in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Owner<'a> {
    /// The user of this name.
    User(&'a str),
    /// The stand-in user for the anonymous session of this name.
    Session(&'a str),
}

impl<'a> Owner<'a> {
    /// An event's user or, failing that, its session.
    pub fn new(user: Option<&'a str>, session: Option<&'a str>) -> Option<Self> {
        user.map(Self::User).or(session.map(Self::Session))
    }

    pub(crate) fn name(self) -> &'a str {
        let (Self::User(name) | Self::Session(name)) = self;
        name
    }

    pub(crate) fn names(self) -> Names {
        if let Self::User(_) = self { Names::Users } else { Names::Sessions }
    }
}

/// A set of names that are numbered together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Names {
    Users,
    /// Numbered with the users, but a session and a user may have the same name.
    Sessions,
    Items,
    Kinds,
}

impl Names {
    fn table(self) -> &'static str {
        match self {
            Self::Users | Self::Sessions => "users",
            Self::Items => "items",
            Self::Kinds => "kinds",
        }
    }

    /// Refuses a name that is empty or too long.
    pub fn check(self, name: &str) -> Result<()> {
        let whose = match self {
            Self::Users => "a user's",
            Self::Sessions => "a session's",
            Self::Items => "an item's",
            Self::Kinds => "an event type's",
        };
        check_length(whose, name)
    }

    fn new_row(self, number: u32, name: &str) -> impl Iterator<Item = Cell<'_>> {
        let rest = match self {
            Self::Users | Self::Sessions => Some(Cell::Integer((self == Self::Sessions).into())),
            Self::Items => Some(Cell::Null),
            Self::Kinds => None,
        };
        [Cell::Integer(number.into()), name.cell()].into_iter().chain(rest)
    }
}

fn read_identity(row: &Row) -> Result<(String, bool)> {
    Ok((row.get(0)?, row.get::<i64>(1)? == 1))
}

pub(crate) fn check_length(what: &'static str, id: &str) -> Result<()> {
    match id.len() {
        1..=MAX_ID_BYTES => Ok(()),
        bytes => Err(Error::IdLength { what, bytes }),
    }
}

impl Store {
    /// The user of this name. A session of the same name is somebody else.
    pub fn find_user(&self, name: &str) -> Result<Option<UserId>> {
        Ok(self.find(Names::Users, name)?.map(UserId))
    }

    /// The stand-in user for the session of this name.
    pub fn find_session(&self, name: &str) -> Result<Option<UserId>> {
        Ok(self.find(Names::Sessions, name)?.map(UserId))
    }

    /// The item of this name.
    pub fn find_item(&self, name: &str) -> Result<Option<ItemId>> {
        Ok(self.find(Names::Items, name)?.map(ItemId))
    }

    pub(crate) fn find(&self, names: Names, name: &str) -> Result<Option<u32>> {
        let sql = match names {
            Names::Users => "SELECT id FROM users WHERE name = ?1 AND is_session = 0",
            Names::Sessions => "SELECT id FROM users WHERE name = ?1 AND is_session = 1",
            Names::Items => "SELECT id FROM items WHERE name = ?1",
            Names::Kinds => "SELECT id FROM kinds WHERE name = ?1",
        };
        self.value(sql, [name])
    }

    /// The number of each of these users and sessions that is stored.
    pub fn find_owners(&self, owners: &[Owner]) -> Result<Vec<Option<UserId>>> {
        Ok(self.find_all(&named(owners))?.into_iter().map(|number| number.map(UserId)).collect())
    }

    /// [`find`](Self::find) for many users and sessions, or many items.
    fn find_all(&self, wanted: &[(Names, &str)]) -> Result<Vec<Option<u32>>> {
        let head = match wanted.first() {
            Some((Names::Items, _)) => "SELECT id, name, 0 FROM items WHERE name IN (",
            _ => "SELECT id, name, is_session FROM users WHERE name IN (",
        };
        let mut known: [HashMap<String, u32>; 2] = Default::default();
        let mut sorted = Vec::from_iter(wanted.iter().map(|&(_, name)| name));
        sorted.sort_unstable();
        sorted.dedup();
        self.for_each_row_in(head, &Vec::from_iter(sorted.into_iter().map(ToCell::cell)), |row| {
            known[usize::from(row.get::<i64>(2)? == 1)].insert(row.get(1)?, row.get(0)?);
            Ok(())
        })?;
        Ok(wanted
            .iter()
            .map(|&(names, name)| known[usize::from(names == Names::Sessions)].get(name).copied())
            .collect())
    }

    /// How many numbers have been given out.
    pub(crate) fn next_number(&self, names: Names) -> Result<u32> {
        Ok(self.value(&format!("SELECT max(id) + 1 FROM {}", names.table()), ())?.flatten().unwrap_or(0))
    }

    /// The name behind an id, and whether it is a session's. An erased user and a merged session have none.
    pub fn identity(&self, user: UserId) -> Result<Option<(String, bool)>> {
        let sql = "SELECT name, is_session FROM users WHERE id = ?1 AND name IS NOT NULL";
        Ok(self.collect(sql, [user.0], read_identity)?.pop())
    }

    /// Every name, and whether it is a session's, in id order.
    pub fn identities(&self) -> Result<Vec<(String, bool)>> {
        let sql = "SELECT name, is_session FROM users WHERE name IS NOT NULL ORDER BY id";
        self.snapshot(|| self.collect(sql, (), read_identity))
    }

    /// The ids of the users who have not been erased, without any session's.
    pub fn named_users(&self) -> Result<Vec<UserId>> {
        let sql = "SELECT id FROM users WHERE name IS NOT NULL AND is_session = 0 ORDER BY id";
        self.snapshot(|| self.collect(sql, (), |row| row.get(0).map(UserId)))
    }

    /// How many users and sessions there are, without those that were erased or merged.
    pub fn identity_count(&self) -> Result<usize> {
        self.snapshot(|| Ok(self.value::<u32>("SELECT count(name) FROM users", ())?.unwrap_or(0) as usize))
    }

    /// How many user ids have been given out.
    pub fn user_count(&self) -> Result<usize> {
        self.next_number(Names::Users).map(|count| count as usize)
    }
}

impl Transaction<'_> {
    /// The user's number, which is new if the user is.
    pub fn intern_user(&self, name: &str) -> Result<UserId> {
        self.intern(Names::Users, name).map(UserId)
    }

    /// The number of the stand-in user for an anonymous session, which is new if the session is.
    pub fn intern_session(&self, name: &str) -> Result<UserId> {
        self.intern(Names::Sessions, name).map(UserId)
    }

    /// The item's number, which is new if the item is.
    pub fn intern_item(&self, name: &str) -> Result<ItemId> {
        self.intern(Names::Items, name).map(ItemId)
    }

    pub(crate) fn intern(&self, names: Names, name: &str) -> Result<u32> {
        if let Some(number) = self.find(names, name)? {
            return Ok(number);
        }
        names.check(name)?;
        let number = self.next_number(names)?;
        let row: Vec<Cell> = names.new_row(number, name).collect();
        self.insert(names.table(), row.len(), &row).map(|()| number)
    }

    /// The numbers of these users and sessions. New ones are numbered in order.
    pub fn intern_owners(&self, owners: &[Owner]) -> Result<Vec<UserId>> {
        Ok(self.intern_all(&named(owners))?.into_iter().map(UserId).collect())
    }

    /// [`intern`](Self::intern) for many users and sessions, or many items, in a few statements.
    pub(crate) fn intern_all(&self, wanted: &[(Names, &str)]) -> Result<Vec<u32>> {
        let (known, mut places, mut new) = (self.find_all(wanted)?, HashMap::default(), Vec::new());
        for (&name, _) in wanted.iter().zip(&known).filter(|(_, known)| known.is_none()) {
            places.entry(name).or_insert_with(|| {
                new.push(name);
                new.len() - 1
            });
        }
        let added = self.add_all(&new)?;
        Ok(wanted.iter().zip(known).map(|(name, known)| known.unwrap_or_else(|| added[places[name]])).collect())
    }

    /// The same for names that are known to be new, and to differ from one another.
    pub(crate) fn add_all(&self, new: &[(Names, &str)]) -> Result<Vec<u32>> {
        let Some(&(sort, _)) = new.first() else { return Ok(Vec::new()) };
        new.iter().try_for_each(|(names, name)| names.check(name))?;
        let numbers = Vec::from_iter((self.next_number(sort)?..).take(new.len()));
        let mut rows = Vec::from_iter(numbers.iter().zip(new));
        // In the order of the index, whose pages are then each visited once.
        rows.sort_unstable_by_key(|(_, (_, name))| *name);
        let rows = rows.into_iter().flat_map(|(&number, &(names, name))| names.new_row(number, name));
        self.insert(sort.table(), 3, &Vec::from_iter(rows)).map(|()| numbers)
    }
}

fn named<'a>(owners: &[Owner<'a>]) -> Vec<(Names, &'a str)> {
    owners.iter().map(|owner| (owner.names(), owner.name())).collect()
}
