//! One model's training.
//!
//! It has two phases. In the first the learning rate is steady, some users' last likes are held out, and they decide
//! when to stop. The second, which after such a stop starts from the best epoch, lets the rate fall to zero. So
//! the number of epochs need not be known in advance, and the model still learns from the newest events.
//!
//! The held-out likes also set the dropout. After each epoch it becomes the share by which the model's score on likes
//! that it was shown exceeds its score on them. More dropout makes that share smaller, so the two settle.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Instant;

use rand::{RngExt, SeedableRng};

use super::statistics::{DROPOUT, Statistics};
use super::validation::Split;
use super::{Log, Progress, TrainReport, Validation};
use crate::counting::Fallback;
use crate::learner::{History, Learner, LearnerConfig, Negatives, Rivals, Syllabus, Window};
use crate::network::Network;
use crate::repeat::RepeatForm;
use crate::table::Table;
use crate::{Effort, Error, Model, Random, Settings, pack};

const WARM_UP_STEPS: f32 = 50.0;
/// Before this many steps, a score that does not rise says nothing.
const MIN_STEPS: usize = 100;
/// After an early stop, the rate takes at least this many epochs to fall.
const MIN_FALLING: usize = 5;
const INITIAL_DEVIATION: f32 = 0.05;

type Watcher<'a> = &'a mut dyn FnMut(Progress) -> ControlFlow<()>;

/// The learner as it was after the epoch that validated best.
struct Checkpoint {
    score: Validation,
    model: Model,
    features: Table,
}

/// How far an epoch has come.
struct Epoch<S> {
    /// From the share of it that is done, to a share of the learning rate.
    schedule: S,
    done: f64,
    batches: usize,
    loss: f32,
    seconds: f64,
}

