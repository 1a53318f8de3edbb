//! What is asked of an engine.
//!
//! This is the one definition of a request. HTTP and Python read it with `serde`, the command line with `clap`, and the
//! OpenAPI document is made from it, so a field's comment here is also its help text.

mod builder;
mod conditions;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::str::FromStr;

pub use conditions::Boost;
pub(crate) use conditions::{Condition, Effect};
use forage_data::{Fields, Millis, parse_owner};
use serde::Deserialize;
use serde_json::Value;

use super::{Goal, Kind, Pin, Policy, Quota, RecommendationId, UserKey, Window, lenient, usual_spelling};

const DEFAULT_N: usize = 10;

/// Whom to recommend for, and from which items. With no user, session or history it is for a newcomer.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[cfg_attr(feature = "clap", derive(clap::Args))]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(examples(json!({"user": "ann", "n": 5}))))]
pub struct Request {
    /// The user. An unknown one is served as a newcomer.
    #[serde(deserialize_with = "lenient::optional_id")]
    #[cfg_attr(feature = "clap", arg(long, value_name = "ID"))]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<super::Id>))]
    pub user: Option<String>,

    /// An anonymous visitor. Beside a user, what the session has done counts as theirs.
    #[serde(deserialize_with = "lenient::optional_id")]
    #[cfg_attr(feature = "clap", arg(long, value_name = "ID"))]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<super::Id>))]
    pub session: Option<String>,

    /// Items, oldest first, that follow whatever is stored for the user. Unknown ones are passed over, and none is
    /// recommended back unless `repeats` is given as true.
    #[serde(deserialize_with = "lenient::ids")]
    #[cfg_attr(feature = "clap", arg(long, value_name = "A,B,C", value_delimiter = ','))]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<Vec<super::Id>>, max_items = 10000))]
    pub history: Vec<String>,

    /// How many items. Fewer come back only if fewer may be shown.
    #[serde(skip)]
    #[cfg_attr(feature = "clap", arg(skip = DEFAULT_N))]
    pub n: usize,

    /// How many items: 10 unless the scenario says. Fewer come back only if fewer may be shown.
    // Text gives this in place of `n`, since a stated 10 overrides a scenario and an unstated one does not.
    #[doc(hidden)]
    #[serde(rename = "n", deserialize_with = "lenient::count")]
    #[cfg_attr(feature = "clap", arg(short = 'n', value_name = "N", value_parser = flags::count()))]
    #[cfg_attr(feature = "openapi", schema(minimum = 1, maximum = 1000, default = 10))]
    pub stated_n: Option<usize>,

    /// A stored scenario, which stands for any other fields and is the placement. This request can narrow its filter,
    /// and cannot widen it.
    #[cfg_attr(feature = "clap", arg(long, value_name = "NAME"))]
    pub scenario: Option<String>,

    /// What the row is about: `for_you` by default.
    #[cfg_attr(feature = "clap", arg(long))]
    pub kind: Option<Kind>,

    /// The items that the row is shown beside, such as a page's product or a basket. None of them comes back in it.
    #[serde(deserialize_with = "lenient::ids")]
    #[cfg_attr(feature = "clap", arg(long, value_name = "A,B,C", value_delimiter = ','))]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<Vec<super::Id>>, max_items = 1000))]
    pub anchor: Vec<String>,

    /// How far back `trending` and `new` look, such as `6h` or `7d`.
    #[cfg_attr(feature = "clap", arg(long, value_name = "TIME"))]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<super::Id>))]
    pub window: Option<Window>,

    /// What the row is to earn: `clicks` by default.
    #[cfg_attr(feature = "clap", arg(long, value_name = "GOAL"))]
    pub optimize: Option<Goal>,

    /// Items in fixed positions. One that is hidden, or fails a filter, leaves its place to another.
    #[serde(deserialize_with = "lenient::or_default")]
    #[cfg_attr(feature = "clap", arg(long, value_name = "POSITION:ITEM"))]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<Vec<Pin>>, max_items = 16))]
    pub pin: Vec<Pin>,

    /// Keeps places for the items that meet a condition, such as two for those on sale.
    #[serde(deserialize_with = "lenient::or_default")]
    #[cfg_attr(feature = "clap", arg(long, value_name = "MIN:SQL"))]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<Vec<Quota>>, max_items = 16))]
    pub quota: Vec<Quota>,

    /// The items' fields to return with them, or `*` for all.
    #[serde(deserialize_with = "lenient::field_names")]
    #[cfg_attr(feature = "clap", arg(long, value_name = "A,B,C", value_delimiter = ','))]
    #[cfg_attr(feature = "openapi", schema(max_items = 256))]
    pub fields: Option<Vec<String>>,

