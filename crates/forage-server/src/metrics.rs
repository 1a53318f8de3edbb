//! What Prometheus reads.

use std::time::Duration;

use axum::http::StatusCode;
use forage::Status;
use prometheus_client::encoding::text::{encode_eof, encode_registry};
use prometheus_client::metrics::counter::{ConstCounter, Counter};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

type Labels<const N: usize> = [(&'static str, String); N];

pub(crate) struct Metrics {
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
            registry: Registry::with_prefix("forage"),
            requests: Family::new_with_constructor(|| Histogram::new(exponential_buckets(0.000125, 2.0, 16))),
            retrains: Family::default(),
            failures: Family::default(),
            events: Counter::default(),
            tunings: Counter::default(),
        };
        let Self { registry, requests, retrains, failures, events, tunings } = &mut metrics;
        registry.register("request_duration_seconds", "Time to answer, by route and status", requests.clone());
        registry.register("events_received", "Events stored since the start", events.clone());
        registry.register("tunings", "Rounds of fine-tuning", tunings.clone());
        registry.register("retrains", "Full trainings, by outcome", retrains.clone());
        registry.register("background_failures", "Failures of background work, by task", failures.clone());
        metrics
    }
}

impl Metrics {
    pub fn count_request(&self, route: String, status: StatusCode, took: Duration) {
        let labels = [("route", route), ("status", status.as_str().to_owned())];
        self.requests.get_or_create(&labels).observe(took.as_secs_f64());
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
