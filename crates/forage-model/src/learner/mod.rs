//! One optimiser step, which training and fine-tuning share.
//!
//! A step copies the few items that it touches into a small table, lets each thread compute gradients against that
//! table for its own windows, adds those up in a fixed order, and updates the rows that it touched.

pub(crate) mod adam;
mod lesson;
mod loss;
mod negatives;
mod rivals;
mod shard;
mod slots;
#[cfg(test)]
mod tests;
mod window;

use std::cmp::Reverse;
use std::sync::Arc;

use forage_math::{LINE, axpy, inline, vectorized};
use rand::RngExt;
use rayon::prelude::*;

use crate::layers::Dropout;
use crate::metadata::ItemFeatures;
use crate::repeat::Habit;
use crate::table::Table;
use crate::trend::{Period, Trend};
use crate::{Error, Model, Random};
use adam::{Adam, Moments};
use lesson::Lesson;
pub(crate) use lesson::Syllabus;
pub(crate) use negatives::Negatives;
pub(crate) use rivals::Rivals;
use shard::{Shard, Shared};
use slots::Slots;
pub(crate) use window::{History, Window, target_weights};

/// With fewer steps than this, waking a thread costs more than it saves.
const MIN_SHARD_STEPS: usize = 128;
/// How many rows early a large table's scattered rows are asked for.
const AHEAD: usize = 8;

/// What stays the same from step to step.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LearnerConfig {
    pub dropout: f32,
    pub syllabus: Syllabus,
    /// Adam's β₂.
    pub memory: f32,
    pub weight_decay: f32,
    /// The weight decay of items' and features' vectors.
    pub item_decay: f32,
    pub threads: usize,
}

/// A model, and all that is needed to improve it.
#[derive(Debug)]
pub(crate) struct Learner {
    /// Its item rows lack their features' share, which [`snapshot`](Self::snapshot) adds.
    pub model: Model,
    item_features: Arc<ItemFeatures>,
    pub features: Table,
    /// Added to the logits, as of each target's time.
    pub trend: Option<Arc<Trend>>,
    /// For each fold of users, the habits that they are trained with in place of the model's own.
    pub fold_habits: Arc<[Vec<Habit>]>,
    /// Empty where the softmax is exact without them.
    pub rivals: Rivals,
    pub config: LearnerConfig,
    random: Random,
    steps: usize,
    weight_moments: Moments<Vec<f32>>,
    item_moments: Moments<Table>,
    feature_moments: Moments<Table>,
    item_slots: Slots,
    feature_slots: Slots,
    touched: Table,
    d_features: Table,
    /// After [`gradients`](Self::gradients), the first holds the sums.
    shards: Vec<Shard>,
}

impl Learner {
    pub fn new(model: Model, config: LearnerConfig, random: Random) -> Self {
        Self {
            features: Table::zeros(0, model.width()),
            model,
            item_features: Arc::default(),
            trend: None,
            fold_habits: Arc::default(),
            rivals: Rivals::default(),
            config,
            random,
            steps: 0,
            weight_moments: Moments::default(),
            item_moments: Moments::default(),
            feature_moments: Moments::default(),
            item_slots: Slots::default(),
            feature_slots: Slots::default(),
            touched: Table::default(),
            d_features: Table::default(),
            shards: Vec::new(),
        }
    }

    /// Also learns a row for each of `count` features, added to the row of every item that has it.
    pub fn with_features(self, item_features: Arc<ItemFeatures>, count: usize) -> Self {
        Self { item_features, features: Table::zeros(count, self.model.width()), ..self }
    }

    pub fn steps(&self) -> usize {
        self.steps
    }

    /// The model as it stands, with features mixed into its items.
    pub fn snapshot(&self) -> Model {
        self.with_features_mixed_in(self.model.clone(), &self.features)
    }

    /// The [`snapshot`](Self::snapshot) of a model and features that this learner once had.
    pub fn with_features_mixed_in(&self, mut model: Model, features: &Table) -> Model {
        vectorized!(for item in 0..model.item_count() {
            for &(feature, weight) in self.item_features.of(item) {
                model.items.add(item, weight, features, feature as usize);
            }
        });
        model
    }

