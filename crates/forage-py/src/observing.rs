//! Live events, from a table or from keyword arguments.

use forage::{Event, EventBatch, Receipt, Warning};
use forage_data::{Content, Entry, Input, Liking, Outcome, ReadOptions, ShownSlot};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use serde_json::Value;

use crate::error::{Failure, Result};
use crate::job::Watch;
use crate::request::to_value;

const PROGRESS_INTERVAL: usize = 1 << 14;

/// One event, with the fields that the HTTP API has.
pub fn one(event: &Bound<PyDict>) -> Result<EventBatch> {
    let Value::Object(fields) = to_value(event)? else { unreachable!("a dict becomes an object") };
    EventBatch::from_json([&fields]).map_err(|bad| Failure::value(format_args!("{} {}", bad.field, bad.problem)))
}

/// Tells the caller what was odd about their events, and returns how many were stored.
pub fn acknowledge(py: Python, receipt: Receipt) -> PyResult<usize> {
    for Warning { count, index, detail, .. } in receipt.warnings {
        let more = if count > 1 { format!(", and {} more like it", count - 1) } else { String::new() };
        py.import("warnings")?.call_method1("warn", (format!("event {index}: {detail}{more}"), py.None(), 2))?;
    }
    Ok(receipt.stored)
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
                    amount: row.amount,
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
