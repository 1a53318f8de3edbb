//! How far the impression log has been learned from, and what an unanswered impression means.
//!
//! A slate is learned from once and whole, when every slot is answered or its attribution window closes. Counting
//! clicks as they came and skips later would inflate the click rate of whatever is being shown right now. Slates are
//! taken in the order of the log, so one saved position says what has been learned, and a restart goes on from there.

use forage_data::{Outcome, Slate, Slot};
use forage_policy::click::Trial;
use forage_store::SlateId;
use serde::{Deserialize, Serialize};

use super::displays::{Displays, is_clicked, is_confirmed};
use super::lags::ClickLags;

/// Until it has this many slates, a shop learns too little to afford the full wait for answers.
const YOUNG_SHOP: i64 = 50_000;
/// The feed of clicks is taken to be broken after this many times the usual number of slates between two clicks.
const OUTAGE_GAPS: u64 = 20;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct FeedbackCursor {
    /// The last slate whose impressions are in the items' counts.
    pub counted: Option<SlateId>,
    /// The last slate that the click model has learned from.
    pub closed: Option<SlateId>,
    pub displays: Displays,
    /// The id of the newest slate that has been clicked.
    pub newest_clicked: i64,
    pub gaps: ClickGaps,
    pub lags: ClickLags,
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
        self.lags.count(self.newest_clicked.abs_diff(slate.0));
        // However late, it shows that clicks are arriving.
        if Some(slate) <= self.closed {
            self.gaps.since_click = 0;
        }
    }

    /// The last slate of a young shop that need not be waited for, since its clicks would usually have come by now.
    /// If one does come later, that reverses the skip.
    pub fn overtaken(&self) -> SlateId {
        SlateId(self.lags.bound().map_or(0, |lag| self.newest_clicked.saturating_sub_unsigned(lag).min(YOUNG_SHOP)))
    }

    pub fn clicks_have_stopped(&self) -> bool {
        let ClickGaps { slates, clicked, since_click } = self.gaps;
        since_click > OUTAGE_GAPS * (slates + 100).div_ceil(clicked + 1).max(5)
    }

    /// Turns the unanswered impressions of a slate whose window has closed into skips, and says whether any were.
    pub fn close(&mut self, slate: &mut Slate) -> bool {
        self.gaps.since_click += 1;
        if is_clicked(slate) {
            self.gaps.slates += std::mem::take(&mut self.gaps.since_click);
            self.gaps.clicked += 1;
        }
        let is_displayed = self.displays.close(slate);
        let was_seen = |slot: &&mut Slot| slot.outcome == Outcome::Displayed || is_open(slot) && is_displayed;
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
    Trial {
        item: slot.item.0,
        position: slot.position,
        clicked,
        features: slot.features.into(),
        first_visit: slot.first_visit,
    }
}

/// A slate's answered impressions, as the click model takes them.
pub(crate) fn trials_of(slate: &Slate) -> impl Iterator<Item = Trial> {
    slate.slots.iter().filter(|slot| !is_open(slot)).map(trial)
}

/// One user's impressions that are evidence about their taste, each with its slate, from their slates in order.
///
/// A click arrives at once and a skip only when its window closes, and a user's next slate cannot wait for that. So up
/// to their latest click, what was displayed and not answered counts as skipped already.
pub(crate) fn own_trials(slates: &[(SlateId, Slate)]) -> impl Iterator<Item = (Trial, &Slate)> {
    let settled = slates.iter().rposition(|(_, slate)| is_clicked(slate)).map_or(0, |last| last + 1);
    let confirms = slates.iter().any(|(_, slate)| is_confirmed(slate) && !slate.slots[0].external);
    slates.iter().enumerate().flat_map(move |(at, (_, slate))| {
        let is_displayed = !is_confirmed(slate) && (!confirms || is_clicked(slate));
        let counts =
            move |slot: &&Slot| !is_open(slot) || at < settled && (is_displayed || slot.outcome == Outcome::Displayed);
        slate.slots.iter().filter(counts).map(move |slot| (trial(slot), slate))
    })
}
