//! The snapshot that serves.

use std::borrow::Cow;
use std::cell::RefCell;
use std::cmp::Reverse;
use std::sync::Arc;

use forage_data::{Fields, Item, ItemId, Step};
use forage_math::Aligned;
use rand::SeedableRng;
use rayon::prelude::*;

use crate::counting::Fallback;
use crate::layers::{Dropout, HeadTrace};
use crate::metadata::Metadata;
use crate::network::{Network, Pass};
use crate::options::MAX_WIDTH;
use crate::pack::{self, Pack};
use crate::profile::Profile;
use crate::repeat::RepeatForm;
use crate::table::Table;
use crate::timeline::Timeline;
use crate::transitions::Transitions;
use crate::{Encoder, Moment, Random, TrainOptions, VisitQuery};

/// The width of the REN paper's models.
const UNTRAINED_WIDTH: usize = 32;
const UNTRAINED_DEVIATION: f32 = 0.1;
/// How many histories one thread takes at a time.
const HISTORIES_PER_TASK: usize = 128;

thread_local! {
    pub(crate) static BUFFERS: RefCell<(Pass, HeadTrace)> = RefCell::default();
}

/// An encoder's weights and a vector for each item. Item k's logit is `state · item_vectors[k] + item_biases[k]`,
/// plus a [further bias](Self::repeat_biases) if it is in the history or often follows its end.
#[derive(Clone, Debug)]
pub struct Model {
    pub(crate) network: Arc<Network>,
    pub(crate) weights: Aligned,
    pub(crate) items: Table,
    pub(crate) metadata: Arc<Metadata>,
    /// Set while nothing is known about items, so that each new one starts from a random vector of its own.
    pub(crate) scatter_seed: Option<u64>,
    pub(crate) masks_seen: bool,
    pub(crate) profiles: Vec<Profile>,
    pub(crate) fallback: Fallback,
    /// What the state for a new visit is multiplied by. A network is surer of what its training users will want than
    /// later visits bear out, so validation may choose less than 1.
    pub(crate) new_visit_scale: f32,
    pub(crate) transitions: Arc<Transitions>,
}

/// A history, and what is asked after it.
#[derive(Clone, Copy, Debug)]
pub struct Prompt<'a> {
    /// Oldest first.
    pub history: &'a [Step],
    /// From [`Model::query`].
    pub query: VisitQuery,
}

impl Model {
    /// No model reads more than this many of a history's last steps.
    pub const HISTORY_STEPS: usize = 4096;

    /// A model with random weights, for a [`Tuner`](crate::Tuner) to start from. Its default width is 32.
    pub fn untrained(items: &[Item], options: &TrainOptions) -> Self {
        let width = options.width.unwrap_or(UNTRAINED_WIDTH).clamp(2, MAX_WIDTH);
        let network = Network::new(options.encoder.unwrap_or_default(), width, RepeatForm::None, Timeline::default());
        let mut random = Random::seed_from_u64(options.seed);
        let mut model = Self {
            weights: network.layout.initial_weights(&mut random),
            network: Arc::new(network),
            items: Table::zeros(0, width),
            metadata: Arc::new(Metadata::random(items, width, UNTRAINED_DEVIATION, &mut random)),
            scatter_seed: Some(options.seed),
            masks_seen: false,
            profiles: Vec::new(),
            fallback: Fallback::default(),
            new_visit_scale: 1.0,
            transitions: Arc::default(),
        };
        model.add_items(items);
        model
    }

    /// How it reads a history.
    pub fn encoder(&self) -> Encoder {
        self.network.encoder
    }

    /// The length of a state, and of an item's vector.
    pub fn width(&self) -> usize {
        self.network.width
    }

    /// How many items it has a row for.
    pub fn item_count(&self) -> usize {
        self.items.len()
    }

    /// How many of a history's last sets the encoder reads at most. An event that is in no order is a set by itself.
    pub fn context(&self) -> usize {
        self.network.context()
    }

    /// Whether it comes from [`train`](crate::train), and not from random weights.
    pub fn is_trained(&self) -> bool {
        self.scatter_seed.is_none()
    }

    /// Whether training left each user's earlier items out of their softmax. If so, those items' logits mean little.
    pub fn masks_seen(&self) -> bool {
        self.masks_seen
    }

    /// A row of `width` values for each item, with its metadata mixed in. The encoder reads the same vectors.
    pub fn item_vectors(&self) -> &[f32] {
        &self.items.vectors
    }

