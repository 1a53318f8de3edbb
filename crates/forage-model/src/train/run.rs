//! One model's training.
//!
//! It has two phases. In the first the learning rate is steady, some users' last likes are held out, and they decide
//! when to stop. The second, which after such a stop starts from the best epoch, lets the rate fall to zero. So
//! the number of epochs need not be known in advance, and the model still learns from the newest events.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Instant;

use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use super::statistics::Statistics;
use super::validation::Split;
use super::{Log, Progress, TrainReport, Validation};
use crate::counting::Fallback;
use crate::learner::{History, Learner, LearnerConfig, Negatives, Rivals, Syllabus, Window};
use crate::network::Network;
use crate::reading::MOST_STEPS;
use crate::repeat::RepeatForm;
use crate::table::Table;
use crate::timeline::Timeline;
use crate::{Error, Model, Random, Settings, pack};

const WARM_UP_STEPS: f32 = 50.0;
/// Before this many steps, a score that does not rise says nothing.
const MIN_STEPS: usize = 100;
const INITIAL_DEVIATION: f32 = 0.05;

type Watcher<'a> = &'a mut dyn FnMut(Progress) -> ControlFlow<()>;

pub(super) struct Run<'a> {
    log: &'a Log<'a>,
    split: &'a Split<'a>,
    pub learner: Learner,
    negatives: Negatives,
    random: Random,
    planned: usize,
    /// The epoch at which the first phase ends.
    steady: usize,
    /// The best epoch so far, with its model and features, if the run may go back to it.
    best: Option<(Validation, Model, Table)>,
    /// The model of the epoch that validated best, with its features mixed in.
    best_snapshot: Option<Model>,
    pub report: TrainReport,
}

impl<'a> Run<'a> {
    pub fn new(log: &'a Log, split: &'a Split, settings: Settings, mut random: Random) -> Self {
        let Statistics { active, steps, .. } = &log.statistics;
        let weights = active.iter().map(|&item| f64::from(steps[item as usize] + 1).sqrt());
        let mut learner = new_learner(log, split, &settings, &mut random)
            .with_features(Arc::clone(&log.features), log.vocabulary.len());
        (learner.trend, learner.fold_habits) = (log.trend.clone(), Arc::clone(&log.fold_habits));
        let report = TrainReport {
            settings,
            epoch_seconds: Vec::new(),
            epoch_losses: Vec::new(),
            held_out: split.held_out(),
            validation: Vec::new(),
            trials: Vec::new(),
            contests: Vec::new(),
        };
        let negatives = Negatives::weighted(active.clone(), weights.collect(), settings.negatives);
        if settings.rivals > 0 && !matches!(negatives, Negatives::All(_)) {
            learner.rivals = Rivals::new(&log.steps, steps.len(), settings.rivals);
        }
        let (planned, steady) = (settings.epochs, settings.epochs / 2);
        Self { log, split, best_snapshot: None, learner, negatives, random, planned, steady, best: None, report }
    }

    fn epochs_done(&self) -> usize {
        self.report.epoch_seconds.len()
    }

