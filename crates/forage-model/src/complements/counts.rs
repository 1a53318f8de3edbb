//! What the orders up to some point say of an item's likeliest complements.
//!
//! An order's age is the share of the orders that came after it, so a log needs no dates. An order weighs less by the
//! root of its size, since a large one says less of any pair in it.

use foldhash::HashMap;

use super::likeness::Likeness;
use super::orders::Orders;

/// How many items are scored for each anchor, and how many figures each has.
const CANDIDATES: usize = 48;
pub(super) const FEATURES: usize = 6 + SALES_HALF_LIVES.len();
/// Sales are counted at each of these half-lives, from which a scorer can tell what is rising and what has run out.
const SALES_HALF_LIVES: [f32; 5] = [0.006, 0.02, 0.06, 0.25, f32::INFINITY];
/// The places among those of the latest sales, of the half-life at which pairs are counted too, and of all sales.
const LATEST: usize = 2;
const RECENT: usize = 3;
const EVER: usize = 4;
/// What each item is taken to have sold beyond what it did.
const SALES_PRIOR: f32 = 0.02;
/// How many lines of the latest sales are added to an anchor's own, in choosing its candidates.
const PAIRS_PRIOR: f32 = 60.0;
/// An anchor's orders are read, from the newest, until they come to this many lines.
const MOST_LINES: usize = 40_000;
/// No user has more orders counted for one anchor, so nobody can make a pair by repeating it.
const MOST_BY_A_USER: u32 = 16;

/// The items that may be an anchor's complements.
pub(super) struct Candidates {
    pub items: Vec<u32>,
    /// All are logs. The first is a plain estimate of the item's share of the other lines.
    pub features: Vec<[f32; FEATURES]>,
}

/// How often two items were in one order.
#[derive(Clone, Copy, Default)]
struct Pairs {
    plain: f32,
    /// These two are weighted.
    ever: f32,
    recent: f32,
}

impl std::ops::AddAssign for Pairs {
    fn add_assign(&mut self, other: Self) {
        *self =
            Self { plain: self.plain + other.plain, ever: self.ever + other.ever, recent: self.recent + other.recent };
    }
}

pub(super) struct Counts<'a> {
    orders: &'a Orders,
    likeness: &'a Likeness,
    /// What each of the orders that are counted adds to its pairs.
    weights: Vec<Pairs>,
    /// Each item's share of the sales, at each half-life.
    sales: Vec<[f32; SALES_HALF_LIVES.len()]>,
    best_sellers: Vec<u32>,
}

impl<'a> Counts<'a> {
    /// Of the oldest `count` orders.
    pub fn new(orders: &'a Orders, likeness: &'a Likeness, count: usize) -> Self {
        let (mut sales, mut weights) = (vec![[SALES_PRIOR; _]; orders.item_count()], Vec::with_capacity(count));
        let add = |sums: &mut [f32; _], more: &[f32; SALES_HALF_LIVES.len()]| {
            sums.iter_mut().zip(more).for_each(|(sum, more)| *sum += more)
        };
        for (at, order) in orders[..count].iter().enumerate() {
            let age = 1.0 - at as f32 / count as f32;
            let weight =
                SALES_HALF_LIVES.map(|half_life| (-age / half_life).exp2() / (order.items.len() as f32).sqrt());
            order.items.iter().for_each(|&item| add(&mut sales[item as usize], &weight));
            weights.push(Pairs { plain: 1.0, ever: weight[EVER], recent: weight[RECENT] });
        }
        let mut sold = Vec::from_iter((0..sales.len() as u32).filter(|&item| sales[item as usize][EVER] > SALES_PRIOR));
        let mut totals = [0.0; SALES_HALF_LIVES.len()];
        sold.iter().for_each(|&item| add(&mut totals, &sales[item as usize]));
        sales.iter_mut().flat_map(|sales| sales.iter_mut().zip(totals)).for_each(|(sales, total)| *sales /= total);
        keep_best(&mut sold, |item| sales[item as usize][LATEST]);
        Self { orders, likeness, weights, sales, best_sellers: sold }
    }

    /// The candidates of each of these anchors.
    pub fn candidates(&self, anchors: &[u32]) -> Vec<Candidates> {
        let mut pairs = vec![Pairs::default(); self.sales.len()];
        anchors.iter().map(|&anchor| self.candidates_of(anchor, &mut pairs)).collect()
    }

    /// `pairs` has room for every item. It is all zeros, before and after.
    fn candidates_of(&self, anchor: u32, pairs: &mut [Pairs]) -> Candidates {
        let own = self.orders.with_in(anchor, 0..self.weights.len());
        let (mut met, mut by_user, mut lines) = (Vec::new(), HashMap::<u32, u32>::default(), 0);
        for &at in own.iter().rev() {
            let (order, weight) = (&self.orders[at as usize], self.weights[at as usize]);
            let times = by_user.entry(order.user).and_modify(|times| *times += 1).or_insert(1);
            if *times > MOST_BY_A_USER {
                continue;
            }
            for &item in &order.items {
                met.extend((pairs[item as usize].plain == 0.0).then_some(item));
                pairs[item as usize] += weight;
            }
            lines += order.items.len();
            if lines >= MOST_LINES {
                break;
            }
        }
        let unmet = self.best_sellers.iter().filter(|&&item| pairs[item as usize].plain == 0.0);
        let mut items = Vec::from_iter(met.iter().chain(unmet).copied().filter(|&item| item != anchor));
        let mut all = Pairs::default();
        items.iter().for_each(|&item| all += pairs[item as usize]);

        let to_ever = all.ever / all.recent.max(f32::MIN_POSITIVE);
        let estimate = |item: u32| {
            let Pairs { ever, recent, .. } = pairs[item as usize];
            (ever + recent * to_ever + PAIRS_PRIOR * self.sales[item as usize][LATEST]) / (2.0 * all.ever + PAIRS_PRIOR)
        };
        keep_best(&mut items, estimate);
        let describe = |&item: &u32| {
            let (Pairs { plain, ever, recent }, sales) = (pairs[item as usize], self.sales[item as usize]);
            let shrunk = |count: f32, all: f32, sales: f32| (count + (0.1 * all + 5.0) * sales) / (1.1 * all + 5.0);
            let (ever, recent) = (shrunk(ever, all.ever, sales[EVER]), shrunk(recent, all.recent, sales[RECENT]));
            let ([a, b, c, d, e], likeness) = (sales, 1.0 + self.likeness.between(anchor, item).max(0.0));
            [estimate(item), ever, recent, plain + 0.3, own.len() as f32 + 1.0, likeness, a, b, c, d, e].map(f32::ln)
        };
        let features = items.iter().map(describe).collect();
        met.iter().for_each(|&item| pairs[item as usize] = Pairs::default());
        Candidates { items, features }
    }
}

/// Keeps the [`CANDIDATES`] items with the highest scores.
fn keep_best(items: &mut Vec<u32>, score: impl Fn(u32) -> f32) {
    if items.len() > CANDIDATES {
        let mut scored = Vec::from_iter(items.iter().map(|&item| (score(item), item)));
        let best = scored.select_nth_unstable_by(CANDIDATES, |a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1))).0;
        *items = best.iter().map(|&(_, item)| item).collect();
    }
}