    /// Whether to say `because` of each item. By default a single slate does, and a table does not.
    #[cfg_attr(feature = "clap", arg(long, num_args = 0, default_missing_value = "true"))]
    pub explain: Option<bool>,

    /// A search engine's score for each of the `candidates`, on any scale, to be blended with the user's taste.
    #[cfg_attr(feature = "clap", arg(long, value_name = "X,Y,Z", value_delimiter = ',', allow_hyphen_values = true))]
    #[cfg_attr(feature = "openapi", schema(max_items = 10000))]
    pub scores: Option<Vec<f32>>,

    /// How much `scores` count, from 0 to 10: the log-odds that one standard deviation of them adds. It is 1.5 by default.
    #[cfg_attr(feature = "clap", arg(long, value_name = "X"))]
    #[cfg_attr(feature = "openapi", schema(minimum = 0, maximum = 10))]
    pub score_weight: Option<f32>,

    /// Rank only these items, seen or not. Unknown ones come last, unless there is a filter, which they cannot pass.
    #[serde(deserialize_with = "lenient::optional_ids")]
    #[cfg_attr(feature = "clap", arg(long, value_name = "A,B,C", value_delimiter = ','))]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<Vec<super::Id>>, max_items = 10000))]
    pub candidates: Option<Vec<String>>,

    /// Leave these items out.
    #[serde(deserialize_with = "lenient::ids")]
    #[cfg_attr(feature = "clap", arg(long, value_name = "A,B,C", value_delimiter = ','))]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<Vec<super::Id>>, max_items = 10000))]
    pub exclude: Vec<String>,

    /// A SQL condition on items' fields, such as `price < :most AND tags = 'sale'`. It applies before ranking.
    #[cfg_attr(feature = "clap", arg(long, value_name = "SQL", allow_hyphen_values = true))]
    #[cfg_attr(feature = "openapi", schema(max_length = 4096))]
    pub filter: Option<String>,

    /// The values of the placeholders in `filter` and `boost`: an object for `:name`, or a list for `?` and `$1`.
    #[cfg_attr(feature = "clap", arg(long, value_name = "JSON", value_parser = Value::from_str))]
    #[cfg_attr(feature = "clap", arg(default_value = "null", hide_default_value = true))]
    pub filter_values: Value,

    /// Multiplies the odds of the items that meet a condition. Only the `default`, `greedy` and `ren` policies heed it.
    #[serde(deserialize_with = "lenient::or_default")]
    #[cfg_attr(feature = "clap", arg(long, value_name = "FACTOR:SQL"))]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<Vec<Boost>>, max_items = 16))]
    pub boost: Vec<Boost>,

    /// The most items that may share a value of each of these fields, such as `{"category": 2}`.
    #[serde(deserialize_with = "lenient::or_default")]
    #[cfg_attr(feature = "clap", arg(skip))]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<BTreeMap<String, usize>>))]
    pub limit_per: BTreeMap<String, usize>,

    /// Gives the next page of this recommendation, with no item of any page before. Send the same rules again.
    #[cfg_attr(feature = "clap", arg(skip))]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<super::Id>))]
    pub after: Option<RecommendationId>,

    /// Where in the application the slate goes. Each placement has a click rate of its own.
    #[serde(deserialize_with = "lenient::id")]
    #[cfg_attr(feature = "clap", arg(long, value_name = "NAME", default_value = "", hide_default_value = true))]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<super::Id>))]
    pub placement: String,

    /// The visitor's circumstances, such as `{"country": "FR", "device": "phone"}`. They work as a user's attributes do,
    /// and a tracked request stores them as the user's latest context.
    #[serde(deserialize_with = "lenient::context")]
    #[cfg_attr(feature = "clap", arg(long, value_name = "JSON", value_parser = flags::context))]
    #[cfg_attr(feature = "clap", arg(default_value = "{}", hide_default_value = true))]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<BTreeMap<String, Value>>))]
    pub context: Fields,

    /// The rule for choosing, if not the engine's own. A request that gives one is no part of an experiment.
    #[cfg_attr(feature = "clap", arg(long, value_parser = Policy::parser()))]
    #[cfg_attr(feature = "openapi", schema(ignore, value_type = Option<String>))]
    pub policy: Option<Policy>,

    /// The largest share of expected clicks to spend on learning, from 0 (pure relevance) to 1. It is 0.2 unless the
    /// engine is set otherwise. A request that gives it is no part of an experiment.
    #[cfg_attr(feature = "clap", arg(long, value_name = "X", allow_negative_numbers = true))]
    #[cfg_attr(feature = "openapi", schema(minimum = 0, maximum = 1))]
    pub explore: Option<f32>,

