//! Reading the store afresh, where changes were made that memory did not hear of one by one.

use std::time::{Duration, Instant};

use forage_data::{ItemId, Sequences};
use forage_store::Store;

use super::{ITEM_PAGE, Replica};
use crate::api::Result;
use crate::catalog::NewEntry;
use crate::feedback::LikeCounts;
use crate::storage::{Change, Subscriber};

/// A log of more events than this takes long to count. If the saved counts are within a hundredth of it, as after a
/// crash, they serve until [`Replica::take_in_imports`] is first called.
const LONG_LOG: usize = 5_000_000;
/// How often the events in memory are compared with those in the store.
const AUDIT_EVERY: Duration = Duration::from_secs(3);
const SLATE_PAGE: usize = 1024;

/// What memory has of the store's bulk writes.
pub(super) struct Imports {
    /// How many imported files it has taken in.
    files: u64,
    /// Whether the recount at the start was put off.
    owes_recount: bool,
    /// When the events were last compared, and by how many they differed.
    audit: (Instant, usize),
}

impl Imports {
    pub fn as_of(store: &Store) -> Result<Self> {
        Ok(Self { files: store.import_count()?, owes_recount: false, audit: (Instant::now(), 0) })
    }
}

impl Replica {
    /// For an engine that has just been opened: counts whatever was stored after its state was last saved.
    pub fn count_unsaved_events(&self) -> Result<()> {
        let (stored, missing) = self.storage.read_in_step(self, |store, mut position| {
            let stored = store.event_count()?;
            // As many events may have been erased as were added.
            let has_missed = position.has_missed && !store.is_shared();
            position.has_missed &= !has_missed;
            Ok((stored, stored.abs_diff(self.learner.read().events).max(has_missed.into())))
        })?;
        if stored > LONG_LOG && missing < stored / 100 {
            self.imports.lock().owes_recount = missing > 0;
        } else if missing > 0 {
            self.recount()?;
        }
        Ok(())
    }

    /// Carries on from the replica that this one replaces. The slates that wait there are given up, since their items'
    /// numbers may have been given out again.
    pub fn succeed(&self, old: &Self) -> Result<()> {
        self.set_background(old.has_background())?;
        self.storage.take_lease(&old.storage);
        self.impressions.count_lost(old.impressions.take().len() + old.impressions.lost_count() as usize);
        Ok(())
    }

    /// Takes in other replicas' writes and other processes' imports. Says whether everything had to be read afresh.
    pub fn take_in_imports(&self) -> Result<bool> {
        self.storage.catch_up(self)?;
        // Another process may have changed them. The writer is held so that ours cannot be overtaken by an older reading.
        if self.storage.read(|store| Ok(store.scenarios()?))? != self.catalog.scenarios().stored {
            self.writer().exclusively(|store| self.catalog.set_scenarios(store.scenarios()?))?;
        }
        let mut imports = self.imports.lock();
        let files = self.storage.read(|store| Ok(store.import_count()?))?;
        let has_missed = std::mem::take(&mut self.storage.position().has_missed);
        let is_stale = files != imports.files || has_missed || self.has_unannounced_events(&mut imports)?;
        if is_stale {
            self.reload().inspect_err(|_| self.storage.position().has_missed = true)?;
        } else if imports.owes_recount {
            self.recount()?;
        }
        self.relearn_clicks()?;
        (imports.files, imports.owes_recount) = (files, false);
        Ok(is_stale)
    }

    /// Whether the store has events that nobody is going to announce, as after an import that was killed half-way. While
    /// an import is still running, the difference keeps changing.
    fn has_unannounced_events(&self, imports: &mut Imports) -> Result<bool> {
        let (audited, before) = imports.audit;
        if self.storage.location().is_none() || audited.elapsed() < AUDIT_EVERY {
            return Ok(false);
        }
        let compare = |store: &Store| Ok(store.event_count()?.abs_diff(self.learner.read().events));
        let difference = self.storage.read_in_step(self, |store, _in_step| compare(store))?;
        imports.audit = (Instant::now(), difference);
        Ok(difference > 0 && difference == before)
    }

    /// Reads the counts and the items' fields afresh, and drops what is cached of users.
    fn reload(&self) -> Result<()> {
        self.recount()?;
        for first in (0..self.catalog.len() as u32).step_by(ITEM_PAGE) {
            self.writer().exclusively(|store| {
                let page = NewEntry::parse_all(store.item_records(ItemId(first), ITEM_PAGE)?)?;
                self.catalog.replace((first..).map(ItemId).zip(page));
                Ok(())
            })?;
        }
        self.learner.describe(&self.catalog.read());
        self.learner.outdate_segments();
        self.apply(&self.writer(), Change::Experiments)?;
        self.apply(&self.writer(), Change::Everything)
    }

    /// Learns the click model again from the impression log, if it holds answers that were forgotten. Requests and
    /// writes go on meanwhile, and writes wait only for the last few slates.
    fn relearn_clicks(&self) -> Result<()> {
        let Some(relearner) = self.learner.start_relearning() else { return Ok(()) };
        let learn_page = |store: &Store| -> Result<bool> {
            let (cursor, fresh) = (self.learner.cursor(), &relearner.learner);
            let mut page = store.slates_after(fresh.cursor().closed, SLATE_PAGE)?;
            page.retain(|(id, _)| Some(*id) <= cursor.closed);
            fresh.cover(self.catalog.len());
            fresh.learn(&page, &cursor);
            Ok(page.len() == SLATE_PAGE)
        };
        while self.storage.read(learn_page)? {}
        let mut writer = self.writer();
        let open = writer.exclusively(|store| {
            while learn_page(&store)? {}
            let cursor = self.learner.cursor();
            let span = cursor.counted.map_or(0, |id| id.0) - cursor.closed.map_or(0, |id| id.0);
            let mut open = store.slates_after(cursor.closed, span as usize)?;
            open.retain(|(id, _)| Some(*id) <= cursor.counted);
            Ok(open)
        })?;
        self.learner.finish_relearning(relearner, &open);
        Ok(())
    }

    /// Counts the likes afresh from the store, while events go on arriving. The counts of impressions are kept, since
    /// their log does not last for ever.
    pub fn recount(&self) -> Result<()> {
        self.storage.read_in_step(self, |store, in_step| {
            // Memory and the snapshot are of one moment here, so whatever they differ by is the correction.
            self.extend_catalog(store)?;
            let (before, types) = (self.learner.like_counts(), self.catalog.types());
            drop(in_step);
            let mut recounted = before.zeroed();
            store.for_each_step(|user, step| recounted.count(user, &types.weigh(step), &types))?;
            self.learner.presume_established(store.user_count()?);
            self.learner.correct_likes(&before, &recounted);
            Ok(())
        })
    }

    /// Takes these weighted histories, and not the store's, for all that has happened.
    pub fn count_only(&self, histories: &Sequences) {
        let before = self.learner.like_counts();
        self.learner.correct_likes(&before, &LikeCounts::of_log(histories, self.catalog.len(), &self.catalog.types()));
    }
}
