//! What reading a file yields. Text is borrowed from the row, which makes a large import several times as fast.

use serde::Serialize;

use super::error::Problem;
use crate::{Item, Liking, Millis, Outcome};

pub(super) type Sink<'a> = &'a mut dyn FnMut(Entry) -> Result<(), Problem>;

/// One thing that a row says. A row may yield several, or none.
#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum Entry<'a> {
    Event(EventRow<'a>),
    Shown(Shown<'a>),
    /// A field is null where its cell is empty.
    Item(Item),
    Friend {
        user: &'a str,
        friend: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        weight: Option<f32>,
    },
    Bad(BadRow<'a>),
}

/// An event, which has a user or a session or both.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct EventRow<'a> {
    pub user: Option<&'a str>,
    pub session: Option<&'a str>,
    pub item: &'a str,
    #[serde(rename = "type")]
    pub kind: &'a str,
    pub value: Option<f32>,
    pub time: Option<Millis>,
    #[serde(rename = "liked")]
    pub liking: Liking,
    /// The item's title, where the log repeats it.
    pub title: Option<&'a str>,
}

/// Items that were shown together.
#[derive(Debug, Serialize)]
pub struct Shown<'a> {
    pub user: Option<&'a str>,
    pub session: Option<&'a str>,
    pub time: Option<Millis>,
    #[serde(rename = "shown")]
    pub slots: &'a [ShownSlot<'a>],
}

/// One impression. It is `Displayed` if the row does not say what came of it.
#[derive(Debug, Serialize)]
pub struct ShownSlot<'a> {
    pub item: &'a str,
    pub position: u16,
    pub outcome: Outcome,
    pub propensity: Option<f32>,
}

/// A row that was skipped.
#[derive(Debug, Serialize)]
pub struct BadRow<'a> {
    pub line: u64,
    pub reason: &'a str,
    pub text: &'a str,
}