    /// The part of each item's logit that is the same for everybody.
    pub fn item_biases(&self) -> &[f32] {
        &self.items.biases
    }

    /// What a request at `moment` asks about a user with this history: the rest of their visit, or a new one.
    pub fn query(&self, history: &[Step], moment: Moment) -> VisitQuery {
        self.network.timeline.query(history.last(), moment)
    }

    /// Whether it reads two neighbouring steps as one, as it does the lines of an order.
    pub fn reads_together(&self, first: &Step, second: &Step) -> bool {
        self.network.timeline.same_set(first, second)
    }

    /// A history with its [`query`](Self::query).
    pub fn prompt<'a>(&self, history: &'a [Step], moment: Moment) -> Prompt<'a> {
        Prompt { history, query: self.query(history, moment) }
    }

    /// The state θ after a history, which may be empty. Steps on items that the model lacks are passed over.
    pub fn state(&self, history: &[Step], query: VisitQuery) -> Vec<f32> {
        self.states_here(&[Prompt { history, query }])
    }

    /// The states of many histories, each with its query, end to end. They are computed on the current rayon pool.
    pub fn states(&self, prompts: &[Prompt]) -> Vec<f32> {
        prompts.par_chunks(HISTORIES_PER_TASK).flat_map_iter(|prompts| self.states_here(prompts)).collect()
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
        self.profiles.reserve_exact(items);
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
            self.metadata.add_intercept(&mut self.items, row);
            self.profiles.push(Profile { awaits_fields: 1.0, ..Profile::NEW });
            self.describe_item(ItemId(row as u32), &item.fields);
            if self.scatter_seed.is_some() {
                self.items.rescale(row, |_| 1.0);
            }
        }
    }

    /// Whether an item has had no fields so far that mean anything to the model.
    pub fn awaits_fields(&self, item: ItemId) -> bool {
        self.profiles.get(item.index()).is_some_and(|profile| profile.awaits_fields > 0.0)
    }

    /// Moves an item that [awaits its fields](Self::awaits_fields) to where they place it, and says whether it moved.
    ///
    /// What its events have taught is kept, and the more of them training saw, the less it moves. Only the first fields
    /// that the model understands count, so this may be called again with the same ones.
    pub fn describe_item(&mut self, item: ItemId, fields: &Fields) -> bool {
        let share = self.profiles.get(item.index()).map_or(0.0, |profile| profile.awaits_fields);
        let has_moved = share > 0.0 && self.metadata.add_fields(&mut self.items, item.index(), fields, share);
        if has_moved {
            self.profiles[item.index()].awaits_fields = 0.0;
        }
        has_moved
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

    /// [`states`](Self::states), computed on this thread.
    pub fn states_here(&self, prompts: &[Prompt]) -> Vec<f32> {
        let width = self.width();
        let mut states = vec![0.0; prompts.len() * width];
        let mut readings: Vec<_> = prompts.iter().map(|prompt| self.reading(prompt.history)).enumerate().collect();
        readings.sort_by_key(|(_, reading)| Reverse(reading.rows()));
        BUFFERS.with_borrow_mut(|(pass, head)| {
            for run in pack::runs(&readings, Pack::ROWS, |(_, reading)| reading.rows()) {
                self.network.pack(&Vec::from_iter(run.iter().map(|(_, reading)| reading)), |item| item.0, pass);
                for (place, (at, reading)) in run.iter().enumerate() {
                    pass.pack.want(place, reading.ends.len(), prompts[*at].query);
                }
                self.encode(pass, head);
                for ((at, _), state) in run.iter().zip(pass.y.chunks_exact(width)) {
                    states[at * width..][..width].copy_from_slice(state);
                }
            }
        });
        states
    }

    /// Computes the wanted states of a pass, into `pass.y`.
    pub(crate) fn encode(&self, pass: &mut Pass, head: &mut HeadTrace) {
        self.network.forward(&self.weights, &self.items, Dropout::NONE, pass);
        self.network.head.forward(&self.weights, &mut pass.y, Dropout::NONE, head);
        for (state, &query) in pass.y.chunks_exact_mut(self.width()).zip(&pass.pack.queries) {
            let of_visit = if query.is_new_visit() { self.new_visit_scale } else { 1.0 };
            let scale =
                if self.serves_by_counting(query) { 0.0 } else { of_visit * self.transitions.weights(query).state };
            state.iter_mut().for_each(|value| *value *= scale);
        }
    }
}
