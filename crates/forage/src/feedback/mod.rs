//! Learning from events and answered slates: each item's counts, and the click model.

mod admission;
mod backers;
mod beliefs;
mod cursor;
mod displays;
mod lags;
mod priors;
mod relearning;
mod stats;
mod surges;
mod tallies;

use std::sync::Arc;

pub(crate) use beliefs::Beliefs;
pub(crate) use cursor::{ClickGaps, FeedbackCursor, is_open, own_trials, trials_of};
use forage_data::{ItemId, Outcome, Slate, Step, UserId};
use forage_policy::click::{ItemFactors, Part, Segments};
use forage_store::SlateId;
use parking_lot::{RwLock, RwLockReadGuard, RwLockWriteGuard};
use priors::PriorUpdate;
pub(crate) use stats::{ItemStats, LikeCounts};
use tallies::TallyCache;
pub(crate) use tallies::{Tallies, Tallying};

use crate::catalog::{EventTypes, Items};
use crate::sequence::{ServingModel, Snapshot};
use crate::storage::{Activity, Erasure};

/// About how many impressions are learned from under one hold of the lock, which bounds how long requests wait.
const IMPRESSIONS_A_LOCK: usize = 320;
/// The same for items whose kinds are set.
const KINDS_A_LOCK: usize = 1024;

/// Owns the [`Beliefs`]. It reads no store: it is told of events and slates in the order in which they were stored.
pub(crate) struct ClickLearner {
    model: Arc<ServingModel>,
    beliefs: RwLock<Beliefs>,
    pub tallies: TallyCache,
}

/// The beliefs while they are being changed, with the sequence model, which their priors need.
struct Editing<'a> {
    beliefs: &'a mut Beliefs,
    snapshot: Option<&'a Snapshot>,
}

impl Editing<'_> {
    fn priors(&mut self) -> PriorUpdate<'_> {
        let Beliefs { priors, stats, clicks, surges, item_factors, .. } = self.beliefs;
        PriorUpdate { priors, stats, surges, snapshot: self.snapshot, choice: item_factors.choice(), clicks }
    }

    /// Without a trained model, popularity is counted afresh with every like, and needs no floor.
    fn count_surge(&mut self, item: ItemId) {
        if self.snapshot.is_some_and(|snapshot| snapshot.model.is_trained()) {
            let Beliefs { surges, stats, .. } = self.beliefs;
            surges.back(item, stats).into_iter().for_each(|fallen| self.priors().set_one(fallen));
        }
    }

    fn is_in_a_pass(&self) -> bool {
        self.beliefs.priors.is_in_a_pass() || self.beliefs.clicks.is_ageing()
    }

    fn continue_pass(&mut self) {
        if self.beliefs.priors.is_in_a_pass() {
            self.priors().continue_pass()
        } else {
            self.beliefs.clicks.go_on_ageing()
        }
    }
}

impl ClickLearner {
    /// From saved beliefs, for a catalogue that `model` covers already.
    pub fn new(beliefs: Beliefs, model: Arc<ServingModel>, catalogue: &Items) -> Self {
        let learner = Self::covering(beliefs, model, catalogue.len());
        learner.describe(catalogue);
        learner
    }

    fn covering(beliefs: Beliefs, model: Arc<ServingModel>, items: usize) -> Self {
        let learner = Self { model, beliefs: RwLock::new(beliefs), tallies: TallyCache::default() };
        learner.edit(|editing| {
            let Beliefs { stats, clicks, .. } = editing.beliefs;
            let known = clicks.items();
            stats.resize(items.max(stats.len()), ItemStats::default());
            editing.beliefs.judge_all();
            editing.priors().take_totals();
            editing.priors().set(known..items);
        });
        learner
    }

    pub fn fork(&self, model: Arc<ServingModel>) -> Self {
        Self { model, beliefs: RwLock::new(self.read().clone()), tallies: TallyCache::default() }
    }

