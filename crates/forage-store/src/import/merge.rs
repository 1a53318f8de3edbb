//! Adds a file's events to users' histories, leaving out those that are there.

use foldhash::HashMap;
use forage_data::{EventRules, Millis, Step, UserId};
use serde::{Deserialize, Serialize};

use super::ahead::ahead;
use super::batch::StagedEvent;
use super::numbering::{Numbering, Numbers, Person};
use super::overlap::{Matches, Untimed, pair_up};
use super::pace::Paced;
use super::spill::Scratch;
use super::staging::StagedFile;
use super::{Counts, PAGE};
use crate::packed::Record;
use crate::{Ledger, Result};

/// A file's first events may be the store's last by chance, but hardly this many of them.
const SHORTEST_OVERLAP: u32 = 3;
/// Indexing the histories of this many people takes about a second, which a live write may have to wait for.
const MOST_UNINDEXED: usize = 4_000_000;

/// How a file's events are recognised in the store.
#[derive(Clone, Copy, Serialize, Deserialize)]
enum Repeats {
    /// By user, time, item, type and value.
    Timed,
    /// A file without times that repeats, for nearly all users, what is stored.
    Untimed,
    /// A file without times, of which only this many first events are repeats.
    Leading(u32),
}

/// A user's place in the order in which a file is merged.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Turn {
    part: usize,
    person: Person,
}

/// How far the merge of a file without times has got. It is stored, because after an interruption the events that
/// were merged could not be told from real repeats.
#[derive(Serialize, Deserialize)]
struct Bookmark {
    repeats: Repeats,
    done: Option<Turn>,
}

/// One of the file's events, with the store's numbers.
#[derive(Clone, Copy)]
struct Incoming {
    person: Person,
    /// Its place among the file's events.
    order: u32,
    record: Record,
}

pub(super) struct Merge<'a> {
    pub tx: &'a Paced<'a>,
    pub scratch: &'a Scratch,
    pub numbering: &'a Numbering<'a>,
    pub file: &'a StagedFile,
    pub rules: &'a EventRules,
    /// Whether the threshold applies to events that are stored already, as one that the user has chosen does.
    pub rejudges: bool,
}

