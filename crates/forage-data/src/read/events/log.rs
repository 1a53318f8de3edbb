//! Turns a row into events and impressions.

use std::borrow::Cow;

use foldhash::HashSet;

use super::clock::Clock;
use super::owners::Owners;
use super::types::{Kind, Types};
use crate::read::cells::ids::Ids;
use crate::read::cells::{self, Amounts, list};
use crate::read::columns::Columns;
use crate::read::entry::{Entry, EventRow, Shown, ShownSlot};
use crate::read::error::Problem;
use crate::read::format::row::Row;
use crate::read::names::{ITEM_LIST, rank_path, simplified};
use crate::read::options::ReadOptions;
use crate::read::reading::{Emit, Pass, Reading};
use crate::read::role::Role;
use crate::rules::is_missing;
use crate::{DEFAULT_KIND, EventRules, Liking, Meaning, Outcome};

const MAX_IMPRESSIONS: usize = 10_000;
const ANONYMOUS: Pass = Pass::Unusable("no user or session");

/// Reads an event log's rows.
pub(crate) struct Log<'a> {
    types: Types,
    /// The users whose earlier history has been emitted.
    introduced: HashSet<String>,
    cells: Cells<'a>,
}

/// The columns of an event log, each with its reader.
struct Cells<'a> {
    columns: &'a Columns,
    /// How many cells a row must have.
    needed: usize,
    owners: Owners,
    clock: Clock,
    items: Option<Items>,
    impressions: Option<Items>,
    /// Whether each impression says if it was clicked, as `N4-1` does.
    has_labels: bool,
    history: Option<Items>,
    /// The item column has a name such as `reference`, and holds an item only for types such as `clickout item`.
    only_item_types: bool,
    rating: Option<Amounts>,
    quantity: Option<Amounts>,
    value: Option<Amounts>,
    amount: Option<Amounts>,
    price: Option<Amounts>,
    rules: EventRules,
    has_chosen_min_rating: bool,
    liked: Option<usize>,
    clicked: Option<usize>,
    position: Option<Amounts>,
    top_position: f32,
    propensity: Option<Amounts>,
    title: Option<usize>,
}

/// A column of item ids.
#[derive(Clone, Copy)]
struct Items {
    ids: Ids,
    /// What is between the ids, if the cells are lists.
    separator: Option<char>,
}

impl Items {
    fn of(columns: &Columns, role: Role) -> Option<Self> {
        let (ids, table) = (columns.ids(role)?, &columns.table);
        let column = ids.column;
        let (name, cells) = (&table.names[column], table.sample(column));
        let is_plural = rank_path(Role::Item, name) == Some(ITEM_LIST) || simplified(name).ends_with("ids");
        let shown = list::separator(cells.clone());
        let has_spaces = |role| columns.get(role).is_some_and(|column| table.mostly(column, |cell| cell.contains(' ')));
        // Unless its name says so, a column is split only if it plainly has lists, some longer and some shorter. In
        // `tea|large` each part has its own place, whereas an item that starts one list comes later in another.
        let has_lists = |&mark: &char| {
            let lengths: HashSet<_> = cells.clone().map(|cell| cell.split(mark).count()).collect();
            let firsts: HashSet<_> = cells.clone().filter_map(|cell| cell.split(mark).next()).collect();
            let are_items = match mark {
                '|' => cells.clone().flat_map(|cell| cell.split(mark).skip(1)).any(|id| firsts.contains(id)),
                _ => {
                    cells.clone().flat_map(|cell| cell.split(mark)).all(|id| id.contains(|c: char| c.is_ascii_digit()))
                }
            };
            (lengths.len() > 1 || !table.has_header) && table.mostly(column, |cell| cell.contains(mark)) && are_items
        };
        let separator = columns.mapping.separator(name).or_else(|| match role {
            _ if table.mostly(column, list::is_bracketed) => Some('|'),
            Role::Item if is_plural => shown,
            Role::Item => shown.filter(has_lists),
            _ => shown.or(Some(if has_spaces(role) && !has_spaces(Role::Item) { ' ' } else { '|' })),
        });
        Some(Self { ids, separator })
    }

