//! Users' histories.

use forage_data::{Event, ItemId, Millis, Sequences, Step, UserId};

use crate::names::{Names, check_length, kind_id};
use crate::packed::{Record, pack, unpack};
use crate::{Error, Result, Store};

/// The most events in one row, which keeps a row under 100 kB.
const RUN_LENGTH: usize = 4096;

/// An event as it was stored.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stored {
    pub user: UserId,
    pub step: Step,
}

impl Store {
    /// Stores all the events or none, with any users, items and types that are new. The answer has `None` for an event
    /// whose `id` was stored before.
    pub fn append(&mut self, events: &[Event]) -> Result<Vec<Option<Stored>>> {
        self.transaction(|store| {
            let stored: Vec<_> = events.iter().map(|event| store.append_one(event)).collect::<Result<_>>()?;
            store.count_events(stored.iter().flatten().count() as u64)?;
            Ok(stored)
        })
    }

    /// Stores a click by a user and on an item that the store already has.
    pub fn append_click(&mut self, user: UserId, item: ItemId, time: Millis) -> Result<Stored> {
        let step = Step { time, ..Step::click(item) };
        self.transaction(|store| {
            store.add_records(user, &[Record { step, value: None }])?;
            store.count_events(1).map(|()| Stored { user, step })
        })
    }

    /// The name of a user, or of the session that it stands in for.
    pub fn user_name(&self, user: UserId) -> Result<Option<String>> {
        self.value("SELECT name FROM users WHERE id = ?1", [user.0])
    }

    fn append_one(&self, event: &Event) -> Result<Option<Stored>> {
        if let Some(key) = &event.id {
            check_length("an event's", key)?;
            if self.value::<u32>("SELECT user_id FROM event_keys WHERE key = ?1", [key])?.is_some() {
                return Ok(None);
            }
        }
        let (names, name) = Names::owner(event.user.as_deref(), event.session.as_deref()).ok_or(Error::Nobody)?;
        let user = UserId(self.intern(names, name)?);
        let step = Step {
            item: ItemId(self.intern(Names::Items, &event.item)?),
            session: session_number(event.session.as_deref()),
            time: event.time.unwrap_or(0),
            weight: event.liked.into(),
            kind: kind_id(self.intern(Names::Kinds, &event.kind)?)?,
        };
        self.add_records(user, &[Record { step, value: event.value }])?;
        if let Some(key) = &event.id {
            self.execute("INSERT INTO event_keys VALUES (?1, ?2)", (key, user.0))?;
        }
        Ok(Some(Stored { user, step }))
    }

    /// A user's events, oldest first. A step's weight is 1 for a like and 0 otherwise.
    pub fn history(&self, user: UserId) -> Result<Vec<Step>> {
        let mut steps: Vec<_> = self.records(user)?.into_iter().map(|record| record.step).collect();
        sort_by_time(&mut steps);
        Ok(steps)
    }

    /// Every user's history, indexed by [`UserId`].
    pub fn sequences(&self) -> Result<Sequences> {
        // Two scans in table order beat one in user order, and need no second copy. Both must see the same rows.
        let _snapshot = self.db.is_autocommit().then(|| self.db.unchecked_transaction()).transpose()?;
        let all_runs = "SELECT user_id, events FROM event_runs ORDER BY id";
        let mut lengths = vec![0; self.user_count()?];
        self.for_each_row(all_runs, [], |row| {
            let length = lengths.get_mut(row.get::<_, u32>(0)? as usize).ok_or(Error::Damaged("events"))?;
            *length += unpack::<Record>(row, 1)?.len();
            Ok(())
        })?;

        let mut sequences = Sequences::with_lengths(lengths.iter().copied());
        let mut rest = sequences.steps_mut();
        let mut histories: Vec<(&mut [Step], usize)> =
            lengths.into_iter().map(|length| (rest.split_off_mut(..length).unwrap_or_default(), 0)).collect();
        self.for_each_row(all_runs, [], |row| {
            let (history, filled) = &mut histories[row.get::<_, u32>(0)? as usize];
            for record in unpack::<Record>(row, 1)? {
                history[*filled] = record.step;
                *filled += 1;
            }
            Ok(())
        })?;
        histories.into_iter().for_each(|(history, _)| sort_by_time(history));
        Ok(sequences)
    }

    /// How many events are stored, likes or not.
    pub fn event_count(&self) -> Result<usize> {
        Ok(self.value::<i64>("SELECT events FROM totals", [])?.unwrap_or(0) as usize)
    }

    /// A user's events in order of arrival.
    pub(crate) fn records(&self, user: UserId) -> Result<Vec<Record>> {
        let mut records = Vec::new();
        self.for_each_row("SELECT events FROM event_runs WHERE user_id = ?1 ORDER BY id", [user.0], |row| {
            records.extend(unpack::<Record>(row, 0)?);
            Ok(())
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
pub(crate) fn session_number(session: Option<&str>) -> u32 {
    session.map_or(0, |name| (xxhash_rust::xxh3::xxh3_64(name.as_bytes()) as u32).max(1))
}

/// Sorts steps that are in order of arrival. One with no time follows all that arrived before it.
fn sort_by_time(steps: &mut [Step]) {
    if steps.is_sorted_by_key(|step| step.time) {
        return;
    }
    let mut latest = Millis::MIN;
    let mut keyed = Vec::with_capacity(steps.len());
    for &step in steps.iter() {
        let key = if step.time == 0 { latest } else { step.time };
        latest = latest.max(key);
        keyed.push((key, step));
    }
    keyed.sort_by_key(|&(key, _)| key);
    steps.iter_mut().zip(keyed).for_each(|(step, (_, sorted))| *step = sorted);
}
