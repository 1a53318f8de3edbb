//! Accuracy on held-out events, beside the simple methods that a recommender has to beat.
//!
//! A case is a user's next like or next visit. The whole catalogue is ranked for it, given all that the user did before,
//! and a held-out like is a hit if it is among the first `n`.

mod baselines;
mod split;

use std::ops::ControlFlow;

use forage::{Engine, Progress, Recipe, Request, Settings, Store, Trained};
use forage_data::ItemId;
use forage_model::{Case, Rank, has_sets, scramble_sets};
use serde::Serialize;

use baselines::Rankings;
use split::Holdout;
pub use split::Split;

/// Why a log could not be evaluated.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Reading or training failed.
    #[error(transparent)]
    Engine(#[from] forage::Error),
    /// A split by time was asked of a log without times.
    #[error("a split by time needs events at different times, and this log has none: use --split last")]
    NoTimes,
    /// No known user comes back in the held-out part.
    #[error("there is no next visit to hold out, since no known user comes back: use --split last")]
    NoReturns,
    /// No history is long enough.
    #[error("there is nothing to hold out: no user has a like after another event")]
    NoCases,
}

/// How to evaluate.
#[derive(Clone, Debug)]
pub struct Options {
    /// By default it is [`Split::Visit`] if users come back, and otherwise [`Split::Last`].
    pub split: Option<Split>,
    /// The length of each ranking.
    pub n: usize,
    /// How to train.
    pub recipe: Recipe,
    /// How to serve.
    pub settings: Settings,
}

/// How well one method ranks, within the first `n`.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Accuracy {
    /// `forage`, or the name of a baseline.
    pub method: &'static str,
    /// The share of cases with a held-out like among them.
    pub hr: f64,
    /// Normalised discounted cumulative gain, in which a hit at place r counts 1 / log2(r + 1).
    pub ndcg: f64,
    /// The mean of one over the place of a case's first hit.
    pub mrr: f64,
    /// The share of them that were hits.
    pub precision: f64,
    /// The share of a case's held-out likes that were among them, on average.
    pub recall: f64,
    /// The share of the catalogue that was among them for anybody.
    pub coverage: f64,
}

/// The result of [`evaluate`].
#[derive(Clone, Debug, Serialize)]
pub struct Evaluation {
    /// What was held out.
    pub split: Split,
    /// The length of each ranking.
    pub n: usize,
    /// How many held-out likes or visits were predicted.
    pub cases: usize,
    /// What training did.
    pub training: Trained,
    /// Forage first, and then the baselines.
    pub methods: Vec<Accuracy>,
}

/// Trains on one part of the events in `store`, and ranks the other.
pub fn evaluate(
    store: Store,
    options: &Options,
    progress: &mut dyn FnMut(&Progress) -> ControlFlow<()>,
) -> Result<Evaluation, Error> {
    let (log, items) = read(store, &options.recipe)?;
    let split = options.split.unwrap_or_else(|| Split::suited_to(&log));
    let Holdout { past, cases } = split.apply(&log)?;
    // An engine of its own, so that nothing else in the store can leak the held-out events.
    let engine = Engine::in_memory(options.settings.clone())?;
    engine.set_recipe(options.recipe.clone())?;
    engine.put_items(&items)?;
    let training = engine.train_on(&past, progress)?;

    let (n, repeats) = (options.n, training.repeats.allowed);
    let measure = |method, rankings: Rankings| accuracy(method, &cases, &rankings, n, items.len());
    let ranker = baselines::Ranker { past: &past, cases: &cases, items: items.len(), n, repeats };
    // Each baseline gets its best variant, chosen on the held-out events, which can only flatter it.
    let best = |method, variants: &mut dyn Iterator<Item = Rankings>| {
        variants.map(|rankings| measure(method, rankings)).max_by(|a, b| a.ndcg.total_cmp(&b.ndcg))
    };
    let mut methods = vec![measure("forage", engine.rank(&cases, &Request { n, ..Request::default() })?)];
    methods.push(measure("popularity", ranker.popular()));
    methods.extend(best("recent popularity", &mut ranker.recently_popular()));
    methods.extend(best("item neighbours", &mut ranker.neighbours()));
    methods.extend(best("counting", &mut ranker.counting()));
    Ok(Evaluation { split, n, cases: cases.len(), training, methods })
}

fn read(store: Store, recipe: &Recipe) -> forage::Result<(forage_data::Sequences, Vec<forage::Item>)> {
    let mut log = store.sequences()?;
    recipe.weigh(&store.event_rules()?, &store.kinds()?, &mut log);
    // The order of an invoice's lines is often that of their stock codes, from which no method may profit.
    if has_sets(log.iter()) {
        let (lengths, mut rest) = (Vec::from_iter(log.iter().map(<[_]>::len)), log.steps_mut());
        lengths.into_iter().filter_map(|length| rest.split_off_mut(..length)).for_each(scramble_sets);
    }
    Ok((log, store.items_from(ItemId(0))?))
}

fn accuracy(method: &'static str, cases: &[Case], rankings: &[Vec<ItemId>], n: usize, items: usize) -> Accuracy {
    let ranks_of =
        |(case, ranking): (&Case, &Vec<ItemId>)| case.targets.iter().map(|item| Rank::in_list(ranking, item)).collect();
    let ranks: Vec<Vec<Rank>> = cases.iter().zip(rankings).map(ranks_of).collect();
    let mean =
        |measure: &dyn Fn(&[Rank]) -> f64| ranks.iter().map(|ranks| measure(ranks)).sum::<f64>() / cases.len() as f64;
    let hits = |ranks: &[Rank]| ranks.iter().filter(|rank| rank.is_within(n)).count() as f64;
    let shown: foldhash::HashSet<&ItemId> = rankings.iter().flatten().collect();
    Accuracy {
        method,
        hr: mean(&|ranks| hits(ranks).min(1.0)),
        ndcg: mean(&|ranks| Rank::ndcg(ranks, n)),
        mrr: mean(&|ranks| ranks.iter().map(|rank| rank.reciprocal()).fold(0.0, f64::max)),
        precision: mean(&|ranks| hits(ranks) / n as f64),
        recall: mean(&|ranks| Rank::recall(ranks, n)),
        coverage: shown.len() as f64 / items as f64,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn measures_match_a_worked_example() {
        let case = |items: &[u32]| Case {
            history: Default::default(),
            moment: Default::default(),
            targets: items.iter().copied().map(ItemId).collect(),
            cut: 0,
        };
        let cases = [case(&[0]), case(&[2]), case(&[9]), case(&[1, 2, 7, 8])];
        let measured = accuracy("", &cases, &vec![[0, 1, 2].map(ItemId).to_vec(); 4], 3, 10);
        assert_eq!((measured.hr, measured.recall, measured.coverage), (0.75, 0.625, 0.3));
        let second = 1.0 / 3_f64.log2();
        assert!((measured.precision - 4.0 / 12.0).abs() < 1e-12);
        assert!((measured.mrr - (1.0 + 1.0 / 3.0 + 0.5) / 4.0).abs() < 1e-12);
        assert!((measured.ndcg - (1.0 + 0.5 + (second + 0.5) / (1.5 + second)) / 4.0).abs() < 1e-12);
    }
}
