//! What Prometheus reads.

use std::collections::BTreeMap;
use std::time::Duration;

use axum::http::StatusCode;
use forage::Status;
use parking_lot::Mutex;
use prometheus_client::encoding::text::{encode_eof, encode_registry};
use prometheus_client::metrics::counter::{ConstCounter, Counter};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

type Labels<const N: usize> = [(&'static str, String); N];

/// The dashboard counts times in this many steps to each doubling, from a microsecond up.
const STEPS: f64 = 8.0;
const SLOWEST: usize = 28 * STEPS as usize;

/// One route's times. Prometheus's histogram cannot be read back, and is too coarse for a median.
struct Timings {
    counts: [u64; SLOWEST + 1],
    by_status: Vec<(StatusCode, Histogram)>,
}

pub(crate) struct Latency {
    pub name: String,
    pub requests: u64,
    /// In seconds.
    pub median: f64,
    pub p99: f64,
}

pub(crate) struct Metrics {
    timings: Mutex<BTreeMap<String, Timings>>,
    registry: Registry,
    requests: Family<Labels<2>, Histogram, fn() -> Histogram>,
    retrains: Family<Labels<1>, Counter>,
    failures: Family<Labels<1>, Counter>,
    pub events: Counter,
    pub tunings: Counter,
}

impl Default for Metrics {
    fn default() -> Self {
        let mut metrics = Self {
            timings: Mutex::default(),
            registry: Registry::with_prefix("forage"),
            requests: Family::new_with_constructor(|| Histogram::new(exponential_buckets(0.000125, 2.0, 16))),
            retrains: Family::default(),
            failures: Family::default(),
            events: Counter::default(),
            tunings: Counter::default(),
        };
        let Self { registry, requests, retrains, failures, events, tunings, .. } = &mut metrics;
        registry.register("request_duration_seconds", "Time to answer, by route and status", requests.clone());
        registry.register("events_received", "Events stored since the start", events.clone());
        registry.register("tunings", "Rounds of fine-tuning", tunings.clone());
        registry.register("retrains", "Full trainings, by outcome", retrains.clone());
        registry.register("background_failures", "Failures of background work, by task", failures.clone());
        metrics
    }
}

impl Metrics {
    pub fn count_request(&self, route: &str, status: StatusCode, took: Duration) {
        let (mut timings, seconds) = (self.timings.lock(), took.as_secs_f64());
        if !timings.contains_key(route) {
            timings.insert(route.to_owned(), Timings { counts: [0; _], by_status: Vec::new() });
        }
        let Some(Timings { counts, by_status }) = timings.get_mut(route) else { return };
        counts[((STEPS * (1e6 * seconds).log2()) as usize).min(SLOWEST)] += 1;
        let at = by_status.iter().position(|(known, _)| *known == status).unwrap_or_else(|| {
            let labels = [("route", route.to_owned()), ("status", status.as_str().to_owned())];
            by_status.push((status, self.requests.get_or_create(&labels).clone()));
            by_status.len() - 1
        });
        by_status[at].1.observe(seconds);
    }

    pub fn latencies(&self) -> Vec<Latency> {
        let latency = |(name, Timings { counts, .. }): (&String, &Timings)| {
            let requests: u64 = counts.iter().sum();
            let quantile = |share: f64| {
                let mut below = 0;
                let step = counts.iter().position(|count| {
                    below += count;
                    below as f64 >= share * requests as f64
                });
                1e-6 * ((step.unwrap_or(SLOWEST) as f64 + 0.5) / STEPS).exp2()
            };
            Latency { name: name.clone(), requests, median: quantile(0.5), p99: quantile(0.99) }
        };
        self.timings.lock().iter().map(latency).collect()
    }

    pub fn count_retrain(&self, outcome: &str) {
        self.retrains.get_or_create(&[("outcome", outcome.to_owned())]).inc();
    }

    pub fn count_failure(&self, task: &str) {
        self.failures.get_or_create(&[("task", task.to_owned())]).inc();
    }

    pub fn render(&self, status: &Status) -> String {
        let mut now = Registry::with_prefix("forage");
        for (name, help, value) in [
            ("events", "Events in the store", status.events as i64),
            ("items", "Items in the catalogue", status.items as i64),
            ("trials", "Impressions learned from", status.trials as i64),
            ("unlearned_events", "Events that wait for fine-tuning", status.unlearned_events as i64),
            ("model_version", "The trained version in service, or 0", status.version.unwrap_or(0) as i64),
            ("trained_timestamp_seconds", "When it was last trained or rolled back", status.trained_at / 1000),
            ("unforgotten_users", "Deleted users whom the weights still hold", status.unforgotten_users as i64),
            ("clicks_stopped", "1 while no clicks arrive and skips are paused", status.clicks_have_stopped.into()),
        ] {
            now.register(name, help, ConstGauge::new(value));
        }
        now.register("slates", "Recommendations tracked", ConstCounter::new(status.tracked_slates));
        now.register("slates_lost", "Those that could not be logged", ConstCounter::new(status.lost_slates));
        let mut text = String::new();
        let written = encode_registry(&mut text, &self.registry).and(encode_registry(&mut text, &now));
        written.and(encode_eof(&mut text)).expect("a string takes any text");
        text
    }
}
