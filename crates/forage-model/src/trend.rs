//! How each item's popularity at one time stands to its popularity over the whole log.
//!
//! Training adds that lift to every logit, as of the time of the event to predict. The network is then spared from
//! telling the date by a history, and items that came out in the same week do not look alike for that reason. The
//! finished model's biases take the lift as of the end of the log.

use forage_data::{Millis, Sequences, Step};

use crate::repeat::VISIT;

/// An event's weight halves over the time that this share of the log's newest likes took.
const RECENT_SHARE: f64 = 0.02;
/// How many likes' worth of doubt a change in popularity must overcome. The last trusts none.
const DOUBTS: [f64; 5] = [2.0, 8.0, 32.0, 128.0, 1e12];
/// Fewer recent likes than this cannot choose among the doubts.
const MIN_RECENT: usize = 100;
/// The log is cut into this many periods of equally many likes, or fewer if their lifts would be too many.
const PERIODS: usize = 32;
const MAX_LIFTS: usize = 8_000_000;
/// Quantiles of time are read off a sample of about this many steps.
const SAMPLE: usize = 200_000;

#[derive(Debug)]
pub(crate) struct Trend {
    pub periods: Vec<Period>,
    /// Each item's lift at the end of the log.
    pub now: Vec<f32>,
}

#[derive(Debug)]
pub(crate) struct Period {
    pub start: Millis,
    pub lifts: Vec<f32>,
    /// The lifts with one like fewer. They are for a user who had a share in the count, which must not give them away.
    pub others_lifts: Vec<f32>,
}

impl Trend {
    /// `None` if the log has too few times, or if its items' popularity does not change.
    ///
    /// The doubt is the one that, looking forward from a little before the end, best predicts the rest.
    pub fn new(histories: &Sequences, items: usize) -> Option<Self> {
        let counted = counted(histories, items);
        let likes = histories.steps().iter().zip(&counted).filter(|(_, counts)| **counts).map(|(step, _)| step);
        let mut times: Vec<Millis> =
            likes.clone().step_by(likes.clone().count().div_ceil(SAMPLE).max(1)).map(|step| step.time).collect();
        times.sort_unstable();
        let first_recent = times[times.len() - recent_count(&times)?];
        let past = &times[..times.partition_point(|&time| time < first_recent)];
        let then = Popularity::new(likes.clone().filter(|step| step.time < first_recent), past, items)?;
        let future: Vec<&Step> = likes.clone().filter(|step| step.time >= first_recent).collect();
        let scores = DOUBTS.map(|doubt| (then.log_likelihood(&future, doubt), doubt));
        let (_, doubt) = scores.into_iter().max_by(|a, b| a.0.total_cmp(&b.0))?;
        let now = Popularity::new(likes.clone(), &times, items).filter(|_| doubt < DOUBTS[DOUBTS.len() - 1])?;

        let count = (MAX_LIFTS / items).clamp(2, PERIODS);
        let starts: Vec<Millis> = (0..count).map(|period| times[period * times.len() / count]).collect();
        let mut counts = vec![vec![0.0; items]; count];
        for step in likes {
            counts[starts[1..].partition_point(|&start| start <= step.time)][step.item.index()] += 1.0;
        }
        let total: f64 = now.overall.iter().sum();
        let period = |(start, counts): (Millis, Vec<f64>)| {
            let share = counts.iter().sum::<f64>() / total;
            let lifts = |fewer: f64| {
                let lift = |(count, overall): (&f64, &f64)| lift((count - fewer).max(0.0), overall * share, doubt);
                counts.iter().zip(&now.overall).map(lift).map(|lift| lift.ln() as f32).collect()
            };
            Period { start, lifts: lifts(0.0), others_lifts: lifts(1.0) }
        };
        Some(Self {
            periods: starts.into_iter().zip(counts).map(period).collect(),
            now: (0..items).map(|item| now.lift(item, doubt).ln() as f32).collect(),
        })
    }

    /// The period of a step. One without a time has none.
    pub fn period_of(&self, step: &Step) -> Option<usize> {
        (step.time != 0).then(|| self.periods[1..].partition_point(|period| period.start <= step.time))
    }
}

/// Whether each step is a like that has a time, and is not one user's return to an item during the same visit.
fn counted(histories: &Sequences, items: usize) -> Vec<bool> {
    let (mut last, mut counted) = (vec![(usize::MAX, 0); items], Vec::with_capacity(histories.steps().len()));
    for (user, history) in histories.iter().enumerate() {
        counted.extend(history.iter().map(|step| {
            step.is_like() && step.time != 0 && {
                let (who, when) = std::mem::replace(&mut last[step.item.index()], (user, step.time));
                who != user || step.time.abs_diff(when) > VISIT
            }
        }));
    }
    counted
}

/// How many times more likes an item had than it would if its popularity never changed.
fn lift(likes: f64, expected: f64, doubt: f64) -> f64 {
    (likes + doubt) / (expected + doubt)
}

fn recent_count(times: &[Millis]) -> Option<usize> {
    Some(((times.len() as f64 * RECENT_SHARE) as usize).max(MIN_RECENT)).filter(|&recent| 2 * recent < times.len())
}

struct Popularity {
    overall: Vec<f64>,
    /// The same likes, each fading with its age.
    recent: Vec<f64>,
    /// What a like weighs in `recent` on average.
    fade: f64,
}

impl Popularity {
    /// Counts `likes`, of whose times `times` is a sorted sample.
    fn new<'a>(likes: impl Iterator<Item = &'a Step>, times: &[Millis], items: usize) -> Option<Self> {
        let recent = &times[times.len() - recent_count(times)?..];
        // A few times from a wrong clock must not stretch the present over years.
        let late = recent[recent.len() * 9 / 10];
        let now = late.saturating_add(late.saturating_sub(recent[0])).min(*recent.last()?);
        let half_life = now.abs_diff(recent[0]).max(1) as f64;
        let (mut overall, mut recent) = (vec![0.0; items], vec![0.0; items]);
        for step in likes {
            overall[step.item.index()] += 1.0;
            recent[step.item.index()] += (-(now.abs_diff(step.time.min(now)) as f64) / half_life).exp2();
        }
        Some(Self { fade: recent.iter().sum::<f64>() / overall.iter().sum::<f64>(), overall, recent })
    }

    fn lift(&self, item: usize, doubt: f64) -> f64 {
        lift(self.recent[item], self.overall[item] * self.fade, doubt)
    }

    fn log_likelihood(&self, likes: &[&Step], doubt: f64) -> f64 {
        let rate = |item: usize| (self.overall[item] + 1.0) * self.lift(item, doubt);
        let total: f64 = (0..self.overall.len()).filter(|&item| self.overall[item] > 0.0).map(rate).sum();
        likes.iter().map(|step| (rate(step.item.index()) / total).ln()).sum()
    }
}

#[cfg(test)]
mod tests {
    use forage_data::ItemId;

    use super::*;

    #[test]
    fn one_like_from_the_far_future_hides_no_trend() {
        let like =
            |at: i64| Step { time: 1 + 1000 * at, ..Step::click(ItemId(if at < 4500 { at as u32 % 5 } else { 5 })) };
        let histories: Sequences = (0..5000).chain([1 << 40]).map(|at| vec![like(at)]).collect();
        let now = Trend::new(&histories, 6).unwrap().now;
        assert!(now[5] > 1.0 && now[0] < -1.0, "{now:?}");
    }
}
