//! What is asked of an engine.
//!
//! This is the one definition of a request. HTTP and Python read it with `serde`, the command line with `clap`, and the
//! OpenAPI document is made from it, so a field's comment here is also its help text.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::str::FromStr;

use forage_data::{Fields, Millis, parse_owner};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Policy, RecommendationId, UserKey, lenient, usual_spelling};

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
    #[cfg_attr(feature = "openapi", schema(value_type = Option<schema::Id>))]
    pub user: Option<String>,

    /// An anonymous visitor. Beside a user, what the session has done counts as theirs.
    #[serde(deserialize_with = "lenient::optional_id")]
    #[cfg_attr(feature = "clap", arg(long, value_name = "ID"))]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<schema::Id>))]
    pub session: Option<String>,

    /// Items, oldest first, that follow whatever is stored for the user. Unknown ones are passed over, and none is
    /// recommended back unless `repeats` is given as true.
    #[serde(deserialize_with = "lenient::ids")]
    #[cfg_attr(feature = "clap", arg(long, value_name = "A,B,C", value_delimiter = ','))]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<Vec<schema::Id>>, max_items = 10000))]
    pub history: Vec<String>,

    /// How many items. Fewer come back only if fewer may be shown.
    #[serde(deserialize_with = "lenient::count::<_, DEFAULT_N>")]
    #[cfg_attr(feature = "clap", arg(short, default_value_t = DEFAULT_N, value_parser = flags::count()))]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<usize>, minimum = 1, maximum = 1000, default = 10))]
    pub n: usize,

    /// Rank only these items, seen or not. Unknown ones are passed over.
    #[serde(deserialize_with = "lenient::optional_ids")]
    #[cfg_attr(feature = "clap", arg(long, value_name = "A,B,C", value_delimiter = ','))]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<Vec<schema::Id>>, max_items = 10000))]
    pub candidates: Option<Vec<String>>,

    /// Leave these items out.
    #[serde(deserialize_with = "lenient::ids")]
    #[cfg_attr(feature = "clap", arg(long, value_name = "A,B,C", value_delimiter = ','))]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<Vec<schema::Id>>, max_items = 10000))]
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
    #[cfg_attr(feature = "openapi", schema(value_type = Option<schema::Id>))]
    pub after: Option<RecommendationId>,

    /// Where in the application the slate goes. Each placement has a click rate of its own.
    #[serde(deserialize_with = "lenient::id")]
    #[cfg_attr(feature = "clap", arg(long, value_name = "NAME", default_value = "", hide_default_value = true))]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<schema::Id>))]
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

fn texts(ids: impl IntoIterator<Item: Into<String>>) -> Vec<String> {
    ids.into_iter().map(Into::into).collect()
}

/// The builder. Each method sets the field of its name.
///
/// ```
/// let request = forage::Request::for_user("ann").n(5).filter("price < :most").filter_value("most", 20);
/// ```
impl Request {
    /// A request for a user who is logged in.
    pub fn for_user(user: impl Into<String>) -> Self {
        Self { user: Some(user.into()), ..Self::default() }
    }

    /// A request for an anonymous visitor.
    pub fn for_session(session: impl Into<String>) -> Self {
        Self { session: Some(session.into()), ..Self::default() }
    }

    /// The same request for this user or session, if one is given.
    pub fn addressed_to(self, key: Option<UserKey>) -> Self {
        match key {
            Some(UserKey::User(user)) => Self { user: Some(user), ..self },
            Some(UserKey::Session(session)) => Self { session: Some(session), ..self },
            None => self,
        }
    }

    /// Sets how many items to give.
    pub fn n(self, n: usize) -> Self {
        Self { n, ..self }
    }

    /// Sets the items that follow the user's stored history.
    pub fn history(self, items: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { history: texts(items), ..self }
    }

    /// Sets the only items to rank.
    pub fn candidates(self, items: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { candidates: Some(texts(items)), ..self }
    }

