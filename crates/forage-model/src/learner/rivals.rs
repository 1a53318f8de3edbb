//! The items that are in a softmax for certain because of the item before it.
//!
//! After an item, much of the softmax's mass is on a few others, which random draws from a large catalogue seldom hit.
//! So those are scored for certain, and the draws only have to stand for the rest.

use forage_data::{ItemId, Step};

use crate::neighbours::Neighbours;

#[derive(Debug, Default)]
pub(crate) struct Rivals(Neighbours);

impl Rivals {
    /// Finds up to `most` for each of `items` items.
    pub fn new(histories: &[&[Step]], items: usize, most: usize) -> Self {
        Self(Neighbours::new(histories.iter().copied(), items, most, |_, _| true))
    }

    /// Those of the last of `steps`.
    #[inline(always)]
    pub fn after(&self, steps: &[Step]) -> impl Iterator<Item = ItemId> + use<'_> {
        steps.last().map_or(&[][..], |last| self.0.of(last.item)).iter().map(|rival| rival.item)
    }
}
