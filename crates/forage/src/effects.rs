//! What stored events and slates change in memory.

use foldhash::HashMap;
use forage_data::{Outcome, Slot, Step, UserId};
use forage_store::{SlateId, Store};
use serde::{Deserialize, Serialize};

use crate::books::Occasion;
use crate::impressions::trial;
use crate::{Engine, Millis, Name, Result};

/// A like that answers an impression.
#[derive(Serialize, Deserialize)]
pub(crate) struct Answer {
    pub slate: SlateId,
    pub occasion: Occasion,
    pub placement: String,
    /// As it was before.
    pub slot: Slot,
    /// The weight of the event's type.
    pub reward: f32,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Effects {
    pub steps: Vec<(UserId, Step)>,
    /// Names that were looked up in the store. A session that is not there, or is no longer, has `None`.
    #[serde(skip)]
    pub names: HashMap<Name, Option<UserId>>,
    /// Each session that joined a user, that user, and the number of events that moved.
    pub merged: Vec<(String, UserId, UserId, usize)>,
    /// Users who have new slates.
    pub shown: Vec<UserId>,
    /// Users whose trials changed.
    pub answered: Vec<UserId>,
    pub answers: Vec<Answer>,
    pub confirmed: Option<Millis>,
}

impl Engine {
    pub(crate) fn apply_effects(&self, store: &Store, effects: Effects) -> Result<()> {
        let is_new = {
            let state = self.state.read();
            let steps = effects.steps.iter().map(|(_, step)| step);
            !state.knows(steps)
                || effects.answers.iter().any(|answer| answer.slot.item.index() >= state.catalogue.len())
        };
        if is_new {
            self.adopt_names(store)?;
        }
        let mut state = self.state.write();
        let known = &mut state.known;
        for Answer { slate, occasion, placement, slot, reward } in &effects.answers {
            known.books.reward(occasion, *reward);
            if slot.outcome == Outcome::Clicked {
                continue;
            }
            known.ledger.note_click(*slate);
            // Otherwise it is counted with its slate.
            if Some(*slate) <= known.ledger.counted {
                known.books.click(occasion, slot, &mut known.tallies[slot.item.index()]);
            }
            if slot.outcome == Outcome::Skipped && Some(*slate) <= known.ledger.settled {
                known.clicks.reverse_skip(&trial(slot), placement);
            }
        }
        known.ledger.confirmed = known.ledger.confirmed.max(effects.confirmed);
        drop(state);
        // First, or the likes that answer these slates would for a moment be taken for unprompted ones. A replica
        // cannot, since the store may be ahead of this update.
        let counted = if store.is_shared() { Ok(()) } else { self.count_slates(store) };
        let mut state = self.state.write();
        effects.steps.iter().for_each(|&(_, step)| state.count(step));
        drop(state);

        let mut unlearned = self.unlearned.lock();
        effects.steps.iter().for_each(|&(user, _)| unlearned.add(user, 1));
        effects.merged.iter().for_each(|&(.., user, moved)| unlearned.add(user, moved));
        drop(unlearned);
        for (name, session, user, _) in effects.merged {
            self.people.forget_name(&Name::Session(name));
            for id in [session, user] {
                self.people.forget(id);
                self.people.shown.remove(&id);
            }
        }
        for (name, id) in effects.names {
            id.into_iter().for_each(|id| self.people.name(name.clone(), id));
        }
        effects.shown.iter().for_each(|user| drop(self.people.shown.remove(user)));
        effects.steps.iter().for_each(|&(user, _)| self.people.forget(user));
        effects.answered.into_iter().for_each(|user| self.people.forget_answers(user));
        counted
    }
}
