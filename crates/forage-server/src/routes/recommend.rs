use std::collections::BTreeMap;

use axum::extract::State;
use forage::{Basis, Recommended, Request};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::Shared;
use crate::body::Json;
use crate::problem::{Answer, Problem};
use crate::wire::{Id, List, Token, check_n};

/// The most boosts, and the most fields in `limit_per`.
const MAX_RULES: usize = 16;

/// Whom to recommend for, and from which items. With no user, session or history it is for a newcomer.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(examples(json!({"user": "ann", "n": 5})))]
pub(super) struct Ask {
    user: Option<Id>,
    /// An anonymous visitor. Beside a user, what the session has done counts as theirs.
    session: Option<Id>,
    /// Items, oldest first, that follow whatever is stored. Unknown ones are passed over.
    #[schema(value_type = Option<Vec<Id>>, max_items = 10000)]
    history: Option<List<Id>>,
    #[schema(minimum = 1, maximum = 1000, default = 10)]
    n: Option<usize>,
    /// Rank only these, seen or not. Unknown ones are passed over.
    #[schema(value_type = Option<Vec<Id>>, max_items = 10000)]
    candidates: Option<List<Id>>,
    #[schema(value_type = Option<Vec<Id>>, max_items = 10000)]
    exclude: Option<List<Id>>,
    /// A SQL condition on items' fields, such as `price < :most AND tags = 'sale'`. It applies before ranking.
    #[schema(max_length = 4096)]
    filter: Option<String>,
    /// The values of placeholders in `filter` and `boost`: an object for `:name`, or a list for `?` and `$1`.
    #[serde(default)]
    filter_values: Value,
    #[schema(value_type = Option<Vec<Boost>>, max_items = 16)]
    boost: Option<List<Boost>>,
    /// The most items that may share a value of each field, such as `{"category": 2}`.
    limit_per: Option<BTreeMap<String, usize>>,
    /// Where in the application the slate goes. Each placement has a click rate of its own.
    placement: Option<Id>,
    /// The largest share of expected clicks to spend on learning. 0 is pure relevance.
    #[schema(minimum = 0, maximum = 1)]
    explore: Option<f32>,
    /// Gives the next page of this recommendation. Send the same filter and rules again.
    after: Option<Token>,
    /// Whether items that the user has seen may come again. By default, as training decided.
    repeats: Option<bool>,
    /// Whether to record the items as impressions.
    #[schema(default = true)]
    track: Option<bool>,
}

/// Multiplies the odds of the items that meet a condition.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Boost {
    filter: String,
    #[schema(minimum = 0.001, maximum = 1000)]
    factor: f32,
}

impl From<Boost> for forage::Boost {
    fn from(Boost { filter, factor }: Boost) -> Self {
        Self { filter, factor }
    }
}

impl Ask {
    fn check(self) -> Answer<Request> {
        let request = Request {
            user: self.user.map(String::from),
            session: self.session.map(String::from),
            history: self.history.map(List::convert).unwrap_or_default(),
            n: check_n(self.n)?,
            candidates: self.candidates.map(List::convert),
            exclude: self.exclude.map(List::convert).unwrap_or_default(),
            filter: self.filter,
            filter_values: self.filter_values,
            boost: self.boost.map(List::convert).unwrap_or_default(),
            limit_per: self.limit_per.unwrap_or_default(),
            after: self.after.map(|Token(id)| id),
            placement: self.placement.map(String::from).unwrap_or_default(),
            explore: self.explore,
            repeats: self.repeats,
            track: self.track.unwrap_or(true),
            pageable: true,
            ..Request::default()
        };
        let rules = [("boost", request.boost.len()), ("limit_per", request.limit_per.len())];
        match rules.into_iter().find(|&(_, count)| count > MAX_RULES) {
            Some((field, count)) => {
                Err(Problem::invalid(field, format_args!("may have {MAX_RULES} entries, not {count}")))
            }
            None => Ok(request),
        }
    }
}

#[derive(Serialize, ToSchema)]
pub(super) struct Slate {
    /// For an event's `recommendation`, and for `after`.
    id: String,
    /// `history`; `newcomer` if the user has no likes yet; or `popularity` if there is no model yet.
    #[schema(value_type = String)]
    basis: Basis,
    /// The arm of the experiment that served it, if one did.
    #[serde(skip_serializing_if = "Option::is_none")]
    arm: Option<String>,
    /// Best first. There are fewer than `n` only if fewer may be shown.
    items: Vec<Scored>,
}

/// An item, and the five parts whose sum is its score.
#[derive(Serialize, ToSchema)]
struct Scored {
    item: String,
    score: f32,
    /// The chance that the user wants it, leaving friends aside.
    relevance: f32,
    /// The bonus for what showing it would teach about the user.
    diversity: f32,
    /// The bonus for what it would teach about the item.
    uncertainty: f32,
    /// What the user's friends, taken together, add to the chance.
    friends: f32,
    /// What a random swap gave or took to put it here.
    random: f32,
    /// The chance that it had of being put in this position, if the slate is tracked and that is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    probability: Option<f32>,
}

/// Recommend items
#[utoipa::path(post, path = "/v1/recommend", tag = "application", request_body = Ask, responses((status = OK, description = "The slate", body = Slate)))]
pub(super) async fn recommend(State(service): Shared, Json(ask): Json<Ask>) -> Answer<Json<Slate>> {
    let request = ask.check()?;
    let slate = service.reading(|engine| engine.recommend(&request))?;
    let scored = |Recommended { item, score, relevance, diversity, uncertainty, friends, random, probability }| {
        Scored { item, score, relevance, diversity, uncertainty, friends, random, probability }
    };
    let id = slate.id.map(|id| id.0.to_string()).unwrap_or_default();
    Ok(Json(Slate { id, basis: slate.basis, arm: slate.arm, items: slate.items.into_iter().map(scored).collect() }))
}
