//! Making a request in Rust.

use serde_json::Value;

use super::{Boost, DEFAULT_N, Request};
use crate::api::{Kind, Pin, RecommendationId, UserKey};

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
        Self { n, stated_n: (n == DEFAULT_N).then_some(n), ..self }
    }

    /// Sets the stored scenario that it stands on.
    pub fn scenario(self, name: impl Into<String>) -> Self {
        Self { scenario: Some(name.into()), ..self }
    }

    /// Sets what the row is about.
    pub fn kind(self, kind: Kind) -> Self {
        Self { kind: Some(kind), ..self }
    }

    /// Sets the items that the row is shown beside.
    pub fn anchor(self, items: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { anchor: texts(items), ..self }
    }

    /// Puts an item in a position, counted from 1.
    pub fn pin(mut self, item: impl Into<String>, position: usize) -> Self {
        self.pin.push(Pin { item: item.into(), position });
        self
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
}
