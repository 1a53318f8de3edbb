//! One thread's share of a step: forward, loss and backward.

use forage_data::{ItemId, Step};
use forage_math::{Aligned, vectorized};
use rand::{RngExt, SeedableRng};

use super::lesson::{Lesson, Question};
use super::loss::{Loss, Target};
use super::rivals::Rivals;
use super::slots::Slots;
use crate::layers::{Dropout, HeadTrace, PerceptronTrace, TILE};
use crate::network::{Network, Pass};
use crate::pack::{self, Pack};
use crate::profile::Profile;
use crate::repeat::{Evidence, Habit, RepeatBias, Shares, take_logs};
use crate::table::Table;
use crate::trend::{Period, Trend};
use crate::{Model, Random};

/// How far before a window a user's items are masked. Without a limit, a long history would cost its length squared.
const SEEN_REACH: usize = 1000;
/// The items of a user's last steps, up to this many, are in every softmax...
const CERTAIN_STEPS: usize = 32;
/// ...and of their other items, about this many for each answer are drawn to stand for them all.
const DRAWN_PER_ANSWER: usize = 32;

/// What every shard of a step reads.
pub(super) struct Shared<'a> {
    pub network: &'a Network,
    pub weights: &'a [f32],
    pub slots: &'a Slots,
    /// The items that the step touches, by slot, starting with the negatives.
    pub items: &'a Table,
    /// Each negative's bias plus its sampling correction.
    pub offsets: &'a [f32],
    pub trend: Option<&'a Trend>,
    /// For each of the trend's periods, each negative's trend bias.
    pub period_biases: &'a [f32],
    /// For each fold of users, every item's habit among the other users. Without folds, `profiles` has the habits.
    pub fold_habits: &'a [Vec<Habit>],
    pub profiles: &'a [Profile],
    pub rivals: &'a Rivals,
    pub mask_seen: bool,
    pub total_weight: f32,
}

#[derive(Debug, Default)]
pub(super) struct Shard {
    pub loss: f32,
    pub d_weights: Aligned,
    /// By slot.
    pub d_items: Table,
    pass: Pass,
    head: HeadTrace,
    softmax: Loss,
    /// The offsets, with the current user's items masked: they are either barred or among the exact items.
    unseen: Vec<f32>,
    /// For each slot, the number of the last lesson whose user had met its item. Lessons are counted from 1.
    met_in: Vec<u32>,
    lesson: u32,
    evidence: Evidence,
    repeats: RepeatInputs,
}

/// The repeat network's inputs, for those of the softmaxes' exact items that their users have met.
#[derive(Debug, Default)]
struct RepeatInputs {
    features: Aligned,
    /// Where each row belongs among the exact items.
    places: Vec<usize>,
    /// The network's outputs, and then their gradients.
    biases: Vec<f32>,
    trace: PerceptronTrace,
}

impl Shard {
    /// Computes the loss and gradients of `lessons`, which must be sorted longest first.
    pub fn run(&mut self, shared: &Shared, lessons: &[&Lesson], dropout: Dropout) {
        (self.loss, self.lesson) = (0.0, 0);
        self.met_in.clear();
        self.met_in.resize(shared.items.len(), 0);
        self.d_weights.reset(shared.weights.len());
        self.d_items.reset(shared.items.len(), shared.items.width);
        for (at, run) in pack::runs(lessons, Pack::ROWS, |lesson| lesson.reading.rows()).enumerate() {
            self.run_pack(shared, run, dropout.fork(at));
        }
    }

