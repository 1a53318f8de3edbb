//! A choice as callers see it.

use foldhash::HashSet;
use forage_data::{Fields, ItemId, Step};
use forage_math::dot_rows;
use forage_policy::click::{Choice, Pick};

use super::{Plan, Ranker};
use crate::api::{Basis, Effect, Kind, Recommendation, RecommendationId, Recommended, Request};
use crate::catalog::Entry;
use crate::sequence::Snapshot;
use crate::users::User;

/// How many of a user's latest likes may be given as the reason for a pick.
const REASONS: usize = 24;
/// How much of its effect on a pick an item keeps with each later step of the history.
const FADE: f32 = 0.8;

impl Ranker {
    pub(crate) fn answer(
        &self,
        choice: &Choice,
        request: &Request,
        user: &User,
        plan: Plan,
        id: Option<RecommendationId>,
    ) -> Recommendation {
        let (items, serving) = (self.catalog.read(), self.model.read());
        let basis = match serving.snapshot {
            None => Basis::Popularity,
            Some(_) if user.history.likes.is_empty() => Basis::Newcomer,
            Some(_) => Basis::History,
        };
        let explains = request.explain.unwrap_or(true);
        let reasons = match request.kind.unwrap_or_default() {
            _ if !explains => Vec::new(),
            Kind::Similar | Kind::Together => {
                request.anchor.iter().filter_map(|name| Some((items.find(name)?, 1.0))).take(REASONS).collect()
            }
            _ => serving.snapshot.as_ref().map(|it| latest_likes(it, &user.history.recent)).unwrap_or_default(),
        };
        let name = |pick: &Pick| {
            let &Pick { relevance, diversity, uncertainty, friends, random, boost, propensity: probability, .. } = pick;
            let item = ItemId(pick.item);
            let had = (explains && user.history.likes.binary_search(&item).is_ok()).then_some(item);
            let because = had.or_else(|| strongest(serving.snapshot.as_ref()?, item, &reasons));
            Recommended {
                item: items.name(item),
                score: pick.score(),
                relevance,
                diversity,
                uncertainty,
                friends,
                random,
                boost,
                probability,
                because: because.map(|item| items.name(item)),
                fields: request.fields.as_ref().map(|names| chosen_fields(items.entry(item), names)),
            }
        };
        let mut picks = Vec::from_iter(choice.picks.iter().map(name));
        // An id that is not known has no fields, so it cannot pass a filter.
        let is_filtered = || self.catalog.scenarios().conditions(request).any(|(.., effect)| effect == Effect::Filter);
        if let Some(candidates) = request.candidates.as_ref().filter(|_| request.after.is_none() && !is_filtered()) {
            let mut passed = HashSet::from_iter(&request.exclude);
            let unknown = candidates.iter().filter(|&id| items.find(id).is_none() && passed.insert(id));
            let room = request.count().saturating_sub(picks.len());
            picks.extend(unknown.take(room).map(|id| Recommended { item: id.clone(), ..Recommended::default() }));
        }
        Recommendation {
            id,
            basis,
            arm: plan.arm.map(|arm| arm.name.clone()),
            external: plan.arm.is_some_and(|arm| arm.external),
            items: picks,
        }
    }
}

/// A history's latest likes, each with how far it has faded. The lines of one order fade together.
fn latest_likes(Snapshot { model, .. }: &Snapshot, history: &[Step]) -> Vec<(ItemId, f32)> {
    let sets = history.chunk_by(|first, second| model.reads_together(first, second)).rev();
    let faded = sets.zip(std::iter::successors(Some(1.0), |weight| Some(weight * FADE)));
    let steps = faded.flat_map(|(set, weight)| set.iter().rev().map(move |step| (step, weight)));
    steps.filter(|(step, _)| step.is_like()).map(|(step, weight)| (step.item, weight)).take(REASONS).collect()
}

/// The one of `reasons` that did most for `item`, if any did anything.
///
/// The exact answer takes a reading of the history without each of them, which costs many slates. The cosine times the
/// fading finds one with nearly as much effect, as `bench/run rows` measures.
fn strongest(Snapshot { model, norms, .. }: &Snapshot, item: ItemId, reasons: &[(ItemId, f32)]) -> Option<ItemId> {
    let (vectors, width) = (model.item_vectors(), model.width());
    let (mut rows, mut products) = ([0; REASONS], [0.0; REASONS]);
    rows.iter_mut().zip(reasons).for_each(|(row, (other, _))| *row = other.0);
    let own = &vectors[item.index() * width..][..width];
    dot_rows(&mut products[..reasons.len()], vectors, &rows[..reasons.len()], own);
    let effects = reasons
        .iter()
        .zip(products)
        .map(|(&(other, weight), product)| (weight * product / norms[other.index()], Some(other)));
    effects.fold((0.0, None), |best, next| if next.0 > best.0 { next } else { best }).1
}

/// The fields with these names, those of an object with such a name, or all for `*`.
fn chosen_fields(entry: &Entry, names: &[String]) -> Fields {
    entry.fields_where(|field| {
        let root = field.split('.').next().unwrap_or(field);
        names.iter().any(|name| name == "*" || name.eq_ignore_ascii_case(field) || name.eq_ignore_ascii_case(root))
    })
}
