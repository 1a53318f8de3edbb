//! Choosing what to hold out of a history, and scoring a model on it.
//!
//! Training's validation, the check before a new model is put into service, and `forage evaluate` all choose here.

use std::borrow::Cow;
use std::hash::BuildHasher;

use foldhash::HashSet;
use foldhash::quality::FixedState;
use forage_data::{ItemId, Step};
use forage_math::{Mat, matmul_bias};

use crate::timeline::{same_set, visits};
use crate::{Model, Moment, Prompt, Rank};

/// A case has at most this many targets, which bounds what an endless visit costs.
const MOST_TARGETS: usize = 256;

/// Whether a history shows a taste, which takes events on two different items.
///
/// A bot or monitor that keeps no cookies makes a new history with every click, in any number. So one that is not
/// established is learned from only within limits, and never used to judge a model.
pub fn is_established(history: &[Step]) -> bool {
    history.iter().any(|step| step.item != history[0].item)
}

/// Puts the steps of each set in an arbitrary order that does not depend on the one that they came in.
pub fn scramble_sets(history: &mut [Step]) {
    history.chunk_by_mut(same_set).filter(|set| set.len() > 1).for_each(|set| set.sort_by_cached_key(place_in_set));
}

fn place_in_set(step: &Step) -> u64 {
    FixedState::default().hash_one((step.item, step.session, step.time, step.kind))
}

/// Likes to predict, and all that their user did before them.
#[derive(Clone, Debug)]
pub struct Case<'a> {
    /// What the model is given.
    pub history: Cow<'a, [Step]>,
    /// When it is asked.
    pub moment: Moment,
    /// The items to predict, each once. There is at least one.
    pub targets: Vec<ItemId>,
    /// How many of the user's first steps a model may be trained on without seeing a target.
    pub cut: usize,
}

impl<'a> Case<'a> {
    /// The case of predicting the likes among `steps[cut..end]`, if there are any.
    ///
    /// Unless `repeats` are allowed, an item that the user had met is no target, since it cannot be recommended.
    pub fn new(steps: &'a [Step], cut: usize, end: usize, repeats: bool) -> Option<Self> {
        let history = &steps[..cut];
        let mut taken: HashSet<ItemId> = history.iter().filter(|_| !repeats).map(|step| step.item).collect();
        let likes = steps[cut..end].iter().filter(|step| step.is_like()).map(|step| step.item);
        let targets: Vec<ItemId> = likes.filter(|&item| taken.insert(item)).take(MOST_TARGETS).collect();
        (!targets.is_empty()).then(|| Self { history: history.into(), moment: (&steps[cut]).into(), targets, cut })
    }

    /// The case of a history's last like as the steps stand, if it follows another step.
    pub fn last_in_order(steps: &'a [Step], repeats: bool) -> Option<Self> {
        let last = steps.iter().rposition(Step::is_like).filter(|&last| last > 0)?;
        Self::new(steps, last, last + 1, repeats)
    }

    /// The same, except that any like of the last set may count as the last, whatever order its lines came in.
    pub fn last_like(steps: &'a [Step], repeats: bool) -> Option<Self> {
        let last = steps.iter().rposition(Step::is_like).filter(|&last| last > 0)?;
        let cut = last - steps[..last].iter().rev().take_while(|step| same_set(step, &steps[last])).count();
        if cut == last {
            return Self::last_in_order(steps, repeats);
        }
        let mut scrambled = steps[..=last].to_vec();
        scramble_sets(&mut scrambled[cut..]);
        let Case { moment, targets, .. } = Case::new(&scrambled, last, last + 1, repeats)?;
        scrambled.pop();
        Some(Self { history: scrambled.into(), moment, targets, cut })
    }

    /// The case of a history's last visit with a like, if that is not its first visit.
    pub fn last_visit(steps: &'a [Step], repeats: bool) -> Option<Self> {
        let steps = &steps[..=steps.iter().rposition(Step::is_like)?];
        let cut = steps.len() - visits(steps).next_back()?.len();
        Self::new(steps, cut, steps.len(), repeats).filter(|_| cut > 0)
    }

    /// Where each target stands among `scores`, which has a value for every item.
    pub fn ranks(&self, scores: &mut [f32], repeats: bool) -> Vec<Rank> {
        if !repeats {
            self.bar_seen(scores);
        }
        self.targets.iter().map(|target| Rank::among(scores, target.index())).collect()
    }

    pub(crate) fn bar_seen(&self, scores: &mut [f32]) {
        for step in self.history.iter() {
            scores.get_mut(step.item.index()).into_iter().for_each(|score| *score = f32::NEG_INFINITY);
        }
    }
}

impl Model {
    /// Calls `judge` with each case's number and every item's logit for it, on this thread.
    pub fn for_each_case(&self, cases: &[Case], mut judge: impl FnMut(usize, &mut [f32])) {
        /// The most logits that are held at once.
        const MOST_LOGITS: usize = 1 << 22;
        let (width, items) = (self.width(), self.item_count().max(1));
        let batch = (MOST_LOGITS / items).clamp(8, 64);
        let mut logits = Vec::new();
        for (first, cases) in (0..).step_by(batch).zip(cases.chunks(batch)) {
            let prompts: Vec<_> = cases.iter().map(|case| self.prompt(&case.history, case.moment)).collect();
            logits.resize(cases.len() * self.item_count(), 0.0);
            let (states, vectors) = (self.states_here(&prompts), Mat::new(self.item_vectors(), width));
            matmul_bias(&mut logits, Mat::new(&states, width), vectors.t(), self.item_biases());
            for (at, (&Prompt { history, query }, logits)) in
                prompts.iter().zip(logits.chunks_exact_mut(items)).enumerate()
            {
                let biases = self.repeat_biases(history, query, &states[at * width..][..width]);
                biases.into_iter().for_each(|(item, bias)| logits[item as usize] += bias);
                judge(first + at, logits);
            }
        }
    }
}
