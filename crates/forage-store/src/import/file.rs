//! Stores the entries of one file.

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::path::Path;

use foldhash::HashSet;
use forage_data::{
    Content, Entry, EventRow, Fields, Input, Item, ItemId, Liking, Problem, ReadError, ReadOptions, Shown, ShownSlot,
    Slate, Slot, Step, UserId,
};

use super::impressions::SlateImport;
use super::merge::Merge;
use super::name_cache::{NameBatch, NameCache};
use super::rejects::{Finished, Rejects};
use super::spill::{Spill, Staged};
use super::{Counts, FileReport};
use crate::events::session_number;
use crate::names::{Names, kind_id};
use crate::packed::Record;
use crate::{Error, Result, Transaction};

const BATCH_EVENTS: usize = 1024;
const PROGRESS_INTERVAL: u64 = 1 << 14;

pub(super) struct FileImport<'a> {
    store: &'a Transaction<'a>,
    names: &'a mut NameCache,
    /// How many files the store has imported, this one included.
    number: i64,
    counts: Counts,
    /// Events whose user and item have no numbers yet, and those two names for each.
    waiting: Vec<Staged>,
    waiting_names: NameBatch,
    events: Spill,
    event_count: u32,
    has_times: bool,
    /// The items that the file has said something about.
    described: HashSet<ItemId>,
    cleared_fields: BTreeSet<String>,
    slates: SlateImport,
    rejects: Option<Rejects>,
}

impl<'a> FileImport<'a> {
    pub fn new(store: &'a Transaction<'a>, names: &'a mut NameCache) -> Result<Self> {
        store.execute("UPDATE totals SET imported_files = imported_files + 1", ())?;
        let number = store.value("SELECT imported_files FROM totals", ())?.unwrap_or(0);
        Ok(Self {
            store,
            names,
            number,
            counts: Counts::default(),
            events: Spill::new(store.dir().map_or_else(std::env::temp_dir, Path::to_owned))?,
            waiting: Vec::new(),
            waiting_names: NameBatch::default(),
            event_count: 0,
            has_times: false,
            described: HashSet::default(),
            cleared_fields: BTreeSet::new(),
            slates: SlateImport::new(number),
            rejects: None,
        })
    }

    pub fn run(
        mut self,
        input: &Input,
        content: Content,
        options: &ReadOptions,
        progress: &mut dyn FnMut(&Input, u64) -> ControlFlow<()>,
    ) -> Result<(FileReport, Option<Finished>)> {
        let store = self.store;
        if content == Content::Friends {
            store.execute(
                "CREATE TEMP TABLE new_friends (user_id BIGINT, friend_id BIGINT, weight FLOAT8, place BIGINT)",
                (),
            )?;
        }
        let mut entries = 0;
        let reading = forage_data::read(input, content, options, |entry| {
            if entries % PROGRESS_INTERVAL == 0 && progress(input, entries).is_break() {
                return Err(ReadError { input: input.to_string(), problem: Problem::Stopped }.into());
            }
            entries += 1;
            self.add(entry)
        })?;
        match content {
            Content::Events => {
                self.spill_waiting()?;
                let (min_rating, rejudges) = (reading.min_rating, options.min_rating.is_some());
                Merge { store, events: &self.events, has_times: self.has_times, min_rating, rejudges }
                    .run(&mut self.counts)?;
            }
            Content::Friends => self.merge_friends()?,
            Content::Items => store.keep_former_fields(self.cleared_fields)?,
        }
        let finished = self.rejects.map(Rejects::finish).transpose()?;
        let rejects = finished.as_ref().map(|file| file.path.display().to_string());
        Ok((FileReport { path: input.to_string(), content, reading, counts: self.counts, rejects }, finished))
    }

    #[inline]
    fn add(&mut self, entry: Entry) -> Result<()> {
        match entry {
            Entry::Event(event) => self.stage_event(event),
            Entry::Shown(shown) => self.add_slate(shown),
            Entry::Item(item) => self.add_item(item),
            Entry::Friend { user, friend, weight } => {
                let edge = (self.number(Names::Users, user)?, self.number(Names::Users, friend)?, weight);
                self.counts.already_present += 1;
                let row = (edge.0, edge.1, edge.2, self.counts.already_present as i64);
                self.store.execute("INSERT INTO new_friends VALUES (?1, ?2, ?3, ?4)", row).map(drop)
            }
            Entry::Bad(row) => match (&mut self.rejects, self.store.dir()) {
                (Some(rejects), _) => rejects.add(&row),
                (rejects, Some(dir)) => rejects.insert(Rejects::new(dir, self.number)?).add(&row),
                (None, None) => Ok(()),
            },
        }
    }

