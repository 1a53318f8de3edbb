//! The threads that repeat the schedule's steps.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use thread_priority::{ThreadPriority, set_current_thread_priority};
use tracing::{error, info};

use super::Scheduler;
use crate::api::{Error, Result};
use crate::parts::Parts;
use crate::registry::Occasion;

const TICK: Duration = Duration::from_millis(100);
const ELECT_EVERY: Duration = Duration::from_secs(1);
/// A failure that lasts, such as a full disk, is logged no more often than this.
const COMPLAIN_EVERY: Duration = Duration::from_secs(60);

/// The threads that keep an engine learning, from [`Engine::learn_in_background`](crate::Engine::learn_in_background).
///
/// Dropping it stops them and saves. [`stop`](Self::stop) does the same, and says if that failed. They report through
/// the `tracing` crate, and count their failures in the engine's [`Status`](crate::Status).
#[must_use = "learning stops when this is dropped"]
pub struct Background {
    worker: Arc<Worker>,
    threads: Vec<(&'static str, JoinHandle<()>)>,
}

/// What the threads share.
struct Worker {
    scheduler: Arc<Scheduler>,
    /// How many threads a training may use.
    threads: usize,
    is_stopping: Mutex<bool>,
    woken: Condvar,
    /// Set when a later release has upgraded the store, at which the threads end.
    superseded: Mutex<Option<Error>>,
}

type Task = fn(&Worker);

impl Background {
    pub(crate) fn start(scheduler: Arc<Scheduler>, threads: usize) -> Result<Self> {
        let replica = scheduler.parts.get().replica.clone();
        replica.set_background(true)?;
        let worker = Arc::new(Worker {
            scheduler,
            threads,
            is_stopping: Mutex::default(),
            woken: Condvar::new(),
            superseded: Mutex::default(),
        });
        let tasks: [(&str, Task); 3] =
            [("settle", Worker::close_slates), ("tune", Worker::tune), ("retrain", Worker::retrain)];
        let elect = replica.storage.is_shared().then_some(("elect", Worker::elect as Task));
        let spawn = |(name, task): (&'static str, Task)| {
            let worker = worker.clone();
            (name, std::thread::spawn(move || task(&worker)))
        };
        Ok(Self { threads: tasks.into_iter().chain(elect).map(spawn).collect(), worker })
    }

    /// Whether one of the threads has ended, by a panic or because a later release has upgraded the store. The engine
    /// then no longer learns as it should, and [`stop`](Self::stop) says why.
    pub fn has_crashed(&self) -> bool {
        self.threads.iter().any(|(_, thread)| thread.is_finished())
    }

    /// Interrupts any training, waits for the threads, and saves what was learned.
    pub fn stop(mut self) -> Result<()> {
        self.finish()
    }

    fn finish(&mut self) -> Result<()> {
        if std::mem::replace(&mut *self.worker.is_stopping.lock(), true) {
            return Ok(());
        }
        self.worker.woken.notify_all();
        let crashed: Vec<_> =
            self.threads.drain(..).filter_map(|(name, thread)| thread.join().err().map(|_| name)).collect();
        let (scheduler, parts) = (&self.worker.scheduler, self.worker.scheduler.parts.get());
        parts.replica.set_background(false)?;
        if let Some(error) = self.worker.superseded.lock().take() {
            return Err(error);
        }
        match crashed.first() {
            // Memory may be half changed, and must not replace the last good save.
            Some(name) => Err(Error::Crashed(name)),
            None if scheduler.is_leader.load(Relaxed) => parts.registry.publisher().save(Occasion::Tuned).map(drop),
            // A follower has only its last slates to write.
            None => scheduler.close_slates(),
        }
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        if let Err(failure) = self.finish() {
            error!(error = &failure as &dyn std::error::Error, "background learning did not stop cleanly");
        }
    }
}

impl Worker {
    fn close_slates(&self) {
        self.repeat("settle", TICK, || self.scheduler.close_slates());
    }

    fn elect(&self) {
        self.repeat("elect", ELECT_EVERY, || self.scheduler.elect().map(drop));
    }

    /// Follows what other processes do to the store, keeps the users' cache warm, fine-tunes and saves.
    fn tune(&self) {
        let mut is_warm = false;
        let step = || {
            let has_news = self.scheduler.parts.with(Parts::refresh)?;
            let parts = self.scheduler.parts.get();
            if has_news {
                info!(version = parts.registry.manifest().serving, "took in what another process imported or trained");
                is_warm = false;
            }
            if !std::mem::replace(&mut is_warm, true) {
                if parts.registry.has_stand_in() {
                    let version = parts.registry.manifest().serving;
                    error!(version, "the saved model is damaged or missing; another serves until the next training");
                }
                parts.recommender.warm_up()?;
            }
            self.scheduler.tune()
        };
        at_low_priority(1, || self.repeat("tune", TICK, step));
    }

    fn retrain(&self) {
        let step = || self.scheduler.retrain(&|| !*self.is_stopping.lock());
        at_low_priority(self.threads, || self.repeat("retrain", TICK, step));
    }

    /// Runs `step`, with a pause after each, until the threads are stopped.
    fn repeat(&self, task: &'static str, pause: Duration, mut step: impl FnMut() -> Result<()>) {
        let mut complained: Option<Instant> = None;
        // Prometheus sees no rise in a counter that first appears at 1.
        self.scheduler.counts.lock().failures.entry(task).or_default();
        loop {
            let result = step();
            let mut is_stopping = self.is_stopping.lock();
            if let Some(failure) = result.err().filter(|_| !*is_stopping) {
                if failure.is_newer() {
                    *self.superseded.lock() = Some(failure);
                    return;
                }
                *self.scheduler.counts.lock().failures.entry(task).or_default() += 1;
                if complained.is_none_or(|time| time.elapsed() >= COMPLAIN_EVERY) {
                    error!(task, error = &failure as &dyn std::error::Error, "background work failed");
                    complained = Some(Instant::now());
                }
            }
            self.woken.wait_while_for(&mut is_stopping, |is_stopping| !*is_stopping, pause);
            if *is_stopping {
                return;
            }
        }
    }
}

/// Runs `work`, and all that it does in parallel, on threads that give way to requests.
fn at_low_priority(threads: usize, work: impl FnOnce() + Send) {
    // Not the lowest priority, since these threads hold locks now and then. Without the right to set it, they only
    // compete with requests as equals.
    let lower =
        |_| drop(set_current_thread_priority(ThreadPriority::Crossplatform(20.try_into().expect("it is under 100"))));
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).start_handler(lower).build();
    pool.expect("threads can be started").install(work);
}
