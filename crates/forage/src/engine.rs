//! The engine, and keeping it in step with its store.

use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::AtomicI64;

use forage_data::{ItemId, Sequences};
use forage_store::{Location, Pool, Store};
use parking_lot::{Mutex, RwLock, RwLockWriteGuard};

use crate::filter::Filters;
use crate::learning::Learner;
use crate::outbox::Outbox;
use crate::people::People;
use crate::recipe::weigh;
use crate::state::State;
use crate::unlearned::Unlearned;
use crate::updates::Feed;
use crate::versions::Lineage;
use crate::{Arm, Recipe, Result, Settings, now};

/// How many items are read from the store at a time.
pub(crate) const ITEM_PAGE: usize = 1024;

/// A recommender.
///
/// Events and items take effect as they arrive. The sequence model changes with [`train`](Self::train) and
/// [`learn`](Self::learn), during which requests go on being served by the previous one.
pub struct Engine {
    pub(crate) settings: Settings,
    pub(crate) location: Option<Location>,
    // Locks are taken in the order of these fields. Whatever changes the store also changes `state` and `people`
    // before it lets go of it, so that those never hold anything older than a finished write.
    pub(crate) retraining: Mutex<()>,
    pub(crate) factoring: Mutex<()>,
    pub(crate) learner: Mutex<Learner>,
    pub(crate) store: Mutex<Store>,
    pub(crate) feed: Mutex<Feed>,
    pub(crate) state: RwLock<State>,
    pub(crate) people: People,
    pub(crate) outbox: Mutex<Outbox>,
    pub(crate) unlearned: Mutex<Unlearned>,
    pub(crate) lineage: Mutex<Lineage>,
    /// How many imported files have been taken in.
    pub(crate) imports: Mutex<u64>,
    pub(crate) filters: Filters,
    /// The connection by which it leads the engines that share its store.
    pub(crate) lease: Option<Mutex<Store>>,
    /// While the database is away, when a request is next to try it. Otherwise 0.
    pub(crate) next_probe: AtomicI64,
    readers: Option<Pool>,
}

impl Engine {
    pub(crate) fn assemble(
        mut store: Store,
        (mut state, lineage): (State, Lineage),
        settings: Settings,
    ) -> Result<Self> {
        settings.check()?;
        let resolved = |arm: &Arm| Arm { explore: arm.explore.or(Some(settings.explore)), ..arm.clone() };
        state.known.books.experiment.follow(&Vec::from_iter(settings.arms.iter().map(resolved)), now());
        let shared = store.location().filter(|_| store.is_shared());
        let lease = shared.map(Location::open_reader).transpose()?.map(Mutex::new);
        let outbox = Outbox::new(match (store.is_shared(), settings.settles_often) {
            (false, _) => 0,
            (true, true) => store.transaction(|store| store.join())?,
            // A program that is no server may only be allowed to read, and seldom tracks anything.
            (true, false) => (RandomState::new().hash_one(()) >> 1) as i64,
        });
        Ok(Self {
            settings,
            location: store.location().cloned(),
            readers: store.location().cloned().map(Pool::new),
            lease,
            feed: Mutex::default(),
            imports: Mutex::new(store.import_count()?),
            retraining: Mutex::default(),
            factoring: Mutex::default(),
            next_probe: AtomicI64::default(),
            learner: Mutex::default(),
            store: Mutex::new(store),
            state: RwLock::new(state),
            people: People::default(),
            outbox: Mutex::new(outbox),
            unlearned: Mutex::default(),
            lineage: Mutex::new(lineage),
            filters: Filters::default(),
        })
    }

