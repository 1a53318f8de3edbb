//! Scoring a model, and counting beside it, on the last visits and likes of some users, which it has not been shown.

use forage_data::Step;
use rand::seq::SliceRandom;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::Log;
use crate::learner::History;
use crate::repeat::{Evidence, Shares};
use crate::trend::Period;
use crate::{Case, Comparison, Model, Random, Rank, counting};

const MAX_USERS: usize = 4000;
/// Fewer users are held out of a large catalogue, so that a validation computes at most this many logits.
const LOGITS_PER_VALIDATION: usize = 400_000_000;
/// Of the likes that follow another event, at most one in this many is held out.
const SPARED: usize = 10;
/// Where the log has visits, one case in this many is still of a last like, so that the rest of a visit is judged too.
const LIKE_CASES: usize = 4;
/// How many cases one thread takes at a time.
const CASES_PER_TASK: usize = 128;
/// The choices for [`Model::new_visit_scale`].
const SCALES: [f32; 4] = [1.0, 0.8, 0.6, 0.4];
/// The length of the slates by which a model is compared with counting.
const SLATE: usize = 10;
/// Counting serves if it is this many standard errors ahead. The model that is judged has had half of its training.
const TOLERANCE: f64 = 1.5;

/// How well the held-out events were predicted after an epoch.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Validation {
    /// Counted from 1.
    pub epoch: usize,
    /// The share of a user's held-out likes that were ranked in the top 10, on average.
    pub hit_rate: f64,
    /// NDCG with no cut-off, which is steadier than the hit rate and so decides when to stop.
    pub ndcg: f64,
}

/// How a model did beside counting on one task, by NDCG@10 on held-out events.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Contest {
    /// Whether the task was the whole of a user's next visit, as against the next like within one.
    pub new_visit: bool,
    /// Counting is the incumbent, and the model the candidate.
    #[serde(flatten)]
    pub comparison: Comparison,
    /// Whether the model lost by more than chance would explain, so that counting serves such requests.
    pub counting_serves: bool,
}

/// A log with the last visit or like of some users set aside.
pub(super) struct Split<'a> {
    log: &'a Log<'a>,
    pub training: Vec<History<'a>>,
    cases: Vec<Case<'a>>,
    /// The period of the trend that each case falls in.
    periods: Vec<Option<&'a Period>>,
}

impl<'a> Split<'a> {
    pub fn new(log: &'a Log, random: &mut Random) -> Self {
        let (repeats, statistics) = (log.options.repeats, &log.statistics);
        let mut training = log.histories();
        training.shuffle(random);
        let (mut cases, mut periods, mut spare) = (Vec::new(), Vec::new(), statistics.transitions / SPARED);
        let wanted = MAX_USERS.min(LOGITS_PER_VALIDATION / statistics.likes.len());
        for history in &mut training {
            if cases.len() == wanted || spare == 0 {
                break;
            }
            let wants_visit = log.timeline.has_visits && cases.len() % LIKE_CASES != 0;
            let choose = match (wants_visit, log.timeline.has_sets) {
                (true, _) => Case::last_visit,
                (false, true) => Case::last_like,
                (false, false) => Case::last_in_order,
            };
            let Some(case) = choose(history.steps, repeats) else { continue };
            spare = spare.saturating_sub(history.steps[case.cut..].iter().filter(|step| step.is_like()).count());
            periods
                .push(log.trend.as_ref().and_then(|trend| trend.periods.get(usize::from(history.periods[case.cut]))));
            *history = history.before(case.cut);
            cases.push(case);
        }
        Self { log, training, cases, periods }
    }

    pub fn held_out(&self) -> usize {
        self.cases.len()
    }

    pub fn can_judge(&self) -> bool {
        self.held_out() >= Comparison::MIN_CASES
    }

    /// Where the model ranks each case's targets, among the items that have events.
    pub fn ranks(&self, model: &Model) -> Vec<Vec<Rank>> {
        let tasks = self.cases.par_chunks(CASES_PER_TASK).enumerate().flat_map_iter(|(task, cases)| {
            let mut ranks = Vec::new();
            model.for_each_case(cases, |at, logits| {
                let number = task * CASES_PER_TASK + at;
                self.add_trend(number, logits);
                self.discount_trend_of_repeats(number, logits);
                let steps = &self.log.statistics.steps;
                forage_math::vectorized!(for (logit, &steps) in logits.iter_mut().zip(steps) {
                    *logit = if steps == 0 { f32::NEG_INFINITY } else { *logit };
                });
                ranks.push(cases[at].ranks(logits, self.log.options.repeats));
            });
            ranks
        });
        tasks.collect()
    }

