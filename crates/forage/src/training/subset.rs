//! The items that a model is tuned or judged on: all of a small catalogue, and a sample of a large one.

use std::borrow::Cow;
use std::collections::BTreeSet;

use foldhash::HashMap;
use forage_data::{ItemId, Step};
use forage_model::Model;

use crate::sequence::LARGE;

/// How many items of a large catalogue stand for those that no history names.
const SAMPLE: usize = 8192;

/// Items, numbered afresh as the rows of a [`Model::subset`].
pub(super) struct ItemSubset {
    pub items: Vec<u32>,
    /// `None` while it is the whole catalogue, where an item's row is its number.
    rows: Option<HashMap<u32, u32>>,
    /// The rows of the items that histories have named, unless it is whole.
    named: BTreeSet<u32>,
}

impl ItemSubset {
    /// Samples with another `seed` hold other items.
    pub fn new(catalogue: usize, seed: u64) -> Self {
        if catalogue <= LARGE {
            return Self { items: (0..catalogue as u32).collect(), rows: None, named: BTreeSet::new() };
        }
        let stride = catalogue / SAMPLE;
        let items: Vec<u32> = ((seed % stride as u64) as u32..catalogue as u32).step_by(stride).collect();
        Self { rows: Some(items.iter().copied().zip(0..).collect()), items, named: BTreeSet::new() }
    }

    pub fn is_whole(&self) -> bool {
        self.rows.is_none()
    }

    /// What is worth keeping of a model that was tuned on this subset, and its items. The sample has been pushed down on
    /// behalf of the whole catalogue, and would come to rank below its equals.
    pub fn without_sample(&self, tuned: Model) -> (Model, Vec<u32>) {
        if self.is_whole() {
            return (tuned, self.items.clone());
        }
        let rows = Vec::from_iter(self.named.iter().copied());
        (tuned.subset(&rows), rows.iter().map(|&row| self.items[row as usize]).collect())
    }

    /// Takes in the items of `steps`, or if it is whole all of the catalogue's. Returns the steps by row.
    pub fn include<'a>(&mut self, steps: &'a [Step], catalogue: usize) -> Cow<'a, [Step]> {
        let Self { items, rows, named } = self;
        let Some(rows) = rows else {
            items.extend(items.len() as u32..catalogue as u32);
            return Cow::Borrowed(steps);
        };
        let renumbered = steps.iter().map(|step| {
            let row = rows.entry(step.item.0).or_insert_with(|| {
                items.push(step.item.0);
                items.len() as u32 - 1
            });
            named.insert(*row);
            Step { item: ItemId(*row), ..*step }
        });
        renumbered.collect()
    }
}
