//! What was put in front of a user, and what came of it.

use crate::{ItemId, Millis, UserId};

/// What came of showing an item.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// Recommended, with no answer yet.
    Pending,
    /// The application confirmed that it was displayed, with no answer yet.
    Displayed,
    Skipped,
    Clicked,
}

/// One impression.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Slot {
    pub item: ItemId,
    /// Counted from 0 at the top.
    pub position: u16,
    pub outcome: Outcome,
    /// The chance that the logging policy had of putting this item here, where the log gives it.
    pub propensity: Option<f32>,
    /// How much better this item suited this user than the average user, in log-odds, as believed when it was shown.
    /// 0 in an imported log.
    pub lift: f32,
}

/// Impressions shown together: one recommendation, or one impression list of an imported log.
#[derive(Clone, Debug, PartialEq)]
pub struct Slate {
    /// `None` where the log does not say who saw it.
    pub user: Option<UserId>,
    /// 0 where the log has no times.
    pub time: Millis,
    /// Where in the application it was shown. Empty by default.
    pub placement: String,
    pub slots: Vec<Slot>,
}
