//! The trained models that are kept, going back to one, and following what other processes do to the directory.

use forage_data::{ItemId, Millis};
use forage_store::Store;
use serde::{Deserialize, Serialize};

use crate::engine::ITEM_PAGE;
use crate::impressions::now;
use crate::learning::Learner;
use crate::snapshot::Snapshot;
use crate::{Engine, Error, Result, saved};

pub(crate) const KEY: &str = "lineage";
/// How many trained models are kept.
const KEPT: usize = 5;

/// A model as a full training left it, before any fine-tuning.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Version {
    pub number: u64,
    pub time: Millis,
    /// How many events it was trained on.
    pub events: usize,
    /// A store in memory keeps no files.
    pub(crate) file: Option<u64>,
    /// How many users had been erased before it was trained.
    erasures: u64,
}

/// Where the model in service came from. It is stored as JSON, apart from the model, so that it is cheap to watch.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Lineage {
    /// Goes up with every training and rollback.
    pub revision: u64,
    pub versions: Vec<Version>,
    pub serving: Option<u64>,
    /// The file of the model in service, as it was last saved.
    pub file: Option<u64>,
    /// When the last training or rollback was, and how many events there were.
    pub time: Millis,
    pub events: usize,
    /// How many erased users the model in service is free of.
    pub erasures: u64,
}

/// Why a model is being saved.
#[derive(Clone, Copy)]
pub(crate) enum Change {
    Tuned,
    /// One that `yields` is not saved over another process's training or rollback.
    Trained {
        events: usize,
        erasures: u64,
        yields: bool,
    },
    RolledBack {
        to: u64,
        events: usize,
    },
}

impl Lineage {
    pub fn read(store: &Store) -> Result<Self> {
        let parse = |json: Vec<u8>| serde_json::from_slice(&json).map_err(|_| Error::Damaged);
        store.setting(KEY)?.map_or_else(|| Ok(Self::default()), parse)
    }

    /// Records a change whose model, if there is one, is in this `file`.
    pub fn record(&mut self, change: Change, has_model: bool, file: Option<u64>) {
        self.file = file;
        match change {
            Change::Tuned => return,
            Change::RolledBack { to, events } => (self.serving, self.events) = (Some(to), events),
            Change::Trained { events, erasures, .. } => {
                let number = self.versions.last().map_or(1, |last| last.number + 1);
                // An earlier model may hold users that this one has forgotten, and a rollback would bring them back.
                self.versions.retain(|version| version.erasures >= erasures);
                self.versions.extend(has_model.then(|| Version { number, time: now(), events, file, erasures }));
                self.versions.drain(..self.versions.len().saturating_sub(KEPT));
                (self.serving, self.events, self.erasures) = (has_model.then_some(number), events, erasures);
            }
        }
        (self.revision, self.time) = (self.revision + 1, now());
    }
}

/// How an engine stands.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Status {
    pub events: usize,
    pub items: usize,
    /// How many impressions it has learned from.
    pub trials: u64,
    /// The events that the model has not been tuned on, and how many users they are of.
    pub unlearned_events: usize,
    pub unlearned_users: usize,
    pub has_model: bool,
    /// The version that the model in service was tuned from. `None` if it started from nothing.
    pub version: Option<u64>,
    /// Oldest first.
    pub versions: Vec<Version>,
    /// When it was last trained or rolled back (0 if never), and how many events there were.
    pub trained_at: Millis,
    pub trained_events: usize,
    /// How many deleted users the weights still hold.
    pub unforgotten_users: u64,
    /// Whether unanswered impressions have stopped counting as skips, because no clicks are arriving at all.
    pub clicks_have_stopped: bool,
    /// How many slates were tracked since it was opened, and how many of those could not be written.
    pub tracked_slates: u64,
    pub lost_slates: u64,
}

impl Engine {
    pub fn status(&self) -> Result<Status> {
        let erasures = self.read(|store| Ok(store.erasure_count()?))?;
        let (lineage, state) = (self.lineage.lock().clone(), self.state.read());
        let (outbox, unlearned) = (self.outbox.lock(), self.unlearned.lock());
        Ok(Status {
            events: state.known.events,
            items: state.catalogue.len(),
            trials: state.known.clicks.trials(),
            unlearned_events: unlearned.events,
            unlearned_users: unlearned.users.len(),
            has_model: state.snapshot.is_some(),
            version: lineage.serving,
            versions: lineage.versions,
            trained_at: lineage.time,
            trained_events: lineage.events,
            unforgotten_users: erasures.saturating_sub(lineage.erasures),
            clicks_have_stopped: state.known.ledger.clicks_have_stopped(),
            tracked_slates: outbox.tracked,
            lost_slates: outbox.lost,
        })
    }

