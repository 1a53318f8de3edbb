//! The engine that serves, as a player.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use forage::{
    Clock, Engine, Event, Fields, Friendship, Item, Millis, Policy, Recipe, RecommendationId, Request, Settings, Trust,
};

use super::options::heed;
use super::seat::START;
use super::{Error, Options, Past, PastEvent, Player, Result, Visit, WorldName};

/// Events are observed this many at a time, so that their text ids are never all in memory.
const EVENTS_A_BATCH: usize = 10_000;

/// An in-memory engine whose ids are the world's numbers, as text.
pub(super) struct EnginePlayer {
    engine: Engine,
    is_trained: bool,
    is_lockstep: bool,
    /// Whether the world lets a user click an item again at once.
    repeats: bool,
    /// Whether the schedule has a training that waits for events to be judged on.
    is_training: bool,
    /// The last slate, and its user.
    last_slate: Option<(RecommendationId, Option<String>)>,
    predictions: Vec<f32>,
    interrupt: Arc<AtomicBool>,
}

impl EnginePlayer {
    pub fn new(past: &Past, options: &Options, seed: u64) -> Result<Self> {
        let clock = Clock::simulated(past.events.iter().map(|event| event.time).max().unwrap_or(START));
        let mut settings = Settings { seed, clock, ..options.settings.clone() };
        if options.world == WorldName::Calendar {
            // Its months would hold hundreds of timed trainings. Those that the log's growth calls for still run.
            settings.retrain_every = Millis::MAX;
        }
        let engine = Engine::in_memory(settings)?;
        engine.set_recipe(Recipe { repeats: Some(past.repeats), ..options.recipe.clone() })?;
        let mut player = Self {
            engine,
            is_trained: past.pretrain,
            is_lockstep: options.world.is_lockstep(),
            repeats: past.repeats,
            is_training: false,
            last_slate: None,
            predictions: Vec::new(),
            interrupt: options.interrupt.clone(),
        };
        player.add_items(0, &past.items)?;
        player.observe(&past.events)?;
        let edge = |&(user, friend, weight): &(u32, u32, Option<f32>)| Friendship {
            user: user.to_string(),
            friend: friend.to_string(),
            weight,
        };
        player.engine.put_friends(&past.friends.iter().map(edge).collect::<Vec<_>>())?;
        if past.pretrain {
            player
                .engine
                .train(&mut |_| heed(&options.interrupt).map_or(ControlFlow::Break(()), ControlFlow::Continue))?;
        }
        Ok(player)
    }

    pub fn settings(&self) -> &Settings {
        self.engine.settings()
    }

    /// A copy that serves by other settings, so that training is paid for once and not once a policy.
    pub fn fork(&self, settings: Settings) -> Result<Self> {
        let engine = self.engine.fork(Settings { clock: Clock::simulated(settings.clock.now()), ..settings })?;
        if self.is_lockstep && !self.is_trained {
            // With nothing to learn from yet, this only starts a model from random weights.
            engine.learn()?;
        }
        Ok(Self { engine, last_slate: None, predictions: Vec::new(), interrupt: self.interrupt.clone(), ..*self })
    }

    /// Moves the clock to a visit, and returns its request.
    fn arrive(&self, visit: &Visit, time: Millis) -> Request {
        self.settings().clock.set(time);
        Request {
            user: Some(visit.user.to_string()),
            n: visit.n,
            candidates: visit.candidates.map(names),
            exclude: names(visit.exclude),
            repeats: self.repeats.then_some(true),
            ..Request::default()
        }
    }

    fn follow_schedule(&mut self) -> Result<()> {
        self.engine.maintain()?;
        self.is_training = self.engine.status()?.is_training;
        Ok(())
    }

    fn ask(&mut self, request: &Request) -> Result<Vec<u32>> {
        heed(&self.interrupt)?;
        let slate = self.engine.recommend(request)?;
        self.last_slate = slate.id.map(|id| (id, request.user.clone()));
        if matches!(self.settings().policy, Policy::Default | Policy::Greedy) {
            self.predictions = slate.items.iter().map(|item| item.relevance + item.friends).collect();
        }
        slate.items.iter().map(|recommended| number(&recommended.item)).collect()
    }
}

fn names(items: &[u32]) -> Vec<String> {
    items.iter().map(u32::to_string).collect()
}

fn number(name: &str) -> Result<u32> {
    name.parse().map_err(|error| Error::Other(Box::new(error)))
}

impl Player for EnginePlayer {
    fn add_items(&mut self, first: u32, items: &[Fields]) -> Result<()> {
        let item = |(id, fields): (u32, &Fields)| Item { id: id.to_string(), fields: fields.clone() };
        Ok(self.engine.put_items(&(first..).zip(items).map(item).collect::<Vec<_>>())?)
    }

    fn observe(&mut self, events: &[PastEvent]) -> Result<()> {
        let event = |event: &PastEvent| Event {
            user: Some(event.user.to_string()),
            item: event.item.to_string(),
            kind: event.kind.to_owned(),
            time: Some(event.time),
            ..Event::default()
        };
        let clock = &self.settings().clock;
        clock.set(events.iter().map(|event| event.time).fold(clock.now(), Millis::max));
        for batch in events.chunks(EVENTS_A_BATCH) {
            heed(&self.interrupt)?;
            self.engine.observe(&batch.iter().map(event).collect::<Vec<_>>())?;
        }
        Ok(())
    }

    fn predictions(&self) -> &[f32] {
        &self.predictions
    }

    fn recommend(&mut self, visit: &Visit, time: Millis) -> Result<Vec<u32>> {
        self.ask(&self.arrive(visit, time))
    }

    fn feedback(&mut self, clicked: &[u32]) -> Result<()> {
        // An empty slate has no id, and needs no answer.
        let Some((id, user)) = self.last_slate.take() else { return Ok(()) };
        if self.is_lockstep {
            return Ok(self.engine.feedback(id, &names(clicked))?);
        }
        if !clicked.is_empty() {
            let click = |item| Event { user: user.clone(), item, recommendation: Some(id.0), ..Event::default() };
            self.engine.observe(&Vec::from_iter(names(clicked).into_iter().map(click)))?;
        }
        if self.is_training { self.follow_schedule() } else { Ok(self.engine.settle(self.settings().clock.now())?) }
    }

    fn rank(&mut self, visit: &Visit, time: Millis) -> Result<Vec<u32>> {
        let policy = match self.settings().policy {
            Policy::BaseRen | Policy::SupRen => Policy::RenGreedy,
            policy => policy,
        };
        self.ask(&Request { policy: Some(policy), explore: Some(0.0), track: false, ..self.arrive(visit, time) })
    }

    fn learn(&mut self) -> Result<()> {
        if self.is_lockstep { Ok(self.engine.learn()?) } else { self.follow_schedule() }
    }

    fn trust(&mut self, user: u32) -> Result<Vec<(u32, f32)>> {
        if !matches!(self.settings().policy, Policy::Default | Policy::Isr) || self.settings().trust == Trust::Equal {
            return Ok(Vec::new());
        }
        let weights = self.engine.trust(&user.to_string())?;
        weights.into_iter().map(|(friend, weight)| Ok((number(&friend)?, weight))).collect()
    }
}
