//! What each arm of an experiment has earned, and which is ahead.

use forage_data::Millis;
use forage_store::{ArmSums, StoredExperiment, Sums};
use serde::Serialize;

use super::sequential::{Gain, Sample, in_words, is_split_uneven};
use super::totals::Counts;
use crate::api::Arm;

/// How the arms of an experiment have done.
#[derive(Clone, Debug, PartialEq)]
pub struct Experiment {
    /// Counted from 1.
    pub id: i64,
    /// What it was called when it was started.
    pub name: String,
    /// When it began.
    pub since: Millis,
    /// When it ended, if it has and that is known.
    pub ended: Option<Millis>,
    /// Whether users are still served by these arms.
    pub is_running: bool,
    /// In the order in which they were given.
    pub arms: Vec<ArmResult>,
    /// What they are judged by. `None` while there is nothing to judge by.
    pub measure: Option<Measure>,
    /// The arm that is clearly ahead of every other, if one is.
    pub winner: Option<String>,
    /// A sentence that says which arm is ahead, by how much, and whether that is clear yet.
    pub summary: String,
    /// Whether the arms' numbers of users are further from their shares than chance explains.
    pub is_split_uneven: bool,
}

/// What one arm's users have done since each was assigned.
#[derive(Clone, Debug, PartialEq)]
pub struct ArmResult {
    /// The arm, as it was given.
    pub arm: Arm,
    /// The users and sessions that have asked for a recommendation.
    pub users: u64,
    /// How often they asked.
    pub recommendations: u64,
    /// Its impressions and clicks. An outside arm has those that the application reported.
    pub counts: Counts,
    /// All their purchase events, whether or not a slate led to them.
    pub orders: u64,
    /// The amounts of those, less refunds.
    pub revenue: f64,
    /// Against the first arm, by the experiment's measure. `None` for that arm, and while there is too little to go by.
    pub gain: Option<Gain>,
}

/// What arms are judged by, for each user: the first of these that the application sends.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, strum::Display)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Measure {
    /// The amounts of purchases, less refunds.
    Revenue,
    /// Purchase events.
    Orders,
    /// Clicks on the arm's slates.
    Clicks,
}

impl Measure {
    fn of(self, sums: &ArmSums) -> Sums {
        match self {
            Self::Revenue => sums.revenue,
            Self::Orders => sums.orders,
            Self::Clicks => sums.clicks,
        }
    }

    fn choose(arms: &[(Arm, ArmSums)]) -> Option<Self> {
        // An outside arm whose impressions are not reported can get no clicks, and would lose for that alone.
        let hides_clicks = arms.iter().any(|(arm, sums)| arm.external && sums.figures.impressions == 0);
        let is_sent = |&measure: &Self| arms.iter().any(|(_, sums)| measure.of(sums).nonzero > 0);
        [Self::Revenue, Self::Orders, Self::Clicks]
            .into_iter()
            .find(is_sent)
            .filter(|&found| found != Self::Clicks || !hides_clicks)
    }
}

impl Experiment {
    pub(super) fn judge(stored: &StoredExperiment, arms: Vec<(Arm, ArmSums)>) -> Self {
        let measure = Measure::choose(&arms);
        let sample =
            |sums: &ArmSums| Sample { users: sums.users, sums: measure.map(|by| by.of(sums)).unwrap_or_default() };
        let samples = Vec::from_iter(arms.iter().map(|(arm, sums)| (&*arm.name, sample(sums))));
        let (winner, summary) = verdict(samples.clone(), measure, stored.ended.is_none());
        let result = |(at, (arm, sums)): (usize, &(Arm, ArmSums))| ArmResult {
            arm: arm.clone(),
            users: sums.users as u64,
            recommendations: sums.figures.recommendations as u64,
            counts: Counts { impressions: sums.figures.impressions as u64, clicks: sums.figures.clicks as u64 },
            orders: sums.figures.orders as u64,
            revenue: sums.figures.revenue,
            gain: (at > 0).then(|| Gain::of(samples[at].1, samples[0].1, arms.len())).flatten(),
        };
        Self {
            id: stored.id,
            name: stored.name.clone(),
            since: stored.started,
            ended: stored.ended,
            is_running: stored.ended.is_none(),
            arms: arms.iter().enumerate().map(result).collect(),
            measure,
            winner,
            summary,
            is_split_uneven: is_split_uneven(&Vec::from_iter(
                arms.iter().map(|(arm, sums)| (arm.share.into(), sums.users)),
            )),
        }
    }
}

/// The winner, if there is one, and the sentence.
fn verdict(mut arms: Vec<(&str, Sample)>, measure: Option<Measure>, is_running: bool) -> (Option<String>, String) {
    arms.sort_by(|a, b| b.1.mean().total_cmp(&a.1.mean()));
    let (Some(measure), &[(first, best), (second, next), ..]) = (measure, &arms[..]) else {
        let why = if arms.len() < 2 { "There is only one arm" } else { "No purchase or click can be compared" };
        return (None, format!("{why}, so no arm is ahead."));
    };
    if best.mean() == next.mean() {
        return (None, format!("{first} and {second} are level in {measure} per user."));
    }
    let lead = in_words(best.mean(), next.mean());
    let lead = format!("{first} is ahead of {second} by {} in {measure} per user", lead.trim_start_matches('+'));
    let yet = if is_running { " yet" } else { "" };
    let Some(gain) = Gain::of(best, next, arms.len()) else {
        return (None, format!("{lead}, but that is not clear{yet}: there is too little to go by."));
    };
    let [_, low, high] = gain.in_words();
    let range = format!("the true gain is from {low} to {high}");
    match arms[1..].iter().all(|&(_, other)| Gain::of(best, other, arms.len()).is_some_and(Gain::is_clear)) {
        true => (Some(first.to_owned()), format!("{lead}, and that is clear: {range}.")),
        false => (None, format!("{lead}, but its lead is not clear{yet}: {range}.")),
    }
}
