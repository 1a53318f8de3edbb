//! What an engine answers.

use forage_data::{Fields, Millis};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Names a recommendation, so that events and later pages can be tied to it. In JSON it is a string, because
/// JavaScript would round so large a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RecommendationId(pub i64);

impl Serialize for RecommendationId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.0)
    }
}

impl<'de> Deserialize<'de> for RecommendationId {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let unknown = |_| serde::de::Error::custom("it must be the id that /v1/recommend gave");
        super::id::Text::deserialize(deserializer)?.0.parse().map(Self).map_err(unknown)
    }
}

/// What a slate was chosen by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::IntoStaticStr)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Basis {
    /// The user's own history.
    History,
    /// The user has no likes yet, so it is what newcomers like, and their friends if they have any.
    Newcomer,
    /// There is no sequence model yet, so it is what most users like.
    Popularity,
}

/// A slate: the items to show, best first.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Recommendation {
    /// For an event's `recommendation`, and for `after`. In Rust, only a tracked or pageable slate has one.
    #[cfg_attr(feature = "openapi", schema(value_type = String))]
    pub id: Option<RecommendationId>,
    /// What it was chosen by.
    pub basis: Basis,
    /// The arm of the experiment that served it, if one did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arm: Option<String>,
    /// Whether that is an outside arm. There are then no items, and the application shows its own.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[cfg_attr(feature = "openapi", schema(required = false))]
    pub external: bool,
    /// By falling score, but for pins and a `recent` row. There are fewer than `n` only if fewer may be shown.
    pub items: Vec<Recommended>,
}

/// One item, and the parts whose sum is its score.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Recommended {
    /// The item's id.
    pub item: String,
    /// What the slate is sorted by.
    pub score: f32,
    /// The chance that the user clicks it (its predicted CTR), leaving friends aside.
    pub relevance: f32,
    /// The exploration bonus for what showing it would teach about the user.
    pub diversity: f32,
    /// The exploration bonus for what showing it would teach about the item.
    pub uncertainty: f32,
    /// What the user's friends, taken together, add to the chance.
    pub friends: f32,
    /// What a random swap gave or took to put it here. Only a tracked slate has such swaps.
    pub random: f32,
    /// What boosts, `scores` and the goal add to the chance, or take from it. In JSON it is left out if it is 0.
    #[serde(skip_serializing_if = "is_zero")]
    #[cfg_attr(feature = "openapi", schema(required = false))]
    pub boost: f32,
    /// The chance that it had of being put in this position (its propensity), if the slate is tracked and that is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub probability: Option<f32>,
    /// The item of the user's recent history, or of the anchors, that did most for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub because: Option<String>,
    /// Those of its fields that the request asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<std::collections::HashMap<String, serde_json::Value>>))]
    pub fields: Option<Fields>,
}

fn is_zero(part: &f32) -> bool {
    *part == 0.0
}

impl Recommended {
    /// The names of the parts of a score.
    pub const PARTS: [&str; 6] = ["relevance", "diversity", "uncertainty", "friends", "random", "boost"];

    /// The parts of the score, in the order of [`PARTS`](Self::PARTS).
    pub fn parts(&self) -> [f32; 6] {
        [self.relevance, self.diversity, self.uncertainty, self.friends, self.random, self.boost]
    }
}

/// One page of a user's events.
#[derive(Clone, Debug, PartialEq)]
pub struct History {
    /// Oldest first.
    pub events: Vec<PastEvent>,
    /// Their attributes, with their latest context under `context`.
    pub attributes: forage_data::Fields,
    /// How many events there are on all pages.
    pub total: usize,
    /// What to pass for the next page. `None` on the last.
    pub cursor: Option<usize>,
}

/// An event as it is kept.
#[derive(Clone, Debug, PartialEq)]
pub struct PastEvent {
    /// The item's id.
    pub item: String,
    /// The event's type, such as `click`.
    pub kind: String,
    /// A rating or a quantity.
    pub value: Option<f32>,
    /// The money that was paid or given back.
    pub amount: Option<f64>,
    /// 0 if it came from a log without times.
    pub time: Millis,
    /// False for a low rating, a return and the like.
    pub liked: bool,
}
