//! How far the impression log has been learned from, and what an unanswered impression means.
//!
//! A slate is learned from once and whole, when every slot is answered or its attribution window closes. Counting
//! clicks as they came and skips later would inflate the click rate of whatever is being shown right now. Slates are
//! taken in the order of the log, so one saved position says what has been learned, and a restart goes on from there.

use forage_data::{Millis, Outcome, Slate, Slot};
use forage_policy::click::Trial;
use forage_store::SlateId;
use serde::{Deserialize, Serialize};

/// Until it has this many slates, a shop learns too little to afford the full wait for answers.
const YOUNG_SHOP: i64 = 50_000;
/// An application that confirmed a display this recently is taken to confirm them all.
const CONFIRMING: Millis = 24 * 60 * 60 * 1000;
/// The feed of clicks is taken to be broken after this many times the usual number of slates between two clicks.
const OUTAGE_GAPS: u64 = 20;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct FeedbackCursor {
    /// The last slate whose impressions are in the items' counts.
    pub counted: Option<SlateId>,
    /// The last slate that the click model has learned from.
    pub closed: Option<SlateId>,
    /// When the application last confirmed a display.
    pub confirmed: Option<Millis>,
    /// The id of the newest slate that has been clicked.
    pub newest_clicked: i64,
    pub gaps: ClickGaps,
}

/// How many slates usually pass between two that are clicked, and how many have passed now.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ClickGaps {
    /// The closed slates up to the last one that had a click.
    pub slates: u64,
    /// Those of them that had a click.
    pub clicked: u64,
    /// The slates closed since.
    pub since_click: u64,
}

impl FeedbackCursor {
    pub(super) fn note_click(&mut self, slate: SlateId) {
        self.newest_clicked = self.newest_clicked.max(slate.0);
        // However late, it shows that clicks are arriving.
        if Some(slate) <= self.closed {
            self.gaps.since_click = 0;
        }
    }

    /// The last slate of a young shop that need not be waited for, since many later ones have been clicked. If its
    /// own click does come, that reverses the skip.
    pub fn overtaken(&self) -> SlateId {
        SlateId((self.newest_clicked - (self.newest_clicked / 16).max(50)).min(YOUNG_SHOP))
    }

    pub fn clicks_have_stopped(&self) -> bool {
        let ClickGaps { slates, clicked, since_click } = self.gaps;
        since_click > OUTAGE_GAPS * (slates + 100).div_ceil(clicked + 1).max(5)
    }

    /// Turns the unanswered impressions of a slate whose window has closed into skips, and says whether any were.
    pub fn close(&mut self, slate: &mut Slate) -> bool {
        self.gaps.since_click += 1;
        if slate.slots.iter().any(|slot| slot.outcome == Outcome::Clicked) {
            self.gaps.slates += std::mem::take(&mut self.gaps.since_click);
            self.gaps.clicked += 1;
        }
        let confirms = self.confirmed.is_some_and(|time| slate.time.saturating_sub(time) < CONFIRMING);
        let was_seen = |slot: &&mut Slot| slot.outcome == Outcome::Displayed || is_open(slot) && !confirms;
        let skips = slate.slots.iter_mut().filter(was_seen).filter(|_| !self.clicks_have_stopped());
        skips.map(|slot| slot.outcome = Outcome::Skipped).count() > 0
    }
}

/// Whether an impression has been neither clicked nor skipped.
pub(crate) fn is_open(slot: &Slot) -> bool {
    matches!(slot.outcome, Outcome::Pending | Outcome::Displayed)
}

pub(super) fn trial(slot: &Slot) -> Trial {
    let clicked = slot.outcome == Outcome::Clicked;
    Trial { item: slot.item.0, position: slot.position, clicked, features: slot.features.into() }
}

/// A slate's answered impressions, as the click model takes them.
pub(crate) fn trials_of(slate: &Slate) -> impl Iterator<Item = Trial> {
    slate.slots.iter().filter(|slot| !is_open(slot)).map(trial)
}
