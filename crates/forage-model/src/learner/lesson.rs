//! What a window teaches in one step of training: the rows that the encoder reads, and what it must predict after each.
//!
//! A set is one row, so the order of its lines cannot be learned. To teach what goes with a basket that is not yet
//! full, some sets are dealt at random into several rows, after each of which the rest of the set is predicted.

use std::ops::Range;

use forage_data::{ItemId, Step};
use rand::RngExt;
use rand::seq::SliceRandom;

use super::Window;
use crate::reading::Reading;
use crate::timeline::Timeline;
use crate::{Random, VisitQuery};

/// Once a visit's targets span this many steps, its later sets are left out.
const LONGEST_VISIT: usize = 64;
/// A set is dealt into at most this many rows.
const MOST_PARTS: usize = 3;
/// The chance that a new visit is asked about at some time before it begins, as it is for an e-mail.
const EARLY_CHANCE: f32 = 0.5;
/// A later set that would count for less than this is no target.
const LEAST_SHARE: f32 = 0.05;

/// The lookahead for a user without a history. Their very first event mostly shows where they landed, and a stranger's
/// slate is for all that they will want at the start.
const OPENING_LOOKAHEAD: f32 = 0.9;

/// How lessons are made.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Syllabus {
    /// The chance that a set is dealt into several rows.
    pub split_chance: f32,
    /// Within a visit, how much each later set counts beside the one before it. At 0 only the next is predicted.
    pub lookahead: f32,
}

impl Syllabus {
    pub fn new(lookahead: f32) -> Self {
        Self { split_chance: 0.5, lookahead }
    }
}

#[derive(Debug)]
pub(super) struct Lesson<'a> {
    pub window: Window<'a>,
    /// The window's steps from its start, with some sets in another order.
    pub reading: Reading<'a>,
    pub questions: Vec<Question>,
    pub answers: Vec<Answer>,
}

/// One softmax.
#[derive(Clone, Debug)]
pub(super) struct Question {
    /// How many of the reading's sets come before it.
    pub sets: usize,
    pub query: VisitQuery,
    /// Among the lesson's answers. Their items differ.
    pub answers: Range<usize>,
}

/// An item to predict.
#[derive(Clone, Copy, Debug)]
pub(super) struct Answer {
    pub item: ItemId,
    pub weight: f32,
}

impl<'a> Lesson<'a> {
    /// `None` if the window has nothing to predict.
    pub fn new(window: Window<'a>, timeline: &Timeline, syllabus: &Syllabus, random: &mut Random) -> Option<Self> {
        let Window { history, start, first_target, end } = window;
        let mut lesson = Self { window, reading: Reading::default(), questions: Vec::new(), answers: Vec::new() };
        if end == 0 {
            let first = timeline.sets(history.steps).next()?;
            let query = timeline.query(None, (&first[0]).into());
            lesson.ask(
                query,
                0..first.len(),
                first.len(),
                timeline,
                &Syllabus { lookahead: OPENING_LOOKAHEAD, ..*syllabus },
            );
            return lesson.finish(&[]);
        }
        // The positions of the steps, in the order that they are read.
        let mut order: Vec<usize> = (start..end).collect();
        let mut position = start;
        for set in
            [start..first_target, first_target..end].into_iter().flat_map(|part| timeline.sets(&history.steps[part]))
        {
            let (set_start, set_end) = (position, position + set.len());
            let is_target = set_start >= first_target;
            let mut parts = 1;
            if set.len() > 1 && is_target && random.random::<f32>() < syllabus.split_chance {
                order[set_start - start..set_end - start].shuffle(random);
                parts = random.random_range(2..=MOST_PARTS);
            }
            while position < set_end {
                if is_target && position > start {
                    let query = match position == set_start {
                        true => query_before(&history.steps[position - 1], &set[0], timeline, random),
                        false => VisitQuery::default(),
                    };
                    let rest = order[position - start..set_end - start].iter().copied();
                    lesson.ask(query, rest, set_end, timeline, syllabus);
                }
                parts -= 1;
                // Log-uniform, since a request most often comes with only an item or two in the basket.
                let left = set_end - position;
                position += if parts == 0 { left } else { (left as f32).powf(random.random()) as usize };
                lesson.reading.ends.push(position - start);
            }
        }
        lesson.finish(&order)
    }

    /// Asks, after the rows so far, for the steps at `next`, and then for the same visit's sets from `later` on.
    fn ask(
        &mut self,
        query: VisitQuery,
        next: impl Iterator<Item = usize>,
        later: usize,
        timeline: &Timeline,
        syllabus: &Syllabus,
    ) {
        let (history, first) = (self.window.history, self.answers.len());
        let answer =
            |at: usize, share: f32| Answer { item: history.steps[at].item, weight: share * history.weights[at] };
        self.answers.extend(next.map(|at| answer(at, 1.0)));
        let decay = if query.is_new_visit() { 1.0 } else { syllabus.lookahead };
        let mut share = 1.0;
        for at in later..history.steps.len() {
            let (before, step) = (&history.steps[at - 1], &history.steps[at]);
            if !timeline.same_set(before, step) || at == later {
                share *= decay;
                if share < LEAST_SHARE
                    || at - later >= LONGEST_VISIT
                    || timeline.query(Some(before), step.into()).is_new_visit()
                {
                    break;
                }
            } else if at - later >= 8 * LONGEST_VISIT {
                break;
            }
            self.answers.push(answer(at, share));
        }

        let mut answers = self.answers.split_off(first);
        answers.retain(|answer| answer.weight > 0.0);
        answers.sort_unstable_by(|a, b| a.item.cmp(&b.item).then(b.weight.total_cmp(&a.weight)));
        answers.dedup_by_key(|answer| answer.item);
        // A basket of a hundred counts as ten single likes, so that a few large ones do not drown all the others.
        // The lookahead of an opening counts as one.
        let (total, most) =
            answers.iter().fold((0.0, 0.0_f32), |(total, most), at| (total + at.weight, most.max(at.weight)));
        let scale = if self.window.end == 0 && !query.is_new_visit() { most / total } else { (most / total).sqrt() };
        self.answers.extend(answers.iter().map(|answer| Answer { weight: scale * answer.weight, ..*answer }));
        if !answers.is_empty() {
            self.questions.push(Question { sets: self.reading.ends.len(), query, answers: first..self.answers.len() });
        }
    }

    /// Leaves out the rows after the last question, which teach nothing.
    fn finish(mut self, order: &[usize]) -> Option<Self> {
        let sets = self.questions.last()?.sets;
        self.reading.ends.truncate(sets);
        self.reading.steps =
            order[..self.reading.steps_in(sets)].iter().map(|&at| self.window.history.steps[at]).collect();
        Some(self)
    }
}

fn query_before(before: &Step, step: &Step, timeline: &Timeline, random: &mut Random) -> VisitQuery {
    let query = timeline.query(Some(before), step.into());
    if !query.is_new_visit() || random.random::<f32>() >= EARLY_CHANCE {
        return query;
    }
    VisitQuery::new_visit(timeline.pause(before, step.into()).map(|pause| random.random_range(0..=pause)))
}
