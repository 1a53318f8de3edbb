//! What is asked of an engine, and what it answers.

use forage_data::Millis;
use serde::Serialize;

use crate::Policy;

/// Whom to recommend for, and from which items.
#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    /// One whom the engine has not met is served as a newcomer.
    pub user: Option<String>,
    /// An anonymous visitor, where there is no user.
    pub session: Option<String>,
    /// Items, oldest first, that follow whatever is stored for the user. Unknown ones are passed over.
    pub history: Vec<String>,
    /// How many items. Fewer come back only if fewer may be shown.
    pub n: usize,
    /// Rank only these, seen or not. Unknown ones are passed over.
    pub candidates: Option<Vec<String>>,
    pub exclude: Vec<String>,
    /// Where in the application the slate goes. Each placement has a click rate of its own.
    pub placement: String,
    /// By default these two are the engine's [`Settings`](crate::Settings).
    pub policy: Option<Policy>,
    pub explore: Option<f32>,
    /// Whether items that the user has seen may come again. By default, as training decided.
    pub repeats: Option<bool>,
    /// Whether to record the slate as impressions. That takes a user or a session.
    pub track: bool,
    /// By default, now.
    pub time: Option<Millis>,
}

impl Default for Request {
    fn default() -> Self {
        Self {
            user: None,
            session: None,
            history: Vec::new(),
            n: 10,
            candidates: None,
            exclude: Vec::new(),
            placement: String::new(),
            policy: None,
            explore: None,
            repeats: None,
            track: true,
            time: None,
        }
    }
}

/// Names a tracked recommendation, so that answers can be tied to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RecommendationId(pub i64);

/// What a slate was chosen by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Basis {
    /// The user's own history.
    History,
    /// The user has no likes yet, so it is what newcomers like, and their friends if they have any.
    Newcomer,
    /// There is no sequence model yet, so it is what most users like.
    Popularity,
}

/// A slate.
#[derive(Clone, Debug, PartialEq)]
pub struct Recommendation {
    /// `None` unless it was tracked.
    pub id: Option<RecommendationId>,
    pub basis: Basis,
    /// By falling score.
    pub items: Vec<Recommended>,
}

/// One item, and the four parts whose sum is its score.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Recommended {
    pub item: String,
    pub score: f32,
    /// The chance that the user wants it, leaving friends aside.
    pub relevance: f32,
    /// The bonus for what showing it would teach about the user.
    pub diversity: f32,
    /// The bonus for what it would teach about the item.
    pub uncertainty: f32,
    /// What the user's friends, taken together, add to the chance.
    pub friends: f32,
}
