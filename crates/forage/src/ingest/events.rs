//! Storing live events.

use foldhash::HashSet;
use forage_data::{Event, EventRules, MINUTE, Meaning, Millis, OddTime, Outcome, Step, UserId, odd_time};
use forage_store::{EventKey, Owner, Store, session_number};

use super::attribution::{Found, Resolved, outside_arm};
use super::batch::{Batch, commit};
use crate::analytics::Taken;
use crate::api::{Error, EventBatch, Receipt, RecommendationId, Result, UserKey, WarningKind};
use crate::feedback::is_open;
use crate::replica::Replica;

/// Stores several callers' events in one transaction, and returns each one's receipt.
pub(crate) fn observe(replica: &Replica, batches: &[&EventBatch]) -> Result<Vec<Receipt>> {
    let now = replica.settings.clock.now();
    let events = || batches.iter().flat_map(|batch| &batch.events).map(|(_, event)| event);
    if replica.storage.is_shared() {
        // Whatever is done before the transaction does not keep the other replicas waiting.
        let mut tokens =
            events().filter_map(|event| event.recommendation.filter(|_| outside_arm(replica, event).is_none()));
        tokens.try_for_each(|token| replica.impressions.await_slate(token, now))?;
    }
    let mut intake = Vec::new();
    let receipts = commit(replica, |batch| {
        let mut rules = batch.tx.event_rules()?;
        rules.chosen_min_rating = replica.settings.min_rating.or(rules.chosen_min_rating);
        let all = Vec::from_iter(events());
        let known = batch.tx.known_keys(&all.iter().filter_map(|event| event.id.as_deref()).collect::<Vec<_>>())?;
        let mut taken: HashSet<&str> = known.iter().map(String::as_str).collect();
        let erased = predate_deletion(batch.tx, &all)?;
        let are_new = Vec::from_iter(
            all.iter()
                .zip(erased)
                .map(|(event, is_erased)| !is_erased && event.id.as_ref().is_none_or(|id| taken.insert(id))),
        );
        let new = all.iter().zip(&are_new).filter_map(|(event, is_new)| is_new.then_some(*event));
        batch.look_up(&Vec::from_iter(new.filter(|event| rules.meaning(&event.kind) != Meaning::Nothing)))?;

        let (mut ids, mut receipts) = (Vec::new(), Vec::from_iter(batches.iter().map(|sent| sent.receipt.clone())));
        let mut are_new = are_new.into_iter();
        for (sent, receipt) in batches.iter().zip(&mut receipts) {
            for (index, event) in &sent.events {
                if are_new.next() == Some(false) {
                    receipt.duplicates += 1;
                    continue;
                }
                let (meaning, conversions) = (rules.meaning(&event.kind), batch.activity.conversions.len());
                let stored = Arrival { event, meaning, index: *index, now, receipt }.store(batch, &rules)?;
                intake.push(Taken { event, meaning, is_matched: batch.activity.conversions.len() > conversions });
                if let Some((user, step)) = stored {
                    ids.extend(event.id.as_deref().map(|id| EventKey { id, user, step }));
                    receipt.stored += 1;
                }
            }
        }
        batch.tx.add_keys(&ids)?;
        Ok(receipts)
    })?;
    replica.metrics.count_intake(&intake, receipts.iter().flat_map(|receipt| &receipt.warnings));
    Ok(receipts)
}

/// Whether each event is dated before its user was deleted. It is then a retry, and must not bring them back.
fn predate_deletion(store: &Store, events: &[&Event]) -> Result<Vec<bool>> {
    let dated = || events.iter().filter(|event| event.time.is_some());
    let owners =
        Vec::from_iter(dated().filter_map(|event| Owner::new(event.user.as_deref(), event.session.as_deref())));
    let mut deletions = store.erasure_times(&owners)?.into_iter();
    Ok(events.iter().map(|event| event.time.is_some() && event.time <= deletions.next().flatten()).collect())
}

/// One new event, and the receipt that hears what is odd about it.
struct Arrival<'a> {
    event: &'a Event,
    meaning: Meaning,
    index: usize,
    now: Millis,
    receipt: &'a mut Receipt,
}

