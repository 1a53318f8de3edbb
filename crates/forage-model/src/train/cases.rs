//! Ranking cases from within the training log, each with the trend of its own time.

use foldhash::HashSet;
use rayon::prelude::*;

use super::Log;
use crate::learner::History;
use crate::repeat::{Evidence, Shares};
use crate::trend::Period;
use crate::{Case, Comparison, Model, Rank, VisitQuery, counting};

/// Where the log has visits, one case in this many is still of a last like, so that the rest of a visit is judged too.
const LIKE_CASES: usize = 4;
/// How many cases one thread takes at a time.
const CASES_PER_TASK: usize = 128;

pub(super) struct Cases<'a> {
    log: &'a Log<'a>,
    cases: Vec<Case<'a>>,
    /// The period of the trend that each case falls in.
    periods: Vec<Option<&'a Period>>,
    /// Whether each of a case's targets is new to its user.
    are_new: Vec<Vec<bool>>,
}

impl<'a> Cases<'a> {
    pub fn new(log: &'a Log) -> Self {
        Self { log, cases: Vec::new(), periods: Vec::new(), are_new: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.cases.len()
    }

    /// Adds the case of a history's last visit or like, if it has one, and returns its [`cut`](Case::cut).
    pub fn add_last_of(&mut self, history: &History<'a>) -> Option<usize> {
        let Log { timeline, options, trend, .. } = self.log;
        let choose = match (timeline.has_visits && !self.len().is_multiple_of(LIKE_CASES), timeline.has_sets) {
            (true, _) => Case::last_visit,
            (false, true) => Case::last_like,
            (false, false) => Case::last_in_order,
        };
        let case = choose(history.steps, options.repeats)?;
        let (cut, met) = (case.cut, HashSet::from_iter(case.history.iter().map(|step| step.item)));
        self.are_new.push(case.targets.iter().map(|target| !met.contains(target)).collect());
        self.periods.push(trend.as_ref().and_then(|trend| trend.periods.get(usize::from(history.periods[cut]))));
        self.cases.push(case);
        Some(cut)
    }

    /// The mean NDCG that `ranks` give the targets that were new to their users, if enough cases have any.
    pub fn ndcg_of_new(&self, ranks: &[Vec<Rank>]) -> Option<f64> {
        let ndcg = |(ranks, are_new): (&Vec<Rank>, &Vec<bool>)| {
            let new = Vec::from_iter(ranks.iter().zip(are_new).filter(|(_, is_new)| **is_new).map(|(&rank, _)| rank));
            (!new.is_empty()).then(|| Rank::ndcg(&new, usize::MAX))
        };
        let gains = Vec::from_iter(ranks.iter().zip(&self.are_new).filter_map(ndcg));
        (gains.len() >= Comparison::MIN_CASES).then(|| gains.iter().sum::<f64>() / gains.len() as f64)
    }

    /// What a case asks.
    pub fn query(&self, number: usize) -> VisitQuery {
        let case = &self.cases[number];
        self.log.timeline.query(case.history.last(), case.moment)
    }

    /// Where the model ranks each case's targets.
    pub fn ranks(&self, model: &Model) -> Vec<Vec<Rank>> {
        self.map(model, |_, case, logits| case.targets.iter().map(|item| Rank::among(logits, item.index())).collect())
    }

    /// What `judge` makes of each case, given its number and the model's logits. Those are -inf for the items that have
    /// no events or may not be recommended.
    pub fn map<T: Send>(&self, model: &Model, judge: impl Fn(usize, &Case, &[f32]) -> T + Sync) -> Vec<T> {
        let tasks = self.cases.par_chunks(CASES_PER_TASK).enumerate().flat_map_iter(|(task, cases)| {
            let mut results = Vec::new();
            model.for_each_case(cases, |at, logits| {
                let number = task * CASES_PER_TASK + at;
                self.add_trend(number, logits);
                self.discount_trend_of_repeats(number, logits);
                let steps = &self.log.statistics.steps;
                forage_math::vectorized!(for (logit, &steps) in logits.iter_mut().zip(steps) {
                    *logit = if steps == 0 { f32::NEG_INFINITY } else { *logit };
                });
                if !self.log.options.repeats {
                    cases[at].bar_seen(logits);
                }
                results.push(judge(number, &cases[at], logits));
            });
            results
        });
        tasks.collect()
    }

    /// Where counting the likes of `histories` ranks them.
    pub fn ranks_by_counting(&self, histories: &[History]) -> Vec<Vec<Rank>> {
        let (timeline, repeats) = (&self.log.timeline, self.log.options.repeats);
        let mut log_likes = vec![0.5_f32; self.log.statistics.likes.len()];
        let steps = histories.iter().flat_map(|history| history.steps);
        steps.filter(|step| step.is_like()).for_each(|step| log_likes[step.item.index()] += 1.0);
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
        self.cases.par_iter().enumerate().map_init(Evidence::default, count).collect()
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
        let share = Shares::of_repeat(self.query(number)).popularity;
        let steps =
            case.history.iter().rev().take(Model::HISTORY_STEPS).filter(|_| self.log.options.repeats && share < 1.0);
        for item in HashSet::from_iter(steps.map(|step| step.item)) {
            let biases = if case.targets.contains(&item) { &period.others_biases } else { &period.biases };
            logits[item.index()] -= (1.0 - share) * biases[item.index()];
        }
    }
}
