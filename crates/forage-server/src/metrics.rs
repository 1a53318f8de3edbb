//! What Prometheus reads.

use std::collections::BTreeMap;
use std::time::Duration;

use axum::http::StatusCode;
use forage::{Retrained, Status, WarningKind};
use parking_lot::Mutex;
use prometheus_client::encoding::text::{encode_eof, encode_registry};
use prometheus_client::metrics::counter::{ConstCounter, Counter};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

type Labels<const N: usize> = [(&'static str, String); N];

const SLOWEST_MICROS: u64 = 300_000_000;
/// These are counted from 0 at the start, since Prometheus sees no rise in a series that first appears at 1.
const ALERTED: [StatusCode; 4] = [
    StatusCode::TOO_MANY_REQUESTS,
    StatusCode::INTERNAL_SERVER_ERROR,
    StatusCode::SERVICE_UNAVAILABLE,
    StatusCode::INSUFFICIENT_STORAGE,
];

/// One route's times.
struct Timings {
    /// For the dashboard, in microseconds. Prometheus's histogram cannot be read back, and is too coarse for a median.
    micros: hdrhistogram::Histogram<u64>,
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
    pub events: Counter,
    pub failed_writes: Counter,
    refusals: Family<Labels<1>, Counter>,
}

impl Default for Metrics {
    fn default() -> Self {
        let mut metrics = Self {
            timings: Mutex::default(),
            registry: Registry::with_prefix("forage"),
            requests: Family::new_with_constructor(|| Histogram::new(exponential_buckets(0.000125, 2.0, 16))),
            events: Counter::default(),
            failed_writes: Counter::default(),
            refusals: labelled("status", ALERTED.iter().map(|status| (status.as_str(), 0))),
        };
        let Self { registry, requests, events, refusals, .. } = &mut metrics;
        registry.register("requests_failed", "Requests that the server could not serve, by status", refusals.clone());
        registry.register("request_duration_seconds", "Time to answer, by route and status", requests.clone());
        registry.register("events_received", "Events stored since the start", events.clone());
        metrics
    }
}

impl Metrics {
    pub fn count_request(&self, route: &str, status: StatusCode, took: Duration) {
        if ALERTED.contains(&status) {
            self.refusals.get_or_create(&[("status", status.as_str().to_owned())]).inc();
        }
        let (mut timings, seconds) = (self.timings.lock(), took.as_secs_f64());
        if !timings.contains_key(route) {
            let micros = hdrhistogram::Histogram::new_with_max(SLOWEST_MICROS, 2).expect("the bounds are valid");
            timings.insert(route.to_owned(), Timings { micros, by_status: Vec::new() });
        }
        let Some(Timings { micros, by_status }) = timings.get_mut(route) else { return };
        micros.saturating_record(took.as_micros() as u64);
        let at = by_status.iter().position(|(known, _)| *known == status).unwrap_or_else(|| {
            let labels = [("route", route.to_owned()), ("status", status.as_str().to_owned())];
            by_status.push((status, self.requests.get_or_create(&labels).clone()));
            by_status.len() - 1
        });
        by_status[at].1.observe(seconds);
    }

    pub fn latencies(&self) -> Vec<Latency> {
        let latency = |(name, Timings { micros, .. }): (&String, &Timings)| {
            let seconds = |quantile| 1e-6 * micros.value_at_quantile(quantile) as f64;
            Latency { name: name.clone(), requests: micros.len(), median: seconds(0.5), p99: seconds(0.99) }
        };
        self.timings.lock().iter().map(latency).collect()
    }

    pub fn render(&self, status: &Status) -> String {
        let mut now = Registry::with_prefix("forage");
        for (name, help, value) in [
            ("events", "Events in the store", status.events as i64),
            ("items", "Items in the catalogue", status.items as i64),
            ("trials", "Impressions learned from", status.trials as i64),
            ("unlearned_events", "Events that wait for fine-tuning", status.pending_events as i64),
            ("model_version", "The trained version in service, or 0", status.version.unwrap_or(0) as i64),
            ("trained_timestamp_seconds", "When it was last trained or rolled back", status.trained_at / 1000),
            ("unforgotten_users", "Deleted users whom the weights still hold", status.unforgotten_users as i64),
            ("clicks_stopped", "1 while no clicks arrive and skips are paused", status.clicks_have_stopped.into()),
            ("model_damaged", "1 while an earlier version stands in for the model", status.is_model_damaged.into()),
            ("database_away", "1 while PostgreSQL cannot be reached", status.is_database_away.into()),
        ] {
            now.register(name, help, ConstGauge::new(value));
        }
        now.register("slates", "Recommendations tracked", ConstCounter::new(status.tracked_slates));
        now.register("slates_lost", "Those that could not be logged", ConstCounter::new(status.lost_slates));
        now.register("tunings", "Rounds of fine-tuning", ConstCounter::new(status.tunings));
        let retrains = Retrained::NAMES.iter().map(|&name| (name, status.retrains.get(name).copied().unwrap_or(0)));
        now.register("retrains", "Full trainings, by outcome", labelled("outcome", retrains));
        let warnings =
            WarningKind::ALL.iter().map(|kind| (kind.into(), status.warnings.get(kind).copied().unwrap_or(0)));
        now.register("event_warnings", "Events that were warned of, by kind", labelled("kind", warnings));
        let failures = status.failures.clone().into_iter().chain([("write", self.failed_writes.get())]);
        now.register("background_failures", "Failures of background work, by task", labelled("task", failures));
        let mut text = String::new();
        let written = encode_registry(&mut text, &self.registry).and(encode_registry(&mut text, &now));
        written.and(encode_eof(&mut text)).expect("a string takes any text");
        text
    }
}

/// Counters that differ in one label.
fn labelled<'a>(label: &'static str, counts: impl Iterator<Item = (&'a str, u64)>) -> Family<Labels<1>, Counter> {
    let family = Family::<_, Counter>::default();
    counts.for_each(|(value, count)| _ = family.get_or_create(&[(label, value.to_owned())]).inc_by(count));
    family
}
