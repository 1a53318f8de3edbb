//! An endless stream of events, one to a line, read a few lines at a time.

use std::io::Write;

use encoding_rs::UTF_8;
use serde_json::Value;

use super::error::{Problem, ReadError};
use super::format::source::Source;
use super::live::read_events;
use super::message::segment_events;
use super::options::{ReadOptions, TextEncoding};
use super::reading::{ColumnUse, Reading};
use super::role::{Content, Role};
use crate::rules::json::FIELDS;
use crate::{Event, Fields};

/// What some lines of a stream held.
#[derive(Debug, Default)]
pub struct Excerpt {
    /// In order, and [normalised](Event::normalized).
    pub events: Vec<Event>,
    /// What could not be used, each with the reason.
    pub skipped: Vec<(String, String)>,
    /// How the stream's columns are read, if these lines are the first to show it.
    pub reading: Option<Reading>,
}

/// Reads lines that are events of the HTTP API, Segment's messages, or rows that a file of events could have.
pub struct EventStream {
    /// They come to name the columns that have been found, so that later lines are read alike.
    options: ReadOptions,
    /// Whether the user has said how to read the columns, so that every line is a row.
    is_mapped: bool,
    shape: Shape,
    has_read_rows: bool,
}

enum Shape {
    Unknown,
    Objects,
    /// With what may be its header, until it has turned out to have none.
    Delimited(Option<String>),
}

impl EventStream {
    /// Text is UTF-8, unless the options name an encoding.
    pub fn new(options: ReadOptions) -> Self {
        let is_mapped = !options.columns.is_empty() || options.mappings.get(Content::Events).is_some();
        Self {
            options: ReadOptions { is_excerpt: true, ..options },
            is_mapped,
            shape: Shape::Unknown,
            has_read_rows: false,
        }
    }

    /// Adds the next lines to `excerpt`. It fails if they cannot be read rightly without a further option.
    pub fn read(&mut self, lines: &[Vec<u8>], excerpt: &mut Excerpt) -> Result<(), Problem> {
        let mut rows = Vec::new();
        for line in lines {
            let (line, is_garbled) = self.options.encoding.map_or(UTF_8, |named| named.0).decode_with_bom_removal(line);
            let line = line.trim_matches(['\r', '\n']);
            let is_object = line.trim_start().starts_with('{');
            match &self.shape {
                _ if line.trim().is_empty() => {}
                _ if is_garbled => excerpt.skip(line, "it is not in the stream's encoding; see --encoding"),
                Shape::Unknown if !is_object && !self.options.no_header => {
                    self.shape = Shape::Delimited(Some(line.to_owned()));
                }
                Shape::Delimited(_) => rows.push(line.to_owned()),
                Shape::Unknown if !is_object => {
                    self.shape = Shape::Delimited(None);
                    rows.push(line.to_owned());
                }
                Shape::Unknown | Shape::Objects => {
                    self.shape = Shape::Objects;
                    match serde_json::from_str(line).map(|object| self.messages(object)) {
                        Err(error) => excerpt.skip(line, format!("it is not a JSON object: {error}")),
                        Ok(None) => rows.push(line.to_owned()),
                        Ok(Some(messages)) => {
                            self.read_rows(&std::mem::take(&mut rows), excerpt)?;
                            for event in messages.iter().map(Event::from_json) {
                                event
                                    .map(|event| excerpt.events.push(event))
                                    .unwrap_or_else(|why| excerpt.skip(line, why));
                            }
                        }
                    }
                }
            }
        }
        self.read_rows(&rows, excerpt)
    }

    /// An object's events with the fields of the HTTP API, unless it is to be read as a row. A row has no event id and
    /// names no recommendation.
    fn messages(&self, object: Fields) -> Option<Vec<Fields>> {
        if self.is_mapped {
            None
        } else if object.contains_key("messageId")
            && ["anonymousId", "userId"].iter().any(|key| object.contains_key(*key))
        {
            Some(segment_events(&Value::Object(object)).collect())
        } else {
            object.keys().all(|key| FIELDS.contains(&key.as_str())).then(|| vec![object])
        }
    }

    fn read_rows(&mut self, rows: &[String], excerpt: &mut Excerpt) -> Result<(), Problem> {
        use Problem::*;
        if rows.is_empty() {
            return Ok(());
        }
        match self.read_table(rows) {
            Ok((found, reading)) => {
                excerpt.events.extend(found.events);
                excerpt.skipped.extend(found.skipped);
                self.settle(&reading);
                excerpt.reading = excerpt.reading.take().or(Some(reading).filter(|_| !self.has_read_rows));
                self.has_read_rows = true;
                Ok(())
            }
            Err(problem @ (Io(_) | AmbiguousColumn { .. } | Doubt { .. })) => Err(problem),
            Err(problem @ (AmbiguousDates { .. } | PerhapsYearFirst { .. } | MixedDates { .. })) => Err(problem),
            Err(problem) if rows.len() == 1 => {
                excerpt.skip(&rows[0], problem);
                Ok(())
            }
            // One odd line must not cost the others their events.
            Err(_) => rows.chunks(rows.len().div_ceil(2)).try_for_each(|half| self.read_rows(half, excerpt)),
        }
    }

    fn read_table(&self, rows: &[String]) -> Result<(Excerpt, Reading), Problem> {
        let text = match &self.shape {
            Shape::Delimited(header) => header.iter().chain(rows).flat_map(|row| [row, "\n"]).collect(),
            // A lone object with a list in it would be taken for a wrapper around the rows.
            _ => format!("[{}]", rows.join(",\n")),
        };
        let (file, mut found) = (Source::temporary(|file| file.write_all(text.as_bytes()))?, Excerpt::default());
        let options = ReadOptions { encoding: Some(TextEncoding(UTF_8)), ..self.options.clone() };
        let (events, mut reading) = read_events(&file.path().into(), &options, |bad| {
            bad.inspect(|row| found.skip(row.text, row.reason));
            Ok::<_, ReadError>(())
        })
        .map_err(|error| error.problem)?;
        if self.has_read_rows && matches!(self.shape, Shape::Delimited(Some(_))) && !reading.has_header {
            return Err(Problem::UnlikeHeader);
        }
        if matches!(self.shape, Shape::Objects) {
            "JSON objects".clone_into(&mut reading.format);
        }
        for event in events {
            let item = event.item.clone();
            event.normalized().map(|event| found.events.push(event)).unwrap_or_else(|why| found.skip(&item, why));
        }
        Ok((found, reading))
    }

    /// Keeps what a reading has found. A known export has its mapping, which lists more columns than a few rows fill.
    fn settle(&mut self, reading: &Reading) {
        let options = &mut self.options;
        if !reading.has_header {
            (self.shape, options.no_header) = (Shape::Delimited(None), true);
        }
        options.earlier_min_rating = reading.min_rating.or(options.earlier_min_rating);
        for ColumnUse { name, role, .. } in reading.columns.iter().filter(|_| reading.export.is_none()) {
            let is_new = |&role: &Role| role != Role::Status && options.chosen(Content::Events, role).is_none();
            options.columns.extend(role.filter(is_new).map(|role| (role, name.clone())));
        }
    }
}

impl Excerpt {
    fn skip(&mut self, text: &str, reason: impl ToString) {
        self.skipped.push((text.to_owned(), reason.to_string()));
    }
}
