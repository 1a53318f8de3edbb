//! The first half of an import: reading each file to its end, without touching the store.

use std::ops::ControlFlow;

use foldhash::HashSet;
use forage_data::{
    Content, Entry, EventRow, Fields, Input, Liking, Millis, Outcome, Problem, ReadError, ReadOptions, Reading, Role,
    Shown,
};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::numbering::{NameBatch, NameLog, Provisional};
use super::spill::{ByUser, Scratch, Stream};
use super::{Counts, FileReport, exported};
use crate::names::Names;
use crate::{Error, MAX_ATTRIBUTE_BYTES, Owner, Result, session_number, skipped_rows};

const BATCH_EVENTS: usize = 1024;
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

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct StagedEvent {
    pub user: Provisional,
    pub item: Provisional,
    pub kind: Provisional,
    pub session: u32,
    pub time: Millis,
    pub value: Option<f32>,
    pub amount: Option<f64>,
    /// `None` where the lowest rating decides.
    pub is_liked: Option<bool>,
    /// Its place among the file's events.
    pub order: u32,
}

#[derive(Serialize, Deserialize)]
pub(super) struct StagedSlate {
    pub user: Option<Provisional>,
    pub time: Millis,
    pub placement: String,
    pub arm: String,
    pub slots: Vec<StagedSlot>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct StagedSlot {
    pub item: Provisional,
    pub position: u16,
    pub outcome: Outcome,
    pub propensity: Option<f32>,
    /// Its place among the import's [`Unanswered`] impressions, if it is one.
    pub unanswered: Option<u32>,
}

/// A user's impression whose row does not say what came of it.
#[derive(Serialize, Deserialize)]
pub(super) struct Unanswered {
    pub user: Provisional,
    pub item: Provisional,
    pub time: Millis,
    pub order: u32,
}

#[derive(Serialize, Deserialize)]
pub(super) struct StagedEdge {
    pub user: Provisional,
    pub friend: Provisional,
    pub weight: Option<f32>,
}

/// The fields of an item or a user, as JSON.
#[derive(Serialize, Deserialize)]
pub(super) struct Described<Id> {
    pub id: Id,
    pub fields: String,
}

/// A file that has been read.
pub(super) struct StagedFile {
    pub sort: Sort,
    pub report: FileReport,
    /// Its [`StagedEvent`]s or [`StagedEdge`]s.
    pub by_user: ByUser,
    /// Its [`StagedSlate`]s, or what is [`Described`].
    pub in_order: Stream,
    /// The first title that the log gives each item.
    pub titles: Stream,
    /// The lines of the list of skipped rows.
    pub skipped: Stream,
    pub has_times: bool,
    /// Of the events of a file without times, so that an interrupted import of it can be recognised.
    pub checksum: u64,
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
        let file = StagedFile {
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
            has_times: false,
            checksum: 0,
        };
        let mut reader = FileReader {
            staging: self,
            file,
            input,
            progress,
            entries: 0,
            waiting: Vec::new(),
            waiting_names: NameBatch::default(),
            event_count: 0,
            titled: HashSet::default(),
        };
        reader.file.report.reading = match (sort, input) {
            (Sort::ExportedImpressions, Input::Path(path)) => exported::read_impressions(path, &mut reader)?,
            (Sort::ExportedUsers, Input::Path(path)) => exported::read_users(path, &mut reader)?,
            (Sort::Users, _) => {
                let options = ReadOptions { columns: vec![(Role::Id, "user".to_owned())], ..options.clone() };
                forage_data::read(input, content, &options, |entry| reader.add(entry))?
            }
            _ => forage_data::read(input, content, options, |entry| reader.add(entry))?,
        };
        reader.finish()
    }
}

pub(super) struct FileReader<'a> {
    staging: &'a mut Staging,
    file: StagedFile,
    input: &'a Input,
    progress: Progress<'a>,
    entries: u64,
    /// Events whose user and item have no numbers yet, and those two names for each.
    waiting: Vec<StagedEvent>,
    waiting_names: NameBatch,
    event_count: u32,
    titled: HashSet<Provisional>,
}

