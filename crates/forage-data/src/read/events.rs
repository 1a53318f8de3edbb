//! Rows of an event log, which may also say what was shown.

use std::borrow::Cow;

use super::columns::Columns;
use super::entry::{Entry, EventRow, Shown, ShownSlot, Sink};
use super::error::Problem;
use super::ids::Ids;
use super::list;
use super::options::ReadOptions;
use super::ratings::Ratings;
use super::reading::{Emit, Pass, Reading};
use super::role::{Content, Role, simplified};
use super::table::{Row, Table};
use super::time::{Times, looks_like_time};
use crate::rules::number::Numbers;
use crate::rules::time::parse_clock;
use crate::rules::{excerpt, is_missing};
use crate::{DEFAULT_KIND, EventRules, Liking, Meaning, Millis, Outcome, given_time, parse_flag};

const MAX_IMPRESSIONS: usize = 10_000;

pub(super) fn read(table: &Table, options: &ReadOptions, sink: Sink) -> Result<Reading, Problem> {
    let columns = Columns::find(table, Content::Events, options)?;
    let log = Log::new(&columns, options)?;
    let mut ratings = Ratings::default();
    let mut reading = Reading::of(&columns, sink, |row, emit| log.convert(row, &mut ratings, emit))?;

    match log.time {
        Some((_, times)) => reading.notes.extend(times.note().map(String::from)),
        None => reading.notes.push(match columns.free().find(|&column| table.mostly(column, looks_like_time)) {
            Some(dates) => {
                format!("no time column, so row order is time order; --column time={:?} names one", table.names[dates])
            }
            None => "no time column, so row order is time order".to_owned(),
        }),
    }
    let is_named = table.has_header || options.column(Role::Rating).is_some();
    if let Some((least, note)) = ratings.threshold(is_named, options) {
        reading.min_rating = Some(least);
        reading.notes.push(note);
    } else if options.min_rating.is_some() {
        reading.notes.push("--min-rating does nothing without ratings; --column rating=NAME names them".to_owned());
    }
    for entry in reading.first_entries.iter_mut().filter(|entry| entry["liked"] == "rated") {
        let is_like = entry["value"].as_f64().map(|rating| rating as f32) >= reading.min_rating;
        entry["liked"] = if is_like { "yes" } else { "no" }.into();
    }
    Ok(reading)
}

/// The columns of an event log, each with its reader.
struct Log<'a> {
    table: &'a Table,
    /// How many cells a row must have.
    needed: usize,
    user: Option<Ids>,
    session: Option<Ids>,
    item: Ids,
    /// A row has a list of items, and perhaps of their times.
    has_item_lists: bool,
    /// The item column has a name such as `reference`, and holds an item only for types such as `clickout item`.
    only_item_types: bool,
    time: Option<(usize, Times)>,
    clock: Option<usize>,
    kind: Option<Ids>,
    rating: Option<(usize, Numbers)>,
    quantity: Option<(usize, Numbers)>,
    value: Option<(usize, Numbers)>,
    rules: EventRules,
    impressions: Option<Ids>,
    liked: Option<usize>,
    clicked: Option<usize>,
    position: Option<(usize, Numbers)>,
    top_position: f32,
    propensity: Option<(usize, Numbers)>,
    title: Option<usize>,
}

impl<'a> Log<'a> {
    fn new(columns: &Columns<'a>, options: &ReadOptions) -> Result<Self, Problem> {
        let table = columns.table;
        let item = columns.require_ids(Role::Item)?;
        if [Role::User, Role::Session, Role::Clicked, Role::Impressions].iter().all(|&role| columns.get(role).is_none())
        {
            return Err(columns.missing(Role::User));
        }
        let numbers = |role| columns.get(role).map(|column| (column, table.numbers(column)));
        let times = |column| Times::of(table, column, options).map(|times| (column, times));
        let any_cell =
            |role, test: fn(&str) -> bool| columns.get(role).is_some_and(|column| table.sample(column).any(test));
        let vital = [Role::User, Role::Item, Role::Time, Role::Rating, Role::Clicked];
        Ok(Self {
            table,
            needed: vital.into_iter().filter_map(|role| columns.get(role)).max().map_or(0, |last| last + 1),
            user: columns.ids(Role::User),
            session: columns.ids(Role::Session),
            item,
            has_item_lists: table.mostly(item.column, list::is_bracketed),
            only_item_types: simplified(&table.names[item.column]).starts_with("reference")
                && any_cell(Role::Type, |kind| kind.to_lowercase().contains("item")),
            time: columns.get(Role::Time).map(times).transpose()?,
            clock: columns.get(Role::Clock),
            kind: columns.ids(Role::Type),
            rating: numbers(Role::Rating),
            quantity: numbers(Role::Quantity),
            value: numbers(Role::Value),
            rules: options.rules(),
            impressions: columns.ids(Role::Impressions),
            liked: columns.get(Role::Liked),
            clicked: columns.get(Role::Clicked),
            position: numbers(Role::Position),
            top_position: if any_cell(Role::Position, |cell| cell.parse() == Ok(0.0)) { 0.0 } else { 1.0 },
            propensity: numbers(Role::Propensity),
            title: columns.get(Role::Description),
        })
    }

