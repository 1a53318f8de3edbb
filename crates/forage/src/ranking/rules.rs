//! A request's conditions and goal, judged against the catalogue. That may be slow, so it comes before a
//! [`View`](super::View) takes its locks.

use std::sync::Arc;

use forage_data::{Fields, ItemId, MINUTE, Meaning, Millis, Step, bare_kind};
use serde_json::Value;

use super::Ranker;
use crate::api::{Effect, Error, Goal, Kind, Request, Result};
use crate::catalog::{Bindings, Items, Paced, Reference, Selection, Subject, TitleIndex, may_refer, references};
use crate::feedback::Tallies;
use crate::users::UserHistory;

/// A user's last item is taken to be the one on their screen for this long.
const ON_SCREEN: Millis = 30 * MINUTE;
/// Conditions of up to this many bytes without a `LIKE` are judged on this many items in about a millisecond.
const QUICK_BYTES: usize = 256;
const QUICK_ITEMS: usize = 1 << 14;

/// Whom a request is for, as far as its rules can ask.
#[derive(Clone, Copy)]
pub(crate) struct Asker<'a> {
    pub history: &'a UserHistory,
    /// Empty unless a condition may name them.
    pub attributes: &'a Fields,
}

#[derive(Clone)]
pub(super) struct Rule {
    pub selection: Arc<Selection>,
    pub effect: Effect,
}

/// All that decides which items a request may be given, apart from its own lists.
#[derive(Clone, Default)]
pub(super) struct Rules {
    pub conditions: Vec<Rule>,
    /// Each has a log-weight for every item that there was when it was made.
    pub goal: Vec<Arc<Vec<f32>>>,
    pub anchors: Vec<ItemId>,
    /// The item that the user has just viewed or put in their cart.
    pub on_screen: Option<ItemId>,
    pub tallies: Option<Arc<Tallies>>,
    pub titles: Option<Arc<TitleIndex>>,
}

impl Ranker {
    pub(super) fn rules(&self, request: &Request, asker: Asker) -> Result<Rules> {
        let anchors = Vec::from_iter(request.anchor.iter().filter_map(|name| self.catalog.find(name)));
        let no_log = || Error::invalid("kind", "and optimize need the log here, which an export lacks");
        let tallies = request.needs_tallies().then(|| self.learner.tallies.get().ok_or_else(no_log)).transpose()?;
        let goal = match (request.optimize.unwrap_or_default(), &tallies) {
            (Goal::Revenue, Some(tallies)) => {
                let prices = self.catalog.prices().log_ratios(&self.catalog.read())?;
                [prices].into_iter().chain(tallies.purchase_odds.clone()).collect()
            }
            (Goal::Value, Some(tallies)) => Vec::from_iter(tallies.value_odds.clone()),
            _ => Vec::new(),
        };
        let titles = request.needs_titles().then(|| self.catalog.titles().index(&self.catalog)).flatten();
        let (scenarios, mut conditions, mut paced) = (self.catalog.scenarios(), Vec::new(), None);
        for (sql, values, effect) in scenarios.conditions(request) {
            effect.check()?;
            let paced = paced.get_or_insert_with(|| Paced::new(self.catalog.read()));
            let value = |reference: &Reference| self.refer(reference, request, asker, &anchors, paced.items());
            let named = references(sql, paced.items()).iter().map(|one| (one.key(), value(one))).collect();
            let selection =
                self.catalog.filters().select(effect.field(), sql, Bindings { values, named: &named }, paced)?;
            conditions.push(Rule { selection, effect });
        }
        Ok(Rules { conditions, goal, anchors, on_screen: self.on_screen(asker.history), tallies, titles })
    }

    /// Whether a condition may name the user's attributes, which must then be read from the store.
    pub(crate) fn needs_attributes(&self, request: &Request) -> bool {
        let scenarios = self.catalog.scenarios();
        let conditions = scenarios.conditions(request);
        conditions.filter(|(sql, ..)| may_refer(sql)).any(|(sql, ..)| sql.to_ascii_lowercase().contains("user."))
    }

    pub(crate) fn has_rules_ready(&self, request: &Request) -> bool {
        if request.needs_titles() && self.catalog.titles().is_due(&self.catalog.read()) {
            return false;
        }
        let scenarios = self.catalog.scenarios();
        scenarios.conditions(request).all(|(sql, values, _)| {
            let items = self.catalog.read();
            let is_small = items.len() <= QUICK_ITEMS && sql.len() <= QUICK_BYTES;
            is_small && !sql.to_ascii_lowercase().contains("like")
                || self.catalog.filters().is_ready(sql, values, &items)
        })
    }

    /// The value of a reference. What is not known is null, as a missing field is.
    fn refer(
        &self,
        reference: &Reference,
        request: &Request,
        asker: Asker,
        anchors: &[ItemId],
        items: &Items,
    ) -> Value {
        let name = &*reference.name;
        let among = |fields: &Fields| {
            fields.iter().find(|(field, _)| field.eq_ignore_ascii_case(name)).map(|(_, value)| value.clone())
        };
        match reference.subject {
            Subject::Context => among(&request.context).unwrap_or_default(),
            Subject::User => {
                among(asker.attributes).or_else(|| self.items_of_type(name, asker, items)).unwrap_or_default()
            }
            Subject::Anchor => {
                let field = items.field(name).unwrap_or_default();
                let of = |&item: &ItemId| {
                    if field == "item" { Some(items.name(item).into()) } else { items.entry(item).get(&field).cloned() }
                };
                let elements = |value| if let Value::Array(list) = value { list } else { vec![value] };
                match Vec::from_iter(anchors.iter().filter_map(of)) {
                    values if values.len() > 1 => values.into_iter().flat_map(elements).collect(),
                    mut values => values.pop().unwrap_or_default(),
                }
            }
        }
    }

    /// The items on which a user had an event of this type, if it is a type. Any word for a purchase stands for all.
    fn items_of_type(&self, name: &str, asker: Asker, items: &Items) -> Option<Value> {
        let types = self.catalog.types();
        let is_purchase = |kind: &str| types.rules().meaning(kind) == Meaning::Purchase;
        let is_meant = |kind: &String| bare_kind(kind) == bare_kind(name) || is_purchase(name) && is_purchase(kind);
        let meant = Vec::from_iter(types.names().iter().map(is_meant));
        let steps = asker.history.recent.iter().filter(|step| meant.get(step.kind.index()) == Some(&true));
        let mut had = Vec::from_iter(steps.map(|step| step.item));
        had.sort_unstable();
        had.dedup();
        (meant.contains(&true) || types.rules().is_known(name))
            .then(|| had.into_iter().map(|item| items.name(item)).collect())
    }

    fn on_screen(&self, history: &UserHistory) -> Option<ItemId> {
        let is_fresh = |step: &&Step| step.time.abs_diff(self.settings.clock.now()) < ON_SCREEN as u64;
        let last = history.recent.last().filter(is_fresh)?;
        (self.catalog.types().meaning(last.kind) != Some(Meaning::Purchase)).then_some(last.item)
    }
}

impl Request {
    fn needs_titles(&self) -> bool {
        self.kind == Some(Kind::Similar)
    }

    /// Whether it reads the [`Tallies`].
    pub(crate) fn needs_tallies(&self) -> bool {
        matches!(self.kind, Some(Kind::Trending | Kind::New)) || self.optimize.is_some_and(|goal| goal != Goal::Clicks)
    }
}
