//! Importing files, in bounded memory, without storing anything twice and without holding up live writes.
//!
//! First every file is read to its end into a scratch file, with no lock held, so a file that is refused stores
//! nothing and a slow pipe blocks nobody. Then it is all stored, in one transaction unless somebody else wants to
//! write. In that case the import commits as it goes, and each step is such that running it again adds only the rest.

mod ahead;
mod batch;
mod catalogue;
mod exported;
mod impressions;
mod merge;
mod numbering;
mod overlap;
mod pace;
mod people;
mod provisional;
mod report;
mod spill;
mod staging;

use std::cell::Cell;
use std::io::{BufWriter, Write};
use std::ops::ControlFlow;
use std::path::Path;

use foldhash::HashSet;
use forage_data::{EventRules, Input, ReadOptions};
use merge::Merge;
use numbering::Numbering;
use pace::Paced;
pub use report::{Counts, FileReport, ImportReport};
use serde_json::Value;
use spill::{Scratch, Stream};
use staging::{Sort, StagedFile, Staging};

use crate::db::sqlite::CACHE_KIB;
use crate::export::{self, Manifest};
use crate::skipped_rows::{self, Unlisted};
use crate::{Error, Result, Store, private};

/// How many users or edges are read and written together.
const PAGE: usize = 1024;
const IMPORTED_RECIPE: &str = "import.recipe";

/// The files or frames of one import.
#[derive(Clone, Debug, Default)]
pub struct Sources {
    /// Event logs, or the folders of exports.
    pub events: Vec<Input>,
    /// Catalogues.
    pub items: Vec<Input>,
    /// Lists of who follows whom.
    pub friends: Vec<Input>,
    /// Tables of attributes, with the id in the column `user`.
    pub users: Vec<Input>,
    /// Whether to hide the [missing items](ImportReport::missing_items), until a later catalogue has them again.
    pub replace_items: bool,
}

struct Files {
    inputs: Vec<(Sort, Input)>,
    /// Of the last export among them.
    manifest: Option<Manifest>,
}

impl Sources {
    /// From paths, or anything else that converts into an [`Input`].
    pub fn new<I: Into<Input> + Clone>(events: &[I], items: &[I], friends: &[I]) -> Self {
        let [events, items, friends] = [events, items, friends].map(|all| all.iter().cloned().map(I::into).collect());
        Self { events, items, friends, ..Self::default() }
    }

    /// Whether there is no file at all.
    pub fn is_empty(&self) -> bool {
        [&self.events, &self.items, &self.friends, &self.users].iter().all(|inputs| inputs.is_empty())
    }

    /// Every file in the order in which it is stored, with each export's folder replaced by its files.
    fn files(&self) -> Result<Files> {
        const EXPORTED: [(Sort, &str); 5] = [
            (Sort::Items, export::ITEMS),
            (Sort::Events, export::EVENTS),
            (Sort::ExportedImpressions, export::IMPRESSIONS),
            (Sort::Friends, export::FRIENDS),
            (Sort::ExportedUsers, export::USERS),
        ];
        let given = [(Sort::Items, &self.items), (Sort::Friends, &self.friends), (Sort::Users, &self.users)];
        let mut files: Vec<_> = given
            .into_iter()
            .flat_map(|(sort, inputs)| inputs.iter().map(move |input| (sort, input.clone())))
            .collect();
        let mut last_manifest = None;
        for input in &self.events {
            if let Input::Path(folder) = input
                && let Some(manifest) = Manifest::read(folder)?
            {
                let listed = EXPORTED.into_iter().filter(|(_, name)| manifest.files.contains_key(*name));
                files.extend(listed.map(|(sort, name)| (sort, folder.join(name).into())));
                last_manifest = Some(manifest);
            } else {
                files.push((Sort::Events, input.clone()));
            }
        }
        files.sort_by_key(|&(sort, _)| sort);
        Ok(Files { inputs: files, manifest: last_manifest })
    }
}

impl Store {
    /// How many files have ever been imported.
    pub fn import_count(&self) -> Result<u64> {
        Ok(self.value::<i64>("SELECT imported_files FROM totals", ())?.unwrap_or(0) as u64)
    }

    /// The recipe that was given to [`export`](Self::export), if this store has imported an export.
    pub fn imported_recipe(&self) -> Result<Option<Value>> {
        self.json_setting(IMPORTED_RECIPE)
    }