    fn run_pack(&mut self, shared: &Shared, lessons: &[&Lesson], dropout: Dropout) {
        let &Shared { network, weights, slots, items, .. } = shared;
        let readings: Vec<_> = lessons.iter().map(|lesson| &lesson.reading).collect();
        network.pack(&readings, |item| slots.of(item.0) as u32, &mut self.pass);
        let mut questions = Vec::new();
        for (at, &lesson) in lessons.iter().enumerate() {
            for (number, question) in lesson.questions.iter().enumerate() {
                self.pass.pack.want(at, question.sets, question.query);
                questions.push((lesson, number));
            }
        }
        network.forward(weights, items, dropout.fork(0), &mut self.pass);

        let mut random = Random::seed_from_u64(dropout.key.into());
        let mut y = std::mem::take(&mut self.pass.y);
        for (at, (y, questions)) in y.chunks_mut(TILE * network.width).zip(questions.chunks(TILE)).enumerate() {
            self.softmax.clear();
            self.repeats.features.reuse(0);
            self.repeats.places.clear();
            for &(lesson, number) in questions {
                self.read_up_to(shared, lesson, number);
                vectorized!(self.add_softmax(shared, lesson, &lesson.questions[number], &mut random));
            }
            let dropout = dropout.fork(1 + at);
            network.head.forward(weights, y, dropout, &mut self.head);
            self.repeats.forward(shared, &mut self.softmax.exact_biases);
            self.loss += self.softmax.backward(y, items, &mut self.d_items);
            self.repeats.backward(shared, &self.softmax.exact_biases, &mut self.d_weights);
            network.head.backward(weights, &mut self.d_weights, y, dropout, &mut self.head);
        }
        self.pass.y = y;
        network.backward(weights, &mut self.d_weights, &mut self.d_items, dropout.fork(0), &mut self.pass);
    }

    /// Takes in the user's steps before a lesson's question. Questions must come in order.
    fn read_up_to(&mut self, shared: &Shared, lesson: &Lesson, number: usize) {
        let (window, network) = (&lesson.window, shared.network);
        let has_evidence = matches!(network.repeat, RepeatBias::Network(_));
        let mut read = |steps: &[Step], is_first: bool| {
            if is_first {
                self.lesson += 1;
                shared.offsets.clone_into(&mut self.unseen);
                self.evidence.of(&network.timeline, &[]);
            }
            if has_evidence {
                self.evidence.extend(&network.timeline, steps);
            }
            if has_evidence || shared.mask_seen {
                for slot in steps.iter().map(|step| shared.slots.of(step.item.0)) {
                    mask(&mut self.unseen, slot);
                    self.met_in.get_mut(slot).into_iter().for_each(|met_in| *met_in = self.lesson);
                }
            }
        };
        if number == 0 {
            let reach = if has_evidence { Model::HISTORY_STEPS } else { SEEN_REACH };
            read(&window.history.steps[window.start.saturating_sub(reach)..window.start], true);
        }
        let steps_before = |number: usize| lesson.reading.steps_in(lesson.questions[number].sets);
        read(&lesson.reading.steps[number.checked_sub(1).map_or(0, steps_before)..steps_before(number)], false);
    }

