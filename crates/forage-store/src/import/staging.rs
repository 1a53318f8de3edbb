//! The first half of an import: reading each file to its end, without touching the store.

use std::ops::ControlFlow;

use forage_data::{Content, Entry, Input, Outcome, ReadOptions, Reading, Role};

use super::ahead::ahead;
use super::batch::{Batch, Batcher, Other, StagedEdge, StagedEvent, Summary, Unanswered, stopped};
use super::provisional::{NameLog, Provisional};
use super::spill::{ByUser, Scratch, Stream};
use super::{Counts, FileReport, exported};
use crate::{Error, Owner, Result};

const BATCHES_AHEAD: usize = 16;
const PROGRESS_INTERVAL: u64 = 1 << 14;

/// What a file holds.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Sort {
    /// These come first, so that a title in an event log only fills a gap.
    Items,
    Events,
    ExportedImpressions,
    Friends,
    Users,
    ExportedUsers,
}

/// A file that has been read.
pub(super) struct StagedFile {
    pub sort: Sort,
    pub report: FileReport,
    /// Its [`StagedEvent`]s or [`StagedEdge`]s.
    pub by_user: ByUser,
    /// Its slates, items or users.
    pub in_order: Stream,
    /// The first title that the log gives each item.
    pub titles: Stream,
    /// The lines of the list of skipped rows.
    pub skipped: Stream,
    pub summary: Summary,
}

/// What the files of one import share.
pub(super) struct Staging {
    pub scratch: Scratch,
    pub names: NameLog,
    pub unanswered: ByUser,
    pub unanswered_count: u32,
}

pub(super) type Progress<'a> = &'a mut dyn FnMut(&Input, u64) -> ControlFlow<()>;

impl Staging {
    pub fn new(scratch: Scratch) -> Self {
        Self { scratch, names: NameLog::default(), unanswered: ByUser::default(), unanswered_count: 0 }
    }

    pub fn read(&mut self, sort: Sort, input: &Input, options: &ReadOptions, progress: Progress) -> Result<StagedFile> {
        let content = match sort {
            Sort::Items | Sort::Users | Sort::ExportedUsers => Content::Items,
            Sort::Events | Sort::ExportedImpressions => Content::Events,
            Sort::Friends => Content::Friends,
        };
        let (path, counts) = (input.to_string(), Counts::default());
        let mut file = StagedFile {
            sort,
            report: FileReport {
                path,
                content,
                is_of_users: matches!(sort, Sort::Users | Sort::ExportedUsers),
                reading: Reading::default(),
                counts,
                rejects: None,
            },
            by_user: ByUser::default(),
            in_order: Stream::default(),
            titles: Stream::default(),
            skipped: Stream::default(),
            summary: Summary::default(),
        };
        let read = |send: &dyn Fn(Batch) -> bool| {
            let mut batcher = Batcher::new(input, send);
            let reading = read_into(&mut batcher, sort, content, input, options)?;
            batcher.finish().map(|summary| (reading, summary))
        };
        let (mut entries, mut next_report) = (0, 0);
        (file.report.reading, file.summary) = ahead(BATCHES_AHEAD, read, |batch| {
            if entries >= next_report {
                next_report += PROGRESS_INTERVAL;
                progress(input, entries).continue_value().ok_or_else(|| stopped(input))?;
            }
            entries += (batch.events.len() + batch.others.len()) as u64;
            self.spill(batch, &mut file)
        })??;
        file.by_user.finish(&mut self.scratch)?;
        for rest in [&mut file.in_order, &mut file.titles, &mut file.skipped] {
            rest.finish(&mut self.scratch)?;
        }
        Ok(file)
    }

    /// Numbers a batch's names, and adds its entries to the file's streams.
    fn spill(&mut self, Batch { names, events, others, .. }: Batch, file: &mut StagedFile) -> Result<()> {
        let scratch = &mut self.scratch;
        let numbers = self.names.numbers(scratch, &names)?;
        let number = |place: Provisional| numbers[place.index()];
        for event in events {
            let [user, item, kind] = [event.user, event.item, event.kind].map(number);
            file.by_user.push(scratch, names.part(event.user), &StagedEvent { user, item, kind, ..event })?;
        }
        others.into_iter().try_for_each(|other| match other {
            Other::Title(item, title) => file.titles.push(scratch, &(number(item), title)),
            Other::Item(item) => file.in_order.push(scratch, &item),
            Other::Skipped(line) => file.skipped.push(scratch, &line),
            Other::User(mut user) => {
                user.id = number(user.id);
                file.in_order.push(scratch, &user)
            }
            Other::Edge(edge) => {
                let [user, friend] = [edge.user, edge.friend].map(number);
                file.by_user.push(scratch, names.part(edge.user), &StagedEdge { user, friend, ..edge })
            }
            Other::Slate(mut slate) => {
                for slot in &mut slate.slots {
                    slot.item = number(slot.item);
                    let Some(user) = slate.user.filter(|_| slot.outcome == Outcome::Displayed) else { continue };
                    let order = *slot.unanswered.insert(self.unanswered_count);
                    self.unanswered_count = order.checked_add(1).ok_or(Error::TooManyEvents)?;
                    let shown = Unanswered { user: number(user), item: slot.item, time: slate.time, order };
                    self.unanswered.push(scratch, names.part(user), &shown)?;
                }
                slate.user = slate.user.map(number);
                file.in_order.push(scratch, &slate)
            }
        })
    }

    /// Writes what the files share, once all have been read.
    pub fn finish(&mut self) -> Result<()> {
        self.unanswered.finish(&mut self.scratch)?;
        self.names.finish(&mut self.scratch)
    }
}

fn read_into(
    batcher: &mut Batcher,
    sort: Sort,
    content: Content,
    input: &Input,
    options: &ReadOptions,
) -> Result<Reading> {
    match (sort, input) {
        (Sort::ExportedImpressions, Input::Path(path)) => exported::read_impressions(path, batcher),
        (Sort::ExportedUsers, Input::Path(path)) => exported::read_users(path, batcher),
        (Sort::Users, _) => {
            let options = ReadOptions { columns: vec![(Role::Id, "user".to_owned())], ..options.clone() };
            forage_data::read(input, content, &options, |entry| match entry {
                Entry::Item(user) => batcher.add_user(Owner::User(&user.id), &user.fields),
                entry => batcher.add(entry),
            })
        }
        _ => forage_data::read(input, content, options, |entry| batcher.add(entry)),
    }
}
