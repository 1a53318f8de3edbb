//! Events from loosely typed values, as HTTP clients and Python send them.

use serde_json::{Map, Value};

use super::id::{EXACT_FLOATS, parse_id, parse_owner};
use super::number::{MOST_MONEY, Numbers};
use super::time::{format_time, given_time, parse_time};
use super::{excerpt, is_missing};
use crate::{DEFAULT_KIND, Event, Fields, MAX_ID_BYTES, Millis};

/// The fields of an event in JSON.
pub(crate) const FIELDS: &[&str] = &[
    "user",
    "session",
    "item",
    "type",
    "value",
    "amount",
    "time",
    "id",
    "recommendation",
    "placement",
    "position",
    "context",
];
/// The most that a context may take as JSON.
const MAX_CONTEXT_BYTES: usize = 2048;

/// Why some values are not an event.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum EventError {
    /// It has neither a user nor a session, or only placeholders such as `undefined`.
    #[error("user or session must be given")]
    Anonymous,
    /// One field is wrong.
    #[error("{field} {problem}")]
    Field {
        /// The field's name in JSON.
        field: String,
        /// The rest of a sentence that starts with that name.
        problem: String,
    },
}

impl EventError {
    fn of(field: &str) -> impl FnOnce(String) -> Self {
        move |problem| Self::Field { field: field.to_owned(), problem }
    }
}

impl Event {
    /// The event that a JSON object stands for, [normalised](Self::normalized).
    ///
    /// Any value may be a string, and an empty string is no value, since that is how PHP and web forms send them.
    pub fn from_json(object: &Map<String, Value>) -> Result<Self, EventError> {
        if let Some(unknown) = object.keys().find(|key| !FIELDS.contains(&key.as_str())) {
            return Err(EventError::of(unknown)(format!("is not one of the fields {}", FIELDS.join(", "))));
        }
        let get = |field| object.get(field).unwrap_or(&Value::Null);
        let text = |field| text_from_json(get(field)).map_err(EventError::of(field));
        let token = |token: String| token.parse().map_err(|_| "must be the id of a recommendation".to_owned());
        let recommendation = text("recommendation")?.map(token).transpose();
        let position = |text: String| text.parse().map_err(|_| "must be a whole number from 1 to 65535".to_owned());
        Self {
            user: text("user")?,
            session: text("session")?,
            item: text("item")?.unwrap_or_default(),
            kind: text("type")?.unwrap_or_default(),
            value: number_from_json(get("value")).map_err(EventError::of("value"))?,
            amount: Numbers::PLAIN.money(&text("amount")?.unwrap_or_default()).map_err(EventError::of("amount"))?,
            time: time_from_json(get("time")).map_err(EventError::of("time"))?,
            id: text("id")?,
            recommendation: recommendation.map_err(EventError::of("recommendation"))?,
            placement: text("placement")?,
            position: text("position")?.map(position).transpose().map_err(EventError::of("position"))?,
            context: context_from_json(get("context")).map_err(EventError::of("context"))?,
            liked: true,
        }
        .normalized()
    }

    /// The event as it is stored: ids in their one spelling, no placeholder for a user or session, and the type in
    /// lower case. Normalising twice changes nothing.
    pub fn normalized(self) -> Result<Self, EventError> {
        let id = |field, text: Option<String>| {
            let id = parse_id(text.as_deref().unwrap_or_default().trim()).map_err(EventError::of(field))?;
            Ok(id.map(String::from))
        };
        let item = id("item", Some(self.item))?.ok_or_else(|| EventError::of("item")("must be given".to_owned()))?;
        let kind = id("type", Some(self.kind))?.map_or(DEFAULT_KIND.to_owned(), |kind| kind.to_ascii_lowercase());
        if let Some(value) = self.value.filter(|value| !value.is_finite()) {
            return Err(EventError::of("value")(format!("must be finite, not {value}")));
        }
        if let Some(amount) = self.amount.filter(|amount| !(..=MOST_MONEY).contains(&amount.abs())) {
            return Err(EventError::of("amount")(format!("must be within {MOST_MONEY:e} of 0, not {amount}")));
        }
        let (key, time) = (id("id", self.id)?, self.time.map(given_time));
        if self.placement.as_ref().is_some_and(|placement| placement.len() > MAX_ID_BYTES) {
            return Err(EventError::of("placement")(format!("may have {MAX_ID_BYTES} bytes")));
        }
        match parse_owner(id("user", self.user)?, id("session", self.session)?) {
            (None, None) => Err(EventError::Anonymous),
            (user, session) => Ok(Self { user, session, item, kind, time, id: key, ..self }),
        }
    }
}

/// The context of an event or a request. The error follows the field's name in a sentence.
pub fn context_from_json(value: &Value) -> Result<Fields, String> {
    match value {
        Value::Null => Ok(Fields::new()),
        // PHP writes an empty object as an empty list.
        Value::Array(list) if list.is_empty() => Ok(Fields::new()),
        Value::Object(_) if value.to_string().len() > MAX_CONTEXT_BYTES => {
            Err(format!("may have {MAX_CONTEXT_BYTES} bytes"))
        }
        Value::Object(fields) if !fields.values().any(Value::is_object) => Ok(fields.clone()),
        _ => Err(r#"must be an object of plain values or lists, such as {"country": "FR"}"#.to_owned()),
    }
}

/// An id from a string or a number, by the rules of [`parse_id`]. The error follows the field's name in a sentence.
pub fn id_from_json(value: &Value) -> Result<Option<String>, String> {
    Ok(parse_id(&text_from_json(value)?.unwrap_or_default())?.map(String::from))
}

/// A finite number from a number, a string or a boolean. The error follows the field's name in a sentence.
pub fn number_from_json(value: &Value) -> Result<Option<f32>, String> {
    match value {
        Value::Number(number) => Numbers::PLAIN.amount(&number.to_string()),
        Value::Bool(flag) => Ok(Some(f32::from(*flag))),
        _ => Numbers::PLAIN.amount(&text_from_json(value)?.unwrap_or_default()),
    }
}

/// A time from a string or a number, by the rules of [`parse_time`]. The error follows the field's name in a sentence.
pub fn time_from_json(value: &Value) -> Result<Option<Millis>, String> {
    let text = if value.is_number() { Some(value.to_string()) } else { text_from_json(value)? };
    let time = |text: String| {
        let time = parse_time(&text).map(given_time).filter(|&time| format_time(time).is_some());
        let forms = "must be like 2026-01-31T09:30:00Z, or seconds or milliseconds since 1970";
        time.ok_or_else(|| format!("{forms}, not {}", excerpt(&text)))
    };
    text.map(time).transpose()
}

/// PHP's functions return `false` where they have no value.
fn text_from_json(value: &Value) -> Result<Option<String>, String> {
    match value {
        Value::Null | Value::Bool(false) => Ok(None),
        Value::String(text) => Ok(Some(text.trim()).filter(|text| !is_missing(text)).map(String::from)),
        Value::Number(number) => match number.as_f64().filter(|_| number.is_f64()) {
            Some(float) if float.abs() >= EXACT_FLOATS => Err("is so large that it loses digits; send a string".into()),
            Some(float) => Ok(Some(float.to_string())),
            None => Ok(Some(number.to_string())),
        },
        _ => Err("must be a string or a number".to_owned()),
    }
}
