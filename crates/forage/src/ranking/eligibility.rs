//! Which items a request may be given.

use std::sync::Arc;

use foldhash::HashMap;
use forage_data::{ItemId, MINUTE, Meaning, Millis, Step};
use forage_policy::click::{Choice, Pick};

use super::{Ranker, View};
use crate::api::{Boost, Error, Request, Result};
use crate::catalog::{Entry, Filters, ItemSet, Items, Paced, Selection, field_values};
use crate::users::UserHistory;

const BARRED: f32 = f32::NEG_INFINITY;
/// A user's last item is taken to be the one on their screen for this long.
const ON_SCREEN: Millis = 30 * MINUTE;

/// A request's rules, which give each item an offset: -inf if it may not be shown, and otherwise the log of its
/// boost. Policies add that to their scores before they rank.
pub(super) struct Eligibility<'a> {
    catalogue: &'a Items,
    filters: &'a Filters,
    /// These two are ascending.
    candidates: Option<Vec<ItemId>>,
    barred: Vec<ItemId>,
    /// Ids outside the shop's catalogue, with too little evidence to be shown.
    suspects: Option<ItemSet>,
    rules: Vec<Rule>,
    quotas: Vec<Quota>,
}

/// A filter or a boost: what is added to the offsets of the items that meet a condition, and of those that do not.
pub(super) struct Rule {
    selection: Arc<Selection>,
    if_met: f32,
    if_not: f32,
}

/// One entry of `limit_per`, and how many of the slate's items have each value of its field so far.
struct Quota {
    field: String,
    most: usize,
    taken: HashMap<String, usize>,
    /// The items that are still under the limit, as of the last round of picking. It is `None` in the first round, and
    /// for a field with too many values to index, whose items are then tested one by one.
    open: Option<ItemSet>,
}

impl Quota {
    fn has_room(&self, item: &Entry) -> bool {
        self.taken.is_empty()
            || field_values(item, &self.field).all(|value| self.taken.get(&*value.text()) < Some(&self.most))
    }
}

impl Ranker {
    /// A request's filter and boosts. They may be slow to judge, so this comes before a [`View`] holds its locks.
    pub(super) fn rules(&self, request: &Request) -> Result<Vec<Rule>> {
        if request.conditions().next().is_none() {
            return Ok(Vec::new());
        }
        let mut paced = Paced::new(self.catalog.read());
        let mut select =
            |field, sql: &str| self.catalog.filters().select(field, sql, &request.filter_values, &mut paced);
        let mut rules = Vec::new();
        if let Some(filter) = &request.filter {
            rules.push(Rule { selection: select("filter", filter)?, if_met: 0.0, if_not: BARRED });
        }
        for Boost { filter, factor } in &request.boost {
            if !(0.001..=1000.0).contains(factor) {
                return Err(Error::invalid("boost", format!("needs a factor from 0.001 to 1000, not {factor}")));
            }
            rules.push(Rule { selection: select("boost", filter)?, if_met: factor.ln(), if_not: 0.0 });
        }
        Ok(rules)
    }

    pub(crate) fn has_rules_ready(&self, request: &Request) -> bool {
        let is_ready = |(_, sql)| self.catalog.filters().is_ready(sql, &request.filter_values, &self.catalog.read());
        request.conditions().all(is_ready)
    }

    /// The item that a user is looking at, if they have just viewed one or put it in their cart.
    pub(super) fn on_screen(&self, history: &UserHistory) -> Option<ItemId> {
        let is_fresh = |step: &&Step| step.time.abs_diff(self.settings.clock.now()) < ON_SCREEN as u64;
        let last = history.recent.last().filter(is_fresh)?;
        (self.catalog.types().meaning(last.kind) != Some(Meaning::Purchase)).then_some(last.item)
    }
}

impl View<'_> {
    /// `on_screen` is barred as the request's `history` is. `left_out` holds further items to bar, such as those of earlier pages.
    pub fn eligibility(
        &self,
        history: &UserHistory,
        request: &Request,
        rules: Vec<Rule>,
        on_screen: Option<ItemId>,
        left_out: &[ItemId],
    ) -> Result<Eligibility<'_>> {
        let catalogue = &*self.items;
        let find = |names: &[String]| {
            let mut items: Vec<ItemId> = names.iter().filter_map(|name| catalogue.find(name)).collect();
            items.sort_unstable();
            items
        };
        // A caller who lists candidates wants each of them ranked, unless they say otherwise.
        let repeats = request.repeats.unwrap_or(request.candidates.is_some() || self.repeats);
        let mut barred = match (repeats, &request.candidates) {
            (false, _) => history.seen.clone(),
            (true, None) => history.disliked.clone(),
            (true, Some(_)) => Vec::new(),
        };
        if request.candidates.is_none() && request.repeats.is_none() {
            barred.extend(find(&request.history).into_iter().chain(on_screen));
        }
        barred.extend(find(&request.exclude).iter().chain(left_out));
        barred.sort_unstable();

        let catch_up = |rule: Rule| Rule { selection: rule.selection.caught_up(catalogue), ..rule };
        let rules = rules.into_iter().map(catch_up).collect();
        let quota = |(name, &most): (&String, &usize)| {
            let field = catalogue.field(name).map_err(|problem| Error::invalid("limit_per", problem))?;
            let quota = (most > 0).then(|| Quota { field, most, taken: HashMap::default(), open: None });
            quota.ok_or_else(|| Error::invalid("limit_per", format!("must allow at least 1 item per {name}")))
        };
        let quotas = request.limit_per.iter().map(quota).collect::<Result<_>>()?;
        let candidates = request.candidates.as_deref().map(find);
        let suspects = candidates.is_none().then(|| catalogue.suspects(&self.beliefs.proven)).flatten();
        Ok(Eligibility { catalogue, filters: self.filters, candidates, barred, suspects, rules, quotas })
    }
}

