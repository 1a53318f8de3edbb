//! Stored requests. A scenario's name stands for its fields, so a campaign changes with no change to the application.

use std::borrow::Cow;
use std::collections::BTreeMap;

use foldhash::HashSet;
use forage_data::Fields;
use serde::Deserialize;
use serde_json::Value;

use crate::api::{Condition, Effect, Error, Request, Result};

/// The scenario whose filter holds for every request.
pub const BASE_SCENARIO: &str = "base";
/// These differ from one visitor to the next, or are the operator's to set.
const NOT_STORED: [&str; 7] = ["user", "session", "history", "after", "scores", "scenario", "policy"];

#[derive(Default)]
pub(crate) struct Scenarios {
    /// As they were given.
    pub stored: BTreeMap<String, Fields>,
    requests: BTreeMap<String, Request>,
}

impl Scenarios {
    pub fn new(stored: BTreeMap<String, Fields>) -> Result<Self> {
        let requests = stored.iter().map(|(name, fields)| Ok((name.clone(), Self::parse(name, fields)?)));
        Ok(Self { requests: requests.collect::<Result<_>>()?, stored })
    }

    pub fn parse(name: &str, fields: &Fields) -> Result<Request> {
        let is_refused = |field: &&String| match name {
            BASE_SCENARIO => !matches!(field.as_str(), "filter" | "filter_values"),
            _ => NOT_STORED.contains(&field.as_str()),
        };
        if let Some(field) = fields.keys().find(is_refused) {
            return Err(Error::invalid("scenario", format!("{name:?} cannot hold the field {field}")));
        }
        Request::deserialize(fields).map_err(|error| Error::invalid("scenario", format!("is wrong: {error}")))
    }

    pub fn get(&self, name: &str) -> Option<&Request> {
        self.requests.get(name)
    }

    /// Every condition that holds for a request: the base filter, and then its own.
    pub fn conditions<'a>(&'a self, request: &'a Request) -> impl Iterator<Item = (&'a str, &'a Value, Effect)> {
        self.requests.get(BASE_SCENARIO).into_iter().chain([request]).flat_map(Request::conditions)
    }

    /// A request with its scenario's fields filled in. Where both restrict the items, both restrictions hold.
    pub fn resolve<'a>(&self, request: Cow<'a, Request>) -> Result<Cow<'a, Request>> {
        let Some(name) = &request.scenario else { return Ok(request) };
        let unknown = || Error::Unknown { field: "scenario", what: "scenario", id: name.clone() };
        let (stored, name) = (self.requests.get(name).ok_or_else(unknown)?.clone(), name.clone());
        let mut own = request.into_owned();
        // A request may supply a value that the scenario leaves open, and cannot replace one that it has.
        let values = match (stored.filter_values.clone(), &own.filter_values) {
            (Value::Object(fixed), Value::Object(open)) => open.clone().into_iter().chain(fixed).collect(),
            (Value::Null, open) => open.clone(),
            (fixed, _) => fixed,
        };
        let inherit =
            |(sql, _, effect): (&str, _, _)| Condition { sql: sql.to_owned(), values: values.clone(), effect };
        own.inherited = stored.conditions().map(inherit).collect();
        if let Some((asked, allowed)) = own.candidates.as_ref().zip(stored.candidates.as_ref()) {
            // They are excluded and not removed, so that `scores` stays in step.
            let allowed: HashSet<&String> = allowed.iter().collect();
            own.exclude.extend(asked.iter().filter(|item| !allowed.contains(item)).cloned());
        }
        for (field, most) in stored.limit_per {
            own.limit_per.entry(field).and_modify(|own| *own = most.min(*own)).or_insert(most);
        }
        let or = |own: String, other| if own.is_empty() { other } else { own };
        Ok(Cow::Owned(Request {
            scenario: None,
            stated_n: own.stated_count().or(stored.stated_n),
            kind: own.kind.or(stored.kind),
            window: own.window.or(stored.window),
            optimize: own.optimize.or(stored.optimize),
            explore: own.explore.or(stored.explore),
            has_stored_explore: own.explore.is_none(),
            repeats: own.repeats.or(stored.repeats),
            score_weight: own.score_weight.or(stored.score_weight),
            track: own.track && stored.track,
            candidates: own.candidates.or(stored.candidates),
            explain: own.explain.or(stored.explain),
            fields: own.fields.or(stored.fields),
            anchor: if own.anchor.is_empty() { stored.anchor } else { own.anchor },
            pin: if own.pin.is_empty() { stored.pin } else { own.pin },
            exclude: [own.exclude, stored.exclude].concat(),
            context: stored.context.into_iter().chain(own.context).collect(),
            placement: or(own.placement, or(stored.placement, name)),
            ..own
        }))
    }
}
