//! Text ids, and the dense numbers that stand for them.

use forage_data::{ItemId, KindId, MAX_ID_BYTES, UserId};

use crate::db::Row;
use crate::{Error, Result, Store, Transaction};

/// A set of names that are numbered together.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Names {
    Users,
    /// Numbered with the users, but a session and a user may have the same name.
    Sessions,
    Items,
    Kinds,
}

impl Names {
    /// Whose history an event goes in: its user's or, failing that, its session's stand-in's.
    pub fn owner<'a>(user: Option<&'a str>, session: Option<&'a str>) -> Option<(Self, &'a str)> {
        user.map(|user| (Self::Users, user)).or(session.map(|session| (Self::Sessions, session)))
    }

    fn what(self) -> &'static str {
        match self {
            Self::Users => "a user's",
            Self::Sessions => "a session's",
            Self::Items => "an item's",
            Self::Kinds => "an event type's",
        }
    }

    fn find_sql(self) -> &'static str {
        match self {
            Self::Users => "SELECT id FROM users WHERE name = ?1 AND is_session = 0",
            Self::Sessions => "SELECT id FROM users WHERE name = ?1 AND is_session = 1",
            Self::Items => "SELECT id FROM items WHERE name = ?1",
            Self::Kinds => "SELECT id FROM kinds WHERE name = ?1",
        }
    }

    /// The query for the next number, and the statement that gives it to a name.
    fn add_sql(self) -> [&'static str; 2] {
        const NEXT_USER: &str = "SELECT max(id) + 1 FROM users";
        match self {
            Self::Users => [NEXT_USER, "INSERT INTO users VALUES (?1, ?2, 0)"],
            Self::Sessions => [NEXT_USER, "INSERT INTO users VALUES (?1, ?2, 1)"],
            Self::Items => ["SELECT max(id) + 1 FROM items", "INSERT INTO items VALUES (?1, ?2, NULL)"],
            Self::Kinds => ["SELECT max(id) + 1 FROM kinds", "INSERT INTO kinds VALUES (?1, ?2)"],
        }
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
        Ok(self.value(Names::Users.find_sql(), [name])?.map(UserId))
    }

    /// The stand-in user for the session of this name.
    pub fn find_session(&self, name: &str) -> Result<Option<UserId>> {
        Ok(self.value(Names::Sessions.find_sql(), [name])?.map(UserId))
    }

    /// The name behind an id, and whether it is a session's. An erased user and a merged session have none.
    pub fn identity(&self, user: UserId) -> Result<Option<(String, bool)>> {
        let sql = "SELECT name, is_session FROM users WHERE id = ?1 AND name IS NOT NULL";
        Ok(self.collect(sql, [user.0], read_identity)?.pop())
    }

    /// Every name, and whether it is a session's, in id order.
    pub fn identities(&self) -> Result<Vec<(String, bool)>> {
        self.collect("SELECT name, is_session FROM users WHERE name IS NOT NULL ORDER BY id", (), read_identity)
    }

    /// How many users and sessions there are, without those that were erased or merged.
    pub fn identity_count(&self) -> Result<usize> {
        Ok(self.value::<u32>("SELECT count(name) FROM users", ())?.unwrap_or(0) as usize)
    }

    /// How many user ids have been given out.
    pub fn user_count(&self) -> Result<usize> {
        Ok(self.value::<u32>("SELECT id FROM users ORDER BY id DESC LIMIT 1", ())?.map_or(0, |last| last as usize + 1))
    }

    /// The event types, indexed by [`KindId`].
    pub fn kinds(&self) -> Result<Vec<String>> {
        self.collect("SELECT name FROM kinds ORDER BY id", (), |row| row.get(0))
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

    /// The type's number, which is new if the type is.
    pub fn intern_kind(&self, name: &str) -> Result<KindId> {
        kind_id(self.intern(Names::Kinds, name)?)
    }

    pub(crate) fn intern(&self, names: Names, name: &str) -> Result<u32> {
        if let Some(id) = self.value(names.find_sql(), [name])? {
            return Ok(id);
        }
        check_length(names.what(), name)?;
        let [next, add] = names.add_sql();
        let id = self.value(next, ())?.flatten().unwrap_or(0);
        self.execute(add, (id, name)).map(|_| id)
    }
}

pub(crate) fn kind_id(number: u32) -> Result<KindId> {
    number.try_into().map(KindId).map_err(|_| Error::TooManyKinds)
}
