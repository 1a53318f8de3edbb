//! JSON that is not laid out in lines, read one object at a time so that the file is never in memory.

use std::fmt;
use std::io::{BufReader, Read};

use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use crate::read::error::Problem;

/// How many of a document's keys are kept to tell a record from a wrapper.
const KEYS_KEPT: usize = 100;

/// The outline of the first object in a file.
#[derive(Default)]
pub(crate) struct Document {
    /// The dotted paths of values that are neither objects nor lists.
    pub keys: Vec<String>,
    /// The keys that lead to its longest list of objects.
    pub longest_list: Option<Vec<String>>,
    /// Whether nothing follows it.
    pub is_alone: bool,
}

pub(crate) fn first_document(text: impl Read) -> serde_json::Result<Document> {
    let mut parser = serde_json::Deserializer::from_reader(BufReader::new(text));
    let mut outline = Outline::default();
    parser.deserialize_map(&mut outline)?;
    Ok(Document { is_alone: parser.end().is_ok(), ..outline.document })
}

#[derive(Default)]
struct Outline {
    document: Document,
    path: Vec<String>,
    most_objects: usize,
}

impl Outline {
    fn leaf<E>(&mut self) -> Result<(), E> {
        if self.document.keys.len() < KEYS_KEPT {
            self.document.keys.push(self.path.join("."));
        }
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for &mut Outline {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, value: D) -> Result<(), D::Error> {
        value.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut Outline {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("any value")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        while let Some(key) = members.next_key()? {
            self.path.push(key);
            members.next_value_seed(&mut *self)?;
            self.path.pop();
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut elements: A) -> Result<(), A::Error> {
        let mut objects = 0;
        while let Some(element) = elements.next_element::<Box<RawValue>>()? {
            objects += usize::from(element.get().starts_with('{'));
        }
        if objects > self.most_objects {
            (self.most_objects, self.document.longest_list) = (objects, Some(self.path.clone()));
        }
        Ok(())
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        self.leaf()
    }

    fn visit_bool<E>(self, _: bool) -> Result<(), E> {
        self.leaf()
    }

    fn visit_i64<E>(self, _: i64) -> Result<(), E> {
        self.leaf()
    }

    fn visit_u64<E>(self, _: u64) -> Result<(), E> {
        self.leaf()
    }

    fn visit_f64<E>(self, _: f64) -> Result<(), E> {
        self.leaf()
    }

    fn visit_str<E>(self, _: &str) -> Result<(), E> {
        self.leaf()
    }
}

/// Takes an object's text, and answers whether to go on.
type VisitObject<'a> = &'a mut dyn FnMut(&str) -> Result<bool, Problem>;

/// Visits the elements of the list that `path` leads to or, without a path, each value of the file.
pub(crate) fn for_each_object(text: impl Read, path: Option<&[String]>, visit: VisitObject) -> Result<(), Problem> {
    let unreadable = |error: serde_json::Error| Problem::Unreadable { format: "JSON", cause: error.to_string() };
    let mut parser = serde_json::Deserializer::from_reader(BufReader::new(text));
    let Some(path) = path else {
        for value in parser.into_iter::<Box<RawValue>>() {
            if !visit(value.map_err(unreadable)?.get())? {
                break;
            }
        }
        return Ok(());
    };
    let mut outcome = None;
    let parsed = Elements { path, visit, outcome: &mut outcome }.deserialize(&mut parser).and_then(|()| parser.end());
    outcome.unwrap_or_else(|| parsed.map_err(unreadable))
}

struct Elements<'a, 'b> {
    path: &'a [String],
    visit: &'a mut (dyn FnMut(&str) -> Result<bool, Problem> + 'b),
    /// Set if the visit ended before the list did.
    outcome: &'a mut Option<Result<(), Problem>>,
}

impl<'de> DeserializeSeed<'de> for Elements<'_, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, value: D) -> Result<(), D::Error> {
        value.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Elements<'_, '_> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("an array of objects")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        while let Some(key) = members.next_key::<String>()? {
            match self.path {
                [next, path @ ..] if *next == key => {
                    members.next_value_seed(Elements { path, visit: self.visit, outcome: self.outcome })?
                }
                _ => members.next_value::<IgnoredAny>().map(drop)?,
            }
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut elements: A) -> Result<(), A::Error> {
        while let Some(value) = elements.next_element::<Box<RawValue>>()? {
            let answer = (self.visit)(value.get());
            if !matches!(answer, Ok(true)) {
                *self.outcome = Some(answer.map(drop));
                return Err(A::Error::custom("stopped"));
            }
        }
        Ok(())
    }
}
