//! A new engine that lives through the log, and so knows at each request only what had happened by then.
//!
//! The engine in service would not do. It has learned from the very clicks that it would be judged on.

use foldhash::HashMap;
use forage::{Engine, Event, Friendship, Millis, Recipe, Request, Settings, Store};
use forage_data::{ItemId, Outcome, Slate, Slot, Step, UserId};

use super::{Options, Result};

/// It is fine-tuned whenever it has seen this many more slates, or a tenth more.
const TUNE_EVERY: usize = 200;
const EVENTS_A_BATCH: usize = 10_000;

pub(super) struct Replay {
    engine: Engine,
    items: Vec<String>,
    ids: HashMap<String, ItemId>,
    kinds: Vec<String>,
    /// The events that are still to come, latest first.
    future: Vec<(UserId, Step)>,
    slates: usize,
    tuned_at: usize,
}

impl Replay {
    /// Only a log's last slates are replayed. The events before them are trained on.
    pub const MOST_SLATES: usize = 50_000;

    /// An engine as of the time `start`.
    pub fn new(store: &Store, &Options { policy, explore, seed, .. }: &Options, start: Millis) -> Result<Self> {
        let engine = Engine::in_memory(Settings { policy, explore, seed, ..Settings::default() })?;
        engine.set_recipe(Recipe::default().after(forage::stored_recipe(store)?))?;
        let items = store.items_from(ItemId(0))?;
        engine.put_items(&items)?;
        let mut future = Vec::new();
        for (user, history) in (0..).map(UserId).zip(store.sequences()?.iter()) {
            // Without times there is no telling which events answered which slates.
            future.extend(history.iter().filter(|_| start != 0).map(|&step| (user, step)));
            let edge = |(friend, weight): (UserId, _)| Friendship { user: name(user), friend: name(friend), weight };
            let friends: Vec<_> = store.friends_of(user, usize::MAX)?.into_iter().map(edge).collect();
            if !friends.is_empty() {
                engine.put_friends(&friends)?;
            }
        }
        future.sort_by_key(|(_, step)| step.time);
        future.reverse();
        let items: Vec<String> = items.into_iter().map(|item| item.id).collect();
        let ids = items.iter().cloned().zip((0..).map(ItemId)).collect();
        let mut replay = Self { engine, items, ids, kinds: store.kinds()?, future, slates: 0, tuned_at: 0 };
        replay.advance(start)?;
        replay.engine.train(&mut forage::silently)?;
        Ok(replay)
    }

    /// Observes the events before `time`.
    fn advance(&mut self, time: Millis) -> Result<()> {
        let mut past = self.future.split_off(self.future.partition_point(|(_, step)| step.time >= time));
        past.reverse();
        for steps in past.chunks(EVENTS_A_BATCH) {
            let event = |&(user, step): &(UserId, Step)| Event {
                liked: step.is_like(),
                // A rating was judged when it was stored.
                value: Some(f32::MAX),
                ..self.event(name(user), step.item, &self.kinds[step.kind.index()], step.time)
            };
            self.engine.observe(&steps.iter().map(event).collect::<Vec<_>>())?;
        }
        Ok(())
    }

    fn event(&self, user: String, item: ItemId, kind: &str, time: Millis) -> Event {
        let item = self.items[item.index()].clone();
        Event { user: Some(user), item, kind: kind.to_owned(), time: Some(time), ..Event::default() }
    }

    /// What it would show for the slate's request. Then it is told what came of the slate that was shown.
    pub fn choose(&mut self, index: usize, slate: &Slate, candidates: Option<&[ItemId]>) -> Result<Vec<ItemId>> {
        self.advance(slate.time)?;
        self.slates += 1;
        if self.slates - self.tuned_at >= TUNE_EVERY.max(self.tuned_at / 10) {
            self.tuned_at = self.slates;
            self.engine.settle(slate.time)?;
            self.engine.learn()?;
        }
        let user = slate.user.map_or_else(|| format!("stranger {index}"), name);
        let chosen = self.engine.recommend(&Request {
            user: Some(user.clone()),
            n: slate.slots.iter().map(|slot| usize::from(slot.position) + 1).max().unwrap_or(0),
            candidates: candidates.map(|items| items.iter().map(|item| self.items[item.index()].clone()).collect()),
            placement: slate.placement.clone(),
            track: false,
            ..Request::default()
        })?;

        let has_no_events = slate.user.is_none() || slate.time == 0;
        let answers = |slot: &Slot| {
            let kinds: &[&str] = match slot.outcome {
                Outcome::Clicked if has_no_events => &["impression", "click"],
                Outcome::Clicked => &["impression"],
                _ => &["skip"],
            };
            kinds.iter().map(|kind| self.event(user.clone(), slot.item, kind, slate.time)).collect::<Vec<_>>()
        };
        self.engine.observe(&slate.slots.iter().flat_map(answers).collect::<Vec<_>>())?;
        Ok(chosen.items.iter().map(|item| self.ids[&item.item]).collect())
    }
}

fn name(user: UserId) -> String {
    user.0.to_string()
}