    /// Takes one step on `windows`, and returns their mean loss before it, or `None` if they have nothing to predict.
    /// A loss that is not finite changes nothing.
    pub fn step(
        &mut self,
        windows: &[Window],
        negatives: &Negatives,
        learning_rate: f32,
    ) -> Result<Option<f32>, Error> {
        let lessons = self.lessons(windows);
        if lessons.is_empty() {
            return Ok(None);
        }
        let tasks = (Window::total_size(windows) / MIN_SHARD_STEPS).min(lessons.len()).clamp(1, self.config.threads);
        let loss = self.gradients(&lessons, negatives, tasks);
        if !loss.is_finite() {
            return Err(Error::Diverged { loss, step: self.steps + 1 });
        }
        self.steps += 1;
        let adam = Adam::new(self.steps, learning_rate, self.config.memory, self.config.weight_decay);
        let Shard { d_weights, d_items, .. } = &self.shards[0];
        adam.update(&mut self.model.weights, &mut self.weight_moments, d_weights);
        let adam = Adam::new(self.steps, learning_rate, self.config.memory, self.config.item_decay);
        adam.update_rows(&mut self.model.items, &mut self.item_moments, &self.item_slots, d_items, tasks);
        adam.update_rows(&mut self.features, &mut self.feature_moments, &self.feature_slots, &self.d_features, tasks);
        Ok(Some(loss))
    }

    /// Shortens to a length of 1 the longer of the item vectors that the last step touched.
    pub fn bound_touched_items(&mut self) {
        vectorized!(for &item in self.item_slots.ids() {
            self.model.items.rescale(item as usize, |length| length.min(1.0));
        });
    }

    fn lessons<'a>(&mut self, windows: &[Window<'a>]) -> Vec<Lesson<'a>> {
        let (timeline, syllabus) = (&self.model.network.timeline, &self.config.syllabus);
        windows.iter().filter_map(|&window| Lesson::new(window, timeline, syllabus, &mut self.random)).collect()
    }

    fn gradients(&mut self, lessons: &[Lesson], negatives: &Negatives, tasks: usize) -> f32 {
        self.item_slots.reset(self.model.item_count());
        let mut offsets = negatives.draw(&mut self.item_slots, &mut self.random);
        self.gather_items(lessons, tasks);
        offsets.iter_mut().zip(&self.touched.biases).for_each(|(offset, bias)| *offset += bias);
        // Rows of logits go faster as whole cache lines, so some of the next slots join them, masked.
        offsets.resize(offsets.len().next_multiple_of(LINE).min(self.touched.len()), f32::NEG_INFINITY);
        let mut period_biases = Vec::new();
        for Period { biases, .. } in self.trend.iter().flat_map(|trend| &trend.periods) {
            period_biases.extend(self.item_slots.ids()[..offsets.len()].iter().map(|&item| biases[item as usize]));
        }
        let shared = Shared {
            network: &self.model.network,
            weights: &self.model.weights,
            slots: &self.item_slots,
            items: &self.touched,
            offsets: &offsets,
            trend: self.trend.as_deref(),
            period_biases: &period_biases,
            mask_seen: self.model.masks_seen,
            fold_habits: &self.fold_habits,
            rivals: &self.rivals,
            profiles: &self.model.profiles,
            total_weight: lessons.iter().flat_map(|lesson| &lesson.answers).map(|answer| answer.weight).sum(),
        };
        let dropout = Dropout { rate: self.config.dropout, key: self.random.random() };
        let shares = deal(lessons, tasks);
        self.shards.resize_with(tasks.max(self.shards.len()), Shard::default);
        let shards = &mut self.shards[..tasks];
        in_parallel(shards.iter_mut().enumerate().collect(), |(at, shard)| {
            shard.run(&shared, &shares[at], dropout.fork(at));
        });
        add_up(shards);
        self.scatter_to_features();
        self.shards[0].loss
    }

    /// Gives a slot to each item that the lessons touch, and copies every slot's row, with its features.
    fn gather_items(&mut self, lessons: &[Lesson], tasks: usize) {
        let reach = self.model.network.repeat.reach();
        for Lesson { window, reading, questions, answers } in lessons {
            let earlier = &window.history.steps[window.start.saturating_sub(reach)..window.start];
            let read = earlier.iter().chain(&*reading.steps).map(|step| step.item);
            let rivals = questions.iter().flat_map(|at| self.rivals.after(&reading.steps[..reading.steps_in(at.sets)]));
            read.chain(answers.iter().map(|answer| answer.item))
                .chain(rivals)
                .for_each(|item| _ = self.item_slots.insert(item.0));
        }
        let (ids, items, width) = (self.item_slots.ids(), &self.model.items, self.model.width());
        let part = ids.len().div_ceil(tasks);
        self.touched.width = width;
        self.touched.resize(ids.len());
        let rows = self.touched.vectors.chunks_mut(part * width).zip(self.touched.biases.chunks_mut(part));
        in_parallel(rows.zip(ids.chunks(part)).collect(), |((vectors, biases), ids)| {
            // In a loop of their own, the waits for these overlap.
            let features: Vec<_> = ids.iter().map(|&item| self.item_features.of(item as usize)).collect();
            vectorized!(for (at, (vector, bias)) in vectors.chunks_exact_mut(width).zip(biases).enumerate() {
                if let Some(&next) = ids.get(at + AHEAD) {
                    items.prefetch(next as usize);
                    inline::prefetch(features[at + AHEAD].as_ptr(), features[at + AHEAD].len() + 1);
                }
                let item = ids[at] as usize;
                vector.copy_from_slice(items.vector(item));
                *bias = items.biases[item];
                for &(feature, weight) in features[at] {
                    inline::axpy(vector, weight, self.features.vector(feature as usize));
                    *bias += weight * self.features.biases[feature as usize];
                }
            });
        });
    }

    fn scatter_to_features(&mut self) {
        self.feature_slots.reset(self.features.len());
        self.d_features.reset(0, self.model.width());
        vectorized!(for (item_slot, &item) in self.item_slots.ids().iter().enumerate() {
            for &(feature, weight) in self.item_features.of(item as usize) {
                let slot = self.feature_slots.insert(feature);
                if slot == self.d_features.len() {
                    self.d_features.resize(slot + 1);
                }
                self.d_features.add(slot, weight, &self.shards[0].d_items, item_slot);
            }
        });
    }
}

