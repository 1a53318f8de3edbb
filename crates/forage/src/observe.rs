//! Taking in events, and tying them to the impressions that they answer.

use foldhash::HashMap;
use forage_data::{
    DEFAULT_KIND, Event, ItemId, KindId, Liking, Millis, Outcome, Slate, Slot, Step, UserId, liking, shown_as,
};
use forage_store::{SlateId, Store, Stored, session_number};

use crate::impressions::{is_open, now, trial};
use crate::{Engine, Error, Name, RecommendationId, Result};

/// An event that names no recommendation answers the latest of this many of its user's slates that had its item...
const SEARCHED_SLATES: usize = 10;
/// ...if that was shown at most this long before.
const ATTRIBUTION: Millis = 24 * 60 * 60 * 1000;
/// The lowest rating that is a like, where neither the settings nor an import say: four stars of five.
const MIN_RATING: f32 = 4.0;

/// What a committed batch changes in memory.
#[derive(Default)]
struct Effects {
    stored: Vec<Stored>,
    /// Names that were looked up in the store. A session that is not there, or is no longer, has `None`.
    names: HashMap<Name, Option<UserId>>,
    /// Each session that joined a user, that user, and the number of events that moved.
    merged: Vec<(String, UserId, UserId, usize)>,
    /// Users whose trials changed.
    answered: Vec<UserId>,
    /// The slots that became clicks, as they were before, with their slates and placements.
    clicks: Vec<(SlateId, Slot, String)>,
    confirmed: Option<Millis>,
}

/// One transaction in progress.
struct Batch<'a> {
    engine: &'a Engine,
    store: &'a mut Store,
    effects: Effects,
    /// How many of the stored events have been handed to the store, which is quicker with many at once.
    appended: usize,
    /// Each type's number, and whether it has any weight.
    kinds: HashMap<String, (KindId, bool)>,
}

impl Engine {
    /// Stores all of the events or none, and returns how many were not there already.
    ///
    /// Once it returns they are on disk and shape their users' next slates. One without a time happens now. The
    /// types `impression` (the item was displayed) and `skip` (it was passed over) join no history. An event with
    /// both a user and a session gives the user all that the session did anonymously.
    pub fn observe(&self, events: &[Event]) -> Result<usize> {
        Ok(self.observe_together(&[events])?[0])
    }

    /// Observes several callers' events with one wait for the disk, and returns the count of each.
    pub fn observe_together(&self, batches: &[&[Event]]) -> Result<Vec<usize>> {
        let now = now();
        self.commit(|batch| {
            let min_rating = self.settings.min_rating.or(batch.store.min_rating()?).unwrap_or(MIN_RATING);
            let count = |events: &&[Event]| {
                events
                    .iter()
                    .map(|event| batch.observe(event, event.time.unwrap_or(now), min_rating).map(usize::from))
                    .sum()
            };
            batches.iter().map(count).collect()
        })
    }

    /// Answers a whole recommendation at once: these items were clicked, in this order, and the others skipped.
    pub fn feedback(&self, id: RecommendationId, clicked: &[impl AsRef<str>]) -> Result<()> {
        self.commit(|Batch { store, effects, .. }| {
            let unknown = || Error::invalid("recommendation", format!("{} is not in the log", id.0));
            let (slate_id, mut slate) = store.find_slate(id.0)?.ok_or_else(unknown)?;
            let user = slate.user.ok_or_else(unknown)?;
            for name in clicked.iter().map(AsRef::as_ref) {
                let item = self.state.read().catalogue.find(name);
                let slot = slate.slots.iter_mut().find(|slot| Some(slot.item) == item);
                let slot = slot.ok_or_else(|| Error::invalid("item", format!("{name:?} was not recommended")))?;
                if slot.outcome != Outcome::Clicked {
                    let step = Step { time: slate.time, ..Step::click(slot.item) };
                    effects.stored.push(Stored { user, step, value: None });
                    effects.clicks.push((slate_id, *slot, slate.placement.clone()));
                    slot.outcome = Outcome::Clicked;
                }
            }
            slate.slots.iter_mut().filter(|slot| is_open(slot)).for_each(|slot| slot.outcome = Outcome::Skipped);
            effects.answered.push(user);
            Ok(store.update_slate(slate_id, &slate)?)
        })
    }

