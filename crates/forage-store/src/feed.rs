//! The feed through which replicas on PostgreSQL hear of one another's writes, and notice that it has been set back.

use forage_data::Millis;

use crate::db::{Db, INCARNATION, sql_limit};
use crate::{Error, Result, Store, Transaction};

/// A place in the feed of changes, and in the history of the database that holds it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FeedPosition {
    /// The number of the last change before this place. Changes are numbered from 1 without gaps.
    pub number: i64,
    /// When that change was made, which tells it from one that got the same number after a restore.
    time: Millis,
    incarnation: i64,
}

impl Store {
    /// The place after the newest change. A store that is not shared has no feed, and never moves from the default.
    pub fn feed_end(&self) -> Result<FeedPosition> {
        let Db::Postgres(db) = &self.db else { return Ok(FeedPosition::default()) };
        self.snapshot(|| {
            let incarnation = db.incarnation()?;
            let newest = self.collect("SELECT id, time FROM forage.feed ORDER BY id DESC LIMIT 1", (), |row| {
                Ok(FeedPosition { number: row.get(0)?, time: row.get(1)?, incarnation })
            });
            Ok(newest?.pop().unwrap_or(FeedPosition { incarnation, ..FeedPosition::default() }))
        })
    }

    /// The place after change `number`, or as soon after it as the feed still has every change from.
    pub fn feed_since(&self, number: i64) -> Result<FeedPosition> {
        self.snapshot(|| {
            let end = self.feed_end()?;
            if !self.is_shared() || number >= end.number {
                return Ok(end);
            }
            let sql = "SELECT min(id) - 1 FROM forage.feed WHERE id > ?1 AND length(change) > 0";
            let Some(number) = self.value::<Option<i64>>(sql, [number])?.flatten() else { return Ok(end) };
            let time = self.value("SELECT time FROM forage.feed WHERE id = ?1", [number])?.unwrap_or(0);
            Ok(FeedPosition { number, time, ..end })
        })
    }

    /// The first `limit` changes after `position`, each with the place that follows it.
    ///
    /// It fails with [`Error::OutOfStep`] if the database may have lost writes since `position` was read from it, or
    /// no longer has the next change, and with [`Error::Newer`] if a later Forage has upgraded it.
    pub fn feed_after(&self, position: FeedPosition, limit: usize) -> Result<Vec<(FeedPosition, Vec<u8>)>> {
        let Db::Postgres(db) = &self.db else { return Ok(Vec::new()) };
        // One statement, because every request waits for it. The change at `position` is read only for its time.
        let sql = format!(
            "SELECT number, {INCARNATION}, id, time, change FROM forage.version LEFT JOIN
             (SELECT id, time, CASE WHEN id > ?1 THEN change END AS change FROM forage.feed
              WHERE id >= ?1 ORDER BY id LIMIT ?2 + 1) AS page ON true ORDER BY id"
        );
        let (mut version, mut is_in_step, mut changes) = (None, true, Vec::new());
        let mut is_anchored = position.number == 0;
        self.for_each_row(&sql, (position.number, sql_limit(limit)), |row| {
            version = row.get(0)?;
            is_in_step &= position.incarnation == row.get::<i64>(1)?;
            let Some(number) = row.get::<Option<i64>>(2)? else { return Ok(()) };
            let (place, change) =
                (FeedPosition { number, time: row.get(3)?, ..position }, row.get::<Option<Vec<u8>>>(4)?);
            is_anchored = true;
            is_in_step &= match &change {
                None => place == position,
                Some(change) => number == position.number + 1 + changes.len() as i64 && !change.is_empty(),
            };
            changes.extend(change.map(|change| (place, change)));
            Ok(())
        })?;
        db.require_current(version)?;
        changes.truncate(limit);
        if is_in_step && is_anchored { Ok(changes) } else { Err(Error::OutOfStep) }
    }

    /// The first `limit` changes after number `last`, each with its number.
    pub fn changes_after(&self, last: i64, limit: usize) -> Result<Vec<(i64, Vec<u8>)>> {
        if !self.is_shared() {
            return Ok(Vec::new());
        }
        let sql = "SELECT id, change FROM forage.feed WHERE id > ?1 ORDER BY id LIMIT ?2 + 0";
        self.collect(sql, (last, sql_limit(limit)), |row| Ok((row.get(0)?, row.get(1)?)))
    }

    /// The number of the newest change, or 0.
    pub fn last_change(&self) -> Result<i64> {
        Ok(self.feed_end()?.number)
    }
}

impl Transaction<'_> {
    /// Adds a change, which must not be empty, to the feed of a shared store.
    pub fn announce(&self, time: Millis, change: &[u8]) -> Result<()> {
        let sql = "INSERT INTO forage.feed VALUES (coalesce((SELECT max(id) FROM forage.feed), 0) + 1, ?1, ?2)";
        self.execute(sql, (time, change)).map(drop)
    }

    /// Removes the changes made before `time`. The newest is only emptied, since the next is numbered from it.
    pub fn prune_changes(&self, time: Millis) -> Result<()> {
        let newest = "(SELECT max(id) FROM forage.feed)";
        let first_kept =
            format!("coalesce((SELECT id FROM forage.feed WHERE time >= ?1 ORDER BY id LIMIT 1), {newest})");
        self.execute(&format!("DELETE FROM forage.feed WHERE id < {first_kept}"), [time])?;
        let sql = format!("UPDATE forage.feed SET change = '' WHERE id = {newest} AND time < ?1 AND change <> ''");
        self.execute(&sql, [time]).map(drop)
    }

    /// A number that no other replica has been given.
    pub fn join(&self) -> Result<i64> {
        Ok(self.value("UPDATE totals SET replicas = replicas + 1 RETURNING replicas", ())?.unwrap_or(0))
    }
}