pub(super) struct Run<'a> {
    log: &'a Log<'a>,
    split: &'a Split<'a>,
    pub learner: Learner,
    negatives: Negatives,
    random: Random,
    planned: usize,
    /// The epoch at which the first phase ends.
    steady: usize,
    best: Option<Checkpoint>,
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
            learner.rivals = Rivals::new(&log.resident.steps, steps.len(), settings.rivals);
        }
        let (planned, steady) = (settings.epochs, settings.epochs / 2);
        Self { log, split, learner, negatives, random, planned, steady, best: None, report }
    }

    fn epochs_done(&self) -> usize {
        self.report.epoch_seconds.len()
    }

    fn set_dropout(&mut self, dropout: f32) {
        (self.learner.config.dropout, self.report.settings.dropout) = (dropout, dropout);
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
            let (score, memorised) = split.validate(&self.learner.snapshot(), epoch);
            self.report.validation.push(score);
            if let Some(memorised) = memorised.filter(|_| log.options.dropout.is_none()) {
                self.set_dropout((memorised as f32).clamp(*DROPOUT.start(), *DROPOUT.end()));
            }
            let may_stop = log.options.epochs.is_none() && self.learner.steps() >= MIN_STEPS;
            let Learner { model, features, .. } = &mut self.learner;
            let earlier = self.best.take().filter(|best| best.score.ndcg >= score.ndcg);
            let now = || Checkpoint { score, model: model.clone(), features: features.clone() };
            let best = self.best.insert(earlier.unwrap_or_else(now));
            if may_stop && epoch - best.score.epoch >= patience(best.score.epoch) {
                (*model, *features) = (best.model.clone(), best.features.clone());
                (self.steady, self.planned) = (epoch, epoch + best.score.epoch.max(MIN_FALLING));
                // A slow fall is worth its time only if the model is kept from memorising meanwhile.
                if log.options.effort == Effort::Best && log.options.dropout.is_none() {
                    self.planned = self.planned.max(epoch + self.report.settings.epochs / 2);
                    self.set_dropout(*DROPOUT.end());
                }
            }
        }
        Ok(())
    }

    /// Trains for the rest of both phases.
    pub fn complete(&mut self, watcher: Watcher) -> Result<(), Error> {
        self.steady_phase(usize::MAX, watcher)?;
        if self.planned == 1 && self.split.can_judge() {
            return self.only_epoch(watcher);
        }
        if let Some(Checkpoint { model, features, .. }) = self.best.take() {
            self.judge(self.learner.with_features_mixed_in(model, &features));
        }
        let (everything, falling) = (self.log.resident.histories(), self.planned - self.steady);
        (0..falling)
            .try_for_each(|epoch| self.epoch(&everything, |done| 1.0 - (epoch as f32 + done) / falling as f32, watcher))
    }

    /// Fits what only held-out events can, with a model that has not seen them, and then checks it against counting.
    fn judge(&mut self, mut model: Model) {
        self.split.choose_scale(&mut model);
        self.learner.model.new_visit_scale = model.new_visit_scale;
        self.learner.model.transitions = Arc::new(self.split.fit_transitions(&mut model));
        self.report.contests = self.split.contests(&model);
    }

    /// A lone epoch reads the held-out events last, so that the model can be judged just before them.
    fn only_epoch(&mut self, watcher: Watcher) -> Result<(), Error> {
        let split = self.split;
        let mut epoch = self.pass(&split.training, |done| 1.0 - done, watcher)?;
        self.judge(self.learner.snapshot());
        let model = &self.learner.model;
        let withheld = split.withheld.iter().flat_map(|&(history, cut)| Window::onward(history, cut, model));
        self.learn(&Vec::from_iter(withheld), 1.0 - epoch.done, &mut epoch, watcher)?;
        self.end(epoch);
        Ok(())
    }

    fn epoch(&mut self, resident: &[History], schedule: impl Fn(f32) -> f32, watcher: Watcher) -> Result<(), Error> {
        self.pass(resident, schedule, watcher).map(|epoch| self.end(epoch))
    }

    /// Begins an epoch, and learns from the stream and then from `resident`.
    fn pass<S: Fn(f32) -> f32>(
        &mut self,
        resident: &[History],
        schedule: S,
        watcher: Watcher,
    ) -> Result<Epoch<S>, Error> {
        let (log, mut epoch) = (self.log, Epoch { schedule, done: 0.0, batches: 0, loss: 0.0, seconds: 0.0 });
        let mut learn = |histories: &[History]| {
            let events: usize = histories.iter().map(|history| history.steps.len()).sum();
            let (windows, share) = (self.windows(histories), events as f64 / log.statistics.events as f64);
            self.learn(&windows, share, &mut epoch, watcher)
        };
        log.for_each_streamed(&mut learn)?;
        learn(resident)?;
        Ok(epoch)
    }

    fn end<S>(&mut self, epoch: Epoch<S>) {
        self.report.epoch_seconds.push(epoch.seconds);
        self.report.epoch_losses.push(epoch.loss);
    }

    fn windows<'h>(&mut self, histories: &[History<'h>]) -> Vec<Window<'h>> {
        let mut windows = Window::cut(histories, &self.learner.model, &mut self.random);
        windows.truncate((f64::from(self.report.settings.share) * windows.len() as f64).ceil() as usize);
        windows
    }

    /// Learns from windows that make up this `share` of an epoch.
    fn learn(
        &mut self,
        windows: &[Window],
        share: f64,
        epoch: &mut Epoch<impl Fn(f32) -> f32>,
        watcher: Watcher,
    ) -> Result<(), Error> {
        let (started, steps) = (Instant::now(), Window::total_size(windows));
        let (Settings { batch, learning_rate, .. }, before, mut steps_done) = (self.report.settings, epoch.done, 0);
        for windows in pack::runs(windows, steps.div_ceil(steps.div_ceil(batch).max(1)), Window::size) {
            let warmth = ((self.learner.steps() + 1) as f32 / WARM_UP_STEPS).min(1.0);
            let rate = learning_rate * warmth * (epoch.schedule)(epoch.done as f32);
            let loss = self.learner.step(windows, &self.negatives, rate)?.unwrap_or(epoch.loss);
            epoch.batches += 1;
            epoch.loss += (loss - epoch.loss) / epoch.batches as f32;
            steps_done += Window::total_size(windows);
            epoch.done = (before + share * steps_done as f64 / steps as f64).min(1.0);
            let progress = Progress {
                epoch: self.epochs_done() + 1,
                epochs: self.planned,
                fraction: (self.epochs_done() as f64 + epoch.done) / self.planned as f64,
                loss: epoch.loss,
                validation: self.report.validation.last().copied(),
            };
            if watcher(progress).is_break() {
                return Err(Error::Interrupted);
            }
        }
        epoch.seconds += started.elapsed().as_secs_f64();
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
        transitions: Arc::default(),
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
