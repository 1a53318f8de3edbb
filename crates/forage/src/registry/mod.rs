//! The model registry: putting a model into service, saving it with the learned state, and going back to an older one.
//!
//! The model is a numbered file. The learned state and the manifest are values in the store, written after that file
//! and in one transaction. So a save that is cut short leaves the previous one whole.

mod copies;
pub(crate) mod envelope;
pub(crate) mod format1;
mod learned;
mod load;
mod manifest;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub use copies::{back_up, copy, export};
use forage_data::{Step, UserId};
use forage_model::Model;
use forage_policy::click::ItemFactors;
use forage_store::Error as StoreError;
pub(crate) use learned::LearnedState;
pub(crate) use load::Checkpoint;
use load::StandIn;
pub use load::stored_recipe;
pub(crate) use manifest::{Manifest, Occasion};
use parking_lot::{Mutex, MutexGuard};

use crate::api::{Error, Result};
use crate::feedback::Beliefs;
use crate::replica::Replica;
use crate::sequence::{Marginal, Release, Snapshot};
use crate::storage::prune_feed;

pub(crate) struct ModelRegistry {
    replica: Arc<Replica>,
    /// Held by a [`Publisher`]. It is taken before any lock of the replica's.
    publishing: Mutex<()>,
    /// The manifest as this engine last read or wrote it.
    manifest: Mutex<Manifest>,
    /// Whether an earlier version serves because the saved model could not be read.
    has_stand_in: AtomicBool,
}

impl ModelRegistry {
    pub fn new(replica: Arc<Replica>, manifest: Manifest) -> Self {
        Self {
            replica,
            publishing: Mutex::default(),
            manifest: Mutex::new(manifest),
            has_stand_in: AtomicBool::default(),
        }
    }

    pub fn manifest(&self) -> Manifest {
        self.manifest.lock().clone()
    }

    pub fn has_stand_in(&self) -> bool {
        self.has_stand_in.load(Relaxed)
    }

    /// The manifest in the store, which another process may have changed.
    pub fn stored_manifest(&self) -> Result<Manifest> {
        self.replica.storage.read(Manifest::read)
    }

    /// Waits for the sole right to change the model in service.
    pub fn publisher(&self) -> Publisher<'_> {
        Publisher { registry: self, replica: &self.replica, _turn: self.publishing.lock() }
    }
}

/// While this is held, nobody else changes or saves the model in service.
pub(crate) struct Publisher<'a> {
    registry: &'a ModelRegistry,
    replica: &'a Replica,
    _turn: MutexGuard<'a, ()>,
}

