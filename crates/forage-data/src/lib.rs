//! Events, items and friends, and how files are read into them.
//!
//! [`Event`], [`Item`] and [`Friendship`] are what users send, with ids as text. [`Step`], [`Sequences`] and [`Slate`]
//! are what models and policies work on, with ids as dense numbers. [`read`] turns an [`Input`], which is a file or a
//! [`Frame`], into a stream of [`Entry`] values, and returns a [`Reading`] that says what each column was taken for.

#![deny(missing_docs)]

mod event;
mod ids;
mod item;
mod read;
mod rules;
mod sequence;
mod slate;

pub use event::{DEFAULT_KIND, Event, Friendship};
pub use ids::{DAY, HOUR, ItemId, KindId, MAX_ID_BYTES, MINUTE, Millis, UserId};
pub use item::{Fields, Item, field_text};
pub use read::{
    BadRow, CatalogueIds, ColumnUse, Content, Delimiter, Entry, EventRow, EventStream, Excerpt, Frame, Input,
    MAX_ROW_BYTES, Mappings, Problem, ReadError, ReadOptions, Reading, Role, Shown, ShownSlot, SkippedRow,
    TextEncoding, column_texts, read, read_events, segment_events,
};
pub use rules::{
    DateOrder, EventError, EventRules, HINTS, Liking, Meaning, OddTime, Sale, TypeGroup, VOCABULARY, bare_kind,
    context_from_json, format_time, given_time, id_from_json, is_hidden, mirror_hidden, number_from_json, odd_time,
    parse_flag, parse_flag_word, parse_id, parse_owner, parse_time, time_from_json,
};
pub use sequence::{Sequences, Step};
pub use slate::{ATTRIBUTION_WINDOW, LoggedCandidate, Outcome, Slate, Slot};
