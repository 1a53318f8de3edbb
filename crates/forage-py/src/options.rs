//! Keyword arguments, shared out among the structs that have fields of their names.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::str::FromStr;

use forage::Recipe;
use forage_data::ReadOptions;
use pyo3::exceptions::PyTypeError;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::error::{Failure, Result};

type Reader<T> = fn(&Value) -> std::result::Result<Option<T>, String>;

pub struct Options {
    left: Map<String, Value>,
    /// The names that were asked for, which a message about any other lists.
    known: Vec<String>,
}

impl Options {
    /// Hands the options in `json` to `take`, and refuses any that it leaves.
    pub fn read<T>(json: &str, take: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let mut options = Self { left: serde_json::from_str(json).map_err(Failure::value)?, known: Vec::new() };
        let taken = take(&mut options)?;
        let Some(name) = options.left.keys().next() else { return Ok(taken) };
        let known = options.known.join(", ");
        Err(PyTypeError::new_err(format!("unexpected keyword argument '{name}'; the options are {known}")).into())
    }

    /// `None` stands for the default, as if the option had not been given.
    fn remove(&mut self, name: &str) -> Option<Value> {
        self.known.push(name.to_owned());
        self.left.shift_remove(name).filter(|value| !value.is_null())
    }

    pub fn take<T: DeserializeOwned>(&mut self, name: &str) -> Result<Option<T>> {
        self.remove(name).map(serde_json::from_value).transpose().map_err(|error| invalid(name, error))
    }

    pub fn parse<T: FromStr<Err: Display>>(&mut self, name: &str) -> Result<Option<T>> {
        self.take::<String>(name)?.map(|text| text.parse().map_err(|error| invalid(name, error))).transpose()
    }

    /// An option that is read as HTTP's field of its kind. One that reads as no value is refused, since it was given.
    pub fn convert<T>(&mut self, name: &str, read: Reader<T>) -> Result<Option<T>> {
        let convert = |value| read(&value)?.ok_or_else(|| format!("{value} stands for no value"));
        self.remove(name).map(convert).transpose().map_err(|problem| invalid(name, problem))
    }

    /// `base`, with the options that name its fields.
    pub fn over<T: Serialize + DeserializeOwned>(&mut self, base: T) -> Result<T> {
        let mut fields = json!(base);
        for (name, value) in fields.as_object_mut().into_iter().flatten() {
            *value = self.remove(name).unwrap_or_else(|| value.take());
        }
        serde_path_to_error::deserialize(fields).map_err(Failure::value)
    }

    pub fn recipe(&mut self, base: Recipe) -> Result<Recipe> {
        let recipe = self.over(base)?;
        Ok(recipe.check().map(|()| recipe)?)
    }

    pub fn reading(&mut self) -> Result<ReadOptions> {
        let column = |(role, name): (String, Value)| {
            let name = match name {
                Value::Null => String::new(),
                Value::String(name) => name,
                number => number.to_string(),
            };
            Ok((role.parse().map_err(|error| invalid("columns", error))?, name))
        };
        let columns = self.take::<BTreeMap<_, _>>("columns")?.into_iter().flatten();
        let mapping = self.take::<std::path::PathBuf>("mapping")?;
        Ok(ReadOptions {
            columns: columns.map(column).collect::<Result<_>>()?,
            min_rating: self.take("min_rating")?,
            mappings: mapping.map(|path| forage_data::Mappings::load(&path)).transpose()?.unwrap_or_default(),
            types: self.take::<BTreeMap<_, _>>("types")?.into_iter().flatten().collect(),
            date_order: self.parse("date_order")?,
            delimiter: self.parse("delimiter")?,
            encoding: self.parse("encoding")?,
            no_header: self.take("no_header")?.unwrap_or(false),
            mutual_friends: self.take("mutual_friends")?.unwrap_or(false),
            ..ReadOptions::default()
        })
    }
}

pub fn invalid(name: &str, problem: impl Display) -> Failure {
    Failure::value(format_args!("{name}: {problem}"))
}
