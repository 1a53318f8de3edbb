//! The log of what was shown, and the settling of it into trials.
//!
//! A slate is learned from once, whole, when every slot is answered or its time is up. Counting clicks as they came
//! and skips later would flatter whatever is being shown right now. Slates settle in the order of the log, so one
//! saved position says what has been learned, and a restart goes on from there.

use std::time::{SystemTime, UNIX_EPOCH};

use forage_data::{ItemId, Millis, Outcome, Slate, Slot};
use forage_policy::click::{Pick, Trial};
use forage_store::{SlateId, Store};
use serde::{Deserialize, Serialize};

use crate::people::Name;
use crate::{Engine, Error, RecommendationId, Request, Result};

/// How many slates may wait in memory before a request has to write them.
const OUTBOX_SLATES: usize = 1024;
/// How many slates are read at a time, which bounds how long requests wait for the state.
const PAGE: usize = 128;
/// An application that confirmed a display this recently is taken to confirm them all.
const CONFIRMING: Millis = 24 * 60 * 60 * 1000;
/// The feed of clicks is taken to be broken after this many times the usual gap between two.
const DROUGHT: u64 = 20;

/// Tracked slates that are not yet in the store. Losing them in a crash loses no event.
#[derive(Default)]
pub(crate) struct Outbox {
    slates: Vec<(Name, Slate)>,
    last_token: i64,
    /// How many slates have been tracked.
    pub tracked: u64,
}

/// How far the log has been taken in.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Ledger {
    /// The last slate in the tallies.
    pub counted: Option<SlateId>,
    /// The last slate that the click model has been given.
    pub settled: Option<SlateId>,
    /// When the application last confirmed a display.
    pub confirmed: Option<Millis>,
    /// Slates up to the last one with a click, those of them with a click, and slates since.
    answered: u64,
    clicked: u64,
    drought: u64,
}

impl Ledger {
    fn clicks_have_stopped(&self) -> bool {
        self.drought > DROUGHT * (self.answered + 100).div_ceil(self.clicked + 1).max(5)
    }

    /// Turns the unanswered impressions of a slate whose time is up into skips, and says whether any were.
    fn close(&mut self, slate: &mut Slate) -> bool {
        self.drought += 1;
        if slate.slots.iter().any(|slot| slot.outcome == Outcome::Clicked) {
            self.answered += std::mem::take(&mut self.drought);
            self.clicked += 1;
        }
        let confirms = self.confirmed.is_some_and(|time| slate.time.saturating_sub(time) < CONFIRMING);
        let was_seen = |slot: &&mut Slot| slot.outcome == Outcome::Displayed || is_open(slot) && !confirms;
        let skips = slate.slots.iter_mut().filter(was_seen).filter(|_| !self.clicks_have_stopped());
        skips.map(|slot| slot.outcome = Outcome::Skipped).count() > 0
    }
}

pub(crate) fn is_open(slot: &Slot) -> bool {
    matches!(slot.outcome, Outcome::Pending | Outcome::Displayed)
}

pub(crate) fn trial(slot: &Slot) -> Trial {
    let clicked = slot.outcome == Outcome::Clicked;
    Trial { item: slot.item.0, position: slot.position, clicked, signals: slot.signals.into() }
}

pub(crate) fn now() -> Millis {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as Millis)
}

impl Engine {
    /// Records a slate as shown.
    pub(crate) fn track(&self, name: Name, request: &Request, picks: &[Pick]) -> Result<RecommendationId> {
        let slot = |(position, pick): (u16, &Pick)| Slot {
            item: ItemId(pick.item),
            position,
            outcome: Outcome::Pending,
            propensity: None,
            signals: pick.signals.into(),
        };
        let (slots, now) = ((0..=u16::MAX).zip(picks).map(slot).collect(), now());
        let mut outbox = self.outbox.lock();
        // Tokens rise with the clock, so they stay unique over restarts and their index only grows at its end.
        let token = (outbox.last_token + 1).max(now << 20);
        let (time, placement) = (request.time.unwrap_or(now), request.placement.clone());
        outbox.slates.push((name, Slate { user: None, time, placement, slots, token: Some(token) }));
        outbox.last_token = token;
        outbox.tracked += 1;
        if outbox.slates.len() >= OUTBOX_SLATES {
            drop(outbox);
            self.flush_impressions(&mut self.store.lock())?;
        }
        Ok(RecommendationId(token))
    }

