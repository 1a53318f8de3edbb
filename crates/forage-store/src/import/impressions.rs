//! Storing an import's slates, each with what came of it, since a running server learns from them at once.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::HashMap;
use forage_data::{ATTRIBUTION_WINDOW, ItemId, Millis, Outcome, Slate, Slot};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::PAGE;
use super::batch::{StagedSlate, StagedSlot, Unanswered};
use super::numbering::Numbering;
use super::pace::Paced;
use super::spill::{ByUser, Scratch};
use super::staging::StagedFile;
use crate::db::{Cell, ToCell};
use crate::events::sort_by_time;
use crate::{Result, Transaction};

/// Whether each of the import's `count` unanswered impressions was clicked. Each stored like answers the last
/// impression of its item before it.
pub(super) fn answer(
    tx: &Paced,
    scratch: &Scratch,
    numbering: &Numbering,
    all: &ByUser,
    count: u32,
) -> Result<Vec<bool>> {
    let mut is_clicked = vec![false; count as usize];
    for part in all.parts::<Unanswered>(scratch) {
        let mut part = part?;
        part.sort_unstable_by_key(|shown| (numbering.person(shown.user), Reverse((shown.time, shown.order))));
        let people = Vec::from_iter(part.chunk_by(|a, b| numbering.person(a.user) == numbering.person(b.user)));
        for page in people.chunks(PAGE) {
            let users = numbering.users(&Vec::from_iter(page.iter().map(|shown| numbering.person(shown[0].user))))?;
            let mut histories = tx.records_of(&Vec::from_iter(users.iter().flatten().copied()))?;
            for (newest_first, user) in page.iter().zip(users) {
                let Some(history) = user.and_then(|user| histories.get_mut(&user)) else { continue };
                sort_by_time(history, |record| record.step.time);
                let mut likes: HashMap<ItemId, Vec<Millis>> = HashMap::default();
                for step in history.iter().map(|record| record.step).filter(|step| step.is_like()) {
                    likes.entry(step.item).or_default().push(step.time);
                }
                for shown in *newest_first {
                    let times = likes.entry(numbering.item(shown.item)).or_default();
                    let next_like = std::iter::from_fn(|| times.pop_if(|time| *time >= shown.time)).last();
                    is_clicked[shown.order as usize] =
                        next_like.is_some_and(|time| time - shown.time < ATTRIBUTION_WINDOW);
                }
            }
            tx.give_way()?;
        }
    }
    Ok(is_clicked)
}

pub(super) fn store_slates(
    tx: &Paced,
    scratch: &Scratch,
    numbering: &Numbering,
    is_clicked: &[bool],
    file: &mut StagedFile,
) -> Result<()> {
    let (counts, reading_id, mut previous) = (&mut file.report.counts, crate::random(), 0);
    file.in_order.for_each_page(scratch, |mut page: Vec<StagedSlate>| {
        let (read, person) = (page.len(), |slate: &StagedSlate| slate.user.map(|user| numbering.person(user)));
        page.retain(|slate| person(slate).is_none_or(|person| !numbering.is_erased(person, slate.time)));
        let people = Vec::from_iter(page.iter().filter_map(person));
        people.iter().try_for_each(|&person| numbering.revive(person))?;
        let (mut users, mut slates, mut fingerprints) = (numbering.users(&people)?.into_iter(), Vec::new(), Vec::new());
        for StagedSlate { user, time, placement, arm, slots: staged } in page {
            let user = match user.map(|_| users.next().flatten()) {
                // They were deleted while the import gave way.
                Some(None) => continue,
                user => user.flatten(),
            };
            let slot = |&StagedSlot { item, position, outcome, propensity, .. }: &StagedSlot| Slot {
                item: numbering.item(item),
                position,
                outcome,
                propensity,
                ..Slot::default()
            };
            let mut slate =
                Slate { user, time, placement, arm, slots: staged.iter().map(slot).collect(), ..Slate::default() };
            // A slate with no time is the same as a stored one only if all that came before it was too.
            previous = fingerprint(&slate, if time == 0 { previous } else { time as u64 });
            let slots = slate.slots.iter_mut().zip(&staged);
            for (slot, staged) in slots.filter(|(slot, _)| slot.outcome == Outcome::Displayed) {
                let is_clicked = staged.unanswered.is_some_and(|order| is_clicked[order as usize]);
                slot.outcome = if is_clicked { Outcome::Clicked } else { Outcome::Skipped };
            }
            fingerprints.push(previous as i64);
            slates.push(slate);
        }
        let are_new = are_new(tx, &fingerprints, reading_id)?;
        let new = Vec::from_iter(slates.iter().zip(are_new).filter_map(|(slate, is_new)| is_new.then_some(slate)));
        counts.erased += (read - slates.len()) as u64;
        counts.slates_already_present += (slates.len() - new.len()) as u64;
        counts.slates += new.len() as u64;
        tx.add_slates(new).and_then(|_| tx.give_way())
    })
}

/// Fingerprints are stored, so these bytes must never change, whatever becomes of how a slate is packed.
fn fingerprint(slate: &Slate, seed: u64) -> u64 {
    let mut content = vec![1];
    for slot in &slate.slots {
        let outcomes = [Outcome::Pending, Outcome::Displayed, Outcome::Skipped, Outcome::Clicked];
        content.extend(slot.item.0.to_le_bytes());
        content.extend(slot.position.to_le_bytes());
        content.extend(slot.propensity.unwrap_or(f32::NAN).to_le_bytes());
        content.extend([0; 20]);
        content.push(outcomes.iter().take_while(|&&outcome| outcome != slot.outcome).count() as u8);
        content.extend([0; 5]);
    }
    content.extend(slate.user.map_or(u32::MAX, |user| user.0).to_le_bytes());
    xxh3_64_with_seed(&content, seed)
}

/// How many slates with one fingerprint are stored, and how many this reading of a file has had.
#[derive(Default)]
struct Copies {
    stored: i64,
    in_file: i64,
}

/// Counts slates, and says of each whether this reading of a file has now had more like it than the store has.
fn are_new(tx: &Transaction, fingerprints: &[i64], reading_id: i64) -> Result<Vec<bool>> {
    let (cells, mut counted) = (Vec::from_iter(fingerprints.iter().map(ToCell::cell)), BTreeMap::new());
    tx.for_each_row_in("SELECT * FROM imported_slates WHERE fingerprint IN (", &cells, |row| {
        let in_file = if row.get::<i64>(2)? == reading_id { row.get(3)? } else { 0 };
        counted.insert(row.get::<i64>(0)?, Copies { stored: row.get(1)?, in_file });
        Ok(())
    })?;
    let known = Vec::from_iter(counted.keys().copied().map(Cell::Integer));
    tx.execute_in("DELETE FROM imported_slates WHERE fingerprint IN (", &known)?;
    let are_new = Vec::from_iter(fingerprints.iter().map(|&fingerprint| {
        let Copies { stored, in_file } = counted.entry(fingerprint).or_default();
        *in_file += 1;
        let is_new = in_file > stored;
        *stored += i64::from(is_new);
        is_new
    }));
    let rows =
        counted.iter().flat_map(|(&fingerprint, copies)| [fingerprint, copies.stored, reading_id, copies.in_file]);
    tx.insert("imported_slates", 4, &Vec::from_iter(rows.map(Cell::Integer))).map(|()| are_new)
}