    /// Whether items that the user has seen may come again. By default, as training decided.
    #[cfg_attr(feature = "clap", arg(long, value_name = "yes|no", hide_possible_values = true))]
    #[cfg_attr(feature = "clap", arg(value_parser = clap::builder::BoolishValueParser::new()))]
    pub repeats: Option<bool>,

    /// Whether to record the items as impressions, so that their answers are learned from. That takes a user or a session.
    #[serde(deserialize_with = "lenient::or_true")]
    #[cfg_attr(feature = "clap", arg(skip))]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<bool>, default = true))]
    pub track: bool,

    /// Whether a slate that is not tracked gets an id all the same, for `after`.
    #[serde(skip)]
    #[cfg_attr(feature = "clap", arg(skip))]
    pub pageable: bool,

    /// Whether to score every item exactly even in a large catalogue, which is several times slower.
    #[serde(skip)]
    #[cfg_attr(feature = "clap", arg(skip))]
    pub exhaustive: bool,

    /// Its scenario's conditions, once the engine has looked that up.
    #[doc(hidden)]
    #[serde(skip)]
    #[cfg_attr(feature = "clap", arg(skip))]
    pub inherited: Vec<Condition>,

    /// Whether `explore` is its scenario's, which does not take it out of an experiment.
    #[doc(hidden)]
    #[serde(skip)]
    #[cfg_attr(feature = "clap", arg(skip))]
    pub has_stored_explore: bool,

    /// When the slate is shown. By default, now.
    #[serde(skip)]
    #[cfg_attr(feature = "clap", arg(skip))]
    pub time: Option<Millis>,
}

impl Default for Request {
    fn default() -> Self {
        Self {
            user: None,
            session: None,
            history: Vec::new(),
            n: DEFAULT_N,
            stated_n: None,
            scenario: None,
            kind: None,
            anchor: Vec::new(),
            window: None,
            optimize: None,
            pin: Vec::new(),
            quota: Vec::new(),
            fields: None,
            scores: None,
            score_weight: None,
            inherited: Vec::new(),
            has_stored_explore: false,
            explain: None,
            candidates: None,
            exclude: Vec::new(),
            filter: None,
            filter_values: Value::Null,
            boost: Vec::new(),
            limit_per: BTreeMap::new(),
            after: None,
            placement: String::new(),
            context: Fields::new(),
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
    /// The same request with its user and session as events have them, so that `undefined` is nobody here too.
    pub(crate) fn normalized(&self) -> Cow<'_, Self> {
        let respell = |id: &Option<String>| id.as_deref().map(usual_spelling);
        match parse_owner(respell(&self.user), respell(&self.session)) {
            (user, session) if user == self.user && session == self.session => Cow::Borrowed(self),
            (user, session) => Cow::Owned(Self { user, session, ..self.clone() }),
        }
    }

    /// How many items it asks for.
    pub fn count(&self) -> usize {
        self.stated_count().unwrap_or(DEFAULT_N)
    }

    /// Whether its items' scores may have a part `boost`, so that a table of them needs that column.
    pub fn may_boost(&self) -> bool {
        !self.boost.is_empty() || self.optimize.is_some() || self.scores.is_some() || self.scenario.is_some()
    }

    /// Whether a table of its items has the column `because`.
    pub fn tabulates_because(&self) -> bool {
        self.explain == Some(true)
    }

    /// The same request as one of a batch, which is yet to be addressed.
    pub(crate) fn for_batch(&self) -> Self {
        Self { user: None, session: None, explain: Some(self.tabulates_because()), ..self.clone() }
    }

    pub(crate) fn stated_count(&self) -> Option<usize> {
        Some(self.n).filter(|&n| n != DEFAULT_N).or(self.stated_n)
    }

    /// Whom the slate is logged under.
    pub(crate) fn key(&self) -> Option<UserKey> {
        UserKey::of(&self.user, &self.session)
    }

    /// Whether the slate goes into the impression log.
    pub(crate) fn is_logged(&self) -> bool {
        self.track && (self.user.is_some() || self.session.is_some())
    }
}

#[cfg(feature = "clap")]
mod flags {
    pub fn context(text: &str) -> Result<forage_data::Fields, String> {
        let value = text.parse().map_err(|_| r#"expected JSON, such as {"country": "FR"}"#)?;
        forage_data::context_from_json(&value)
    }

    pub fn count() -> clap::builder::RangedU64ValueParser<usize> {
        clap::builder::RangedU64ValueParser::new().range(1..)
    }
}
