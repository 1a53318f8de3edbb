//! The snapshot that serves.

use std::borrow::Cow;
use std::cell::RefCell;
use std::cmp::Reverse;
use std::sync::Arc;

use forage_data::{Item, Step};
use forage_math::Aligned;
use rand::SeedableRng;
use rayon::prelude::*;

use crate::layers::{Dropout, HeadTrace};
use crate::metadata::Metadata;
use crate::network::{Network, Pass};
use crate::options::MAX_WIDTH;
use crate::pack::{self, Pack};
use crate::repeat::{self, Recalled};
use crate::table::Table;
use crate::{Encoder, Random, TrainOptions, recurrent};

/// The width of the REN paper's models.
const UNTRAINED_WIDTH: usize = 32;
const UNTRAINED_DEVIATION: f32 = 0.1;
/// How many histories one thread takes at a time.
const HISTORIES_PER_TASK: usize = 128;

thread_local! {
    pub(crate) static BUFFERS: RefCell<(Pass, HeadTrace)> = RefCell::default();
    static RECALLED: RefCell<Recalled> = RefCell::default();
}

/// An encoder's weights and a vector for each item. Item k's logit is `state · item_vectors[k] + item_biases[k]`,
/// plus its [repeat bias](Self::repeat_biases) if it is in the history.
#[derive(Clone, Debug)]
pub struct Model {
    pub(crate) network: Arc<Network>,
    pub(crate) weights: Aligned,
    pub(crate) items: Table,
    pub(crate) metadata: Arc<Metadata>,
    /// Set while nothing is known about items, so that each new one starts from a random vector of its own.
    pub(crate) scatter_seed: Option<u64>,
    pub(crate) masks_seen: bool,
}

impl Model {
    /// A model with random weights, for a [`Tuner`](crate::Tuner) to start from. Its default width is 32.
    pub fn untrained(items: &[Item], options: &TrainOptions) -> Self {
        let width = options.width.unwrap_or(UNTRAINED_WIDTH).clamp(2, MAX_WIDTH);
        let network = Network::new(options.encoder.unwrap_or_default(), width, false);
        let mut random = Random::seed_from_u64(options.seed);
        let mut model = Self {
            weights: network.layout.initial_weights(&mut random),
            network: Arc::new(network),
            items: Table::zeros(0, width),
            metadata: Arc::new(Metadata::random(items, width, UNTRAINED_DEVIATION, &mut random)),
            scatter_seed: Some(options.seed),
            masks_seen: false,
        };
        model.add_items(items);
        model
    }

    pub fn encoder(&self) -> Encoder {
        self.network.encoder
    }

    pub fn width(&self) -> usize {
        self.network.width
    }

    pub fn item_count(&self) -> usize {
        self.items.len()
    }

    /// How many of a history's last steps the encoder reads at most.
    pub fn context(&self) -> usize {
        self.network.context()
    }

    /// Whether training left each user's earlier items out of their softmax. If so, those items' logits mean little.
    pub fn masks_seen(&self) -> bool {
        self.masks_seen
    }

    /// A row of `width` values for each item, with its metadata mixed in. The encoder reads the same vectors.
    pub fn item_vectors(&self) -> &[f32] {
        &self.items.vectors
    }

    pub fn item_biases(&self) -> &[f32] {
        &self.items.biases
    }

    /// The state θ after a history, which may be empty. Steps on items that the model lacks are passed over.
    pub fn state(&self, history: &[Step]) -> Vec<f32> {
        self.states_here(&[history])
    }

    /// The states of many histories, end to end, computed on the current rayon pool.
    pub fn states(&self, histories: &[&[Step]]) -> Vec<f32> {
        histories.par_chunks(HISTORIES_PER_TASK).flat_map_iter(|histories| self.states_here(histories)).collect()
    }