/// Shares lessons out so that each of `hands` has about as many rows, longest first.
fn deal<'a, 'b>(lessons: &'a [Lesson<'b>], hands: usize) -> Vec<Vec<&'a Lesson<'b>>> {
    let mut lessons = Vec::from_iter(lessons);
    lessons.sort_by_key(|lesson| Reverse(lesson.reading.rows()));
    let (mut shares, mut rows) = (vec![Vec::new(); hands], vec![0; hands]);
    for lesson in lessons {
        let lightest = (0..hands).min_by_key(|&hand| rows[hand]).unwrap_or(0);
        rows[lightest] += lesson.reading.rows();
        shares[lightest].push(lesson);
    }
    shares
}

/// Sums the shards into the first, in an order that does not depend on timing.
fn add_up(shards: &mut [Shard]) {
    let tasks = shards.len();
    let Some((total, others)) = shards.split_first_mut() else { return };
    for other in &*others {
        total.loss += other.loss;
        axpy(&mut total.d_weights, 1.0, &other.d_weights);
        axpy(&mut total.d_items.biases, 1.0, &other.d_items.biases);
    }
    let part = total.d_items.vectors.len().div_ceil(tasks);
    in_parallel(total.d_items.vectors.chunks_mut(part).enumerate().collect(), |(at, total)| {
        others.iter().for_each(|other| axpy(total, 1.0, &other.d_items.vectors[at * part..][..total.len()]));
    });
}

/// A lone part stays on this thread, so that fine-tuning never waits for the pool.
fn in_parallel<T: Send>(parts: Vec<T>, work: impl Fn(T) + Send + Sync) {
    if parts.len() > 1 { parts.into_par_iter().for_each(work) } else { parts.into_iter().for_each(work) }
}
