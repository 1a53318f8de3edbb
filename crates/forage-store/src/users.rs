//! Joining a session to its user, and erasing a user.

use std::time::{SystemTime, UNIX_EPOCH};

use forage_data::{Millis, Slate, UserId};

use crate::db::{Db, sqlite};
use crate::skipped_rows::Unlisted;
use crate::{Error, Owner, Result, SlateId, Store, Stored, Transaction, directory};

/// What [`Transaction::erase_user`] removed.
#[derive(Debug)]
pub struct Erased {
    /// In order of arrival.
    pub events: Vec<Stored>,
    /// Oldest first.
    pub slates: Vec<(SlateId, Slate)>,
    /// Those who had the user as a friend.
    pub followers: Vec<UserId>,
}

impl Store {
    /// Moves SQLite's write-ahead log into the database and cuts it to nothing. It fails with [`Error::Busy`] while a
    /// long read, such as a backup, needs the log.
    pub fn empty_log(&self) -> Result<()> {
        if let Db::Sqlite(db) = &self.db { sqlite::empty_log(db) } else { Ok(()) }
    }

    /// How many times events have been erased or forgotten. A model trained at a lower count may still hold them.
    pub fn erasure_count(&self) -> Result<u64> {
        Ok(self.value::<i64>("SELECT removals FROM totals", ())?.unwrap_or(0) as u64)
    }
}

impl Transaction<'_> {
    /// Gives a session's events, slates and attributes to `user`, and frees its name. Returns how many events moved.
    pub fn merge_session(&self, session: UserId, user: UserId) -> Result<usize> {
        let mut events = self.take_events(session)?;
        events.iter_mut().for_each(|event| event.user = user);
        self.append(&events)?;
        self.execute("UPDATE slates SET user_id = ?2 WHERE user_id = ?1", (session.0, user.0))?;
        self.merge_totals(session, user)?;
        match self.take_attributes(session)?.map(|attributes| self.put_user_attributes(&[(user, attributes)])) {
            // A login must not fail for that. The user keeps their own.
            None | Some(Err(Error::TooManyAttributes(_))) => {}
            Some(merged) => _ = merged?,
        }
        let digest = self.identity(session)?.map(|(name, _)| Owner::Session(&name).digest());
        self.execute("INSERT INTO logins VALUES (?1, ?2, ?3)", (user.0, session.0, digest))?;
        self.drop_name(session)?;
        Ok(events.len())
    }

    /// Removes a user's name, events, slates, attributes and edges, and leaves tombstones of the name, of the sessions
    /// merged into it and of the event ids. The write-ahead log holds the data until [`Store::empty_log`].
    pub fn erase_user(&self, user: UserId) -> Result<Erased> {
        let (events, slates) = (self.take_events(user)?, self.slates_of(user, usize::MAX)?);
        self.erase_totals(user, &slates)?;
        // This and the keys are scans. An index on either would slow every write for the sake of a rare one.
        let followers = "DELETE FROM friends WHERE friend_id = ?1 RETURNING user_id";
        let followers = self.collect(followers, [user.0], |row| Ok(UserId(row.get(0)?)))?;
        self.bury_keys(&self.take_keys(user)?)?;
        let sessions = "DELETE FROM logins WHERE user_id = ?1 RETURNING digest";
        let sessions = self.collect(sessions, [user.0], |row| row.get::<Option<i64>>(0))?;
        self.execute("DELETE FROM friends WHERE user_id = ?1", [user.0])?;
        self.execute("DELETE FROM slates WHERE user_id = ?1", [user.0])?;
        self.take_attributes(user)?;
        self.note_removal(&events)?;

        if let Some((name, is_session)) = self.identity(user)? {
            let unlisted = Unlisted {
                digests: sessions.into_iter().flatten().collect(),
                sessions: events.iter().map(|event| event.step.session).collect(),
                name: None,
            };
            self.bury_with(if is_session { Owner::Session(&name) } else { Owner::User(&name) }, unlisted)?;
        }
        self.drop_name(user)?;
        Ok(Erased { events, slates, followers })
    }

    /// Erases a user or session that has nothing stored. They may be in a skipped row, or in a batch still on its way.
    pub fn erase_stranger(&self, owner: Owner) -> Result<()> {
        self.bury_with(owner, Unlisted::default())
    }

    fn bury_with<'a>(&self, owner: Owner<'a>, mut unlisted: Unlisted<'a>) -> Result<()> {
        unlisted.digests.insert(owner.digest());
        unlisted.name = Some(owner.name());
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as Millis;
        self.bury_owners(unlisted.digests.iter().copied(), now)?;
        self.dir().map_or(Ok(()), |dir| directory::remove_leftovers(dir).and_then(|()| unlisted.erase_in(dir)))
    }

    /// Counts an erasure, so that the next training replaces every model that has learned from these events.
    pub(crate) fn note_removal(&self, events: &[Stored]) -> Result<()> {
        self.execute("UPDATE totals SET removals = removals + ?1", [i64::from(!events.is_empty())])?;
        self.retire_unused_kinds(events.iter().map(|event| event.step.kind))
    }

    fn drop_name(&self, user: UserId) -> Result<()> {
        self.execute("UPDATE users SET name = NULL WHERE id = ?1", [user.0]).map(drop)
    }
}
