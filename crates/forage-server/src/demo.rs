//! The demo's simulated visitors, and the greedy engine that they also visit.

use std::collections::VecDeque;
use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine as _};
use forage::{Engine, Policy, Recommendation, RecommendationId, Settings};
use forage_lab::{Race, Shop, Street};
use parking_lot::Mutex;
use ring::rand::{SystemRandom, generate};
use serde_json::json;
use tracing::error;

use crate::browser::BrowserAccess;
use crate::problem::causes;

const TICK: Duration = Duration::from_millis(100);
/// Visitors come quickly until there is something to see, and then slowly enough for the demo to be left running.
const RUSH: usize = 32_000;
const VISITS_A_TICK: [usize; 2] = [40, 1];

const REMEMBERED_SLATES: usize = 1000;

/// The rows of the shop's pages, each of which is a scenario and a placement.
const ROWS: [(&str, &str); 6] = [
    ("public-home", "for_you"),
    ("public-similar", "similar"),
    ("public-together", "together"),
    ("public-recent", "recent"),
    ("public-basket", "together"),
    ("public-again", "again"),
];

pub(crate) struct Demo {
    pub shop: Shop,
    /// It learns on the same schedule as the engine that is served.
    pub rival: Engine,
    street: Mutex<Street>,
    race: Mutex<Race>,
    /// The latest slates of the shop's page, newest first.
    shown: Mutex<VecDeque<Recommendation>>,
}

impl Demo {
    /// `engine` has been trained on `shop`.
    pub fn new(shop: Shop, engine: &Engine) -> forage::Result<Self> {
        for (name, kind) in ROWS {
            let fields = [("kind", json!(kind)), ("n", json!(6)), ("fields", json!(["title", "category", "price"]))];
            engine.put_scenario(name, &fields.into_iter().map(|(key, value)| (key.to_owned(), value)).collect())?;
        }
        let rival = engine.fork(Settings { policy: Policy::Greedy, ..engine.settings().clone() })?;
        let street = Mutex::new(Street::new(&shop, engine.settings().seed));
        Ok(Self { shop, rival, street, race: Mutex::default(), shown: Mutex::default() })
    }

    /// Opens the routes for web pages, with a key that only the shop's own pages are given.
    pub fn admit_its_pages(access: &mut BrowserAccess) {
        let [key, secret] = [(); 2].map(|()| {
            let bytes = generate::<[u8; 32]>(&SystemRandom::new()).expect("the system has random numbers");
            BASE64_URL_SAFE_NO_PAD.encode(bytes.expose())
        });
        access.keys.push(key);
        access.secrets.push(secret);
        // Without a proxy all readers count as one address.
        access.rate = access.total_rate;
    }

    pub fn race(&self) -> Race {
        self.race.lock().clone()
    }

    pub fn remember(&self, slates: &[Recommendation]) {
        let mut shown = self.shown.lock();
        slates.iter().for_each(|slate| shown.push_front(slate.clone()));
        shown.truncate(REMEMBERED_SLATES);
    }

    pub fn shown(&self, id: RecommendationId) -> Option<Recommendation> {
        self.shown.lock().iter().find(|slate| slate.id == Some(id)).cloned()
    }

    /// Sends simulated visitors to `engine` and to its rival, for as long as `goes_on` says.
    pub fn send_visitors(&self, engine: &Engine, goes_on: impl Fn() -> bool) {
        let street = &mut *self.street.lock();
        while goes_on() {
            std::thread::sleep(TICK);
            let visits = VISITS_A_TICK[usize::from(street.race().visits >= RUSH)];
            if let Err(failure) = (0..visits).try_for_each(|_| street.visit([engine, &self.rival])) {
                error!(error = causes(&failure), "a simulated visit failed");
            }
            self.race.lock().clone_from(street.race());
        }
    }
}
