//! Taking in events, and tying them to the impressions that they answer.

use foldhash::{HashMap, HashSet};
use forage_data::{
    ATTRIBUTION_WINDOW, DEFAULT_KIND, Event, EventRules, ItemId, KindId, MINUTE, Millis, Outcome, Slate, Slot, Step,
    UserId,
};
use forage_store::{SlateId, Stored, Transaction, session_number};

use crate::books::Occasion;
use crate::effects::{Answer, Effects};
use crate::impressions::{is_open, now};
use crate::updates::Update;
use crate::{Engine, Error, Name, RecommendationId, Result, StoreError};

/// An event that names no recommendation answers the latest of this many of its user's slates that had its item.
const SEARCHED_SLATES: usize = 10;
/// The most impressions that are taken for one page of the application's own.
const LONGEST_UNASKED: usize = 1000;

/// One transaction in progress.
struct Batch<'a> {
    engine: &'a Engine,
    store: &'a Transaction<'a>,
    effects: Effects,
    /// The events that have yet to be handed to the store, which is quicker with many at once.
    waiting: Vec<Stored>,
    /// Each type's number and weight.
    kinds: HashMap<String, (KindId, f32)>,
    /// The latest run of impressions that answer no recommendation.
    unasked: Option<Slate>,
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
        let (now, events) = (now(), || batches.iter().copied().flatten());
        if self.is_shared() {
            // Whatever can be done beforehand keeps the other replicas waiting less.
            events().filter_map(|event| event.recommendation).try_for_each(|token| self.await_slate(token, now))?;
            let mut names = events().filter_map(|event| Name::new(&event.user, &event.session));
            names.try_for_each(|name| self.user_id(&name).map(drop))?;
        }
        self.commit(|batch| {
            let (chosen_min_rating, imported_min_rating) = (self.settings.min_rating, batch.store.min_rating()?);
            let rules = EventRules { chosen_min_rating, imported_min_rating, ..EventRules::default() };
            let known =
                batch.store.known_keys(&events().filter_map(|event| event.id.as_deref()).collect::<Vec<_>>())?;
            let mut taken: HashSet<&str> = known.iter().map(String::as_str).collect();
            let (mut keys, mut counts) = (Vec::new(), vec![0; batches.len()]);
            for (events, count) in batches.iter().zip(&mut counts) {
                for event in events.iter().filter(|event| event.id.as_ref().is_none_or(|key| taken.insert(key))) {
                    let user = batch.observe(event, event.time.unwrap_or(now), &rules)?;
                    keys.extend(event.id.as_deref().map(|key| (key, user)));
                    *count += 1;
                }
            }
            batch.store.add_keys(&keys)?;
            Ok(counts)
        })
    }

    /// Answers a whole recommendation at once: these items were clicked, in this order, and the others skipped.
    pub fn feedback(&self, id: RecommendationId, clicked: &[impl AsRef<str>]) -> Result<()> {
        self.await_slate(id.0, now())?;
        self.commit(|batch| {
            let unknown = || Error::invalid("recommendation", format!("{} is not in the log", id.0));
            let (slate_id, mut slate) = batch.store.find_slate(id.0)?.ok_or_else(unknown)?;
            let user = slate.user.ok_or_else(unknown)?;
            for name in clicked.iter().map(AsRef::as_ref) {
                let item = self.state.read().catalogue.find(name);
                let at = slate.slots.iter().position(|slot| Some(slot.item) == item);
                let at = at.ok_or_else(|| Error::invalid("item", format!("{name:?} was not recommended")))?;
                if slate.slots[at].outcome != Outcome::Clicked {
                    batch.add(user, Step { time: slate.time, ..Step::click(slate.slots[at].item) }, None);
                    batch.note_like(slate_id, &slate, at, 1.0);
                    slate.slots[at].outcome = Outcome::Clicked;
                }
            }
            slate.slots.iter_mut().filter(|slot| is_open(slot)).for_each(|slot| slot.outcome = Outcome::Skipped);
            batch.effects.answered.push(user);
            Ok(batch.store.update_slate(slate_id, &slate)?)
        })
    }

    fn commit<T>(&self, work: impl FnOnce(&mut Batch) -> Result<T>) -> Result<T> {
        let mut store = self.store.lock();
        // Events may answer these, and taking them along saves a wait for the disk.
        let mut slates = self.outbox.lock().take();
        let mut was_made = false;
        let committed = self.write(&mut store, |store| {
            let shown = self.add_slates(store, &mut slates)?;
            // This engine has forgotten what it cached of those already.
            let effects = Effects { shown: if store.is_shared() { shown } else { Vec::new() }, ..Effects::default() };
            let mut batch =
                Batch { engine: self, store, effects, waiting: Vec::new(), kinds: HashMap::default(), unasked: None };
            let result = work(&mut batch)?;
            batch.append()?;
            batch.effects.answered.dedup();
            was_made = true;
            Ok((result, Update::Observed(batch.effects)))
        });
        let result = committed.inspect_err(|error| {
            // The batch's own error is the one that its sender needs. After a failed commit they may be stored.
            if was_made {
                self.outbox.lock().lost += slates.len() as u64;
            } else if matches!(error, Error::Store(StoreError::Busy)) {
                self.outbox.lock().put_back(slates);
            } else {
                let _ = self.write_slates(&mut store, slates);
            }
        })?;
        if !store.is_shared() {
            self.settle_answered(&mut store)?;
        }
        Ok(result)
    }
}

