//! The simple methods that a recommender has to beat.

use forage_data::{ItemId, Sequences, Step};
use forage_policy::top;
use rayon::prelude::*;

use super::split::{Case, time_before};

/// Two likes are neighbours if one user had them at most this many events apart.
const REACH: usize = 5;
/// How many of each item's neighbours are kept.
const NEIGHBOURS: usize = 100;
/// How many of a user's last likes vote, and how much less each counts than the one after it.
const VOTERS: usize = 10;
const DECAY: f32 = 0.7;

pub(super) struct Ranker<'a> {
    pub past: &'a Sequences,
    pub cases: &'a [Case<'a>],
    pub items: usize,
    pub n: usize,
    pub repeats: bool,
}

impl Ranker<'_> {
    /// By likes in the latest `span` of the past, which is a share of it. Without times, that is of each history.
    pub fn popular(&self, span: f64) -> Vec<Vec<ItemId>> {
        let mut scores = self.likes(span);
        forage_math::axpy(&mut scores, 1.0, &self.shares());
        self.rank(|_| scores.clone())
    }

    /// By the cosine of co-occurrence with the user's last likes. Popularity fills up.
    pub fn neighbours(&self) -> Vec<Vec<ItemId>> {
        let (neighbours, fallback) = (self.neighbour_lists(), self.shares());
        self.rank(|history| {
            let mut scores: Vec<f32> = fallback.iter().map(|share| share * 1e-3).collect();
            for (age, step) in (0..).zip(history.iter().rev().filter(|step| step.is_like()).take(VOTERS)) {
                for &(item, similarity) in &neighbours[step.item.index()] {
                    scores[item as usize] += DECAY.powi(age) * similarity;
                }
            }
            scores
        })
    }

    fn likes(&self, span: f64) -> Vec<f32> {
        let since = (span < 1.0).then(|| time_before(self.past, span)).flatten();
        let mut likes = vec![0.0; self.items];
        for steps in self.past.iter() {
            let by_order = ((1.0 - span) * steps.len() as f64) as usize;
            let first = since.map_or(by_order, |since| steps.partition_point(|step| step.time < since));
            steps[first..].iter().for_each(|step| likes[step.item.index()] += f32::from(step.is_like()));
        }
        likes
    }

    fn shares(&self) -> Vec<f32> {
        self.likes(1.0).into_iter().map(|likes| likes / (self.past.steps().len() + 1) as f32).collect()
    }

    fn neighbour_lists(&self) -> Vec<Vec<(u32, f32)>> {
        let mut surroundings: Vec<Vec<&[Step]>> = vec![Vec::new(); self.items];
        for steps in self.past.iter() {
            for (at, step) in steps.iter().enumerate().filter(|(_, step)| step.is_like()) {
                surroundings[step.item.index()].push(&steps[at.saturating_sub(REACH)..steps.len().min(at + REACH + 1)]);
            }
        }
        let list = |own: &Vec<&[Step]>| {
            let mut together = foldhash::HashMap::<u32, f32>::default();
            for step in own.iter().copied().flatten().filter(|step| step.is_like()) {
                *together.entry(step.item.0).or_default() += 1.0;
            }
            let cosine = |(item, count): (u32, f32)| {
                (item, count / (own.len() as f32 * surroundings[item as usize].len() as f32).sqrt())
            };
            let mut all: Vec<(u32, f32)> = together.into_iter().map(cosine).collect();
            all.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
            all[..all.len().min(NEIGHBOURS)].to_vec()
        };
        surroundings.par_iter().map(list).collect()
    }

    fn rank(&self, score: impl Fn(&[Step]) -> Vec<f32> + Sync) -> Vec<Vec<ItemId>> {
        let rank = |case: &Case| {
            let mut scores = score(case.history);
            if !self.repeats {
                case.history.iter().for_each(|step| scores[step.item.index()] = f32::NEG_INFINITY);
            }
            top(&scores, self.n).into_iter().map(ItemId).collect()
        };
        self.cases.par_iter().map(rank).collect()
    }
}
