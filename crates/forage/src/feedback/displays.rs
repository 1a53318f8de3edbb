//! Whether a slate that nobody answered was displayed at all.
//!
//! Some clients send an `impression` for what they display, and may fetch slates that they never show. Others send only
//! clicks. Both may use one placement. A slate with a confirmation or a click was certainly displayed. Of the rest, the
//! share that was displayed is estimated: if all were, unconfirmed slates would be clicked as often as confirmed ones.
//! That share of them becomes skips, so the clicks of neither sort of client are learned without their skips.

use std::collections::BTreeMap;
use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use forage_data::{Outcome, Slate};
use serde::{Deserialize, Serialize};

/// A placement's counts cover about this many of its latest slates.
const MEMORY: f32 = 5000.0;
/// Unconfirmed slates of further placements are all taken to be displayed.
const PLACEMENTS: usize = 64;
/// Until an unconfirmed slate is clicked, each confirmed one vouches that up to this many were only prefetched.
const PREFETCHED: f32 = 20.0;

/// The counts of each placement that has lately had a confirmed slate.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Displays(BTreeMap<String, Placement>);

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Placement {
    confirmed: Slates,
    unconfirmed: Slates,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Slates {
    all: f32,
    clicked: f32,
}

impl Placement {
    fn count(&mut self, is_confirmed: bool, is_clicked: bool) {
        for Slates { all, clicked } in [&mut self.confirmed, &mut self.unconfirmed] {
            (*all, *clicked) = (*all - *all / MEMORY, *clicked - *clicked / MEMORY);
        }
        let slates = if is_confirmed { &mut self.confirmed } else { &mut self.unconfirmed };
        slates.all += 1.0;
        slates.clicked += f32::from(is_clicked);
    }

    /// The share of its unconfirmed slates without a click that were displayed.
    fn displayed_share(&self) -> f32 {
        let Self { confirmed, unconfirmed } = self;
        if unconfirmed.clicked == 0.0 {
            return (unconfirmed.all > PREFETCHED * confirmed.all).into();
        }
        // A lower confidence bound, so that a few lucky confirmed slates cannot turn off everybody else's skips.
        let rate = (confirmed.clicked - confirmed.clicked.sqrt() - 1.0).max(0.0) / confirmed.all;
        let displayed = unconfirmed.clicked / rate;
        ((displayed - unconfirmed.clicked) / (unconfirmed.all - unconfirmed.clicked).max(1.0)).min(1.0)
    }
}

impl Displays {
    /// Counts a slate whose window has closed, and says whether its unconfirmed slots are taken to be displayed.
    pub(super) fn close(&mut self, slate: &Slate) -> bool {
        // The application's own slates, and the empty ones of an external arm, say nothing of how ours are displayed.
        if slate.slots.iter().all(|slot| slot.external) {
            return true;
        }
        let (is_confirmed, is_clicked) = (is_confirmed(slate), is_clicked(slate));
        if is_confirmed && !self.0.contains_key(&slate.placement) {
            self.0.retain(|_, placement| placement.confirmed.all >= 0.5);
            if self.0.len() < PLACEMENTS {
                self.0.insert(slate.placement.clone(), Placement::default());
            }
        }
        let Some(placement) = self.0.get_mut(&slate.placement) else { return !is_confirmed };
        placement.count(is_confirmed, is_clicked);
        // The token stands in for a random draw, so that replicas and replays decide alike.
        let draw = FixedState::default().hash_one(slate.token) as u16;
        !is_confirmed && (is_clicked || f32::from(draw) < 65536.0 * placement.displayed_share())
    }
}

/// Whether the application said which of its items it displayed.
pub(crate) fn is_confirmed(slate: &Slate) -> bool {
    slate.slots.iter().any(|slot| slot.confirmed || slot.outcome == Outcome::Displayed)
}

pub(crate) fn is_clicked(slate: &Slate) -> bool {
    slate.slots.iter().any(|slot| slot.outcome == Outcome::Clicked)
}
