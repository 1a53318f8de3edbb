//! The schedule on which an engine keeps learning, and the threads that follow it.
//!
//! Each task is a step that looks at the clock, does whatever is due, and returns. Threads repeat the steps, and a
//! simulation calls them between its visits, so both learn on the same schedule.

mod bulk_load;
mod retention;
mod rules;
mod threads;

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

use bulk_load::BulkLoad;
use forage_data::{MINUTE, Millis};
use parking_lot::Mutex;
use retention::RetentionClock;
use rules::{Attempt, is_training_due, is_tuning_due};
pub use threads::Background;
use tracing::{info, warn};

use crate::api::{Clock, Result, Status};
use crate::parts::{Current, Parts};
use crate::registry::Occasion;
use crate::training::Retrained;

const SAVE_EVERY: Millis = MINUTE;
/// Saving is also how a leader hands its model to the other replicas, so it does so more often.
const SHARE_EVERY: Millis = 5000;
/// Either way, it waits this many times as long as the last save took.
const SAVE_INTERVAL_FACTOR: Millis = 100;
/// How long a requested training that has failed waits before it is tried again.
const RETRY_AFTER: Millis = 10_000;
/// A training that is due waits this long at most for this many users' new events, on which it is then judged.
const HOLDOUT_WAIT: Millis = 3000;
const HOLDOUT_USERS: usize = 100;

pub(crate) struct Scheduler {
    parts: Arc<Current>,
    clock: Clock,
    is_leader: AtomicBool,
    /// Set while a training waits for its holdout or runs.
    is_training: AtomicBool,
    /// Set when the operator asks a directory's engine for a training. Replicas leave the request in the store.
    is_requested: AtomicBool,
    /// Set while new events are kept from fine-tuning, so that a training can be judged on them.
    holds_events: AtomicBool,
    bulk_load: Mutex<BulkLoad>,
    retention: Mutex<Option<RetentionClock>>,
    /// Each is held for the whole of its step.
    tuning: Mutex<Tuning>,
    retraining: Mutex<Retraining>,
    counts: Mutex<TaskCounts>,
}

#[derive(Default)]
struct Tuning {
    /// When it last fine-tuned or began to watch, and how many trials there were.
    tuned: Option<(Millis, u64)>,
    /// When it last saved or began to watch, and how far learning had got.
    saved: Option<(Millis, Progress)>,
    save_took: Millis,
    clicks_had_stopped: bool,
}

/// The counts that change when there is something to save.
#[derive(Clone, Copy, PartialEq)]
struct Progress {
    events: usize,
    trials: u64,
    slates: u64,
    tunings: u64,
}

#[derive(Default)]
struct Retraining {
    attempt: Attempt,
    waiting_since: Option<Millis>,
    failed_at: Option<Millis>,
}

#[derive(Clone, Default)]
struct TaskCounts {
    tunings: u64,
    retrains: BTreeMap<&'static str, u64>,
    last_retrain: Option<(Millis, &'static str)>,
    failures: BTreeMap<&'static str, u64>,
}

impl Scheduler {
    pub fn new(parts: Arc<Current>) -> Self {
        let replica = parts.get().replica.clone();
        Self {
            parts,
            clock: replica.settings.clock.clone(),
            is_leader: (!replica.storage.is_shared()).into(),
            is_training: AtomicBool::default(),
            is_requested: AtomicBool::default(),
            holds_events: AtomicBool::default(),
            bulk_load: Mutex::default(),
            retention: Mutex::default(),
            tuning: Mutex::default(),
            retraining: Mutex::default(),
            counts: Mutex::default(),
        }
    }

    pub fn status(&self) -> Result<Status> {
        // Read first, so that a caller who sees that no training is under way also sees what the last one published.
        let is_training = self.is_requested.load(Relaxed) || self.is_training.load(Relaxed);
        let TaskCounts { tunings, retrains, last_retrain, failures } = self.counts.lock().clone();
        let is_leader = self.is_leader.load(Relaxed);
        Ok(Status { is_leader, is_training, tunings, retrains, last_retrain, failures, ..self.parts.get().status()? })
    }

