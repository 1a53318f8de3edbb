//! Tying an event to the impression that it answers.

use forage_data::{ATTRIBUTION_WINDOW, Event, ItemId, MINUTE, Millis, Outcome, Slate, Slot, UserId};
use forage_store::SlateId;

use super::batch::Batch;
use crate::api::Result;
use crate::feedback::is_open;
use crate::storage::{Conversion, Served};

/// The most impressions that are taken for one page of the application's own.
const LONGEST_UNASKED: usize = 1000;

/// An event whose user, item and time have been worked out.
#[derive(Clone, Copy)]
pub(super) struct Resolved<'a> {
    pub event: &'a Event,
    pub user: UserId,
    pub item: ItemId,
    pub time: Millis,
}

/// One slot of a stored slate.
pub(super) struct Impression {
    pub id: SlateId,
    pub slate: Slate,
    pub at: usize,
}

impl Impression {
    fn locate((id, slate): (SlateId, Slate), item: ItemId) -> Option<Self> {
        slate.slots.iter().position(|slot| slot.item == item).map(|at| Self { id, slate, at })
    }
}

impl Batch<'_> {
    /// The impression in the slate that the event names, or else in the user's latest slate that had the item.
    pub fn find_impression(&self, Resolved { event, user, item, time }: Resolved) -> Result<Option<Impression>> {
        let locate = |slate| Impression::locate(slate, item);
        if let Some(token) = event.recommendation {
            return Ok(self.tx.find_slate(token)?.and_then(locate));
        }
        let latest = self.replica.impressions.latest_with(self.tx, user, item, self.activity.shown.contains(&user))?;
        // Clocks differ, so an answer may seem to come a little before its slate.
        let is_timely =
            |(_, slate): &(SlateId, Slate)| (-MINUTE..ATTRIBUTION_WINDOW).contains(&time.saturating_sub(slate.time));
        Ok(latest.into_iter().rev().filter(is_timely).find_map(locate))
    }

    /// Credits a like to an impression, whose outcome has yet to be changed.
    pub fn credit(&mut self, id: SlateId, slate: &Slate, at: usize, reward: f32) {
        let (served, placement) = (Served::of(slate, self.replica.settings.clock.now()), slate.placement.clone());
        self.activity.conversions.push(Conversion { slate: id, served, placement, slot: slate.slots[at], reward });
    }

    /// Stores an impression's outcome. Once it is answered, only a click can still replace a skip.
    pub fn answer(&mut self, Impression { id, mut slate, at }: Impression, outcome: Outcome) -> Result<()> {
        let slot = &mut slate.slots[at];
        if !(is_open(slot) || outcome == Outcome::Clicked && slot.outcome == Outcome::Skipped) {
            return Ok(());
        }
        slot.outcome = outcome;
        self.activity.answered.extend(slate.user);
        Ok(self.tx.update_slate(id, &slate)?)
    }

    /// Takes the application's word that an item was displayed or skipped.
    pub fn report(&mut self, resolved: Resolved, outcome: Outcome) -> Result<()> {
        let Resolved { event, user, item, time } = resolved;
        // An open slate from the future would hold up the learning from all that follow it.
        let time = time.min(self.replica.settings.clock.now());
        let continues = |slate: &Slate| {
            let has_room = slate.slots.len() < LONGEST_UNASKED && slate.slots.iter().all(|slot| slot.item != item);
            slate.user == Some(user) && slate.time.abs_diff(time) < MINUTE as u64 && has_room
        };
        if !self.unasked_slate().as_ref().is_none_or(continues) {
            self.end_unasked_slate()?;
        }
        let is_meant = |found: &Impression| event.recommendation.is_some() || is_open(&found.slate.slots[found.at]);
        if let Some(impression) = self.find_impression(resolved)?.filter(is_meant) {
            if outcome == Outcome::Displayed {
                self.activity.confirmed = self.activity.confirmed.max(Some(impression.slate.time));
            }
            return self.answer(impression, outcome);
        }
        // The application showed it without asking us, which is evidence all the same.
        let slate = self.unasked_slate().get_or_insert_with(|| Slate { user: Some(user), time, ..Slate::default() });
        slate.slots.push(Slot { item, outcome, ..Slot::default() });
        Ok(())
    }
}
