//! Live events on their way in, and the answer to them.

use forage_data::{Event, EventError, parse_id};
use serde::Serialize;
use serde_json::{Map, Value};

/// Events that have passed the one validation that HTTP, Python and Rust share, and are in their stored spelling.
#[derive(Clone, Debug, Default)]
pub struct EventBatch {
    /// Each with its place among those that were sent.
    pub(crate) events: Vec<(usize, Event)>,
    /// What validation has found.
    pub(crate) receipt: Receipt,
}

/// The event or item that made a batch fail its validation.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("[{index}].{field} {problem}")]
pub struct BadEntry {
    /// Its place in the batch, counted from 0.
    pub index: usize,
    /// The field at fault.
    pub field: String,
    /// What is wrong, as words that follow the field's name.
    pub problem: String,
}

impl EventBatch {
    /// Validates events. One that is bad refuses them all.
    pub fn new(events: impl IntoIterator<Item = Event>) -> Result<Self, BadEntry> {
        let mut batch = Self::default();
        for (index, event) in events.into_iter().enumerate() {
            let (has_owner, is_junk) = (event.user.is_some() || event.session.is_some(), is_junk(&event.item));
            batch.push(index, has_owner, is_junk, event.normalized())?;
        }
        Ok(batch)
    }

    /// The same for JSON objects with the fields of the HTTP API.
    pub fn from_json<'a>(objects: impl IntoIterator<Item = &'a Map<String, Value>>) -> Result<Self, BadEntry> {
        let mut batch = Self::default();
        for (index, object) in objects.into_iter().enumerate() {
            let gives = |field| object.get(field).is_some_and(|value| !value.is_null());
            let is_junk = object.get("item").and_then(Value::as_str).is_some_and(is_junk);
            batch.push(index, gives("user") || gives("session"), is_junk, Event::from_json(object))?;
        }
        Ok(batch)
    }

    /// To leave out the item, or both user and session, is a mistake in the program. A placeholder such as `undefined`
    /// is one visitor's missing cookie or one odd page, which must not cost the batch its other events.
    fn push(
        &mut self,
        index: usize,
        has_owner: bool,
        has_junk_item: bool,
        event: Result<Event, EventError>,
    ) -> Result<(), BadEntry> {
        let mut drop = |kind, field| {
            self.receipt.warn(kind, index, || format!("its {field} is a placeholder for none, so it was not stored"));
        };
        match event {
            Ok(event) => self.events.push((index, event)),
            Err(EventError::Field { field, .. }) if has_junk_item && field == "item" => {
                drop(WarningKind::UnknownItem, "item");
            }
            Err(EventError::Field { field, problem }) => return Err(BadEntry { index, field, problem }),
            Err(EventError::Anonymous) if has_owner => drop(WarningKind::NoUser, "user"),
            Err(EventError::Anonymous) => {
                return Err(BadEntry { index, field: "user".into(), problem: "or session must be given".into() });
            }
        }
        Ok(())
    }

    /// How many events it holds.
    pub fn len(&self) -> usize {
        self.events.len()
    }

    /// Whether it holds none.
    pub fn is_empty(&self) -> bool {
        self.events.is_empty()
    }
}

fn is_junk(id: &str) -> bool {
    !id.is_empty() && parse_id(id.trim()) == Ok(None)
}

/// What became of a batch of events.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Receipt {
    /// How many were taken in.
    pub stored: usize,
    /// How many had the id of an earlier event.
    pub duplicates: usize,
    /// Signs of a mistake in the sender, one of each kind at most. In JSON it is left out if there are none.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(feature = "openapi", schema(required = false))]
    pub warnings: Vec<Warning>,
}

impl Receipt {
    pub(crate) fn warn(&mut self, kind: WarningKind, index: usize, detail: impl FnOnce() -> String) {
        match self.warnings.iter_mut().find(|warning| warning.kind == kind) {
            Some(warning) => warning.count += 1,
            None => self.warnings.push(Warning { kind, count: 1, index, detail: detail() }),
        }
    }
}

/// Something odd about one or more events of a batch.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Warning {
    /// What is odd.
    pub kind: WarningKind,
    /// How many of the batch's events it is about.
    pub count: usize,
    /// The place of the first of them, counted from 0.
    pub index: usize,
    /// What was done with that one, in words.
    pub detail: String,
}

/// The ways in which an event can be odd.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::IntoStaticStr, strum::VariantArray)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum WarningKind {
    /// Its type is neither in the vocabulary nor declared, so its meaning was guessed from its name.
    NewType,
    /// Its type says nothing about an item, so it was not stored.
    IgnoredType,
    /// The shop has a catalogue, and its item is not in it.
    UnknownItem,
    /// Its `recommendation` is not in the log, lacks its item, or was another user's.
    UnknownSlate,
    /// Its time is in the future or near 1970.
    OddTime,
    /// Its user or session is only a placeholder, so it was not stored.
    NoUser,
}

impl WarningKind {
    /// Every kind.
    pub const ALL: &[Self] = <Self as strum::VariantArray>::VARIANTS;
}
