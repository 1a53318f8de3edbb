//! Fitting a model to a log.
//!
//! Training has two phases. In the first the learning rate is steady, some users' last likes are held out, and they
//! decide when to stop. The second starts from the best of those epochs and lets the rate fall to zero over the whole
//! log. So the number of epochs need not be known in advance, and the model still learns from the newest events.

mod statistics;
mod trend;
mod validation;

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Instant;

use forage_data::{Item, Sequences, Step};
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use serde::{Deserialize, Serialize};

use crate::learner::{Learner, Negatives, Recipe, Window};
use crate::metadata::{ItemFeatures, Metadata, Vocabulary};
use crate::network::Network;
use crate::table::Table;
use crate::{Error, Model, Random, Settings, TrainOptions, pack};
use statistics::Statistics;
use validation::Split;
pub use validation::Validation;

const WARM_UP_STEPS: f32 = 50.0;
/// Before this many steps, a score that does not rise says nothing.
const MIN_STEPS: usize = 100;
const INITIAL_DEVIATION: f32 = 0.05;
/// Fewer held-out events than this are too noisy to stop by.
const MIN_HELD_OUT: usize = 30;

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
    pub settings: Settings,
    /// The time that each epoch took, without its validation.
    pub epoch_seconds: Vec<f64>,
    pub epoch_losses: Vec<f32>,
    /// How many events were held out during the first phase.
    pub held_out: usize,
    /// One for each epoch of the first phase. The finished model, which has seen those events, is usually better.
    pub validation: Vec<Validation>,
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
    options.check()?;
    let statistics = Statistics::new(histories, items.len())?;
    let settings = statistics.settings(options);
    let mut random = Random::seed_from_u64(options.seed);
    let vocabulary = Vocabulary::new(statistics.active.iter().map(|&item| &items[item as usize].fields));
    let learner = new_learner(&statistics, &settings, &mut random);
    let weights = statistics.active.iter().map(|&item| f64::from(statistics.steps[item as usize] + 1).sqrt());
    let split = Split::new(histories, statistics.targets, options.repeats, &mut random);
    let mut run = Run {
        learner: learner.with_features(ItemFeatures::new(&vocabulary, items), vocabulary.len()),
        negatives: Negatives::weighted(statistics.active.clone(), weights.collect(), settings.negatives),
        random,
        planned: settings.epochs,
        report: TrainReport {
            settings,
            epoch_seconds: Vec::new(),
            epoch_losses: Vec::new(),
            held_out: split.held_out(),
            validation: Vec::new(),
        },
        progress,
    };

    run.steady_phase(&split, &statistics.active, options)?;
    let (everything, falling): (Vec<&[Step]>, _) = (histories.iter().collect(), run.planned - run.epochs_done());
    for epoch in 0..falling {
        run.epoch(&everything, |done| 1.0 - (epoch as f32 + done) / falling as f32)?;
    }
    let mut model = finish(&run.learner, vocabulary, items, &statistics)?;
    if let Some(trends) = trend::trends(histories, items.len()) {
        forage_math::axpy(&mut model.items.biases, 1.0, &trends);
    }
    Ok((model, run.report))
}

/// A learner whose model starts out recommending by popularity.
fn new_learner(statistics: &Statistics, settings: &Settings, random: &mut Random) -> Learner {
    let network = Network::new(settings.encoder, settings.width);
    let mut items = Table::random(statistics.likes.len(), settings.width, INITIAL_DEVIATION, random);
    let mean_likes = statistics.targets as f32 / statistics.active.len() as f32;
    items.biases = statistics.likes.iter().map(|&likes| ((likes as f32 + 1.0) / (mean_likes + 1.0)).ln()).collect();
    let weights = network.layout.initial_weights(random);
    let Settings { dropout, mask_seen: masks_seen, .. } = *settings;
    let model =
        Model { network: Arc::new(network), weights, items, metadata: Arc::default(), scatter_seed: None, masks_seen };

    let recipe = Recipe { dropout, memory: 0.98, weight_decay: 0.05, threads: rayon::current_num_threads() };
    Learner::new(model, recipe, Random::seed_from_u64(random.random()))
}

