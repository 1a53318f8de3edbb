//! The clock by which old slates are deleted.
//!
//! The system's clock may jump weeks ahead for a moment, and the impression log cannot be had back. So this one follows
//! it only at a bounded multiple of the time that has really passed.

use std::time::Instant;

use forage_data::Millis;
use forage_store::Store;

use crate::api::Result;

/// How many times as fast as real time it catches up, as after a day without a server.
const CATCH_UP: Millis = 10;
/// It starts from the earliest of this many latest slates, so that a restart under a wrong clock is no way round it.
const LATEST_SLATES: usize = 1000;

pub(super) struct RetentionClock {
    time: Millis,
    read_at: Instant,
}

impl RetentionClock {
    pub fn resume(store: &Store, now: Millis) -> Result<Self> {
        let latest = store.newest_slates(LATEST_SLATES)?;
        let served = latest.iter().filter(|(_, slate)| slate.token.is_some()).map(|(_, slate)| slate.time);
        Ok(Self { time: served.fold(now, Millis::min), read_at: Instant::now() })
    }

    /// Moves towards the time `now`, and returns where it has got to.
    pub fn follow(&mut self, now: Millis) -> Millis {
        let passed = self.read_at.elapsed().as_millis() as Millis;
        if passed > 0 {
            self.read_at = Instant::now();
        }
        // A clock that is behind only keeps slates for longer, and is not followed, or catching up would take years.
        self.time = self.time.max(now.min(self.time.saturating_add(CATCH_UP * passed)));
        self.time.min(now)
    }
}
