//! The log of what was shown, and the settling of it into trials.
//!
//! A slate is learned from once, whole, when every slot is answered or its time is up. Counting clicks as they came
//! and skips later would flatter whatever is being shown right now. Slates settle in the order of the log, so one
//! saved position says what has been learned, and a restart goes on from there.

use std::time::{SystemTime, UNIX_EPOCH};

use forage_data::{Millis, Outcome, Slate, Slot};
use forage_policy::click::Trial;
use forage_store::{SlateId, Store, Transaction};
use parking_lot::{MutexGuard, RwLockWriteGuard};
use serde::{Deserialize, Serialize};

use crate::outbox::first_token;
use crate::{Engine, Result};

/// How many slates are read and written at a time...
const PAGE: usize = 512;
/// ...and about how many impressions are learned from at a time, which bounds how long requests wait for the state.
const LESSON: usize = 320;
/// Until it has this many slates, a shop learns too little to afford the full wait for answers.
const YOUNG: i64 = 50_000;
/// An application that confirmed a display this recently is taken to confirm them all.
const CONFIRMING: Millis = 24 * 60 * 60 * 1000;
/// The feed of clicks is taken to be broken after this many times the usual gap between two.
const DROUGHT: u64 = 20;

/// How far the log has been taken in.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Ledger {
    /// The last slate in the tallies.
    pub counted: Option<SlateId>,
    /// The last slate that the click model has been given.
    pub settled: Option<SlateId>,
    /// When the application last confirmed a display.
    pub confirmed: Option<Millis>,
    /// The newest slate that has been clicked.
    newest_clicked: i64,
    /// Slates up to the last one with a click, those of them with a click, and slates since.
    answered: u64,
    clicked: u64,
    drought: u64,
}

impl Ledger {
    pub fn note_click(&mut self, slate: SlateId) {
        self.newest_clicked = self.newest_clicked.max(slate.0);
        // However late, it shows that clicks are arriving.
        if Some(slate) <= self.settled {
            self.drought = 0;
        }
    }

    /// The last slate of a young shop that need not be waited for, since many later ones have been answered. If its
    /// click does come, that reverses the skip.
    fn overtaken(&self) -> i64 {
        (self.newest_clicked - (self.newest_clicked / 16).max(50)).min(YOUNG)
    }

    pub fn clicks_have_stopped(&self) -> bool {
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
    Trial { item: slot.item.0, position: slot.position, clicked, features: slot.features.into() }
}

/// The time by the system's clock.
pub fn now() -> Millis {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as Millis)
}

impl Engine {
    /// Writes the tracked slates, turns those unanswered for too long at the time `now` into skips, learns from them,
    /// and removes those too old to keep. A program that leaves skips to be inferred calls this every second or so.
    pub fn settle(&self, now: Millis) -> Result<()> {
        let mut size = 2;
        loop {
            // The store is let go between pages, so that a backlog does not hold up events.
            let mut store = self.store.lock();
            self.flush_impressions(&mut store)?;
            let ledger = self.state.read().known.ledger.clone();
            let surplus = SlateId(ledger.counted.map_or(0, |id| id.0) - i64::from(self.settings.keep_slates));
            let deadline = now.saturating_sub(self.settings.skip_after);
            let has_waited =
                |id: SlateId, slate: &Slate| slate.time <= deadline || id.0 <= surplus.0.max(ledger.overtaken());
            let has_more = self.settle_page(&mut store, size, has_waited)?;

            let oldest = now.saturating_sub(self.settings.keep_slates_for);
            let settled = self.state.read().known.ledger.settled;
            let (last, token) = (settled.unwrap_or(SlateId(0)), first_token(oldest));
            let pruned = store.prunable_slates(last, token, surplus, size)?.len();
            if pruned > 0 {
                store.transaction(|store| store.prune_slates(last, token, surplus, size))?;
            }
            if !has_more && pruned != size {
                return Ok(());
            }
            size = (size * 16).min(PAGE);
            MutexGuard::unlock_fair(store);
        }
    }

    /// Writes the tracked slates, and counts every slate that is new to the tallies.
    pub(crate) fn flush_impressions(&self, store: &mut Store) -> Result<()> {
        let slates = self.outbox.lock().take();
        self.write_slates(store, slates)?;
        self.in_turn(store, |store| self.count_slates(store))
    }

