//! Fitting a model to a log.
//!
//! The log's statistics and the effort give one or more candidate settings. Several race for the first quarter of
//! their epochs, and the one that ranks the held-out likes best trains on from where it stands.

mod cases;
mod log;
mod part;
mod run;
mod statistics;
mod transitions;
mod validation;

use std::ops::ControlFlow;
use std::sync::Arc;

use forage_data::{Item, Sequences};
use rand::{RngExt, SeedableRng};
use serde::{Deserialize, Serialize};

use crate::counting::Fallback;
use crate::learner::Learner;
use crate::metadata::Metadata;
use crate::{Error, Model, Random, Settings, TrainOptions};
use log::Log;
pub(crate) use log::percentile_99;
pub use log::trusted_histories;
pub use part::Stream;
use run::Run;
use validation::Split;
pub use validation::{Contest, Validation};

/// About how much of the work a race is.
const RACE_SHARE: f64 = 0.4;

/// How far training has come. It is reported after every step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Progress {
    /// Counted from 1.
    pub epoch: usize,
    /// How many epochs are now planned. It falls if validation stops training early.
    pub epochs: usize,
    /// The share of the planned work that is done.
    pub fraction: f64,
    /// The mean loss of this epoch so far.
    pub loss: f32,
    /// The latest validation, if there has been one.
    pub validation: Option<Validation>,
}

/// What a training run did.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TrainReport {
    /// The settings of the model that was kept.
    pub settings: Settings,
    /// The time that each epoch took, without its validation.
    pub epoch_seconds: Vec<f64>,
    /// The mean loss of each epoch.
    pub epoch_losses: Vec<f32>,
    /// How many users had their last visit or like held out during the first phase.
    pub held_out: usize,
    /// One for each epoch of the first phase. The finished model, which has seen those events, is usually better.
    pub validation: Vec<Validation>,
    /// The candidates that raced, if there were several. The fields above are the winner's.
    pub trials: Vec<Trial>,
    /// How the model did beside counting, before it learned the held-out events. It is empty if too little could be held out.
    pub contests: Vec<Contest>,
}

/// One candidate of a race, and its best epoch in it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    /// What was tried.
    pub settings: Settings,
    /// How it did.
    pub validation: Validation,
}

/// Trains on the current rayon pool. `items[i]` is `ItemId(i)`; steps of weight 0 are read but never predicted.
///
/// The same seed and number of threads give the same model. `progress` may break off the run.
pub fn train(
    histories: &Sequences,
    items: &[Item],
    options: &TrainOptions,
    progress: &mut dyn FnMut(&Progress) -> ControlFlow<()>,
) -> Result<(Model, TrainReport), Error> {
    train_streaming(histories, Stream::EMPTY, items, options, progress)
}

/// The same for a log of which `histories` are a sample, and `stream` the rest. The network learns from all of it,
/// and items are counted in all of it. Validation, trends, habits and neighbours come from the sample.
pub fn train_streaming(
    histories: &Sequences,
    stream: Stream,
    items: &[Item],
    options: &TrainOptions,
    progress: &mut dyn FnMut(&Progress) -> ControlFlow<()>,
) -> Result<(Model, TrainReport), Error> {
    options.check()?;
    let log = Log::new(histories, stream, items, options)?;
    let mut random = Random::seed_from_u64(options.seed);
    let split = Split::new(&log, &mut random);
    let candidates = log.statistics.candidates(options);
    let (mut run, raced) = match candidates[0].epochs > 1 && candidates.len() > 1 && split.can_judge() {
        true => (race(&log, &split, &candidates, &mut random, progress)?, RACE_SHARE),
        false => (Run::new(&log, &split, candidates[0], random), 0.0),
    };
    run.complete(&mut |own| progress(&Progress { fraction: 1.0 - (1.0 - raced) * (1.0 - own.fraction), ..own }))?;
    Ok((finish(run.learner, &log, items, &run.report.contests)?, run.report))
}

/// The run that leads after a quarter of its epochs. They take turns, so that only two are ever in memory.
fn race<'a>(
    log: &'a Log,
    split: &'a Split,
    candidates: &[Settings],
    random: &mut Random,
    progress: &mut dyn FnMut(&Progress) -> ControlFlow<()>,
) -> Result<Run<'a>, Error> {
    let (mut trials, mut leader) = (Vec::<Trial>::new(), None);
    for (at, &settings) in candidates.iter().enumerate() {
        let (mut run, epochs) =
            (Run::new(log, split, settings, Random::seed_from_u64(random.random())), settings.epochs.div_ceil(4));
        run.steady_phase(epochs, &mut |own| {
            let done = at as f64 + own.fraction * own.epochs as f64 / epochs as f64;
            progress(&Progress { fraction: RACE_SHARE * done / candidates.len() as f64, ..own })
        })?;
        let best = run.report.validation.iter().max_by(|a, b| a.ndcg.total_cmp(&b.ndcg));
        let validation = *best.expect("a race is run only where each epoch is validated");
        if trials.iter().all(|trial| validation.ndcg > trial.validation.ndcg) {
            leader = Some(run);
        }
        trials.push(Trial { settings, validation });
    }
    let mut leader = leader.expect("the first candidate has nobody to beat");
    leader.report.trials = trials;
    Ok(leader)
}

/// The learner's model, with the items that had no events placed by their metadata, and biases as of the log's end.
fn finish(learner: Learner, log: &Log, items: &[Item], contests: &[Contest]) -> Result<Model, Error> {
    let (statistics, step, mut model) = (&log.statistics, learner.steps(), learner.snapshot());
    drop(learner);
    // The last step's update has had no loss computed after it.
    let mut values = model.weights.iter().chain(&*model.items.vectors).chain(&model.items.biases);
    if let Some(&loss) = values.find(|value| !value.is_finite()) {
        return Err(Error::Diverged { loss, step });
    }
    let mut metadata = Metadata::fit(log.vocabulary.clone(), &log.features, &model.items, &statistics.active);
    // However many items nobody has touched, together they get no more probability than the rest.
    metadata.features.biases[log.vocabulary.intercept()] += (statistics.active.len() as f32 / items.len() as f32).ln();
    for (row, item) in items.iter().enumerate().filter(|&(row, _)| statistics.steps[row] == 0) {
        model.items.vector_mut(row).fill(0.0);
        model.items.biases[row] = 0.0;
        metadata.add_intercept(&mut model.items, row);
        metadata.add_fields(&mut model.items, row, &item.fields, 1.0);
    }
    if let Some(trend) = &log.trend {
        forage_math::axpy(&mut model.items.biases, 1.0, &trend.now);
    }
    model.metadata = Arc::new(metadata);
    model.profiles = log.profiles(&log.resident.histories());
    let has_lost = |new_visit| contests.iter().any(|contest| contest.new_visit == new_visit && contest.counting_serves);
    let sales = model.profiles.iter().map(|profile| profile.sales).collect();
    model.fallback = Fallback::new(has_lost(true), has_lost(false), sales);
    Ok(model)
}
