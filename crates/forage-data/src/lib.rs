//! Events, items and friends, and how files are read into them.

mod event;
mod ids;
mod item;
mod sequence;
mod slate;

pub use event::{DEFAULT_KIND, Event, Friendship};
pub use ids::{ItemId, KindId, MAX_ID_BYTES, Millis, UserId};
pub use item::{Fields, Item};
pub use sequence::{Sequences, Step};
pub use slate::{Outcome, Slate, Slot};
