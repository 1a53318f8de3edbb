//! How everybody else buys each item: how many do, how readily they buy it again, and how soon.

use forage_data::Step;

use crate::timeline::{DAY, Timeline};

/// An item's figures are shrunk towards the average item's, as though it had this many more purchases.
const PRIOR_PURCHASES: f32 = 8.0;

/// One item's figures, each as a ratio to the average item's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Habit {
    pub buyers: f32,
    /// The share of its purchases that the same user later followed with another.
    pub repurchase: f32,
    /// The geometric mean of the days between those, or of the occasions where the log has no times.
    pub interval: f32,
}

impl Habit {
    /// That of an item that nobody has bought yet.
    pub const NEW: Self = Self { buyers: Self::FEWEST_BUYERS, repurchase: 1.0, interval: 1.0 };
    const FEWEST_BUYERS: f32 = 0.1;
}

#[derive(Clone, Copy, Debug, Default)]
struct Counts {
    buyers: f32,
    /// The purchases after which their user came back at all.
    chances: f32,
    repurchases: f32,
    log_intervals: f32,
}

/// The counts behind every item's [`Habit`].
pub(crate) struct HabitCounts(Vec<Counts>);

#[derive(Clone, Copy, Default)]
struct Purchase {
    /// Counted from 1.
    user: usize,
    occasion: usize,
    /// In days or occasions from the start of the history.
    time: f32,
}

impl HabitCounts {
    pub fn new<'a>(histories: impl Iterator<Item = &'a [Step]>, items: usize, timeline: &Timeline) -> Self {
        let (mut counts, mut latest) = (vec![Counts::default(); items], vec![Purchase::default(); items]);
        for (user, history) in (1..).zip(histories) {
            let mut occasions = history.chunk_by(|before, step| !timeline.starts_occasion(before, step)).peekable();
            let mut now = Purchase { user, ..Purchase::default() };
            while let Some(steps) = occasions.next() {
                for step in steps.iter().filter(|step| step.is_like()) {
                    let earlier = std::mem::replace(&mut latest[step.item.index()], now);
                    let counts = &mut counts[step.item.index()];
                    if earlier.user != user {
                        counts.buyers += 1.0;
                    } else if earlier.occasion == now.occasion {
                        continue;
                    } else {
                        counts.repurchases += 1.0;
                        counts.log_intervals += (now.time - earlier.time).ln_1p();
                    }
                    counts.chances += f32::from(occasions.peek().is_some());
                }
                let pause = occasions.peek().and_then(|next| timeline.elapsed(steps[0].time, next[0].time));
                now.time += pause.map_or(1.0, |pause| pause as f32 / DAY as f32);
                now.occasion += 1;
            }
        }
        Self(counts)
    }

    pub fn habits(&self) -> Vec<Habit> {
        let total =
            |count: fn(&Counts) -> f32| self.0.iter().map(|counts| f64::from(count(counts))).sum::<f64>() as f32;
        let mean_buyers = (total(|item| item.buyers) + 1.0) / (total(|item| f32::from(item.buyers > 0.0)) + 1.0);
        let mean_rate = (total(|item| item.repurchases) + 1.0) / (total(|item| item.chances) + 1.0);
        let mean_interval = total(|item| item.log_intervals) / total(|item| item.repurchases).max(1.0);
        let habit = |item: &Counts| Habit {
            buyers: Habit::FEWEST_BUYERS + item.buyers / mean_buyers,
            repurchase: (item.repurchases / mean_rate + PRIOR_PURCHASES) / (item.chances + PRIOR_PURCHASES),
            interval: ((item.log_intervals - mean_interval * item.repurchases) / (item.repurchases + PRIOR_PURCHASES))
                .exp(),
        };
        self.0.iter().map(habit).collect()
    }
}