impl Batch<'_> {
    /// Returns whose event it is.
    fn observe(&mut self, event: &Event, time: Millis, rules: &EventRules) -> Result<UserId> {
        let name = Name::new(&event.user, &event.session);
        let user = self.user(name.ok_or_else(|| Error::invalid("user", "or session must be given"))?)?;
        if let (Some(_), Some(session)) = (&event.user, &event.session) {
            self.merge(session, user)?;
        }
        let item = self.engine.state.read().catalogue.find(&event.item);
        let item = item.map_or_else(|| self.store.intern_item(&event.item), Ok)?;
        let kind_name = event.kind.to_ascii_lowercase();
        let meaning = rules.meaning(&kind_name);
        if let Some(outcome) = meaning.shown_as() {
            return self.report(event, time, user, item, outcome).map(|()| user);
        }
        self.close_unasked()?;

        let is_liked = event.liked && rules.is_like(meaning, event.value);
        let (kind, weight) = self.kind(kind_name)?;
        let session = session_number(event.session.as_deref());
        self.add(user, Step { item, session, time, weight: is_liked.into(), kind }, event.value);
        if let Some((id, slate, at)) = self.find_impression(event, time, user, item)? {
            let is_click = is_liked && weight > 0.0;
            if is_click {
                self.note_like(id, &slate, at, weight);
            }
            self.answer((id, slate, at), if is_click { Outcome::Clicked } else { Outcome::Skipped })?;
        }
        Ok(user)
    }

    fn add(&mut self, user: UserId, step: Step, value: Option<f32>) {
        self.waiting.push(Stored { user, step, value });
        self.effects.steps.push((user, step));
    }

    fn append(&mut self) -> Result<()> {
        self.close_unasked()?;
        Ok(self.store.append(&std::mem::take(&mut self.waiting))?)
    }

    fn note_like(&mut self, id: SlateId, slate: &Slate, at: usize, reward: f32) {
        let (occasion, placement) = (Occasion::of(slate), slate.placement.clone());
        self.effects.answers.push(Answer { slate: id, occasion, placement, slot: slate.slots[at], reward });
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

    fn kind(&mut self, name: String) -> Result<(KindId, f32)> {
        if let Some(&kind) = self.kinds.get(&name) {
            return Ok(kind);
        }
        let id = if name == DEFAULT_KIND { KindId(0) } else { self.store.intern_kind(&name)? };
        let kind = (id, self.engine.state.read().known.recipe.weight(&name));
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
        // An open slate from the future would hold up the learning from all that follow it.
        let shown_at = time.min(now());
        let continues = |slate: &Slate| {
            let has_room = slate.slots.len() < LONGEST_UNASKED && slate.slots.iter().all(|slot| slot.item != item);
            slate.user == Some(user) && slate.time.abs_diff(shown_at) < MINUTE as u64 && has_room
        };
        if !self.unasked.as_ref().is_none_or(continues) {
            self.close_unasked()?;
        }
        let is_meant = |(_, slate, at): &Impression| event.recommendation.is_some() || is_open(&slate.slots[*at]);
        if let Some(impression) = self.find_impression(event, time, user, item)?.filter(is_meant) {
            if outcome == Outcome::Displayed {
                self.effects.confirmed = self.effects.confirmed.max(Some(impression.1.time));
            }
            return self.answer(impression, outcome);
        }
        // The application showed it without asking us, which is evidence all the same.
        let slate = self.unasked.get_or_insert_with(|| Slate { user: Some(user), time: shown_at, ..Slate::default() });
        slate.slots.push(Slot { item, outcome, ..Slot::default() });
        Ok(())
    }

    /// Stores those as one slate. As a slate each, a page of them would hide its first from the search for an answer.
    fn close_unasked(&mut self) -> Result<()> {
        let Some(slate @ Slate { user: Some(user), .. }) = self.unasked.take() else { return Ok(()) };
        let token = Some(self.engine.outbox.lock().next_token());
        self.store.add_slates([&Slate { token, ..slate }])?;
        self.effects.shown.push(user);
        self.engine.people.shown.remove(&user);
        self.effects.answered.push(user);
        Ok(())
    }

    fn answer(&mut self, (id, mut slate, at): Impression, outcome: Outcome) -> Result<()> {
        let slot = &mut slate.slots[at];
        if !(is_open(slot) || outcome == Outcome::Clicked && slot.outcome == Outcome::Skipped) {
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
            |(_, slate): &(SlateId, Slate)| (-MINUTE..ATTRIBUTION_WINDOW).contains(&time.saturating_sub(slate.time));
        Ok(recent.into_iter().rev().filter(is_timely).find_map(locate))
    }
}

/// A slate, and the index in it of the item that an event answers.
type Impression = (SlateId, Slate, usize);
