//! One model's training.
//!
//! It has two phases. In the first the learning rate is steady, some users' last likes are held out, and they decide
//! when to stop. The second, which after such a stop starts from the best epoch, lets the rate fall to zero. So
//! the number of epochs need not be known in advance, and the model still learns from the newest events.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Instant;

use forage_data::Step;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use super::statistics::Statistics;
use super::{Log, Progress, TrainReport, Validation};
use crate::learner::{Learner, Negatives, Recipe, Window};
use crate::network::Network;
use crate::table::Table;
use crate::{Error, Model, Random, Settings, pack};

const WARM_UP_STEPS: f32 = 50.0;
/// Before this many steps, a score that does not rise says nothing.
const MIN_STEPS: usize = 100;
const INITIAL_DEVIATION: f32 = 0.05;

type Watcher<'a> = &'a mut dyn FnMut(Progress) -> ControlFlow<()>;

pub(super) struct Run<'a> {
    log: &'a Log<'a>,
    pub learner: Learner,
    negatives: Negatives,
    random: Random,
    planned: usize,
    /// The epoch at which the first phase ends.
    steady: usize,
    /// The best epoch so far, with its model and features, if the run may go back to it.
    best: Option<(Validation, Model, Table)>,
    pub report: TrainReport,
}

impl<'a> Run<'a> {
    pub fn new(log: &'a Log, settings: Settings, mut random: Random) -> Self {
        let Statistics { active, steps, .. } = &log.statistics;
        let weights = active.iter().map(|&item| f64::from(steps[item as usize] + 1).sqrt());
        let mut learner = new_learner(&log.statistics, &settings, &mut random)
            .with_features(Arc::clone(&log.features), log.vocabulary.len());
        learner.trend = log.trend.clone();
        let report = TrainReport {
            settings,
            epoch_seconds: Vec::new(),
            epoch_losses: Vec::new(),
            held_out: log.split.held_out(),
            validation: Vec::new(),
            trials: Vec::new(),
        };
        let negatives = Negatives::weighted(active.clone(), weights.collect(), settings.negatives);
        let (planned, steady) = (settings.epochs, settings.epochs / 2);
        Self { log, learner, negatives, random, planned, steady, best: None, report }
    }

    fn epochs_done(&self) -> usize {
        self.report.epoch_seconds.len()
    }

    /// Goes on with the first phase, up to epoch `last`. If it stops early, it goes back to its best and plans fewer.
    pub fn steady_phase(&mut self, last: usize, watcher: Watcher) -> Result<(), Error> {
        let log = self.log;
        while self.epochs_done() < self.steady.min(last) {
            self.epoch(&log.split.training, |_| 1.0, watcher)?;
            if !log.split.can_judge() {
                continue;
            }
            let epoch = self.epochs_done();
            let score = log.validate(&self.learner.snapshot(), epoch);
            self.report.validation.push(score);
            if log.options.epochs.is_some() || self.learner.steps() < MIN_STEPS || self.steady <= patience(1) {
                continue;
            }
            if self.best.as_ref().is_none_or(|(best, ..)| score.ndcg > best.ndcg) {
                self.best = Some((score, self.learner.model.clone(), self.learner.features.clone()));
            } else if let Some((best, model, features)) =
                self.best.take_if(|(best, ..)| epoch - best.epoch >= patience(best.epoch))
            {
                (self.learner.model, self.learner.features) = (model, features);
                (self.steady, self.planned) = (epoch, epoch + best.epoch.max(2));
            }
        }
        Ok(())
    }

    /// Trains for the rest of both phases.
    pub fn complete(&mut self, watcher: Watcher) -> Result<(), Error> {
        self.steady_phase(usize::MAX, watcher)?;
        self.best = None;
        let (everything, falling): (Vec<&[Step]>, _) =
            (self.log.histories.iter().collect(), self.planned - self.steady);
        (0..falling)
            .try_for_each(|epoch| self.epoch(&everything, |done| 1.0 - (epoch as f32 + done) / falling as f32, watcher))
    }

    /// One pass over `histories`. `schedule` maps the share of it that is done to a share of the learning rate.
    fn epoch(&mut self, histories: &[&[Step]], schedule: impl Fn(f32) -> f32, watcher: Watcher) -> Result<(), Error> {
        let started = Instant::now();
        let Settings { batch, learning_rate, share, .. } = self.report.settings;
        let mut windows = cut(histories, self.learner.model.context(), &mut self.random);
        windows.truncate((f64::from(share) * windows.len() as f64).ceil() as usize);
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
            if watcher(progress).is_break() {
                return Err(Error::Interrupted);
            }
        }
        self.report.epoch_seconds.push(started.elapsed().as_secs_f64());
        self.report.epoch_losses.push(loss);
        Ok(())
    }
}

/// A learner whose model starts out recommending by popularity.
fn new_learner(statistics: &Statistics, settings: &Settings, random: &mut Random) -> Learner {
    let network = Network::new(settings.encoder, settings.width, settings.recall);
    let mut items = Table::random(statistics.likes.len(), settings.width, INITIAL_DEVIATION, random);
    let mean_likes = statistics.targets as f32 / statistics.active.len() as f32;
    items.biases = statistics.likes.iter().map(|&likes| ((likes as f32 + 1.0) / (mean_likes + 1.0)).ln()).collect();
    let weights = network.layout.initial_weights(random);
    let Settings { dropout, item_decay, mask_seen: masks_seen, .. } = *settings;
    let model =
        Model { network: Arc::new(network), weights, items, metadata: Arc::default(), scatter_seed: None, masks_seen };

    let recipe =
        Recipe { dropout, memory: 0.98, weight_decay: 0.05, item_decay, threads: rayon::current_num_threads() };
    Learner::new(model, recipe, Random::seed_from_u64(random.random()))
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
