//! What an event means. Files, data frames, HTTP and the Rust API all go through these rules, so the same values give
//! the same event by any route.

pub(crate) mod flag;
pub(crate) mod id;
pub(crate) mod json;
mod meaning;
pub(crate) mod number;
mod sale;
pub(crate) mod time;
mod vocabulary;

pub use flag::{is_hidden, mirror_hidden, parse_flag, parse_flag_word};
pub use id::{parse_id, parse_owner};
pub use json::{EventError, context_from_json, id_from_json, number_from_json, time_from_json};
pub use meaning::{EventRules, Liking, Meaning};
pub use sale::Sale;
pub use time::{DateOrder, OddTime, format_time, given_time, odd_time, parse_time};
pub use vocabulary::{HINTS, TypeGroup, VOCABULARY, bare_kind};

/// Whether the text is one of the ways in which programs write "no value".
#[inline]
pub(crate) fn is_missing(text: &str) -> bool {
    matches!(
        text,
        "" | "NA"
            | "N/A"
            | "n/a"
            | "#N/A"
            | "<NA>"
            | "NaN"
            | "nan"
            | "NaT"
            | "NULL"
            | "null"
            | "None"
            | "\\N"
            | "-"
            | "undefined"
            | "(not set)"
    )
}

/// The start of a user's text, quoted and with control characters escaped, for a message.
pub(crate) fn excerpt(text: &str) -> String {
    match text.char_indices().nth(40) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}
