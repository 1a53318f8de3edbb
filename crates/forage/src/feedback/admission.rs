//! Which answers may teach the click model that everybody shares. The others still shape their own user's slates.
//!
//! Neither limit looks at the outcome that it admits or refuses, so clicks and skips are left out alike.

use foldhash::HashMap;
use forage_data::{ItemId, Outcome, Slate, Slot, UserId};
use serde::{Deserialize, Serialize};

use crate::storage::compact;

/// Each user's slates are counted over runs of this many slates.
const WINDOW: u32 = 4096;
/// In a run, one user may supply this many times as many slates as the mean user.
const USER_SHARE: u32 = 10;
/// First visits may give an item this many clicks more than known users have...
const HEAD_START: i8 = 3;
/// ...and known users' clicks are saved up to this many.
const SAVED_CLICKS: i8 = 20;
/// A shop in which fewer than one slate in this many ever went to a known user has only first visits to learn from.
const FEW_KNOWN: u64 = 8;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Admission {
    /// For each item, known users' clicks less those of first visits. A bot without cookies is always on a first visit.
    #[serde(with = "compact")]
    balances: Vec<i8>,
    slates: u64,
    known_slates: u64,
    #[serde(skip)]
    window: Window,
}

#[derive(Clone, Default)]
struct Window {
    slates: u32,
    by_user: HashMap<UserId, u32>,
    /// What each user who has not come back yet clicked on their first visit.
    first_clicks: HashMap<UserId, Vec<ItemId>>,
}

impl Admission {
    /// Counts a closed slate. An imported one is history and not traffic.
    pub(super) fn count(&mut self, slate: &Slate) {
        let Some(user) = slate.user.filter(|_| slate.token.is_some()) else { return };
        self.slates += 1;
        if slate.slots.iter().any(|slot| slot.first_visit) {
            let clicked = slate.slots.iter().filter(|slot| slot.outcome == Outcome::Clicked).map(|slot| slot.item);
            clicked.for_each(|item| self.window.first_clicks.entry(user).or_default().push(item));
        } else {
            self.known_slates += 1;
            // Those were a known user's clicks after all. Else nothing would be learned of what only newcomers are shown.
            self.window.first_clicks.remove(&user).into_iter().flatten().for_each(|item| self.credit(item, 2));
        }
        let Window { slates, by_user, first_clicks } = &mut self.window;
        if *slates == WINDOW {
            // Halving keeps a heavy user over the limit from one run to the next.
            by_user.retain(|_, count| std::mem::replace(count, *count / 2) > 1);
            first_clicks.retain(|user, _| by_user.contains_key(user));
            *slates = 0;
        }
        *slates += 1;
        *by_user.entry(user).or_default() += 1;
    }

    /// Whether a user has so far had no more than their share of the slates.
    pub(super) fn admits_user(&self, user: Option<UserId>) -> bool {
        let Window { slates, by_user, .. } = &self.window;
        let own = user.and_then(|user| by_user.get(&user)).copied().unwrap_or(0);
        // The mean is of the other users, or a crawler would raise its own limit.
        let others = by_user.len().saturating_sub(1) as u32;
        others < USER_SHARE || own <= USER_SHARE * (2 + slates.saturating_sub(own) / others)
    }

    pub(super) fn admits(&self, slot: &Slot) -> bool {
        let balance = self.balances.get(slot.item.index()).copied().unwrap_or(0);
        !slot.first_visit || balance > -HEAD_START || self.known_slates * FEW_KNOWN < self.slates
    }

    /// Notes an answer that was learned from.
    pub(super) fn spend(&mut self, slot: &Slot, outcome: Outcome) {
        if outcome == Outcome::Clicked {
            self.credit(slot.item, if slot.first_visit { -1 } else { 1 });
        }
    }

    fn credit(&mut self, item: ItemId, clicks: i8) {
        self.balances.resize(self.balances.len().max(item.index() + 1), 0);
        let balance = &mut self.balances[item.index()];
        *balance = (*balance + clicks).clamp(-HEAD_START, SAVED_CLICKS);
    }
}
