//! The dense numbers that stand for text ids once they are stored.

use serde::{Deserialize, Serialize};

macro_rules! dense_id {
    ($(#[$doc:meta])* $name:ident($raw:ty)) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(pub $raw);

        impl $name {
            /// The id as an index into a table.
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    };
}

dense_id! {
    /// A user, or an anonymous session standing in for one. Counted from 0 and never reused.
    UserId(u32)
}
dense_id! {
    /// An item. Counted from 0 and never reused, so it is also the item's row in a model.
    #[derive(bytemuck::Pod, bytemuck::Zeroable)]
    #[repr(transparent)]
    ItemId(u32)
}

impl ItemId {
    /// The same items as plain row numbers, which is how the numeric crates take them.
    pub fn rows(items: &[Self]) -> &[u32] {
        bytemuck::cast_slice(items)
    }
}

dense_id! {
    /// An event type, such as `click` or `purchase`. Counted from 0, which is `click`.
    KindId(u16)
}

/// Milliseconds since the Unix epoch.
pub type Millis = i64;

/// The longest id of a user, session, item or event, in bytes.
pub const MAX_ID_BYTES: usize = 512;

/// One minute.
pub const MINUTE: Millis = 60_000;
/// An hour, in [`Millis`].
pub const HOUR: Millis = 60 * MINUTE;
/// A day, in [`Millis`].
pub const DAY: Millis = 24 * HOUR;
