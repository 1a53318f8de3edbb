//! This process's copy of the recommender in memory, and keeping it in step with the store.
//!
//! A write is "commit, then apply the change". [`Replica::writer`] commits, and `apply.rs` is the one place in which a
//! change reaches the owners.

mod apply;
mod reload;
mod reports;
mod slates;
mod tallies;

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use forage_data::{ItemId, Sequences};
use forage_store::{FeedPosition, Store, Transaction};
use parking_lot::Mutex;
use reload::Imports;

use crate::analytics::{Metrics, RunningArms, ServingMetrics};
use crate::api::{Recipe, Result, Settings};
use crate::catalog::{Catalog, NewEntry};
use crate::feedback::ClickLearner;
use crate::impressions::ImpressionLog;
use crate::ranking::Ranker;
use crate::sequence::{PendingEvents, ServingModel};
use crate::storage::{Change, Storage, Writer};
use crate::users::UserCache;

/// How many items are read from the store at a time.
pub(crate) const ITEM_PAGE: usize = 1024;

/// The owners of all that is in memory. Their locks are taken in the order of these fields.
pub(crate) struct Replica {
    pub settings: Settings,
    pub storage: Arc<Storage>,
    pub catalog: Arc<Catalog>,
    pub model: Arc<ServingModel>,
    pub learner: Arc<ClickLearner>,
    pub metrics: Metrics,
    pub arms: RunningArms,
    pub impressions: ImpressionLog,
    pub users: Arc<UserCache>,
    pub pending: PendingEvents,
    pub ranker: Ranker,
    imports: Mutex<Imports>,
    /// The process that opened it. A forked copy must not write its parent's slates when it is dropped.
    process: u32,
}

impl Replica {
    /// Joins a ranker to its store. `applied` is the place in the feed that the ranker's state has reached.
    pub fn new(store: Store, applied: FeedPosition, ranker: Ranker, metrics: ServingMetrics) -> Result<Self> {
        let Ranker { settings, catalog, model, learner } = &ranker;
        catalog.set_scenarios(store.scenarios()?)?;
        learner.presume_established(store.user_count()?);
        let imports = Mutex::new(Imports::as_of(&store)?);
        let arms = RunningArms::default();
        arms.reload(&store, settings)?;
        let storage = Arc::new(Storage::new(store, applied)?);
        let users = Arc::new(UserCache::new(storage.clone(), catalog.clone(), learner.clone(), settings.clock.clone()));
        let impressions = ImpressionLog::new(storage.clone(), users.clone(), settings.clock.clone());
        if storage.is_shared() {
            // A program that is no server may only be allowed to read, and so cannot ask the database for a number.
            impressions.set_replica(random_number());
        }
        Ok(Self {
            metrics: Metrics::new(metrics, catalog.clone(), learner.clone(), settings),
            settings: settings.clone(),
            catalog: catalog.clone(),
            model: model.clone(),
            learner: learner.clone(),
            storage,
            arms,
            impressions,
            users,
            pending: PendingEvents::default(),
            ranker,
            imports,
            process: std::process::id(),
        })
    }

    /// From now on it writes beside a server that may hold the directory.
    pub fn become_guest(&self) {
        self.storage.become_guest();
        // That server's number is 0, and the ids of its slates must not be given out again.
        self.impressions.set_replica(random_number() | 1);
    }

    /// Waits for the connection that writes. What is committed through it is applied to memory before the call returns.
    pub fn writer(&self) -> Writer<'_> {
        self.storage.writer(self)
    }

    /// Commits one transaction, and applies its change.
    pub fn commit<T>(&self, work: impl FnOnce(&Transaction) -> Result<(T, Change)>) -> Result<T> {
        self.writer().commit(work)
    }

    /// This replica, once it has all that other replicas have acknowledged. Every read on a caller's behalf starts here.
    pub fn caught_up(&self) -> Result<&Self> {
        self.storage.catch_up_if_reachable(self)?;
        // Background threads would reload by themselves. Without them, a program that has been idle for longer than the
        // feed lasts must do it now.
        if self.storage.is_shared() && !self.has_background() && self.storage.position().has_missed {
            self.take_in_imports()?;
        }
        Ok(self)
    }

    /// Whether background threads write the impressions and watch the database, so that no request has to.
    pub fn has_background(&self) -> bool {
        self.storage.link.is_watched()
    }

    /// Notes that background threads have started or stopped. On starting, a replica takes a number of its own, since
    /// it will serve many slates and their ids must not collide with another's.
    pub fn set_background(&self, is_running: bool) -> Result<()> {
        if is_running && self.storage.is_shared() {
            self.impressions.set_replica(self.writer().transaction(|tx| Ok(tx.join()?))?);
        }
        if is_running {
            self.follow_arms()?;
        }
        self.storage.link.set_watched(is_running);
        Ok(())
    }

    /// Whether seen items may be recommended again, unless a request says.
    pub fn repeats(&self) -> bool {
        self.catalog.recipe().repeats.unwrap_or_else(|| self.model.read().repeats)
    }

    /// Changes the training configuration, and with it the weight of every cached event.
    pub fn set_recipe(&self, recipe: Recipe) -> Result<()> {
        recipe.check()?;
        let _no_writes = self.writer();
        self.catalog.set_recipe(recipe);
        self.users.apply(&Change::Everything);
        Ok(())
    }

    /// Every user's history, [weighed](Self::weigh_log).
    pub fn read_log(&self, store: &Store) -> Result<Sequences> {
        let mut histories = store.sequences()?;
        self.weigh_log(store, &mut histories).map(|()| histories)
    }

    /// Weighs stored histories, and takes out the ids that may be junk. The catalogue has all of their items by the
    /// time that it returns.
    pub fn weigh_log(&self, store: &Store, histories: &mut Sequences) -> Result<()> {
        self.extend_catalog(store)?;
        let types = self.catalog.types();
        types.recipe().weigh(types.rules(), types.names(), histories);
        let suspects = self.catalog.read().suspects(&self.learner.read().proven);
        suspects.inspect(|suspects| histories.retain_mut(|step| !suspects.contains(step.item)));
        Ok(())
    }

    /// Takes in the items and event types that the store has gained, and gives every owner a row for each.
    pub fn extend_catalog(&self, store: &Store) -> Result<()> {
        self.catalog.extend_types(store.kinds()?, store.event_rules()?);
        let before = self.catalog.len();
        loop {
            let first = ItemId(self.catalog.len() as u32);
            let page = NewEntry::parse_all(store.item_records(first, ITEM_PAGE)?)?;
            let count = page.len();
            if count > 0 {
                self.catalog.extend(first, page, |items| {
                    self.model.cover(items);
                    self.learner.cover(items.len());
                    self.metrics.cover(items.len());
                });
            }
            if count < ITEM_PAGE {
                break;
            }
        }
        if self.catalog.len() > before {
            self.learner.describe(&self.catalog.read());
            self.learner.rescale_for_new_items();
        }
        Ok(())
    }
}

fn random_number() -> i64 {
    RandomState::new().hash_one(()) as i64
}

impl Drop for Replica {
    fn drop(&mut self) {
        if self.process == std::process::id() && !std::thread::panicking() {
            // There is nobody left to tell of a failure, and no event is at stake.
            let _ = self.write_slates(&mut self.writer(), self.impressions.take());
        }
    }
}
