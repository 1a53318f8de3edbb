//! When to fine-tune and when to retrain. Counts go by proportion, so a new shop learns within seconds, and a large
//! one does not spend its time on changes too small to matter.

use forage_data::Millis;

use crate::api::Status;

/// With fewer events, a model from nothing would only add noise to popularity.
const FIRST_MODEL: usize = 100;
const FIRST_TRAINING: usize = 200;
/// A log that has grown by only a tenth is retrained no more often than once in this many milliseconds for each of its
/// events. Training takes far less, so it uses a small share of the machine's time.
const INTERVAL_AN_EVENT: Millis = 5;
/// The longest that an event waits for fine-tuning.
const TUNE_WITHIN: Millis = 30_000;

/// `trials` is their number at the last fine-tuning, which was `waited` ago.
pub(super) fn is_tuning_due(status: &Status, trials: u64, waited: Millis) -> bool {
    let new_trials = status.trials.saturating_sub(trials);
    let is_much = status.pending_events >= (status.events / 200).max(64) || new_trials >= (trials / 32).max(500);
    let is_late = waited >= TUNE_WITHIN && (status.pending_events > 0 || new_trials > 0);
    (status.has_model || status.events >= FIRST_MODEL) && (is_much || is_late)
}

/// The last training that this process tried, which may not have been published.
#[derive(Clone, Copy, Default)]
pub(super) struct Attempt {
    pub time: Millis,
    pub events: usize,
}

pub(super) fn is_training_due(status: &Status, attempt: Attempt, now: Millis, every: Millis) -> bool {
    let (time, events) = (status.trained_at, status.trained_events).max((attempt.time, attempt.events));
    // A training that a wrong clock dated in the future must not put off the next until then.
    let (new, waited) = (status.events.saturating_sub(events), (now - time).abs());
    let has_changed = status.events != status.trained_events || status.unforgotten_users > 0;
    if status.trained_at == 0 && status.events < FIRST_TRAINING && status.unforgotten_users == 0 {
        return false;
    }
    new >= (events / 2).max(FIRST_TRAINING)
        || new >= (events / 10).max(FIRST_TRAINING / 10) && waited >= INTERVAL_AN_EVENT * events.max(1000) as Millis
        || has_changed && waited >= every
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: Millis = 3_600_000;

    /// Whether a shop that was trained on `trained` events retrains this many seconds later.
    fn retrains(trained: usize, events: usize, unforgotten_users: u64, seconds: Millis) -> bool {
        let status = Status { trained_at: 1, trained_events: trained, events, unforgotten_users, ..Status::default() };
        is_training_due(&status, Attempt::default(), 1 + 1000 * seconds, 6 * HOUR)
    }

    #[test]
    fn a_small_shop_retrains_in_seconds_and_a_large_one_when_it_is_worth_it() {
        assert!(retrains(0, 200, 0, 0) && retrains(500, 550, 0, 5) && retrains(1_000_000, 1_500_000, 0, 0));
        assert!(!retrains(500, 550, 0, 1) && !retrains(1_000_000, 1_200_000, 0, 3600));
    }

    #[test]
    fn a_new_shop_waits_for_its_first_training() {
        let is_due =
            |events| is_training_due(&Status { events, ..Status::default() }, Attempt::default(), 1 << 40, HOUR);
        assert!(!is_due(199) && is_due(200));
    }

    #[test]
    fn time_alone_retrains_only_what_has_changed() {
        let day = 24 * 3600;
        assert!(retrains(900, 901, 0, day) && retrains(900, 900, 1, day) && !retrains(900, 900, 0, day));
    }

    #[test]
    fn a_refused_model_is_not_tried_again_at_once() {
        let status = Status { trained_at: 1, trained_events: 1000, events: 2000, ..Status::default() };
        assert!(!is_training_due(&status, Attempt { time: 50, events: 2000 }, 60, HOUR));
    }
}
