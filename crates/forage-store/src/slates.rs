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
        let sql = "INSERT INTO slates (user_id, time, placement, slots) VALUES (?1, ?2, ?3, ?4)";
        self.execute(sql, (slate.user.map(|user| user.0), slate.time, &slate.placement, pack(&slate.slots)))?;
        Ok(SlateId(self.db.last_insert_rowid()))
    }

    pub fn update_slate(&mut self, id: SlateId, slate: &Slate) -> Result<()> {
        let sql = "UPDATE slates SET user_id = ?1, time = ?2, placement = ?3, slots = ?4 WHERE id = ?5";
        self.execute(sql, (slate.user.map(|user| user.0), slate.time, &slate.placement, pack(&slate.slots), id.0))?;
        Ok(())
    }

    pub fn slate(&self, id: SlateId) -> Result<Option<Slate>> {
        Ok(self.collect("SELECT * FROM slates WHERE id = ?1", [id.0], read_slate)?.pop().map(|(_, slate)| slate))
    }

    /// A user's newest `limit` slates, oldest first.
    pub fn slates_of(&self, user: UserId, limit: usize) -> Result<Vec<(SlateId, Slate)>> {
        let sql = "SELECT * FROM slates WHERE user_id = ?1 ORDER BY id DESC LIMIT ?2 + 0";
        let mut slates = self.collect(sql, (user.0, sql_limit(limit)), read_slate)?;
        slates.reverse();
        Ok(slates)
    }

    /// Visits the slates that follow `after`, in id order.
    pub fn for_each_slate(&self, after: Option<SlateId>, mut visit: impl FnMut(SlateId, Slate)) -> Result<()> {
        self.for_each_row("SELECT * FROM slates WHERE id > ?1 ORDER BY id", [after.map_or(0, |id| id.0)], |row| {
            read_slate(row).map(|(id, slate)| visit(id, slate))
        })
    }
}

fn read_slate(row: &Row) -> Result<(SlateId, Slate)> {
    let slate = Slate {
        user: row.get::<_, Option<u32>>(1)?.map(UserId),
        time: row.get(2)?,
        placement: row.get(3)?,
        slots: unpack(row, 4)?.collect(),
    };
    Ok((SlateId(row.get(0)?), slate))
}
