//! Joining a session to its user, and erasing a user.

use forage_data::{Slate, UserId};

use crate::db::{Db, sqlite};
use crate::{Result, SlateId, Store, Stored, Transaction};

/// What [`Transaction::erase_user`] removed.
#[derive(Debug)]
pub struct Erased {
    pub events: Vec<Stored>,
    pub slates: Vec<(SlateId, Slate)>,
    /// Those who had the user as a friend.
    pub followers: Vec<UserId>,
}

impl Store {
    /// Moves SQLite's write-ahead log into the database and cuts it to nothing. It fails with
    /// [`Error::Busy`](crate::Error::Busy) while a long read, such as a backup, needs the log.
    pub fn empty_log(&self) -> Result<()> {
        if let Db::Sqlite(db) = &self.db { sqlite::empty_log(db) } else { Ok(()) }
    }

    /// How many users with events have ever been erased.
    pub fn erasure_count(&self) -> Result<u64> {
        Ok(self.value::<i64>("SELECT erasures FROM totals", ())?.unwrap_or(0) as u64)
    }
}

impl Transaction<'_> {
    /// Gives a session's events and slates to `user`, and frees its name. Returns how many events moved.
    pub fn merge_session(&self, session: UserId, user: UserId) -> Result<usize> {
        let mut events = self.take_events(session)?;
        events.iter_mut().for_each(|event| event.user = user);
        self.append(&events)?;
        self.execute("UPDATE slates SET user_id = ?2 WHERE user_id = ?1", (session.0, user.0))?;
        self.execute("INSERT INTO logins VALUES (?1, ?2)", (user.0, session.0))?;
        self.drop_name(session)?;
        Ok(events.len())
    }

    /// Removes a user's name, events, slates and edges. The write-ahead log holds them until [`Store::empty_log`].
    pub fn erase_user(&self, user: UserId) -> Result<Erased> {
        if let (Some(dir), Some((name, _))) = (self.dir(), self.identity(user)?) {
            crate::import::erase_from_rejects(dir, &name)?;
        }
        let (events, slates) = (self.take_events(user)?, self.slates_of(user, usize::MAX)?);
        // This and the keys are scans. An index on either would slow every write for the sake of a rare one.
        let followers = "DELETE FROM friends WHERE friend_id = ?1 RETURNING user_id";
        let followers = self.collect(followers, [user.0], |row| Ok(UserId(row.get(0)?)))?;
        for sql in [
            "DELETE FROM event_keys WHERE user_id = ?1 OR user_id IN (SELECT session_id FROM logins WHERE user_id = ?1)",
            "DELETE FROM logins WHERE user_id = ?1",
            "DELETE FROM friends WHERE user_id = ?1",
            "DELETE FROM slates WHERE user_id = ?1",
        ] {
            self.execute(sql, [user.0])?;
        }
        self.drop_name(user)?;
        self.execute("UPDATE totals SET erasures = erasures + ?1", [i64::from(!events.is_empty())])?;
        Ok(Erased { events, slates, followers })
    }

    fn drop_name(&self, user: UserId) -> Result<()> {
        self.execute("UPDATE users SET name = NULL WHERE id = ?1", [user.0]).map(drop)
    }
}
