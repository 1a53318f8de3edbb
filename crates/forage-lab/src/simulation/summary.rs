//! What one run measured, and what many seeds of it come to.

use std::collections::BTreeMap;

use serde::Serialize;

use super::Decile;
use crate::chart::Point;

/// The most points in a curve.
const CURVE_POINTS: usize = 50;

/// One policy's run on one seed.
#[derive(Clone, Debug, Default)]
pub(super) struct Trace {
    pub mean: f64,
    pub last: f64,
    /// The world's own measures.
    pub measures: BTreeMap<String, f64>,
    /// Steps, and the value there.
    pub curve: Vec<(f64, f64)>,
    pub calibration: Vec<Decile>,
    pub decisions_per_second: f64,
}

impl Trace {
    /// From each step's reward. The last `final_steps` of them make the final reward.
    pub fn of_rewards(rewards: &[f32], final_steps: usize) -> Self {
        let average = |rewards: &[f32]| mean(rewards.iter().map(|&reward| f64::from(reward)));
        let stride = rewards.len().div_ceil(CURVE_POINTS).max(1);
        let point = |(at, chunk): (usize, &[f32])| ((at * stride + chunk.len()) as f64, average(chunk));
        Self {
            mean: average(rewards),
            last: average(&rewards[rewards.len().saturating_sub(final_steps.max(1))..]),
            curve: rewards.chunks(stride).enumerate().map(point).collect(),
            ..Self::default()
        }
    }

    pub fn with(mut self, measure: &str, value: f64) -> Self {
        self.measures.insert(measure.to_owned(), value);
        self
    }
}

/// One policy's results, as means over seeds.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Summary {
    /// The world's measure over the whole run.
    pub mean: f64,
    /// The same at the end of the run.
    #[serde(rename = "final")]
    pub last: f64,
    /// The standard error of `mean`. 0 for a single seed.
    pub stderr: f64,
    /// The standard error of the final figure over the seeds.
    pub final_stderr: f64,
    /// The world's own measures.
    #[serde(flatten)]
    pub measures: BTreeMap<String, f64>,
    /// `mean` on each seed. All policies meet the same worlds, so these can be compared in pairs.
    pub seeds: Vec<f64>,
    /// The measure as the run went on.
    pub curve: Vec<Point>,
    /// Predicted chances beside the rates that followed, for a policy whose scores are chances.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub calibration: Vec<Decile>,
}

impl Summary {
    pub(super) fn of(traces: &[&Trace]) -> Self {
        let over_seeds = |value: &dyn Fn(&Trace) -> Option<f64>| {
            mean_and_stderr(&traces.iter().filter_map(|trace| value(trace)).collect::<Vec<_>>())
        };
        let (mean, stderr) = over_seeds(&|trace| Some(trace.mean));
        let (last, final_stderr) = over_seeds(&|trace| Some(trace.last));
        let measure = |name: &String| (name.clone(), over_seeds(&|trace| trace.measures.get(name).copied()).0);
        let point = |(at, &(step, _)): (usize, &(f64, f64))| {
            let (value, stderr) = over_seeds(&|trace| trace.curve.get(at).map(|point| point.1));
            Point { step, value, stderr }
        };
        let decile = |at: usize| Decile {
            predicted: over_seeds(&|trace| trace.calibration.get(at).map(|decile| decile.predicted)).0,
            observed: over_seeds(&|trace| trace.calibration.get(at).map(|decile| decile.observed)).0,
        };
        Self {
            calibration: (0..traces[0].calibration.len()).map(decile).collect(),
            mean,
            last,
            stderr,
            final_stderr,
            measures: traces[0].measures.keys().map(measure).collect(),
            seeds: traces.iter().map(|trace| trace.mean).collect(),
            curve: traces[0].curve.iter().enumerate().map(point).collect(),
        }
    }
}

/// 0 if there are no values.
pub(super) fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let (count, total) = values.into_iter().fold((0_usize, 0.0), |(count, total), value| (count + 1, total + value));
    total / count.max(1) as f64
}

pub(super) fn mean_and_stderr(values: &[f64]) -> (f64, f64) {
    let average = mean(values.iter().copied());
    let variance = mean(values.iter().map(|value| (value - average).powi(2)));
    (average, (variance / values.len().saturating_sub(1).max(1) as f64).sqrt())
}
