//! Importing files, in bounded memory and without storing anything twice.

mod file;
mod impressions;
mod merge;
mod name_cache;
mod overlap;
mod rejects;
mod spill;

use std::ops::ControlFlow;

use forage_data::{Content, Input, ReadOptions, Reading};
use serde::Serialize;

use crate::db::sqlite::CACHE_KIB;
use crate::{Error, Result, Store};
use file::FileImport;
use name_cache::NameCache;
pub(crate) use rejects::erase_from_rejects;

const MIN_RATING_SETTING: &str = "import.min_rating";

/// The files or frames of one import.
#[derive(Clone, Debug, Default)]
pub struct Sources {
    pub events: Vec<Input>,
    pub items: Vec<Input>,
    pub friends: Vec<Input>,
}

impl Sources {
    /// From paths, or anything else that converts into an [`Input`]. An event log may be the folder of an export.
    pub fn new<I: Into<Input> + Clone>(events: &[I], items: &[I], friends: &[I]) -> Self {
        let [events, items, friends] = [events, items, friends].map(|all| all.iter().cloned().map(I::into).collect());
        Self { events, items, friends }.with_exports_opened()
    }

    pub fn is_empty(&self) -> bool {
        self.files().next().is_none()
    }

    /// Items come first, so that a title in an event log only fills a gap.
    fn files(&self) -> impl Iterator<Item = (Content, &Input)> {
        [(Content::Items, &self.items), (Content::Events, &self.events), (Content::Friends, &self.friends)]
            .into_iter()
            .flat_map(|(content, inputs)| inputs.iter().map(move |input| (content, input)))
    }
}

/// What an import did.
#[derive(Clone, Debug, Default, Serialize)]
pub struct ImportReport {
    /// Events stored, likes or not.
    pub events: u64,
    /// Events that were in the store already.
    pub already_present: u64,
    pub slates: u64,
    /// Items that were described for the first time, or differently.
    pub items: u64,
    pub friends: u64,
    /// Rows that could not be used, in all files.
    pub skipped: u64,
    /// After importing a catalogue, how many of the store's items still have no fields. Many suggest that the catalogue
    /// and the events use different ids.
    pub undescribed_items: u64,
    pub files: Vec<FileReport>,
}

/// What became of one file.
#[derive(Clone, Debug, Serialize)]
pub struct FileReport {
    pub path: String,
    pub content: Content,
    #[serde(flatten)]
    pub reading: Reading,
    #[serde(flatten)]
    pub counts: Counts,
    /// The file that lists every skipped row. A store in memory writes none.
    pub rejects: Option<String>,
}

/// `stored` and `already_present` count events, items or edges, as the file holds.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Counts {
    pub stored: u64,
    pub already_present: u64,
    /// How many of the events stored are seen but not liked.
    pub not_liked: u64,
    /// Events already present whose value or liking changed.
    pub updated: u64,
    pub slates: u64,
    pub slates_already_present: u64,
}

impl Store {
    /// How many files have ever been imported.
    pub fn import_count(&self) -> Result<u64> {
        Ok(self.value::<i64>("SELECT imported_files FROM totals", ())?.unwrap_or(0) as u64)
    }

    /// The lowest rating that the last import of ratings took for a like.
    pub fn min_rating(&self) -> Result<Option<f32>> {
        Ok(self.setting(MIN_RATING_SETTING)?.and_then(|bytes| bytes.try_into().ok()).map(f32::from_le_bytes))
    }

    /// Stores all the files or none. `progress` hears how many entries of a file have been read, and may stop it.
    pub fn import(
        &mut self,
        sources: &Sources,
        options: &ReadOptions,
        mut progress: impl FnMut(&Input, u64) -> ControlFlow<()>,
    ) -> Result<ImportReport> {
        let mut report = ImportReport::default();
        self.set_cache(8 * CACHE_KIB)?;
        let rejects = self.transaction(|store| {
            if store.is_shared() {
                // Reading a file may leave the database waiting for long.
                store.execute("SET LOCAL idle_in_transaction_session_timeout = 0", ())?;
            }
            store.fold_fresh_runs()?;
            let newest_slate = store.last_slate()?.0;
            let (mut names, mut rejects) = (NameCache::default(), Vec::new());
            let mut options = options.clone();
            for (content, input) in sources.files() {
                options.earlier_min_rating = store.min_rating()?;
                let (file, rejected) =
                    FileImport::new(store, &mut names)?.run(input, content, &options, &mut progress)?;
                if let Some(least) = file.reading.min_rating {
                    store.set_setting(MIN_RATING_SETTING, &least.to_le_bytes())?;
                }
                options.catalogue.extend(&file.reading.catalogue);
                rejects.extend(rejected);
                report.add(file);
            }
            report.check_each_content_has_rows()?;
            store.answer_impressions(newest_slate)?;
            if !sources.items.is_empty() {
                let count = store.value::<u32>("SELECT count(*) FROM items WHERE fields IS NULL", ())?;
                report.undescribed_items = count.unwrap_or(0).into();
            }
            Ok::<_, Error>(rejects)
        });
        self.set_cache(CACHE_KIB)?;
        rejects?.into_iter().try_for_each(rejects::Finished::keep)?;
        Ok(report)
    }
}

impl ImportReport {
    fn add(&mut self, file: FileReport) {
        match file.content {
            Content::Events => {
                self.events += file.counts.stored;
                self.already_present += file.counts.already_present;
            }
            Content::Items => self.items += file.counts.stored,
            Content::Friends => self.friends += file.counts.stored,
        }
        self.slates += file.counts.slates;
        self.skipped += file.reading.skipped;
        self.files.push(file);
    }

    /// One part of a partitioned export may have no rows, but not all of them.
    fn check_each_content_has_rows(&self) -> Result<()> {
        let is_useless = |file: &FileReport| file.reading.rows == file.reading.skipped + file.reading.ignored;
        match self.files.chunk_by(|a, b| a.content == b.content).find(|files| files.iter().all(is_useless)) {
            Some([file, ..]) => {
                let why = match file.reading.first_skipped.first() {
                    Some(row) => format!("none of its rows can be used; line {}: {}", row.line, row.reason),
                    None if file.reading.rows == 0 => "it has a header but no rows".to_owned(),
                    None => "none of its rows says anything".to_owned(),
                };
                Err(Error::NothingToImport { path: file.path.clone(), why })
            }
            _ => Ok(()),
        }
    }
}
