//! Users' histories.

use forage_data::{Millis, Sequences, Step, UserId};

use crate::names::check_length;
use crate::packed::{Record, pack, unpack};
use crate::{Error, Result, Store};

/// The most events in one row, which keeps a row under 100 kB.
const RUN_LENGTH: usize = 4096;
/// Fresh runs are folded into the rest when there are this many.
const FRESH_RUNS: i64 = 1 << 15;

/// An event as it is stored. Its step's weight is 1 for a like and 0 otherwise.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stored {
    pub user: UserId,
    pub step: Step,
    pub value: Option<f32>,
}

impl Store {
    /// Stores all the events or none.
    pub fn append(&mut self, events: &[Stored]) -> Result<()> {
        if events.is_empty() {
            return Ok(());
        }
        let mut by_user = events.to_vec();
        by_user.sort_by_key(|event| event.user);
        self.transaction(|store| {
            let mut fresh: i64 = store.value("SELECT fresh_runs FROM totals", [])?.unwrap_or(0);
            let mut insert = store.db.prepare_cached("INSERT INTO fresh_runs VALUES (?1, ?2, ?3)")?;
            for run in by_user.chunk_by(|a, b| a.user == b.user).flat_map(|run| run.chunks(RUN_LENGTH)) {
                let records: Vec<_> = run.iter().map(|&Stored { step, value, .. }| Record { step, value }).collect();
                insert.execute((run[0].user.0, fresh, pack(&records)))?;
                fresh += 1;
            }
            store.execute("UPDATE totals SET events = events + ?1, fresh_runs = ?2", (events.len() as i64, fresh))?;
            if fresh >= FRESH_RUNS { store.fold_fresh_runs() } else { Ok(()) }
        })
    }

    /// Moves the fresh runs in with the rest, one run to a user. For use inside a transaction.
    pub(crate) fn fold_fresh_runs(&self) -> Result<()> {
        let (mut user, mut records) = (UserId(0), Vec::new());
        self.for_each_row("SELECT user_id, events FROM fresh_runs ORDER BY user_id, id", [], |row| {
            let next = UserId(row.get(0)?);
            if next != user {
                self.add_records(user, &records)?;
                records.clear();
                user = next;
            }
            records.extend(unpack::<Record>(row, 1)?);
            Ok(())
        })?;
        self.add_records(user, &records)?;
        Ok(self.db.execute_batch("DELETE FROM fresh_runs; UPDATE totals SET fresh_runs = 0")?)
    }

    /// Notes that an event of `user` has this id, and says whether it is the first to have it.
    pub fn claim_key(&mut self, key: &str, user: UserId) -> Result<bool> {
        check_length("an event's", key)?;
        Ok(self.execute("INSERT OR IGNORE INTO event_keys VALUES (?1, ?2)", (key, user.0))? == 1)
    }

    /// A user's events, oldest first. A step's weight is 1 for a like and 0 otherwise.
    pub fn history(&self, user: UserId) -> Result<Vec<Step>> {
        let mut steps: Vec<_> = self.records(user)?.into_iter().map(|record| record.step).collect();
        sort_by_time(&mut steps, |step| step.time);
        Ok(steps)
    }

    /// A user's events, oldest first, each with its place in the order of their arrival.
    pub fn events_of(&self, user: UserId) -> Result<Vec<(usize, Stored)>> {
        let mut events: Vec<_> = self.arrivals(user)?.into_iter().enumerate().collect();
        sort_by_time(&mut events, |(_, event)| event.step.time);
        Ok(events)
    }

    /// Removes a user's events, and returns them in order of arrival. For use inside a transaction.
    pub(crate) fn take_events(&self, user: UserId) -> Result<Vec<Stored>> {
        let events = self.arrivals(user)?;
        self.execute("DELETE FROM event_runs WHERE user_id = ?1", [user.0])?;
        self.execute("DELETE FROM fresh_runs WHERE user_id = ?1", [user.0])?;
        self.execute("UPDATE totals SET events = events - ?1", [events.len() as i64])?;
        Ok(events)
    }

