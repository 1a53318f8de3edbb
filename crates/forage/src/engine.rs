//! Opening an engine, and keeping its catalogue and friends.

use std::path::Path;

use forage_data::{Friendship, Item, ItemId, Sequences};
use forage_store::Store;
use parking_lot::{Mutex, RwLock};

use crate::catalogue::recount;
use crate::impressions::Outbox;
use crate::learning::{Learner, Unlearned};
use crate::people::People;
use crate::recipe::weigh;
use crate::state::State;
use crate::{Recipe, Result, Settings, saved};

/// A recommender.
///
/// Events and items take effect as they arrive. The sequence model changes with [`train`](Self::train) and
/// [`learn`](Self::learn), during which requests go on being served by the previous one.
pub struct Engine {
    pub(crate) settings: Settings,
    // Locks are taken in the order of these fields. Whatever changes the store also changes `state` and `people`
    // before it lets go of it, so that those never hold anything older than a finished write.
    pub(crate) learner: Mutex<Learner>,
    pub(crate) store: Mutex<Store>,
    pub(crate) state: RwLock<State>,
    pub(crate) people: People,
    pub(crate) outbox: Mutex<Outbox>,
    pub(crate) unlearned: Mutex<Unlearned>,
}

impl Engine {
    /// Opens the recommender in `dir`, creating it if need be.
    pub fn open(dir: impl AsRef<Path>, settings: Settings) -> Result<Self> {
        Self::with_store(Store::open(dir)?, settings)
    }

    /// A recommender that keeps nothing on disk.
    pub fn in_memory(settings: Settings) -> Result<Self> {
        Self::with_store(Store::in_memory()?, settings)
    }

    /// The recommender that `store` holds, as it was last saved.
    pub fn with_store(store: Store, settings: Settings) -> Result<Self> {
        let state = saved::load(&store)?;
        Self::resume(store, state, settings)
    }

    /// The same without its model, for one that is about to be trained. That also mends a damaged model.
    pub fn for_training(store: Store, settings: Settings) -> Result<Self> {
        let state = saved::load_without_model(&store)?;
        Self::resume(store, state, settings)
    }

    /// An independent copy in memory, with other settings.
    pub fn fork(&self, settings: Settings) -> Result<Self> {
        let mut store = self.store.lock();
        self.flush_impressions(&mut store)?;
        let state = self.state.read().clone();
        Self::assemble(store.copy_in_memory()?, state, settings)
    }

    fn assemble(store: Store, state: State, settings: Settings) -> Result<Self> {
        settings.check()?;
        Ok(Self {
            settings,
            learner: Mutex::default(),
            store: Mutex::new(store),
            state: RwLock::new(state),
            people: People::default(),
            outbox: Mutex::default(),
            unlearned: Mutex::default(),
        })
    }

    fn resume(store: Store, state: State, settings: Settings) -> Result<Self> {
        let engine = Self::assemble(store, state, settings)?;
        let store = engine.store.lock();
        engine.adopt_names(&store)?;
        if store.event_count()? != engine.state.read().known.events {
            engine.read_log(&store)?;
        }
        drop(store);
        Ok(engine)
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

    /// Adds items, or replaces their fields. A new item can be recommended at once.
    pub fn put_items(&self, items: &[Item]) -> Result<()> {
        let mut store = self.store.lock();
        let ids = store.put_items(items)?;
        let known = self.item_count();
        self.adopt_names(&store)?;
        let mut state = self.state.write();
        for (id, item) in ids.into_iter().zip(items).filter(|(id, _)| id.index() < known) {
            state.catalogue.replace(id, item.clone());
        }
        Ok(())
    }

    pub fn item(&self, id: &str) -> Option<Item> {
        let state = self.state.read();
        state.catalogue.find(id).map(|id| state.catalogue.items()[id.index()].clone())
    }

    pub fn item_count(&self) -> usize {
        self.state.read().catalogue.len()
    }

    /// Every user and anonymous session, in the order in which they were first met.
    pub fn users(&self) -> Result<Vec<String>> {
        Ok(self.store.lock().users()?.into_iter().map(|(_, name)| name).collect())
    }

    /// Adds directed edges, or replaces their weights.
    pub fn put_friends(&self, friendships: &[Friendship]) -> Result<()> {
        let mut store = self.store.lock();
        store.put_friends(friendships)?;
        for friendship in friendships {
            store.find_user(&friendship.user)?.inspect(|&user| self.people.forget(user));
        }
        Ok(())
    }

    /// Removes the edge from `user` to `friend`, if there is one.
    pub fn remove_friend(&self, user: &str, friend: &str) -> Result<()> {
        let mut store = self.store.lock();
        if let (Some(user), Some(friend)) = (store.find_user(user)?, store.find_user(friend)?) {
            store.remove_friend(user, friend)?;
            self.people.forget(user);
        }
        Ok(())
    }

    /// Takes in the items and event types that the store has gained.
    pub(crate) fn adopt_names(&self, store: &Store) -> Result<()> {
        let (known_items, known_kinds) = {
            let state = self.state.read();
            (state.catalogue.len(), state.weights.len())
        };
        let (items, kinds) = (store.items_from(ItemId(known_items as u32))?, store.kinds()?);
        if !items.is_empty() || kinds.len() > known_kinds {
            let mut state = self.state.write();
            state.weights = state.known.recipe.weights_of(&kinds);
            state.add_items(items);
        }
        Ok(())
    }

    /// Every user's weighted history. The tallies are counted afresh from it.
    pub(crate) fn read_log(&self, store: &Store) -> Result<Sequences> {
        let mut histories = store.sequences()?;
        self.adopt_names(store)?;
        weigh(&self.state.read().weights, histories.steps_mut());
        self.count_log(&histories);
        Ok(histories)
    }

    pub(crate) fn count_log(&self, histories: &Sequences) {
        let mut state = self.state.write();
        recount(&mut state.known.tallies, histories);
        state.known.events = histories.steps().len();
        state.refresh_priors();
    }
}
