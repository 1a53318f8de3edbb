//! What was put in front of a user, and what came of it.

use serde::{Deserialize, Serialize};

use crate::{ItemId, Millis, UserId};

/// How long after an impression a like of its item still counts as its click, live and in an imported log.
pub const ATTRIBUTION_WINDOW: Millis = 24 * 60 * 60 * 1000;

/// What came of showing an item.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    /// Recommended, with no answer yet.
    #[default]
    Pending,
    /// The application confirmed that it was displayed, with no answer yet.
    Displayed,
    /// The user passed it over.
    Skipped,
    /// The user clicked it, or liked it in another way.
    Clicked,
}

/// One impression.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Slot {
    /// The item that was shown.
    pub item: ItemId,
    /// Counted from 0 at the top.
    pub position: u16,
    /// What came of it.
    pub outcome: Outcome,
    /// The chance that the logging policy had of putting this item here, where the log gives it.
    pub propensity: Option<f32>,
    /// The click model's features of this user and item when it was shown. Zeros in an imported log.
    pub features: [f32; 5],
    /// The policy's estimate of this position's click odds relative to the top's, or 0 if no candidates were logged.
    pub position_bias: f32,
    /// Whether it was shown only to be tried.
    pub explored: bool,
    /// Whether the application sent an `impression` for it.
    pub confirmed: bool,
    /// Whether the application chose it, and not Forage.
    pub external: bool,
    /// Whether its user had liked nothing yet. Crawlers and bots without cookies never have.
    pub first_visit: bool,
}

/// Impressions shown together: one recommendation, or one impression list of an imported log.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Slate {
    /// The recommendation's public id. `None` in an imported log.
    pub token: Option<i64>,
    /// The token of the slate whose next page this is.
    pub after: Option<i64>,
    /// `None` where the log does not say who saw it.
    pub user: Option<UserId>,
    /// 0 where the log has no times.
    pub time: Millis,
    /// Where in the application it was shown. Empty by default.
    pub placement: String,
    /// The arm of an experiment that served it, or empty.
    pub arm: String,
    /// The share of its expected clicks that was given up to learn.
    pub cost: f32,
    /// The impressions, in the order shown.
    pub slots: Vec<Slot>,
    /// The items from which the slate was drawn. Each had a positive propensity at each position.
    pub candidates: Vec<LoggedCandidate>,
}

impl Slate {
    /// Whether the application chose its items, and not Forage.
    pub fn is_external(&self) -> bool {
        self.slots.iter().any(|slot| slot.external)
    }
}

/// One candidate of a logged slate, with the estimates from which an off-policy estimate can draw the slate again.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct LoggedCandidate {
    /// The item that could have been shown.
    pub item: ItemId,
    /// The log-odds of a click at the top of the slate.
    pub logit: f32,
    /// The posterior standard deviation of the part of `logit` that the user's factors add.
    pub user_sd: f32,
    /// The UCB bonus of the item's bias, in log-odds.
    pub ucb_bonus: f32,
}
