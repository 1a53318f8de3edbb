//! One table that is kept in several files or sheets.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use percent_encoding::percent_decode_str;

use super::row::{Format, Row, Visit};
use crate::read::error::Problem;
use crate::read::names::rank_path;
use crate::read::role::{Content, Role};

/// What Hive and Spark name the partition of rows that have no value.
const NULL_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";

pub(crate) struct Part {
    /// Its path within its container.
    pub name: PathBuf,
    pub format: Arc<dyn Format>,
}

impl Part {
    /// The columns that its path gives, as `day=2024-01-31/part-0.parquet` does.
    fn partitions(&self) -> Vec<(String, String)> {
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy().replace(NULL_PARTITION, "");
        let folders = self.name.parent().into_iter().flatten().filter_map(|folder| folder.to_str()?.split_once('='));
        folders.map(|(name, value)| (decoded(name), decoded(value))).collect()
    }

    /// Whether the two have the same columns, or are numbered alike, as parts are whose columns changed over time.
    fn belongs_with(&self, other: &Self) -> bool {
        let series = |name: &Path| {
            let name = name.file_name().unwrap_or_default().to_string_lossy();
            name.find(|c: char| c.is_ascii_digit()).map(|digit| name[..digit].to_owned())
        };
        let is_series = series(&self.name).is_some_and(|start| Some(start) == series(&other.name));
        match (self.format.header(), other.format.header()) {
            (Some(ours), Some(theirs)) => {
                let shared = ours.iter().filter(|name| theirs.contains(name)).count();
                shared == ours.len().max(theirs.len()) || is_series && shared * 3 >= ours.len().min(theirs.len()) * 2
            }
            _ => is_series,
        }
    }

    /// Whether its header has the columns that such a file cannot do without.
    fn could_hold(&self, content: Content) -> bool {
        let header = self.format.header().unwrap_or_default();
        let has = |role| header.iter().any(|name| rank_path(role, name).is_some());
        match content {
            Content::Events => has(Role::Item) && (has(Role::User) || has(Role::Session)),
            Content::Items => has(Role::Id) && !has(Role::User) && !has(Role::Session),
            Content::Friends => has(Role::Follower) && has(Role::Friend),
        }
    }
}

pub(crate) struct Parts {
    parts: Vec<Part>,
    /// How many other tables the container has.
    left_out: usize,
    /// The columns of all parts, and then of their paths.
    header: Option<Vec<String>>,
}

impl Parts {
    /// If the parts are different tables, only that is read which has the columns for `content`.
    pub fn join(mut parts: Vec<Part>, content: Content) -> Result<Self, Problem> {
        let are_one = |parts: &[Part]| parts.iter().skip(1).all(|part| part.belongs_with(&parts[0]));
        let names_of = |parts: &[Part]| parts.iter().map(|part| part.name.display().to_string()).collect::<Vec<_>>();
        let names = names_of(&parts);
        if !are_one(&parts) {
            parts.retain(|part| part.could_hold(content));
            if parts.is_empty() || !are_one(&parts) {
                return Err(Problem::SeveralTables(if parts.is_empty() { names } else { names_of(&parts) }));
            }
        }
        let mut header = parts.first().ok_or(Problem::Empty)?.format.header();
        if let Some(header) = &mut header {
            let columns = parts.iter().filter_map(|part| part.format.header()).flatten();
            for name in columns.chain(parts.iter().flat_map(Part::partitions).map(|(name, _)| name)) {
                if !header.contains(&name) {
                    header.push(name);
                }
            }
        }
        Ok(Self { left_out: names.len() - parts.len(), parts, header })
    }
}

impl Format for Parts {
    fn describe(&self) -> String {
        let which = match &self.parts[..] {
            [only] => only.name.display().to_string(),
            parts => format!("{} parts", parts.len()),
        };
        let others =
            if self.left_out > 0 { format!(" (and not {} with other columns)", self.left_out) } else { String::new() };
        format!("{which}{others}, {}", self.parts[0].format.describe())
    }

    fn header(&self) -> Option<Vec<String>> {
        self.header.clone()
    }

    fn scan(&self, visit: Visit) -> Result<(), Problem> {
        let (mut joined, mut goes_on) = (Row::default(), true);
        let names = self.header.as_deref().unwrap_or_default();
        for part in &self.parts {
            // A later part without a header, as `split` leaves them, has the columns of the first.
            let own = part.format.header().or_else(|| self.parts[0].format.header()).unwrap_or_default();
            let places: Vec<_> = names.iter().map(|name| own.iter().position(|own| own == name)).collect();
            let partitions = part.partitions();
            let label = (self.parts.len() > 1).then(|| part.name.to_string_lossy().into());
            let scanned = part.format.scan(&mut |row| {
                joined.copy_from(row);
                joined.part.clone_from(&label);
                if self.header.is_some() && own != names {
                    joined.fit(own.len());
                    joined.resize(0);
                    for (name, place) in names.iter().zip(&places) {
                        let partition =
                            || partitions.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str());
                        match place.filter(|&place| row.mentions(place)).map(|place| row.cell(place)).or_else(partition)
                        {
                            Some(cell) => joined.push(cell),
                            None => joined.push_absent(),
                        }
                    }
                }
                goes_on = visit(&joined)?;
                Ok(goes_on)
            });
            scanned.map_err(|problem| problem.within(&part.name))?;
            if !goes_on {
                break;
            }
        }
        Ok(())
    }

    fn has_objects(&self) -> bool {
        self.parts[0].format.has_objects()
    }

    fn favours_decimal_comma(&self) -> bool {
        self.parts[0].format.favours_decimal_comma()
    }
}