    fn values(self, row: &Row) -> Vec<Cow<'_, str>> {
        match (row.cell(self.ids.column), self.separator) {
            (cell, _) if is_missing(cell) => Vec::new(),
            (cell, Some(separator)) => list::ids(cell, separator),
            (cell, None) => vec![cell.into()],
        }
    }

    fn id(self, value: &str) -> Result<String, String> {
        self.ids.required(value).map(Cow::into_owned)
    }

    fn list(items: Option<Self>, row: &Row) -> Result<Vec<String>, String> {
        items.map_or(Ok(Vec::new()), |items| items.values(row).iter().map(|value| items.id(value)).collect())
    }
}

impl<'a> Log<'a> {
    pub fn new(columns: &'a Columns, options: &ReadOptions) -> Result<Self, Problem> {
        let table = &columns.table;
        let [items, impressions, history] =
            [Role::Item, Role::Impressions, Role::History].map(|role| Items::of(columns, role));
        let is_labelled = |shown: Items| {
            let mut values = table.rows.iter().flat_map(|row| shown.values(row)).peekable();
            values.peek().is_some() && values.all(|value| list::labelled(&value).is_some())
        };
        let has_labels = items.is_none() && impressions.is_some_and(is_labelled);
        if items.is_none() && !has_labels && (history.is_none() || impressions.is_some()) {
            return Err(columns.missing(Role::Item));
        }
        if [Role::User, Role::Session, Role::Clicked, Role::Impressions].iter().all(|&role| columns.get(role).is_none())
        {
            return Err(columns.missing(Role::User));
        }
        let any_cell =
            |role, test: fn(&str) -> bool| columns.get(role).is_some_and(|column| table.sample(column).any(test));
        for role in [Role::User, Role::Session] {
            if columns.get(role).is_some_and(|column| table.mostly(column, list::is_bracketed)) {
                let doubt = format!("the {role}'s column holds lists");
                return Err(Problem::Doubt { doubt, remedy: format!("name another with --column {role}=NAME") });
            }
        }
        let vital = [Role::User, Role::Item, Role::Time, Role::Rating, Role::Clicked];
        let is_reference = |items: Items| simplified(&table.names[items.ids.column]).starts_with("reference");
        let cells = Cells {
            columns,
            needed: vital.into_iter().filter_map(|role| columns.get(role)).max().map_or(0, |last| last + 1),
            owners: Owners::new(columns)?,
            clock: Clock::new(columns, options.date_order)?,
            items,
            impressions,
            has_labels,
            history,
            only_item_types: items.is_some_and(is_reference) && any_cell(Role::Type, names_items),
            rating: columns.numbers(Role::Rating),
            quantity: columns.numbers(Role::Quantity),
            value: columns.numbers(Role::Value),
            amount: columns.numbers(Role::Amount),
            price: columns.numbers(Role::Price),
            rules: options.rules(),
            has_chosen_min_rating: options.min_rating.is_some(),
            liked: columns.get(Role::Liked),
            clicked: columns.get(Role::Clicked),
            position: columns.numbers(Role::Position),
            top_position: if any_cell(Role::Position, |cell| cell.parse() == Ok(0.0)) { 0.0 } else { 1.0 },
            propensity: columns.numbers(Role::Propensity),
            title: columns.get(Role::Description),
        };
        Ok(Self { types: Types::new(columns, options.rules()), introduced: HashSet::default(), cells })
    }

    pub fn report(&self, reading: &mut Reading) {
        self.cells.clock.report(self.cells.columns, reading);
        self.types.report(reading);
    }

