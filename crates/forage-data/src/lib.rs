//! Events, items and friends, and how files are read into them.
//!
//! [`Event`], [`Item`] and [`Friendship`] are what users send, with ids as text. [`Step`], [`Sequences`] and [`Slate`]
//! are what models and policies work on, with ids as dense numbers. [`read`] turns an [`Input`], which is a file or a
//! [`Frame`], into a stream of [`Entry`] values, and returns a [`Reading`] that says what each column was taken for.

mod event;
mod ids;
mod item;
mod read;
mod sequence;
mod slate;

pub use event::{DEFAULT_KIND, Event, Friendship};
pub use ids::{ItemId, KindId, MAX_ID_BYTES, MINUTE, Millis, UserId};
pub use item::{Fields, Item};
pub use read::{
    BadRow, ColumnUse, Content, DateOrder, Delimiter, Entry, EventRow, Frame, Input, Liking, MAX_ROW_BYTES, Problem,
    ReadError, ReadOptions, Reading, Role, Shown, ShownSlot, SkippedRow, TextEncoding, bare_kind, format_time,
    given_time, liking, parse_flag_word, parse_time, read, shown_as,
};
pub use sequence::{Sequences, Step};
pub use slate::{ATTRIBUTION_WINDOW, LoggedCandidate, Outcome, Slate, Slot};
