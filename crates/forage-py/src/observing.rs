//! Live events, from a table or from keyword arguments.

use forage::{Event, Millis};
use forage_data::{Content, DEFAULT_KIND, Entry, Input, Liking, Outcome, ReadOptions, ShownSlot, parse_time};
use pyo3::prelude::*;

use crate::error::{Failure, Result};
use crate::job::Watch;
use crate::options::invalid;
use crate::request::id;

const PROGRESS_INTERVAL: usize = 1 << 14;

/// One event, with the fields that the HTTP API has.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct NewEvent<'py> {
    user: Option<Bound<'py, PyAny>>,
    session: Option<Bound<'py, PyAny>>,
    item: Bound<'py, PyAny>,
    #[pyo3(item("type"))]
    kind: Option<String>,
    value: Option<f32>,
    time: Option<String>,
    id: Option<Bound<'py, PyAny>>,
    recommendation: Option<i64>,
}

impl NewEvent<'_> {
    pub fn check(self) -> Result<Event> {
        let optional = |value: Option<Bound<PyAny>>| value.as_ref().map(id).transpose();
        let time = |text: String| -> Result<Millis> {
            parse_time(&text)
                .map(forage_data::given_time)
                .ok_or_else(|| invalid("time", format_args!("{text:?} cannot be read")))
        };
        if let Some(value) = self.value.filter(|value| !value.is_finite()) {
            return Err(invalid("value", format_args!("must be finite, not {value}")));
        }
        Ok(Event {
            user: optional(self.user)?,
            session: optional(self.session)?,
            item: id(&self.item)?,
            kind: self.kind.unwrap_or_else(|| DEFAULT_KIND.to_owned()),
            value: self.value,
            time: self.time.map(time).transpose()?,
            id: optional(self.id)?,
            recommendation: self.recommendation,
            ..Event::default()
        })
    }
}

/// A table's events, by the rules for files. One bad row refuses them all, as it does over HTTP.
pub fn read(input: &Input, options: &ReadOptions, watch: &Watch) -> Result<Vec<Event>> {
    let (mut events, mut rated) = (Vec::new(), Vec::new());
    let text = |text: Option<&str>| text.map(String::from);
    let reading = forage_data::read(input, Content::Events, options, |entry| {
        let count = events.len();
        if count % PROGRESS_INTERVAL == 0 && watch.show("reading", None, format!("{count} rows")).is_break() {
            return Err(Failure::value("reading was interrupted"));
        }
        match entry {
            Entry::Event(row) => {
                rated.extend((row.liking == Liking::Rated).then_some(count));
                events.push(Event {
                    user: text(row.user),
                    session: text(row.session),
                    item: row.item.to_owned(),
                    kind: row.kind.to_owned(),
                    value: row.value,
                    time: row.time,
                    liked: row.liking != Liking::No,
                    ..Event::default()
                });
            }
            // A click follows as an event of its own.
            Entry::Shown(shown) => events.extend(shown.slots.iter().map(|&ShownSlot { item, outcome, .. }| Event {
                user: text(shown.user),
                session: text(shown.session),
                item: item.to_owned(),
                kind: if outcome == Outcome::Skipped { "skip" } else { "impression" }.to_owned(),
                time: shown.time,
                ..Event::default()
            })),
            Entry::Bad(row) => return Err(Failure::value(format_args!("{input}, row {}: {}", row.line, row.reason))),
            Entry::Item(_) | Entry::Friend { .. } => {}
        }
        Ok(())
    })?;
    rated.into_iter().for_each(|at| events[at].liked = events[at].value >= reading.min_rating);
    Ok(events)
}
