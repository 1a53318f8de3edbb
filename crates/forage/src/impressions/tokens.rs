//! The public ids of slates.

use forage_data::Millis;

/// A token is its time in milliseconds, shifted by this many bits...
const TIME_SHIFT: u32 = 20;
/// ...and its remainder by this number tells which replica gave it out.
const REPLICAS: i64 = 1 << 10;

/// The lowest token that is given out at this time.
pub(crate) fn first_token(time: Millis) -> i64 {
    time.max(0).saturating_mul(1 << TIME_SHIFT)
}

/// When a token was given out, by the clock of its replica.
pub(super) fn time_of(token: i64) -> Millis {
    token >> TIME_SHIFT
}

#[derive(Default)]
pub(super) struct Tokens {
    replica: i64,
    last: i64,
    draws: u64,
}

/// What makes one slate's random draw differ from every other's.
#[derive(Clone, Copy, Hash)]
pub(crate) struct Draw {
    replica: i64,
    number: u64,
}

impl Tokens {
    pub fn set_replica(&mut self, number: i64) {
        self.replica = number.rem_euclid(REPLICAS);
        self.last += (self.replica - self.last).rem_euclid(REPLICAS);
    }

    pub fn is_ours(&self, token: i64) -> bool {
        token % REPLICAS == self.replica
    }

    /// Tokens rise with the clock, so they stay unique over restarts and their index only grows at its end.
    pub fn next(&mut self, now: Millis) -> i64 {
        self.last = (self.last + REPLICAS).max(first_token(now) + self.replica);
        self.last
    }

    pub fn next_draw(&mut self) -> Draw {
        self.draws += 1;
        Draw { replica: self.replica, number: self.draws }
    }
}
