//! The feed of changes. Through it an engine hears of what was written since its state was saved and of what other
//! processes write, and notices that PostgreSQL has been set back.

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
    /// The place after the newest change.
    pub fn feed_end(&self) -> Result<FeedPosition> {
        self.snapshot(|| {
            let incarnation = if let Db::Postgres(db) = &self.db { db.incarnation()? } else { 0 };
            let newest = self.collect("SELECT id, time FROM feed ORDER BY id DESC LIMIT 1", (), |row| {
                Ok(FeedPosition { number: row.get(0)?, time: row.get(1)?, incarnation })
            });
            Ok(newest?.pop().unwrap_or(FeedPosition { incarnation, ..FeedPosition::default() }))
        })
    }

    /// The place after change `number`, or as soon after it as the feed still has every change from.
    pub fn feed_since(&self, number: i64) -> Result<FeedPosition> {
        self.snapshot(|| {
            let end = self.feed_end()?;
            let sql = "SELECT min(id) - 1 FROM feed WHERE id > ?1 AND length(change) > 0";
            let Some(number) = self.value::<Option<i64>>(sql, [number])?.flatten() else { return Ok(end) };
            let time = self.value("SELECT time FROM feed WHERE id = ?1", [number])?.unwrap_or(0);
            Ok(FeedPosition { number, time, ..end })
        })
    }

    /// The first `limit` changes after `position`, each with the place that follows it. One that has been pruned is
    /// either absent or empty.
    ///
    /// It fails with [`Error::OutOfStep`] if the database may have lost writes since `position` was read from it, and
    /// with [`Error::Newer`] if a later Forage has upgraded it.
    pub fn feed_after(&self, position: FeedPosition, limit: usize) -> Result<Vec<(FeedPosition, Vec<u8>)>> {
        // The change at `position` is read only for its time.
        const PAGE: &str = "SELECT id, time, CASE WHEN id > ?1 THEN change END AS change FROM feed
                            WHERE id >= ?1 ORDER BY id LIMIT ?2 + 1";
        let (params, mut changes) = ((position.number, sql_limit(limit)), Vec::new());
        let place = |number, time| FeedPosition { number, time, ..position };
        if let Db::Postgres(db) = &self.db {
            // One statement, because every request waits for it.
            let sql = format!(
                "SELECT id, time, change, number, {INCARNATION} FROM forage.version
                 LEFT JOIN ({PAGE}) AS page ON true ORDER BY id"
            );
            let (mut version, mut incarnation) = (None, 0);
            self.for_each_row(&sql, params, |row| {
                (version, incarnation) = (row.get(3)?, row.get(4)?);
                let Some(number) = row.get(0)? else { return Ok(()) };
                changes.push((place(number, row.get(1)?), row.get::<Option<Vec<u8>>>(2)?));
                Ok(())
            })?;
            db.require_current(version)?;
            if incarnation != position.incarnation {
                return Err(Error::OutOfStep);
            }
        } else {
            changes = self.collect(PAGE, params, |row| Ok((place(row.get(0)?, row.get(1)?), row.get(2)?)))?;
        }
        match changes.first() {
            None if position.number > 0 => Err(Error::OutOfStep),
            Some((first, None)) if *first != position => Err(Error::OutOfStep),
            _ => Ok(changes.into_iter().filter_map(|(place, change)| Some((place, change?))).take(limit).collect()),
        }
    }
}

impl Transaction<'_> {
    /// Adds a change, which must not be empty, to the feed.
    pub fn announce(&self, time: Millis, change: &[u8]) -> Result<()> {
        let sql = "INSERT INTO feed VALUES (coalesce((SELECT max(id) FROM feed), 0) + 1, ?1, ?2)";
        self.send(sql, (time, change))
    }

    /// Removes the changes made before `time`. The newest is only emptied, since the next is numbered from it.
    pub fn prune_changes(&self, time: Millis) -> Result<()> {
        let newest = "(SELECT max(id) FROM feed)";
        let first_kept = format!("coalesce((SELECT id FROM feed WHERE time >= ?1 ORDER BY id LIMIT 1), {newest})");
        self.execute(&format!("DELETE FROM feed WHERE id < {first_kept}"), [time])?;
        let sql = format!("UPDATE feed SET change = ?2 WHERE id = {newest} AND time < ?1 AND length(change) > 0");
        self.execute(&sql, (time, &[0_u8; 0][..])).map(drop)
    }

    /// A number that no other replica has been given.
    pub fn join(&self) -> Result<i64> {
        Ok(self.value("UPDATE totals SET replicas = replicas + 1 RETURNING replicas", ())?.unwrap_or(0))
    }
}
