//! A log's latest orders, and the ones that have each item.

use forage_data::Step;

use crate::{has_sets, visits};

/// Older lines than these are left out, which bounds the time and the memory of counting.
const MOST_LINES: usize = 2_000_000;
/// A larger order is counted as several, since its pairs grow with its square.
const LARGEST: usize = 256;
/// Fewer orders than this are not worth counting.
const FEWEST: usize = 200;

pub(super) struct Order {
    /// The place of its history in the log.
    pub user: u32,
    /// At least two, each once.
    pub items: Box<[u32]>,
}

pub(super) struct Orders {
    /// Oldest first.
    all: Vec<Order>,
    /// Each item's orders, end to end, and where each item's begin.
    by_item: Vec<u32>,
    starts: Vec<usize>,
}

impl std::ops::Deref for Orders {
    type Target = [Order];

    fn deref(&self) -> &[Order] {
        &self.all
    }
}

impl Orders {
    /// `None` if the log has too few.
    pub fn of(histories: &[&[Step]], items: usize, is_purchase: &dyn Fn(&Step) -> bool) -> Option<Self> {
        let enough = |orders: Vec<Order>| (orders.len() >= FEWEST).then_some(orders);
        let all = enough(latest(histories, &|step| step.is_like() && is_purchase(step)))
            .or_else(|| has_sets(histories.iter().copied()).then(|| enough(latest(histories, &Step::is_like)))?)?;
        let mut starts = vec![0; items + 1];
        all.iter().flat_map(|order| &order.items).for_each(|&item| starts[item as usize + 1] += 1);
        (1..=items).for_each(|item| starts[item] += starts[item - 1]);
        let (mut by_item, mut next) = (vec![0; starts[items]], starts.clone());
        for (order, at) in all.iter().zip(0..) {
            for &item in &order.items {
                by_item[next[item as usize]] = at;
                next[item as usize] += 1;
            }
        }
        Some(Self { all, by_item, starts })
    }

    /// The size of the catalogue.
    pub fn item_count(&self) -> usize {
        self.starts.len() - 1
    }

    /// The orders that have an item, oldest first.
    pub fn with(&self, item: u32) -> &[u32] {
        &self.by_item[self.starts[item as usize]..self.starts[item as usize + 1]]
    }

    /// Those of them that are in a `range` of all orders.
    pub fn with_in(&self, item: u32, range: std::ops::Range<usize>) -> &[u32] {
        let orders = self.with(item);
        let [start, end] = [range.start, range.end].map(|edge| orders.partition_point(|&at| (at as usize) < edge));
        &orders[start..end]
    }
}

/// The latest visits with two or more items that `is_line` accepts, oldest first.
fn latest(histories: &[&[Step]], is_line: &dyn Fn(&Step) -> bool) -> Vec<Order> {
    let mut dated = Vec::new();
    for (history, user) in histories.iter().zip(0..) {
        let count = visits(history).count();
        for (at, visit) in visits(history).enumerate() {
            // Without times, each user's visits are taken to be spread evenly over the log.
            let when = (visit[0].time, ((at + 1) as u64 * u64::from(u32::MAX) / (count + 1) as u64) as u32);
            if visit.iter().filter(|step| is_line(step)).nth(1).is_some() {
                dated.push((when, user, visit));
            }
        }
    }
    dated.sort_unstable_by_key(|&(when, user, _)| (when, user));
    let (mut orders, mut lines) = (Vec::new(), 0);
    while lines < MOST_LINES
        && let Some((_, user, visit)) = dated.pop()
    {
        let items = Vec::from_iter(visit.iter().filter(|step| is_line(step)).map(|step| step.item.0));
        for mut items in items.rchunks(LARGEST).map(<[u32]>::to_vec) {
            items.sort_unstable();
            items.dedup();
            lines += items.len();
            orders.extend((items.len() > 1).then(|| Order { user, items: items.into() }));
        }
    }
    orders.reverse();
    orders
}
