//! How each item's popularity at one time stands to its popularity over the whole log.
//!
//! Training adds the log of that ratio, the trend bias, to every logit, as of the time of the event to predict. The network is then spared from
//! telling the date by a history, and items that came out in the same week do not look alike for that reason. The
//! finished model's biases take the trend bias as of the end of the log.

use forage_data::{ItemId, Millis, Step};

use crate::timeline::{DAY, TIME_SAMPLE, Timeline, VISIT_TIMEOUT, visits};

/// The choices for a like's half-life, each as the time that this share of the log's newest likes took.
const HALF_LIVES: [f64; 4] = [0.01, 0.02, 0.05, 0.12];
/// The half-life and the prior are chosen by how well they would have predicted this share of the newest likes.
const JUDGED_SHARE: f64 = 0.05;
/// The strengths of the prior that popularity does not change, in likes. The last believes no change at all.
const PRIORS: [f64; 5] = [2.0, 8.0, 32.0, 128.0, 1e12];
/// Fewer recent likes than this cannot choose among the priors.
const MIN_RECENT: usize = 100;
/// The log is cut into this many periods of equally many likes, or fewer if their biases would be too many.
const PERIODS: usize = 32;
const MAX_BIASES: usize = 8_000_000;
/// The period of a step that has no usable time.
const NO_PERIOD: u8 = u8::MAX;

#[derive(Debug)]
pub(crate) struct Trend {
    pub periods: Vec<Period>,
    /// Each item's trend bias at the end of the log.
    pub now: Vec<f32>,
    /// What the average like weighs at the end of the log, beside a new one.
    pub fade: f32,
    dating: Dating,
}

#[derive(Debug)]
pub(crate) struct Period {
    pub start: Millis,
    pub biases: Vec<f32>,
    /// The biases with one like fewer. They are for a user who had a share in the count, which must not give them away.
    pub others_biases: Vec<f32>,
}

/// How steps are placed in time.
#[derive(Clone, Copy, Debug)]
enum Dating {
    /// By their own times. One after the `horizon` is from a wrong clock, and counts as having none.
    Times { horizon: Millis },
    /// In a log without times, everybody's last visit stands for the present, and each one before for an earlier day.
    FromTheEnd,
}

impl Dating {
    /// The time of each step, or 0.
    fn times(self, history: &[Step]) -> Vec<Millis> {
        match self {
            Self::Times { horizon } => {
                history.iter().map(|step| if step.time <= horizon { step.time } else { 0 }).collect()
            }
            Self::FromTheEnd => {
                let first = -DAY * visits(history).count() as Millis;
                (0..).zip(visits(history)).flat_map(|(at, steps)| steps.iter().map(move |_| first + at * DAY)).collect()
            }
        }
    }
}

#[derive(Clone, Copy)]
struct Like {
    item: ItemId,
    time: Millis,
}

impl Trend {
    /// `None` if the log cannot be placed in time, or if its items' popularity does not change.
    ///
    /// The half-life and prior are those that, looking forward from a little before the end, best predict the rest.
    pub fn new(histories: &[&[Step]], items: usize, timeline: &Timeline, now: Option<Millis>) -> Option<Self> {
        let dating = match timeline.end {
            0 if timeline.has_visits => Dating::FromTheEnd,
            0 => return None,
            end => Dating::Times { horizon: now.map_or(end, |now| end.max(now + DAY)) },
        };
        let counted = counted(histories, items, dating);
        let dated = histories.iter().flat_map(|history| history.iter().zip(dating.times(history)));
        let likes =
            dated.zip(&counted).filter(|(_, counts)| **counts).map(|((step, time), _)| Like { item: step.item, time });
        let stride = counted.iter().filter(|&&counts| counts).count().div_ceil(TIME_SAMPLE).max(1);
        let mut times: Vec<Millis> = likes.clone().step_by(stride).map(|like| like.time).collect();
        times.sort_unstable();
        let first_recent = times[times.len() - recent_count(&times, JUDGED_SHARE)?];
        let past = &times[..times.partition_point(|&time| time < first_recent)];
        let future: Vec<Like> = likes.clone().filter(|like| like.time >= first_recent).collect();
        let trials = HALF_LIVES.into_iter().filter_map(|half_life| {
            let then = Popularity::new(likes.clone().filter(|like| like.time < first_recent), past, items, half_life)?;
            Some(PRIORS.map(|prior| (then.log_likelihood(&future, prior), half_life, prior)))
        });
        let (_, half_life, prior) = trials.flatten().max_by(|a, b| a.0.total_cmp(&b.0))?;
        let now =
            Popularity::new(likes.clone(), &times, items, half_life).filter(|_| prior < PRIORS[PRIORS.len() - 1])?;

        let count = (MAX_BIASES / items).clamp(2, PERIODS);
        let mut starts: Vec<Millis> = (0..count).map(|period| times[period * times.len() / count]).collect();
        starts.dedup();
        let mut counts = vec![vec![0.0; items]; starts.len()];
        likes.for_each(|like| {
            counts[starts[1..].partition_point(|&start| start <= like.time)][like.item.index()] += 1.0
        });
        let total: f64 = now.overall.iter().sum();
        let period = |(start, counts): (Millis, Vec<f64>)| {
            let share = counts.iter().sum::<f64>() / total;
            let biases = |fewer: f64| {
                let ratio = |(count, overall): (&f64, &f64)| ratio((count - fewer).max(0.0), overall * share, prior);
                counts.iter().zip(&now.overall).map(ratio).map(|ratio| ratio.ln() as f32).collect()
            };
            Period { start, biases: biases(0.0), others_biases: biases(1.0) }
        };
        Some(Self {
            periods: starts.into_iter().zip(counts).map(period).collect(),
            now: (0..items).map(|item| now.ratio(item, prior).ln() as f32).collect(),
            fade: now.fade as f32,
            dating,
        })
    }

