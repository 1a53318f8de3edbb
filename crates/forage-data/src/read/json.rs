//! JSON Lines, or one array of objects. Nested keys are joined with dots, and a list's cell is its JSON.

use std::collections::HashMap;
use std::fmt;
use std::io::{BufReader, Read};

use encoding_rs::Encoding;
use serde::de::{Deserializer, Error, SeqAccess, Visitor};
use serde_json::Value;

use super::delimited::{Lines, is_fence};
use super::error::Problem;
use super::source::Source;
use super::table::{Format, Row, Visit};

const MAX_KEYS: usize = 1000;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Shape {
    Lines,
    Array,
}

pub(super) struct Json {
    source: Source,
    encoding: &'static Encoding,
    shape: Shape,
    names: Vec<String>,
    columns: HashMap<String, usize>,
}

/// Takes a row without cells and its value, unless it has a fault, and answers whether to go on.
type VisitValue<'a> = &'a mut dyn FnMut(&mut Row, &Value) -> Result<bool, Problem>;

impl Json {
    /// `None` if the text is not JSON.
    pub fn shape(source: &Source, encoding: &'static Encoding) -> Result<Option<Shape>, Problem> {
        let mut head = Vec::new();
        source.text(encoding)?.take(4096).read_to_end(&mut head)?;
        let head = String::from_utf8_lossy(&head);
        let head: String = head.lines().filter(|line| !is_filler(line)).flat_map(str::split_whitespace).collect();
        Ok(match head.as_bytes() {
            [b'{', b'"' | b'}' | b'\'', ..] => Some(Shape::Lines),
            [b'[', b'{' | b']', ..] => Some(Shape::Array),
            _ => None,
        })
    }

    /// Reads the whole file for its keys, since a key such as `rating` may first appear anywhere.
    pub fn open(source: Source, encoding: &'static Encoding, shape: Shape) -> Result<Self, Problem> {
        let json = Self { source, encoding, shape, names: Vec::new(), columns: HashMap::new() };
        let (mut names, mut columns, mut fault) = (Vec::new(), HashMap::new(), None);
        json.scan_values(&mut |row, value| {
            fault = fault.take().or_else(|| row.fault.take().map(|reason| (row.line, reason)));
            for_each_leaf(value, "", &mut |key, leaf| {
                if !leaf.is_null() && !columns.contains_key(key) {
                    columns.insert(key.to_owned(), names.len());
                    names.push(key.to_owned());
                }
            });
            if names.len() > MAX_KEYS { Err(Problem::TooManyKeys(MAX_KEYS)) } else { Ok(true) }
        })?;
        match fault {
            Some((line, reason)) if names.is_empty() => Err(Problem::Json(format!("line {line}: {reason}"))),
            None if names.is_empty() => Err(Problem::Empty),
            _ => Ok(Self { names, columns, ..json }),
        }
    }

    fn scan_values(&self, visit: VisitValue) -> Result<(), Problem> {
        let text = self.source.text(self.encoding)?;
        if self.shape == Shape::Array {
            let mut outcome = None;
            let mut parser = serde_json::Deserializer::from_reader(BufReader::new(text));
            let parsed = parser.deserialize_seq(Elements { visit, outcome: &mut outcome }).and_then(|()| parser.end());
            return outcome.unwrap_or_else(|| parsed.map_err(|error| Problem::Json(error.to_string())));
        }
        let (mut lines, mut row) = (Lines::new(text), Row::default());
        while lines.next(&mut row, None)? {
            let line = row.written().trim().trim_end_matches(',');
            if is_filler(line) {
                continue;
            }
            let value = serde_json::from_str(line).map(Value::Object).unwrap_or_else(|error| {
                row.fault.get_or_insert_with(|| format!("not one JSON object, at character {}", error.column()));
                Value::Null
            });
            if !visit(&mut row, &value)? {
                break;
            }
        }
        Ok(())
    }
}

impl Format for Json {
    fn describe(&self) -> String {
        if self.shape == Shape::Array { "a JSON array" } else { "JSON Lines" }.to_owned()
    }

    fn header(&self) -> Option<Vec<String>> {
        Some(self.names.clone())
    }

    fn scan(&self, visit: Visit) -> Result<(), Problem> {
        self.scan_values(&mut |row, value| {
            let mut cells = vec![None; self.names.len()];
            for_each_leaf(value, "", &mut |key, leaf| {
                if let Some(&column) = self.columns.get(key) {
                    cells[column] = Some(leaf);
                }
            });
            for cell in cells {
                match cell {
                    Some(value) => push_value(row, value),
                    None => row.push_absent(),
                }
            }
            visit(row)
        })
    }

    fn has_objects(&self) -> bool {
        true
    }
}

fn is_filler(line: &str) -> bool {
    line.is_empty() || line.starts_with("//") || is_fence(line)
}

pub(super) fn push_value(row: &mut Row, value: &Value) {
    match value {
        Value::Null => row.push(""),
        Value::String(text) => row.push(text),
        other => row.push(&other.to_string()),
    }
}

fn for_each_leaf<'a>(value: &'a Value, path: &str, visit: &mut dyn FnMut(&str, &'a Value)) {
    match value {
        Value::Object(members) if path.is_empty() => {
            members.iter().for_each(|(key, member)| for_each_leaf(member, key, visit));
        }
        Value::Object(members) => {
            members.iter().for_each(|(key, member)| for_each_leaf(member, &format!("{path}.{key}"), visit));
        }
        _ if path.is_empty() => {}
        leaf => visit(path, leaf),
    }
}

/// Visits an array's elements one at a time, so that the array is never in memory.
struct Elements<'a, 'b> {
    visit: VisitValue<'b>,
    /// Set if the visit ended before the array did.
    outcome: &'a mut Option<Result<(), Problem>>,
}

impl<'de> Visitor<'de> for Elements<'_, '_> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("an array of objects")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut elements: A) -> Result<(), A::Error> {
        let mut row = Row::default();
        while let Some(value) = elements.next_element::<Value>()? {
            row.start(row.line + 1, &value.to_string());
            let answer = (self.visit)(&mut row, &value);
            if !matches!(answer, Ok(true)) {
                *self.outcome = Some(answer.map(drop));
                return Err(A::Error::custom("stopped"));
            }
        }
        Ok(())
    }
}
