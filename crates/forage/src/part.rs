//! The items that a model is tuned or judged on: all of a small catalogue, and a sample of a large one.

use std::borrow::Cow;

use foldhash::HashMap;
use forage_data::{ItemId, Step};

use crate::snapshot::LARGE;

/// How many items of a large catalogue stand for those that no history names.
const SAMPLE: usize = 8192;

/// Items, numbered afresh as the rows of a [`Model::part`](forage_model::Model::part).
pub(crate) struct Part {
    pub items: Vec<u32>,
    /// `None` while it is the whole catalogue, where an item's row is its number.
    rows: Option<HashMap<u32, u32>>,
}

impl Part {
    /// Samples with another `seed` hold other items.
    pub fn new(catalogue: usize, seed: u64) -> Self {
        if catalogue <= LARGE {
            return Self { items: (0..catalogue as u32).collect(), rows: None };
        }
        let stride = catalogue / SAMPLE;
        let items: Vec<u32> = ((seed % stride as u64) as u32..catalogue as u32).step_by(stride).collect();
        Self { rows: Some(items.iter().copied().zip(0..).collect()), items }
    }

    pub fn is_whole(&self) -> bool {
        self.rows.is_none()
    }

    /// Takes in the items of `steps`, or if it is whole all of the catalogue's. Returns the steps by row.
    pub fn include<'a>(&mut self, steps: &'a [Step], catalogue: usize) -> Cow<'a, [Step]> {
        let Self { items, rows } = self;
        let Some(rows) = rows else {
            items.extend(items.len() as u32..catalogue as u32);
            return Cow::Borrowed(steps);
        };
        let renumbered = steps.iter().map(|step| {
            let row = rows.entry(step.item.0).or_insert_with(|| {
                items.push(step.item.0);
                items.len() as u32 - 1
            });
            Step { item: ItemId(*row), ..*step }
        });
        renumbered.collect()
    }
}
