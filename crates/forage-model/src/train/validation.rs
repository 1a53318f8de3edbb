//! Scoring a model on the last likes of some users, which it has not been shown.

use forage_data::{Sequences, Step};
use forage_math::{Mat, matmul_bias};
use rand::seq::SliceRandom;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Log, Statistics};
use crate::{Model, Random, Rank};

const MAX_USERS: usize = 4000;
/// Fewer users are held out of a large catalogue, so that a validation computes at most this many logits.
const LOGITS_PER_VALIDATION: usize = 400_000_000;
/// Fewer held-out events than this are too noisy to decide by.
const MIN_HELD_OUT: usize = 30;
/// Of the likes that follow another event, at most one in this many is held out.
const SPARED: usize = 10;
/// The most logits that a thread holds at once.
const MAX_LOGITS: usize = 1 << 22;

/// How well the held-out events were predicted after an epoch.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Validation {
    /// Counted from 1.
    pub epoch: usize,
    /// The share of them ranked in the top 10.
    pub hit_rate: f64,
    /// NDCG with no cut-off, which is steadier than the hit rate and so decides when to stop.
    pub ndcg: f64,
}

/// A log with the last like of some users set aside.
pub(super) struct Split<'a> {
    pub training: Vec<&'a [Step]>,
    /// Each of these ends with the like to predict.
    held_out: Vec<&'a [Step]>,
}

impl<'a> Split<'a> {
    pub fn new(histories: &'a Sequences, statistics: &Statistics, repeats: bool, random: &mut Random) -> Self {
        let mut training: Vec<&[Step]> = histories.iter().collect();
        training.shuffle(random);
        let mut held_out = Vec::new();
        let wanted = MAX_USERS.min(statistics.transitions / SPARED).min(LOGITS_PER_VALIDATION / statistics.likes.len());
        for history in &mut training {
            if held_out.len() == wanted {
                break;
            }
            let Some(last @ 1..) = history.iter().rposition(Step::is_like) else { continue };
            if repeats || history[..last].iter().all(|step| step.item != history[last].item) {
                held_out.push(&history[..=last]);
                *history = &history[..last];
            }
        }
        Self { training, held_out }
    }

    pub fn held_out(&self) -> usize {
        self.held_out.len()
    }

    pub fn can_judge(&self) -> bool {
        self.held_out() >= MIN_HELD_OUT
    }
}

impl Log<'_> {
    /// Ranks each held-out like among the items that have events.
    pub(super) fn validate(&self, model: &Model, epoch: usize) -> Validation {
        let (width, items) = (model.width(), model.item_count());
        let mut biases = vec![f32::NEG_INFINITY; items];
        self.statistics.active.iter().for_each(|&item| biases[item as usize] = model.item_biases()[item as usize]);
        let ranks = self.split.held_out.par_chunks((MAX_LOGITS / items).clamp(8, 64)).flat_map_iter(|cases| {
            let histories: Vec<&[Step]> = cases.iter().map(|case| &case[..case.len() - 1]).collect();
            let (states, mut logits) = (model.states_here(&histories), vec![0.0; cases.len() * items]);
            matmul_bias(&mut logits, Mat::new(&states, width), Mat::new(model.item_vectors(), width).t(), &biases);
            let rows = cases.iter().zip(logits.chunks_exact_mut(items));
            rows.map(|(case, logits)| self.rank(model, case, logits)).collect::<Vec<_>>()
        });
        let ranks: Vec<Rank> = ranks.collect();
        let mean = |gain: fn(Rank) -> f64| ranks.iter().copied().map(gain).sum::<f64>() / ranks.len() as f64;
        Validation { epoch, hit_rate: mean(|rank| f64::from(rank.is_within(10))), ndcg: mean(Rank::gain) }
    }

    /// How many candidates beat the last step of `case`.
    fn rank(&self, model: &Model, case: &[Step], logits: &mut [f32]) -> Rank {
        let (like, history) = case.split_last().expect("a case ends with its like");
        model.repeat_biases(history).into_iter().for_each(|(item, lift)| logits[item as usize] += lift);
        let mut own = std::mem::replace(&mut logits[like.item.index()], f32::NEG_INFINITY);
        if let Some(period) = self.trend.as_ref().and_then(|trend| Some(&trend.periods[trend.period_of(like)?])) {
            forage_math::axpy(logits, 1.0, &period.lifts);
            own += period.others_lifts[like.item.index()];
        }
        if !self.options.repeats {
            history.iter().for_each(|step| logits[step.item.index()] = f32::NEG_INFINITY);
        }
        logits[like.item.index()] = own;
        Rank::among(logits, like.item.index())
    }
}
