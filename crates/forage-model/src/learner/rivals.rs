//! For each item, the items that most often occur near it.
//!
//! After an item, much of the softmax's mass is on a few others, which random draws from a large catalogue seldom hit.
//! So those are scored for certain, and the draws only have to stand for the rest.

use std::cmp::Reverse;

use forage_data::{ItemId, Step};

/// Two steps are near if they are at most this far apart.
const REACH: usize = 3;
/// Users are sampled down to about this many steps.
const SAMPLE: usize = 1_000_000;

#[derive(Debug, Default)]
pub(crate) struct Rivals {
    items: Vec<ItemId>,
    /// Where each item's rivals start, and then where the last one's end.
    starts: Vec<u32>,
}

impl Rivals {
    /// Finds up to `most` for each of `items` items.
    pub fn new(histories: &[&[Step]], items: usize, most: usize) -> Self {
        let steps: usize = histories.iter().map(|history| history.len()).sum();
        let mut pairs = Vec::new();
        for history in histories.iter().step_by(steps.div_ceil(SAMPLE).max(1)) {
            for (at, step) in history.iter().enumerate() {
                let later = history[at + 1..].iter().take(REACH).filter(|later| later.item != step.item);
                pairs.extend(later.flat_map(|later| [(step.item, later.item), (later.item, step.item)]));
            }
        }
        pairs.sort_unstable();
        let mut rivals = Self::default();
        for own in pairs.chunk_by(|a, b| a.0 == b.0) {
            let mut counted: Vec<_> = own.chunk_by(PartialEq::eq).collect();
            counted.sort_by_key(|pairs| Reverse(pairs.len()));
            rivals.starts.resize(own[0].0.index() + 1, rivals.items.len() as u32);
            rivals.items.extend(counted.iter().take(most).map(|pairs| pairs[0].1));
        }
        rivals.starts.resize(items + 1, rivals.items.len() as u32);
        rivals
    }

    /// Those of the last of `steps`.
    pub fn after(&self, steps: &[Step]) -> &[ItemId] {
        let bounds = steps.last().and_then(|last| self.starts.get(last.item.index()..last.item.index() + 2));
        bounds.map_or(&[], |bounds| &self.items[bounds[0] as usize..bounds[1] as usize])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_most_frequent_neighbours_are_kept() {
        let histories = [[1, 3, 4], [1, 4, 1], [4, 3, 3]].map(|items| items.map(|item| Step::click(ItemId(item))));
        let rivals = Rivals::new(&histories.each_ref().map(|steps| &steps[..]), 6, 1);
        let after = |item| Vec::from_iter(rivals.after(&[Step::click(ItemId(item))]).iter().map(|rival| rival.0));
        assert_eq!([0, 1, 2, 3, 5].map(after), [vec![], vec![4], vec![], vec![4], vec![]]);
    }
}