    /// Runs `write` in one transaction, and only if that commits lets the engine see its effects.
    fn commit<T>(&self, write: impl FnOnce(&mut Batch) -> Result<T>) -> Result<T> {
        let mut store = self.store.lock();
        // Events may answer these, and taking them along saves a wait for the disk.
        let mut slates = self.outbox.lock().take();
        let committed = store.transaction(|store| {
            let (effects, kinds) = Default::default();
            self.add_slates(store, &mut slates)?;
            let mut batch = Batch { engine: self, store, effects, appended: 0, kinds };
            let result = write(&mut batch)?;
            batch.append().map(|()| (result, batch.effects))
        });
        // The batch's own error is the one that its sender needs.
        let (result, effects) = committed.inspect_err(|_| drop(self.write_slates(&mut store, slates)))?;

        self.adopt_names(&store)?;
        let mut state = self.state.write();
        let known = &mut state.known;
        for (id, slot, placement) in &effects.clicks {
            known.ledger.note_click(*id);
            known.tallies[slot.item.index()].clicked += u64::from(Some(*id) <= known.ledger.counted);
            if slot.outcome == Outcome::Skipped && Some(*id) <= known.ledger.settled {
                known.clicks.reverse_skip(&trial(slot), placement);
            }
        }
        known.ledger.confirmed = known.ledger.confirmed.max(effects.confirmed);
        drop(state);
        // First, or the likes that answer these slates would be taken for unprompted ones.
        let counted = self.count_slates(&store);
        let mut state = self.state.write();
        effects.stored.iter().for_each(|stored| state.count(stored.step));
        drop(state);

        let mut unlearned = self.unlearned.lock();
        effects.stored.iter().for_each(|stored| unlearned.add(stored.user, 1));
        effects.merged.iter().for_each(|&(.., user, moved)| unlearned.add(user, moved));
        drop(unlearned);
        for (name, session, user, _) in effects.merged {
            self.people.forget_name(&Name::Session(name));
            for id in [session, user] {
                self.people.forget(id);
                self.people.shown.remove(&id);
            }
        }
        effects
            .names
            .into_iter()
            .for_each(|(name, id)| id.into_iter().for_each(|id| self.people.name(name.clone(), id)));
        effects.stored.iter().for_each(|stored| self.people.forget(stored.user));
        effects.answered.into_iter().for_each(|user| self.people.forget_answers(user));
        counted.and_then(|()| self.settle_answered(&mut store))?;
        Ok(result)
    }
}