    #[inline]
    pub fn convert(&mut self, row: &Row, mut emit: impl FnMut(Entry) -> Result<(), Pass>) -> Result<(), Pass> {
        let cells = &self.cells;
        cells.columns.table.check(row, cells.needed)?;
        let is_plain = |items: &Items| {
            items.separator.is_none()
                && cells.history.is_none()
                && cells::text(row, cells.impressions.map(|shown| shown.ids.column)).is_none()
        };
        let plain = cells.items.filter(is_plain).map(|items| (items.ids, row.cell(items.ids.column)));
        if plain.is_some_and(|(_, item)| is_missing(item)) {
            return Err(cells.without_item());
        }
        if cells.only_item_types && !cells::text(row, cells.columns.get(Role::Type)).is_some_and(names_items) {
            return Err(Pass::Ignored);
        }
        let Kind { name: kind, mut meaning } = self.types.of(row)?;
        let liked = cells::flag(row, cells.liked, Role::Liked)?;
        if liked == Some(true) || liked.is_some() && meaning == Meaning::Nothing {
            meaning = Meaning::Like;
        }
        if meaning == Meaning::Nothing {
            return Err(Pass::Ignored);
        }
        let amount = cells::money(row, cells.amount)?.or_else(|| cells.priced(row, kind));
        let (value, liking) = cells.judge(row, meaning, liked.or(matches!(amount, Some(..0.0)).then_some(false)))?;
        let owner = cells.owners.of(row)?;
        let (user, session, title) = (owner.user.as_deref(), owner.session.as_deref(), cells::text(row, cells.title));
        let event = EventRow { user, session, item: "", kind, value, amount, time: None, liking, title };
        let outcome = cells.outcome(row, meaning)?;
        let Some((ids, item)) = plain else {
            return cells.convert_lists(row, event, outcome, &mut self.introduced, &mut emit);
        };

        let event = EventRow { item: &ids.required(item)?, time: cells.clock.time(row)?, ..event };
        let is_anonymous = user.is_none() && session.is_none();
        match outcome {
            Some(outcome) => {
                let slots = &[cells.slot(row, event.item, outcome)?];
                emit(Entry::Shown(Shown { user, session, time: event.time, slots }))?;
                if outcome == Outcome::Clicked && !is_anonymous { emit(Entry::Event(event)) } else { Ok(()) }
            }
            None if is_anonymous => Err(ANONYMOUS),
            None => emit(Entry::Event(event)),
        }
    }
}

fn names_items(kind: &str) -> bool {
    kind.to_lowercase().contains("item")
}

