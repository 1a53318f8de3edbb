//! How much two items' fields have in common, which speaks for a pair before it has had many orders.

use forage_data::Item;

use super::orders::Orders;
use crate::metadata::{Feature, Vocabulary};

/// The features of each item that has been ordered, ascending.
pub(super) struct Likeness(Vec<Vec<Feature>>);

impl Likeness {
    pub fn new(vocabulary: &Vocabulary, items: &[Item], orders: &Orders) -> Self {
        let features = |(item, at): (&Item, u32)| {
            if orders.with(at).is_empty() {
                return Vec::new();
            }
            let mut features = Vec::from_iter(vocabulary.features(&item.fields));
            features.sort_unstable_by_key(|&(feature, _)| feature);
            features
        };
        Self(items.iter().zip(0..).map(features).collect())
    }

    /// Each field adds up to 1.
    pub fn between(&self, one: u32, other: u32) -> f32 {
        let others = &self.0[other as usize];
        let product = |&(feature, weight): &Feature| {
            others.binary_search_by_key(&feature, |&(feature, _)| feature).map_or(0.0, |at| weight * others[at].1)
        };
        self.0[one as usize].iter().map(product).sum()
    }
}
