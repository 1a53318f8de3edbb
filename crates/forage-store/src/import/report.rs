//! What an import did.

use forage_data::{Content, Reading};
use serde::Serialize;

use super::staging::{Sort, StagedFile};
use crate::{Error, Result};

/// What an import did.
#[derive(Clone, Debug, Default, Serialize)]
pub struct ImportReport {
    /// Events stored, likes or not.
    pub events: u64,
    /// Events that were in the store already.
    pub already_present: u64,
    /// Slates stored.
    pub slates: u64,
    /// Items that were described for the first time, or differently.
    pub items: u64,
    /// Edges that are new, or have a new weight.
    pub friends: u64,
    /// Users whose attributes changed.
    pub described_users: u64,
    /// Rows that could not be used, in all files.
    pub skipped: u64,
    /// After importing a catalogue, how many of the store's items still have no fields. Many suggest that the catalogue
    /// and the events use different ids.
    pub undescribed_items: u64,
    /// After importing a catalogue, how many items that had fields and were not hidden it lacks.
    pub missing_items: u64,
    /// Whether those were hidden.
    pub hid_missing_items: bool,
    /// Each file, in the order in which they were read.
    pub files: Vec<FileReport>,
}

/// What became of one file.
#[derive(Clone, Debug, Serialize)]
pub struct FileReport {
    /// The file's path or the frame's name.
    pub path: String,
    /// What it was read as. A table of users is read as one of items is.
    pub content: Content,
    /// Whether it was such a table of users.
    #[serde(skip)]
    pub is_of_users: bool,
    /// How it was read.
    #[serde(flatten)]
    pub reading: Reading,
    /// What was stored.
    #[serde(flatten)]
    pub counts: Counts,
    /// The file that lists every skipped row. Only a store in a directory writes one.
    pub rejects: Option<String>,
}

/// What was stored of one file.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Counts {
    /// New events, items or edges, whichever the file holds.
    pub stored: u64,
    /// Those that the store had already.
    pub already_present: u64,
    /// How many of the events stored are seen but not liked.
    pub not_liked: u64,
    /// Events already present whose value or liking changed.
    pub updated: u64,
    /// New slates.
    pub slates: u64,
    /// Slates that the store had already.
    pub slates_already_present: u64,
    /// Events, slates and edges that were left out because their user has been deleted.
    pub erased: u64,
}

impl ImportReport {
    pub(super) fn add(&mut self, StagedFile { sort, report: file, .. }: StagedFile) {
        match sort {
            Sort::Events | Sort::ExportedImpressions => {
                self.events += file.counts.stored;
                self.already_present += file.counts.already_present;
            }
            Sort::Items => self.items += file.counts.stored,
            Sort::Friends => self.friends += file.counts.stored,
            Sort::Users | Sort::ExportedUsers => self.described_users += file.counts.stored,
        }
        self.slates += file.counts.slates;
        self.skipped += file.reading.skipped;
        self.files.push(file);
    }
}

/// One part of a partitioned export may have no rows, but not all of them.
pub(super) fn check_each_sort_has_rows(files: &[StagedFile]) -> Result<()> {
    let is_useless = |file: &StagedFile| {
        let reading = &file.report.reading;
        reading.rows == reading.skipped + reading.ignored
    };
    let Some([file, ..]) = files.chunk_by(|a, b| a.sort == b.sort).find(|files| files.iter().all(is_useless)) else {
        return Ok(());
    };
    let FileReport { path, reading, .. } = &file.report;
    let why = match reading.first_skipped.first() {
        Some(row) => format!("none of its rows can be used; line {}: {}", row.line, row.reason),
        None if reading.rows == 0 => "it has a header but no rows".to_owned(),
        None => "none of its rows says anything".to_owned(),
    };
    Err(Error::NothingToImport { path: path.clone(), why })
}
