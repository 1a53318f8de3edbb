//! Next-item accuracy on held-out events.
//!
//! A held-out like is a hit if it is among the first `n` of the whole catalogue, given all that its user did before.

mod baselines;
mod split;

use std::ops::ControlFlow;

use forage::{Engine, Progress, Recipe, Request, Settings, Store, Trained};
use forage_data::ItemId;
use forage_model::Rank;
use serde::Serialize;

use baselines::Rankings;
use split::Case;
pub use split::Split;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Engine(#[from] forage::Error),
    #[error("a split by time needs events at different times, and this log has none: use --split last")]
    NoTimes,
    #[error("there is nothing to hold out: no user has a like after another event")]
    NoCases,
}

/// How to evaluate.
#[derive(Clone, Debug)]
pub struct Options {
    pub split: Split,
    /// The length of each ranking.
    pub n: usize,
    pub recipe: Recipe,
    pub settings: Settings,
}

/// How well one method ranks, within the first `n`.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Accuracy {
    pub method: &'static str,
    /// The share of held-out likes that were among them.
    pub hr: f64,
    pub ndcg: f64,
    pub mrr: f64,
    /// The share of the catalogue that was among them for anybody.
    pub coverage: f64,
}

#[derive(Clone, Debug, Serialize)]
pub struct Evaluation {
    pub split: Split,
    pub n: usize,
    /// How many held-out likes were ranked.
    pub cases: usize,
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
    let (past, cases) = options.split.apply(&log)?;
    // An engine of its own, so that nothing else in the store can leak the held-out events.
    let engine = Engine::in_memory(options.settings.clone())?;
    engine.set_recipe(options.recipe.clone())?;
    engine.put_items(&items)?;
    let training = engine.train_on(&past, progress)?;

    let (n, repeats) = (options.n, training.repeats.allowed);
    let measure = |method, rankings: Rankings| accuracy(method, &cases, &rankings, items.len());
    let histories: Vec<_> = cases.iter().map(|case| case.history).collect();
    let ranker = baselines::Ranker { past: &past, cases: &cases, items: items.len(), n, repeats };
    // Each baseline gets its best variant, chosen on the held-out events, which can only flatter it.
    let best = |method, variants: &mut dyn Iterator<Item = Rankings>| {
        variants.map(|rankings| measure(method, rankings)).max_by(|a, b| a.ndcg.total_cmp(&b.ndcg))
    };
    let mut methods = vec![measure("forage", engine.rank(&histories, &Request { n, ..Request::default() })?)];
    methods.push(measure("popularity", ranker.popular()));
    methods.extend(best("recent popularity", &mut ranker.recently_popular()));
    methods.extend(best("item neighbours", &mut ranker.neighbours()));
    Ok(Evaluation { split: options.split, n, cases: cases.len(), training, methods })
}

fn read(store: Store, recipe: &Recipe) -> forage::Result<(forage_data::Sequences, Vec<forage::Item>)> {
    let mut log = store.sequences()?;
    recipe.weigh(&store.kinds()?, log.steps_mut());
    Ok((log, store.items_from(ItemId(0))?))
}

fn accuracy(method: &'static str, cases: &[Case], rankings: &[Vec<ItemId>], items: usize) -> Accuracy {
    let ranks = cases.iter().zip(rankings).map(|(case, ranking)| Rank::in_list(ranking, &case.next));
    let mean = |gain: fn(Rank) -> f64| ranks.clone().map(gain).sum::<f64>() / cases.len() as f64;
    let shown: foldhash::HashSet<&ItemId> = rankings.iter().flatten().collect();
    Accuracy {
        method,
        hr: mean(|rank| f64::from(rank != Rank::NONE)),
        ndcg: mean(Rank::gain),
        mrr: mean(Rank::reciprocal),
        coverage: shown.len() as f64 / items as f64,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn measures_match_a_worked_example() {
        let cases = [0, 2, 9, 1].map(|next| Case { history: &[], next: ItemId(next) });
        let ranking = [0, 1, 2].map(ItemId).to_vec();
        let measured = accuracy("", &cases, &vec![ranking; 4], 10);
        assert_eq!((measured.hr, measured.coverage), (0.75, 0.3));
        assert!((measured.mrr - (1.0 + 1.0 / 3.0 + 0.5) / 4.0).abs() < 1e-12);
        assert!((measured.ndcg - (1.0 + 0.5 + 1.0 / 3_f64.log2()) / 4.0).abs() < 1e-12);
    }
}
