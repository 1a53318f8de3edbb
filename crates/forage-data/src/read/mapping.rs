//! Mappings, which say how a table is read. Those of known exports are in `known.toml`, and users write the same kind.

use std::collections::BTreeMap;
use std::path::Path;
use std::str::FromStr;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use super::error::{Problem, ReadError};
use super::names::simplified;
use super::role::{Content, Role};
use crate::Meaning;

/// A mapping for each kind of file, as a TOML file with the tables `[events]`, `[items]` and `[friends]` gives them.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Mappings(BTreeMap<Content, Mapping>);

impl Mappings {
    /// Reads a mapping file.
    pub fn load(path: &Path) -> Result<Self, ReadError> {
        let mappings = std::fs::read_to_string(path).map_err(Problem::from).and_then(|text| text.parse());
        mappings.map_err(|problem| ReadError { input: path.display().to_string(), problem })
    }

    pub(crate) fn get(&self, content: Content) -> Option<&Mapping> {
        self.0.get(&content)
    }
}

impl FromStr for Mappings {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        let mappings: Self = toml::from_str(text).map_err(|error| Problem::Mapping(error.to_string()))?;
        for (content, mapping) in &mappings.0 {
            if let Some(role) = mapping.columns.keys().find(|role| !content.roles().contains(role)) {
                return Err(Problem::Mapping(format!("[{content}] has no role called {role}")));
            }
        }
        Ok(mappings)
    }
}

/// How one kind of table is read. Whatever it leaves unsaid is worked out from the table.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Mapping {
    /// The columns by which a known export is recognised. `a|b` is either, and `*end` is any name with that end.
    #[serde(skip_serializing)]
    pub signature: Vec<String>,
    #[serde(flatten)]
    pub columns: BTreeMap<Role, Names>,
    /// The type of an event whose row names none.
    pub default_type: Option<String>,
    /// Rows that follow one another with the same value in this column are one order or product.
    pub group: Option<String>,
    /// The columns that only the first row of a group fills.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub inherit: Vec<String>,
    /// The user ids that stand for a guest.
    pub guests: Option<Vec<String>>,
    /// Whether the session is a device, whose anonymous events belong to the user who signs in on it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub link_sessions: bool,
    /// Whether rows without an item are expected, as page views are in a site's log, and so are not reported as skipped.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub item_is_optional: bool,
    /// The ratings which mean that the user gave none.
    pub unrated: Option<Vec<f32>>,
    /// Endings to take off the names of an item's fields.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub suffixes: Vec<String>,
    /// Only rows with one of these values in each of these columns are read.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub only: BTreeMap<String, Names>,
    /// An item with one of these values in any of these columns is hidden.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub hide: BTreeMap<String, Names>,
    /// The columns that hold lists, each with the character between its values.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub lists: BTreeMap<String, char>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub types: BTreeMap<String, Meaning>,
}

/// One text or several. For a role they are columns, of which the first that a row fills counts.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a text in quotes, or a list of them")]
pub(crate) enum Names {
    One(String),
    Several(Vec<String>),
}

impl Names {
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        let names = match self {
            Self::One(name) => std::slice::from_ref(name),
            Self::Several(names) => names,
        };
        names.iter().map(String::as_str)
    }

    pub fn has(&self, cell: &str) -> bool {
        self.iter().any(|value| value.eq_ignore_ascii_case(cell))
    }
}

impl FromIterator<String> for Names {
    fn from_iter<I: IntoIterator<Item = String>>(names: I) -> Self {
        <[String; 1]>::try_from(Vec::from_iter(names)).map_or_else(Self::Several, |[name]| Self::One(name))
    }
}

static KNOWN: LazyLock<BTreeMap<String, Mappings>> =
    LazyLock::new(|| toml::from_str(include_str!("known.toml")).expect("a test reads every known export"));

impl Mapping {
    /// The mapping of one of the exports in `known.toml`.
    pub fn named(export: &str, content: Content) -> &'static Self {
        &KNOWN[export].0[&content]
    }

    /// The name and mapping of the known export that has these columns. The longest signature wins.
    pub fn known(content: Content, names: &[String]) -> Option<(&'static str, &'static Self)> {
        let loose: Vec<_> = names.iter().map(|name| simplified(name)).collect();
        let has = |pattern: &str| match pattern.strip_prefix('*') {
            Some(end) => names.iter().any(|name| name.ends_with(end)),
            None => loose.contains(&simplified(pattern)),
        };
        let all = KNOWN.iter().filter_map(|(name, mappings)| Some((name.as_str(), mappings.get(content)?)));
        let fitting = all.filter(|(_, mapping)| mapping.signature.iter().all(|either| either.split('|').any(has)));
        fitting.max_by_key(|(_, mapping)| mapping.signature.len())
    }

    /// The character between a column's values, if the mapping says that it holds lists.
    pub fn separator(&self, name: &str) -> Option<char> {
        let fits = |pattern: &str| pattern.strip_prefix('*').map_or(pattern == name, |end| name.ends_with(end));
        self.lists.iter().find(|(pattern, _)| fits(pattern)).map(|(_, &separator)| separator)
    }

    /// The mapping as a user would write it.
    pub fn to_toml(&self, content: Content) -> String {
        toml::to_string(&BTreeMap::from([(content.to_string(), self)])).expect("a mapping is a TOML table")
    }
}
