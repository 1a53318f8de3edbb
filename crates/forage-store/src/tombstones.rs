//! What is kept of a deleted user, so that a retried batch or an old file cannot bring them back.
//!
//! A tombstone is 64 bits of a SHA-256 digest of a name or an event id. It can confirm a name that is already known,
//! and gives none away.

use foldhash::{HashMap, HashSet};
use forage_data::Millis;

use crate::db::Cell;
use crate::{Owner, Result, Store, Transaction};

fn digest(sort: &str, text: &str) -> i64 {
    // The prefix keeps it from matching the digests of e-mail addresses that other systems pass around.
    let digest = ring::digest::digest(&ring::digest::SHA256, ["forage ", sort, " ", text].concat().as_bytes());
    i64::from_le_bytes(*digest.as_ref().first_chunk().expect("it has 32 bytes"))
}

impl Owner<'_> {
    pub(crate) fn digest(self) -> i64 {
        match self {
            Self::User(name) => digest("user", name),
            Self::Session(name) => digest("session", name),
        }
    }
}

impl Store {
    /// When each of these users and sessions was last deleted, if ever. Events dated before that must be ignored.
    pub fn erasure_times(&self, owners: &[Owner]) -> Result<Vec<Option<Millis>>> {
        Ok(self.tombstones(owners.iter().map(|owner| owner.digest()))?.into_iter().map(Option::flatten).collect())
    }

    /// Whether each was deleted and has not been active since. What is said of them has no time by which a retry could
    /// be told from news, so it must be dropped.
    pub fn are_gone(&self, owners: &[Owner]) -> Result<Vec<bool>> {
        let is_gone = |(owner, erased): (&Owner, Option<Millis>)| {
            Ok(erased.is_some() && self.find(owner.names(), owner.name())?.is_none())
        };
        owners.iter().zip(self.erasure_times(owners)?).map(is_gone).collect()
    }

    /// Those of these event ids that a deleted user's events had.
    pub(crate) fn erased_keys<'a>(&self, keys: &[&'a str]) -> Result<impl Iterator<Item = &'a str>> {
        let found = self.tombstones(keys.iter().map(|key| digest("event", key)))?;
        Ok(keys.iter().zip(found).filter_map(|(key, tombstone)| tombstone.map(|_| *key)))
    }

    /// For each digest that has a tombstone, its time. The digests are not even worked out until somebody is deleted.
    fn tombstones(&self, digests: impl ExactSizeIterator<Item = i64>) -> Result<Vec<Option<Option<Millis>>>> {
        if digests.len() == 0
            || self.value::<Option<i64>>("SELECT min(digest) FROM tombstones", ())?.flatten().is_none()
        {
            return Ok(vec![None; digests.len()]);
        }
        let (digests, mut found): (Vec<i64>, _) = (digests.collect(), HashMap::default());
        let cells: Vec<Cell> = digests.iter().copied().map(Cell::Integer).collect();
        self.for_each_row_in("SELECT digest, time FROM tombstones WHERE digest IN (", &cells, |row| {
            found.insert(row.get::<i64>(0)?, row.get::<Option<Millis>>(1)?);
            Ok(())
        })?;
        Ok(digests.iter().map(|digest| found.get(digest).copied()).collect())
    }

    /// The digests of all deleted users and sessions.
    pub(crate) fn erased_owners(&self) -> Result<HashSet<i64>> {
        let mut digests = HashSet::default();
        self.scan("SELECT digest FROM tombstones WHERE time IS NOT NULL", |row| {
            row.get(0).map(|digest| _ = digests.insert(digest))
        })?;
        Ok(digests)
    }
}

impl Transaction<'_> {
    /// Notes that the users or sessions with these digests were deleted at `time`.
    pub(crate) fn bury_owners(&self, digests: impl IntoIterator<Item = i64>, time: Millis) -> Result<()> {
        self.bury(digests.into_iter().collect(), Cell::Integer(time))
    }

    pub(crate) fn bury_keys(&self, keys: &[String]) -> Result<()> {
        self.bury(keys.iter().map(|key| digest("event", key)).collect(), Cell::Null)
    }

    /// A set, because PostgreSQL refuses to change a row twice in one statement.
    fn bury(&self, digests: HashSet<i64>, time: Cell) -> Result<()> {
        let cells: Vec<Cell> = digests.into_iter().flat_map(|digest| [Cell::Integer(digest), time]).collect();
        self.upsert("tombstones", "ON CONFLICT (digest) DO UPDATE SET time = excluded.time", 2, &cells)
    }
}
