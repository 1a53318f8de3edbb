//! The promotion check: whether a new model may replace the one in service.

use forage_data::Step;
use forage_model::{Model, Rank};
use serde::Serialize;

use crate::sequence::UserEmbedding;

/// How two models did at predicting held-out likes, which neither had learned from.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Comparison {
    /// How many likes were held out.
    pub cases: usize,
    /// The NDCG of the model in service, over the whole catalogue or a sample of a large one.
    pub serving: f64,
    /// The NDCG of the new model.
    pub candidate: f64,
    /// The standard error of their difference.
    pub error: f64,
}

impl Comparison {
    /// Each of `cases` is a history that ends with the like to predict.
    pub(super) fn new(serving: &Model, candidate: &Model, cases: &[&[Step]], repeats: bool) -> Self {
        let (old, new) = (gains(serving, cases, repeats), gains(candidate, cases, repeats));
        let count = cases.len().max(1) as f64;
        let (serving, candidate) = (old.iter().sum::<f64>() / count, new.iter().sum::<f64>() / count);
        let squares: f64 = old.iter().zip(&new).map(|(old, new)| (new - old - (candidate - serving)).powi(2)).sum();
        Self { cases: cases.len(), serving, candidate, error: (squares / (count * (count - 1.0).max(1.0))).sqrt() }
    }

    /// Whether the candidate is behind by more than this many standard errors.
    pub(super) fn is_worse(&self, errors: f64) -> bool {
        self.candidate < self.serving - errors * self.error
    }
}

/// Whether a history's last step is one that a model could be asked to predict.
pub(super) fn is_case(history: &[Step], repeats: bool) -> bool {
    let is_new = |last: &Step, earlier: &[Step]| earlier.iter().all(|step| step.item != last.item);
    history.split_last().is_some_and(|(last, earlier)| last.is_like() && (repeats || is_new(last, earlier)))
}

fn gains(model: &Model, cases: &[&[Step]], repeats: bool) -> Vec<f64> {
    let histories: Vec<&[Step]> = cases.iter().map(|case| &case[..case.len() - 1]).collect();
    let gain = |((case, history), vector): ((&&[Step], &&[Step]), &[f32])| {
        let mut logits = UserEmbedding::new(model, history, vector).logits(model);
        for step in history.iter().filter(|_| !repeats) {
            logits.get_mut(step.item.index()).into_iter().for_each(|logit| *logit = f32::NEG_INFINITY);
        }
        Rank::among(&logits, case[history.len()].item.index()).gain()
    };
    cases.iter().zip(&histories).zip(model.states(&histories).chunks_exact(model.width())).map(gain).collect()
}