    fn convert(&self, row: &Row, ratings: &mut Ratings, emit: Emit) -> Result<(), Pass> {
        self.table.check(row, self.needed)?;
        let id = |ids: Option<Ids>| ids.map_or(Ok(None), |ids| ids.optional(row.cell(ids.column)));
        let kind = id(self.kind)?.map_or(Cow::from(DEFAULT_KIND), lowercase);
        if self.only_item_types && !kind.contains("item") {
            return Err(Pass::Ignored);
        }
        let meaning = self.kind.map_or(Meaning::View, |_| self.rules.meaning(&kind));
        if meaning == Meaning::Nothing {
            return Err(Pass::Ignored);
        }
        let (value, liking) = self.judge(row, meaning)?;
        let title = self.title.map(|column| row.cell(column)).filter(|title| !is_missing(title));
        let (user, session) = (id(self.user)?, id(self.session)?);
        let (user, session) = (user.as_deref(), session.as_deref());
        let event = EventRow { user, session, item: "", kind: &kind, value, time: None, liking, title };
        let mut emit = |entry: Entry| {
            if let Entry::Event(EventRow { liking: Liking::Rated, value: Some(rating), .. }) = entry {
                ratings.add(rating);
            }
            emit(entry)
        };

        let item = row.cell(self.item.column);
        let time = self.time.map_or("", |(column, _)| row.cell(column));
        let shown = self.impressions.map(|ids| (ids, row.cell(ids.column))).filter(|(_, cell)| !is_missing(cell));
        if self.has_item_lists || shown.is_some() {
            return self.convert_lists(row, event, meaning, (item, time, shown), &mut emit);
        }
        let event = EventRow { item: &self.item.required(item)?, time: self.time(row, time)?, ..event };
        let outcome = self.outcome(row, meaning)?;
        let is_anonymous = user.is_none() && session.is_none();
        match outcome {
            Some(outcome) => {
                let slots = &[self.slot(row, event.item, outcome)?];
                emit(Entry::Shown(Shown { user, session, time: event.time, slots }))?;
                if outcome == Outcome::Clicked && !is_anonymous { emit(Entry::Event(event)) } else { Ok(()) }
            }
            None if is_anonymous => Err(Pass::Anonymous),
            None => emit(Entry::Event(event)),
        }
    }

    /// A row with a list of items, a list of impressions, or both. `event` lacks its item and time.
    fn convert_lists(
        &self,
        row: &Row,
        event: EventRow,
        meaning: Meaning,
        (items, times, shown): (&str, &str, Option<(Ids, &str)>),
        emit: Emit,
    ) -> Result<(), Pass> {
        let items = match items {
            _ if is_missing(items) => Vec::new(),
            _ if self.has_item_lists => list::split(items),
            item => vec![item.into()],
        };
        let items = items.iter().map(|item| self.item.required(item)).collect::<Result<Vec<_>, _>>()?;
        let times: Vec<_> = if list::is_bracketed(times) {
            list::split(times).iter().map(|time| self.time(row, time)).collect::<Result<_, _>>()?
        } else {
            vec![self.time(row, times)?; items.len().max(1)]
        };
        if times.len() != items.len() && !items.is_empty() {
            return Err(format!("{} items but {} times", items.len(), times.len()).into());
        }

        let outcome = self.outcome(row, meaning)?;
        let chosen = if matches!(outcome, None | Some(Outcome::Clicked)) { items.as_slice() } else { &[] };
        let listed = shown.map(|(ids, cell)| (ids, list::split(cell)));
        let seen: Vec<_> = match &listed {
            Some((ids, listed)) => listed.iter().map(|item| ids.required(item)).collect::<Result<_, _>>()?,
            None if outcome.is_some() => items.clone(),
            None => Vec::new(),
        };
        if seen.len().max(chosen.len() * seen.len().min(1)) > MAX_IMPRESSIONS {
            return Err(format!("more than {MAX_IMPRESSIONS} impressions or clicks").into());
        }
        let is_anonymous = event.user.is_none() && event.session.is_none();
        if !seen.is_empty() {
            let passed_over = outcome.filter(|&outcome| outcome == Outcome::Displayed).unwrap_or(Outcome::Skipped);
            let slot = |(position, item)| {
                let is_clicked = event.liking != Liking::No && chosen.iter().any(|chosen| chosen == item);
                let outcome = if is_clicked { Outcome::Clicked } else { passed_over };
                ShownSlot { item, position, outcome, propensity: None }
            };
            let slots: &Vec<_> = &(0..).zip(seen.iter().map(|item| &**item)).map(slot).collect();
            let time = times.first().copied().flatten();
            emit(Entry::Shown(Shown { user: event.user, session: event.session, time, slots }))?;
        } else if is_anonymous {
            return Err(Pass::Anonymous);
        } else if chosen.is_empty() {
            return Err(Pass::Ignored);
        }
        let mut events = chosen.iter().zip(times).filter(|_| !is_anonymous);
        events.try_for_each(|(item, time)| emit(Entry::Event(EventRow { item, time, ..event })))
    }