    pub(crate) fn count_slates(&self, store: &Store) -> Result<()> {
        loop {
            let counted = self.state.read().known.ledger.counted;
            let page = store.slates_after(counted, PAGE)?;
            let Some(&(last, _)) = page.last() else { return Ok(()) };
            let slots = || page.iter().flat_map(|(_, slate)| &slate.slots);
            let items = self.item_count();
            if slots().any(|slot| slot.item.index() >= items) {
                self.adopt_names(store)?;
            }
            let mut state = self.state.write();
            let known = &mut state.known;
            page.iter().for_each(|(_, slate)| known.books.slate(slate, &mut known.tallies));
            slots().for_each(|slot| known.clicks.wait(slot.item.0, 1));
            known.ledger.counted = Some(last);
            // Their likes may have been counted already, as unprompted ones.
            for slot in slots().filter(|slot| slot.outcome == Outcome::Clicked && store.is_shared()) {
                state.set_priors(slot.item.index()..slot.item.index() + 1);
            }
            if page.len() < PAGE {
                return Ok(());
            }
        }
    }

    /// Learns from the counted slates, up to the first that is still open. It writes nothing.
    pub(crate) fn settle_answered(&self, store: &mut Store) -> Result<()> {
        // Usually the very first is still open, so the pages start small.
        let mut size = 2;
        while self.settle_page(store, size, |_, _| false)? {
            size = (size * 4).min(PAGE);
        }
        Ok(())
    }

    /// Learns from up to `size` counted slates, as far as each is answered or has waited. Says whether all were.
    fn settle_page(
        &self,
        store: &mut Store,
        size: usize,
        has_waited: impl Fn(SlateId, &Slate) -> bool,
    ) -> Result<bool> {
        self.finish_passes();
        let close = |store: &Store| {
            let mut ledger = self.state.read().known.ledger.clone();
            let mut page = store.slates_after(ledger.settled, size)?;
            let is_due = |(id, slate): &&(SlateId, Slate)| {
                Some(*id) <= ledger.counted && (has_waited(*id, slate) || !slate.slots.iter().any(is_open))
            };
            page.truncate(page.iter().take_while(is_due).count());
            let changed: Vec<_> = (0..page.len()).filter(|&at| ledger.close(&mut page[at].1)).collect();
            Ok::<_, crate::Error>((page, ledger, changed))
        };
        let update = |store: &Transaction, page: &[(SlateId, Slate)], changed: &[usize]| {
            store.update_slates(&Vec::from_iter(changed.iter().map(|&at| (page[at].0, &page[at].1))))
        };
        let (page, ledger, changed) = if store.is_shared() {
            store.transaction(|store| {
                self.catch_up(store)?;
                let (page, ledger, changed) = close(store)?;
                update(store, &page, &changed)?;
                // Another replica may have closed any of them.
                let all = Vec::from_iter(0..page.len());
                Ok::<_, crate::Error>((page, ledger, all))
            })?
        } else {
            let (page, ledger, changed) = close(store)?;
            if !changed.is_empty() {
                store.transaction(|store| update(store, &page, &changed))?;
            }
            (page, ledger, changed)
        };
        let skipping = changed.iter().filter_map(|&at| Some((page[at].1.user?, page[at].1.slots.len())));
        let Some(&(last, _)) = page.last() else { return Ok(false) };
        // At once, so that a click that another replica has just taken is seen to reverse a skip.
        {
            let (Ledger { answered, clicked, drought, .. }, current) = (ledger, &mut self.state.write().known.ledger);
            *current = Ledger { settled: Some(last), answered, clicked, drought, ..*current };
        }
        skipping.for_each(|(user, skips)| self.people.note_skips(user, skips));
        let longest = page.iter().map(|(_, slate)| slate.slots.len()).fold(1, usize::max);
        for lesson in page.chunks(LESSON.div_ceil(longest)) {
            let mut state = self.state.write();
            for (_, slate) in lesson {
                for slot in &slate.slots {
                    state.known.clicks.wait(slot.item.0, -1);
                    if !is_open(slot) {
                        state.known.clicks.learn(&trial(slot), &slate.placement);
                    }
                }
            }
            RwLockWriteGuard::unlock_fair(state);
            self.finish_passes();
        }
        Ok(page.len() == size)
    }
}