    /// Goes on with the first phase, up to epoch `last`. If it stops early, it goes back to its best and plans fewer.
    pub fn steady_phase(&mut self, last: usize, watcher: Watcher) -> Result<(), Error> {
        let Self { log, split, .. } = *self;
        while self.epochs_done() < self.steady.min(last) {
            self.epoch(&split.training, |_| 1.0, watcher)?;
            if !split.can_judge() {
                continue;
            }
            let epoch = self.epochs_done();
            let snapshot = self.learner.snapshot();
            let score = Validation::new(epoch, &split.ranks(&snapshot));
            if self.report.validation.iter().all(|earlier| score.ndcg > earlier.ndcg) {
                self.best_snapshot = Some(snapshot);
            }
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
        if let Some(mut model) = self.best_snapshot.take() {
            let ranks = self.split.calibrate(&mut model);
            self.report.contests = self.split.contests(&ranks);
            self.learner.model.new_visit_scale = model.new_visit_scale;
        }
        let (everything, falling) = (self.log.histories(), self.planned - self.steady);
        (0..falling)
            .try_for_each(|epoch| self.epoch(&everything, |done| 1.0 - (epoch as f32 + done) / falling as f32, watcher))
    }

    /// One pass over `histories`. `schedule` maps the share of it that is done to a share of the learning rate.
    fn epoch(&mut self, histories: &[History], schedule: impl Fn(f32) -> f32, watcher: Watcher) -> Result<(), Error> {
        let started = Instant::now();
        let Settings { batch, learning_rate, share, .. } = self.report.settings;
        let mut windows = cut(histories, &self.log.timeline, self.learner.model.context(), &mut self.random);
        windows.truncate((f64::from(share) * windows.len() as f64).ceil() as usize);
        let steps: usize = windows.iter().map(Window::size).sum();
        let (mut steps_done, mut loss) = (0, 0.0);
        for (at, windows) in
            pack::runs(&windows, steps.div_ceil(steps.div_ceil(batch).max(1)), Window::size).enumerate()
        {
            let warmth = ((self.learner.steps() + 1) as f32 / WARM_UP_STEPS).min(1.0);
            let rate = learning_rate * warmth * schedule(steps_done as f32 / steps as f32);
            loss += (self.learner.step(windows, &self.negatives, rate)?.unwrap_or(loss) - loss) / (at + 1) as f32;
            steps_done += windows.iter().map(Window::size).sum::<usize>();
            let progress = Progress {
                epoch: self.epochs_done() + 1,
                epochs: self.planned,
                fraction: (self.epochs_done() as f64 + steps_done as f64 / steps as f64) / self.planned as f64,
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
fn new_learner(log: &Log, split: &Split, settings: &Settings, random: &mut Random) -> Learner {
    let (statistics, repeats) = (&log.statistics, log.options.repeats);
    let repeat = if repeats { RepeatForm::Network } else { RepeatForm::None };
    let network = Network::new(settings.encoder, settings.width, repeat, log.timeline);
    let mut items = Table::random(statistics.likes.len(), settings.width, INITIAL_DEVIATION, random);
    let mean_likes = statistics.targets as f32 / statistics.active.len() as f32;
    items.biases = statistics.likes.iter().map(|&likes| ((likes as f32 + 1.0) / (mean_likes + 1.0)).ln()).collect();
    let weights = network.layout.initial_weights(random);
    let model = Model {
        network: Arc::new(network),
        weights,
        items,
        metadata: Arc::default(),
        scatter_seed: None,
        masks_seen: !repeats,
        profiles: log.profiles(&split.training),
        fallback: Fallback::default(),
        new_visit_scale: 1.0,
    };
    let config = LearnerConfig {
        dropout: settings.dropout,
        syllabus: Syllabus::new(settings.lookahead),
        memory: 0.98,
        weight_decay: 0.05,
        item_decay: settings.item_decay,
        threads: rayon::current_num_threads(),
    };
    Learner::new(model, config, Random::seed_from_u64(random.random()))
}

/// How many epochs may pass without beating the `best`-th. Gains slow down, so a late best is given longer.
fn patience(best: usize) -> usize {
    3 + best / 3
}

/// Cuts histories into windows that predict up to `length` sets, in random order. The cuts fall elsewhere each time.
fn cut<'a>(histories: &[History<'a>], timeline: &Timeline, length: usize, random: &mut Random) -> Vec<Window<'a>> {
    let mut windows = Vec::new();
    for &history in histories.iter().filter(|history| !history.steps.is_empty()) {
        windows.push(Window::opening(history));
        let is_long = history.steps.len() > MOST_STEPS || timeline.sets(history.steps).count() > length + 1;
        // How much of a full window the next may hold.
        let mut share = if is_long { random.random::<f32>() } else { f32::INFINITY };
        let (mut window, mut sets) = (Window::opening(history), 0);
        for set in timeline.sets(history.steps) {
            (window.end, sets) = (window.end + set.len(), sets + 1);
            let fullness =
                (sets as f32 / length as f32).max((window.end - window.first_target) as f32 / MOST_STEPS as f32);
            if fullness >= share || window.end == history.steps.len() {
                windows.push(window);
                window = Window { start: window.end - set.len(), first_target: window.end, ..window };
                (sets, share) = (0, 1.0);
            }
        }
    }
    windows.shuffle(random);
    windows
}