    /// The number of each step's period. That of a step without a time is beyond the last.
    pub fn periods_of(&self, history: &[Step]) -> impl Iterator<Item = u8> {
        self.dating.times(history).into_iter().map(|time| match time {
            0 => NO_PERIOD,
            time => self.periods[1..].partition_point(|period| period.start <= time) as u8,
        })
    }

    #[cfg(test)]
    pub fn of_periods(periods: Vec<Period>) -> Self {
        Self { periods, now: Vec::new(), fade: 1.0, dating: Dating::Times { horizon: Millis::MAX } }
    }
}

/// Whether each step is a like that has a time, and is not one user's return to an item during the same visit.
fn counted(histories: &[&[Step]], items: usize, dating: Dating) -> Vec<bool> {
    let (mut last, mut counted) = (vec![(usize::MAX, 0); items], Vec::new());
    for (user, history) in histories.iter().enumerate() {
        counted.extend(history.iter().zip(dating.times(history)).map(|(step, time)| {
            step.is_like() && time != 0 && {
                let (who, when) = std::mem::replace(&mut last[step.item.index()], (user, time));
                who != user || time.abs_diff(when) > VISIT_TIMEOUT as u64
            }
        }));
    }
    counted
}

/// How many times more likes an item had than it would if its popularity never changed.
fn ratio(likes: f64, expected: f64, prior: f64) -> f64 {
    (likes + prior) / (expected + prior)
}

fn recent_count(times: &[Millis], share: f64) -> Option<usize> {
    Some(((times.len() as f64 * share) as usize).max(MIN_RECENT)).filter(|&recent| 2 * recent < times.len())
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
    fn new(likes: impl Iterator<Item = Like>, times: &[Millis], items: usize, half_life: f64) -> Option<Self> {
        let recent = &times[times.len() - recent_count(times, half_life)?..];
        // A few times from a wrong clock must not stretch the present over years.
        let late = recent[recent.len() * 9 / 10];
        let now = late.saturating_add(late.saturating_sub(recent[0])).min(*recent.last()?);
        let half_life = now.abs_diff(recent[0]).max(1) as f64;
        let (mut overall, mut recent) = (vec![0.0; items], vec![0.0; items]);
        for like in likes {
            overall[like.item.index()] += 1.0;
            recent[like.item.index()] += (-(now.abs_diff(like.time.min(now)) as f64) / half_life).exp2();
        }
        Some(Self { fade: recent.iter().sum::<f64>() / overall.iter().sum::<f64>(), overall, recent })
    }

    fn ratio(&self, item: usize, prior: f64) -> f64 {
        ratio(self.recent[item], self.overall[item] * self.fade, prior)
    }

    fn log_likelihood(&self, likes: &[Like], prior: f64) -> f64 {
        let rate = |item: usize| (self.overall[item] + 1.0) * self.ratio(item, prior);
        let total: f64 = (0..self.overall.len()).filter(|&item| self.overall[item] > 0.0).map(rate).sum();
        likes.iter().map(|like| (rate(like.item.index()) / total).ln()).sum()
    }
}