    #[inline(always)]
    fn add_softmax(&mut self, shared: &Shared, lesson: &Lesson, question: &Question, random: &mut Random) {
        let (history, evidence, repeats) = (&lesson.window.history, &self.evidence, &mut self.repeats);
        let position = lesson.window.start + lesson.reading.steps_in(question.sets);
        let Loss { logits, targets, exact_slots, exact_biases, exact_weights, exact_shares, .. } = &mut self.softmax;
        let (row, first) = (logits.len(), exact_slots.len());
        logits.extend_from_slice(&self.unseen);
        let logits = &mut logits[row..];
        let period: Option<&Period> = shared.trend.and_then(|trend| {
            let at = usize::from(history.periods[position]);
            let period = trend.periods.get(at)?;
            forage_math::axpy(logits, 1.0, &shared.period_biases[at * logits.len()..][..logits.len()]);
            Some(period)
        });

        let user = evidence.user(question.query);
        let mut add_exact = |item: ItemId, place: Option<usize>, weight: f32, bias: f32| {
            let (slot, met) = (shared.slots.of(item.0), place.map(|place| &evidence.items()[place]));
            let trend_bias = period.map_or(0.0, |period| {
                // The user's own like in this period must not give itself away.
                let is_counted = weight > 0.0
                    || met.is_some_and(|met| {
                        history.periods[position - evidence.steps_since(met)] == history.periods[position]
                    });
                if is_counted { period.others_biases[item.index()] } else { period.biases[item.index()] }
            });
            if let Some(met) = met {
                let habits = shared.fold_habits.get(history.fold);
                let habit = habits.map_or_else(|| shared.profiles[item.index()].habit, |habits| habits[item.index()]);
                repeats.features.extend_from_slice(&evidence.features(met, habit, &user));
                repeats.places.push(exact_slots.len());
            }
            mask(logits, slot);
            exact_slots.push(slot as u32);
            let shares = if met.is_some() { Shares::of_repeat(question.query) } else { Shares::WHOLE };
            exact_shares.push(shares);
            exact_biases.push(shares.popularity * trend_bias + bias);
            exact_weights.push(weight / shared.total_weight);
        };

        let answers = &lesson.answers[question.answers.clone()];
        let is_answer = |item: ItemId| answers.binary_search_by_key(&item, |answer| answer.item).is_ok();
        let fixed_biases = match &shared.network.repeat {
            RepeatBias::Format1(table) => table.biases(shared.weights, &history.steps[..position]),
            _ => Vec::new(),
        };
        for answer in answers {
            let fixed = fixed_biases.iter().find(|(item, _)| *item == answer.item.0).map_or(0.0, |&(_, bias)| bias);
            add_exact(answer.item, evidence.place_of(answer.item), answer.weight, fixed);
        }
        for &(item, bias) in fixed_biases.iter().filter(|&&(item, _)| !is_answer(ItemId(item))) {
            add_exact(ItemId(item), None, 0.0, bias);
        }
        for rival in shared.rivals.after(&lesson.reading.steps[..position - lesson.window.start]) {
            if self.met_in[shared.slots.of(rival.0)] != self.lesson && !is_answer(rival) {
                add_exact(rival, None, 0.0, 0.0);
            }
        }
        // A long history has too many items to score for every question. Those of its last steps are likely next and
        // are all taken. Of the others, every `stride`-th stands for that many.
        let (met, visited) = (evidence.items(), evidence.visited());
        let stride = met.len().div_ceil(DRAWN_PER_ANSWER * (1 + answers.len())).max(1);
        let first_certain = if stride == 1 { visited.len() } else { visited.len().saturating_sub(CERTAIN_STEPS) };
        for (at, &place) in visited.iter().enumerate().skip(first_certain) {
            let item = &met[place as usize];
            if item.position == at && !is_answer(item.id) {
                add_exact(item.id, Some(place as usize), 0.0, 0.0);
            }
        }
        let correction = (stride as f32).ln();
        for (place, item) in met.iter().enumerate().skip(random.random_range(0..stride)).step_by(stride) {
            if item.position < first_certain && !is_answer(item.id) {
                add_exact(item.id, Some(place), 0.0, correction);
            }
        }
        targets.push(Target { exact: first..exact_slots.len(), answers: answers.len() });
    }
}

impl RepeatInputs {
    /// Adds the repeat biases to those of the exact items.
    fn forward(&mut self, shared: &Shared, exact_biases: &mut [f32]) {
        let RepeatBias::Network(network) = &shared.network.repeat else { return };
        take_logs(&mut self.features);
        self.biases.resize(self.places.len(), 0.0);
        network.forward(shared.weights, &self.features, &mut self.biases, &mut self.trace);
        self.places.iter().zip(&self.biases).for_each(|(&place, bias)| exact_biases[place] += bias);
    }

    fn backward(&mut self, shared: &Shared, d_exact: &[f32], gradients: &mut [f32]) {
        let RepeatBias::Network(network) = &shared.network.repeat else { return };
        self.places.iter().zip(&mut self.biases).for_each(|(&place, slope)| *slope = d_exact[place]);
        network.backward(shared.weights, gradients, &self.features, &self.biases, &mut self.trace);
    }
}

/// Leaves a slot out of a row of logits, if it is among the negatives.
#[inline(always)]
fn mask(logits: &mut [f32], slot: usize) {
    if let Some(logit) = logits.get_mut(slot) {
        *logit = f32::NEG_INFINITY;
    }
}
