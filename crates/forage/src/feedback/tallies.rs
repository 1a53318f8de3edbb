//! What each item has earned and when, for trending rows, new rows and goals other than clicks.
//!
//! They are counted from the whole log when a request first needs them, and again whenever that is cheap beside the
//! time that has passed. So they are never saved, and no erasure, import or failover can leave them wrong.

use std::sync::Arc;
use std::time::{Duration, Instant};

use forage_data::{ItemId, Meaning, Millis, OddTime, Step, UserId, odd_time};
use parking_lot::Mutex;
use quick_cache::sync::Cache;

use crate::api::Window;

/// Counting takes at most one part in this many of a core's time.
const REST: u32 = 12;
/// An item's rate of purchases is shrunk to the shop's as if by this many likes, and its mean value by this many.
const PURCHASE_PRIOR: f32 = 20.0;
const VALUE_PRIOR: f32 = 2.0;
/// No goal may make one item count for more than this many times the mean item, or for less than its inverse.
const MOST_ODDS: f32 = 1000.0;

/// The latest [`Tallies`], if any request has needed them.
#[derive(Default)]
pub(crate) struct TallyCache {
    latest: Mutex<Option<Counted>>,
    counting: Mutex<()>,
}

struct Counted {
    tallies: Arc<Tallies>,
    /// The numbers of events and items then.
    as_of: (usize, usize),
    fresh_until: Instant,
}

impl TallyCache {
    pub fn get(&self) -> Option<Arc<Tallies>> {
        self.latest.lock().as_ref().map(|counted| counted.tallies.clone())
    }

    pub fn is_due(&self, now: (usize, usize)) -> bool {
        self.latest.lock().as_ref().is_none_or(|counted| counted.as_of != now && Instant::now() >= counted.fresh_until)
    }

    /// Counts afresh if that is due. Once there are tallies, nobody waits for another thread's counting.
    pub fn refresh<E>(&self, now: (usize, usize), count: impl FnOnce() -> Result<Tallies, E>) -> Result<(), E> {
        let alone = if self.get().is_none() { Some(self.counting.lock()) } else { self.counting.try_lock() };
        if alone.is_some() && self.is_due(now) {
            let started = Instant::now();
            let tallies = count()?.into();
            // A small shop's are always exact.
            let rest = (started.elapsed() * REST).saturating_sub(Duration::from_millis(50));
            *self.latest.lock() = Some(Counted { tallies, as_of: now, fresh_until: Instant::now() + rest });
        }
        Ok(())
    }
}

#[derive(Clone, Copy, Default)]
struct Tally {
    likes: f32,
    purchases: f32,
    valued: f32,
    value: f32,
    first_event: Option<Millis>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Like {
    item: ItemId,
    user: UserId,
    time: Millis,
}

/// Takes a log's weighted events in any order.
pub(crate) struct Tallying {
    now: Millis,
    items: Vec<Tally>,
    /// Each user's first liked item, and whether they have liked another.
    users: Vec<Option<(ItemId, bool)>>,
    recent: Vec<Like>,
    end: Millis,
}

impl Tallying {
    pub fn new(items: usize, now: Millis) -> Self {
        Self { now, items: vec![Tally::default(); items], users: Vec::new(), recent: Vec::new(), end: 0 }
    }

    pub fn count(&mut self, user: UserId, step: &Step, meaning: Meaning, value: Option<f32>) {
        let Some(tally) = self.items.get_mut(step.item.index()) else { return };
        // A short watch is no like, and is the very thing that the mean value must count.
        if let Some(value) = value.filter(|&value| value >= 0.0 && meaning != Meaning::Undo) {
            (tally.valued, tally.value) = (tally.valued + 1.0, tally.value + value);
        }
        if !step.is_like() || odd_time(step.time, self.now) == Some(OddTime::Future) {
            return;
        }
        tally.likes += 1.0;
        tally.purchases += f32::from(meaning == Meaning::Purchase);
        tally.first_event = Some(tally.first_event.map_or(step.time, |first| first.min(step.time)));
        self.users.resize(self.users.len().max(user.index() + 1), None);
        let (first, has_other) = self.users[user.index()].get_or_insert((step.item, false));
        *has_other |= *first != step.item;

        self.end = self.end.max(step.time);
        let start = self.end - Window::LONGEST.0;
        if self.recent.len() == self.recent.capacity() {
            self.recent.retain(|like| like.time > start);
            self.recent.reserve(self.recent.len());
        }
        if step.time > start {
            self.recent.push(Like { item: step.item, user, time: step.time });
        }
    }