    #[inline]
    fn number(&mut self, names: Names, name: &str) -> Result<u32> {
        self.names.number(self.store, names, name)
    }

    fn stage_event(&mut self, event: EventRow) -> Result<()> {
        let (owners, owner) = Names::owner(event.user, event.session).ok_or(Error::Nobody)?;
        self.waiting_names.push(owners, owner);
        self.waiting_names.push(Names::Items, event.item);
        let step = Step {
            item: ItemId::default(),
            session: session_number(event.session),
            time: event.time.unwrap_or(0),
            weight: (event.liking != Liking::No).into(),
            kind: kind_id(self.number(Names::Kinds, event.kind)?)?,
        };
        // The description on a return is often its reason, such as "damaged".
        if let Some(title) = event.title.filter(|_| step.is_like()) {
            self.offer_title(event.item, title)?;
        }
        self.has_times |= event.time.is_some();
        let (record, order) = (Record { step, value: event.value }, self.event_count);
        self.event_count = order.checked_add(1).ok_or(Error::TooManyEvents)?;
        self.waiting.push(Staged { record, user: UserId::default(), order, is_rated: event.liking == Liking::Rated });
        if self.waiting.len() == BATCH_EVENTS { self.spill_waiting() } else { Ok(()) }
    }

    fn spill_waiting(&mut self) -> Result<()> {
        let numbers = self.names.numbers(self.store, &mut self.waiting_names)?;
        for (mut event, &[user, item]) in self.waiting.drain(..).zip(numbers.as_chunks().0) {
            (event.user, event.record.step.item) = (UserId(user), ItemId(item));
            self.events.push(event)?;
        }
        Ok(())
    }

    fn offer_title(&mut self, item: &str, title: &str) -> Result<()> {
        let item = ItemId(self.number(Names::Items, item)?);
        if !self.described.insert(item) {
            return Ok(());
        }
        let mut fields = self.store.fields(item)?;
        fields.entry("title").or_insert_with(|| title.into());
        self.store.set_fields(item, &fields)
    }

    fn add_slate(&mut self, Shown { user, session, time, slots }: Shown) -> Result<()> {
        let user = Names::owner(user, session).map(|(names, name)| self.number(names, name).map(UserId)).transpose()?;
        let slot = |&ShownSlot { item, position, outcome, propensity }| {
            Ok(Slot {
                item: ItemId(self.number(Names::Items, item)?),
                position,
                outcome,
                propensity,
                ..Slot::default()
            })
        };
        let slots = slots.iter().map(slot).collect::<Result<_>>()?;
        let is_new =
            self.slates.add(self.store, &Slate { user, time: time.unwrap_or(0), slots, ..Slate::default() })?;
        *if is_new { &mut self.counts.slates } else { &mut self.counts.slates_already_present } += 1;
        Ok(())
    }

    /// Sets the fields that the file has and keeps the rest, so that titles and vectors may come in separate files.
    fn add_item(&mut self, item: Item) -> Result<()> {
        let id = ItemId(self.number(Names::Items, &item.id)?);
        let old = self.store.fields(id)?;
        // The further rows of a product's variants are blank where they do not differ.
        let is_first = self.described.insert(id);
        let given = item.fields.into_iter().filter(|(_, value)| is_first || !value.is_null());
        let fields: Fields = old.clone().into_iter().chain(given).collect();
        let fields: Fields = fields.into_iter().filter(|(_, value)| !value.is_null()).collect();
        self.cleared_fields.extend(old.keys().filter(|name| !fields.contains_key(*name)).cloned());
        let has_changed = fields != old || old.is_empty();
        *if is_first && has_changed { &mut self.counts.stored } else { &mut self.counts.already_present } += 1;
        if has_changed { self.store.set_fields(id, &fields) } else { Ok(()) }
    }

    /// Sorted first, because inserting at random into a table larger than the cache is many times slower.
    fn merge_friends(&mut self) -> Result<()> {
        // The last of equal edges stands. PostgreSQL refuses to change a row twice.
        let edges = self.store.dialect(
            "user_id, friend_id, weight FROM new_friends WHERE true ORDER BY 1, 2, place",
            "DISTINCT ON (1, 2) user_id, friend_id, weight FROM new_friends ORDER BY 1, 2, place DESC",
        );
        let sql = format!(
            "INSERT INTO friends SELECT {edges} ON CONFLICT (user_id, friend_id)
             DO UPDATE SET weight = excluded.weight WHERE friends.weight IS DISTINCT FROM excluded.weight"
        );
        let changed = self.store.execute(&sql, ())?;
        self.counts.stored = changed as u64;
        self.counts.already_present -= self.counts.stored;
        self.store.execute("DROP TABLE new_friends", ()).map(drop)
    }
}
