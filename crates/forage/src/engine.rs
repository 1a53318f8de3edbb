//! Opening an engine, and keeping it in step with its store.

use std::path::{Path, PathBuf};

use forage_data::{ItemId, Sequences};
use forage_store::Store;
use parking_lot::{Mutex, RwLock};

use crate::catalogue::recount;
use crate::filter::Filters;
use crate::learning::Learner;
use crate::outbox::Outbox;
use crate::people::People;
use crate::recipe::weigh;
use crate::state::State;
use crate::unlearned::Unlearned;
use crate::versions::Lineage;
use crate::{Recipe, Result, Settings, saved};

/// A recommender.
///
/// Events and items take effect as they arrive. The sequence model changes with [`train`](Self::train) and
/// [`learn`](Self::learn), during which requests go on being served by the previous one.
pub struct Engine {
    pub(crate) settings: Settings,
    pub(crate) dir: Option<PathBuf>,
    // Locks are taken in the order of these fields. Whatever changes the store also changes `state` and `people`
    // before it lets go of it, so that those never hold anything older than a finished write.
    pub(crate) retraining: Mutex<()>,
    pub(crate) learner: Mutex<Learner>,
    pub(crate) store: Mutex<Store>,
    pub(crate) state: RwLock<State>,
    pub(crate) people: People,
    pub(crate) outbox: Mutex<Outbox>,
    pub(crate) unlearned: Mutex<Unlearned>,
    pub(crate) lineage: Mutex<Lineage>,
    /// How many imported files have been taken in.
    pub(crate) imports: Mutex<u64>,
    pub(crate) filters: Filters,
    /// The idle ones.
    readers: Mutex<Vec<Store>>,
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
        let loaded = saved::load(&store)?;
        Self::resume(store, loaded, settings)
    }

    /// The same without its model, for one that is about to be trained. That also mends a damaged model.
    pub fn for_training(store: Store, settings: Settings) -> Result<Self> {
        let loaded = saved::load_without_model(&store)?;
        Self::resume(store, loaded, settings)
    }

    /// An independent copy in memory, with other settings.
    pub fn fork(&self, settings: Settings) -> Result<Self> {
        let mut store = self.store.lock();
        self.flush_impressions(&mut store)?;
        let state = self.state.read().clone();
        Self::assemble(store.copy_in_memory()?, (state, Lineage::read(&store)?), settings)
    }

    fn assemble(store: Store, (state, lineage): (State, Lineage), settings: Settings) -> Result<Self> {
        settings.check()?;
        Ok(Self {
            settings,
            dir: store.dir().map(Path::to_owned),
            imports: Mutex::new(store.import_count()?),
            retraining: Mutex::default(),
            learner: Mutex::default(),
            store: Mutex::new(store),
            state: RwLock::new(state),
            people: People::default(),
            outbox: Mutex::default(),
            unlearned: Mutex::default(),
            lineage: Mutex::new(lineage),
            filters: Filters::default(),
            readers: Mutex::default(),
        })
    }

    fn resume(store: Store, loaded: (State, Lineage), settings: Settings) -> Result<Self> {
        let engine = Self::assemble(store, loaded, settings)?;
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

    /// Runs `read` on a connection of its own, so that it waits for no write. The store must not be locked by the
    /// caller, since one in memory has only the one connection.
    pub(crate) fn read<T>(&self, read: impl FnOnce(&Store) -> Result<T>) -> Result<T> {
        let Some(dir) = &self.dir else { return read(&self.store.lock()) };
        let idle = self.readers.lock().pop();
        let reader = idle.map_or_else(|| Store::open_reader(dir), Ok)?;
        let result = read(&reader);
        self.readers.lock().push(reader);
        result
    }

    /// Takes in the items and event types that the store has gained.
    pub(crate) fn adopt_names(&self, store: &Store) -> Result<()> {
        let (known_items, known_kinds) = {
            let state = self.state.read();
            (state.catalogue.len(), state.weights.len())
        };
        let (mut items, kinds) = (store.items_from(ItemId(known_items as u32))?, store.kinds()?);
        if !items.is_empty() || kinds.len() > known_kinds {
            // Another thread may have got here first.
            let mut state = self.state.write();
            if kinds.len() > state.weights.len() {
                state.weights = state.known.recipe.weights_of(&kinds);
            }
            items.drain(..items.len().min(state.catalogue.len() - known_items));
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
