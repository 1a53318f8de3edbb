//! Users' histories.

use foldhash::{HashMap, HashSet};
use forage_data::{Millis, Sequences, Step, UserId};
use xxhash_rust::xxh3::xxh3_64;

use crate::db::{Cell, Row, ToCell};
use crate::names::check_length;
use crate::packed::{Record, pack, unpack};
use crate::{Error, Result, Store, Transaction};

/// The most events in one row, which keeps a row under 100 kB.
const RUN_LENGTH: usize = 4096;
/// Fresh runs are folded into the rest when there are this many.
const FRESH_RUNS: i64 = 1 << 15;

/// An event as it is stored. Its step's weight is 1 for a like and 0 otherwise.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stored {
    /// Whose history it is in.
    pub user: UserId,
    /// What was done to which item, and when.
    pub step: Step,
    /// A rating or a quantity.
    pub value: Option<f32>,
    /// The money that was paid or given back.
    pub amount: Option<f64>,
}

/// The id that a client gave an event, by which a retry is recognised.
#[derive(Clone, Copy, Debug)]
pub struct EventKey<'a> {
    /// The id.
    pub id: &'a str,
    /// Whose event it is.
    pub user: UserId,
    /// The event as it is stored. An impression or a skip has none.
    pub step: Option<Step>,
}

/// Tells a user's events apart well enough to find the id of one. It is short, since every id has one.
fn fingerprint(step: &Step) -> i64 {
    let parts = [step.time, step.item.0.into(), step.kind.0.into()].map(i64::to_le_bytes);
    (xxh3_64(parts.as_flattened()) as i32).into()
}