impl Publisher<'_> {
    /// Puts a release into service, with new item factors for the click model if there are any. It saves nothing.
    pub fn publish(&self, release: Release, item_factors: Option<ItemFactors>) {
        let Replica { catalog, model, learner, .. } = self.replica;
        let previous = model.replace(release, &catalog.read());
        item_factors.into_iter().for_each(|factors| learner.set_item_factors(factors));
        learner.end_surges();
        learner.refresh_priors();
        self.registry.has_stand_in.store(false, Relaxed);
        drop(previous);
    }

    /// Puts other weights into service, and keeps what training found out about the log.
    pub fn publish_weights(&self, model: Model, is_trained: bool) -> Result<()> {
        let marginal = self.measure_marginal(&model)?;
        let release = {
            let serving = self.replica.model.read();
            let (complements, svd) = (serving.complements.clone(), serving.svd.clone());
            Release { snapshot: None, is_trained, repeats: serving.repeats, complements, svd }
        };
        self.publish(Release { snapshot: Some(Snapshot::new(model, marginal)), ..release }, None);
        Ok(())
    }

    /// Serves an earlier version in place of a model that could not be read. It saves nothing, since the caller may
    /// only be allowed to read.
    pub fn publish_stand_in(&self, StandIn { version, model }: StandIn) -> Result<()> {
        self.publish_weights(model, true)?;
        self.registry.manifest.lock().serving = Some(version);
        self.registry.has_stand_in.store(true, Relaxed);
        Ok(())
    }

    /// Puts a fine-tuned [`Model::subset`] of these items into service, with its marginal if that was measured again.
    pub fn publish_tuned(&self, subset: &Model, items: &[u32], marginal: Option<Marginal>) {
        let changes_priors = marginal.is_some();
        self.replica.model.absorb(subset, items, marginal);
        if changes_priors {
            self.replica.learner.refresh_priors();
        }
    }

    /// A model's marginal item distribution, over a sample of the store's users.
    pub fn measure_marginal(&self, model: &Model) -> Result<Marginal> {
        // Most of a shop's sessions may have been shown a slate and done nothing, so each draw moves on to an active one.
        let mut sample = self.replica.storage.read(|store| {
            let users = store.user_count()?;
            let firsts = (0..users).step_by(users.div_ceil(Marginal::USERS).max(1)).map(|first| UserId(first as u32));
            Ok(firsts.filter_map(|first| store.next_active_user(first).transpose()).collect::<Result<Vec<_>, _>>()?)
        })?;
        sample.dedup();
        let users: Vec<_> = sample.into_iter().map(|user| self.replica.users.get(user)).collect::<Result<_>>()?;
        let histories: Vec<&[Step]> = users.iter().map(|user| &*user.history.recent).collect();
        Ok(Marginal::new(model, &histories))
    }

    /// Saves the model in service and the learned state. It says whether it did, which it does not if another process
    /// has trained or rolled back meanwhile and the occasion yields to that.
    pub fn save(&self, occasion: Occasion) -> Result<bool> {
        match self.try_save(occasion) {
            // Another process has just removed the file that had our model, so this time it is written again.
            Err(Error::Store(StoreError::NoModel(_))) => self.try_save(occasion),
            saved => saved,
        }
    }

    fn try_save(&self, occasion: Occasion) -> Result<bool> {
        let Replica { storage, catalog, model, learner, metrics, settings, .. } = self.replica;
        // Only a training may replace a manifest that is damaged, since it needs nothing of the earlier models.
        let read_manifest =
            if let Occasion::Trained { .. } = occasion { Manifest::read_or_restart } else { Manifest::read };
        let (kept, is_durable) = (storage.read(read_manifest)?.files(), storage.location().is_some());
        // While no write is made, no new item queues for the model's lock, and so no request queues behind one.
        let no_writes = self.replica.writer();
        let (mut file, bytes) = match model.read().snapshot.as_ref().filter(|_| is_durable) {
            None => (None, None),
            Some(Snapshot { file: Some(file), .. }) if kept.contains(file) => (Some(*file), None),
            Some(snapshot) => (None, Some(snapshot.model.to_bytes())),
        };
        // Events need not also wait for a large model to reach the disk.
        drop(no_writes);
        let staged = bytes.map(|bytes| storage.read(|store| Ok(store.stage_model(&bytes)?))).transpose()?;

        let mut writer = self.replica.writer();
        self.replica.flush_slates(&mut writer)?;
        let sealed = is_durable.then(|| {
            let position = storage.position();
            let (recipe, metrics) = (catalog.recipe(), metrics.to_saved());
            let (serving, beliefs) = (model.read(), learner.read());
            envelope::seal(&LearnedState {
                metrics,
                applied: position.applied.number,
                ..LearnedState::of(recipe, &serving, &beliefs)
            })
        });
        let (ours, has_model) = (self.registry.manifest(), model.read().snapshot.is_some());
        let written = writer.transaction(|tx| {
            let mut manifest = read_manifest(tx)?;
            if manifest.revision != ours.revision && occasion.yields() {
                return Ok(None);
            }
            let older = tx.model_numbers()?;
            match (staged, file) {
                (Some(staged), _) => file = Some(tx.keep_model(staged)?),
                (None, Some(file)) if !manifest.files().contains(&file) => return Err(StoreError::NoModel(file).into()),
                _ => {}
            }
            // These differ while a stand-in serves.
            manifest.serving = ours.serving;
            manifest.record(occasion, has_model, file, settings.clock.now());
            sealed.map(|sealed| learned::write(tx, &sealed)).transpose()?;
            manifest.write(tx)?;
            prune_feed(tx)?;
            Ok(Some((manifest, older)))
        })?;
        let Some((manifest, mut unused)) = written else { return Ok(false) };
        unused.retain(|number| !manifest.files().contains(number));
        model.set_file(file);
        *self.registry.manifest.lock() = manifest;
        writer.remove_models(&unused)?;
        Ok(true)
    }

    /// Serves a kept version as it was trained, and returns its number.
    pub fn roll_back(&self, to: Option<u64>) -> Result<u64> {
        let (number, file) = self.registry.stored_manifest()?.rollback_target(to)?;
        let model = self.replica.storage.read(|store| load::load_model(store, file))?;
        // Events that are not counted now would be taken for new ones, and bring on a training.
        self.replica.recount()?;
        self.publish_weights(model, true)?;
        let events = self.replica.learner.read().events;
        self.save(Occasion::RolledBack { to: number, events }).map(|_| number)
    }

    /// Serves the model that another process has trained or rolled back to, or that the leader of the replicas has
    /// fine-tuned. Says whether there was a training or a rollback.
    pub fn follow_store(&self) -> Result<bool> {
        let replica = self.replica;
        let (stored, ours, is_shared) =
            (self.registry.stored_manifest()?, self.registry.manifest(), replica.storage.is_shared());
        let is_new_version = stored.revision != ours.revision;
        if !(is_new_version || is_shared && stored.file != ours.file) {
            return Ok(false);
        }
        let Checkpoint { manifest, mut release, state, stand_in } = replica.storage.read(|store| {
            let checkpoint = Checkpoint::load(store)?;
            replica.extend_catalog(store).map(|()| checkpoint)
        })?;
        // Our counts and click model stay, since the other process had only an older copy of them.
        if state.recipe != replica.catalog.recipe() || !is_shared {
            replica.set_recipe(state.recipe)?;
            replica.recount()?;
        }
        release.svd = replica.model.read().svd.clone().filter(|_| !is_new_version);
        let Beliefs { item_factors, segments, segments_at, .. } = state.beliefs.into_owned();
        replica.learner.set_segments(segments, segments_at);
        // The model in service is nearer to a damaged one than any kept version is.
        if stand_in.is_none() {
            self.publish(release, Some(item_factors));
            replica.pending.take();
        }
        self.registry.has_stand_in.store(stand_in.is_some(), Relaxed);
        *self.registry.manifest.lock() = manifest;
        Ok(is_new_version)
    }
}
