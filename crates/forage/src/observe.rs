//! Taking in events, and tying them to the impressions that they answer.

use forage_data::{Event, ItemId, Millis, Outcome, Slate, Slot, UserId};
use forage_store::{SlateId, Store, Stored};

use crate::impressions::{is_open, now, trial};
use crate::people::Name;
use crate::{Engine, Error, RecommendationId, Result};

/// An event that names no recommendation answers the latest of this many of its user's slates that had its item...
const SEARCHED_SLATES: usize = 10;
/// ...if that was shown at most this long before.
const ATTRIBUTION: Millis = 24 * 60 * 60 * 1000;

/// What a committed batch changes in memory.
#[derive(Default)]
struct Effects {
    stored: Vec<Stored>,
    /// Users whose trials changed.
    answered: Vec<UserId>,
    /// The slots that became clicks, as they were before, with their slates and placements.
    clicks: Vec<(SlateId, Slot, String)>,
    confirmed: Option<Millis>,
}

impl Engine {
    /// Stores all of the events or none, and returns how many were not there already.
    ///
    /// Once it returns they are on disk and shape their users' next slates. One without a time happens now. The
    /// types `impression` (the item was displayed) and `skip` (it was passed over) join no history.
    pub fn observe(&self, events: &[Event]) -> Result<usize> {
        let now = now();
        self.commit(|store, effects| {
            let mut new = 0;
            for event in events {
                new += usize::from(self.observe_one(
                    store,
                    &Event { time: event.time.or(Some(now)), ..event.clone() },
                    effects,
                )?);
            }
            Ok(new)
        })
    }

    /// Answers a whole recommendation at once: these items were clicked, in this order, and the others skipped.
    pub fn feedback(&self, id: RecommendationId, clicked: &[impl AsRef<str>]) -> Result<()> {
        self.commit(|store, effects| {
            let unknown = || Error::invalid("recommendation", format!("{} is not in the log", id.0));
            let (slate_id, mut slate) = store.find_slate(id.0)?.ok_or_else(unknown)?;
            let user = slate.user.ok_or_else(unknown)?;
            for name in clicked.iter().map(AsRef::as_ref) {
                let item = self.state.read().catalogue.find(name);
                let slot = slate.slots.iter_mut().find(|slot| Some(slot.item) == item);
                let slot = slot.ok_or_else(|| Error::invalid("item", format!("{name:?} was not recommended")))?;
                if slot.outcome != Outcome::Clicked {
                    effects.stored.push(store.append_click(user, slot.item, slate.time)?);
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
    fn commit<T>(&self, write: impl FnOnce(&mut Store, &mut Effects) -> Result<T>) -> Result<T> {
        let mut store = self.store.lock();
        self.flush_impressions(&mut store)?;
        let mut effects = Effects::default();
        let result = store.transaction(|store| write(store, &mut effects))?;

        self.adopt_names(&store)?;
        let mut state = self.state.write();
        let known = &mut state.known;
        for (id, slot, placement) in effects.clicks.iter().filter(|(id, ..)| Some(*id) <= known.ledger.counted) {
            known.tallies[slot.item.index()].clicked += 1;
            if slot.outcome == Outcome::Skipped && Some(*id) <= known.ledger.settled {
                known.clicks.reverse_skip(&trial(slot), placement);
            }
        }
        known.ledger.confirmed = known.ledger.confirmed.max(effects.confirmed);
        effects.stored.iter().for_each(|stored| state.count(stored.step));
        drop(state);

        let authors = effects.stored.iter().map(|stored| stored.user);
        self.unlearned.lock().add(authors.clone());
        authors.chain(effects.answered).for_each(|user| self.people.forget(user));
        self.flush_impressions(&mut store)?;
        self.settle_slates(&mut store, Millis::MIN)?;
        Ok(result)
    }

    /// Whether the event was new.
    fn observe_one(&self, store: &mut Store, event: &Event, effects: &mut Effects) -> Result<bool> {
        let name = Name::new(&event.user, &event.session);
        let name = name.ok_or_else(|| Error::invalid("user", "or session must be given"))?;
        let time = event.time.unwrap_or_default();
        let report = [("impression", Outcome::Displayed), ("skip", Outcome::Skipped)]
            .into_iter()
            .find_map(|(kind, outcome)| event.kind.eq_ignore_ascii_case(kind).then_some(outcome));
        let (user, item, outcome) = if let Some(outcome) = report {
            (name.intern(store)?, store.intern_item(&event.item)?, outcome)
        } else {
            let Some(Some(stored)) = store.append(std::slice::from_ref(event))?.pop() else { return Ok(false) };
            effects.stored.push(stored);
            let is_like = event.liked && self.state.read().known.recipe.weight(&event.kind) > 0.0;
            (stored.user, stored.step.item, if is_like { Outcome::Clicked } else { Outcome::Skipped })
        };

        if let Some((id, mut slate, at)) = find_impression(store, event, user, item, report.is_some())? {
            let slot = &mut slate.slots[at];
            if outcome == Outcome::Displayed {
                effects.confirmed = effects.confirmed.max(Some(slate.time));
            }
            if outcome == Outcome::Clicked && slot.outcome != Outcome::Clicked {
                effects.clicks.push((id, *slot, slate.placement.clone()));
            } else if !is_open(slot) {
                return Ok(report.is_none());
            }
            slot.outcome = outcome;
            effects.answered.extend(slate.user);
            store.update_slate(id, &slate)?;
        } else if report.is_some() {
            // The application showed it without asking us, which is evidence all the same.
            let slots = vec![Slot { item, position: 0, outcome, propensity: None, signals: Default::default() }];
            store.add_slate(&Slate { user: Some(user), time, placement: String::new(), slots, token: None })?;
            effects.answered.push(user);
        }
        Ok(true)
    }
}

/// The slate that an event answers, and the index of its item there.
fn find_impression(
    store: &Store,
    event: &Event,
    user: UserId,
    item: ItemId,
    must_be_open: bool,
) -> Result<Option<(SlateId, Slate, usize)>> {
    let locate =
        |(id, slate): (SlateId, Slate)| slate.slots.iter().position(|slot| slot.item == item).map(|at| (id, slate, at));
    if let Some(token) = event.recommendation {
        return Ok(store.find_slate(token)?.and_then(locate));
    }
    // Clocks differ, so an answer may seem to come a little before its slate.
    let window = -60_000..ATTRIBUTION;
    let recent = store.slates_of(user, SEARCHED_SLATES)?.into_iter().rev();
    let mut timely =
        recent.filter(|(_, slate)| window.contains(&event.time.unwrap_or_default().saturating_sub(slate.time)));
    Ok(timely.find_map(locate).filter(|(_, slate, at)| !must_be_open || is_open(&slate.slots[*at])))
}
