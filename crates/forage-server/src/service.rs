//! What requests and background threads share.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use forage::{Engine, Millis};
use parking_lot::{Condvar, Mutex};
use tokio::sync::{Notify, Semaphore};

use crate::Config;
use crate::demo::Demo;
use crate::metrics::Metrics;
use crate::problem::{Answer, Problem};
use crate::writer::Inbox;

/// The most bytes of all the bodies that are arriving.
const ARRIVING_BYTES: usize = 128 << 20;
/// The most requests at a time that wait for the disk, events aside.
const BLOCKED_REQUESTS: usize = 64;

pub(crate) struct Service {
    pub engine: Arc<Engine>,
    pub config: Config,
    pub metrics: Metrics,
    pub inbox: Inbox,
    pub body_bytes: Semaphore,
    blocked: Arc<Semaphore>,
    pub demo: Option<Box<Demo>>,
    /// Whether this is the replica that tunes, trains and saves.
    pub leads: AtomicBool,
    /// When the last training ended, and what came of it.
    pub last_training: Mutex<Option<(Millis, &'static str)>>,
    /// Set while a training runs, and by the operator to ask for one.
    pub is_training: AtomicBool,
    pub wants_training: AtomicBool,
    /// Set while new events are kept from fine-tuning, so that a training can be judged on them.
    pub holds_events: AtomicBool,
    /// Notified by a background thread that has failed.
    pub crashed: Notify,
    is_stopping: (Mutex<bool>, Condvar),
}

impl Service {
    pub fn new(engine: Arc<Engine>, config: Config, demo: Option<Demo>) -> Self {
        Self {
            demo: demo.map(Box::new),
            leads: (!engine.is_shared()).into(),
            last_training: Mutex::default(),
            engine,
            config,
            metrics: Metrics::default(),
            inbox: Inbox::default(),
            body_bytes: Semaphore::new(ARRIVING_BYTES),
            blocked: Arc::new(Semaphore::new(BLOCKED_REQUESTS)),
            is_training: AtomicBool::default(),
            wants_training: AtomicBool::default(),
            holds_events: AtomicBool::default(),
            crashed: Notify::new(),
            is_stopping: Default::default(),
        }
    }

    /// Runs a read on this thread. On a shared store it crosses the network, so other requests move to another first.
    pub fn reading<T>(&self, read: impl FnOnce(&Engine) -> forage::Result<T>) -> Answer<T> {
        let read = || Ok(read(&self.engine)?);
        if self.engine.is_shared() { tokio::task::block_in_place(read) } else { read() }
    }

    /// Runs work that may wait for the disk, on a thread that answers no other request.
    pub async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Engine) -> forage::Result<T> + Send + 'static,
    ) -> Answer<T> {
        let place = self.blocked.clone().try_acquire_owned().map_err(|_| Problem::overloaded("writes waiting"))?;
        let engine = self.engine.clone();
        // The place goes with the work, which carries on if its client hangs up.
        let done = tokio::task::spawn_blocking(move || (work(&engine), place)).await;
        Ok(done.map_err(|panic| Problem::internal(&panic))?.0?)
    }

    pub fn stop(&self) {
        self.demo.iter().for_each(|demo| demo.rival.stop());
        *self.is_stopping.0.lock() = true;
        self.is_stopping.1.notify_all();
    }

    pub fn is_stopping(&self) -> bool {
        *self.is_stopping.0.lock()
    }

    /// Sleeps, and says whether the server is to go on.
    pub fn rest(&self, time: Duration) -> bool {
        let (is_stopping, woken) = &self.is_stopping;
        let mut is_stopping = is_stopping.lock();
        woken.wait_while_for(&mut is_stopping, |is_stopping| !*is_stopping, time);
        !*is_stopping
    }
}