    /// Sets the items to leave out.
    pub fn exclude(self, items: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { exclude: texts(items), ..self }
    }

    /// Sets the SQL condition that items must meet.
    pub fn filter(self, sql: impl Into<String>) -> Self {
        Self { filter: Some(sql.into()), ..self }
    }

    /// Gives the placeholder `:name` its value.
    pub fn filter_value(mut self, name: &str, value: impl Into<Value>) -> Self {
        if !self.filter_values.is_object() {
            self.filter_values = Value::Object(Default::default());
        }
        self.filter_values[name] = value.into();
        self
    }

    /// Adds a boost of the items that meet a SQL condition.
    pub fn boost(mut self, sql: impl Into<String>, factor: f32) -> Self {
        self.boost.push(Boost { filter: sql.into(), factor });
        self
    }

    /// Allows at most this many items with one value of a field.
    pub fn limit_per(mut self, field: impl Into<String>, most: usize) -> Self {
        self.limit_per.insert(field.into(), most);
        self
    }

    /// Asks for the page that follows this slate.
    pub fn after(self, slate: RecommendationId) -> Self {
        Self { after: Some(slate), ..self }
    }

    /// Sets where in the application the slate goes.
    pub fn placement(self, name: impl Into<String>) -> Self {
        Self { placement: name.into(), ..self }
    }

    /// Adds one fact about the visitor's circumstances, such as their country.
    pub fn context(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.context.insert(name.to_owned(), value.into());
        self
    }

    /// Sets the largest share of expected clicks to spend on learning.
    pub fn explore(self, share: f32) -> Self {
        Self { explore: Some(share), ..self }
    }

    /// Sets whether the slate is recorded as shown.
    pub fn track(self, track: bool) -> Self {
        Self { track, ..self }
    }

    /// The same request with its user and session as events have them, so that `undefined` is nobody here too.
    pub(crate) fn normalized(&self) -> Cow<'_, Self> {
        let respell = |id: &Option<String>| id.as_deref().map(usual_spelling);
        match parse_owner(respell(&self.user), respell(&self.session)) {
            (user, session) if user == self.user && session == self.session => Cow::Borrowed(self),
            (user, session) => Cow::Owned(Self { user, session, ..self.clone() }),
        }
    }

    /// The SQL of its filter and boosts, each with the name of its field.
    pub(crate) fn conditions(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let boosts = self.boost.iter().map(|boost| ("boost", &*boost.filter));
        self.filter.iter().map(|sql| ("filter", &**sql)).chain(boosts)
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

/// Multiplies the odds of the items that meet a condition.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Boost {
    /// A SQL condition on items' fields.
    pub filter: String,
    /// From 0.001 to 1000. Below 1 it buries them.
    #[cfg_attr(feature = "openapi", schema(minimum = 0.001, maximum = 1000))]
    pub factor: f32,
}

impl FromStr for Boost {
    type Err = &'static str;

    /// From `FACTOR:SQL`.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = |(factor, sql): (&str, &str)| Some(Self { factor: factor.parse().ok()?, filter: sql.into() });
        text.split_once(':').and_then(parse).ok_or("expected FACTOR:SQL, such as \"2:price < 10\"")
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

#[cfg(feature = "openapi")]
mod schema {
    use forage_data::MAX_ID_BYTES;
    use utoipa::openapi::RefOr;
    use utoipa::openapi::schema::{ObjectBuilder, Schema, SchemaType, Type};

    /// Describes an id in the OpenAPI document.
    pub struct Id;

    impl utoipa::PartialSchema for Id {
        fn schema() -> RefOr<Schema> {
            ObjectBuilder::new()
                .schema_type(SchemaType::from_iter([Type::String, Type::Number]))
                .max_length(Some(MAX_ID_BYTES))
                .description(Some("An id of up to 512 bytes. A number is taken as its text."))
                .into()
        }
    }

    impl utoipa::ToSchema for Id {}
}