/// The learner's model, with the items that had no events placed by their metadata.
fn finish(learner: &Learner, vocabulary: Vocabulary, items: &[Item], statistics: &Statistics) -> Result<Model, Error> {
    let mut model = learner.snapshot();
    // The last step's update has had no loss computed after it.
    let mut values = model.weights.iter().chain(&*model.items.vectors).chain(&model.items.biases);
    if let Some(&loss) = values.find(|value| !value.is_finite()) {
        return Err(Error::Diverged { loss, step: learner.steps() });
    }
    let metadata = Metadata::fit(vocabulary, &learner.item_features, &model.items, &statistics.active);
    // However many items nobody has touched, together they get no more probability than the rest.
    let discount = (statistics.active.len() as f32 / items.len() as f32).ln();
    for (row, item) in items.iter().enumerate().filter(|&(row, _)| statistics.steps[row] == 0) {
        model.items.vector_mut(row).fill(0.0);
        model.items.biases[row] = discount;
        metadata.add_to(&mut model.items, row, &item.fields);
    }
    model.metadata = Arc::new(metadata);
    Ok(model)
}

struct Run<'a> {
    learner: Learner,
    negatives: Negatives,
    random: Random,
    planned: usize,
    report: TrainReport,
    progress: &'a mut dyn FnMut(&Progress) -> ControlFlow<()>,
}

impl Run<'_> {
    fn epochs_done(&self) -> usize {
        self.report.epoch_seconds.len()
    }

    /// Trains for up to half of the planned epochs. If it stops early, it goes back to its best and shortens the plan.
    fn steady_phase(&mut self, split: &Split, active: &[u32], options: &TrainOptions) -> Result<(), Error> {
        let mut best: Option<(Validation, Model, Table)> = None;
        for epoch in 1..=self.planned / 2 {
            self.epoch(&split.training, |_| 1.0)?;
            if split.held_out() < MIN_HELD_OUT {
                continue;
            }
            let score = split.validate(&self.learner.snapshot(), active, options.repeats, epoch);
            self.report.validation.push(score);
            if options.epochs.is_some() || self.learner.steps() < MIN_STEPS {
                continue;
            }
            if best.as_ref().is_none_or(|(best, ..)| score.ndcg > best.ndcg) {
                best = Some((score, self.learner.model.clone(), self.learner.features.clone()));
            } else if let Some((best, model, features)) =
                best.take_if(|(best, ..)| epoch - best.epoch >= patience(best.epoch))
            {
                (self.learner.model, self.learner.features) = (model, features);
                self.planned = epoch + best.epoch.max(2);
                break;
            }
        }
        Ok(())
    }

    /// One pass over `histories`. `schedule` maps the share of it that is done to a share of the learning rate.
    fn epoch(&mut self, histories: &[&[Step]], schedule: impl Fn(f32) -> f32) -> Result<(), Error> {
        let started = Instant::now();
        let Settings { batch, learning_rate, .. } = self.report.settings;
        let windows = cut(histories, self.learner.model.context(), &mut self.random);
        let rows: usize = windows.iter().map(Window::rows).sum();
        let (mut rows_done, mut loss) = (0, 0.0);
        for (at, windows) in pack::runs(&windows, rows.div_ceil(rows.div_ceil(batch).max(1)), Window::rows).enumerate()
        {
            let warmth = ((self.learner.steps() + 1) as f32 / WARM_UP_STEPS).min(1.0);
            let rate = learning_rate * warmth * schedule(rows_done as f32 / rows as f32);
            loss += (self.learner.step(windows, &self.negatives, rate)? - loss) / (at + 1) as f32;
            rows_done += windows.iter().map(Window::rows).sum::<usize>();
            let progress = Progress {
                epoch: self.epochs_done() + 1,
                epochs: self.planned,
                fraction: (self.epochs_done() as f64 + rows_done as f64 / rows as f64) / self.planned as f64,
                loss,
                validation: self.report.validation.last().copied(),
            };
            if (self.progress)(&progress).is_break() {
                return Err(Error::Interrupted);
            }
        }
        self.report.epoch_seconds.push(started.elapsed().as_secs_f64());
        self.report.epoch_losses.push(loss);
        Ok(())
    }
}

/// How many epochs may pass without beating the `best`-th. Gains slow down, so a late best is given longer.
fn patience(best: usize) -> usize {
    3 + best / 3
}

/// Cuts histories into windows of up to `length` targets, in random order. The cuts fall elsewhere each time.
fn cut<'a>(histories: &[&'a [Step]], length: usize, random: &mut Random) -> Vec<Window<'a>> {
    let mut windows = Vec::new();
    for history in histories {
        windows.extend(Window::opening(history));
        let mut first = 1;
        let mut count = if history.len() > length + 1 { random.random_range(1..=length) } else { length };
        while first < history.len() {
            windows.extend(Window::new(&history[..history.len().min(first + count)], first, 1));
            (first, count) = (first + count, length);
        }
    }
    windows.shuffle(random);
    windows
}
