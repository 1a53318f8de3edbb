//! Scoring a model, and counting beside it, on the last visits and likes of some users, which it has not been shown.

use std::sync::Arc;

use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};

use super::cases::Cases;
use super::{Log, transitions};
use crate::learner::History;
use crate::transitions::{TransitionWeights, Transitions};
use crate::{Comparison, Effort, Model, Random, Rank};

const MAX_USERS: usize = 4000;
/// Fewer users are held out of a large catalogue, so that a validation computes at most this many logits.
const LOGITS_PER_VALIDATION: usize = 400_000_000;
/// Of the likes that follow another event, at most one in this many is held out.
const SPARED: usize = 10;
/// How many cases that the model is shown are set beside the held-out ones.
const SHOWN_CASES: usize = 1000;
/// The choices for [`Model::new_visit_scale`].
const SCALES: [f32; 4] = [1.0, 0.8, 0.6, 0.4];
/// How many neighbours of each item the transition bias keeps. Each costs every request a little.
const NEIGHBOURS: usize = 32;
/// The length of the slates by which a model is compared with counting.
const SLATE: usize = 10;
/// Counting serves if it is this many standard errors ahead. The model that is judged has seldom had all its training.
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
    /// The whole histories of those users, each with the position of the first step that `training` lacks.
    pub withheld: Vec<(History<'a>, usize)>,
    held_out: Cases<'a>,
    /// Cases of the same kind, from within `training`.
    shown: Cases<'a>,
}

impl<'a> Split<'a> {
    pub fn new(log: &'a Log, random: &mut Random) -> Self {
        let (statistics, mut training) = (&log.statistics, log.resident.histories());
        training.shuffle(random);
        let (mut held_out, mut shown, mut withheld) = (Cases::new(log), Cases::new(log), Vec::new());
        let (wanted, mut spare) =
            (MAX_USERS.min(LOGITS_PER_VALIDATION / statistics.likes.len()), statistics.transitions / SPARED);
        for history in &mut training {
            if held_out.len() == wanted || spare == 0 {
                break;
            }
            let Some(cut) = held_out.add_last_of(history) else { continue };
            spare = spare.saturating_sub(history.steps[cut..].iter().filter(|step| step.is_like()).count());
            withheld.push((*history, cut));
            *history = history.before(cut);
        }
        // From the other end, where the histories are whole, so that these cases are like the held-out ones.
        let most = SHOWN_CASES.min(held_out.len());
        training.iter().rev().filter_map(|history| shown.add_last_of(history)).take(most).for_each(drop);
        Self { log, training, withheld, held_out, shown }
    }

    pub fn held_out(&self) -> usize {
        self.held_out.len()
    }

    pub fn can_judge(&self) -> bool {
        self.held_out() >= Comparison::MIN_CASES
    }

    /// How well a model predicts the held-out events, and how much it has memorised, if there are cases enough to tell.
    ///
    /// That is the share by which its score on shown likes exceeds that on held-out ones. Repeats are left out of
    /// both, since they are predicted from counts.
    pub fn validate(&self, model: &Model, epoch: usize) -> (Validation, Option<f64>) {
        let ranks = self.held_out.ranks(model);
        let scores = self.held_out.ndcg_of_new(&ranks).zip(self.shown.ndcg_of_new(&self.shown.ranks(model)));
        (Validation::new(epoch, &ranks), scores.map(|(held_out, shown)| shown / held_out - 1.0))
    }

    /// Gives the model the scale for new visits that makes the best slates.
    pub fn choose_scale(&self, model: &mut Model) {
        let trials = SCALES.into_iter().filter(|_| self.log.timeline.has_visits).map(|scale| {
            model.new_visit_scale = scale;
            (self.held_out.ranks(model).iter().map(|ranks| Rank::ndcg(ranks, SLATE)).sum::<f64>(), scale)
        });
        model.new_visit_scale = trials.max_by(|a, b| a.0.total_cmp(&b.0)).map_or(1.0, |(_, scale)| scale);
    }

    /// Gives the model the transitions of the training part, if they help it. Returns those of the whole log.
    pub fn fit_transitions(&self, model: &mut Model) -> Transitions {
        let Log { timeline, options, resident, statistics, .. } = self.log;
        let (items, most) =
            (statistics.steps.len(), if options.effort == Effort::Best { 2 * NEIGHBOURS } else { NEIGHBOURS });
        let neighbours = Transitions::count(self.training.iter().map(|history| history.steps), timeline, items, most);
        let weights = transitions::fit(&self.held_out, model, &neighbours);
        if weights == [TransitionWeights::default(); 2] {
            return Transitions::default();
        }
        model.transitions = Arc::new(Transitions { neighbours, weights });
        Transitions { neighbours: Transitions::count(resident.steps.iter().copied(), timeline, items, most), weights }
    }

    /// Compares a model with counting, on each task that has enough cases.
    pub fn contests(&self, model: &Model) -> Vec<Contest> {
        let (ranks, counted) = (self.held_out.ranks(model), self.held_out.ranks_by_counting(&self.training));
        let contest = |new_visit: bool| {
            let gains = |ranks: &[Vec<Rank>]| -> Vec<f64> {
                let cases = (0..ranks.len()).filter(|&at| self.held_out.query(at).is_new_visit() == new_visit);
                cases.map(|at| Rank::ndcg(&ranks[at], SLATE)).collect()
            };
            let comparison = Comparison::of_gains(&gains(&counted), &gains(&ranks));
            let counting_serves = comparison.is_worse(TOLERANCE);
            (comparison.cases >= Comparison::MIN_CASES).then_some(Contest { new_visit, comparison, counting_serves })
        };
        [true, false].into_iter().filter_map(contest).collect()
    }
}

impl Validation {
    fn new(epoch: usize, ranks: &[Vec<Rank>]) -> Self {
        let mean = |gain: fn(&[Rank]) -> f64| ranks.iter().map(|ranks| gain(ranks)).sum::<f64>() / ranks.len() as f64;
        Self {
            epoch,
            hit_rate: mean(|ranks| Rank::recall(ranks, SLATE)),
            ndcg: mean(|ranks| Rank::ndcg(ranks, usize::MAX)),
        }
    }
}
