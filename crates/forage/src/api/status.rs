//! How an engine stands.

use std::collections::BTreeMap;

use forage_data::Millis;
use serde::{Deserialize, Serialize};

use super::WarningKind;

/// A model as a full training left it, before any fine-tuning.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Version {
    /// Counted from 1.
    pub number: u64,
    /// When the training ended.
    pub time: Millis,
    /// How many events it was trained on.
    pub events: usize,
    /// The number of its model file. A store in memory keeps no files.
    pub(crate) file: Option<u64>,
    /// How many erasures the store had seen when it was trained.
    pub(crate) erasures: u64,
}

/// An engine's counts, models and health.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Status {
    /// How many events are stored.
    pub events: usize,
    /// How many items there are, hidden ones included.
    pub items: usize,
    /// How many answered impressions it has learned from.
    pub trials: u64,
    /// How many events the model has yet to be fine-tuned on.
    pub pending_events: usize,
    /// How many users those events are of.
    pub pending_users: usize,
    /// Whether there is a sequence model. Without one, slates go by popularity.
    pub has_model: bool,
    /// Whether the saved model is damaged or missing, so that an earlier version serves until the next training.
    pub is_model_damaged: bool,
    /// Whether PostgreSQL cannot be reached. Writes fail meanwhile, and slates are chosen from what is in memory.
    pub is_database_away: bool,
    /// The version that the model in service was tuned from. `None` if it started from nothing.
    pub version: Option<u64>,
    /// The versions that a rollback can go to, oldest first.
    pub versions: Vec<Version>,
    /// When it was last trained or rolled back, or 0.
    pub trained_at: Millis,
    /// How many events there were then.
    pub trained_events: usize,
    /// How many deleted users the weights still hold.
    pub unforgotten_users: u64,
    /// Whether unanswered impressions have stopped counting as skips, because no clicks are arriving at all.
    pub clicks_have_stopped: bool,
    /// How many slates were tracked since it was opened.
    pub tracked_slates: u64,
    /// How many of those could not be written to the log.
    pub lost_slates: u64,
    /// Whether this is the replica that fine-tunes, trains and saves. An engine on a directory always is.
    pub is_leader: bool,
    /// Whether a scheduled or requested training is running, or about to.
    pub is_training: bool,
    /// How many scheduled rounds of fine-tuning there were since it was opened.
    pub tunings: u64,
    /// How many scheduled trainings there were, by [outcome](crate::Retrained::name).
    pub retrains: BTreeMap<&'static str, u64>,
    /// When the last of those ended, and its outcome.
    pub last_retrain: Option<(Millis, &'static str)>,
    /// How many live events were warned of since it was opened, by kind.
    pub warnings: BTreeMap<WarningKind, u64>,
    /// How often each background task has failed.
    pub failures: BTreeMap<&'static str, u64>,
}
