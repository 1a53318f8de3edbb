//! Opening a store, and wiring every owner to it.

mod current;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub(crate) use current::Current;
use forage_data::ItemId;
use forage_store::{FeedPosition, Location, Store};

use crate::analytics::ServingMetrics;
use crate::api::{Result, Settings, Status};
use crate::catalog::{Catalog, EventTypes, Items, NewEntry};
use crate::feedback::ClickLearner;
use crate::ranking::Ranker;
use crate::registry::{Checkpoint, Manifest, ModelRegistry};
use crate::replica::{ITEM_PAGE, Replica};
use crate::sequence::ServingModel;
use crate::serving::Recommender;
use crate::training::Trainer;

/// All that an engine is made of. It is opened, and if need be replaced, as a whole.
pub(crate) struct Parts {
    pub replica: Arc<Replica>,
    pub recommender: Recommender,
    pub registry: Arc<ModelRegistry>,
    pub trainer: Trainer,
    /// The store's count of erasures when it was last read.
    erasures: AtomicU64,
}

impl Parts {
    /// The recommender in `store` as it was last saved, with the events that were stored since.
    pub fn open(store: Store, settings: Settings) -> Result<Self> {
        let parts = Self::load(store, Checkpoint::load, settings)?;
        parts.replica.count_unsaved_events().map(|()| parts)
    }

    /// The same store as it is now, to take the place of these parts.
    fn reopen(&self) -> Result<Self> {
        let location = self.replica.storage.location().expect("a store in memory is never set back");
        let parts = Self::open(location.open_existing()?, self.replica.settings.clone())?;
        parts.replica.succeed(&self.replica).map(|()| parts)
    }

    /// The same without the model, and without counting what is new, since a training or a rollback does both afresh.
    pub fn open_without_model(store: Store, settings: Settings) -> Result<Self> {
        Self::load(store, Checkpoint::load_without_model, settings)
    }

    /// An independent copy in memory.
    pub fn fork(&self, settings: Settings) -> Result<Self> {
        settings.check()?;
        let replica = &*self.replica;
        let mut writer = replica.writer();
        replica.flush_slates(&mut writer)?;
        let types = EventTypes::clone(&replica.catalog.types());
        let catalog = Arc::new(Catalog::new(replica.catalog.read().clone(), types));
        let model = Arc::new(replica.model.fork());
        let ranker = Ranker { settings, catalog, learner: replica.learner.fork(model.clone()).into(), model };
        let (store, metrics) = (writer.copy_in_memory()?, replica.metrics.to_saved());
        Self::wire(store, FeedPosition::default(), ranker, metrics, Manifest::read(&writer)?)
    }

    fn load(store: Store, load: fn(&Store) -> Result<Checkpoint>, settings: Settings) -> Result<Self> {
        settings.check()?;
        // This is read first, so that whatever is written while the rest is read comes later in the feed.
        let newest = store.feed_end()?;
        let mut items = Items::default();
        items.add_field_names(store.former_fields()?);
        items.reserve(store.item_count()?);
        // A large model and a large catalogue take about as long, so they are read at the same time.
        let Checkpoint { manifest, release, state, stand_in } = std::thread::scope(|scope| {
            let aside = |location: Location| scope.spawn(move || load(&location.open_reader()?));
            let loading = store.location().cloned().map(aside);
            read_items(&store, &mut items)?;
            loading.map_or_else(|| load(&store), |loading| loading.join().expect("loading does not panic"))
        })?;
        // The model may know of items that came meanwhile.
        read_items(&store, &mut items)?;

        // What was answered since the last save is only in the feed, and is replayed from there.
        let applied = std::cmp::min_by_key(newest, store.feed_since(state.applied)?, |place| place.number);
        // This fails if the database was set back while it was being read.
        store.feed_after(newest, 0)?;

        let model = Arc::new(ServingModel::new(release, &items));
        let learner = Arc::new(ClickLearner::new(state.beliefs.into_owned(), model.clone(), &items));
        let catalog =
            Arc::new(Catalog::new(items, EventTypes::new(store.kinds()?, store.event_rules()?, state.recipe)));
        let parts = Self::wire(store, applied, Ranker { settings, catalog, model, learner }, state.metrics, manifest)?;
        stand_in.map(|stand_in| parts.registry.publisher().publish_stand_in(stand_in)).transpose()?;
        Ok(parts)
    }

    fn wire(
        store: Store,
        applied: FeedPosition,
        ranker: Ranker,
        metrics: ServingMetrics,
        manifest: Manifest,
    ) -> Result<Self> {
        ranker.learner.leave_out(ranker.settings.without);
        let replica = Arc::new(Replica::new(store, applied, ranker, metrics)?);
        if !replica.settings.arms.is_empty() {
            replica.follow_arms()?;
        }
        let registry = Arc::new(ModelRegistry::new(replica.clone(), manifest));
        let trainer = Trainer::new(replica.clone(), registry.clone());
        Ok(Self {
            recommender: Recommender::new(replica.clone()),
            replica,
            registry,
            trainer,
            erasures: AtomicU64::default(),
        })
    }

    /// Takes in what other processes have imported, trained or rolled back, and says whether there was any.
    pub fn refresh(&self) -> Result<bool> {
        let has_imported = self.replica.take_in_imports()?;
        Ok(self.registry.publisher().follow_store()? || has_imported)
    }

    /// All of the status but what the schedule knows.
    pub fn status(&self) -> Result<Status> {
        let Replica { storage, catalog, model, learner, impressions, pending, metrics, .. } = &*self.replica;
        match storage.read(|store| Ok(store.erasure_count()?)) {
            Ok(erasures) => self.erasures.store(erasures, Relaxed),
            // It is needed most while the database is away.
            Err(error) if error.is_passing() => {}
            Err(error) => return Err(error),
        }
        let (erasures, manifest) = (self.erasures.load(Relaxed), self.registry.manifest());
        let (items, warnings) = (catalog.len(), metrics.warnings());
        let has_model = model.read().snapshot.is_some();
        let beliefs = learner.read();
        Ok(Status {
            events: beliefs.events,
            items,
            trials: beliefs.clicks.trials(),
            pending_events: pending.event_count(),
            pending_users: pending.user_count(),
            has_model,
            is_model_damaged: self.registry.has_stand_in(),
            is_database_away: storage.link.is_away(),
            version: manifest.serving,
            versions: manifest.versions,
            trained_at: manifest.time,
            trained_events: manifest.events,
            unforgotten_users: erasures.saturating_sub(manifest.erasures),
            clicks_have_stopped: beliefs.cursor.clicks_have_stopped(),
            tracked_slates: impressions.tracked_count(),
            lost_slates: impressions.lost_count(),
            warnings,
            ..Status::default()
        })
    }
}

/// Adds the store's items that `items` lacks.
fn read_items(store: &Store, items: &mut Items) -> Result<()> {
    while let page = NewEntry::parse_all(store.item_records(ItemId(items.len() as u32), ITEM_PAGE)?)?
        && !page.is_empty()
    {
        page.into_iter().for_each(|item| items.push(item));
    }
    Ok(())
}
