//! A subset of a model's catalogue as a model of its own, so that a large one is tuned without being copied.

use std::sync::Arc;

use crate::Model;
use crate::table::Table;

impl Model {
    /// The model of only these items, numbered in this order. It has no transition bias, which tuning leaves alone.
    pub fn subset(&self, items: &[u32]) -> Self {
        let mut table = Table::zeros(items.len(), self.width());
        items.iter().enumerate().for_each(|(row, &item)| table.add(row, 1.0, &self.items, item as usize));
        Self {
            network: Arc::clone(&self.network),
            weights: self.weights.clone(),
            items: table,
            metadata: Arc::clone(&self.metadata),
            scatter_seed: self.scatter_seed,
            masks_seen: self.masks_seen,
            profiles: items.iter().map(|&item| self.profiles[item as usize]).collect(),
            fallback: self.fallback,
            new_visit_scale: self.new_visit_scale,
            transitions: Arc::default(),
        }
    }

    /// Takes the encoder of a [`subset`](Self::subset), and its rows for the `items` that it was made of.
    pub fn absorb(&mut self, subset: &Self, items: &[u32]) {
        self.weights.clone_from(&subset.weights);
        for (row, &item) in items.iter().enumerate() {
            self.profiles[item as usize].sales = subset.profiles[row].sales;
            // An item whose fields arrived while the subset was being tuned must keep what they gave it.
            if subset.profiles[row].awaits_fields > self.profiles[item as usize].awaits_fields {
                continue;
            }
            self.items.vector_mut(item as usize).copy_from_slice(subset.items.vector(row));
            self.items.biases[item as usize] = subset.items.biases[row];
        }
    }
}
