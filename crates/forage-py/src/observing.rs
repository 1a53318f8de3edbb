//! Live events, from a table or from keyword arguments, and tables as the bodies of requests to a server.

use forage::{Event, EventBatch, Receipt, Warning};
use forage_data::{BadRow, Content, Entry, EventRules, Input, ReadOptions, Role};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use serde_json::{Value, json};

use crate::error::{Failure, Result};
use crate::frame::{self, Tables};
use crate::job::{Job, Watch};
use crate::options::Options;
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

/// Tables' events, by the rules for files. One bad row refuses them all, as it does over HTTP.
pub fn read(inputs: &[Input], options: &ReadOptions, watch: &Watch) -> Result<Vec<Event>> {
    let (mut events, mut count) = (Vec::new(), 0);
    for input in inputs {
        let (more, _) = forage_data::read_events(input, options, |bad| {
            if count % PROGRESS_INTERVAL == 0 && watch.show("reading", None, format!("{count} rows")).is_break() {
                return Err(Failure::value("reading was interrupted"));
            }
            count += 1;
            bad.map_or(Ok(()), |row| Err(refusal(input, row)))
        })?;
        events.extend(more);
    }
    Ok(events)
}

fn refusal(input: &Input, row: &BadRow) -> Failure {
    Failure::value(format_args!("{input}, row {}: {}", row.line, row.reason))
}

/// The events, items, friends and users in these tables, as four lists of the HTTP API's objects, in JSON.
#[pyfunction]
pub fn bodies(py: Python, job: &Job, tables: Tables, options: &str) -> Result<String> {
    let (options, sources) = (Options::read(options, Options::reading)?, frame::sources(tables)?);
    job.run(py, |watch| {
        let events = Vec::from_iter(read(&sources.events, &options, watch)?.iter().map(event_body));
        let of_users = ReadOptions { columns: vec![(Role::Id, "user".to_owned())], ..options.clone() };
        let items = entries(&sources.items, Content::Items, &options)?;
        let friends = entries(&sources.friends, Content::Friends, &options)?;
        Ok(json!([events, items, friends, entries(&sources.users, Content::Items, &of_users)?]).to_string())
    })
}

fn entries(inputs: &[Input], content: Content, options: &ReadOptions) -> Result<Vec<Value>> {
    let mut entries = Vec::new();
    for input in inputs {
        forage_data::read(input, content, options, |entry| match entry {
            Entry::Bad(row) => Err(refusal(input, &row)),
            entry => {
                entries.push(json!(entry));
                Ok(())
            }
        })?;
    }
    Ok(entries)
}

/// HTTP has no field for `liked`, so an event that its type and value would make a like gets a type that does not.
fn event_body(Event { user, session, item, kind, value, amount, time, liked, .. }: &Event) -> Value {
    let rules = EventRules::default();
    let kind = match *liked || !rules.is_like(rules.meaning(kind), *value) {
        true => kind,
        false if rules.is_explicit_dislike(kind, *value, false) => "dislike",
        false => "return",
    };
    let time = time.and_then(forage_data::format_time);
    json!({"user": user, "session": session, "item": item, "type": kind, "value": value, "amount": amount, "time": time})
}
