//! Opening an engine on what a store holds.

use std::path::Path;

use forage_data::ItemId;
use forage_store::{Location, Store};

use crate::catalogue::Catalogue;
use crate::engine::ITEM_PAGE;
use crate::versions::Lineage;
use crate::{Engine, Result, Settings, saved};

/// A log of more events than this takes long to count. If the saved counts are within a hundredth of it, as after a
/// crash, they serve until the first [`Engine::refresh`].
const LONG_LOG: usize = 5_000_000;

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
        let engine = Self::resume(store, saved::load, settings)?;
        engine.count_what_is_missing()?;
        Ok(engine)
    }

    /// The same without its model, for one that is about to be trained or rolled back, which counts the log afresh. That also mends a
    /// damaged model.
    pub fn for_training(store: Store, settings: Settings) -> Result<Self> {
        Self::resume(store, saved::load_without_model, settings)
    }

    /// An independent copy in memory, with other settings.
    pub fn fork(&self, settings: Settings) -> Result<Self> {
        let mut store = self.store.lock();
        self.flush_impressions(&mut store)?;
        let state = self.state.read().clone();
        Self::assemble(store.copy_in_memory()?, (state, Lineage::read(&store)?), settings)
    }

    fn resume(store: Store, load: fn(&Store) -> Result<saved::Loaded>, settings: Settings) -> Result<Self> {
        // First, so that whatever is written while the rest is read is in the feed.
        let start = store.last_change()?;
        let mut catalogue = Catalogue::default();
        catalogue.add_field_names(store.former_fields()?);
        catalogue.reserve(store.item_count()?);
        let (mut state, lineage, saved_at) = std::thread::scope(|scope| {
            let aside = |location: Location| scope.spawn(move || load(&location.open_reader()?));
            let loading = store.location().cloned().map(aside);
            read_items(&store, &mut catalogue)?;
            loading.map_or_else(|| load(&store), |loading| loading.join().expect("loading does not panic"))
        })?;
        // The model may know of items that came meanwhile.
        read_items(&store, &mut catalogue)?;
        state.weights = state.known.recipe.weights_of(&store.kinds()?);
        state.adopt(catalogue);

        // What was answered since the last save is only in the feed, for as long as that keeps it.
        let next = store.changes_after(saved_at, 1)?;
        let has_all = next.first().is_some_and(|(number, change)| *number == saved_at + 1 && !change.is_empty());
        let engine = Self::assemble(store, (state, lineage), settings)?;
        engine.feed.lock().position = if has_all { saved_at.min(start) } else { start };
        Ok(engine)
    }

    fn count_what_is_missing(&self) -> Result<()> {
        let (events, uncounted) = {
            let (store, mut feed) = (self.store.lock(), self.feed.lock());
            store.snapshot(|| {
                self.catch_up_alone(&store, &mut feed)?;
                let events = store.event_count()?;
                Ok::<_, crate::Error>((events, events.abs_diff(self.state.read().known.events)))
            })?
        };
        if events > LONG_LOG && uncounted < events / 100 {
            self.feed.lock().is_uncounted = uncounted > 0;
        } else if uncounted > 0 {
            self.recount()?;
        }
        Ok(())
    }
}

/// Adds the items that `catalogue` lacks.
fn read_items(store: &Store, catalogue: &mut Catalogue) -> Result<()> {
    while let items = store.items(ItemId(catalogue.len() as u32), ITEM_PAGE)?
        && !items.is_empty()
    {
        items.into_iter().for_each(|item| catalogue.push(item));
    }
    Ok(())
}