impl Merge<'_> {
    pub fn run(&self) -> Result<Counts> {
        let Self { tx, numbering, file, .. } = *self;
        let is_first = tx.event_count()? == 0;
        let key = (!file.summary.has_times).then(|| format!("import.bookmark.{:x}", file.summary.checksum));
        let Bookmark { repeats, done } = match key.as_deref().map(|key| tx.json_setting(key)).transpose()?.flatten() {
            Some(bookmark) => bookmark,
            None if file.summary.has_times || is_first => Bookmark { repeats: Repeats::Timed, done: None },
            None => Bookmark { repeats: self.untimed_repeats()?, done: None },
        };

        let (kinds, first_traffic) = (tx.kinds()?, tx.first_traffic()?);
        let (mut counts, mut people) = (Counts::default(), 0);
        if is_first && !tx.has_given_way() {
            tx.drop_index("event_runs_by_user")?;
        }
        self.for_each_page(|part, page| {
            let is_kept = |event: &&Incoming| !numbering.is_erased(event.person, event.record.step.time);
            for events in page.iter().filter(|events| events.iter().any(|event| is_kept(&event))) {
                numbering.revive(events[0].person)?;
            }
            let users = self.users(page)?;
            let mut histories = self.histories(if is_first && !tx.has_given_way() { &[] } else { &users })?;
            let (mut added, mut kept, stored_before) = (Vec::new(), Vec::new(), counts.stored);
            for (events, user) in page.iter().zip(users) {
                kept.clear();
                kept.extend(events.iter().filter(is_kept).filter(|_| user.is_some()));
                counts.erased += (events.len() - kept.len()) as u64;
                match user {
                    Some(user) if Some(Turn { part, person: events[0].person }) > done => {
                        let stored = histories.get_mut(&user).map_or(&mut [][..], Vec::as_mut_slice);
                        let matches = repeats.find(stored, &kept);
                        let records = self.new_records(user, stored, &kept, matches, &mut counts)?;
                        first_traffic.map(|since| self.count_sales(user, &records, &kinds, since)).transpose()?;
                        added.push((user, records));
                    }
                    _ => counts.already_present += kept.len() as u64,
                }
            }
            tx.add_records(added.iter().map(|(user, records)| (*user, &records[..])))?;
            tx.count_events((counts.stored - stored_before) as i64)?;
            people += page.len();
            if people >= MOST_UNINDEXED {
                tx.restore_index()?;
            }
            if tx.is_due() {
                let done = page.last().map(|last| Turn { part, person: last[0].person }).max(done);
                key.as_deref().map(|key| tx.set_json_setting(key, &Bookmark { repeats, done })).transpose()?;
                tx.give_way()?;
            }
            Ok(())
        })?;
        tx.restore_index()?;
        key.map(|key| tx.remove_setting(&key)).transpose()?;
        Ok(counts)
    }

    /// Credits the purchases and refunds among a user's new events as if they had come live. None before `since` can be.
    fn count_sales(&self, user: UserId, records: &[Record], kinds: &[String], since: Millis) -> Result<()> {
        let mut recent = Vec::from_iter(records.iter().filter(|record| record.step.time >= since));
        recent.sort_by_key(|record| record.step.time);
        let mut ledger = Ledger::new(self.tx);
        for &Record { step, value, amount } in recent {
            if let Some(sale) = self.rules.sale(&kinds[step.kind.index()], value, amount) {
                ledger.add_sale(user, step, sale, self.tx.slate_behind(user, step)?.as_ref())?;
            }
        }
        ledger.write()
    }

    /// Visits a page of people at a time, with the number of their part. Each has their events in the file's order.
    fn for_each_page(&self, mut visit: impl FnMut(usize, &[&[Incoming]]) -> Result<()>) -> Result<()> {
        let Self { scratch, file, .. } = *self;
        let (numbers, min_rating): (&Numbers, _) = (self.numbering, file.report.reading.min_rating);
        let resolve = |StagedEvent { user, item, kind, session, time, value, amount, is_liked, order }| {
            let weight = is_liked.unwrap_or(value >= min_rating).into();
            let step = Step { item: numbers.item(item), kind: numbers.kind(kind), session, time, weight };
            Incoming { person: numbers.person(user), order, record: Record { step, value, amount } }
        };
        let sorted = |events: Vec<StagedEvent>| {
            let mut events = Vec::from_iter(events.into_iter().map(resolve));
            events.sort_unstable_by_key(|event| (event.person, event.order));
            events
        };
        let parts = || file.by_user.parts(scratch).map(|part| part.map(sorted)).enumerate();
        ahead(
            0,
            |send| _ = parts().all(send),
            |(part, events)| {
                let events = events?;
                let people = Vec::from_iter(events.chunk_by(|a, b| a.person == b.person));
                people.chunks(PAGE).try_for_each(|page| visit(part, page))
            },
        )
    }

    fn users(&self, page: &[&[Incoming]]) -> Result<Vec<Option<UserId>>> {
        self.numbering.users(&Vec::from_iter(page.iter().map(|events| events[0].person)))
    }

    fn histories(&self, users: &[Option<UserId>]) -> Result<HashMap<UserId, Vec<Record>>> {
        self.tx.records_of(&Vec::from_iter(users.iter().flatten().copied()))
    }

    fn untimed_repeats(&self) -> Result<Repeats> {
        let (mut returning, mut repeating, mut first_new) = (0u64, 0u64, u32::MAX);
        self.for_each_page(|_, page| {
            let users = self.users(page)?;
            let histories = self.histories(&users)?;
            for (events, user) in page.iter().zip(users) {
                let Some(user) = user else { continue };
                let stored = histories.get(&user).map_or(&[][..], Vec::as_slice);
                let overlap = compare(stored, events);
                returning += u64::from(stored.iter().any(|record| record.step.time == 0));
                repeating += u64::from(overlap.matches.iter().any(Option::is_some));
                first_new = first_new.min(events.get(overlap.run).map_or(u32::MAX, |event| event.order));
            }
            self.tx.give_way()
        })?;
        Ok(if repeating * 10 >= returning * 9 {
            Repeats::Untimed
        } else {
            Repeats::Leading(if first_new < SHORTEST_OVERLAP { 0 } else { first_new })
        })
    }

    /// Updates the `stored` events that the file repeats with another value, and returns the events that are new.
    fn new_records(
        &self,
        user: UserId,
        stored: &mut [Record],
        events: &[Incoming],
        matches: Matches,
        counts: &mut Counts,
    ) -> Result<Vec<Record>> {
        let (mut fresh, updated_before) = (Vec::with_capacity(events.len()), counts.updated);
        for (&Incoming { record, .. }, found) in events.iter().zip(matches) {
            let Some(old) = found.map(|place| &mut stored[place]) else {
                fresh.push(record);
                continue;
            };
            counts.already_present += 1;
            let is_revalued = record.value.is_some() && old.value != record.value;
            if old.amount.is_none() && record.amount.is_some() {
                old.amount = record.amount;
                counts.updated += u64::from(!is_revalued);
            }
            if is_revalued || self.rejudges && old.value == record.value && old.step.weight != record.step.weight {
                (old.value, old.step.weight) = (record.value, record.step.weight);
                counts.updated += 1;
            }
        }
        if counts.updated > updated_before {
            self.tx.replace_records(user, stored)?;
        }
        counts.stored += fresh.len() as u64;
        counts.not_liked += fresh.iter().filter(|record| !record.step.is_like()).count() as u64;
        Ok(fresh)
    }
}

impl Repeats {
    fn find(self, stored: &[Record], events: &[Incoming]) -> Matches {
        match self {
            _ if stored.is_empty() => vec![None; events.len()],
            Self::Timed => pair_timed(stored, events),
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

fn pair_timed(stored: &[Record], events: &[Incoming]) -> Matches {
    let key =
        |Record { step, .. }: Record, value: Option<f32>| (step.time, step.item, step.kind, value.map(f32::to_bits));
    let own = |record: Record| key(record, record.value);
    let mut matches = pair_up(stored.iter().copied().map(own), events.iter().map(|event| own(event.record)));
    // An event that was stored before there were amounts has a column named `amount` as its value.
    let is_left =
        |&at: &usize| matches[at].is_none() && events[at].record.value.is_none() && events[at].record.amount.is_some();
    let left = Vec::from_iter((0..events.len()).filter(is_left));
    if !left.is_empty() {
        let taken = foldhash::HashSet::from_iter(matches.iter().flatten().copied());
        let free = Vec::from_iter((0..stored.len()).filter(|at| stored[*at].amount.is_none() && !taken.contains(at)));
        let former = |&at: &usize| key(events[at].record, events[at].record.amount.map(|amount| amount as f32));
        let found = pair_up(free.iter().map(|&at| own(stored[at])), left.iter().map(former));
        left.into_iter().zip(found).for_each(|(at, found)| matches[at] = found.map(|place| free[place]));
    }
    matches
}

fn compare(stored: &[Record], events: &[Incoming]) -> Untimed {
    Untimed::compare(stored.iter().map(|record| record.step), events.iter().map(|event| event.record.step))
}
