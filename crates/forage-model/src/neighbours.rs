//! For each item, the items that most often occur near it, counted apart for those that follow and those that lead.

use forage_data::{ItemId, Step};

/// What a pair of steps counts for, at a distance of one, two and three.
const NEARNESS: [f32; 3] = [1.0, 0.5, 0.5];
/// Users are sampled down to about this many steps.
const SAMPLE: usize = 4_000_000;
/// A large catalogue keeps fewer neighbours for each item, so that there are at most this many in all.
const MOST_PAIRS: usize = 4_000_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Neighbour {
    pub item: ItemId,
    /// The log of one plus the count of users who had it after the item, and the same for before it.
    pub strengths: [f32; 2],
}

#[derive(Debug, Default)]
pub(crate) struct Neighbours {
    /// Each item's in turn, by ascending item.
    pub all: Vec<Neighbour>,
    /// Where each item's end.
    pub ends: Vec<u32>,
}

/// One neighbour's counts in one direction.
#[derive(Clone, Copy, Default)]
struct Count {
    total: f32,
    /// The last user who added to it, counted from 1. Each adds once, so that no account can make a pair look common.
    user: u32,
}

impl Neighbours {
    /// Finds up to `most` for each of `items` items, among the steps of which `counts(history, position)` is true.
    pub fn new<'a>(
        histories: impl Iterator<Item = &'a [Step]> + Clone,
        items: usize,
        most: usize,
        counts: impl Fn(&[Step], usize) -> bool,
    ) -> Self {
        let steps: usize = histories.clone().map(<[Step]>::len).sum();
        // Each step's user and item, where it counts. Sorting the positions by item then gathers an item's occurrences.
        let mut log: Vec<(u32, ItemId)> = Vec::new();
        for (user, history) in (1..).zip(histories.step_by(steps.div_ceil(SAMPLE).max(1))) {
            log.extend(history.iter().enumerate().map(|(at, step)| (user * u32::from(counts(history, at)), step.item)));
        }
        let counted = (0_u32..).zip(&log).filter(|(_, (user, _))| *user != 0);
        let mut positions = Vec::from_iter(counted.map(|(at, (_, item))| u64::from(item.0) << 32 | u64::from(at)));
        positions.sort_unstable();
        let occurrences = || positions.chunk_by(|a, b| a >> 32 == b >> 32);
        let most = most.min(MOST_PAIRS / occurrences().count().max(1));

        let (mut neighbours, mut tally, mut met) = (Self::default(), vec![[Count::default(); 2]; items], Vec::new());
        for own in occurrences() {
            for at in own.iter().map(|&position| position as u32 as usize) {
                let (user, item) = log[at];
                for (distance, nearness) in (1..).zip(NEARNESS) {
                    for (direction, near) in [at + distance, at.wrapping_sub(distance)].into_iter().enumerate() {
                        let Some(&(_, other)) = log.get(near).filter(|near| near.0 == user && near.1 != item) else {
                            continue;
                        };
                        let counts = &mut tally[other.index()];
                        if counts[0].user == 0 && counts[1].user == 0 {
                            met.push(other);
                        }
                        if counts[direction].user != user {
                            counts[direction] = Count { total: counts[direction].total + nearness, user };
                        }
                    }
                }
            }
            neighbours.ends.resize((own[0] >> 32) as usize, neighbours.all.len() as u32);
            let totals = met.drain(..).map(|item| (item, std::mem::take(&mut tally[item.index()]).map(|at| at.total)));
            neighbours.push(totals.collect(), most);
        }
        neighbours
    }

    /// Adds the next item, with the `most` frequent of these neighbours.
    fn push(&mut self, mut totals: Vec<(ItemId, [f32; 2])>, most: usize) {
        if totals.len() > most {
            // Those that follow are the ones to predict, so they count double.
            let priority = |[after, before]: [f32; 2]| 2.0 * after + before;
            totals.select_nth_unstable_by(most, |a, b| priority(b.1).total_cmp(&priority(a.1)));
            totals.truncate(most);
        }
        totals.sort_unstable_by_key(|&(item, _)| item);
        self.all.extend(totals.into_iter().map(|(item, totals)| Neighbour { item, strengths: totals.map(f32::ln_1p) }));
        self.ends.push(self.all.len() as u32);
    }

    /// An item's neighbours, by ascending item. One that was not counted has none.
    #[inline(always)]
    pub fn of(&self, item: ItemId) -> &[Neighbour] {
        let Some(&end) = self.ends.get(item.index()) else { return &[] };
        &self.all[item.index().checked_sub(1).map_or(0, |previous| self.ends[previous]) as usize..end as usize]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_most_frequent_neighbours_are_kept_and_a_user_counts_once() {
        let histories = [&[1, 3, 4][..], &[1, 4, 1, 4, 1, 4], &[4, 3, 3], &[2, 5]]
            .map(|items| Vec::from_iter(items.iter().map(|&item| Step::click(ItemId(item)))));
        let neighbours = Neighbours::new(histories.iter().map(Vec::as_slice), 7, 1, |steps, at| steps[at].item.0 != 5);
        let of = |item| neighbours.of(ItemId(item));
        assert_eq!(of(1), [Neighbour { item: ItemId(4), strengths: [1.5, 1.0].map(f32::ln_1p) }]);
        assert_eq!(of(3), [Neighbour { item: ItemId(4), strengths: [1.0, 1.0].map(f32::ln_1p) }]);
        assert!([0, 2, 5, 6, 7].into_iter().all(|item| of(item).is_empty()));
    }
}
