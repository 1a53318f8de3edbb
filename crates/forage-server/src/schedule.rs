//! When to fine-tune and when to retrain. Counts go by proportion, so a new shop learns within seconds, and a large
//! one does not spend its time on changes too small to matter.

use std::time::Duration;

use forage::{Millis, Status};

/// With fewer events, a model from nothing would only add noise to popularity.
const FIRST_MODEL: usize = 100;
const FIRST_TRAINING: usize = 200;
/// The longest that an event waits for fine-tuning.
const TUNE_WITHIN: Duration = Duration::from_secs(30);

/// `trials` is their number at the last fine-tuning, which was `waited` ago.
pub(crate) fn is_tuning_due(status: &Status, trials: u64, waited: Duration) -> bool {
    let new_trials = status.trials.saturating_sub(trials);
    let is_much = status.unlearned_events >= (status.events / 200).max(64) || new_trials >= (trials / 32).max(500);
    let is_late = waited >= TUNE_WITHIN && (status.unlearned_events > 0 || new_trials > 0);
    (status.has_model || status.events >= FIRST_MODEL) && (is_much || is_late)
}

/// The last training that this process tried, which may not have been published.
#[derive(Clone, Copy, Default)]
pub(crate) struct Attempt {
    pub time: Millis,
    pub events: usize,
}

pub(crate) fn is_training_due(status: &Status, attempt: Attempt, now: Millis, every: Duration) -> bool {
    let (time, events) = (status.trained_at, status.trained_events).max((attempt.time, attempt.events));
    let has_grown = status.events >= events + (events / 2).max(FIRST_TRAINING);
    let has_changed = status.events != status.trained_events || status.unforgotten_users > 0;
    has_grown || has_changed && now.saturating_sub(time) as i128 >= every.as_millis() as i128
}
