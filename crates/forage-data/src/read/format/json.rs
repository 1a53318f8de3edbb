//! JSON: objects one after another, or in a list. Nested keys are joined with dots, and a list's cell is its JSON.

use std::borrow::Cow;
use std::fmt;
use std::io::Read;

use encoding_rs::Encoding;
use foldhash::HashMap;
use serde::Deserialize;
use serde::de::{Deserializer, Error, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::delimited::{Lines, is_fence};
use super::json_stream::{self, Document};
use super::row::{Format, Row, Visit};
use super::source::Source;
use crate::MAX_ID_BYTES;
use crate::read::error::Problem;
use crate::read::names::rank_path;
use crate::read::role::{Content, Role};

pub(crate) const MAX_KEYS: usize = 1000;

#[derive(Clone, PartialEq)]
pub(crate) enum Shape {
    Lines,
    /// Objects that span lines, as `jq` prints them.
    Printed,
    /// A list of objects, under these keys if it is wrapped as in an API's answer.
    List(Vec<String>),
}

pub(crate) struct Json {
    source: Source,
    encoding: &'static Encoding,
    shape: Shape,
    names: Vec<String>,
    columns: HashMap<String, usize>,
}

/// A key, with those of the objects around it, and its value as written.
pub(crate) type Leaf<'a> = (Cow<'a, str>, &'a str);
/// Takes a row without cells and its leaves, unless it has a fault, and answers whether to go on.
type VisitValue<'a> = &'a mut dyn FnMut(&mut Row, &[Leaf]) -> Result<bool, Problem>;

impl Json {
    /// `None` if the text is not JSON.
    pub fn shape(source: &Source, encoding: &'static Encoding) -> Result<Option<Shape>, Problem> {
        let mut head = Vec::new();
        source.text(encoding)?.take(4096).read_to_end(&mut head)?;
        let head = String::from_utf8_lossy(&head);
        let head: String = head.lines().filter(|line| !is_filler(line)).flat_map(str::split_whitespace).collect();
        Ok(match head.as_bytes() {
            [b'{', b'"' | b'}' | b'\'', ..] => Some(Self::shape_of_objects(source, encoding)?),
            [b'[', b'{' | b'[' | b']', ..] => Some(Shape::List(Vec::new())),
            _ => None,
        })
    }

    fn shape_of_objects(source: &Source, encoding: &'static Encoding) -> Result<Shape, Problem> {
        let (mut lines, mut first) = (Lines::new(source.text(encoding)?), Row::default());
        while lines.next(&mut first, None)? && is_filler(first.written().trim()) {}
        let Document { keys, longest_list, is_alone } = match json_stream::first_document(source.text(encoding)?) {
            Ok(document) => document,
            Err(error) if first.written().trim_end().ends_with(['{', '[']) => {
                return Err(Problem::Unreadable { format: "JSON", cause: error.to_string() });
            }
            // A bad first line spoils only itself.
            Err(_) => return Ok(Shape::Lines),
        };
        let ids = [Role::User, Role::Session, Role::Id];
        let is_record = keys.iter().any(|key| ids.iter().any(|&role| rank_path(role, key).is_some()));
        Ok(match longest_list {
            Some(path) if is_alone && !is_record => Shape::List(path),
            _ if first.fault.is_some()
                || serde_json::from_str::<&RawValue>(first.written().trim_end_matches([',', ' '])).is_ok() =>
            {
                Shape::Lines
            }
            _ => Shape::Printed,
        })
    }

    /// Reads the whole file for its keys, since a key such as `rating` may first appear anywhere.
    pub fn open(source: Source, encoding: &'static Encoding, shape: Shape, content: Content) -> Result<Self, Problem> {
        let json = Self { source, encoding, shape, names: Vec::new(), columns: HashMap::default() };
        let (mut names, mut columns, mut fault) = (Vec::new(), HashMap::default(), None);
        json.scan_values(&mut |row, leaves| {
            fault = fault.take().or_else(|| row.fault.take().map(|reason| (row.line, reason)));
            // In a catalogue a null says something: it clears its field.
            for (key, _) in leaves.iter().filter(|(_, value)| *value != "null" || content == Content::Items) {
                if !columns.contains_key(&**key) {
                    columns.insert(key.to_string(), names.len());
                    names.push(key.to_string());
                }
            }
            if names.len() > MAX_KEYS { Err(Problem::TooManyKeys(MAX_KEYS)) } else { Ok(true) }
        })?;
        match fault {
            Some((line, reason)) if names.is_empty() => {
                Err(Problem::Unreadable { format: "JSON", cause: format!("line {line}: {reason}") })
            }
            None if names.is_empty() => Err(Problem::Empty),
            _ => Ok(Self { names, columns, ..json }),
        }
    }

    fn scan_values(&self, visit: VisitValue) -> Result<(), Problem> {
        let text = self.source.text(self.encoding)?;
        if self.shape != Shape::Lines {
            let mut row = Row::default();
            let path = if let Shape::List(path) = &self.shape { Some(path.as_slice()) } else { None };
            return json_stream::for_each_object(text, path, &mut |object| {
                row.start(row.line + 1, object);
                visit_object(object, &mut row, visit)
            });
        }
        let (mut lines, mut row, mut line) = (Lines::new(text), Row::default(), String::new());
        while lines.next(&mut row, None)? {
            row.written().trim().trim_end_matches(',').clone_into(&mut line);
            if !is_filler(&line) && !visit_object(&line, &mut row, visit)? {
                break;
            }
        }
        Ok(())
    }
}

impl Format for Json {
    fn describe(&self) -> String {
        match &self.shape {
            Shape::Lines => "JSON Lines".to_owned(),
            Shape::Printed => "JSON objects".to_owned(),
            Shape::List(path) if path.is_empty() => "a JSON array".to_owned(),
            Shape::List(path) => format!("the JSON array {}", path.join(".")),
        }
    }

    fn header(&self) -> Option<Vec<String>> {
        Some(self.names.clone())
    }

    fn scan(&self, visit: Visit) -> Result<(), Problem> {
        let mut places = Vec::new();
        self.scan_values(&mut |row, leaves| {
            places.clear();
            places.resize(self.names.len(), None);
            for (at, (key, _)) in leaves.iter().enumerate() {
                self.columns.get(&**key).into_iter().for_each(|&column| places[column] = Some(at));
            }
            for place in &places {
                match place {
                    Some(at) => push_written(row, leaves[*at].1),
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

/// The leaves of one object.
pub(crate) fn leaves(object: &str) -> Result<Vec<Leaf<'_>>, String> {
    let mut leaves = Vec::with_capacity(16);
    match (Members { path: None, leaves: &mut leaves }).read(object) {
        Ok(()) => Ok(leaves),
        Err(error) => Err(format!("not one JSON object: {error}").replace("line 1 column", "character")),
    }
}

fn visit_object(text: &str, row: &mut Row, visit: VisitValue) -> Result<bool, Problem> {
    let leaves = leaves(text).unwrap_or_else(|fault| {
        row.fault.get_or_insert(fault);
        Vec::new()
    });
    visit(row, &leaves)
}

/// Numbers and lists stay as they are written.
pub(crate) fn push_written(row: &mut Row, value: &str) {
    match value.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(text) if !text.contains('\\') => row.push(text),
        Some(_) => match serde_json::from_str::<String>(value) {
            Ok(text) => row.push(&text),
            Err(_) => {
                row.fault = Some("a text has an escape that is no character".to_owned());
                row.push_absent();
            }
        },
        None => row.push(if value == "null" { "" } else { value }),
    }
}

/// Lists an object's leaves without building it, which would take most of the time of an import.
struct Members<'a, 'de> {
    path: Option<&'a str>,
    leaves: &'a mut Vec<Leaf<'de>>,
}

#[derive(Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'de> Members<'_, 'de> {
    fn read(self, text: &'de str) -> serde_json::Result<()> {
        let mut parser = serde_json::Deserializer::from_str(text);
        parser.deserialize_map(self).and_then(|()| parser.end())
    }
}

impl<'de> Visitor<'de> for Members<'_, 'de> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        while let Some((Key(key), value)) = members.next_entry::<Key, &RawValue>()? {
            let key = self.path.map(|path| format!("{path}.{key}").into()).unwrap_or(key);
            // That also bounds how deep objects nest.
            if key.len() > MAX_ID_BYTES {
                return Err(A::Error::custom(format_args!("a key has more than {MAX_ID_BYTES} bytes")));
            } else if value.get().starts_with('{') {
                Members { path: Some(&key), leaves: self.leaves }.read(value.get()).map_err(A::Error::custom)?;
            } else {
                self.leaves.push((key, value.get()));
            }
        }
        Ok(())
    }
}