impl FileReader<'_> {
    /// Counts an entry, and now and then asks the caller whether to go on.
    #[inline]
    pub fn tick(&mut self) -> Result<()> {
        if self.entries.is_multiple_of(PROGRESS_INTERVAL) && (self.progress)(self.input, self.entries).is_break() {
            return Err(ReadError { input: self.input.to_string(), problem: Problem::Stopped }.into());
        }
        self.entries += 1;
        Ok(())
    }

    #[inline]
    fn add(&mut self, entry: Entry) -> Result<()> {
        self.tick()?;
        match entry {
            Entry::Event(event) => self.add_event(event),
            Entry::Shown(shown) => self.add_slate(shown, "", ""),
            Entry::Item(item) if self.file.sort == Sort::Users => self.add_user(Owner::User(&item.id), &item.fields),
            Entry::Item(item) => {
                Names::Items.check(&item.id)?;
                self.file
                    .in_order
                    .push(&mut self.staging.scratch, &Described { id: item.id, fields: json(&item.fields) })
            }
            Entry::Friend { user, friend, weight } => {
                let (user, friend) = (self.number(Names::Users, user)?, self.number(Names::Users, friend)?);
                let Staging { scratch, names, .. } = self.staging;
                self.file.by_user.push(scratch, names.part(user), &StagedEdge { user, friend, weight })
            }
            Entry::Bad(row) => self.file.skipped.push(&mut self.staging.scratch, &skipped_rows::line(&row)),
        }
    }

    #[inline]
    fn number(&mut self, names: Names, name: &str) -> Result<Provisional> {
        self.staging.names.number(&mut self.staging.scratch, names, name)
    }

    fn add_event(&mut self, event: EventRow) -> Result<()> {
        let owner = Owner::new(event.user, event.session).ok_or(Error::Nobody)?;
        self.waiting_names.push(owner.names(), owner.name());
        self.waiting_names.push(Names::Items, event.item);
        // The description on a return is often its reason, such as "damaged".
        if let Some(title) = event.title.filter(|_| event.liking != Liking::No) {
            let item = self.number(Names::Items, event.item)?;
            if self.titled.insert(item) {
                self.file.titles.push(&mut self.staging.scratch, &(item, title))?;
            }
        }
        self.file.has_times |= event.time.is_some();
        if !self.file.has_times {
            let parts = [owner.name(), event.item, event.kind].map(str::as_bytes);
            self.file.checksum = parts.into_iter().fold(self.file.checksum, |sum, part| xxh3_64_with_seed(part, sum));
        }
        let staged = StagedEvent {
            user: Provisional::default(),
            item: Provisional::default(),
            kind: self.number(Names::Kinds, event.kind)?,
            session: session_number(event.session),
            time: event.time.unwrap_or(0),
            value: event.value,
            amount: event.amount,
            is_liked: (event.liking != Liking::Rated).then_some(event.liking == Liking::Yes),
            order: self.event_count,
        };
        self.event_count = self.event_count.checked_add(1).ok_or(Error::TooManyEvents)?;
        self.waiting.push(staged);
        if self.waiting.len() == BATCH_EVENTS { self.spill_waiting() } else { Ok(()) }
    }

    fn spill_waiting(&mut self) -> Result<()> {
        let Staging { scratch, names, .. } = self.staging;
        let numbers = names.numbers(scratch, &mut self.waiting_names)?;
        for (event, &[user, item]) in self.waiting.drain(..).zip(numbers.as_chunks().0) {
            self.file.by_user.push(scratch, names.part(user), &StagedEvent { user, item, ..event })?;
        }
        Ok(())
    }

    pub fn add_slate(&mut self, shown: Shown, placement: &str, arm: &str) -> Result<()> {
        let owner = Owner::new(shown.user, shown.session);
        let user = owner.map(|owner| self.number(owner.names(), owner.name())).transpose()?;
        let (time, mut slots) = (shown.time.unwrap_or(0), Vec::with_capacity(shown.slots.len()));
        for slot in shown.slots {
            let item = self.number(Names::Items, slot.item)?;
            let Staging { scratch, names, unanswered, unanswered_count: count } = self.staging;
            let order = *count;
            let asked = user.filter(|_| slot.outcome == Outcome::Displayed);
            if let Some(user) = asked {
                *count = order.checked_add(1).ok_or(Error::TooManyEvents)?;
                unanswered.push(scratch, names.part(user), &Unanswered { user, item, time, order })?;
            }
            let (position, outcome, propensity) = (slot.position, slot.outcome, slot.propensity);
            slots.push(StagedSlot { item, position, outcome, propensity, unanswered: asked.map(|_| order) });
        }
        let slate = StagedSlate { user, time, placement: placement.to_owned(), arm: arm.to_owned(), slots };
        self.file.in_order.push(&mut self.staging.scratch, &slate)
    }

    pub fn add_user(&mut self, owner: Owner, attributes: &Fields) -> Result<()> {
        let user = Described { id: self.number(owner.names(), owner.name())?, fields: json(attributes) };
        if user.fields.len() > MAX_ATTRIBUTE_BYTES {
            return Err(Error::TooManyAttributes(user.fields.len()));
        }
        self.file.in_order.push(&mut self.staging.scratch, &user)
    }

    fn finish(mut self) -> Result<StagedFile> {
        self.spill_waiting()?;
        let (mut file, scratch) = (self.file, &mut self.staging.scratch);
        file.by_user.finish(scratch)?;
        [&mut file.in_order, &mut file.titles, &mut file.skipped]
            .into_iter()
            .try_for_each(|rest| rest.finish(scratch))?;
        Ok(file)
    }
}

fn json(fields: &Fields) -> String {
    serde_json::to_string(fields).expect("fields are JSON already")
}

impl<Id> Described<Id> {
    pub fn fields(&self) -> Fields {
        serde_json::from_str(&self.fields).expect("we wrote them")
    }
}
