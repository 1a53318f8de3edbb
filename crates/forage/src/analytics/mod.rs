//! Time series of what was served, the results of experiments, and the dashboard's reports.

mod estimate;
mod experiment;
mod former;
mod intake;
mod logged;
mod reports;
mod schedule;
mod sequential;
mod series;
mod stats;
mod totals;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

pub use estimate::Estimate;
pub use experiment::{ArmResult, Experiment, Measure};
use forage_data::Slate;
use forage_store::SlateId;
pub(crate) use former::{ArmTotals, Format1Arm};
pub(crate) use intake::Taken;
pub use intake::{Intake, ReceivedEvent, TypeIntake};
pub use logged::{LoggedItem, LoggedSlate};
use parking_lot::Mutex;
pub use reports::{Activity, GroupReport, ItemGroup, ItemReport};
pub(crate) use schedule::{RunningArms, Schedule, results};
pub use sequential::Gain;
pub(crate) use series::{Arrival, Exposure, ServingMetrics, Standing};
pub(crate) use stats::stats;
pub use stats::{Span, StatsRow};
pub use totals::{Counts, Totals};

use crate::api::{Clock, Settings, Warning, WarningKind};
use crate::catalog::Catalog;
use crate::feedback::ClickLearner;
use crate::storage::{Conversion, Served};

/// Owns the [`ServingMetrics`]. Ranking never takes this lock, and no other lock is taken while it is held.
pub(crate) struct Metrics {
    catalog: Arc<Catalog>,
    learner: Arc<ClickLearner>,
    clock: Clock,
    metrics: Mutex<ServingMetrics>,
    intake: Mutex<Intake>,
    /// The day on which the store's totals were last pruned.
    pruned_on: AtomicI64,
}

impl Metrics {
    pub fn new(
        mut metrics: ServingMetrics,
        catalog: Arc<Catalog>,
        learner: Arc<ClickLearner>,
        settings: &Settings,
    ) -> Self {
        let clock = settings.clock.clone();
        metrics.cover(catalog.len(), clock.now());
        Self { catalog, learner, clock, metrics: Mutex::new(metrics), intake: Mutex::default(), pruned_on: 0.into() }
    }

    pub fn to_saved(&self) -> ServingMetrics {
        self.metrics.lock().clone()
    }

    /// Gives a row to each item of a catalogue that has grown to this length.
    pub fn cover(&self, items: usize) {
        self.metrics.lock().cover(items, self.clock.now());
    }

    pub fn count_slates(&self, slates: &[(SlateId, Slate)]) {
        let (now, mut metrics) = (self.clock.now(), self.metrics.lock());
        slates.iter().for_each(|(_, slate)| metrics.count_slate(slate, &Served::of(slate, now)));
    }

    /// `counted` is the last slate that has been counted. A later one will be counted with its clicks in it.
    pub fn count_conversions(&self, conversions: &[Conversion], counted: Option<SlateId>) {
        let mut metrics = self.metrics.lock();
        for conversion in conversions {
            metrics.add(&conversion.served, Totals { reward: conversion.reward.into(), ..Totals::default() });
            if conversion.is_click() && Some(conversion.slate) <= counted {
                metrics.count_click(&conversion.slot, &conversion.served);
            }
        }
    }

    pub fn count_intake<'a>(&self, events: &[Taken], warnings: impl Iterator<Item = &'a Warning>) {
        self.intake.lock().add(events, warnings, self.clock.now());
    }

    pub fn intake(&self) -> Intake {
        self.intake.lock().clone()
    }

    /// How many events this process has warned of.
    pub fn warnings(&self) -> BTreeMap<WarningKind, u64> {
        self.intake.lock().warnings.iter().map(|(kind, (count, _))| (*kind, *count)).collect()
    }

    pub fn former_experiment(&self) -> Option<Experiment> {
        self.metrics.lock().experiment.report()
    }

    /// Whether this is the first time that it hears of this day.
    pub fn is_new_day(&self, day: i64) -> bool {
        self.pruned_on.swap(day, Relaxed) != day
    }
}
