//! The repeat bias: what having met an item before adds to its logit.
//!
//! A state is too narrow to list the items of a history, yet where people come back to things those are the likeliest
//! next. So a small network scores each of them from what counting would look at: how often and how lately the user
//! had it, how readily other people buy it again, and what kind of shopper the user is. It is learned inside the same
//! softmax as the encoder, which is thereby left to learn what counting cannot.

mod evidence;
pub(crate) mod format1;
mod habits;
mod share;

use std::cell::RefCell;

use forage_data::Step;
use forage_math::Aligned;

use crate::layers::{Layout, Perceptron, PerceptronTrace};
use crate::transitions::Transitions;
use crate::{Model, VisitQuery};
pub(crate) use evidence::{Evidence, FEATURES, take_logs};
use format1::RepeatTable;
pub(crate) use habits::{Habit, HabitCounts};
pub use share::Repeats;

/// In a new visit, the logit of an item that the user has met keeps only this share of θ·μ...
///
/// Item vectors partly memorise who bought what in the log. Given full weight they would take over the work of the
/// counts, and do it worse on any later visit.
const TASTE_SHARE: f32 = 0.3;
/// ...and this share of the item's bias and trend, since what others buy says less of one who has bought it before.
const POPULARITY_SHARE: f32 = 0.6;

/// How much the two usual parts of an item's logit count.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Shares {
    pub taste: f32,
    pub popularity: f32,
}

impl Shares {
    pub const WHOLE: Self = Self { taste: 1.0, popularity: 1.0 };

    /// Those of an item that the repeat network scores.
    pub fn of_repeat(query: VisitQuery) -> Self {
        if query.is_new_visit() { Self { taste: TASTE_SHARE, popularity: POPULARITY_SHARE } } else { Self::WHOLE }
    }
}

thread_local! {
    static BUFFERS: RefCell<(Evidence, Aligned, PerceptronTrace)> = RefCell::default();
}

/// Which repeat bias a model has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RepeatForm {
    None,
    Network,
    Format1,
}

#[derive(Clone, Debug)]
pub(crate) enum RepeatBias {
    None,
    Network(Perceptron),
    Format1(RepeatTable),
}

impl RepeatBias {
    pub fn new(layout: &mut Layout, form: RepeatForm) -> Self {
        match form {
            RepeatForm::None => Self::None,
            RepeatForm::Network => Self::Network(Perceptron::new(layout, FEATURES, evidence::OPTIONAL_FEATURES)),
            RepeatForm::Format1 => Self::Format1(RepeatTable::new(layout)),
        }
    }

    /// How many of a history's last steps it reads.
    pub fn reach(&self) -> usize {
        match self {
            Self::None => 0,
            Self::Network(_) => Model::HISTORY_STEPS,
            Self::Format1(_) => format1::REACH,
        }
    }
}

impl Model {
    /// What to add to the logits of a few items, by ascending item. `state` is that of the same history and query.
    ///
    /// These are the items of the history, if the model was trained with repeats allowed, and those that others took
    /// near its last few, if that helped on validation. Where the model [serves by counting](Self::serves_by_counting),
    /// they are the history's and the best sellers.
    pub fn repeat_biases(&self, history: &[Step], query: VisitQuery, state: &[f32]) -> Vec<(u32, f32)> {
        let mut biases = self.own_biases(history, query, state);
        if !self.serves_by_counting(query) {
            let last = self.known_steps(history, Transitions::REACH);
            self.transitions.add(&self.network.timeline, &last, query, &mut biases);
        }
        biases
    }

    /// Those biases without the transitions'.
    fn own_biases(&self, history: &[Step], query: VisitQuery, state: &[f32]) -> Vec<(u32, f32)> {
        let steps = self.known_steps(history, self.network.repeat.reach());
        BUFFERS.with_borrow_mut(|(evidence, features, trace)| {
            let network = match &self.network.repeat {
                _ if self.serves_by_counting(query) => {
                    return self.counting_biases(evidence.of(&self.network.timeline, &steps));
                }
                RepeatBias::None => return Vec::new(),
                RepeatBias::Format1(table) => return table.biases(&self.weights, &steps),
                RepeatBias::Network(network) => network,
            };
            let evidence = evidence.of(&self.network.timeline, &steps);
            let (user, items) = (evidence.user(query), evidence.items());
            let rows = features.reuse(items.len() * FEATURES).as_chunks_mut().0;
            forage_math::vectorized!(for (row, item) in rows.iter_mut().zip(items) {
                *row = evidence.features(item, self.profiles[item.id.index()].habit, &user);
            });
            take_logs(features);
            let mut biases = vec![0.0; items.len()];
            network.forward(&self.weights, features, &mut biases, trace);
            if query.is_new_visit() {
                let Shares { taste, popularity } = Shares::of_repeat(query);
                forage_math::vectorized!(for (bias, item) in biases.iter_mut().zip(items) {
                    let product = forage_math::inline::dot(state, self.items.vector(item.id.index()));
                    *bias -= (1.0 - taste) * product + (1.0 - popularity) * self.items.biases[item.id.index()];
                });
            }
            let mut biases: Vec<(u32, f32)> = items.iter().map(|item| item.id.0).zip(biases).collect();
            biases.sort_unstable_by_key(|&(item, _)| item);
            biases
        })
    }
}
