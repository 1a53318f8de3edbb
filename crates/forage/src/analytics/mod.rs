//! Time series of what was served, the results of experiments, and the dashboard's reports.

mod estimate;
mod experiment;
mod reports;
mod series;
mod totals;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use estimate::Estimate;
pub(crate) use experiment::ArmTotals;
pub use experiment::{ArmResult, Experiment};
use forage_data::Slate;
use forage_store::SlateId;
use parking_lot::Mutex;
pub use reports::{Activity, GroupReport, ItemGroup, ItemReport};
pub(crate) use series::{Arrival, Exposure, ServingMetrics, Standing};
pub use totals::{Counts, Totals};

use crate::api::{Arm, Clock, Settings, Warning, WarningKind};
use crate::catalog::Catalog;
use crate::feedback::ClickLearner;
use crate::storage::{Conversion, Served};

/// Owns the [`ServingMetrics`]. Ranking never takes this lock, and no other lock is taken while it is held.
pub(crate) struct Metrics {
    catalog: Arc<Catalog>,
    learner: Arc<ClickLearner>,
    clock: Clock,
    runs_experiment: bool,
    metrics: Mutex<ServingMetrics>,
    warnings: Mutex<BTreeMap<WarningKind, u64>>,
}

impl Metrics {
    pub fn new(
        mut metrics: ServingMetrics,
        catalog: Arc<Catalog>,
        learner: Arc<ClickLearner>,
        settings: &Settings,
    ) -> Self {
        let (clock, runs_experiment) = (settings.clock.clone(), !settings.arms.is_empty());
        let resolved = |arm: &Arm| Arm { explore: arm.explore.or(Some(settings.explore)), ..arm.clone() };
        metrics.experiment.follow(&Vec::from_iter(settings.arms.iter().map(resolved)), clock.now());
        metrics.cover(catalog.len(), clock.now());
        Self { catalog, learner, clock, runs_experiment, metrics: Mutex::new(metrics), warnings: Mutex::default() }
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

    pub fn count_warnings<'a>(&self, warnings: impl Iterator<Item = &'a Warning>) {
        warnings.for_each(|warning| *self.warnings.lock().entry(warning.kind).or_default() += warning.count as u64);
    }

    /// How many events this process has warned of.
    pub fn warnings(&self) -> BTreeMap<WarningKind, u64> {
        self.warnings.lock().clone()
    }

    /// `None` if no experiment has ever run.
    pub fn experiment(&self) -> Option<Experiment> {
        self.metrics.lock().experiment.report(self.runs_experiment)
    }
}