    /// The event's value, and whether it is a like.
    #[inline]
    fn judge(&self, row: &Row, meaning: Meaning) -> Result<(Option<f32>, Liking), String> {
        let rating = number(row, self.rating, Role::Rating)?;
        let quantity = number(row, self.quantity, Role::Quantity)?;
        let value = number(row, self.value, Role::Value)?;
        let liking = match flag(row, self.liked, Role::Liked)? {
            Some(true) => Liking::Yes,
            Some(false) => Liking::No,
            None if matches!(meaning, Meaning::Dislike | Meaning::Undo)
                || quantity.is_some_and(|quantity| quantity <= 0.0) =>
            {
                Liking::No
            }
            None if rating.is_some() => Liking::Rated,
            None => meaning.liking(value.filter(|_| quantity.is_none()), self.rules.chosen_min_rating.is_some()),
        };
        Ok((rating.or(quantity).or(value), liking))
    }

    #[inline]
    fn time(&self, row: &Row, cell: &str) -> Result<Option<Millis>, String> {
        let Some((_, times)) = self.time.filter(|_| !is_missing(cell)) else { return Ok(None) };
        let unreadable = |cell| format!("the time {} cannot be read", excerpt(cell));
        let mut time = times.parse(cell).ok_or_else(|| unreadable(cell))?;
        if let Some(clock) = self.clock.map(|column| row.cell(column)).filter(|clock| !is_missing(clock)) {
            time += parse_clock(clock).ok_or_else(|| unreadable(clock))?;
        }
        Ok(Some(given_time(time)))
    }

    /// What came of the row's item, if the row is an impression of it.
    #[inline]
    fn outcome(&self, row: &Row, meaning: Meaning) -> Result<Option<Outcome>, String> {
        let said = flag(row, self.clicked, Role::Clicked)?;
        Ok(said.map(|is_clicked| if is_clicked { Outcome::Clicked } else { Outcome::Skipped }).or(meaning.shown_as()))
    }

    fn slot<'r>(&self, row: &Row, item: &'r str, outcome: Outcome) -> Result<ShownSlot<'r>, String> {
        let position =
            number(row, self.position, Role::Position)?.map_or(0, |place| (place - self.top_position) as u16);
        match number(row, self.propensity, Role::Propensity)? {
            Some(chance) if chance <= 0.0 || chance > 1.0 => Err(format!("the propensity {chance} is not in (0, 1]")),
            propensity => Ok(ShownSlot { item, position, outcome, propensity }),
        }
    }
}

fn lowercase(text: Cow<'_, str>) -> Cow<'_, str> {
    if text.bytes().any(|byte| byte.is_ascii_uppercase()) { text.to_ascii_lowercase().into() } else { text }
}

#[inline]
fn flag(row: &Row, column: Option<usize>, role: Role) -> Result<Option<bool>, String> {
    let cell = column.map(|column| row.cell(column)).filter(|cell| !is_missing(cell));
    cell.map(|cell| parse_flag(cell).ok_or_else(|| format!("{role} is {}, not 0 or 1", excerpt(cell)))).transpose()
}

/// The number in a column that the file may not have, in a cell that may be empty.
#[inline]
pub(super) fn number(row: &Row, column: Option<(usize, Numbers)>, role: Role) -> Result<Option<f32>, String> {
    let Some((column, numbers)) = column else { return Ok(None) };
    numbers.amount(row.cell(column)).map_err(|problem| format!("the {role} {problem}"))
}
