//! What requests and background threads share.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use forage::Engine;
use parking_lot::{Condvar, Mutex};
use tokio::sync::{Notify, Semaphore};

use crate::Config;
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
    pub fn new(engine: Arc<Engine>, config: Config) -> Self {
        Self {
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