    /// `listed_on` gives the date on which the catalogue says that an item was added.
    pub fn finish(mut self, listed_on: impl Fn(ItemId) -> Option<Millis>) -> Tallies {
        // Each user's last like of an item is all that a window needs.
        self.recent.sort_unstable_by(|a, b| b.cmp(a));
        self.recent.dedup_by_key(|like| (like.item, like.user));
        let is_established = |like: &Like| self.users[like.user.index()].is_some_and(|(_, has_other)| has_other);
        let recent = self.recent.iter().map(|like| (like.item, like.time, is_established(like))).collect();

        // Items are numbered as they arrive, so one with no date and no event came no earlier than those before it.
        let mut latest = Millis::MIN;
        let mut arrivals = Vec::from_iter((0..).map(ItemId).zip(&self.items).map(|(item, tally)| {
            let known = listed_on(item).or(tally.first_event);
            latest = latest.max(known.unwrap_or(latest));
            (known.unwrap_or(latest), item)
        }));
        arrivals.sort_unstable_by(|a, b| b.cmp(a));
        Tallies {
            end: self.end,
            recent,
            arrivals,
            purchase_odds: log_rates(&self.items, PURCHASE_PRIOR, |tally| (tally.purchases, tally.likes)),
            value_odds: log_rates(&self.items, VALUE_PRIOR, |tally| (tally.value, tally.valued)),
            trends: Cache::new(16),
        }
    }
}

/// The log of each item's rate over the shop's, shrunk to that by `prior` trials. `None` if the shop's is 0.
fn log_rates(items: &[Tally], prior: f32, of: fn(&Tally) -> (f32, f32)) -> Option<Arc<Vec<f32>>> {
    let sum = |(a, b): (f64, f64), (amount, trials): (f32, f32)| (a + f64::from(amount), b + f64::from(trials));
    let (amount, trials) = items.iter().map(of).fold((0.0, 0.0), sum);
    let mean = (amount / trials) as f32;
    let log_rate = |(amount, trials): (f32, f32)| {
        ((amount / mean + prior) / (trials + prior)).clamp(MOST_ODDS.recip(), MOST_ODDS).ln()
    };
    (amount > 0.0).then(|| Arc::new(items.iter().map(of).map(log_rate).collect()))
}

pub(crate) struct Tallies {
    /// The time of the last like.
    pub end: Millis,
    /// The latest likes by item, each with whether its user has liked something else too.
    recent: Vec<(ItemId, Millis, bool)>,
    /// When each item arrived, the newest first.
    pub arrivals: Vec<(Millis, ItemId)>,
    /// The log of how much likelier than usual a like of each item is to be a purchase.
    pub purchase_odds: Option<Arc<Vec<f32>>>,
    /// The log of each item's mean value over the shop's.
    pub value_odds: Option<Arc<Vec<f32>>>,
    trends: Cache<Millis, Arc<[(ItemId, f32)]>>,
}

impl Tallies {
    /// How many different users liked each item in a window, the most first. One-click visitors can double an item's
    /// count and add their logarithm, as in its popularity. Earlier likes only break ties, and fill a quiet window.
    pub fn trend(&self, Window(length): Window) -> Arc<[(ItemId, f32)]> {
        let count = |likes: &[(ItemId, Millis, bool)]| {
            let within = || likes.iter().filter(|(_, time, _)| self.end - time < length);
            let (backers, all) =
                (within().filter(|(.., is_established)| *is_established).count() as u64, within().count());
            (likes[0].0, super::stats::credible(all as u64, backers) as f32 + 0.01 * (likes.len() as f32).ln_1p())
        };
        self.trends.get(&length).unwrap_or_else(|| {
            let mut counts = Vec::from_iter(self.recent.chunk_by(|a, b| a.0 == b.0).map(count));
            counts.sort_by(|a, b| b.1.total_cmp(&a.1));
            let counts = Arc::<[_]>::from(counts);
            self.trends.insert(length, counts.clone());
            counts
        })
    }
}
