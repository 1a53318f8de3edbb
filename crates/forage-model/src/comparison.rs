//! Comparing two recommenders on the same held-out cases.

use serde::{Deserialize, Serialize};

use crate::{Case, Model, Rank};

/// How the recommender in service and a candidate to replace it did at predicting likes that neither had learned from.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Comparison {
    /// How many users' held-out likes were ranked.
    pub cases: usize,
    /// The NDCG of the one in service.
    pub serving: f64,
    /// The candidate's NDCG.
    pub candidate: f64,
    /// The standard error of their difference.
    pub error: f64,
}

impl Comparison {
    /// With fewer cases than this, a difference and its standard error are both too noisy to act on.
    pub const MIN_CASES: usize = 30;

    /// Compares two models by NDCG with no cut-off. Unless `repeats` are allowed, a user's own items are not ranked.
    pub fn of_models(serving: &Model, candidate: &Model, cases: &[Case], repeats: bool) -> Self {
        let gains = |model: &Model| {
            let mut gains = vec![0.0; cases.len()];
            model.for_each_case(cases, |at, logits| {
                gains[at] = Rank::ndcg(&cases[at].ranks(logits, repeats), usize::MAX)
            });
            gains
        };
        Self::of_gains(&gains(serving), &gains(candidate))
    }

    pub(crate) fn of_gains(old: &[f64], new: &[f64]) -> Self {
        let count = old.len().max(1) as f64;
        let (serving, candidate) = (old.iter().sum::<f64>() / count, new.iter().sum::<f64>() / count);
        let squares: f64 = old.iter().zip(new).map(|(old, new)| (new - old - (candidate - serving)).powi(2)).sum();
        Self { cases: old.len(), serving, candidate, error: (squares / (count * (count - 1.0).max(1.0))).sqrt() }
    }

    /// Whether there were enough cases to tell, and the candidate is behind by more than this many standard errors.
    pub fn is_worse(&self, errors: f64) -> bool {
        self.cases >= Self::MIN_CASES && self.candidate < self.serving - errors * self.error
    }
}
