//! A sequence model, with what serving needs to know of it.

use forage_data::{Item, ItemId};
use forage_math::{dot, log_sum_exp, vectorized};
use forage_model::Model;
use forage_policy::Index;
use forage_policy::papers::row_norms;

use super::{LARGE, Marginal, UserEmbedding};
use crate::catalog::Items;

#[derive(Clone)]
pub(crate) struct Snapshot {
    pub model: Model,
    pub marginal: Marginal,
    /// The length of each item's vector.
    pub norms: Vec<f32>,
    /// Only a large catalogue has one.
    pub index: Option<Index>,
    /// The number of the file that has this model, if it has been saved and not tuned since.
    pub file: Option<u64>,
}

impl Snapshot {
    pub fn new(mut model: Model, mut marginal: Marginal) -> Self {
        // The marginal is saved later than the model, and may know of more items.
        marginal.log_probabilities.truncate(model.item_count());
        model.reserve(model.item_count() / 4);
        let mut snapshot = Self { model, marginal, norms: Vec::new(), index: None, file: None };
        snapshot.add_items(&[]);
        snapshot
    }

    /// Gives a vector to each of the catalogue's next items.
    pub(super) fn add_items(&mut self, items: &[Item]) {
        self.model.add_items(items);
        self.marginal.cover(&self.model);
        let (vectors, width, first) = (self.model.item_vectors(), self.model.width(), self.norms.len());
        self.norms.extend(row_norms(&vectors[first * width..], width));
        let (biases, count) = (self.model.item_biases(), self.norms.len());
        match &mut self.index {
            Some(index) => index.update(first as u32..count as u32, vectors, biases),
            None => self.index = (count > LARGE).then(|| Index::new(vectors, biases)),
        }
    }

    /// Takes in a fine-tuned [`Model::subset`] of these items.
    pub(super) fn absorb(&mut self, subset: &Model, items: &[u32]) {
        self.model.absorb(subset, items);
        self.refresh(items);
    }

    /// Gives the model the fields of those `edited` items that await them, and says whether any item moved.
    pub(super) fn describe_items(&mut self, items: &Items, edited: impl IntoIterator<Item = ItemId>) -> bool {
        let model = &mut self.model;
        let has_moved = |&item: &ItemId| {
            let entry = items.entry(item);
            model.awaits_fields(item)
                && entry.names().next().is_some()
                && model.describe_item(item, &entry.to_item().fields)
        };
        let moved: Vec<u32> = edited.into_iter().filter(has_moved).map(|item| item.0).collect();
        if !moved.is_empty() {
            self.refresh(&moved);
        }
        !moved.is_empty()
    }

    /// Brings what is derived from these items' rows up to date, after the model has changed.
    fn refresh(&mut self, items: &[u32]) {
        let (vectors, width) = (self.model.item_vectors(), self.model.width());
        for row in items.iter().map(|&item| item as usize) {
            let vector = &vectors[row * width..][..width];
            self.norms[row] = dot(vector, vector).sqrt();
        }
        if let Some(index) = &mut self.index {
            index.update(items.iter().copied(), vectors, self.model.item_biases());
        }
        self.file = None;
    }

    /// For each item, the log of how much likelier it is for this user than for the average one.
    pub fn log_ratios(&self, user: &UserEmbedding, seen: &[ItemId]) -> Vec<f32> {
        let mut logits = user.capped_logits(&self.model, seen.iter().copied());
        let normaliser = log_sum_exp(&logits);
        vectorized!(for (logit, average) in logits.iter_mut().zip(&self.marginal.log_probabilities) {
            *logit -= normaliser + average;
        });
        logits
    }
}
