//! How well a player's predicted chances match the rates of clicks that followed.

use serde::Serialize;

const DECILES: usize = 10;

/// One impression's predicted chance and its answer.
#[derive(Clone, Copy)]
pub(super) struct Prediction {
    pub chance: f32,
    pub clicked: bool,
}

/// A tenth of a run's impressions, by their predicted chance of a click.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Decile {
    /// Their mean predicted chance.
    pub predicted: f64,
    /// The share of them that were clicked.
    pub observed: f64,
}

/// The deciles from the least likely up, or none if there are too few predictions.
pub(super) fn deciles(mut predictions: Vec<Prediction>) -> Vec<Decile> {
    predictions.sort_by(|a, b| a.chance.total_cmp(&b.chance));
    let count = predictions.len();
    let decile = |at: usize| {
        let part = &predictions[at * count / DECILES..(at + 1) * count / DECILES];
        Decile {
            predicted: part.iter().map(|one| f64::from(one.chance)).sum::<f64>() / part.len() as f64,
            observed: part.iter().filter(|one| one.clicked).count() as f64 / part.len() as f64,
        }
    };
    (0..DECILES).filter(|_| count >= DECILES).map(decile).collect()
}