    pub fn request_training(&self) -> Result<()> {
        if self.parts.get().replica.storage.is_shared() {
            return self.parts.with(|parts| parts.trainer.request_training());
        }
        self.is_requested.store(true, Relaxed);
        Ok(())
    }

    /// Notes that this many events are being stored at once.
    pub fn note_batch(&self, events: usize) {
        self.bulk_load.lock().note_batch(events, self.clock.now());
    }

    fn is_loading(&self) -> bool {
        self.bulk_load.lock().is_under_way(self.clock.now())
    }

    /// The time since `then`. A clock that has been set back counts as having moved on, or nothing would fall due.
    fn since(&self, then: Millis) -> Millis {
        self.clock.now().saturating_sub(then).saturating_abs()
    }

    /// Runs every step once, on this thread.
    pub fn run_due(&self) -> Result<()> {
        self.elect()?;
        self.close_slates()?;
        self.parts.with(Parts::refresh)?;
        self.retrain(&|| true)?;
        self.tune()
    }

    /// Writes impressions, turns the unanswered into skips, and prunes the log.
    fn close_slates(&self) -> Result<()> {
        let now = self.clock.now();
        self.parts.with(|Parts { replica, .. }| {
            let aged_to = match &mut *self.retention.lock() {
                Some(clock) => clock.follow(now),
                unset => unset.insert(replica.storage.read(|store| RetentionClock::resume(store, now))?).follow(now),
            };
            replica.close_expired_slates(now, Some(aged_to))?;
            if self.is_leader.load(Relaxed) { replica.storage.prune_feed_if_due(&**replica) } else { Ok(()) }
        })
    }

    /// Finds out whether this replica leads. One that cannot reach the database does not.
    pub fn elect(&self) -> Result<bool> {
        // Catching up is what finds out that a database that was away is back.
        let outcome = self
            .parts
            .with(|Parts { replica, .. }| replica.storage.catch_up(&**replica).and_then(|()| replica.storage.leads()));
        let leads = matches!(outcome, Ok(true));
        if self.is_leader.swap(leads, Relaxed) != leads {
            info!(leads, "{}", if leads { "this replica now trains" } else { "this replica no longer trains" });
        }
        outcome.or_else(|error| if error.is_passing() { Ok(false) } else { Err(error) })
    }

    /// Fine-tunes and saves, if either is due.
    fn tune(&self) -> Result<()> {
        let (parts, state, status) = (self.parts.get(), &mut *self.tuning.lock(), self.status()?);
        match (std::mem::replace(&mut state.clicks_had_stopped, status.clicks_have_stopped), status.clicks_have_stopped)
        {
            (false, true) => warn!("no clicks are arriving, so skips are paused; check the feed of events"),
            (true, false) => info!("clicks are arriving again"),
            _ => {}
        }
        if !status.is_leader {
            return Ok(());
        }
        if parts.replica.storage.is_shared() {
            self.bulk_load.lock().note_total(status.events, self.clock.now());
        }
        let (tuned_at, trials) = *state.tuned.get_or_insert((self.clock.now(), status.trials));
        let may_tune = !self.holds_events.load(Relaxed) && !self.is_loading();
        if may_tune && is_tuning_due(&status, trials, self.since(tuned_at)) {
            state.tuned = Some((self.clock.now(), status.trials));
            parts.trainer.learn()?;
            self.counts.lock().tunings += 1;
        } else if may_tune {
            // New attributes bring no events, and so no fine-tuning.
            parts.trainer.refit_segments()?;
        }

        let (storage, tunings) = (&parts.replica.storage, self.counts.lock().tunings);
        let progress =
            Progress { events: status.events, trials: status.trials, slates: status.tracked_slates, tunings };
        let (saved_at, saved) = *state.saved.get_or_insert((self.clock.now(), progress));
        let interval =
            (SAVE_INTERVAL_FACTOR * state.save_took).max(if storage.is_shared() { SHARE_EVERY } else { SAVE_EVERY });
        if storage.location().is_some() && saved != progress && self.since(saved_at) >= interval && self.elect()? {
            // A save that fails waits its turn again too.
            let (started, now) = (Instant::now(), self.clock.now());
            state.saved = Some((now, saved));
            parts.registry.publisher().save(Occasion::Tuned)?;
            (state.saved, state.save_took) = (Some((now, progress)), started.elapsed().as_millis() as Millis);
        }
        Ok(())
    }

