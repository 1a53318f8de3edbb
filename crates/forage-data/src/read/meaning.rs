//! What an event's type and value mean, in a file or sent live.

use std::borrow::Cow;

use super::entry::Liking;
use crate::Outcome;

/// Whether an event of this lower-case type and value is a like.
pub fn liking(kind: &str, value: Option<f32>) -> Liking {
    Meaning::of(kind).liking(value)
}

/// The outcome that a lower-case type reports, if it is about an impression and not an event in a history.
pub fn shown_as(kind: &str) -> Option<Outcome> {
    Meaning::of(kind).shown_as()
}

/// A lower-case type without spaces or punctuation, so that `add_to_cart` is `add to cart`.
pub fn bare_kind(kind: &str) -> Cow<'_, str> {
    let is_mark = |letter: char| !letter.is_alphanumeric();
    if kind.contains(is_mark) { kind.replace(is_mark, "").into() } else { kind.into() }
}

/// What an event's type says beyond "the user wanted this".
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Meaning {
    Plain,
    Rating,
    Dislike,
    Shown(Outcome),
}

impl Meaning {
    pub fn of(kind: &str) -> Self {
        match &*bare_kind(kind) {
            "rating" | "rate" | "rated" | "review" => Self::Rating,
            "impression" | "impressions" => Self::Shown(Outcome::Displayed),
            "skip" | "skipped" => Self::Shown(Outcome::Skipped),
            "return" | "returned" | "refund" | "refunded" | "cancel" | "cancelled" | "canceled" | "dislike"
            | "disliked" | "unlike" | "thumbsdown" | "downvote" | "notinterested" | "hide" | "removefromcart" => {
                Self::Dislike
            }
            _ => Self::Plain,
        }
    }

    #[inline]
    pub fn liking(self, value: Option<f32>) -> Liking {
        match (self, value) {
            (Self::Rating, Some(_)) => Liking::Rated,
            (Self::Dislike, _) | (_, Some(..0.0)) => Liking::No,
            _ => Liking::Yes,
        }
    }

    pub fn shown_as(self) -> Option<Outcome> {
        if let Self::Shown(outcome) = self { Some(outcome) } else { None }
    }
}
