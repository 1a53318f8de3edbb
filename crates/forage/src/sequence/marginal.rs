//! How likely the sequence model finds each item for the average user.

use forage_data::Step;
use forage_math::{axpy, exp, gemv, softmax};
use forage_model::{Model, Moment, is_established};
use serde::{Deserialize, Serialize};

use super::UserEmbedding;

/// The model's marginal item distribution, estimated on a sample of users.
///
/// Dividing a user's probabilities by it leaves what is personal. The click model can then put measured click rates in
/// the place of the model's own idea of popularity.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Marginal {
    /// The sampled users' vectors, kept so that an item that arrives later can be given its probability.
    vectors: Vec<f32>,
    /// The log of each sampled user's softmax normaliser.
    normalisers: Vec<f32>,
    /// The log of each item's mean probability.
    pub log_probabilities: Vec<f32>,
}

impl Marginal {
    /// How many users to sample.
    pub const USERS: usize = 128;

    /// The mean over these histories and one newcomer. Every other user is asked about a new visit, and the rest about
    /// the visit that they are in. For a trained model, one-click sessions are left out, since a bot can make any number.
    pub fn new(model: &Model, histories: &[&[Step]]) -> Self {
        let trusted = histories.iter().copied().filter(|history| !model.is_trained() || is_established(history));
        let prompts = trusted.chain([&[][..]]).enumerate().map(|(at, history)| {
            model.prompt(history, history.last().filter(|_| at % 2 == 0).map(Moment::from).unwrap_or_default())
        });
        let prompts: Vec<_> = prompts.collect();
        let vectors = model.states(&prompts);
        let (mut normalisers, mut means) = (Vec::new(), vec![0.0; model.item_count()]);
        for (vector, &prompt) in vectors.chunks_exact(model.width()).zip(&prompts) {
            let seen = prompt.history.iter().map(|step| step.item);
            let mut probabilities = UserEmbedding::new(model, prompt, vector).capped_logits(model, seen);
            normalisers.push(softmax(&mut probabilities));
            axpy(&mut means, 1.0 / prompts.len() as f32, &probabilities);
        }
        Self { vectors, normalisers, log_probabilities: means.into_iter().map(finite_log).collect() }
    }

    /// Takes in the items that the model has gained.
    pub(super) fn cover(&mut self, model: &Model) {
        let items = model.item_vectors().chunks_exact(model.width()).zip(model.item_biases());
        let mut by_user = vec![0.0; self.normalisers.len()];
        for (vector, bias) in items.skip(self.log_probabilities.len()) {
            gemv(&mut by_user, &self.vectors, vector);
            by_user.iter_mut().zip(&self.normalisers).for_each(|(logit, normaliser)| *logit += bias - normaliser);
            exp(&mut by_user);
            self.log_probabilities.push(finite_log(by_user.iter().sum::<f32>() / by_user.len() as f32));
        }
    }
}

fn finite_log(probability: f32) -> f32 {
    probability.clamp(1e-30, 1.0).ln()
}
