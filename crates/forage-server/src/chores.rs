//! The background work that keeps the engine learning.

use std::ops::ControlFlow;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use forage::{Error, Retrained, StoreError, now};
use thread_priority::{ThreadPriority, set_current_thread_priority};
use tracing::{error, info, warn};

use crate::problem::causes;
use crate::schedule::{Attempt, is_training_due, is_tuning_due};
use crate::service::Service;

const TICK: Duration = Duration::from_millis(100);
/// Saving is also how a leader hands its model to the other replicas, so it does so more often...
const SAVE_EVERY: Duration = Duration::from_secs(60);
const SHARE_EVERY: Duration = Duration::from_secs(5);
/// ...but either way it waits this many times as long as the last save took.
const SAVE_REST: u32 = 100;
const RETRY_AFTER: Duration = Duration::from_secs(10);
const ELECT_EVERY: Duration = Duration::from_secs(1);
/// A failure that lasts, such as a full disk, is logged no more often than this.
const COMPLAIN_EVERY: Duration = Duration::from_secs(60);
/// A training that is due waits this long at most for this many users' new events to be judged on.
const JUDGES_WAIT: Duration = Duration::from_secs(3);
const JUDGES: usize = 100;

/// Runs `step` once a tick until the server stops.
fn repeat(service: &Service, task: &str, mut step: impl FnMut() -> forage::Result<()>) {
    let mut complained: Option<Instant> = None;
    while service.rest(TICK) {
        let Err(error) = step() else { continue };
        service.metrics.count_failure(task);
        if !service.is_stopping() && complained.is_none_or(|time| time.elapsed() >= COMPLAIN_EVERY) {
            error!(task, error = causes(&error), "background work failed");
            complained = Some(Instant::now());
        }
    }
}

/// Runs `work`, and all that it does in parallel, on threads that give way to requests.
fn giving_way(threads: usize, work: impl FnOnce() + Send) {
    // Not the lowest priority, since these threads hold locks now and then. Without the right to set it, they only
    // compete with requests as equals.
    let lower =
        |_| drop(set_current_thread_priority(ThreadPriority::Crossplatform(20.try_into().expect("it is under 100"))));
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).start_handler(lower).build();
    pool.expect("threads can be started").install(work);
}

/// Writes impressions, turns the unanswered into skips, and prunes the log.
pub(crate) fn settle(service: &Service) {
    repeat(service, "settle", || service.engine.settle(now()));
}

/// Finds out, over and over, whether this replica leads.
pub(crate) fn elect(service: &Service) {
    while service.engine.is_shared() {
        let leads = service.engine.leads().unwrap_or(false);
        if service.leads.swap(leads, Relaxed) != leads {
            info!(leads, "{}", if leads { "this replica now trains" } else { "this replica no longer trains" });
        }
        if leads && service.engine.prune_feed().is_err() {
            service.metrics.count_failure("prune");
        }
        if !service.rest(ELECT_EVERY) {
            return;
        }
    }
}

/// Fine-tunes, saves, and follows what other processes do to the store.
pub(crate) fn tune(service: &Service) {
    let engine = &service.engine;
    let (mut tuned, mut saved) = ((Instant::now(), None), (Instant::now(), None));
    let (mut is_warm, mut clicks_had_stopped) = (false, false);
    let mut save_took = Duration::ZERO;
    let step = || {
        if engine.refresh()? {
            info!(version = engine.status()?.version, "took in what another process imported or trained");
            is_warm = false;
        }
        if !std::mem::replace(&mut is_warm, true) {
            engine.warm_up()?;
        }
        let status = engine.status()?;
        match (std::mem::replace(&mut clicks_had_stopped, status.clicks_have_stopped), status.clicks_have_stopped) {
            (false, true) => warn!("no clicks are arriving, so skips are paused; check the feed of events"),
            (true, false) => info!("clicks are arriving again"),
            _ => {}
        }
        if !service.leads.load(Relaxed) {
            return Ok(());
        }
        let trials = *tuned.1.get_or_insert(status.trials);
        let may_tune = !service.holds_events.load(Relaxed) && !service.inbox.is_loading();
        if may_tune && is_tuning_due(&status, trials, tuned.0.elapsed()) {
            tuned = (Instant::now(), Some(status.trials));
            engine.learn()?;
            service.metrics.tunings.inc();
        }
        let progress = (status.events, status.trials, status.tracked_slates, service.metrics.tunings.get());
        let rest = (SAVE_REST * save_took).max(if engine.is_shared() { SHARE_EVERY } else { SAVE_EVERY });
        if *saved.1.get_or_insert(progress) != progress && saved.0.elapsed() >= rest {
            saved.0 = Instant::now();
            engine.save()?;
            (saved.1, save_took) = (Some(progress), saved.0.elapsed());
        }
        Ok(())
    };
    giving_way(1, || repeat(service, "tune", step));
}

/// Trains anew when that is due, or when the operator asks.
pub(crate) fn retrain(service: &Service) {
    let (engine, mut attempt) = (&service.engine, Attempt::default());
    let step = || {
        if !service.leads.load(Relaxed) {
            return Ok(());
        }
        let mut status = engine.status()?;
        let is_due = is_training_due(&status, attempt, now(), service.config.retrain_every);
        let is_wanted = service.wants_training.load(Relaxed) || engine.is_shared() && engine.is_training_wanted()?;
        if !(is_wanted || is_due && !service.inbox.is_loading()) {
            return Ok(());
        }
        let started = Instant::now();
        service.holds_events.store(true, Relaxed);
        service.is_training.store(true, Relaxed);
        while status.has_model
            && status.unlearned_users < JUDGES
            && started.elapsed() < JUDGES_WAIT
            && service.rest(TICK)
        {
            status = engine.status().unwrap_or(status);
        }
        service.wants_training.store(false, Relaxed);
        attempt = Attempt { time: now(), events: status.events };
        info!(events = status.events, "training started");
        let outcome = engine.retrain(&mut |_| {
            service.holds_events.store(false, Relaxed);
            let goes_on = !service.is_stopping() && service.leads.load(Relaxed);
            if goes_on { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        service.holds_events.store(false, Relaxed);
        let is_cut_off = matches!(outcome, Err(Error::Store(StoreError::Unreachable(_))));
        if is_cut_off || outcome.is_err() && !service.leads.load(Relaxed) {
            // It was not refused, so it is still due.
            attempt = Attempt::default();
        }
        let outcome = outcome.map(|outcome| report(service, outcome, started.elapsed()));
        service.is_training.store(false, Relaxed);
        if outcome.is_err() && is_wanted && engine.is_shared() {
            // The wish stands, and a training that always fails must not run without a pause.
            service.rest(RETRY_AFTER);
        }
        outcome
    };
    giving_way(service.config.threads, || repeat(service, "retrain", step));
}

fn report(service: &Service, outcome: Retrained, took: Duration) {
    let (outcome, in_words, comparison) = match outcome {
        Retrained::Published(comparison) => ("published", "was published", comparison),
        Retrained::Worse(comparison) => {
            ("worse", "did worse than the model in service and was dropped", Some(comparison))
        }
        Retrained::TooSmall => ("too_small", "had too few events", None),
        Retrained::Superseded => ("superseded", "was overtaken by another", None),
    };
    *service.last_training.lock() = Some((now(), in_words));
    service.metrics.count_retrain(outcome);
    info!(
        outcome,
        seconds = took.as_secs_f32(),
        cases = comparison.map(|scores| scores.cases),
        serving_ndcg = comparison.map(|scores| scores.serving),
        candidate_ndcg = comparison.map(|scores| scores.candidate),
        "training finished"
    );
}
