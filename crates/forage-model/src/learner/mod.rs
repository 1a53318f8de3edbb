//! One optimiser step, which training and fine-tuning share.
//!
//! A step copies the few items that it touches into a small table, lets each thread compute gradients against that
//! table for its own windows, adds those up in a fixed order, and updates the rows that it touched.

mod adam;
mod loss;
mod negatives;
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
use crate::table::Table;
use crate::trend::{Period, Trend};
use crate::{Error, Model, Random, repeat};
use adam::{Adam, Moments};
pub(crate) use negatives::Negatives;
use shard::{Shard, Shared};
use slots::Slots;
pub(crate) use window::Window;

/// With fewer rows than this, waking a thread costs more than it saves.
const MIN_SHARD_ROWS: usize = 128;
/// How many rows early a large table's scattered rows are asked for.
const AHEAD: usize = 8;

/// What stays the same from step to step.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Recipe {
    pub dropout: f32,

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
    recipe: Recipe,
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
    pub fn new(model: Model, recipe: Recipe, random: Random) -> Self {
        Self {
            features: Table::zeros(0, model.width()),
            model,
            item_features: Arc::default(),
            trend: None,
            recipe,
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
        let mut model = self.model.clone();
        vectorized!(for item in 0..model.item_count() {
            for &(feature, weight) in self.item_features.of(item) {
                model.items.add(item, weight, &self.features, feature as usize);
            }
        });
        model
    }

    /// Takes one step on `windows`, of which there must be some, and returns their mean loss before it.
    /// A loss that is not finite changes nothing.
    pub fn step(&mut self, windows: &[Window], negatives: &Negatives, learning_rate: f32) -> Result<f32, Error> {
        let rows: usize = windows.iter().map(Window::rows).sum();
        let tasks = (rows / MIN_SHARD_ROWS).min(windows.len()).clamp(1, self.recipe.threads);
        let loss = self.gradients(windows, negatives, tasks);
        if !loss.is_finite() {
            return Err(Error::Diverged { loss, step: self.steps + 1 });
        }
        self.steps += 1;
        let adam = Adam::new(self.steps, learning_rate, self.recipe.memory, self.recipe.weight_decay);
        let Shard { d_weights, d_items, .. } = &self.shards[0];
        adam.update(&mut self.model.weights, &mut self.weight_moments, d_weights);
        let adam = Adam::new(self.steps, learning_rate, self.recipe.memory, self.recipe.item_decay);
        adam.update_rows(&mut self.model.items, &mut self.item_moments, &self.item_slots, d_items, tasks);
        adam.update_rows(&mut self.features, &mut self.feature_moments, &self.feature_slots, &self.d_features, tasks);
        Ok(loss)
    }

    /// Shortens to a length of 1 the longer of the item vectors that the last step touched.
    pub fn bound_touched_items(&mut self) {
        vectorized!(for &item in self.item_slots.ids() {
            self.model.items.rescale(item as usize, |length| length.min(1.0));
        });
    }

    fn gradients(&mut self, windows: &[Window], negatives: &Negatives, tasks: usize) -> f32 {
        self.item_slots.reset(self.model.item_count());
        let mut offsets = negatives.draw(&mut self.item_slots, &mut self.random);
        self.gather_items(windows, tasks);
        offsets.iter_mut().zip(&self.touched.biases).for_each(|(offset, bias)| *offset += bias);
        // Rows of logits go faster as whole cache lines, so some of the next slots join them, masked.
        offsets.resize(offsets.len().next_multiple_of(LINE).min(self.touched.len()), f32::NEG_INFINITY);
        let mut period_lifts = Vec::new();
        for Period { lifts, .. } in self.trend.iter().flat_map(|trend| &trend.periods) {
            period_lifts.extend(self.item_slots.ids()[..offsets.len()].iter().map(|&item| lifts[item as usize]));
        }
        let shared = Shared {
            network: &self.model.network,
            weights: &self.model.weights,
            slots: &self.item_slots,
            items: &self.touched,
            offsets: &offsets,
            trend: self.trend.as_deref(),
            period_lifts: &period_lifts,
            mask_seen: self.model.masks_seen,
            total_weight: windows.iter().flat_map(|window| window.targets().map(|at| window.steps[at].weight)).sum(),
        };
        let dropout = Dropout { rate: self.recipe.dropout, key: self.random.random() };
        let shares = deal(windows, tasks);
        self.shards.resize_with(tasks.max(self.shards.len()), Shard::default);
        let shards = &mut self.shards[..tasks];
        in_parallel(shards.iter_mut().enumerate().collect(), |(at, shard)| {
            shard.run(&shared, &shares[at], dropout.fork(at));
        });
        add_up(shards);
        self.scatter_to_features();
        self.shards[0].loss
    }

    /// Gives a slot to each item that the windows touch, and copies every slot's row, with its features.
    fn gather_items(&mut self, windows: &[Window], tasks: usize) {
        let reach = if self.model.network.recall.is_some() { repeat::REACH } else { 0 };
        let first = |window: &Window| window.start.min(window.first_target.saturating_sub(reach));
        for step in windows.iter().flat_map(|window| &window.steps[first(window)..]) {
            self.item_slots.insert(step.item.0);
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

/// Shares windows out so that each of `hands` has about as many rows, longest first.
fn deal<'a>(windows: &[Window<'a>], hands: usize) -> Vec<Vec<Window<'a>>> {
    let mut windows = windows.to_vec();
    windows.sort_by_key(|window| Reverse(window.rows()));
    let (mut shares, mut rows) = (vec![Vec::new(); hands], vec![0; hands]);
    for window in windows {
        let lightest = (0..hands).min_by_key(|&hand| rows[hand]).unwrap_or(0);
        rows[lightest] += window.rows();
        shares[lightest].push(window);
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
