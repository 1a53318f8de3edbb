//! Which items a request may be given.

mod search;

use foldhash::HashMap;
use forage_data::ItemId;
use forage_math::axpy;

use super::View;
use super::rules::{Rule, Rules};
use crate::api::{Effect, Error, Kind, Request, Result};
use crate::catalog::{Entry, Filters, ItemSet, Items, field_values};
use crate::users::UserHistory;

const BARRED: f32 = f32::NEG_INFINITY;
/// The log-odds that one standard deviation of a search engine's scores adds, unless the request says.
const SCORE_WEIGHT: f32 = 1.5;

/// A request's rules, which give each item an offset: -inf if it may not be shown, and otherwise the log of its
/// boost. Policies add that to their scores before they rank.
pub(super) struct Eligibility<'a> {
    pub catalogue: &'a Items,
    pub rules: Rules,
    filters: &'a Filters,
    /// These three are ascending. Each candidate has an offset of its own.
    candidates: Option<Vec<(ItemId, f32)>>,
    barred: Vec<ItemId>,
    /// Those of `barred` that not even a pin can show.
    excluded: Vec<ItemId>,
    /// Ids outside the shop's catalogue, with too little evidence to be shown.
    suspects: Option<ItemSet>,
    limits: Vec<Limit>,
}

/// One entry of `limit_per`, and how many of the slate's items have each value of its field so far.
struct Limit {
    field: String,
    most: usize,
    taken: HashMap<String, usize>,
    /// The items that are still under the limit, as of the last round of picking. It is `None` in the first round, and
    /// for a field with too many values to index, whose items are then tested one by one.
    open: Option<ItemSet>,
}

impl Limit {
    fn has_room(&self, item: &Entry) -> bool {
        self.taken.is_empty()
            || field_values(item, &self.field).all(|value| self.taken.get(&*value.text()) < Some(&self.most))
    }
}

/// Each of a request's candidates' log-weight from its `scores`, which are standardised since their scale is unknown.
fn score_offsets(request: &Request) -> Result<Vec<f32>> {
    let (count, weight) =
        (request.candidates.as_ref().map_or(0, Vec::len), request.score_weight.unwrap_or(SCORE_WEIGHT));
    let Some(scores) = &request.scores else { return Ok(vec![0.0; count]) };
    if scores.len() != count || scores.iter().any(|score| !score.is_finite()) {
        return Err(Error::invalid("scores", format!("needs a finite number for each of the {count} candidates")));
    }
    if !(0.0..=10.0).contains(&weight) {
        return Err(Error::invalid("score_weight", format!("must be from 0 to 10, not {weight}")));
    }
    let mean_of = |of: &dyn Fn(f64) -> f64| scores.iter().map(|&score| of(score.into())).sum::<f64>() / count as f64;
    let mean = mean_of(&|score| score);
    let deviation = mean_of(&|score| (score - mean).powi(2)).sqrt().max(f64::MIN_POSITIVE);
    Ok(scores.iter().map(|&score| weight * ((f64::from(score) - mean) / deviation) as f32).collect())
}

impl View<'_> {
    /// `left_out` holds further items to bar, such as those of earlier pages.
    pub fn eligibility(
        &self,
        history: &UserHistory,
        request: &Request,
        mut rules: Rules,
        left_out: &[ItemId],
    ) -> Result<Eligibility<'_>> {
        let catalogue = &*self.items;
        let find = |names: &[String]| Vec::from_iter(names.iter().filter_map(|name| catalogue.find(name)));
        let is_about_seen = matches!(request.kind, Some(Kind::Again | Kind::Recent));
        // A caller who lists candidates wants each of them ranked, unless they say otherwise.
        let repeats = is_about_seen || request.repeats.unwrap_or(request.candidates.is_some() || self.repeats);
        let mut barred = match (repeats, &request.candidates) {
            (false, _) => history.seen.clone(),
            (true, None) => history.disliked.clone(),
            (true, Some(_)) => Vec::new(),
        };
        if request.candidates.is_none() && request.repeats.is_none() && !is_about_seen {
            barred.extend(find(&request.history).into_iter().chain(rules.on_screen));
        }
        let mut excluded = [&find(&request.exclude), &rules.anchors, left_out].concat();
        barred.extend(&excluded);
        barred.sort_unstable();
        excluded.sort_unstable();

        for rule in &mut rules.conditions {
            rule.selection = rule.selection.clone().caught_up(catalogue);
        }
        let limit = |(name, &most): (&String, &usize)| {
            let field = catalogue.field(name).map_err(|problem| Error::invalid("limit_per", problem))?;
            let limit = (most > 0).then(|| Limit { field, most, taken: HashMap::default(), open: None });
            limit.ok_or_else(|| Error::invalid("limit_per", format!("must allow at least 1 item per {name}")))
        };
        let (limits, offsets) = (request.limit_per.iter().map(limit).collect::<Result<_>>()?, score_offsets(request)?);
        let candidates = request.candidates.as_ref().map(|names| {
            let known = names.iter().zip(offsets).filter_map(|(name, offset)| Some((catalogue.find(name)?, offset)));
            let mut known = Vec::from_iter(known);
            known.sort_by_key(|&(item, _)| item);
            known
        });
        let suspects = candidates.is_none().then(|| catalogue.suspects(&self.beliefs.proven)).flatten();
        Ok(Eligibility { catalogue, rules, filters: self.filters, candidates, barred, excluded, suspects, limits })
    }
}

