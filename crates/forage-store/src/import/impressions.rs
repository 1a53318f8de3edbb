//! Storing an import's slates, each with what came of it, since a running server learns from them at once.

use std::cmp::Reverse;

use foldhash::HashMap;
use forage_data::{ATTRIBUTION_WINDOW, ItemId, Millis, Outcome, Slate, Slot};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::numbering::Numbering;
use super::pace::Paced;
use super::spill::{ByUser, Scratch};
use super::staging::{StagedFile, StagedSlate, StagedSlot, Unanswered};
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
        for newest_first in part.chunk_by(|a, b| numbering.person(a.user) == numbering.person(b.user)) {
            let Some(user) = numbering.users(&[numbering.person(newest_first[0].user)])?[0] else { continue };
            let mut likes: HashMap<ItemId, Vec<Millis>> = HashMap::default();
            for step in tx.history(user)?.iter().filter(|step| step.is_like()) {
                likes.entry(step.item).or_default().push(step.time);
            }
            for shown in newest_first {
                let times = likes.entry(numbering.item(shown.item)).or_default();
                let next_like = std::iter::from_fn(|| times.pop_if(|time| *time >= shown.time)).last();
                is_clicked[shown.order as usize] = next_like.is_some_and(|time| time - shown.time < ATTRIBUTION_WINDOW);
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
    file.in_order.for_each(scratch, |StagedSlate { user, time, placement, arm, slots: staged }| {
        let user = match user.map(|user| numbering.person(user)) {
            None => None,
            Some(person)
                if !numbering.is_erased(person, time)
                    && let Some(user) = numbering.owner(person)? =>
            {
                Some(user)
            }
            Some(_) => {
                counts.erased += 1;
                return Ok(());
            }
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
        if !is_new(tx, previous as i64, reading_id)? {
            counts.slates_already_present += 1;
            return tx.give_way();
        }
        for (slot, staged) in slate.slots.iter_mut().zip(&staged).filter(|(slot, _)| slot.outcome == Outcome::Displayed)
        {
            let is_clicked = staged.unanswered.is_some_and(|order| is_clicked[order as usize]);
            slot.outcome = if is_clicked { Outcome::Clicked } else { Outcome::Skipped };
        }
        counts.slates += 1;
        tx.add_slates([&slate]).and_then(|_| tx.give_way())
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

/// Counts a slate, and says whether this reading of a file has now had more like it than the store has.
fn is_new(tx: &Transaction, fingerprint: i64, reading_id: i64) -> Result<bool> {
    let first = "INSERT INTO imported_slates VALUES (?1, 1, ?2, 1) ON CONFLICT DO NOTHING";
    if tx.execute(first, (fingerprint, reading_id))? == 1 {
        return Ok(true);
    }
    let count = "UPDATE imported_slates SET in_file = CASE file WHEN ?2 THEN in_file + 1 ELSE 1 END, file = ?2
                 WHERE fingerprint = ?1";
    tx.execute(count, (fingerprint, reading_id))?;
    let grow = "UPDATE imported_slates SET stored = in_file WHERE fingerprint = ?1 AND in_file > stored";
    Ok(tx.execute(grow, [fingerprint])? == 1)
}