    /// Stores the files. `progress` hears how many entries of a file have been read, and may stop it.
    ///
    /// If any file is refused, or reading is stopped, nothing is stored. Nor is anything after a later failure, unless
    /// others were writing meanwhile, in which case the error is [`Error::PartlyImported`].
    pub fn import(
        &mut self,
        sources: &Sources,
        options: &ReadOptions,
        mut progress: impl FnMut(&Input, u64) -> ControlFlow<()>,
    ) -> Result<ImportReport> {
        let Files { inputs, manifest } = sources.files()?;
        let mut staging = Staging::new(Scratch::new(self.dir().map_or_else(std::env::temp_dir, Path::to_owned))?);
        let (mut rules, mut files) = (self.event_rules()?, Vec::new());
        let scenarios = manifest.as_ref().map(|manifest| manifest.scenarios.clone()).unwrap_or_default();
        let recipe = manifest.and_then(|manifest| {
            if rules == EventRules::default() {
                rules = manifest.rules;
            }
            manifest.recipe
        });
        let mut catalogue = options.catalogue.clone();
        for (sort, input) in &inputs {
            let options = ReadOptions { catalogue: catalogue.clone(), ..options.after(&rules) };
            let file = staging.read(*sort, input, &options, &mut progress)?;
            if *sort == Sort::Items {
                catalogue.extend(&file.report.reading.catalogue);
            }
            options.remember_in(&mut rules, file.report.reading.min_rating);
            files.push(file);
        }
        report::check_each_sort_has_rows(&files)?;
        staging.finish()?;

        let has_given_way = Cell::new(false);
        self.set_cache(8 * CACHE_KIB)?;
        let stored = self.transaction(|tx| {
            let tx = Paced::new(tx, &has_given_way);
            let report = staging.store(&tx, &mut files, sources, options, &rules)?;
            tx.set_event_rules(&rules)?;
            tx.add_scenarios(scenarios)?;
            recipe.map(|recipe| tx.set_json_setting(IMPORTED_RECIPE, &recipe)).transpose()?;
            // A running server takes in the import when this count changes.
            let earlier_files = tx.import_count()?;
            tx.execute("UPDATE totals SET imported_files = imported_files + ?1", [files.len() as i64])?;
            Ok((report, earlier_files))
        });
        self.set_cache(CACHE_KIB)?;
        let (mut report, earlier_files) =
            stored.map_err(|error| if has_given_way.get() { Error::PartlyImported(Box::new(error)) } else { error })?;

        for (mut file, number) in files.into_iter().zip(earlier_files + 1..) {
            if let Some(dir) = self.dir().filter(|_| !file.skipped.is_empty()) {
                let path = skipped_rows::path(dir, number);
                self.list_skipped_rows(&staging.scratch, &file.skipped, &path)?;
                file.report.rejects = Some(path.display().to_string());
            }
            report.add(file);
        }
        if !sources.items.is_empty() {
            let count = self.snapshot(|| self.value::<u32>("SELECT count(*) FROM items WHERE fields IS NULL", ()))?;
            report.undescribed_items = count.unwrap_or(0).into();
        }
        Ok(report)
    }

    /// Writes the list without the rows of deleted users.
    fn list_skipped_rows(&self, scratch: &Scratch, lines: &Stream, path: &Path) -> Result<()> {
        let mut unlisted = Unlisted { digests: self.erased_owners()?, ..Unlisted::default() };
        let mut file = BufWriter::new(private::create_file(path)?);
        lines.for_each_page(scratch, |lines: Vec<String>| {
            let mut kept = lines.iter().filter(|line| !unlisted.is_in(line));
            kept.try_for_each(|line| writeln!(file, "{line}").map_err(Error::writing(path)))
        })?;
        private::commit(file, path)?;
        // A deletion that came meanwhile could not see the list.
        unlisted.digests = &self.erased_owners()? - &unlisted.digests;
        self.dir().filter(|_| !unlisted.digests.is_empty()).map_or(Ok(()), |dir| unlisted.erase_in(dir))
    }
}

impl Staging {
    /// Stores the files, and fills in the counts of each.
    fn store(
        &self,
        tx: &Paced,
        files: &mut [StagedFile],
        sources: &Sources,
        options: &ReadOptions,
        rules: &EventRules,
    ) -> Result<ImportReport> {
        let (scratch, mut report, mut listed) = (&self.scratch, ImportReport::default(), HashSet::default());
        tx.fold_fresh_runs()?;
        for file in files.iter_mut().filter(|file| file.sort == Sort::Items) {
            listed.extend(catalogue::store_items(tx, scratch, file)?);
        }
        if !sources.items.is_empty() {
            report.missing_items = catalogue::missing_items(tx, &listed, sources.replace_items)?;
            report.hid_missing_items = sources.replace_items;
        }

        let numbering = &Numbering::new(tx, scratch, &self.names)?;
        for file in files.iter_mut().filter(|file| file.sort == Sort::Events) {
            catalogue::store_titles(tx, scratch, numbering, file)?;
            file.report.counts =
                Merge { tx, scratch, numbering, file, rules, rejudges: options.min_rating.is_some() }.run()?;
        }
        // After all the events, since a like in one file may answer an impression in another.
        let is_clicked = impressions::answer(tx, scratch, numbering, &self.unanswered, self.unanswered_count)?;
        for file in files {
            match file.sort {
                Sort::Items => {}
                Sort::Events | Sort::ExportedImpressions => {
                    impressions::store_slates(tx, scratch, numbering, &is_clicked, file)?;
                }
                Sort::Friends => people::store_friends(tx, scratch, numbering, file)?,
                Sort::Users | Sort::ExportedUsers => people::store_attributes(tx, scratch, numbering, file)?,
            }
        }
        Ok(report)
    }
}
