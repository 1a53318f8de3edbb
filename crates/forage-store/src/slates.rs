//! The log of what was shown.

use forage_data::{Slate, UserId};
use rusqlite::Row;
use serde::{Deserialize, Serialize};

use crate::packed::{pack, unpack};
use crate::store::sql_limit;
use crate::{Result, Store};

/// A stored slate. Later slates have greater ids, and none is reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SlateId(pub i64);

impl Store {
    pub fn add_slate(&mut self, slate: &Slate) -> Result<SlateId> {
        self.insert_slate(slate)
    }

    pub(crate) fn insert_slate(&self, slate: &Slate) -> Result<SlateId> {
        let sql = "INSERT INTO slates (user_id, time, placement, slots, token, after) VALUES (?1, ?2, ?3, ?4, ?5, ?6)";
        self.execute(
            sql,
            (slate.user.map(|user| user.0), slate.time, &slate.placement, pack(&slate.slots), slate.token, slate.after),
        )?;
        Ok(SlateId(self.db.last_insert_rowid()))
    }

    /// Stores what came of a slate's impressions.
    pub fn update_slate(&mut self, id: SlateId, slate: &Slate) -> Result<()> {
        self.execute("UPDATE slates SET slots = ?2 WHERE id = ?1", (id.0, pack(&slate.slots))).map(drop)
    }

    /// Removes up to `limit` of the oldest slates that have a token and go no further than `last`, if the token is
    /// below `token` or they go no further than `surplus`. Imported slates have no token, and stay. Returns how many.
    pub fn prune_slates(&mut self, last: SlateId, token: i64, surplus: SlateId, limit: usize) -> Result<usize> {
        let oldest = "SELECT id, token FROM slates WHERE token IS NOT NULL ORDER BY token LIMIT ?1 + 0";
        let mut old = self.collect(oldest, [sql_limit(limit)], |row| Ok(<(i64, i64)>::try_from(row)?))?;
        old.retain(|&(id, its_token)| id <= last.0 && (its_token < token || id <= surplus.0));
        if !old.is_empty() {
            let delete = |store: &Self, id: i64| store.execute("DELETE FROM slates WHERE id = ?1", [id]).map(drop);
            self.transaction(|store| old.iter().try_for_each(|&(id, _)| delete(store, id)))?;
        }
        Ok(old.len())
    }

    /// The slate with this public id.
    pub fn find_slate(&self, token: i64) -> Result<Option<(SlateId, Slate)>> {
        Ok(self.collect("SELECT * FROM slates WHERE token = ?1", [token], read_slate)?.pop())
    }

    /// A user's newest `limit` slates, oldest first.
    pub fn slates_of(&self, user: UserId, limit: usize) -> Result<Vec<(SlateId, Slate)>> {
        let sql = "SELECT * FROM slates WHERE user_id = ?1 ORDER BY id DESC LIMIT ?2 + 0";
        self.collect(sql, (user.0, sql_limit(limit)), read_slate).map(reversed)
    }

    /// The newest `limit` slates, oldest first.
    pub fn newest_slates(&self, limit: usize) -> Result<Vec<(SlateId, Slate)>> {
        self.collect("SELECT * FROM slates ORDER BY id DESC LIMIT ?1 + 0", [sql_limit(limit)], read_slate).map(reversed)
    }

    /// The first `limit` slates that follow `after`, in id order.
    pub fn slates_after(&self, after: Option<SlateId>, limit: usize) -> Result<Vec<(SlateId, Slate)>> {
        let sql = "SELECT * FROM slates WHERE id > ?1 ORDER BY id LIMIT ?2 + 0";
        self.collect(sql, (after.map_or(0, |id| id.0), sql_limit(limit)), read_slate)
    }
}

fn reversed<T>(mut list: Vec<T>) -> Vec<T> {
    list.reverse();
    list
}

pub(crate) fn read_slate(row: &Row) -> Result<(SlateId, Slate)> {
    let slate = Slate {
        token: row.get(5)?,
        after: row.get(6)?,
        user: row.get::<_, Option<u32>>(1)?.map(UserId),
        time: row.get(2)?,
        placement: row.get(3)?,
        slots: unpack(row, 4)?.collect(),
    };
    Ok((SlateId(row.get(0)?), slate))
}