    /// Trains anew if that is due or was requested. The training is interrupted once `goes_on` says no.
    fn retrain(&self, goes_on: &dyn Fn() -> bool) -> Result<()> {
        let (parts, state) = (self.parts.get(), &mut *self.retraining.lock());
        let Some(status) = self.due_training(state)? else { return Ok(()) };
        self.is_requested.store(false, Relaxed);
        state.attempt = Attempt { time: self.clock.now(), events: status.events };
        info!(events = status.events, "training started");
        let started = Instant::now();
        let outcome = parts.trainer.retrain(&mut |_| {
            self.holds_events.store(false, Relaxed);
            if goes_on() && self.is_leader.load(Relaxed) { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        let is_cut_off = outcome.as_ref().is_err_and(|error| error.is_passing());
        if is_cut_off || outcome.is_err() && !self.is_leader.load(Relaxed) {
            // It was not refused, so it is still due.
            state.attempt = Attempt::default();
        }
        state.failed_at = outcome.is_err().then(|| self.clock.now());
        let outcome = outcome.map(|outcome| self.report(outcome, started));
        self.end_training(state);
        outcome
    }

    /// The status, if a training is to start now. One that is due first waits a moment for events to be judged on.
    fn due_training(&self, state: &mut Retraining) -> Result<Option<Status>> {
        let parts = self.parts.get();
        if !self.is_leader.load(Relaxed) {
            self.end_training(state);
            return Ok(None);
        }
        let status = parts.status()?;
        if state.waiting_since.is_none() {
            // A request in the store stands after a failure, and must not be retried without a pause.
            let may_retry = state.failed_at.is_none_or(|time| self.since(time) >= RETRY_AFTER);
            let is_requested = self.is_requested.load(Relaxed)
                || parts.replica.storage.is_shared() && may_retry && parts.trainer.is_training_requested()?;
            let is_due = status.is_model_damaged && state.attempt.time == 0
                || is_training_due(&status, state.attempt, self.clock.now(), parts.replica.settings.retrain_every);
            if !(is_requested || is_due && !self.is_loading()) {
                return Ok(None);
            }
        }
        self.holds_events.store(true, Relaxed);
        self.is_training.store(true, Relaxed);
        let waited = self.since(*state.waiting_since.get_or_insert(self.clock.now()));
        Ok(Some(status)
            .filter(|status| !status.has_model || status.pending_users >= HOLDOUT_USERS || waited >= HOLDOUT_WAIT))
    }

    fn end_training(&self, state: &mut Retraining) {
        state.waiting_since = None;
        self.holds_events.store(false, Relaxed);
        self.is_training.store(false, Relaxed);
    }

    fn report(&self, outcome: Retrained, started: Instant) {
        let comparison = outcome.comparison();
        info!(
            outcome = outcome.name(),
            seconds = started.elapsed().as_secs_f32(),
            cases = comparison.map(|scores| scores.cases),
            serving_ndcg = comparison.map(|scores| scores.serving),
            candidate_ndcg = comparison.map(|scores| scores.candidate),
            "training finished"
        );
        let mut counts = self.counts.lock();
        *counts.retrains.entry(outcome.name()).or_default() += 1;
        counts.last_retrain = Some((self.clock.now(), outcome.name()));
    }
}
