//! What a user can say about files when the defaults do not settle how to read them.

use std::fmt;
use std::str::FromStr;

use super::catalogue::CatalogueIds;
use super::mapping::Mappings;
use super::role::{Content, Role};
use crate::{DateOrder, EventRules, Meaning};

/// How to read files. The default works everything out from each file.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    /// The column for a role: its name, its number from 1, or nothing to leave the role out.
    pub columns: Vec<(Role, String)>,
    /// The user's own mappings, which take the place of those for known exports. `columns` comes before both.
    pub mappings: Mappings,
    /// The ids of the catalogues that were read before, against which an event log's items are checked.
    pub catalogue: CatalogueIds,
    /// The lowest rating that is a like.
    pub min_rating: Option<f32>,
    /// The threshold of earlier imports, for a file with too few ratings to show their scale.
    pub earlier_min_rating: Option<f32>,
    /// What event types mean, where the vocabulary lacks them or is wrong for this log. A later entry wins.
    pub types: Vec<(String, Meaning)>,
    /// Which part of a date comes first.
    pub date_order: Option<DateOrder>,
    /// What separates the cells of delimited text.
    pub delimiter: Option<Delimiter>,
    /// The encoding of text.
    pub encoding: Option<TextEncoding>,
    /// The first row is data, whatever it looks like.
    pub no_header: bool,
    /// Each row of a friends file stands for both directions.
    pub mutual_friends: bool,
    /// The rows are a few of a stream's. They may lack a column that was named, and too few of them are in view for
    /// anything to follow from how their ids repeat or from how many are bad.
    pub is_excerpt: bool,
}

impl ReadOptions {
    /// These options for a recommender that has kept `rules` from its earlier imports.
    pub fn after(&self, rules: &EventRules) -> Self {
        let mut rules_now = rules.clone();
        self.remember_in(&mut rules_now, None);
        let types = rules_now.types.into_iter().collect();
        Self { types, earlier_min_rating: rules.chosen_min_rating.or(rules.imported_min_rating), ..self.clone() }
    }

    /// Adds to `rules` what later events should follow, once a file was read with these options and was found to have
    /// [`min_rating`](super::Reading::min_rating).
    pub fn remember_in(&self, rules: &mut EventRules, min_rating: Option<f32>) {
        let mapped = self.mappings.get(Content::Events).into_iter().flat_map(|mapping| mapping.types.clone());
        mapped.chain(self.types.clone()).for_each(|(kind, meaning)| rules.declare(&kind, meaning));
        if min_rating.is_some() {
            let kept = rules.chosen_min_rating.filter(|&chosen| Some(chosen) == min_rating);
            (rules.chosen_min_rating, rules.imported_min_rating) = (self.min_rating.or(kept), min_rating);
        }
    }

    pub(crate) fn rules(&self) -> EventRules {
        let mut rules = EventRules::default();
        self.remember_in(&mut rules, self.min_rating);
        rules
    }

    /// The columns that the user has named for a role, if they have said anything of it.
    pub(crate) fn chosen(&self, content: Content, role: Role) -> Option<Vec<&str>> {
        match self.columns.iter().rev().find(|(named, _)| *named == role) {
            Some((_, name)) => Some(Vec::from_iter((!name.is_empty()).then_some(name.as_str()))),
            None => Some(self.mappings.get(content)?.columns.get(&role)?.iter().collect()),
        }
    }
}

/// What separates the cells of a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delimiter {
    /// One ASCII character.
    Byte(u8),
    /// `::`, as in MovieLens.
    DoubleColon,
    /// One or more spaces.
    Spaces,
}

impl FromStr for Delimiter {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.as_bytes() {
            b"::" => Ok(Self::DoubleColon),
            b" " | b"space" => Ok(Self::Spaces),
            b"\\t" | b"tab" => Ok(Self::Byte(b'\t')),
            &[byte] if !b"\"\r\n".contains(&byte) => Ok(Self::Byte(byte)),
            _ => Err("expected one ASCII character, `::`, `tab` or `space`"),
        }
    }
}

impl fmt::Display for Delimiter {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Byte(b',') => write!(out, "commas"),
            Self::Byte(b';') => write!(out, "semicolons"),
            Self::Byte(b'\t') => write!(out, "tabs"),
            Self::Byte(byte) => write!(out, "`{}`", byte.escape_ascii()),
            Self::DoubleColon => write!(out, "`::`"),
            Self::Spaces => write!(out, "spaces"),
        }
    }
}

/// A text encoding, named as on the web: `utf-8`, `windows-1252`, `shift_jis`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TextEncoding(pub(crate) &'static encoding_rs::Encoding);

impl FromStr for TextEncoding {
    type Err = &'static str;

    fn from_str(label: &str) -> Result<Self, Self::Err> {
        let encoding = encoding_rs::Encoding::for_label_no_replacement(label.as_bytes());
        encoding.map(Self).ok_or("expected a name such as utf-8, utf-16le, latin1, windows-1251 or shift_jis")
    }
}
