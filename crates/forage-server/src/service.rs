//! What requests share.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use axum::extract::State;
use forage::{Engine, Request};
use tokio::sync::Semaphore;

use crate::browser::{Limiter, Signer};
use crate::config::Config;
use crate::demo::Demo;
use crate::metrics::Metrics;
use crate::problem::{Answer, Problem};
use crate::writer::Inbox;

/// The most bytes of all the bodies that are arriving.
const ARRIVING_BYTES: usize = 128 << 20;
/// The most requests at a time that wait for the disk, events aside.
const BLOCKED_REQUESTS: usize = 64;

/// How a handler gets the service.
pub(crate) type Shared = State<Arc<Service>>;

pub(crate) struct Service {
    pub engine: Arc<Engine>,
    pub config: Config,
    pub metrics: Metrics,
    pub inbox: Inbox,
    pub limiter: Limiter,
    pub signer: Signer,
    pub body_bytes: Semaphore,
    blocked: Arc<Semaphore>,
    pub demo: Option<Demo>,
    is_shared: bool,
    is_stopping: AtomicBool,
}

impl Service {
    pub fn new(engine: Arc<Engine>, config: Config, demo: Option<Demo>) -> Self {
        Self {
            demo,
            is_shared: engine.is_shared(),
            engine,
            inbox: Inbox::new(config.max_connections),
            limiter: Limiter::default(),
            signer: Signer::new(&config.browser.secrets),
            config,
            metrics: Metrics::default(),
            body_bytes: Semaphore::new(ARRIVING_BYTES),
            blocked: Arc::new(Semaphore::new(BLOCKED_REQUESTS)),
            is_stopping: AtomicBool::default(),
        }
    }

    /// Runs a read on this thread. On a shared store it crosses the network, so other requests move to another first.
    pub fn reading<T>(&self, read: impl FnOnce(&Engine) -> forage::Result<T>) -> Answer<T> {
        let read = || Ok(read(&self.engine)?);
        if self.is_shared { tokio::task::block_in_place(read) } else { read() }
    }

    /// The same for a read that applies `request`'s filters. One that is new may take seconds to judge.
    pub fn filtering<T>(&self, request: &Request, read: impl FnOnce(&Engine) -> forage::Result<T>) -> Answer<T> {
        if self.engine.is_quick(request) {
            self.reading(read)
        } else {
            tokio::task::block_in_place(|| Ok(read(&self.engine)?))
        }
    }

    /// Runs work that may wait for the disk, on a thread that answers no other request.
    pub async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Engine) -> forage::Result<T> + Send + 'static,
    ) -> Answer<T> {
        let permit = self.blocked.clone().try_acquire_owned().map_err(|_| Problem::overloaded("writes waiting"))?;
        let engine = self.engine.clone();
        // The permit goes with the work, which carries on if its client hangs up.
        let done = tokio::task::spawn_blocking(move || (work(&engine), permit)).await;
        Ok(done.map_err(|panic| Problem::internal(&panic))?.0?)
    }

    /// How often a slate has been asked for over HTTP, whether or not it was logged.
    pub fn requests_for_slates(&self) -> u64 {
        let routes = ["/v1/recommend", "/v1/page", "/v1/browser/recommend"];
        self.metrics.latencies().iter().filter(|route| routes.contains(&&*route.name)).map(|route| route.requests).sum()
    }

    pub fn stop(&self) {
        self.is_stopping.store(true, Relaxed);
    }

    pub fn is_stopping(&self) -> bool {
        self.is_stopping.load(Relaxed)
    }
}
