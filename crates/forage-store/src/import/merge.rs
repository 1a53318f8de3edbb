//! Adds a file's events to users' histories, leaving out those that are there.

use forage_data::UserId;

use super::Counts;
use super::overlap::{Matches, Untimed, pair_up};
use super::spill::{Spill, Staged};
use crate::packed::Record;
use crate::{Result, Transaction};

/// A file's first events may be the store's last by chance, but hardly this many of them.
const SHORTEST_OVERLAP: u32 = 3;

/// How a file's events are recognised in the store.
#[derive(Clone, Copy)]
enum Repeats {
    /// By user, time, item, type and value.
    Timed,
    /// A file without times that repeats, for nearly all users, what is stored.
    Untimed,
    /// A file without times, of which only this many first events are repeats.
    Leading(u32),
}

pub(super) struct Merge<'a> {
    pub store: &'a Transaction<'a>,
    pub events: &'a Spill,
    pub has_times: bool,
    pub min_rating: Option<f32>,
    /// Whether the threshold applies to events that are stored already, as one that the user has chosen does.
    pub rejudges: bool,
}

impl Merge<'_> {
    pub fn run(&self, counts: &mut Counts) -> Result<()> {
        let is_first = self.store.event_count()? == 0;
        let repeats = if self.has_times || is_first { Repeats::Timed } else { self.untimed_repeats()? };
        self.events.for_each_user(|user, events| {
            for event in events.iter_mut().filter(|event| event.is_rated) {
                event.record.step.weight = (event.record.value >= self.min_rating).into();
            }
            let stored = if is_first { Vec::new() } else { self.store.records(user)? };
            let matches = repeats.find(&stored, events);
            self.add(user, stored, events, matches, counts)
        })?;
        self.store.count_events(counts.stored)
    }

    fn untimed_repeats(&self) -> Result<Repeats> {
        let (mut returning, mut repeating, mut first_new) = (0u64, 0u64, u32::MAX);
        self.events.for_each_user(|user, events| {
            let stored = self.store.records(user)?;
            let overlap = compare(&stored, events);
            returning += u64::from(stored.iter().any(|record| record.step.time == 0));
            repeating += u64::from(overlap.matches.iter().any(Option::is_some));
            first_new = first_new.min(events.get(overlap.run).map_or(u32::MAX, |event| event.order));
            Ok(())
        })?;
        Ok(if repeating * 10 >= returning * 9 {
            Repeats::Untimed
        } else {
            Repeats::Leading(if first_new < SHORTEST_OVERLAP { 0 } else { first_new })
        })
    }

    fn add(
        &self,
        user: UserId,
        mut stored: Vec<Record>,
        events: &[Staged],
        matches: Matches,
        counts: &mut Counts,
    ) -> Result<()> {
        let (mut fresh, updated_before) = (Vec::with_capacity(events.len()), counts.updated);
        for (&Staged { record, .. }, found) in events.iter().zip(matches) {
            let Some(old) = found.map(|place| &mut stored[place]) else {
                fresh.push(record);
                continue;
            };
            counts.already_present += 1;
            let is_revalued = record.value.is_some() && old.value != record.value;
            if is_revalued || self.rejudges && old.value == record.value && old.step.weight != record.step.weight {
                (old.value, old.step.weight) = (record.value, record.step.weight);
                counts.updated += 1;
            }
        }
        if counts.updated > updated_before {
            self.store.execute("DELETE FROM event_runs WHERE user_id = ?1", [user.0])?;
            self.store.add_records([(user, &stored[..])])?;
        }
        counts.stored += fresh.len() as u64;
        counts.not_liked += fresh.iter().filter(|record| !record.step.is_like()).count() as u64;
        self.store.add_records([(user, &fresh[..])])
    }
}

impl Repeats {
    fn find(self, stored: &[Record], events: &[Staged]) -> Matches {
        let key = |Record { step, value }: Record| (step.time, step.item, step.kind, value.map(f32::to_bits));
        match self {
            _ if stored.is_empty() => vec![None; events.len()],
            Self::Timed => pair_up(stored.iter().copied().map(key), events.iter().map(|event| key(event.record))),
            Self::Untimed => compare(stored, events).matches,
            Self::Leading(count) => {
                let mut matches =
                    compare(stored, &events[..events.partition_point(|event| event.order < count)]).matches;
                matches.resize(events.len(), None);
                matches
            }
        }
    }
}

fn compare(stored: &[Record], events: &[Staged]) -> Untimed {
    Untimed::compare(stored.iter().map(|record| record.step), events.iter().map(|event| event.record.step))
}
