//! The time as an engine sees it.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::{SystemTime, UNIX_EPOCH};

use forage_data::Millis;

/// The time by the system's clock.
pub fn now() -> Millis {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as Millis)
}

/// Where an engine gets the time: from the system by default, or from a simulation.
#[derive(Clone, Debug, Default)]
pub struct Clock {
    simulated: Option<Arc<AtomicI64>>,
}

impl Clock {
    /// A clock that stands at `start` until it is [`set`](Self::set). Its clones move with it.
    pub fn simulated(start: Millis) -> Self {
        Self { simulated: Some(Arc::new(start.into())) }
    }

    /// Moves a simulated clock. It has no effect on the system's.
    pub fn set(&self, time: Millis) {
        self.simulated.iter().for_each(|now| now.store(time, Relaxed));
    }

    /// Milliseconds since 1970.
    pub fn now(&self) -> Millis {
        self.simulated.as_ref().map_or_else(now, |now| now.load(Relaxed))
    }
}

impl PartialEq for Clock {
    fn eq(&self, other: &Self) -> bool {
        self.simulated.as_ref().map(Arc::as_ptr) == other.simulated.as_ref().map(Arc::as_ptr)
    }
}