impl Eligibility<'_> {
    /// Every item's offset.
    pub fn offsets(&self) -> Vec<f32> {
        let mut offsets = vec![0.0; self.catalogue.len()];
        self.fill(0, &mut offsets);
        if self.quotas.iter().any(|quota| !quota.taken.is_empty() && quota.open.is_none()) {
            let full =
                (0..).map(ItemId).zip(&mut offsets).filter(|(item, offset)| **offset != BARRED && !self.allows(*item));
            full.for_each(|(_, offset)| *offset = BARRED);
        }
        offsets
    }

    pub fn offset(&self, item: ItemId) -> f32 {
        let mut offset = [BARRED];
        if self.allows(item) {
            self.fill(item.index(), &mut offset);
        }
        offset[0]
    }

    /// The offsets of the items from `first` on, leaving aside [`allows`](Self::allows), which is slow.
    pub fn fill(&self, first: usize, offsets: &mut [f32]) {
        let (start, end) = (ItemId(first as u32), ItemId((first + offsets.len()) as u32));
        offsets.fill(if self.candidates.is_some() { BARRED } else { 0.0 });
        for (items, offset) in [(self.candidates.as_deref().unwrap_or_default(), 0.0), (&self.barred, BARRED)] {
            let within = items[items.partition_point(|&item| item < start)..].iter().take_while(|&&item| item < end);
            within.for_each(|&item| offsets[item.index() - first] = offset);
        }
        for never_shown in self.suspects.iter().chain([self.catalogue.hidden()]) {
            never_shown.add_to(first, offsets, BARRED, 0.0);
        }
        for Rule { selection, if_met, if_not } in &self.rules {
            selection.items.add_to(first, offsets, *if_met, *if_not);
        }
        for open in self.quotas.iter().filter_map(|quota| quota.open.as_ref()) {
            open.add_to(first, offsets, 0.0, BARRED);
        }
    }

    /// Whether the item is within those limits that [`fill`](Self::fill) cannot apply.
    pub fn allows(&self, item: ItemId) -> bool {
        self.quotas.iter().all(|quota| quota.open.is_some() || quota.has_room(self.catalogue.entry(item)))
    }

    /// Whether `limit_per` allows the item beside those that the slate has so far.
    fn has_room(&self, item: ItemId) -> bool {
        self.quotas.iter().all(|quota| quota.has_room(self.catalogue.entry(item)))
    }

    /// The slate of `n` that `pick` gives, within the request's `limit_per`.
    ///
    /// Items over a limit are dropped, the full groups are barred, and `pick` is asked for the rest. So no policy needs
    /// to know of limits, and a slate that breaks none costs nothing more.
    pub fn within_limits(mut self, n: usize, pick: impl Fn(&Self, usize) -> Choice) -> Choice {
        let mut choice = pick(&self, n);
        if self.quotas.is_empty() {
            return choice;
        }
        let mut picks = std::mem::take(&mut choice.picks);
        loop {
            let wanted = choice.picks.len() + picks.len();
            for pick in picks {
                let item = ItemId(pick.item);
                self.barred.push(item);
                if self.has_room(item) {
                    for Quota { field, taken, .. } in &mut self.quotas {
                        let values = field_values(self.catalogue.entry(item), field);
                        values.for_each(|value| *taken.entry(value.text().into_owned()).or_default() += 1);
                    }
                    choice.picks.push(pick);
                }
            }
            if choice.picks.len() == wanted {
                choice.picks.sort_by(|a: &Pick, b: &Pick| b.score().total_cmp(&a.score()));
                return choice;
            }
            self.barred.sort_unstable();
            for quota in &mut self.quotas {
                quota.open = self.filters.passing(&quota.field, self.catalogue, |item| quota.has_room(item));
            }
            picks = pick(&self, wanted - choice.picks.len()).picks;
        }
    }
}
