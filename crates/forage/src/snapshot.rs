//! A sequence model, with what serving needs to know of it.

use forage_data::{Item, Step};
use forage_math::{Mat, inline, log_sum_exp, matmul_bias, vectorized};
use forage_model::Model;
use forage_policy::papers::row_norms;
use serde::{Deserialize, Serialize};

/// How many users stand for the average one.
pub(crate) const AUDIENCE: usize = 128;

/// How likely a model finds each item for the average user. Dividing by it leaves what is personal, and the click
/// model can then replace the rest with measured click rates.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Audience {
    states: Vec<f32>,
    /// The log of each state's softmax normaliser.
    normalisers: Vec<f32>,
    /// The log of each item's mean probability.
    pub log_chances: Vec<f32>,
}

impl Audience {
    /// The audience of these histories and one newcomer.
    pub fn new(model: &Model, histories: &[&[Step]]) -> Self {
        let states = model.states(&[histories, &[&[]]].concat());
        let mut normalisers = vec![f32::NEG_INFINITY; states.len() / model.width()];
        for_each_block(model, &states, 0, |logits| {
            for (normaliser, logits) in
                normalisers.iter_mut().zip(logits.chunks_exact(logits.len() / (histories.len() + 1)))
            {
                *normaliser = log_sum_exp(&[*normaliser, log_sum_exp(logits)]);
            }
        });
        let mut audience = Self { states, normalisers, log_chances: Vec::new() };
        audience.cover(model);
        audience
    }

    /// Takes in the items that the model has gained.
    fn cover(&mut self, model: &Model) {
        let users = self.normalisers.len();
        for_each_block(model, &self.states, self.log_chances.len(), |logits| {
            let mut sums = vec![0.0; logits.len() / users];
            vectorized!(for (logits, normaliser) in logits.chunks_exact(sums.len()).zip(&self.normalisers) {
                sums.iter_mut().zip(logits).for_each(|(sum, logit)| *sum += inline::exp(logit - normaliser));
            });
            self.log_chances.extend(sums.iter().map(|sum| (sum / users as f32).clamp(1e-30, 1.0).ln()));
        });
    }
}

/// Shows `visit` the logits of all `states`, state by state, for one block of items at a time from `first` on.
fn for_each_block(model: &Model, states: &[f32], first: usize, mut visit: impl FnMut(&[f32])) {
    const BLOCK: usize = 256;
    let width = model.width();
    let vectors = model.item_vectors()[first * width..].chunks(BLOCK * width);
    for (vectors, biases) in vectors.zip(model.item_biases()[first..].chunks(BLOCK)) {
        let mut logits = vec![0.0; states.len() / width * biases.len()];
        matmul_bias(&mut logits, Mat::new(states, width), Mat::new(vectors, width).t(), biases);
        visit(&logits);
    }
}

/// The model in service.
#[derive(Clone)]
pub(crate) struct Snapshot {
    pub model: Model,
    pub audience: Audience,
    pub norms: Vec<f32>,
}

impl Snapshot {
    pub fn new(model: Model, audience: Audience) -> Self {
        Self { norms: row_norms(model.item_vectors(), model.width()), model, audience }
    }

    /// Gives a vector to each item of the catalogue that has none yet.
    pub fn cover(&mut self, catalogue: &[Item]) {
        self.model.add_items(&catalogue[self.model.item_count()..]);
        self.audience.cover(&self.model);
        let width = self.model.width();
        self.norms.extend(row_norms(&self.model.item_vectors()[self.norms.len() * width..], width));
    }

    /// The log of how much likelier each item is for a user in this state than for the average one.
    pub fn affinities(&self, state: &[f32]) -> Vec<f32> {
        let mut logits = self.model.logits(state);
        let normaliser = log_sum_exp(&logits);
        vectorized!(for (logit, average) in logits.iter_mut().zip(&self.audience.log_chances) {
            *logit -= normaliser + average;
        });
        logits
    }
}
