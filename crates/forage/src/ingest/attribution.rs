//! Tying an event to the impression that it answers.

use forage_data::{ATTRIBUTION_WINDOW, Event, ItemId, MINUTE, Millis, Outcome, Sale, Slate, Slot, Step, UserId};
use forage_store::SlateId;

use super::batch::Batch;
use crate::api::{Arm, Result, UserKey};
use crate::feedback::is_open;
use crate::replica::Replica;
use crate::storage::{Conversion, Served};

/// The most impressions that are taken for one page of the application's own.
const LONGEST_EXTERNAL: usize = 1000;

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

/// What an event answers.
pub(super) enum Found {
    Impression(Impression),
    /// The event names no slate, and its user was not lately shown its item.
    Nothing,
    /// It names a slate that it cannot answer. The reason follows the slate's id in a sentence.
    Refused(&'static str),
}

impl Impression {
    fn locate((id, slate): (SlateId, Slate), item: ItemId) -> Option<Self> {
        slate.slots.iter().position(|slot| slot.item == item).map(|at| Self { id, slate, at })
    }
}

/// The name of the arm of the event's user, if that is an outside one.
pub(super) fn outside_arm(replica: &Replica, event: &Event) -> Option<String> {
    let arms = Some(replica.arms.get()).filter(|arms| arms.iter().any(|arm| arm.external))?;
    let arm = Arm::assign(&arms, &UserKey::of(&event.user, &event.session)?)?;
    arm.external.then(|| arm.name.clone())
}

impl Batch<'_> {
    /// The impression in the slate that the event names, or else in the user's latest slate that had the item.
    pub fn find_impression(&self, Resolved { event, user, item, time }: Resolved) -> Result<Found> {
        let locate = |slate| Impression::locate(slate, item).map(Found::Impression);
        // The answer to a user of an outside arm has an id too, but no slate.
        if let Some(token) = event.recommendation
            && let named = self.tx.find_slate(token)?
            && (named.is_some() || outside_arm(self.replica, event).is_none())
        {
            return Ok(match named {
                None => Found::Refused("is not in the log"),
                Some((_, slate)) if !self.may_answer(event, user, &slate)? => Found::Refused("was another user's"),
                Some(slate) => locate(slate).unwrap_or(Found::Refused("did not have this item")),
            });
        }
        let latest = self.replica.impressions.latest_with(self.tx, user, item, self.activity.shown.contains(&user))?;
        let could_be_meant = |(_, slate): &(SlateId, Slate)| {
            // Clocks differ, so an answer may seem to come a little before its slate.
            (-MINUTE..ATTRIBUTION_WINDOW).contains(&time.saturating_sub(slate.time))
                && event.placement.as_ref().is_none_or(|placement| *placement == slate.placement)
        };
        Ok(latest.into_iter().rev().filter(could_be_meant).find_map(locate).unwrap_or(Found::Nothing))
    }

    /// Counts a purchase or a refund, given what it answers. That must not have been marked as clicked by it yet.
    pub fn count_sale(
        &mut self,
        Resolved { event, user, .. }: Resolved,
        step: Step,
        sale: Sale,
        found: &Found,
    ) -> Result<()> {
        let slate = match found {
            Found::Impression(named) if event.recommendation.is_some() => Some(named.slate.clone()),
            Found::Impression(_) | Found::Nothing if sale.is_order => self.tx.slate_behind(user, step)?,
            _ => None,
        };
        Ok(self.ledger.add_sale(user, step, sale, slate.as_ref())?)
    }

    /// Two users, or two sessions, are two people. But a session may be a user who is not logged in, as after a click in
    /// an e-mail, and a user may be the session that got the slate before logging in.
    fn may_answer(&self, event: &Event, user: UserId, slate: &Slate) -> Result<bool> {
        let Some(owner) = slate.user.filter(|&owner| owner != user) else { return Ok(true) };
        Ok(match self.tx.identity(owner)?.map(UserKey::from) {
            Some(UserKey::User(_)) => event.user.is_none(),
            Some(UserKey::Session(_)) => event.session.is_none(),
            None => false,
        })
    }

    /// Credits a like to an impression, whose outcome has yet to be changed.
    pub fn credit(&mut self, id: SlateId, slate: &Slate, at: usize, reward: f32) -> Result<()> {
        if slate.slots[at].outcome != Outcome::Clicked {
            self.ledger.add_click(slate)?;
        }
        let (served, placement) = (Served::of(slate, self.replica.settings.clock.now()), slate.placement.clone());
        self.activity.conversions.push(Conversion { slate: id, served, placement, slot: slate.slots[at], reward });
        Ok(())
    }

    /// Stores an impression's outcome. Once it is answered, only a click can still replace a skip.
    pub fn answer(&mut self, Impression { id, mut slate, at }: Impression, outcome: Outcome) -> Result<()> {
        let slot = &mut slate.slots[at];
        if is_open(slot) || outcome == Outcome::Clicked && slot.outcome == Outcome::Skipped {
            slot.outcome = outcome;
            self.activity.answered.extend(slate.user);
        } else if outcome != Outcome::Displayed || slot.outcome != Outcome::Clicked {
            // Only a confirmation that was overtaken by its click still has to be stored.
            return Ok(());
        }
        Ok(self.tx.update_slate(id, &slate)?)
    }

    /// Takes the application's word that an item was displayed or skipped. Returns why not, if it names a wrong slate.
    pub fn report(&mut self, resolved: Resolved, outcome: Outcome) -> Result<Option<&'static str>> {
        let Resolved { event, user, item, time } = resolved;
        let placement = event.placement.as_deref().unwrap_or_default();
        let continues = |slate: &Slate| {
            let has_room = slate.slots.len() < LONGEST_EXTERNAL && slate.slots.iter().all(|slot| slot.item != item);
            let is_same_page = slate.time.abs_diff(time) < MINUTE as u64 && slate.placement == placement;
            slate.user == Some(user) && is_same_page && has_room
        };
        if !self.external_slate().as_ref().is_none_or(continues) {
            self.end_external_slate()?;
        }
        // However late it comes, it is about Forage's slate. But the application may show an item of its own again, so
        // there it is only the `skip` that follows an `impression`, or a second word on one that is still open.
        let is_meant = |&Impression { ref slate, at, .. }: &Impression| {
            let slot = &slate.slots[at];
            !slot.external || is_open(slot) || slot.confirmed && outcome == Outcome::Skipped
        };
        let confirmed = outcome == Outcome::Displayed;
        match self.find_impression(resolved)? {
            Found::Refused(why) => return Ok(Some(why)),
            Found::Impression(mut impression) if is_meant(&impression) => {
                impression.slate.slots[impression.at].confirmed |= confirmed;
                self.answer(impression, outcome)?;
            }
            // The application showed it without asking us, which is evidence all the same.
            Found::Impression(_) | Found::Nothing => {
                let arm = outside_arm(self.replica, event).unwrap_or_default();
                let page =
                    || Slate { user: Some(user), time, placement: placement.to_owned(), arm, ..Slate::default() };
                let slots = &mut self.external_slate().get_or_insert_with(page).slots;
                let position = event.position.map_or(slots.len() as u16, |position| position.get() - 1);
                slots.push(Slot { item, outcome, position, confirmed, external: true, ..Slot::default() });
            }
        }
        Ok(None)
    }
}