    /// Writes the slates that are waiting, and gives the store back.
    pub fn into_store(self) -> Result<Store> {
        self.flush_impressions(&mut self.store.lock())?;
        Ok(self.store.into_inner())
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// How it was last trained, or is to be.
    pub fn recipe(&self) -> Recipe {
        self.state.read().known.recipe.clone()
    }

    /// Sets how [`train`](Self::train) trains, and what [`learn`](Self::learn) starts from if there is no model.
    pub fn set_recipe(&self, recipe: Recipe) -> Result<()> {
        recipe.check()?;
        let store = self.store.lock();
        let mut state = self.state.write();
        state.weights = recipe.weights_of(&store.kinds()?);
        state.known.recipe = recipe;
        self.people.forget_all();
        Ok(())
    }

    /// Runs `read` on a connection of its own, so that it waits for no write. The store must not be locked by the
    /// caller, since one in memory has only the one connection.
    pub(crate) fn read<T>(&self, read: impl FnOnce(&Store) -> Result<T>) -> Result<T> {
        match &self.readers {
            Some(readers) => read(&*readers.get()?),
            None => read(&self.store.lock()),
        }
    }

    /// Takes in the items and event types that the store has gained.
    pub(crate) fn adopt_names(&self, store: &Store) -> Result<()> {
        let kinds = store.kinds()?;
        if kinds.len() > self.state.read().weights.len() {
            let mut state = self.state.write();
            // Another thread may have got here first.
            if kinds.len() > state.weights.len() {
                state.weights = state.known.recipe.weights_of(&kinds);
            }
        }
        loop {
            let first = self.item_count();
            let mut items = store.items(ItemId(first as u32), ITEM_PAGE)?;
            let count = items.len();
            if count > 0 {
                let mut state = self.state.write();
                items.drain(..count.min(state.catalogue.len() - first));
                state.add_items(items);
            }
            if count < ITEM_PAGE {
                self.finish_passes();
                return Ok(());
            }
        }
    }

    /// Finishes what a change to a large catalogue's beliefs has started, and lets requests in between the slices.
    pub(crate) fn finish_passes(&self) {
        while self.state.read().is_in_a_pass() {
            let mut state = self.state.write();
            state.go_on();
            RwLockWriteGuard::unlock_fair(state);
        }
    }

    /// Every user's weighted history.
    pub(crate) fn read_log(&self, store: &Store) -> Result<Sequences> {
        let mut histories = store.sequences()?;
        self.adopt_names(store)?;
        let weights = self.state.read().weights.clone();
        weigh(&weights, histories.steps_mut());
        Ok(histories)
    }

    /// Counts the likes afresh from the store, while events go on arriving. Impressions are kept, since their log does
    /// not last for ever.
    pub(crate) fn recount(&self) -> Result<()> {
        self.read(|store| {
            let mut feed = self.feed.lock();
            store.snapshot(|| {
                // Memory and the snapshot are of one moment here, so whatever they differ by is the correction.
                self.catch_up_alone(store, &mut feed)?;
                self.adopt_names(store)?;
                let (before, events, weights) = {
                    let state = self.state.read();
                    (state.known.tallies.clone(), state.known.events, state.weights.clone())
                };
                drop(feed);
                // Not whole tallies, since every event lands at a random place in this.
                let mut counted = vec![(0_u64, 0.0_f64); before.len()];
                store.for_each_step(|step| {
                    let (likes, worth) = &mut counted[step.item.index()];
                    let weight = step.weight * weights[step.kind.index()];
                    (*likes, *worth) = (*likes + u64::from(weight > 0.0), *worth + f64::from(weight));
                })?;
                let stored = store.event_count()?;
                let mut state = self.state.write();
                for ((tally, before), (likes, worth)) in state.known.tallies.iter_mut().zip(before).zip(counted) {
                    tally.likes = (likes + tally.likes).saturating_sub(before.likes);
                    tally.worth = (worth + (tally.worth - before.worth)).max(0.0);
                }
                state.known.events = (stored + state.known.events).saturating_sub(events);
                state.refresh_priors();
                drop(state);
                self.finish_passes();
                Ok(())
            })
        })
    }

    /// Takes these weighted histories for all that has happened.
    pub(crate) fn count_log(&self, histories: &Sequences) {
        let mut state = self.state.write();
        let tallies = &mut state.known.tallies;
        tallies.iter_mut().for_each(|tally| (tally.likes, tally.worth) = (0, 0.0));
        histories.steps().iter().for_each(|step| tallies[step.item.index()].count(step));
        state.known.events = histories.steps().len();
        state.refresh_priors();
    }
}