impl Batch<'_> {
    /// Whether the event was new.
    fn observe(&mut self, event: &Event, time: Millis, min_rating: f32) -> Result<bool> {
        let name = Name::new(&event.user, &event.session);
        let user = self.user(name.ok_or_else(|| Error::invalid("user", "or session must be given"))?)?;
        if let Some(key) = &event.id
            && !self.store.claim_key(key, user)?
        {
            return Ok(false);
        }
        if let (Some(_), Some(session)) = (&event.user, &event.session) {
            self.merge(session, user)?;
        }
        let item = self.engine.state.read().catalogue.find(&event.item);
        let item = item.map_or_else(|| self.store.intern_item(&event.item), Ok)?;
        let kind_name = event.kind.to_ascii_lowercase();
        if let Some(outcome) = shown_as(&kind_name) {
            return self.report(event, time, user, item, outcome).map(|()| true);
        }

        let is_liked = match liking(&kind_name, event.value) {
            Liking::Rated => event.liked && event.value >= Some(min_rating),
            other => event.liked && other == Liking::Yes,
        };
        let (kind, has_weight) = self.kind(kind_name)?;
        let step =
            Step { item, session: session_number(event.session.as_deref()), time, weight: is_liked.into(), kind };
        self.effects.stored.push(Stored { user, step, value: event.value });
        if let Some(impression) = self.find_impression(event, time, user, item)? {
            self.answer(impression, if is_liked && has_weight { Outcome::Clicked } else { Outcome::Skipped })?;
        }
        Ok(true)
    }

    fn append(&mut self) -> Result<()> {
        let first = std::mem::replace(&mut self.appended, self.effects.stored.len());
        Ok(self.store.append(&self.effects.stored[first..])?)
    }

    /// `Some(None)` if the name is known not to be in the store.
    fn recall(&self, name: &Name) -> Option<Option<UserId>> {
        self.effects.names.get(name).copied().or_else(|| self.engine.people.id(name).map(Some))
    }

    fn user(&mut self, name: Name) -> Result<UserId> {
        if let Some(Some(id)) = self.recall(&name) {
            return Ok(id);
        }
        let id = name.intern(self.store)?;
        self.effects.names.insert(name, Some(id));
        Ok(id)
    }

    fn kind(&mut self, name: String) -> Result<(KindId, bool)> {
        if let Some(&kind) = self.kinds.get(&name) {
            return Ok(kind);
        }
        let id = if name == DEFAULT_KIND { KindId(0) } else { self.store.intern_kind(&name)? };
        let kind = (id, self.engine.state.read().known.recipe.weight(&name) > 0.0);
        self.kinds.insert(name, kind);
        Ok(kind)
    }

    fn merge(&mut self, session: &str, user: UserId) -> Result<()> {
        let name = Name::Session(session.to_owned());
        if let Some(id) = self.recall(&name).map_or_else(|| name.find(self.store), Ok)? {
            self.append()?;
            let moved = self.store.merge_session(id, user)?;
            self.engine.people.shown.remove(&user);
            self.effects.merged.push((session.to_owned(), id, user, moved));
        }
        self.effects.names.insert(name, None);
        Ok(())
    }

    /// Takes the application's word that an item was displayed or skipped.
    fn report(&mut self, event: &Event, time: Millis, user: UserId, item: ItemId, outcome: Outcome) -> Result<()> {
        let is_meant = |(_, slate, at): &Impression| event.recommendation.is_some() || is_open(&slate.slots[*at]);
        if let Some(impression) = self.find_impression(event, time, user, item)?.filter(is_meant) {
            if outcome == Outcome::Displayed {
                self.effects.confirmed = self.effects.confirmed.max(Some(impression.1.time));
            }
            return self.answer(impression, outcome);
        }
        // The application showed it without asking us, which is evidence all the same.
        let slots = vec![Slot { item, position: 0, outcome, propensity: None, signals: Default::default() }];
        let token = Some(self.engine.outbox.lock().next_token());
        self.store.add_slate(&Slate { user: Some(user), time, placement: String::new(), slots, token, after: None })?;
        self.engine.people.shown.remove(&user);
        self.effects.answered.push(user);
        Ok(())
    }

    fn answer(&mut self, (id, mut slate, at): Impression, outcome: Outcome) -> Result<()> {
        let slot = &mut slate.slots[at];
        if outcome == Outcome::Clicked && slot.outcome != Outcome::Clicked {
            self.effects.clicks.push((id, *slot, slate.placement.clone()));
        } else if !is_open(slot) {
            return Ok(());
        }
        slot.outcome = outcome;
        self.effects.answered.extend(slate.user);
        Ok(self.store.update_slate(id, &slate)?)
    }

    fn find_impression(&self, event: &Event, time: Millis, user: UserId, item: ItemId) -> Result<Option<Impression>> {
        let locate = |(id, slate): (SlateId, Slate)| {
            slate.slots.iter().position(|slot| slot.item == item).map(|at| (id, slate, at))
        };
        if let Some(token) = event.recommendation {
            return Ok(self.store.find_slate(token)?.and_then(locate));
        }
        let shown = self.engine.people.shown.get(&user);
        if shown.as_ref().is_some_and(|items| !items.contains(&item)) {
            return Ok(None);
        }
        let recent = self.store.slates_of(user, SEARCHED_SLATES)?;
        if shown.is_none() {
            let slots = recent.iter().flat_map(|(_, slate)| &slate.slots);
            self.engine.people.shown.insert(user, slots.map(|slot| slot.item).collect());
        }
        // Clocks differ, so an answer may seem to come a little before its slate.
        let is_timely =
            |(_, slate): &(SlateId, Slate)| (-60_000..ATTRIBUTION).contains(&time.saturating_sub(slate.time));
        Ok(recent.into_iter().rev().filter(is_timely).find_map(locate))
    }
}

/// A slate, and the index in it of the item that an event answers.
type Impression = (SlateId, Slate, usize);