    pub(crate) fn stored_lineage(&self) -> Result<Lineage> {
        self.read(Lineage::read)
    }

    /// Serves a kept version as it was trained, and returns its number. By default it is the one before the version
    /// in service. Events, and what trials have taught, stay.
    pub fn roll_back(&self, to: Option<u64>) -> Result<u64> {
        let mut learner = self.learner.lock();
        let lineage = self.stored_lineage()?;
        let mut kept = lineage.versions.iter().rev();
        let version = match to {
            Some(to) => kept.find(|version| version.number == to),
            None => kept.find(|version| Some(version.number) < lineage.serving),
        };
        let Some(&Version { number, file: Some(file), .. }) = version else {
            return Err(Error::NoVersion {
                wanted: to,
                kept: lineage.versions.iter().filter(|kept| kept.file.is_some()).map(|kept| kept.number).collect(),
            });
        };
        let model = self.read(|store| saved::load_model(store, file))?;
        // Events that are not counted now would be taken for new ones, and bring on a training.
        self.recount()?;
        let audience = self.measure_audience(&model)?;
        let events = self.swap_model(&mut learner, Some(Snapshot::new(model, audience)), true);
        self.persist(Change::RolledBack { to: number, events })?;
        Ok(number)
    }

    /// Returns the number of events.
    pub(crate) fn swap_model(&self, learner: &mut Learner, snapshot: Option<Snapshot>, is_trained: bool) -> usize {
        *learner = Learner::default();
        let mut state = self.state.write();
        state.known.trained = is_trained;
        let previous = state.publish(snapshot);
        state.refresh_priors();
        let events = state.known.events;
        drop((state, previous));
        self.finish_passes();
        events
    }

    /// Takes in what other processes have imported, trained or rolled back, and says whether there was any. On a
    /// shared store it also takes in the other replicas' writes, and the model that their leader has tuned.
    pub fn refresh(&self) -> Result<bool> {
        self.follow()?;
        let imports = self.read(|store| Ok(store.import_count()?))?;
        let has_missed = std::mem::take(&mut self.feed.lock().has_missed);
        let has_imported = imports != *self.imports.lock() || has_missed;
        if has_imported {
            self.reload().inspect_err(|_| self.feed.lock().has_missed = true)?;
            *self.imports.lock() = imports;
        }
        if self.feed.lock().is_uncounted {
            self.recount()?;
            self.feed.lock().is_uncounted = false;
        }
        let mut learner = self.learner.lock();
        let (stored, ours) = (self.stored_lineage()?, self.lineage.lock().clone());
        let is_new = stored.revision != ours.revision;
        if !(is_new || self.is_shared() && stored.file != ours.file) {
            return Ok(has_imported);
        }
        let (theirs, lineage, _) = self.read(|store| {
            let loaded = saved::load(store)?;
            self.adopt_names(store).map(|()| loaded)
        })?;
        // The tallies and the click model stay, since the other process had only an older copy of ours.
        if theirs.known.recipe != self.recipe() || !self.is_shared() {
            self.set_recipe(theirs.known.recipe)?;
            self.recount()?;
        }
        {
            let known = &mut self.state.write().known;
            (known.repeats, known.tastes) = (theirs.known.repeats, theirs.known.tastes);
        }
        self.swap_model(&mut learner, theirs.snapshot, theirs.known.trained);
        if is_new {
            self.state.write().factors = None;
        }
        self.unlearned.lock().take();
        *self.lineage.lock() = lineage;
        Ok(is_new || has_imported)
    }

    /// Reads the counts and the items' fields afresh, and forgets what is cached of users.
    fn reload(&self) -> Result<()> {
        self.recount()?;
        for first in (0..self.item_count() as u32).step_by(ITEM_PAGE) {
            self.in_turn(&mut self.store.lock(), |store| {
                let items = store.items(ItemId(first), ITEM_PAGE)?;
                let catalogue = &mut self.state.write().catalogue;
                (first..catalogue.len() as u32).zip(items).for_each(|(id, item)| catalogue.replace(ItemId(id), item));
                Ok(())
            })?;
        }
        self.people.forget_all();
        Ok(())
    }
}
