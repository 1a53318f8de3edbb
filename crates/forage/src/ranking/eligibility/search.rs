//! A request's rules as a search of an index needs them, without an offset for every item.

use std::cell::OnceCell;

use forage_data::ItemId;
use forage_policy::click::Rules;

use super::{BARRED, Eligibility};
use crate::api::Effect;
use crate::catalog::ItemSet;
use crate::ranking::rules::Rule;

/// A boost of up to this many items has them all scored. Any other makes the search look further everywhere.
const FEW_BOOSTED: usize = 512;

impl Eligibility<'_> {
    /// One item's entry of [`offsets`](Self::offsets).
    pub fn offset(&self, item: ItemId) -> f32 {
        let mut offset = 0.0;
        for Rule { selection, effect } in &self.rules.conditions {
            match (effect, selection.items.contains(item)) {
                (Effect::Filter, false) => return BARRED,
                (Effect::Boost(factor), true) => offset += factor.ln(),
                _ => {}
            }
        }
        if let Some(candidates) = &self.candidates {
            let after = candidates.partition_point(|&(other, _)| other <= item);
            offset += candidates[..after].last().filter(|last| last.0 == item).map_or(BARRED, |last| last.1);
        }
        let is_barred = self.suspects.iter().chain([self.catalogue.hidden()]).any(|never| never.contains(item))
            || self.open_sets().any(|open| !open.contains(item))
            || self.barred.binary_search(&item).is_ok()
            || !self.allows(item);
        let goal = self.rules.goal.iter().filter_map(|weights| weights.get(item.index()));
        if is_barred { BARRED } else { goal.fold(offset, |offset, weight| offset + weight) }
    }

    fn open_sets(&self) -> impl Iterator<Item = &ItemSet> {
        self.limits.iter().filter_map(|limit| limit.open.as_ref())
    }

    pub fn as_search_rules<T>(&self, search: impl FnOnce(Rules) -> T) -> T {
        if let Some(candidates) = &self.candidates {
            let named = &Vec::from_iter(candidates.iter().map(|(item, _)| item.0));
            let offset = &|item| self.offset(ItemId(item));
            return search(Rules { offset, ceiling: 0.0, named, listed: &|_| Some(Vec::new()) });
        }
        let mut ceiling: f32 = self.rules.goal.iter().map(|weights| forage_math::max(weights).max(0.0)).sum();
        let (mut named, mut filters) = (Vec::new(), Vec::from_iter(self.open_sets()));
        for Rule { selection, effect } in &self.rules.conditions {
            match *effect {
                Effect::Filter => filters.push(&selection.items),
                Effect::Boost(factor) if factor > 1.0 => match selection.items.iter().nth(FEW_BOOSTED) {
                    None => named.extend(selection.items.iter().map(|item| item.0)),
                    Some(_) => ceiling += factor.ln(),
                },
                _ => {}
            }
        }
        let passing = OnceCell::new();
        let listed = &|most| {
            let (first, others) = filters.split_first()?;
            let (passing, count) = passing.get_or_init(|| {
                let passing = others.iter().fold(ItemSet::clone(first), |passing, other| passing.and(other));
                let count = forage_math::vectorized!(passing.count());
                (passing, count)
            });
            (*count <= most).then(|| passing.iter().map(|item| item.0).collect())
        };
        search(Rules { offset: &|item| self.offset(ItemId(item)), ceiling, named: &named, listed })
    }
}
