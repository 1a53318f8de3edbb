//! Recognising a bulk load of events. Learning waits for one, since it would slow the load and be out of date at once.

use forage_data::Millis;

/// A batch of this many events is taken for part of a load...
const BULK: usize = 1000;
/// ...and so are this many events a millisecond on all replicas together, since a leader sees only its own batches.
const RATE: u64 = 10;
/// A load is over after such a lull, or when it has had its time. Folding fresh events in can stall one for a second.
const LULL: u64 = 2000;
const LONGEST: u64 = 30_000;

#[derive(Default)]
pub(super) struct BulkLoad {
    /// The times of the first and the latest sign of the latest load.
    signs: Option<(Millis, Millis)>,
    /// When the rate was last measured, and how many events there were.
    total: Option<(Millis, usize)>,
}

impl BulkLoad {
    pub fn note_batch(&mut self, events: usize, now: Millis) {
        if events >= BULK {
            let ongoing = self.signs.filter(|&(_, latest)| now.abs_diff(latest) < LULL);
            self.signs = Some((ongoing.map_or(now, |(first, _)| first), now));
        }
    }

    /// Notes how many events the store has.
    pub fn note_total(&mut self, events: usize, now: Millis) {
        let Some((then, before)) = self.total.replace((now, events)) else { return };
        let new = events.saturating_sub(before);
        if new as u64 >= RATE.saturating_mul(now.abs_diff(then)) {
            self.note_batch(new, now);
        }
    }

    pub fn is_under_way(&self, now: Millis) -> bool {
        self.signs.is_some_and(|(first, latest)| now.abs_diff(latest) < LULL && now.abs_diff(first) < LONGEST)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_flood_holds_learning_up_and_not_for_ever() {
        let waits = |events_a_second: usize| {
            let mut load = BulkLoad::default();
            let mut waits = |&quarter: &usize| {
                load.note_total(events_a_second * quarter / 4, 250 * quarter as Millis);
                load.is_under_way(250 * quarter as Millis)
            };
            (0..400).filter(|quarter| waits(quarter)).count() / 4
        };
        assert_eq!([waits(8000), waits(20_000)], [0, 30]);
    }
}
