//! The demo's simulated visitors, and the greedy engine that they also visit.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use forage::{Engine, Policy, Settings};
use forage_lab::{Race, Shop, Street};
use parking_lot::Mutex;
use tracing::error;

use crate::Config;
use crate::problem::causes;
use crate::service::Service;

const TICK: Duration = Duration::from_millis(100);
/// Visitors come quickly until there is something to see, and then slowly enough for the demo to be left running.
const RUSH: usize = 32_000;
const VISITS_A_TICK: [usize; 2] = [40, 1];

pub(crate) struct Demo {
    pub shop: Shop,
    /// It is kept learning by the same chores as the engine that is served.
    pub rival: Service,
    street: Mutex<Street>,
    race: Mutex<Race>,
    guests: AtomicU64,
}

impl Demo {
    /// `engine` has been trained on `shop`.
    pub fn new(shop: Shop, engine: &Engine, config: Config) -> forage::Result<Self> {
        let rival = Arc::new(engine.fork(Settings { policy: Policy::Greedy, ..engine.settings().clone() })?);
        let street = Mutex::new(Street::new(&shop, engine.settings().seed));
        Ok(Self { shop, rival: Service::new(rival, config, None), street, race: Mutex::default(), guests: 1.into() })
    }

    pub fn race(&self) -> Race {
        self.race.lock().clone()
    }

    pub fn next_guest(&self) -> u64 {
        self.guests.fetch_add(1, Relaxed)
    }
}

pub(crate) fn send_visitors(service: &Service) {
    let Some(demo) = &service.demo else { return };
    let street = &mut *demo.street.lock();
    while service.rest(TICK) {
        let visits = VISITS_A_TICK[usize::from(street.race().visits >= RUSH)];
        if let Err(failure) = (0..visits).try_for_each(|_| street.visit([&service.engine, &demo.rival.engine])) {
            error!(error = causes(&failure), "a simulated visit failed");
        }
        demo.race.lock().clone_from(street.race());
    }
}