impl Cells<'_> {
    /// A log of all that happens on a site has many rows that are about no item.
    fn without_item(&self) -> Pass {
        match self.columns.get(Role::Type) {
            _ if self.columns.has_rows_without_items() => Pass::Ignored,
            Some(_) => Pass::Unusable("no item"),
            None => Pass::Bad("no item".to_owned()),
        }
    }

    /// A row with a list of items, of impressions or of earlier clicks. `event` lacks its item and time.
    #[inline(never)]
    fn convert_lists(
        &self,
        row: &Row,
        event: EventRow,
        outcome: Option<Outcome>,
        introduced: &mut HashSet<String>,
        emit: Emit,
    ) -> Result<(), Pass> {
        let (mut items, mut seen) = (Items::list(self.items, row)?, Vec::new());
        for (shown, value) in self
            .impressions
            .into_iter()
            .flat_map(|shown| shown.values(row).into_iter().map(move |value| (shown, value)))
        {
            let (item, is_clicked) = list::labelled(&value).filter(|_| self.has_labels).unwrap_or((&value, false));
            seen.push(shown.id(item)?);
            items.extend(seen.last().filter(|_| is_clicked).cloned());
        }
        if seen.is_empty() && outcome.is_some() {
            seen.clone_from(&items);
        }
        let times = self.clock.times(row, items.len())?;
        let chosen = if matches!(outcome, None | Some(Outcome::Clicked)) { items.as_slice() } else { &[] };
        if seen.len().max(chosen.len() * seen.len().min(1)) > MAX_IMPRESSIONS {
            return Err(format!("more than {MAX_IMPRESSIONS} impressions or clicks").into());
        }
        let owner = event.user.or(event.session);
        let is_new = self.history.is_some() && owner.is_some_and(|owner| !introduced.contains(owner));
        let history = Items::list(self.history.filter(|_| is_new), row)?;
        match owner {
            None if seen.is_empty() => return Err(ANONYMOUS),
            _ if seen.is_empty() && chosen.is_empty() && history.is_empty() => return Err(Pass::Ignored),
            _ => introduced.extend(owner.filter(|_| is_new).map(String::from)),
        }

        let earlier =
            EventRow { kind: DEFAULT_KIND, value: None, amount: None, liking: Liking::Yes, title: None, ..event };
        history.iter().try_for_each(|item| emit(Entry::Event(EventRow { item, ..earlier })))?;
        if !seen.is_empty() {
            let passed_over = outcome.filter(|&outcome| outcome == Outcome::Displayed).unwrap_or(Outcome::Skipped);
            let mut slots = Vec::with_capacity(seen.len());
            for (position, item) in (0..).zip(&seen) {
                let outcome =
                    if event.liking != Liking::No && chosen.contains(item) { Outcome::Clicked } else { passed_over };
                slots.push(ShownSlot { item, position, outcome, propensity: None });
            }
            emit(Entry::Shown(Shown { user: event.user, session: event.session, time: times[0], slots: &slots }))?;
        }
        let mut events = chosen.iter().zip(times).filter(|_| owner.is_some());
        // The row's amount is for all of its items together.
        let mut amount = event.amount;
        events.try_for_each(|(item, time)| emit(Entry::Event(EventRow { item, time, amount: amount.take(), ..event })))
    }

    /// The row's amount by its unit price. A price that cannot be read does not cost the row its event.
    #[inline]
    fn priced(&self, row: &Row, kind: &str) -> Option<f64> {
        self.rules.amount_at(cells::money(row, self.price).ok()??, kind, cells::number(row, self.quantity).ok()?)
    }

    /// The event's value, and whether it is a like.
    #[inline]
    fn judge(&self, row: &Row, meaning: Meaning, liked: Option<bool>) -> Result<(Option<f32>, Liking), String> {
        let is_given = |rating: &f32| self.columns.mapping.unrated.as_ref().is_none_or(|codes| !codes.contains(rating));
        let rating = cells::number(row, self.rating)?.filter(is_given);
        let (quantity, value) = (cells::number(row, self.quantity)?, cells::number(row, self.value)?);
        let liking = match liked {
            Some(true) => Liking::Yes,
            Some(false) => Liking::No,
            None if matches!(meaning, Meaning::Dislike | Meaning::Undo) => Liking::No,
            None if quantity.is_some_and(|quantity| quantity <= 0.0) => Liking::No,
            None if rating.is_some() => Liking::Rated,
            None => meaning.liking(value.filter(|_| quantity.is_none()), self.has_chosen_min_rating),
        };
        Ok((rating.or(quantity).or(value), liking))
    }

    /// What came of the row's item, if the row is an impression of it.
    #[inline]
    fn outcome(&self, row: &Row, meaning: Meaning) -> Result<Option<Outcome>, String> {
        let said = cells::flag(row, self.clicked, Role::Clicked)?;
        Ok(said.map(|is_clicked| if is_clicked { Outcome::Clicked } else { Outcome::Skipped }).or(meaning.shown_as()))
    }

    fn slot<'r>(&self, row: &Row, item: &'r str, outcome: Outcome) -> Result<ShownSlot<'r>, String> {
        let position =
            cells::number(row, self.position)?.map_or(row.element, |place| (place - self.top_position) as u16);
        match cells::number(row, self.propensity)? {
            Some(chance) if chance <= 0.0 || chance > 1.0 => Err(format!("the propensity {chance} is not in (0, 1]")),
            propensity => Ok(ShownSlot { item, position, outcome, propensity }),
        }
    }
}