    fn arrivals(&self, user: UserId) -> Result<Vec<Stored>> {
        Ok(self.records(user)?.into_iter().map(|Record { step, value }| Stored { user, step, value }).collect())
    }

    /// Every user's history, indexed by [`UserId`].
    pub fn sequences(&self) -> Result<Sequences> {
        // Two scans in table order beat one in user order, and need no second copy.
        let for_each_run = |visit: &mut dyn FnMut(&rusqlite::Row) -> Result<()>| {
            self.for_each_row("SELECT user_id, events FROM event_runs ORDER BY id", [], &mut *visit)?;
            self.for_each_row("SELECT user_id, events FROM fresh_runs ORDER BY user_id, id", [], visit)
        };
        self.snapshot(|| {
            let mut lengths = vec![0; self.user_count()?];
            for_each_run(&mut |row| {
                let length = lengths.get_mut(row.get::<_, u32>(0)? as usize).ok_or(Error::Damaged("events"))?;
                *length += unpack::<Record>(row, 1)?.len();
                Ok(())
            })?;

            let mut sequences = Sequences::with_lengths(lengths.iter().copied());
            let mut rest = sequences.steps_mut();
            let mut histories: Vec<(&mut [Step], usize)> =
                lengths.into_iter().map(|length| (rest.split_off_mut(..length).unwrap_or_default(), 0)).collect();
            for_each_run(&mut |row| {
                let (history, filled) = &mut histories[row.get::<_, u32>(0)? as usize];
                for record in unpack::<Record>(row, 1)? {
                    history[*filled] = record.step;
                    *filled += 1;
                }
                Ok(())
            })?;
            histories.into_iter().for_each(|(history, _)| sort_by_time(history, |step| step.time));
            Ok(sequences)
        })
    }

    /// How many events are stored, likes or not.
    pub fn event_count(&self) -> Result<usize> {
        Ok(self.value::<i64>("SELECT events FROM totals", [])?.unwrap_or(0) as usize)
    }

    /// A user's events in order of arrival.
    pub(crate) fn records(&self, user: UserId) -> Result<Vec<Record>> {
        let mut records = Vec::new();
        let mut add = |row: &rusqlite::Row| unpack::<Record>(row, 0).map(|run| records.extend(run));
        self.snapshot(|| {
            self.for_each_row("SELECT events FROM event_runs WHERE user_id = ?1 ORDER BY id", [user.0], &mut add)?;
            self.for_each_row("SELECT events FROM fresh_runs WHERE user_id = ?1 ORDER BY id", [user.0], &mut add)
        })?;
        Ok(records)
    }

    pub(crate) fn add_records(&self, user: UserId, records: &[Record]) -> Result<()> {
        for run in records.chunks(RUN_LENGTH) {
            self.execute("INSERT INTO event_runs (user_id, events) VALUES (?1, ?2)", (user.0, pack(run)))?;
        }
        Ok(())
    }

    pub(crate) fn count_events(&self, added: u64) -> Result<()> {
        self.execute("UPDATE totals SET events = events + ?1", [added as i64])?;
        Ok(())
    }
}

/// A hash and not a table, since a session is only ever compared with its neighbours in one history.
pub fn session_number(session: Option<&str>) -> u32 {
    session.map_or(0, |name| (xxhash_rust::xxh3::xxh3_64(name.as_bytes()) as u32).max(1))
}

/// Sorts events that are in order of arrival. One with no time follows all that arrived before it.
fn sort_by_time<T: Copy>(events: &mut [T], time: impl Fn(&T) -> Millis) {
    if events.is_sorted_by_key(&time) {
        return;
    }
    let mut latest = Millis::MIN;
    let mut keyed = Vec::with_capacity(events.len());
    for &event in events.iter() {
        let key = if time(&event) == 0 { latest } else { time(&event) };
        latest = latest.max(key);
        keyed.push((key, event));
    }
    keyed.sort_by_key(|&(key, _)| key);
    events.iter_mut().zip(keyed).for_each(|(event, (_, sorted))| *event = sorted);
}
