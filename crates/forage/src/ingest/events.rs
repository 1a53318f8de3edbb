//! Storing live events.

use foldhash::HashSet;
use forage_data::{Event, EventRules, Millis, Outcome, Step, UserId};
use forage_store::session_number;

use super::attribution::Resolved;
use super::batch::{Batch, commit};
use crate::api::{Error, RecommendationId, Result, UserKey};
use crate::feedback::is_open;
use crate::replica::Replica;

/// Stores several callers' events in one transaction, and returns how many of each were not there already.
pub(crate) fn observe(replica: &Replica, batches: &[&[Event]]) -> Result<Vec<usize>> {
    let (now, events) = (replica.settings.clock.now(), || batches.iter().copied().flatten());
    if replica.storage.is_shared() {
        // Whatever is done before the transaction does not keep the other replicas waiting.
        let mut tokens = events().filter_map(|event| event.recommendation);
        tokens.try_for_each(|token| replica.impressions.await_slate(token, now))?;
        let mut keys = events().filter_map(|event| UserKey::of(&event.user, &event.session));
        keys.try_for_each(|key| replica.users.id(&key).map(drop))?;
    }
    commit(replica, |batch| {
        let (chosen_min_rating, imported_min_rating) = (replica.settings.min_rating, batch.tx.min_rating()?);
        let rules = EventRules { chosen_min_rating, imported_min_rating, ..EventRules::default() };
        let known = batch.tx.known_keys(&events().filter_map(|event| event.id.as_deref()).collect::<Vec<_>>())?;
        let mut taken: HashSet<&str> = known.iter().map(String::as_str).collect();
        let (mut ids, mut counts) = (Vec::new(), vec![0; batches.len()]);
        for (events, count) in batches.iter().zip(&mut counts) {
            for event in events.iter().filter(|event| event.id.as_ref().is_none_or(|id| taken.insert(id))) {
                let user = store_event(batch, event, event.time.unwrap_or(now), &rules)?;
                ids.extend(event.id.as_deref().map(|id| (id, user)));
                *count += 1;
            }
        }
        batch.tx.add_keys(&ids)?;
        Ok(counts)
    })
}

/// Returns whose event it is.
fn store_event(batch: &mut Batch, event: &Event, time: Millis, rules: &EventRules) -> Result<UserId> {
    let key = UserKey::of(&event.user, &event.session);
    let user = batch.user(key.ok_or_else(|| Error::invalid("user", "or session must be given"))?)?;
    if let (Some(_), Some(session)) = (&event.user, &event.session) {
        batch.log_in(session, user)?;
    }
    let resolved = Resolved { event, user, item: batch.item(&event.item)?, time };
    let type_name = event.kind.to_ascii_lowercase();
    let meaning = rules.meaning(&type_name);
    if let Some(outcome) = meaning.shown_as() {
        return batch.report(resolved, outcome).map(|()| user);
    }
    batch.end_unasked_slate()?;

    let is_liked = event.liked && rules.is_like(meaning, event.value);
    let (kind, session) = (batch.event_type(type_name)?, session_number(event.session.as_deref()));
    let step = Step { item: resolved.item, session, time, weight: is_liked.into(), kind: kind.id };
    batch.add_event(user, step, event.value);
    if let Some(impression) = batch.find_impression(resolved)? {
        let is_click = is_liked && kind.weight > 0.0;
        if is_click {
            batch.credit(impression.id, &impression.slate, impression.at, kind.weight);
        }
        batch.answer(impression, if is_click { Outcome::Clicked } else { Outcome::Skipped })?;
    }
    Ok(user)
}

/// Answers a whole recommendation at once: these items were clicked, in this order, and the others skipped.
pub(crate) fn feedback(replica: &Replica, RecommendationId(token): RecommendationId, clicked: &[&str]) -> Result<()> {
    replica.impressions.await_slate(token, replica.settings.clock.now())?;
    commit(replica, |batch| {
        let unknown = || Error::invalid("recommendation", format!("{token} is not in the log"));
        let (id, mut slate) = batch.tx.find_slate(token)?.ok_or_else(unknown)?;
        let user = slate.user.ok_or_else(unknown)?;
        for name in clicked {
            let item = replica.catalog.find(name);
            let at = slate.slots.iter().position(|slot| Some(slot.item) == item);
            let at = at.ok_or_else(|| Error::invalid("item", format!("{name:?} was not recommended")))?;
            if slate.slots[at].outcome != Outcome::Clicked {
                batch.add_event(user, Step { time: slate.time, ..Step::click(slate.slots[at].item) }, None);
                batch.credit(id, &slate, at, 1.0);
                slate.slots[at].outcome = Outcome::Clicked;
            }
        }
        slate.slots.iter_mut().filter(|slot| is_open(slot)).for_each(|slot| slot.outcome = Outcome::Skipped);
        batch.activity.answered.push(user);
        Ok(batch.tx.update_slate(id, &slate)?)
    })
}
