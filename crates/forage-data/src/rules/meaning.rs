//! What an event's type and value say about the user's taste.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::vocabulary::{bare_kind, guess, look_up};
use crate::{DEFAULT_KIND, Outcome};

/// The lowest rating that is a like, where neither the user nor an import has said: four stars of five.
const USUAL_MIN_RATING: f32 = 4.0;

/// What events of one type stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Meaning {
    /// A like that counts as four clicks.
    Purchase,
    /// A like that counts as two clicks, such as putting an item in a cart or on a wish list.
    Intent,
    /// A like that counts as one click, whatever its value.
    Like,
    /// A click, view or play. It is a like, unless the user has chosen a lowest rating and its value is below that.
    View,
    /// A like if its value reaches the lowest rating, and an explicit dislike if not.
    Rating,
    /// The user said that they do not want the item.
    Dislike,
    /// An earlier deed was taken back, as by a refund. It is neither a like nor a dislike.
    Undo,
    /// The item was displayed. It joins no history.
    Impression,
    /// The item was displayed and passed over. It joins no history.
    Skip,
    /// It says nothing about the item, and is not stored.
    Nothing,
}

/// Whether an event is a like.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Liking {
    /// It is.
    Yes,
    /// The user has only seen the item, or does not want it.
    No,
    /// It is if its value reaches the lowest rating, which may take a whole file to know.
    Rated,
}

impl Meaning {
    /// How many clicks a like of this meaning counts as.
    pub fn usual_weight(self) -> f32 {
        match self {
            Self::Purchase => 4.0,
            Self::Intent => 2.0,
            Self::Like | Self::View | Self::Rating => 1.0,
            Self::Dislike | Self::Undo | Self::Impression | Self::Skip | Self::Nothing => 0.0,
        }
    }

    /// The outcome that the event reports, if it is about an impression and not a step in a history.
    pub fn shown_as(self) -> Option<Outcome> {
        match self {
            Self::Impression => Some(Outcome::Displayed),
            Self::Skip => Some(Outcome::Skipped),
            _ => None,
        }
    }

    /// What an order's status means, if it takes the order back or rejects it. A partial refund does not say which of
    /// the order's items came back, so they all stand.
    pub(crate) fn of_status(status: &str) -> Option<Self> {
        let meaning = EventRules::default().meaning(status);
        let stands = ["part", "no"].iter().any(|start| bare_kind(status).starts_with(start));
        (meaning == Self::Dislike || meaning == Self::Undo && !stands).then_some(meaning)
    }

    /// As [`Self::of_status`], for a column such as `is_returned` or `cancelled_at` that has a flag or a date.
    pub(crate) fn of_status_column(name: &str) -> Option<Self> {
        let bare = bare_kind(name);
        let word = ["is", "was", "order"].iter().find_map(|start| bare.strip_prefix(start)).unwrap_or(&bare);
        let word = ["at", "on", "date", "flag"].iter().find_map(|end| word.strip_suffix(end)).unwrap_or(word);
        look_up(word).filter(|&meaning| meaning == Self::Undo || word.starts_with("dislike"))
    }

    /// Whether an event with this value is a like. A negative amount is a return.
    #[inline]
    pub(crate) fn liking(self, value: Option<f32>, has_chosen_min_rating: bool) -> Liking {
        match (self, value) {
            (Self::Rating, Some(_)) => Liking::Rated,
            (Self::View, Some(_)) if has_chosen_min_rating => Liking::Rated,
            (Self::Dislike | Self::Undo | Self::Nothing, _) | (_, Some(..0.0)) => Liking::No,
            _ => Liking::Yes,
        }
    }
}

impl fmt::Display for Meaning {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(out)
    }
}

impl FromStr for Meaning {
    type Err = serde::de::value::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::deserialize(serde::de::value::StrDeserializer::new(text))
    }
}

/// One recommender's rules for events: the [vocabulary](super::VOCABULARY), and what its user and its imports added.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct EventRules {
    /// The meanings that the user declared, by [`bare_kind`]. They come before the vocabulary's.
    pub types: BTreeMap<String, Meaning>,
    /// The lowest like as the user chose it, which applies to the values of views as well as to ratings.
    pub chosen_min_rating: Option<f32>,
    /// The lowest like of the last import that had ratings, which applies to ratings only.
    pub imported_min_rating: Option<f32>,
}

impl EventRules {
    /// Gives a type a meaning.
    pub fn declare(&mut self, kind: &str, meaning: Meaning) {
        self.types.insert(bare_kind(kind).into_owned(), meaning);
    }

    /// What a type means. One that is not [known](Self::is_known) is judged by the [hints](super::HINTS) in its name.
    pub fn meaning(&self, kind: &str) -> Meaning {
        self.known_meaning(kind).unwrap_or_else(|| guess(kind))
    }

    /// Whether a type is declared or in the vocabulary. The user should be told how any other was taken.
    pub fn is_known(&self, kind: &str) -> bool {
        self.known_meaning(kind).is_some()
    }

    fn known_meaning(&self, kind: &str) -> Option<Meaning> {
        let bare = bare_kind(kind);
        self.types.get(&*bare).copied().or_else(|| look_up(&bare))
    }

    /// The lowest rating that is a like.
    pub fn min_rating(&self) -> f32 {
        self.chosen_min_rating.or(self.imported_min_rating).unwrap_or(USUAL_MIN_RATING)
    }

    /// Whether an event with this meaning and value is a like.
    pub fn is_like(&self, meaning: Meaning, value: Option<f32>) -> bool {
        match meaning.liking(value, self.chosen_min_rating.is_some()) {
            Liking::Rated => value >= Some(self.min_rating()),
            liking => liking == Liking::Yes,
        }
    }

    /// Whether a stored event says that its user does not want the item: a type such as `dislike`, a low rating, or a
    /// `liked` flag that was false. Only such an event may ban an item. A return or a short view is not one.
    pub fn is_explicit_dislike(&self, kind: &str, value: Option<f32>, is_liked: bool) -> bool {
        !is_liked
            && match self.meaning(kind) {
                Meaning::Dislike | Meaning::Rating => true,
                Meaning::Undo | Meaning::Impression | Meaning::Skip | Meaning::Nothing => false,
                Meaning::View if kind != DEFAULT_KIND => value.is_none(),
                // A file without types stores ratings and quantities alike as clicks. A quantity above 0 is always a
                // like, so such a value was a low rating.
                Meaning::View | Meaning::Like | Meaning::Intent | Meaning::Purchase => {
                    value.is_none_or(|value| value > 0.0)
                }
            }
    }
}