    /// Writes the tracked slates, turns those unanswered for too long at the time `now` into skips, and learns from
    /// them. A program that leaves skips to be inferred calls this every second or so.
    pub fn settle(&self, now: Millis) -> Result<()> {
        let mut store = self.store.lock();
        self.flush_impressions(&mut store)?;
        self.settle_slates(&mut store, now.saturating_sub(self.settings.skip_after))
    }

    /// Whether unanswered impressions have stopped counting as skips, because no clicks are arriving at all.
    pub fn clicks_have_stopped(&self) -> bool {
        self.state.read().known.ledger.clicks_have_stopped()
    }

    /// Writes the tracked slates, and counts every slate that is new to the tallies.
    pub(crate) fn flush_impressions(&self, store: &mut Store) -> Result<()> {
        let slates = std::mem::take(&mut self.outbox.lock().slates);
        if !slates.is_empty() {
            store.transaction(|store| {
                for (name, slate) in slates {
                    let user = Some(name.intern(store)?);
                    store.add_slate(&Slate { user, ..slate })?;
                }
                Ok::<_, Error>(())
            })?;
        }
        loop {
            let counted = self.state.read().known.ledger.counted;
            let page = store.slates_after(counted, PAGE)?;
            let Some(&(last, _)) = page.last() else { return Ok(()) };
            let slots = || page.iter().flat_map(|(_, slate)| &slate.slots);
            let items = self.item_count();
            if slots().any(|slot| slot.item.index() >= items) {
                self.adopt_names(store)?;
            }
            let known = &mut self.state.write().known;
            for slot in slots() {
                let tally = &mut known.tallies[slot.item.index()];
                tally.shown += 1;
                tally.clicked += u64::from(slot.outcome == Outcome::Clicked);
                known.clicks.wait(slot.item.0, 1);
            }
            known.ledger.counted = Some(last);
        }
    }

    /// Learns from the counted slates, up to the first that is still open and was shown after `deadline`.
    pub(crate) fn settle_slates(&self, store: &mut Store, deadline: Millis) -> Result<()> {
        // Usually the very first is still open, so the pages start small.
        for size in std::iter::successors(Some(2), |size| Some((size * 4).min(PAGE))) {
            let mut ledger = self.state.read().known.ledger.clone();
            let mut page = store.slates_after(ledger.settled, size)?;
            let is_due = |(id, slate): &&(SlateId, Slate)| {
                Some(*id) <= ledger.counted && (slate.time <= deadline || !slate.slots.iter().any(is_open))
            };
            page.truncate(page.iter().take_while(is_due).count());
            let Some(&(last, _)) = page.last() else { break };

            let changed: Vec<_> =
                page.iter_mut().filter_map(|(id, slate)| ledger.close(slate).then_some((*id, &*slate))).collect();
            if !changed.is_empty() {
                store.transaction(|store| changed.iter().try_for_each(|(id, slate)| store.update_slate(*id, slate)))?;
                changed.iter().filter_map(|(_, slate)| slate.user).for_each(|user| self.people.forget(user));
            }
            let known = &mut self.state.write().known;
            for (_, slate) in &page {
                for slot in &slate.slots {
                    known.clicks.wait(slot.item.0, -1);
                    if !is_open(slot) {
                        known.clicks.learn(&trial(slot), &slate.placement);
                    }
                }
            }
            known.ledger = Ledger { settled: Some(last), ..ledger };
            if page.len() < size {
                break;
            }
        }
        Ok(())
    }
}
