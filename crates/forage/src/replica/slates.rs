//! A slate's way through the log: written, counted, closed and learned from, and at last pruned.

use std::time::Duration;

use forage_data::{MINUTE, Millis, Slate};
use forage_store::{SlateId, Store};

use super::Replica;
use crate::api::Result;
use crate::feedback::{FeedbackCursor, is_open};
use crate::impressions::{Unwritten, first_token};
use crate::storage::{Activity, Change, Writer};

/// The most slates that are read and written at a time.
const PAGE: usize = 512;

/// The next slates of the log, with their unanswered impressions turned into skips.
struct Closing {
    page: Vec<(SlateId, Slate)>,
    has_changed: Vec<bool>,
    /// As it is to be once they are learned from.
    cursor: FeedbackCursor,
}

impl Replica {
    /// Writes the slates that wait in the buffer, and counts every slate that is new to the counts.
    pub fn flush_slates(&self, writer: &mut Writer) -> Result<()> {
        self.write_slates(writer, self.impressions.take())?;
        writer.exclusively(|store| self.count_slates(&store))
    }

    /// Writes the buffer if it is full, nobody else will, and that means no wait.
    pub fn flush_slates_if_full(&self) {
        if !self.has_background()
            && self.impressions.is_full()
            && let Some(mut writer) = self.storage.try_writer(self)
        {
            // The caller's slate is good whether or not the log can be written, and what is lost is counted.
            let _ = self.flush_slates(&mut writer);
        }
    }

    /// Stores slates from the buffer in a transaction of their own.
    pub fn write_slates(&self, writer: &mut Writer, mut slates: Vec<Unwritten>) -> Result<()> {
        if slates.is_empty() {
            return Ok(());
        }
        let mut reached_commit = false;
        let written = writer.commit(|tx| {
            let shown = self.impressions.write(tx, &mut slates)?;
            reached_commit = true;
            Ok(((), Change::Activity(Activity { shown, ..Activity::default() })))
        });
        // After a failed commit they may be stored or not, so they must not be written again.
        written.inspect_err(|error| match error.is_passing() && !reached_commit {
            true => self.impressions.put_back(slates),
            false => self.impressions.count_lost(slates.len()),
        })
    }

    pub(super) fn count_slates(&self, store: &Store) -> Result<()> {
        loop {
            let counted = self.learner.read().cursor.counted;
            let page = store.slates_after(counted, PAGE)?;
            if page.is_empty() {
                return Ok(());
            }
            self.require(store, [].iter(), page.iter().flat_map(|(_, slate)| &slate.slots).map(|slot| slot.item))?;
            self.metrics.count_slates(&page);
            self.learner.count_slates(&page, self.storage.is_shared());
            if page.len() < PAGE {
                return Ok(());
            }
        }
    }

    /// Writes the buffer, closes the attribution window of every slate that has waited long enough at the time `now`,
    /// and learns from those. It removes the slates that are too many, or were too old at the time `aged_to`.
    pub fn close_expired_slates(&self, now: Millis, aged_to: Option<Millis>) -> Result<()> {
        let (settings, mut writer) = (&self.settings, self.writer());
        // Usually there is little to do, so the pages start small.
        let mut size = 2;
        loop {
            self.flush_slates(&mut writer)?;
            let cursor = self.learner.cursor();
            let surplus = SlateId(cursor.counted.map_or(0, |id| id.0) - i64::from(settings.keep_slates));
            let (deadline, overtaken) = (now.saturating_sub(settings.skip_after), surplus.max(cursor.overtaken()));
            // A slate from the future was served by a wrong clock, and would hold up all that follow it.
            let waiting = deadline.saturating_add(1)..now.saturating_add(MINUTE);
            let has_expired = |id, slate: &Slate| !waiting.contains(&slate.time) || id <= overtaken;
            let has_more = self.close_page(&mut writer, size, has_expired)?;

            let last = self.learner.read().cursor.closed.unwrap_or(SlateId(0));
            let oldest = aged_to.map_or(0, |time| first_token(time.saturating_sub(settings.keep_slates_for)));
            let pruned = writer.prunable_slates(last, oldest, surplus, size)?.len();
            if pruned > 0 {
                writer.transaction(|tx| Ok(tx.prune_slates(last, oldest, surplus, size)?))?;
            }
            if !has_more && pruned < size {
                return aged_to.map_or(Ok(()), |time| self.prune_totals(&mut writer, time));
            }
            size = (size * 16).min(PAGE);
            // A backlog must not hold up events.
            writer.give_way(Duration::ZERO);
        }
    }

    /// Learns from the counted slates, up to the first that still has an unanswered impression. It writes nothing.
    pub fn close_answered_slates(&self, writer: &mut Writer) -> Result<()> {
        // Usually the very first is still open, so the pages start small.
        let mut size = 2;
        while self.close_page(writer, size, |_, _| false)? {
            size = (size * 4).min(PAGE);
        }
        Ok(())
    }

    /// Learns from up to `size` counted slates, as far as each is answered or has expired. Says whether all were.
    fn close_page(
        &self,
        writer: &mut Writer,
        size: usize,
        has_expired: impl Fn(SlateId, &Slate) -> bool,
    ) -> Result<bool> {
        let close = |store: &Store| -> Result<Closing> {
            let mut cursor = self.learner.cursor();
            let mut page = store.slates_after(cursor.closed, size)?;
            let is_due = |(id, slate): &&(SlateId, Slate)| {
                Some(*id) <= cursor.counted && (has_expired(*id, slate) || !slate.slots.iter().any(is_open))
            };
            page.truncate(page.iter().take_while(is_due).count());
            let has_changed = page.iter_mut().map(|(_, slate)| cursor.close(slate)).collect();
            Ok(Closing { page, has_changed, cursor })
        };
        let Closing { page, has_changed, cursor } = writer.exclusively(|mut store| {
            let closing = close(&store)?;
            if !closing.has_changed.contains(&true) {
                return Ok(closing);
            }
            store.write(|tx| {
                // A directory's write lock is taken only now, and a guest may have stored a click meanwhile.
                let closing = if tx.dir().is_some() { close(tx)? } else { closing };
                let changed = closing.page.iter().zip(&closing.has_changed).filter(|(_, has_changed)| **has_changed);
                tx.update_slates(&Vec::from_iter(changed.map(|((id, slate), _)| (*id, slate))))?;
                Ok(closing)
            })
        })?;
        // On a shared store, another replica may have turned any of them into skips.
        let skipped = page.iter().zip(has_changed).filter(|(_, has_changed)| *has_changed || self.storage.is_shared());
        let skips = skipped.filter_map(|((_, slate), _)| Some((slate.user?, slate.slots.len()))).collect();
        self.learner.learn(&page, &cursor);
        self.users.apply(&Change::TimedOut(skips));
        Ok(page.len() == size)
    }
}
