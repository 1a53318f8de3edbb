//! What a file can hold, and what a column can stand for.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// What a file holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Content {
    /// An event log, which may also say what was shown.
    Events,
    /// A catalogue.
    Items,
    /// Who follows whom.
    Friends,
}

impl Content {
    /// In the order in which they claim columns.
    pub(crate) fn roles(self) -> &'static [Role] {
        use Role::*;
        match self {
            Self::Events => &[
                User,
                Session,
                Item,
                Time,
                Clock,
                Type,
                Status,
                Rating,
                Quantity,
                Value,
                Amount,
                Price,
                Liked,
                Impressions,
                History,
                Clicked,
                Position,
                Propensity,
                Description,
            ],
            Self::Items => &[Id, Title],
            Self::Friends => &[Follower, Friend, Weight],
        }
    }
}

/// What a column stands for. Each role belongs to one kind of file, so one set of options serves all of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Role {
    /// Who did it.
    User,
    /// The visit or order, which stands in for a missing user.
    Session,
    /// What it was done to, or a list of such items.
    Item,
    /// When it was done.
    Time,
    /// The time of day, where `Time` holds only the date.
    Clock,
    /// What was done, such as `view` or `purchase`.
    Type,
    /// Whether an order stands, or was cancelled or refunded.
    Status,
    /// A score on a scale.
    Rating,
    /// How many were bought or played.
    Quantity,
    /// Any other number.
    Value,
    /// The money that a row paid or gave back, for all of its quantity.
    Amount,
    /// The price of one unit, which gives a purchase or a refund its amount if it has none.
    Price,
    /// Whether the event is a like, whatever its value.
    Liked,
    /// A list of the items that were shown.
    Impressions,
    /// A list of the items that the user had clicked before the log began, which each of their rows repeats.
    History,
    /// Whether the row's item, which was shown, was clicked.
    Clicked,
    /// Where the row's item was shown.
    Position,
    /// The probability that the row's item had of being shown there.
    Propensity,
    /// The item's title, in an event log.
    Description,
    /// The item, in a catalogue.
    Id,
    /// The item's title, in a catalogue.
    Title,
    /// The user who follows.
    Follower,
    /// The user who is followed.
    Friend,
    /// How strong the tie is.
    Weight,
}

impl FromStr for Role {
    type Err = serde::de::value::Error;

    /// Serde's error lists the valid names.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::deserialize(serde::de::value::StrDeserializer::new(text))
    }
}
