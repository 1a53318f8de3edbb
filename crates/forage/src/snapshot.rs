//! A sequence model, with what serving needs to know of it.

use forage_data::{Item, Step};
use forage_math::{axpy, exp, gemv, inline, log_sum_exp, softmax, vectorized};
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
        let histories = [histories, &[&[]]].concat();
        let states = model.states(&histories);
        let (mut normalisers, mut means) = (Vec::new(), vec![0.0; model.item_count()]);
        for (state, history) in states.chunks_exact(model.width()).zip(&histories) {
            let mut chances = logits(model, state, history.iter().map(|step| step.item.0));
            normalisers.push(softmax(&mut chances));
            axpy(&mut means, 1.0 / histories.len() as f32, &chances);
        }
        Self { states, normalisers, log_chances: means.into_iter().map(log_chance).collect() }
    }

    /// Takes in the items that the model has gained.
    fn cover(&mut self, model: &Model) {
        let items = model.item_vectors().chunks_exact(model.width()).zip(model.item_biases());
        let mut chances = vec![0.0; self.normalisers.len()];
        for (vector, bias) in items.skip(self.log_chances.len()) {
            gemv(&mut chances, &self.states, vector);
            chances.iter_mut().zip(&self.normalisers).for_each(|(logit, normaliser)| *logit += bias - normaliser);
            exp(&mut chances);
            self.log_chances.push(log_chance(chances.iter().sum::<f32>() / chances.len() as f32));
        }
    }
}

fn log_chance(chance: f32) -> f32 {
    chance.clamp(1e-30, 1.0).ln()
}

/// Every item's logit. A model that was trained with `seen` items left out may rate them without bound, so they
/// are held to the level of a typical item, where they cannot swamp the softmax.
fn logits(model: &Model, state: &[f32], seen: impl Iterator<Item = u32>) -> Vec<f32> {
    let mut logits = model.logits(state);
    if model.masks_seen() {
        let typical = vectorized!(inline::sum(&logits)) / logits.len() as f32;
        for item in seen {
            if let Some(logit) = logits.get_mut(item as usize) {
                *logit = logit.min(typical);
            }
        }
    }
    logits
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
    pub fn affinities(&self, state: &[f32], seen: impl Iterator<Item = u32>) -> Vec<f32> {
        let mut logits = logits(&self.model, state, seen);
        let normaliser = log_sum_exp(&logits);
        vectorized!(for (logit, average) in logits.iter_mut().zip(&self.audience.log_chances) {
            *logit -= normaliser + average;
        });
        logits
    }
}
