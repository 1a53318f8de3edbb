//! What engines that share a store need of it: news of one another's writes, and a leader.

use forage_data::Millis;

use crate::db::{LEAD, sql_limit};
use crate::{Result, Store, Transaction};

impl Store {
    /// The first `limit` changes after number `last`, each with its number.
    pub fn changes_after(&self, last: i64, limit: usize) -> Result<Vec<(i64, Vec<u8>)>> {
        let sql = "SELECT id, change FROM changes WHERE id > ?1 ORDER BY id LIMIT ?2 + 0";
        self.collect(sql, (last, sql_limit(limit)), |row| Ok((row.get(0)?, row.get(1)?)))
    }

    /// The number of the newest change, or 0.
    pub fn last_change(&self) -> Result<i64> {
        Ok(self.value("SELECT max(id) FROM changes", ())?.flatten().unwrap_or(0))
    }

    /// Whether this connection is the one that leads, which it becomes if no other is. It leads until it is lost.
    /// A store that is not shared always leads.
    pub fn leads(&self) -> Result<bool> {
        Ok(!self.is_shared() || self.value(LEAD, ())? == Some(1))
    }
}

impl Transaction<'_> {
    /// Adds to the feed of changes, which is numbered from 1 without gaps.
    pub fn announce(&self, time: Millis, change: &[u8]) -> Result<()> {
        let sql = "INSERT INTO changes VALUES (coalesce((SELECT max(id) FROM changes), 0) + 1, ?1, ?2)";
        self.execute(sql, (time, change)).map(drop)
    }

    /// Removes the changes made before `time`. The newest is only emptied, since the next is numbered from it.
    pub fn prune_changes(&self, time: Millis) -> Result<()> {
        let first_kept = "coalesce((SELECT id FROM changes WHERE time >= ?1 ORDER BY id LIMIT 1),
                                   (SELECT max(id) FROM changes))";
        self.execute(&format!("DELETE FROM changes WHERE id < {first_kept}"), [time])?;
        let sql =
            "UPDATE changes SET change = ?2 WHERE id = (SELECT max(id) FROM changes) AND time < ?1 AND change <> ?2";
        self.execute(sql, (time, &[][..])).map(drop)
    }

    /// A number that no other engine has been given.
    pub fn join(&self) -> Result<i64> {
        Ok(self.value("UPDATE totals SET replicas = replicas + 1 RETURNING replicas", ())?.unwrap_or(0))
    }
}
