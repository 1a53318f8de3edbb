//! Events, items and friends, and how files are read into them.

mod ids;
mod item;
mod sequence;
mod slate;

pub use ids::{ItemId, KindId, Millis, UserId};
pub use item::{Fields, Item};
pub use sequence::{Sequences, Step};
pub use slate::{Outcome, Slate, Slot};
