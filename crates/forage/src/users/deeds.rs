//! Reading one user's events for ranking.

use std::sync::Arc;

use forage_data::{ItemId, OddTime, Step, UserId, odd_time};
use forage_store::Stored;

use super::{User, UserCache, UserHistory};
use crate::api::Result;

#[derive(Default)]
pub(super) struct Deeds {
    /// Their weighted likes and explicit dislikes, oldest first.
    pub steps: Vec<Step>,
    /// The items of their other events, such as returns. These have been seen, and nothing more is known.
    pub neutral: Vec<ItemId>,
}

impl Deeds {
    pub fn into_user(self, id: UserId) -> Arc<User> {
        Arc::new(User::new(Some(id), UserHistory::new(&self.steps).having_seen(self.neutral)))
    }
}

impl UserCache {
    /// The store may be ahead of memory, and then an event whose item or type is not known yet is left out. The change
    /// that brings the item also invalidates the user.
    pub(super) fn read_deeds(&self, id: UserId) -> Result<Deeds> {
        self.storage.read(|store| Ok(store.events_of(id)?)).map(|events| self.deeds(&events))
    }

    pub(super) fn deeds(&self, events: &[(usize, Stored)]) -> Deeds {
        let (items, types, now, mut deeds) =
            (self.catalog.len(), self.catalog.types(), self.clock.now(), Deeds::default());
        deeds.steps.reserve(events.len());
        for (_, event) in events.iter().filter(|(_, event)| event.step.item.index() < items) {
            match types.contains(event.step.kind).then(|| types.weigh(event.step)) {
                Some(step) if step.is_like() || types.is_dislike(&event.step, event.value) => deeds.steps.push(step),
                Some(step) => deeds.neutral.push(step.item),
                None => {}
            }
        }
        self.set_junk_aside(&mut deeds);
        // Events that were stored with a date in the future happened at an unknown time, which is taken to be long ago.
        let dated = deeds.steps.partition_point(|step| odd_time(step.time, now) != Some(OddTime::Future));
        if let (1.., Some(&Step { time, .. })) = (dated, deeds.steps.first()) {
            deeds.steps[dated..].iter_mut().for_each(|step| step.time = time);
            deeds.steps.rotate_left(dated);
        }
        deeds
    }

    /// A page's URL sent as an item would otherwise be the latest thing that the model knows of its user.
    fn set_junk_aside(&self, Deeds { steps, neutral }: &mut Deeds) {
        let items = self.catalog.read();
        if steps.iter().any(|step| items.is_outside(step.item))
            && let Some(suspects) = items.suspects(&self.learner.read().proven)
        {
            neutral.extend(steps.extract_if(.., |step| suspects.contains(step.item)).map(|step| step.item));
        }
    }
}