    /// What to add to the logits of the items among a history's last 200 steps, since people come back to things.
    /// It is empty unless they did so in the log that the model was trained on.
    pub fn repeat_biases(&self, history: &[Step]) -> Vec<(u32, f32)> {
        let Some(recall) = &self.network.recall else { return Vec::new() };
        let steps = self.known_steps(history, repeat::REACH);
        RECALLED.with_borrow_mut(|recalled| {
            recalled.clear();
            recalled.list(&steps).map(|(step, cues)| (step.item.0, recall.lift(&self.weights, cues))).collect()
        })
    }

    /// Every item's logit in a state, without [`repeat_biases`](Self::repeat_biases).
    pub fn logits(&self, state: &[f32]) -> Vec<f32> {
        let mut logits = vec![0.0; self.item_count()];
        forage_math::gemv(&mut logits, self.item_vectors(), state);
        forage_math::axpy(&mut logits, 1.0, self.item_biases());
        logits
    }

    /// Makes room for this many more items, so that adding them moves none of the others.
    pub fn reserve(&mut self, items: usize) {
        self.items.vectors.reserve(items * self.items.width);
        self.items.biases.reserve_exact(items);
    }

    /// Appends a row for each item, from its metadata.
    pub fn add_items(&mut self, items: &[Item]) {
        for item in items {
            let row = self.item_count();
            match self.scatter_seed {
                Some(seed) => {
                    let mut random = Random::seed_from_u64(seed.rotate_left(32) ^ !(row as u64));
                    self.items.append(&Table::random(1, self.width(), UNTRAINED_DEVIATION, &mut random));
                }
                None => self.items.resize(row + 1),
            }
            self.metadata.add_to(&mut self.items, row, &item.fields);
            if self.scatter_seed.is_some() {
                self.items.rescale(row, |_| 1.0);
            }
        }
    }

    /// The last `count` steps that are on items of this model.
    pub(crate) fn known_steps<'a>(&self, history: &'a [Step], count: usize) -> Cow<'a, [Step]> {
        let is_known = |step: &Step| step.item.index() < self.item_count();
        let last = &history[history.len().saturating_sub(count)..];
        if last.iter().all(is_known) {
            return Cow::Borrowed(last);
        }
        let mut known: Vec<Step> = history.iter().rev().copied().filter(is_known).take(count).collect();
        known.reverse();
        Cow::Owned(known)
    }

    /// The steps that a state comes from.
    pub(crate) fn steps_to_read<'a>(&self, history: &'a [Step]) -> Cow<'a, [Step]> {
        let last = self.known_steps(history, self.context());
        let start = if self.encoder() == Encoder::Tcn { 0 } else { recurrent::start(&last, self.context()) };
        match last {
            Cow::Borrowed(last) => Cow::Borrowed(&last[start..]),
            Cow::Owned(last) => Cow::Owned(last[start..].to_vec()),
        }
    }

    /// [`states`](Self::states), computed on this thread.
    pub fn states_here(&self, histories: &[&[Step]]) -> Vec<f32> {
        let width = self.width();
        let mut states = vec![0.0; histories.len() * width];
        let mut read: Vec<_> = histories.iter().map(|history| self.steps_to_read(history)).enumerate().collect();
        read.sort_by_key(|(_, steps)| Reverse(steps.len()));
        BUFFERS.with_borrow_mut(|(pass, head)| {
            for run in pack::runs(&read, Pack::ROWS, |(_, steps)| pack::rows(steps)) {
                let histories: Vec<&[Step]> = run.iter().map(|(_, steps)| &**steps).collect();
                self.network.pack(&histories, |item| item.0, pass);
                histories.iter().enumerate().for_each(|(at, steps)| pass.pack.want(at, steps.len()));
                self.network.forward(&self.weights, &self.items, Dropout::NONE, pass);
                self.network.head.forward(&self.weights, &mut pass.y, Dropout::NONE, head);
                for ((at, _), state) in run.iter().zip(pass.y.chunks_exact(width)) {
                    states[at * width..][..width].copy_from_slice(state);
                }
            }
        });
        states
    }
}