impl Arrival<'_> {
    fn warn(&mut self, kind: WarningKind, detail: impl FnOnce() -> String) {
        self.receipt.warn(kind, self.index, detail);
    }

    /// Returns whose event it is and its step in their history, unless it means nothing and so was not stored.
    fn store(mut self, batch: &mut Batch, rules: &EventRules) -> Result<Option<(UserId, Option<Step>)>> {
        let event @ Event { kind: type_name, .. } = self.event;
        let meaning = self.meaning;
        let key = UserKey::of(&event.user, &event.session).expect("a batch has no event without an owner");
        // A `login` or `identify` event means nothing about its item, but it does join the session to the user.
        if let (Some(_), Some(session)) = (&event.user, &event.session) {
            let user = batch.user(key.clone())?;
            batch.log_in(session, user)?;
        }
        // A page view says nothing about an item either, but its context does about its user.
        if !event.context.is_empty() {
            batch.set_context(key.clone(), &event.context)?;
        }
        if meaning == Meaning::Nothing {
            self.warn(WarningKind::IgnoredType, || format!("the type {type_name:?} says nothing about an item"));
            return Ok(None);
        }
        if !rules.is_known(type_name) {
            self.warn(WarningKind::NewType, || format!("the type {type_name:?} is new, and was taken as: {meaning}"));
        }
        let (user, item) = (batch.user(key)?, batch.item(&event.item)?);
        if batch.replica.catalog.read().is_outside(item) {
            self.warn(WarningKind::UnknownItem, || format!("the item {:?} is not in the catalogue", event.item));
        }
        let resolved = Resolved { event, user, item, time: self.time() };
        if let Some(outcome) = meaning.shown_as() {
            let refusal = batch.report(resolved, outcome)?;
            refusal.inspect(|why| self.warn_of_slate(why));
            return Ok(Some((user, None)));
        }
        batch.end_external_slate()?;

        let is_liked = event.liked && rules.is_like(meaning, event.value);
        let (kind, session) = (batch.event_type(type_name, rules)?, session_number(event.session.as_deref()));
        let step = Step { item, session, time: resolved.time, weight: is_liked.into(), kind: kind.id };
        batch.add_event(user, step, event.value, event.amount);
        let found = batch.find_impression(resolved)?;
        if matches!(meaning, Meaning::Purchase | Meaning::Undo)
            && let Some(sale) = rules.sale(type_name, event.value, event.amount)
        {
            batch.count_sale(resolved, step, sale, &found)?;
        }
        match found {
            Found::Impression(impression) if is_liked && kind.weight > 0.0 => {
                batch.credit(impression.id, &impression.slate, impression.at, kind.weight)?;
                batch.answer(impression, Outcome::Clicked)?;
            }
            Found::Impression(impression) if rules.is_explicit_dislike(type_name, event.value, is_liked) => {
                batch.answer(impression, Outcome::Skipped)?;
            }
            // A return, or a type that counts for nothing, is no answer to a slate.
            Found::Impression(_) | Found::Nothing => {}
            Found::Refused(why) => self.warn_of_slate(why),
        }
        Ok(Some((user, Some(step))))
    }

    fn warn_of_slate(&mut self, why: &str) {
        let token = self.event.recommendation.unwrap_or_default();
        self.warn(WarningKind::UnknownSlate, || format!("the recommendation {token} {why}, so it got no credit"));
    }

    /// When it happened. An event from the future would stay its user's latest, whatever they did later.
    fn time(&mut self) -> Millis {
        let (given, now) = (self.event.time.unwrap_or(self.now), self.now);
        if let Some(odd) = odd_time(given, now).filter(|_| self.event.time.is_some()) {
            self.warn(WarningKind::OddTime, || match odd {
                OddTime::Future => "its time is more than a day ahead, so it was stored as now".into(),
                OddTime::Near1970 => "its time is before 1973: send seconds or milliseconds since 1970".into(),
            });
        }
        // A clock that is a little ahead keeps the order of its own events.
        if given > now + MINUTE { now } else { given }
    }
}

/// Answers a whole recommendation at once: these items were clicked, in this order, and the others skipped.
pub(crate) fn feedback(replica: &Replica, RecommendationId(token): RecommendationId, clicked: &[&str]) -> Result<()> {
    let now = replica.settings.clock.now();
    replica.impressions.await_slate(token, now)?;
    let clicks = commit(replica, |batch| {
        let unknown = || Error::invalid("recommendation", format!("{token} is not in the log"));
        let (id, mut slate) = batch.tx.find_slate(token)?.ok_or_else(unknown)?;
        let user = slate.user.ok_or_else(unknown)?;
        let (mut clicks, owner) = (Vec::new(), batch.tx.identity(user)?.filter(|(_, is_session)| !is_session));
        for name in clicked {
            let item = replica.catalog.find(name);
            let at = slate.slots.iter().position(|slot| Some(slot.item) == item);
            let at = at.ok_or_else(|| Error::invalid("item", format!("{name:?} was not recommended")))?;
            if slate.slots[at].outcome != Outcome::Clicked {
                batch.add_event(user, Step { time: slate.time, ..Step::click(slate.slots[at].item) }, None, None);
                batch.credit(id, &slate, at, 1.0)?;
                slate.slots[at].outcome = Outcome::Clicked;
                clicks.push(Event {
                    user: owner.clone().map(|(name, _)| name),
                    item: name.to_string(),
                    ..Event::default()
                });
            }
        }
        slate.slots.iter_mut().filter(|slot| is_open(slot)).for_each(|slot| slot.outcome = Outcome::Skipped);
        batch.activity.answered.push(user);
        Ok(batch.tx.update_slate(id, &slate).map(|()| clicks)?)
    })?;
    let meaning = replica.catalog.types().rules().meaning("click");
    let taken = |event| Taken { event, meaning, is_matched: true };
    replica.metrics.count_intake(&Vec::from_iter(clicks.iter().map(taken)), [].iter());
    // Slates are learned from in order, so one that is never answered must time out even with no schedule to see to it.
    if replica.has_background() { Ok(()) } else { replica.close_expired_slates(now, None) }
}
