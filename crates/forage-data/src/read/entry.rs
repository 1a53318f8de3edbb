//! What reading a file yields. Text is borrowed from the row, which makes a large import several times as fast.

use serde::Serialize;

use super::error::Problem;
use crate::{Item, Liking, Millis, Outcome};

pub(crate) type Sink<'a> = &'a mut dyn FnMut(Entry) -> Result<(), Problem>;

/// One thing that a row says. A row may yield several, or none.
#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum Entry<'a> {
    /// A step in a history.
    Event(EventRow<'a>),
    /// Impressions.
    Shown(Shown<'a>),
    /// A field is null where its cell is empty.
    Item(Item),
    /// One user follows another.
    Friend {
        /// Who follows.
        user: &'a str,
        /// Who is followed.
        friend: &'a str,
        /// How strong the tie is.
        #[serde(skip_serializing_if = "Option::is_none")]
        weight: Option<f32>,
    },
    /// A row that could not be used.
    Bad(BadRow<'a>),
}

/// An event, which has a user or a session or both.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct EventRow<'a> {
    /// The user, if the row names one.
    pub user: Option<&'a str>,
    /// The visit or order.
    pub session: Option<&'a str>,
    /// The item's id.
    pub item: &'a str,
    /// The type, in lower case.
    #[serde(rename = "type")]
    pub kind: &'a str,
    /// The rating, quantity or other amount.
    pub value: Option<f32>,
    /// The money that was paid or given back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub amount: Option<f64>,
    /// `None` if the row has no time, or one that cannot be right.
    pub time: Option<Millis>,
    /// Whether it is a like.
    #[serde(rename = "liked")]
    pub liking: Liking,
    /// The item's title, where the log repeats it.
    pub title: Option<&'a str>,
}

/// Items that were shown together.
#[derive(Debug, Serialize)]
pub struct Shown<'a> {
    /// The user, if the row names one.
    pub user: Option<&'a str>,
    /// The visit or order.
    pub session: Option<&'a str>,
    /// `None` if the row has no time, or one that cannot be right.
    pub time: Option<Millis>,
    /// The items, in the order shown.
    #[serde(rename = "shown")]
    pub slots: &'a [ShownSlot<'a>],
}

/// One impression. It is `Displayed` if the row does not say what came of it.
#[derive(Debug, Serialize)]
pub struct ShownSlot<'a> {
    /// The item's id.
    pub item: &'a str,
    /// Counted from 0 at the top.
    pub position: u16,
    /// What came of it.
    pub outcome: Outcome,
    /// The probability that it had of being shown there.
    pub propensity: Option<f32>,
}

/// A row that was skipped.
#[derive(Debug, Serialize)]
pub struct BadRow<'a> {
    /// Counted from 1.
    pub line: u64,
    /// What is wrong with it.
    pub reason: &'a str,
    /// The row as it was written.
    pub text: &'a str,
}