    /// Adds the trend biases of a case's time, without the share that its own targets have in them.
    fn add_trend(&self, case: usize, logits: &mut [f32]) {
        let Some(period) = self.periods[case] else { return };
        forage_math::axpy(logits, 1.0, &period.biases);
        for target in self.cases[case].targets.iter().map(|target| target.index()) {
            logits[target] += period.others_biases[target] - period.biases[target];
        }
    }

    /// Takes back the part of the trend that does not count for the user's own items.
    fn discount_trend_of_repeats(&self, number: usize, logits: &mut [f32]) {
        let (case, Some(period)) = (&self.cases[number], self.periods[number]) else { return };
        let share = Shares::of_repeat(self.log.timeline.query(case.history.last(), case.moment)).popularity;
        let steps =
            case.history.iter().rev().take(Model::HISTORY_STEPS).filter(|_| self.log.options.repeats && share < 1.0);
        for item in foldhash::HashSet::from_iter(steps.map(|step| step.item)) {
            let biases = if case.targets.contains(&item) { &period.others_biases } else { &period.biases };
            logits[item.index()] -= (1.0 - share) * biases[item.index()];
        }
    }

    /// Gives the model the scale for new visits that makes the best slates, and returns its [`ranks`](Self::ranks).
    pub fn calibrate(&self, model: &mut Model) -> Vec<Vec<Rank>> {
        let scales = &SCALES[..if self.log.timeline.has_visits { SCALES.len() } else { 1 }];
        let trials = scales.iter().map(|&scale| {
            model.new_visit_scale = scale;
            let ranks = self.ranks(model);
            let total = ranks.iter().map(|ranks| Rank::ndcg(ranks, SLATE)).sum::<f64>();
            (total, scale, ranks)
        });
        let (_, scale, ranks) = trials.max_by(|a, b| a.0.total_cmp(&b.0)).expect("there is a scale");
        model.new_visit_scale = scale;
        ranks
    }

    /// Compares a model's [`ranks`](Self::ranks) with counting's, on each task that has enough cases.
    pub fn contests(&self, ranks: &[Vec<Rank>]) -> Vec<Contest> {
        let (timeline, repeats) = (&self.log.timeline, self.log.options.repeats);
        let mut log_likes = vec![0.5_f32; self.log.statistics.likes.len()];
        let steps = self.training.iter().flat_map(|history| history.steps);
        steps.filter(|step| Step::is_like(step)).for_each(|step| log_likes[step.item.index()] += 1.0);
        log_likes.iter_mut().for_each(|likes| *likes = likes.ln());
        let count = |evidence: &mut Evidence, (number, case): (usize, &Case)| {
            let mut logits = log_likes.clone();
            self.add_trend(number, &mut logits);
            let most = forage_math::max(&logits);
            let history = &case.history[case.history.len().saturating_sub(Model::HISTORY_STEPS)..];
            for item in evidence.of(timeline, history).items().iter().filter(|item| repeats && item.purchases > 0.0) {
                let logit = &mut logits[item.id.index()];
                *logit = most + counting::logit(item.purchases, (*logit - most).exp());
            }
            case.ranks(&mut logits, repeats)
        };
        let counted: Vec<Vec<Rank>> = self.cases.par_iter().enumerate().map_init(Evidence::default, count).collect();
        let contest = |new_visit: bool| {
            let is_of_task = |case: &Case| timeline.query(case.history.last(), case.moment).is_new_visit() == new_visit;
            let gains = |ranks: &[Vec<Rank>]| -> Vec<f64> {
                let cases = self.cases.iter().zip(ranks).filter(|(case, _)| is_of_task(case));
                cases.map(|(_, ranks)| Rank::ndcg(ranks, SLATE)).collect()
            };
            let comparison = Comparison::of_gains(&gains(&counted), &gains(ranks));
            let counting_serves = comparison.is_worse(TOLERANCE);
            (comparison.cases >= Comparison::MIN_CASES).then_some(Contest { new_visit, comparison, counting_serves })
        };
        [true, false].into_iter().filter_map(contest).collect()
    }
}

impl Validation {
    pub(super) fn new(epoch: usize, ranks: &[Vec<Rank>]) -> Self {
        let mean = |gain: fn(&[Rank]) -> f64| ranks.iter().map(|ranks| gain(ranks)).sum::<f64>() / ranks.len() as f64;
        Self {
            epoch,
            hit_rate: mean(|ranks| Rank::recall(ranks, SLATE)),
            ndcg: mean(|ranks| Rank::ndcg(ranks, usize::MAX)),
        }
    }
}