impl Eligibility<'_> {
    /// Every item's offset.
    pub fn offsets(&self) -> Vec<f32> {
        let mut offsets = vec![0.0; self.catalogue.len()];
        self.fill(0, &mut offsets);
        if self.limits.iter().any(|limit| !limit.taken.is_empty() && limit.open.is_none()) {
            let full =
                (0..).map(ItemId).zip(&mut offsets).filter(|(item, offset)| **offset != BARRED && !self.allows(*item));
            full.for_each(|(_, offset)| *offset = BARRED);
        }
        offsets
    }

    /// The offsets of the items from `first` on, leaving aside [`allows`](Self::allows), which is slow.
    pub fn fill(&self, first: usize, offsets: &mut [f32]) {
        let (start, end) = (ItemId(first as u32), ItemId((first + offsets.len()) as u32));
        offsets.fill(if self.candidates.is_some() { BARRED } else { 0.0 });
        let (candidates, barred) = (self.candidates.as_deref().unwrap_or_default(), &self.barred);
        let candidates = candidates[candidates.partition_point(|&(item, _)| item < start)..].iter().copied();
        let barred = barred[barred.partition_point(|&item| item < start)..].iter().map(|&item| (item, BARRED));
        let is_within = |&(item, _): &(ItemId, f32)| item < end;
        for (item, offset) in candidates.take_while(is_within).chain(barred.take_while(is_within)) {
            offsets[item.index() - first] = offset;
        }
        for never_shown in self.suspects.iter().chain([self.catalogue.hidden()]) {
            never_shown.add_to(first, offsets, BARRED, 0.0);
        }
        for Rule { selection, effect } in &self.rules.conditions {
            match effect {
                Effect::Filter => selection.items.add_to(first, offsets, 0.0, BARRED),
                Effect::Boost(factor) => selection.items.add_to(first, offsets, factor.ln(), 0.0),
                Effect::Quota(_) => {}
            }
        }
        for weights in self.rules.goal.iter().filter_map(|weights| weights.get(first..)) {
            let count = weights.len().min(offsets.len());
            axpy(&mut offsets[..count], 1.0, &weights[..count]);
        }
        for open in self.limits.iter().filter_map(|limit| limit.open.as_ref()) {
            open.add_to(first, offsets, 0.0, BARRED);
        }
    }

    /// Whether the item is within those limits that [`fill`](Self::fill) cannot apply.
    pub fn allows(&self, item: ItemId) -> bool {
        self.limits.iter().all(|limit| limit.open.is_some() || limit.has_room(self.catalogue.entry(item)))
    }

    /// The same rules for pinned items. Filters and exclusions hold, and what the user has seen does not.
    pub(super) fn of_pins(&self, items: impl Iterator<Item = ItemId>) -> Self {
        let mut candidates = Vec::from_iter(items.map(|item| (item, 0.0)));
        candidates.sort_by_key(|&(item, _)| item);
        let (rules, barred) = (self.rules.clone(), self.excluded.clone());
        Self {
            rules,
            candidates: Some(candidates),
            barred,
            excluded: Vec::new(),
            suspects: None,
            limits: Vec::new(),
            ..*self
        }
    }

    /// Whether `limit_per` allows the item beside those that the slate has so far.
    pub(super) fn has_room(&self, item: ItemId) -> bool {
        self.limits.iter().all(|limit| limit.has_room(self.catalogue.entry(item)))
    }

    pub(super) fn bar(&mut self, item: ItemId) {
        self.barred.insert(self.barred.partition_point(|&other| other < item), item);
    }

    /// Notes that the slate has an item.
    pub(super) fn take(&mut self, item: ItemId) {
        self.bar(item);
        for Limit { field, taken, .. } in &mut self.limits {
            let values = field_values(self.catalogue.entry(item), field);
            values.for_each(|value| *taken.entry(value.text().into_owned()).or_default() += 1);
        }
    }

    /// Bars at once all the items whose group is full, as far as their field is indexed.
    pub(super) fn close_full_groups(&mut self) {
        for limit in self.limits.iter_mut().filter(|limit| !limit.taken.is_empty()) {
            limit.open = self.filters.passing(&limit.field, self.catalogue, |item| limit.has_room(item));
        }
    }
}