    pub fn read(&self) -> RwLockReadGuard<'_, Beliefs> {
        self.beliefs.read()
    }

    pub fn cursor(&self) -> FeedbackCursor {
        self.read().cursor.clone()
    }

    /// Makes one change under the lock, and says whether it has left a pass over the catalogue unfinished.
    fn edit_once(&self, change: impl FnOnce(&mut Editing)) -> bool {
        let (model, mut beliefs) = (self.model.read(), self.beliefs.write());
        let mut editing = Editing { beliefs: &mut beliefs, snapshot: model.snapshot.as_ref() };
        change(&mut editing);
        let is_in_a_pass = editing.is_in_a_pass();
        RwLockWriteGuard::unlock_fair(beliefs);
        is_in_a_pass
    }

    /// Makes a change, and finishes any pass over a large catalogue that it starts. That is done a slice at a time,
    /// with the lock released in between so that requests go on.
    fn edit(&self, change: impl FnOnce(&mut Editing)) {
        let mut is_in_a_pass = self.edit_once(change);
        while is_in_a_pass {
            is_in_a_pass = self.edit_once(|editing| editing.continue_pass());
        }
    }

    /// Gives a row to each item of a catalogue that has grown to this length. The catalogue is locked meanwhile, so
    /// the slow part is left to [`rescale_for_new_items`](Self::rescale_for_new_items).
    pub fn cover(&self, items: usize) {
        self.edit_once(|editing| {
            let first = editing.beliefs.clicks.items();
            editing.beliefs.stats.resize(items.max(editing.beliefs.stats.len()), ItemStats::default());
            editing.priors().set(first..items);
        });
    }

    /// Tells the click model the kinds of the items that have come or changed since the last call.
    pub fn describe(&self, items: &Items) {
        let since = std::mem::replace(&mut self.beliefs.write().described, items.revision());
        let mut changed = items.changed_since(since).map(|item| (item, items.entry(item).kinds())).peekable();
        while changed.peek().is_some() {
            let some: Vec<_> = changed.by_ref().take(KINDS_A_LOCK).collect();
            let clicks = &mut self.beliefs.write().clicks;
            some.into_iter().for_each(|(item, kinds)| clicks.set_kinds(item.0, kinds));
        }
    }

    pub fn leave_out(&self, part: Option<Part>) {
        self.beliefs.write().clicks.leave_out(part);
        if part.is_some() {
            self.refresh_priors();
        }
    }

    /// Sets every prior again, if the catalogue has grown enough to change what an average item is.
    pub fn rescale_for_new_items(&self) {
        self.edit(|editing| editing.priors().after_new_items());
    }

    /// Sets every prior again, as after the sequence model has changed.
    pub fn refresh_priors(&self) {
        self.edit(|editing| editing.priors().start_pass());
    }

    /// Drops the floors under lately popular items, once a new model has learned those likes or some were retracted.
    pub fn end_surges(&self) {
        self.beliefs.write().surges = Default::default();
    }

    pub fn set_item_factors(&self, factors: ItemFactors) {
        let mut beliefs = self.beliefs.write();
        beliefs.item_factors = factors;
        beliefs.factors_epoch += 1;
    }

    /// Takes segments that were fitted when the beliefs had this `segment_evidence`.
    pub fn set_segments(&self, segments: Segments, evidence: u64) {
        let beliefs = &mut *self.beliefs.write();
        (beliefs.segments, beliefs.segments_at) = (segments, evidence);
    }

    pub fn count_attributes(&self, users: usize) {
        self.beliefs.write().attribute_edits += users as u64;
    }

    /// Has the segments fitted again soon, as after an import.
    pub fn outdate_segments(&self) {
        self.beliefs.write().segments_at = 0;
    }

    /// Takes the store's first `users` for established ones, whose earlier likes are in the counts.
    pub fn presume_established(&self, users: usize) {
        self.beliefs.write().backers.presume(users);
    }

    /// Counts newly stored events, whose weights are still the store's.
    pub fn count_events(&self, events: &[(UserId, Step)], types: &EventTypes) {
        if events.is_empty() {
            return;
        }
        self.edit(|editing| {
            for (user, step) in events.iter().map(|&(user, step)| (user, types.weigh(step))) {
                editing.beliefs.stats[step.item.index()].count(&step, types);
                for item in step.is_like().then(|| editing.beliefs.backers.like(user, step.item)).into_iter().flatten()
                {
                    editing.beliefs.stats[item.index()].backers += 1;
                    editing.beliefs.judge(item);
                    editing.count_surge(item);
                    if item != step.item {
                        editing.priors().set_one(item);
                    }
                }
                editing.beliefs.events += 1;
                editing.priors().after_event(step.item, step.is_like());
            }
        });
    }

    /// Corrects the counts of likes by a recount of the store. `before` is what memory had at the moment that was
    /// recounted, so whatever has arrived since is kept.
    pub fn correct_likes(&self, before: &LikeCounts, recounted: &LikeCounts) {
        self.edit(|editing| {
            let Beliefs { stats, events, .. } = editing.beliefs;
            recounted.correct(before, stats, events);
            editing.beliefs.judge_all();
            editing.priors().start_pass();
        });
    }

    pub fn like_counts(&self) -> LikeCounts {
        let beliefs = self.read();
        LikeCounts::of(&beliefs.stats, beliefs.events)
    }

    /// Takes in the clicks on earlier slates. A click on an impression that was learned as a skip reverses that.
    pub fn count_conversions(&self, Activity { conversions, .. }: &Activity) {
        if conversions.is_empty() {
            return;
        }
        let Beliefs { stats, clicks, cursor, admission, .. } = &mut *self.beliefs.write();
        for click in conversions.iter().filter(|conversion| conversion.is_click()) {
            cursor.note_click(click.slate);
            // A slate that has not been counted yet will be counted with this click in it.
            if Some(click.slate) <= cursor.counted {
                stats[click.slot.item.index()].clicks += 1;
            }
            let was_learned = click.slot.outcome == Outcome::Skipped && Some(click.slate) <= cursor.closed;
            if was_learned && admission.admits_user(Some(click.served.user)) && admission.admits(&click.slot) {
                admission.spend(&click.slot, Outcome::Clicked);
                clicks.reverse_skip(&cursor::trial(&click.slot), &click.placement);
            }
        }
    }

    /// Counts the impressions of the next slates in the log, and the clicks that they already have.
    ///
    /// `likes_came_first` says that those clicks may have been counted as likes already, and so taken for organic.
    pub fn count_slates(&self, slates: &[(SlateId, Slate)], likes_came_first: bool) {
        self.edit(|editing| {
            for slot in slates.iter().flat_map(|(_, slate)| &slate.slots) {
                let (stats, is_clicked) =
                    (&mut editing.beliefs.stats[slot.item.index()], slot.outcome == Outcome::Clicked);
                stats.impressions += 1;
                stats.clicks += u64::from(is_clicked);
                editing.beliefs.clicks.wait(slot.item.0, 1);
                if is_clicked && likes_came_first {
                    editing.priors().set_one(slot.item);
                }
            }
            let counted = &mut editing.beliefs.cursor.counted;
            *counted = slates.last().map(|&(id, _)| id).max(*counted);
        });
    }

    /// Learns from the next slates in the log, which `closing`, a copy of the cursor, has closed.
    pub fn learn(&self, slates: &[(SlateId, Slate)], closing: &FeedbackCursor) {
        let Some(&(last, _)) = slates.last() else { return };
        // The cursor moves first, so that a click that another replica has just taken is seen to reverse a skip.
        {
            let cursor = &mut self.beliefs.write().cursor;
            (cursor.closed, cursor.gaps, cursor.displays) = (Some(last), closing.gaps, closing.displays.clone());
        }
        let longest = slates.iter().map(|(_, slate)| slate.slots.len()).fold(1, usize::max);
        for slates in slates.chunks(IMPRESSIONS_A_LOCK.div_ceil(longest)) {
            self.edit(|Editing { beliefs: Beliefs { clicks, admission, .. }, .. }| {
                for (_, slate) in slates {
                    admission.count(slate);
                    let is_admitted = slate.token.is_none() || admission.admits_user(slate.user);
                    for slot in &slate.slots {
                        clicks.wait(slot.item.0, -1);
                        if !is_open(slot) && is_admitted && admission.admits(slot) {
                            admission.spend(slot, slot.outcome);
                            clicks.learn(&cursor::trial(slot), &slate.placement);
                        }
                    }
                }
            });
        }
    }

    /// Takes an erased user's events and impressions out of the counts.
    pub fn erase(&self, Erasure { events, impressions, .. }: &Erasure, types: &EventTypes) {
        self.edit(|editing| {
            let Beliefs { stats, clicks, cursor, events: total, .. } = editing.beliefs;
            *total = total.saturating_sub(events.len());
            events.iter().for_each(|&step| stats[step.item.index()].uncount(&types.weigh(step), types));
            for impression in impressions.iter().filter(|impression| Some(impression.slate) <= cursor.counted) {
                let (stats, ItemId(item)) = (&mut stats[impression.item.index()], impression.item);
                stats.impressions = stats.impressions.saturating_sub(1);
                stats.clicks = stats.clicks.saturating_sub(impression.was_clicked.into());
                clicks.wait(item, -i32::from(Some(impression.slate) > cursor.closed));
            }
            for step in events {
                editing.beliefs.judge(step.item);
                editing.priors().set_one(step.item);
            }
        });
    }
}
