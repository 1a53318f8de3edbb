//! Turning a file's entries into batches that borrow nothing, so that another thread can number and spill them.

use foldhash::HashSet;
use forage_data::{Entry, EventRow, Fields, Input, Liking, Millis, Outcome, Problem, ReadError, Shown};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::provisional::{Key, NameBatch, Provisional};
use crate::names::Names;
use crate::{Error, MAX_ATTRIBUTE_BYTES, Owner, Result, session_number, skipped_rows};

/// A batch is handed on when it has this many names, or this many bytes of other text.
const BATCH_NAMES: usize = 4096;
const BATCH_BYTES: usize = 1 << 18;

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

impl<Id> Described<Id> {
    fn new(id: Id, fields: &Fields) -> Self {
        Self { id, fields: serde_json::to_string(fields).expect("fields are JSON already") }
    }

    pub fn fields(&self) -> Fields {
        serde_json::from_str(&self.fields).expect("we wrote them")
    }
}

/// Some of a file's entries. Each [`Provisional`] in it is a place in its `names`.
#[derive(Default)]
pub(super) struct Batch {
    pub names: NameBatch,
    pub events: Vec<StagedEvent>,
    pub others: Vec<Other>,
    bytes: usize,
}

/// Whatever is not an event.
pub(super) enum Other {
    /// The first title that a log gives an item.
    Title(Provisional, String),
    Slate(StagedSlate),
    Edge(StagedEdge),
    Item(Described<String>),
    User(Described<Provisional>),
    /// A line of the list of skipped rows.
    Skipped(String),
}

/// What a file's events are like as a whole.
#[derive(Clone, Copy, Default)]
pub(super) struct Summary {
    pub has_times: bool,
    /// Of the events of a file without times, so that an interrupted import of it can be recognised.
    pub checksum: u64,
}

pub(super) struct Batcher<'a> {
    input: &'a Input,
    send: &'a dyn Fn(Batch) -> bool,
    batch: Batch,
    summary: Summary,
    event_count: u32,
    titled: HashSet<Key>,
}

impl<'a> Batcher<'a> {
    /// `send` takes each batch, and says whether to go on.
    pub fn new(input: &'a Input, send: &'a dyn Fn(Batch) -> bool) -> Self {
        let (batch, summary, titled) = Default::default();
        Self { input, send, batch, summary, event_count: 0, titled }
    }

    #[inline]
    pub fn add(&mut self, entry: Entry) -> Result<()> {
        match entry {
            Entry::Event(event) => self.add_event(event),
            Entry::Shown(shown) => self.add_slate(shown, "", ""),
            Entry::Item(item) => {
                Names::Items.check(&item.id)?;
                let item = Described::new(item.id, &item.fields);
                self.add_other(item.id.len() + item.fields.len(), Other::Item(item))
            }
            Entry::Friend { user, friend, weight } => {
                let [user, friend] = [user, friend].map(|name| self.batch.names.push(Names::Users, name));
                self.add_other(0, Other::Edge(StagedEdge { user, friend, weight }))
            }
            Entry::Bad(row) => {
                let line = skipped_rows::line(&row);
                self.add_other(line.len(), Other::Skipped(line))
            }
        }
    }

    fn add_event(&mut self, event: EventRow) -> Result<()> {
        let owner = Owner::new(event.user, event.session).ok_or(Error::Nobody)?;
        let Self { batch: Batch { names, events, .. }, summary, .. } = self;
        summary.has_times |= event.time.is_some();
        if !summary.has_times {
            let parts = [owner.name(), event.item, event.kind].map(str::as_bytes);
            summary.checksum = parts.into_iter().fold(summary.checksum, |sum, part| xxh3_64_with_seed(part, sum));
        }
        let (user, item) = (names.push(owner.names(), owner.name()), names.push(Names::Items, event.item));
        let last_kind = events.last().map(|last| last.kind).filter(|&kind| names.name(kind) == event.kind);
        events.push(StagedEvent {
            user,
            item,
            kind: last_kind.unwrap_or_else(|| names.push(Names::Kinds, event.kind)),
            session: session_number(event.session),
            time: event.time.unwrap_or(0),
            value: event.value,
            amount: event.amount,
            is_liked: (event.liking != Liking::Rated).then_some(event.liking == Liking::Yes),
            order: self.event_count,
        });
        self.event_count = self.event_count.checked_add(1).ok_or(Error::TooManyEvents)?;
        // The description on a return is often its reason, such as "damaged".
        match event.title.filter(|_| event.liking != Liking::No && self.titled.insert(names.key(item))) {
            Some(title) => self.add_other(title.len(), Other::Title(item, title.to_owned())),
            None => self.send_if_full(),
        }
    }

    pub fn add_slate(&mut self, shown: Shown, placement: &str, arm: &str) -> Result<()> {
        let names = &mut self.batch.names;
        let user = Owner::new(shown.user, shown.session).map(|owner| names.push(owner.names(), owner.name()));
        let slots = Vec::from_iter(shown.slots.iter().map(|slot| StagedSlot {
            item: names.push(Names::Items, slot.item),
            position: slot.position,
            outcome: slot.outcome,
            propensity: slot.propensity,
            unanswered: None,
        }));
        let (time, placement, arm) = (shown.time.unwrap_or(0), placement.to_owned(), arm.to_owned());
        self.add_other(0, Other::Slate(StagedSlate { user, time, placement, arm, slots }))
    }

    pub fn add_user(&mut self, owner: Owner, attributes: &Fields) -> Result<()> {
        let user = Described::new(self.batch.names.push(owner.names(), owner.name()), attributes);
        if user.fields.len() > MAX_ATTRIBUTE_BYTES {
            return Err(Error::TooManyAttributes(user.fields.len()));
        }
        self.add_other(user.fields.len(), Other::User(user))
    }

    fn add_other(&mut self, bytes: usize, other: Other) -> Result<()> {
        self.batch.others.push(other);
        self.batch.bytes += bytes;
        self.send_if_full()
    }

    #[inline]
    fn send_if_full(&mut self) -> Result<()> {
        if self.batch.names.len() < BATCH_NAMES && self.batch.bytes < BATCH_BYTES { Ok(()) } else { self.send() }
    }

    fn send(&mut self) -> Result<()> {
        let next = Batch { events: Vec::with_capacity(self.batch.events.len()), ..Batch::default() };
        if (self.send)(std::mem::replace(&mut self.batch, next)) { Ok(()) } else { Err(stopped(self.input)) }
    }

    pub fn finish(mut self) -> Result<Summary> {
        self.send().map(|()| self.summary)
    }
}

pub(super) fn stopped(input: &Input) -> Error {
    ReadError { input: input.to_string(), problem: Problem::Stopped }.into()
}