impl Store {
    /// Those of these ids that stored events have, or that a deleted user's events had.
    pub fn known_keys(&self, keys: &[&str]) -> Result<HashSet<String>> {
        let mut known: HashSet<String> = self.erased_keys(keys)?.map(String::from).collect();
        let cells: Vec<Cell> = keys.iter().map(ToCell::cell).collect();
        self.for_each_row_in("SELECT key FROM event_keys WHERE key IN (", &cells, |row| {
            row.get(0).map(|key| _ = known.insert(key))
        })?;
        Ok(known)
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

    pub(crate) fn arrivals(&self, user: UserId) -> Result<Vec<Stored>> {
        Ok(self
            .records(user)?
            .into_iter()
            .map(|Record { step, value, amount }| Stored { user, step, value, amount })
            .collect())
    }

    /// Every user's history, indexed by [`UserId`].
    pub fn sequences(&self) -> Result<Sequences> {
        self.sequences_where(|_| true)
    }

    /// The same, where those of the users who are not `wanted` are empty.
    pub fn sequences_where(&self, wanted: impl Fn(UserId) -> bool) -> Result<Sequences> {
        let for_each_wanted = |visit: &mut dyn FnMut(usize, &Row) -> Result<()>| {
            self.for_each_run(|row| {
                let user = UserId(row.get(0)?);
                if wanted(user) { visit(user.index(), row) } else { Ok(()) }
            })
        };
        // Two scans in table order beat one in user order, and need no second copy.
        self.snapshot(|| {
            let mut lengths = vec![0; self.user_count()?];
            for_each_wanted(&mut |user, row| {
                let length = lengths.get_mut(user).ok_or(Error::Damaged("events"))?;
                *length += unpack::<Record>(row, 1)?.len();
                Ok(())
            })?;

            let mut sequences = Sequences::with_lengths(lengths.iter().copied());
            let mut rest = sequences.steps_mut();
            let mut histories: Vec<(&mut [Step], usize)> =
                lengths.into_iter().map(|length| (rest.split_off_mut(..length).unwrap_or_default(), 0)).collect();
            for_each_wanted(&mut |user, row| {
                let (history, filled) = &mut histories[user];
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

    /// The histories of those of these users who have any, by ascending user.
    pub fn sequences_of(&self, users: &[UserId]) -> Result<Sequences> {
        let (cells, mut runs) = (Vec::from_iter(users.iter().map(|user| user.0.cell())), Vec::new());
        self.snapshot(|| {
            ["event_runs", "fresh_runs"].into_iter().enumerate().try_for_each(|(place, table)| {
                self.for_each_row_in(
                    &format!("SELECT user_id, id, events FROM {table} WHERE user_id IN ("),
                    &cells,
                    |row| {
                        let steps = Vec::from_iter(unpack::<Record>(row, 2)?.map(|record| record.step));
                        runs.push((row.get::<u32>(0)?, place, row.get::<i64>(1)?, steps));
                        Ok(())
                    },
                )
            })
        })?;
        runs.sort_unstable_by_key(|&(user, table, id, _)| (user, table, id));
        let history = |runs: &[(u32, usize, i64, Vec<Step>)]| {
            let mut steps = Vec::from_iter(runs.iter().flat_map(|run| &run.3).copied());
            sort_by_time(&mut steps, |step| step.time);
            steps
        };
        Ok(runs.chunk_by(|a, b| a.0 == b.0).map(history).collect())
    }

    /// Visits every event, in no particular order and in little memory.
    pub fn for_each_step(&self, mut visit: impl FnMut(UserId, Step)) -> Result<()> {
        self.for_each_event(|user, step, _| visit(user, step))
    }

    /// The same with each event's value.
    pub fn for_each_event(&self, mut visit: impl FnMut(UserId, Step, Option<f32>)) -> Result<()> {
        self.for_each_run(|row| {
            let user = UserId(row.get(0)?);
            unpack::<Record>(row, 1).map(|run| run.for_each(|record| visit(user, record.step, record.value)))
        })
    }

    /// Visits the user and the packed events of every run.
    pub(crate) fn for_each_run(&self, mut visit: impl FnMut(&Row) -> Result<()>) -> Result<()> {
        self.snapshot(|| {
            self.scan("SELECT user_id, events FROM event_runs ORDER BY id", &mut visit)?;
            self.scan("SELECT user_id, events FROM fresh_runs ORDER BY user_id, id", &mut visit)
        })
    }

    /// The first user from `first` on who has an event.
    pub fn next_active_user(&self, first: UserId) -> Result<Option<UserId>> {
        let sql = "SELECT min(user_id) FROM event_runs WHERE user_id >= ?1
                   UNION ALL SELECT min(user_id) FROM fresh_runs WHERE user_id >= ?1";
        Ok(self.collect(sql, [first.0], |row| row.get::<Option<u32>>(0))?.into_iter().flatten().min().map(UserId))
    }

    /// How many events are stored, likes or not.
    pub fn event_count(&self) -> Result<usize> {
        Ok(self.value::<i64>("SELECT events FROM totals", ())?.unwrap_or(0) as usize)
    }

    /// A user's events in order of arrival.
    pub(crate) fn records(&self, user: UserId) -> Result<Vec<Record>> {
        // One statement, so that it sees one moment of both tables.
        let sql = "SELECT 0, id, events FROM event_runs WHERE user_id = ?1
                   UNION ALL SELECT 1, id, events FROM fresh_runs WHERE user_id = ?1";
        let mut runs = self.collect(sql, [user.0], |row| {
            Ok((row.get::<i64>(0)?, row.get::<i64>(1)?, unpack::<Record>(row, 2)?.collect::<Vec<_>>()))
        })?;
        runs.sort_by_key(|&(table, id, _)| (table, id));
        let whole = runs.into_iter().map(|run| run.2).reduce(|mut whole, run| {
            whole.extend(run);
            whole
        });
        Ok(whole.unwrap_or_default())
    }
}

impl Transaction<'_> {
    /// Stores all the events or none.
    pub fn append(&self, events: &[Stored]) -> Result<()> {
        if events.is_empty() {
            return Ok(());
        }
        let mut by_user = events.to_vec();
        by_user.sort_by_key(|event| event.user);
        let first: i64 = self.value("SELECT fresh_runs FROM totals", ())?.unwrap_or(0);
        let runs = by_user.chunk_by(|a, b| a.user == b.user).flat_map(|run| run.chunks(RUN_LENGTH));
        let record = |&Stored { step, value, amount, .. }: &Stored| Record { step, value, amount };
        let runs: Vec<_> = runs.map(|run| (run[0].user, pack(&run.iter().map(record).collect::<Vec<_>>()))).collect();
        let rows = (first..).zip(&runs).map(|(id, (user, run))| [user.0.cell(), Cell::Integer(id), run.cell()]);
        self.insert("fresh_runs", 3, rows.collect::<Vec<_>>().as_flattened())?;
        let fresh = first + runs.len() as i64;
        self.send("UPDATE totals SET events = events + ?1, fresh_runs = ?2", (events.len() as i64, fresh))?;
        if fresh >= FRESH_RUNS { self.fold_fresh_runs() } else { Ok(()) }
    }

    /// Moves the fresh runs in with the rest, one run to a user.
    pub(crate) fn fold_fresh_runs(&self) -> Result<()> {
        let mut users: Vec<(UserId, Vec<Record>)> = Vec::new();
        self.for_each_row("SELECT user_id, events FROM fresh_runs ORDER BY user_id, id", (), |row| {
            let (user, run) = (UserId(row.get(0)?), unpack::<Record>(row, 1)?);
            match users.last_mut() {
                Some((last, records)) if *last == user => records.extend(run),
                _ => users.push((user, run.collect())),
            }
            Ok(())
        })?;
        self.add_records(users.iter().map(|(user, records)| (*user, &records[..])))?;
        self.send("DELETE FROM fresh_runs", ())?;
        self.send("UPDATE totals SET fresh_runs = 0", ())
    }

    /// The events of each of these users who has any, in order of arrival.
    pub(crate) fn records_of(&self, users: &[UserId]) -> Result<HashMap<UserId, Vec<Record>>> {
        let users = HashSet::from_iter(users);
        let (cells, mut runs) = (Vec::from_iter(users.iter().map(|user| user.0.cell())), Vec::new());
        for (age, table) in ["event_runs", "fresh_runs"].into_iter().enumerate() {
            self.for_each_row_in(
                &format!("SELECT id, user_id, events FROM {table} WHERE user_id IN ("),
                &cells,
                |row| {
                    runs.push((
                        (age, row.get::<i64>(0)?),
                        UserId(row.get(1)?),
                        Vec::from_iter(unpack::<Record>(row, 2)?),
                    ));
                    Ok(())
                },
            )?;
        }
        runs.sort_unstable_by_key(|&(place, ..)| place);
        let mut histories = HashMap::<_, Vec<_>>::default();
        runs.into_iter().for_each(|(_, user, run)| histories.entry(user).or_default().extend(run));
        Ok(histories)
    }

    /// Notes the ids of new events.
    pub fn add_keys(&self, keys: &[EventKey]) -> Result<()> {
        let mut cells = Vec::with_capacity(3 * keys.len());
        for &EventKey { id, user, step } in keys {
            check_length("an event's", id)?;
            let event = step.map_or(Cell::Null, |step| Cell::Integer(fingerprint(&step)));
            cells.extend([id.cell(), Cell::Integer(user.0.into()), event]);
        }
        self.insert("event_keys", 3, &cells)
    }

    /// Removes a user's event ids, and returns them. Those of a merged session are still filed under the session.
    pub(crate) fn take_keys(&self, user: UserId) -> Result<Vec<String>> {
        let sql = "DELETE FROM event_keys
                   WHERE user_id = ?1 OR user_id IN (SELECT session_id FROM logins WHERE user_id = ?1) RETURNING key";
        self.collect(sql, [user.0], |row| row.get(0))
    }

    /// Removes the ids of these events, and all the ids of the users who have no events left.
    pub(crate) fn remove_keys(&self, events: &[Stored], emptied: &[UserId]) -> Result<()> {
        if events.is_empty() {
            return Ok(());
        }
        let gone: HashSet<_> = events.iter().map(|event| (event.user, Some(fingerprint(&event.step)))).collect();
        let (users, emptied) = (HashSet::from_iter(gone.iter().map(|gone| gone.0)), HashSet::from_iter(emptied));
        let (mut merged, mut keys) = (HashMap::default(), Vec::new());
        self.scan("SELECT user_id, session_id FROM logins", |row| {
            let (user, session) = (UserId(row.get(0)?), UserId(row.get(1)?));
            merged.extend(users.contains(&user).then_some((session, user)));
            Ok(())
        })?;
        self.scan("SELECT key, user_id, event FROM event_keys", |row| {
            let user = UserId(row.get(1)?);
            let user = merged.get(&user).copied().unwrap_or(user);
            if emptied.contains(&user) || gone.contains(&(user, row.get(2)?)) {
                keys.push(row.get::<String>(0)?);
            }
            Ok(())
        })?;
        self.execute_in("DELETE FROM event_keys WHERE key IN (", &Vec::from_iter(keys.iter().map(|key| key.cell())))
    }

    /// Removes a user's events, and returns them in order of arrival.
    pub(crate) fn take_events(&self, user: UserId) -> Result<Vec<Stored>> {
        let events = self.arrivals(user)?;
        self.replace_records(user, &[])?;
        self.count_events(-(events.len() as i64)).map(|()| events)
    }

    /// Rewrites a user's history. The caller counts any difference in its length.
    pub(crate) fn replace_records(&self, user: UserId, records: &[Record]) -> Result<()> {
        self.send("DELETE FROM event_runs WHERE user_id = ?1", [user.0])?;
        self.send("DELETE FROM fresh_runs WHERE user_id = ?1", [user.0])?;
        if records.is_empty() { Ok(()) } else { self.add_records([(user, records)]) }
    }

    pub(crate) fn add_records<'a>(&self, users: impl IntoIterator<Item = (UserId, &'a [Record])>) -> Result<()> {
        let first: i64 = self.value("SELECT max(id) + 1 FROM event_runs", ())?.flatten().unwrap_or(1);
        let split =
            |(user, records): (UserId, &'a [Record])| records.chunks(RUN_LENGTH).map(move |run| (user, pack(run)));
        let runs: Vec<_> = users.into_iter().flat_map(split).collect();
        let rows = (first..).zip(&runs).map(|(id, (user, run))| [Cell::Integer(id), user.0.cell(), run.cell()]);
        self.insert("event_runs", 3, rows.collect::<Vec<_>>().as_flattened())
    }

    pub(crate) fn count_events(&self, added: i64) -> Result<()> {
        self.send("UPDATE totals SET events = events + ?1", [added])
    }
}

/// A hash and not a table, since a session is only ever compared with its neighbours in one history.
pub fn session_number(session: Option<&str>) -> u32 {
    session.map_or(0, |name| (xxh3_64(name.as_bytes()) as u32).max(1))
}

/// Sorts events that are in order of arrival. One with no time follows all that arrived before it.
pub(crate) fn sort_by_time<T: Copy>(events: &mut [T], time: impl Fn(&T) -> Millis) {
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
