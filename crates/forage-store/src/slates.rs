//! The log of what was shown.

use foldhash::HashMap;
use forage_data::{ItemId, Slate, Slot, UserId};
use serde::{Deserialize, Serialize};

use crate::db::{Cell, Row, ToCell, sql_limit};
use crate::packed::{pack, unpack};
use crate::{Result, Store, Transaction};

/// A stored slate. Later slates have greater ids, and none is reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SlateId(pub i64);

impl Store {
    /// The greatest id that has been given out.
    pub fn last_slate(&self) -> Result<SlateId> {
        Ok(SlateId(self.value("SELECT slates FROM totals", ())?.unwrap_or(0)))
    }

    /// Up to `limit` of the oldest slates that have a token and go no further than `last`, if the token is below
    /// `token` or they go no further than `surplus`. Imported slates have no token, and are kept for good.
    pub fn prunable_slates(&self, last: SlateId, token: i64, surplus: SlateId, limit: usize) -> Result<Vec<SlateId>> {
        let oldest = "SELECT id, token FROM slates WHERE token IS NOT NULL ORDER BY token LIMIT ?1 + 0";
        let old = self.collect(oldest, [sql_limit(limit)], |row| Ok((row.get::<i64>(0)?, row.get::<i64>(1)?)))?;
        let old = old.into_iter().filter(|&(id, its_token)| id <= last.0 && (its_token < token || id <= surplus.0));
        Ok(old.map(|(id, _)| SlateId(id)).collect())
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

    /// The items of the newest `limit` slates, at least one, of each of these users who has any.
    pub fn items_shown_to(&self, users: &[UserId], limit: usize) -> Result<HashMap<UserId, Vec<ItemId>>> {
        let first =
            format!("SELECT id FROM slates WHERE user_id = users.id ORDER BY id DESC LIMIT 1 OFFSET {}", limit - 1);
        let head = format!(
            "SELECT users.id, slots FROM users JOIN slates AS own ON own.user_id = users.id
             AND own.id >= coalesce(({first}), 0) WHERE users.id IN ("
        );
        let (cells, mut shown) =
            (Vec::from_iter(users.iter().map(|user| user.0.cell())), HashMap::<_, Vec<_>>::default());
        self.for_each_row_in(&head, &cells, |row| {
            shown.entry(UserId(row.get(0)?)).or_default().extend(unpack::<Slot>(row, 1)?.map(|slot| slot.item));
            Ok(())
        })?;
        Ok(shown)
    }

    /// The newest `limit` slates, oldest first.
    pub fn newest_slates(&self, limit: usize) -> Result<Vec<(SlateId, Slate)>> {
        self.collect("SELECT * FROM slates ORDER BY id DESC LIMIT ?1 + 0", [sql_limit(limit)], read_slate).map(reversed)
    }

    /// Every slate's id, by its time and then in the order of the log.
    pub fn slates_by_time(&self) -> Result<Vec<SlateId>> {
        let mut ids = Vec::new();
        self.scan("SELECT id FROM slates ORDER BY time, id", |row| row.get(0).map(|id| ids.push(SlateId(id))))?;
        Ok(ids)
    }

    /// The slates with these ids, in this order.
    pub fn slates(&self, ids: &[SlateId]) -> Result<Vec<Slate>> {
        let (cells, mut found): (Vec<Cell>, _) =
            (ids.iter().map(|id| Cell::Integer(id.0)).collect(), HashMap::default());
        self.for_each_row_in("SELECT * FROM slates WHERE id IN (", &cells, |row| {
            read_slate(row).map(|slate| found.extend([slate]))
        })?;
        Ok(ids.iter().filter_map(|id| found.remove(id)).collect())
    }

    /// The first `limit` slates that follow `after`, in id order.
    pub fn slates_after(&self, after: Option<SlateId>, limit: usize) -> Result<Vec<(SlateId, Slate)>> {
        let sql = "SELECT * FROM slates WHERE id > ?1 ORDER BY id LIMIT ?2 + 0";
        self.collect(sql, (after.map_or(0, |id| id.0), sql_limit(limit)), read_slate)
    }
}

impl Transaction<'_> {
    /// Returns the id of the first. The others' follow it.
    pub fn add_slates<'a>(&self, slates: impl IntoIterator<Item = &'a Slate>) -> Result<SlateId> {
        let first = self.last_slate()?.0 + 1;
        let packed: Vec<_> =
            slates.into_iter().map(|slate| (slate, pack(&slate.slots), pack(&slate.candidates))).collect();
        let rows = (first..).zip(&packed).map(|(id, (slate, slots, candidates))| {
            [
                Cell::Integer(id),
                slate.user.map_or(Cell::Null, |user| Cell::Integer(user.0.into())),
                slate.time.cell(),
                slate.placement.cell(),
                slots.cell(),
                slate.token.cell(),
                slate.after.cell(),
                slate.arm.cell(),
                slate.cost.cell(),
                candidates.cell(),
            ]
        });
        self.insert("slates", 10, rows.collect::<Vec<_>>().as_flattened())?;
        self.send("UPDATE totals SET slates = slates + ?1", [packed.len() as i64])?;
        Ok(SlateId(first))
    }

    /// Stores what came of a slate's impressions.
    pub fn update_slate(&self, id: SlateId, slate: &Slate) -> Result<()> {
        self.send("UPDATE slates SET slots = ?2 WHERE id = ?1", (id.0, &*pack(&slate.slots)))
    }

    /// Stores what came of the impressions of many slates.
    pub fn update_slates(&self, slates: &[(SlateId, &Slate)]) -> Result<()> {
        let packed: Vec<_> = slates.iter().map(|(id, slate)| (id.0, pack(&slate.slots))).collect();
        self.update("slates", "slots", &Vec::from_iter(packed.iter().map(|(id, slots)| [id.cell(), slots.cell()])))
    }

    /// Removes the [`Store::prunable_slates`], and returns how many there were.
    pub fn prune_slates(&self, last: SlateId, token: i64, surplus: SlateId, limit: usize) -> Result<usize> {
        let old = self.prunable_slates(last, token, surplus, limit)?;
        let ids: Vec<Cell> = old.iter().map(|id| Cell::Integer(id.0)).collect();
        self.execute_in("DELETE FROM slates WHERE id IN (", &ids)?;
        Ok(ids.len())
    }
}

fn reversed<T>(mut list: Vec<T>) -> Vec<T> {
    list.reverse();
    list
}

pub(crate) fn read_slate(row: &Row) -> Result<(SlateId, Slate)> {
    let slate = Slate {
        user: row.get::<Option<u32>>(1)?.map(UserId),
        time: row.get(2)?,
        placement: row.get(3)?,
        slots: unpack(row, 4)?.collect(),
        token: row.get(5)?,
        after: row.get(6)?,
        arm: row.get(7)?,
        cost: row.get(8)?,
        candidates: unpack(row, 9)?.collect(),
    };
    Ok((SlateId(row.get(0)?), slate))
}
