//! What the sequence model makes of one user.

use forage_data::ItemId;
use forage_math::{inline, vectorized};
use forage_model::{Model, Prompt, VisitQuery};

pub(crate) struct UserEmbedding {
    /// What it answers: the rest of the user's visit, or a new one.
    pub query: VisitQuery,
    /// The user's vector, whose product with an item's is that item's logit, apart from biases.
    pub vector: Vec<f32>,
    /// What is added to the logits of the items that the user has had before, by ascending item.
    pub repeat_biases: Vec<(u32, f32)>,
}

impl UserEmbedding {
    /// `vector` is the model's state for the prompt.
    pub fn new(model: &Model, Prompt { history, query }: Prompt, vector: &[f32]) -> Self {
        Self { query, vector: vector.to_vec(), repeat_biases: model.repeat_biases(history, query, vector) }
    }

    /// Adds to the logits of some items, each of which is named once.
    pub fn add_biases(&mut self, biases: Vec<(u32, f32)>) {
        self.repeat_biases.extend(biases);
        self.repeat_biases.sort_by_key(|&(item, _)| item);
        self.repeat_biases.dedup_by(|(item, more), (kept, bias)| {
            *bias += if item == kept { *more } else { 0.0 };
            item == kept
        });
    }

    pub fn repeat_bias(&self, item: u32) -> f32 {
        self.repeat_biases.binary_search_by_key(&item, |&(item, _)| item).map_or(0.0, |at| self.repeat_biases[at].1)
    }

    /// Every item's logit.
    pub fn logits(&self, model: &Model) -> Vec<f32> {
        let mut logits = model.logits(&self.vector);
        self.repeat_biases.iter().for_each(|&(item, bias)| logits[item as usize] += bias);
        logits
    }

    /// Every item's logit, ready for a softmax. A model that was trained with `seen` items masked out may rate them
    /// without bound, so they are capped at the mean logit, where they cannot swamp the normaliser.
    pub(super) fn capped_logits(&self, model: &Model, seen: impl Iterator<Item = ItemId>) -> Vec<f32> {
        let mut logits = self.logits(model);
        if model.masks_seen() {
            let typical = vectorized!(inline::sum(&logits)) / logits.len() as f32;
            for item in seen {
                if let Some(logit) = logits.get_mut(item.index()) {
                    *logit = logit.min(typical);
                }
            }
        }
        logits
    }
}
