//! What is asked of an engine, and what it answers.

use std::collections::BTreeMap;

use forage_data::Millis;
use serde::Serialize;
use serde_json::Value;

use crate::{Name, Policy};

/// Whom to recommend for, and from which items.
#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    /// One whom the engine has not met is served as a newcomer.
    pub user: Option<String>,
    /// An anonymous visitor. Beside a user, what the session has done counts as theirs.
    pub session: Option<String>,
    /// Items, oldest first, that follow whatever is stored for the user. Unknown ones are passed over.
    pub history: Vec<String>,
    /// How many items. Fewer come back only if fewer may be shown.
    pub n: usize,
    /// Rank only these, seen or not. Unknown ones are passed over.
    pub candidates: Option<Vec<String>>,
    pub exclude: Vec<String>,
    /// A SQL condition on items' fields, such as `price < :most AND tags = 'sale'`. It applies before ranking.
    pub filter: Option<String>,
    /// The values of the placeholders in `filter` and `boost`: an object for `:name`, or a list for `?` and `$1`.
    pub filter_values: Value,
    /// Only the `default`, `greedy` and `ren` policies heed these.
    pub boost: Vec<Boost>,
    /// The most items in the slate that may share a value of each of these fields.
    pub limit_per: BTreeMap<String, usize>,
    /// Leaves out the items of this earlier slate, and of the pages before it.
    pub after: Option<RecommendationId>,
    /// Where in the application the slate goes. Each placement has a click rate of its own.
    pub placement: String,
    /// By default these two are the engine's [`Settings`](crate::Settings). A request that gives either is no part of
    /// an experiment.
    pub policy: Option<Policy>,
    pub explore: Option<f32>,
    /// Whether items that the user has seen may come again. By default, as training decided.
    pub repeats: Option<bool>,
    /// Whether to record the slate as impressions. That takes a user or a session.
    pub track: bool,
    /// Whether a slate that is not tracked gets an id all the same, for `after`.
    pub pageable: bool,
    /// Whether to score every item exactly even in a large catalogue, which is several times slower.
    pub exhaustive: bool,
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
            filter: None,
            filter_values: Value::Null,
            boost: Vec::new(),
            limit_per: BTreeMap::new(),
            after: None,
            placement: String::new(),
            policy: None,
            explore: None,
            repeats: None,
            track: true,
            pageable: false,
            exhaustive: false,
            time: None,
        }
    }
}

impl Request {
    /// The same request for this user or session, if one is given.
    pub fn addressed_to(self, name: Option<Name>) -> Self {
        match name {
            Some(Name::User(user)) => Self { user: Some(user), ..self },
            Some(Name::Session(session)) => Self { session: Some(session), ..self },
            None => self,
        }
    }
}

/// Multiplies the odds of the items that meet a condition.
#[derive(Clone, Debug, PartialEq)]
pub struct Boost {
    pub filter: String,
    /// From 0.001 to 1000. Below 1 it buries them.
    pub factor: f32,
}

/// Names a recommendation, so that answers and later pages can be tied to it.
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
    /// `None` unless it was tracked or pageable.
    pub id: Option<RecommendationId>,
    pub basis: Basis,
    /// The arm of the experiment that served it.
    pub arm: Option<String>,
    /// By falling score.
    pub items: Vec<Recommended>,
}

/// One item, and the five parts whose sum is its score.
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
    /// What a random swap gave or took to put it here. Only a tracked slate has such swaps.
    pub random: f32,
    /// The chance that it had of being put in this position, where the slate is tracked and that is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub probability: Option<f32>,
}
