//! Moving each item's bias from its popularity over the whole log to its popularity now.

use forage_data::{Millis, Sequences};

/// An event's weight halves over the time that this share of the log's newest likes took.
const RECENT_SHARE: f64 = 0.02;
/// How many likes' worth of doubt a change in popularity must overcome. The last trusts none.
const DOUBTS: [f64; 5] = [2.0, 8.0, 32.0, 128.0, 1e12];
/// Fewer recent likes than this cannot choose among the doubts.
const MIN_RECENT: usize = 100;

/// For each item, the log of how much more popular it is lately than overall. `None` if the log has too few times.
///
/// The doubt is the one that, looking forward from a little before the end, best predicts the rest. So a log whose
/// tastes do not change is left as it is.
pub(super) fn trends(histories: &Sequences, items: usize) -> Option<Vec<f32>> {
    let timed = histories.steps().iter().filter(|step| step.is_like() && step.time != 0);
    let mut likes: Vec<(Millis, u32)> = timed.map(|step| (step.time, step.item.0)).collect();
    likes.sort_unstable();
    let first_recent = likes.get(likes.len() - recent_count(&likes)?)?.0;
    let (past, future) = likes.split_at(likes.partition_point(|like| like.0 < first_recent));

    let then = Popularity::new(past, items)?;
    let scores = DOUBTS.map(|doubt| (then.log_likelihood(future, doubt), doubt));
    let (_, doubt) = scores.into_iter().max_by(|a, b| a.0.total_cmp(&b.0))?;
    let now = Popularity::new(&likes, items)?;
    Some((0..items).map(|item| now.lift(item, doubt).ln() as f32).collect())
}

fn recent_count(likes: &[(Millis, u32)]) -> Option<usize> {
    Some(((likes.len() as f64 * RECENT_SHARE) as usize).max(MIN_RECENT)).filter(|&recent| 2 * recent < likes.len())
}

struct Popularity {
    overall: Vec<f64>,
    /// The same likes, each fading with its age.
    recent: Vec<f64>,
    /// What a like weighs in `recent` on average.
    fade: f64,
}

impl Popularity {
    /// Counts `likes`, which are oldest first.
    fn new(likes: &[(Millis, u32)], items: usize) -> Option<Self> {
        let now = likes.last()?.0;
        let half_life = now.abs_diff(likes[likes.len() - recent_count(likes)?].0).max(1) as f64;
        let (mut overall, mut recent) = (vec![0.0; items], vec![0.0; items]);
        for &(time, item) in likes {
            overall[item as usize] += 1.0;
            recent[item as usize] += (-(now.abs_diff(time) as f64) / half_life).exp2();
        }
        Some(Self { fade: recent.iter().sum::<f64>() / likes.len() as f64, overall, recent })
    }

    fn lift(&self, item: usize, doubt: f64) -> f64 {
        (self.recent[item] + doubt) / (self.overall[item] * self.fade + doubt)
    }

    fn log_likelihood(&self, likes: &[(Millis, u32)], doubt: f64) -> f64 {
        let rate = |item: usize| (self.overall[item] + 1.0) * self.lift(item, doubt);
        let total: f64 = (0..self.overall.len()).filter(|&item| self.overall[item] > 0.0).map(rate).sum();
        likes.iter().map(|&(_, item)| (rate(item as usize) / total).ln()).sum()
    }
}
