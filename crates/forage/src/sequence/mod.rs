//! The sequence model in service, and what it makes of a user's history.

mod embedding;
mod marginal;
mod pending;
mod retrieval;
mod snapshot;

use std::sync::Arc;

pub(crate) use embedding::UserEmbedding;
use forage_data::{ItemId, UserId};
use forage_model::{Complements, Model, Prompt, RecurrentState};
use forage_policy::Factors;
use forage_policy::click::ItemTerms;
pub(crate) use marginal::Marginal;
use parking_lot::{RwLock, RwLockReadGuard, RwLockWriteGuard};
pub(crate) use pending::{NewEvents, PendingEvents};
use quick_cache::sync::Cache;
pub(crate) use snapshot::Snapshot;

use crate::catalog::Items;

/// A catalogue of more items is searched through an index, and is fine-tuned a subset at a time.
pub(crate) const LARGE: usize = 50_000;
const ROWS_A_LOCK: usize = 2048;
const CACHED_STATES: usize = 8192;

/// What a training leaves in service.
#[derive(Clone, Default)]
pub(crate) struct Release {
    /// `None` while the log is too small to train on.
    pub snapshot: Option<Snapshot>,
    /// Whether the model began with a full training, and not from random weights.
    pub is_trained: bool,
    /// Whether the log showed that users take the same item again.
    pub repeats: bool,
    /// What was ordered together, as of the last training.
    pub complements: Arc<Complements>,
    /// The SVD of who liked what. Only `linucb` and `isr` read it, so it is made on first use if training left none.
    pub svd: Option<Arc<Factors>>,
}

/// The release in service, with counters by which caches tell that they are out of date.
#[derive(Clone, Default)]
pub(crate) struct Serving {
    release: Release,
    /// Goes up when the model is replaced or its items are moved, after which fine-tuning must start from it afresh.
    pub generation: u64,
    /// Goes up when the model is replaced or fine-tuned.
    pub weights_epoch: u64,
    /// Goes up when the SVD is made.
    pub svd_epoch: u64,
}

impl std::ops::Deref for Serving {
    type Target = Release;

    fn deref(&self) -> &Release {
        &self.release
    }
}

/// Owns the model that answers requests. Methods that take [`Items`] give every item a vector before they return.
pub(crate) struct ServingModel {
    serving: RwLock<Serving>,
    /// Where the encoder stopped reading each user, with the epoch of its weights, so that their next event costs one
    /// step and not a whole history.
    states: Cache<UserId, (u64, Arc<RecurrentState>)>,
    /// Taken after the locks of the model and of the beliefs.
    terms: RwLock<ItemTerms>,
}

fn cover(snapshot: &mut Option<Snapshot>, items: &Items) {
    if let Some(snapshot) = snapshot {
        snapshot.add_items(&items.items_from(snapshot.model.item_count()));
    }
}

/// Catches a release up with a catalogue that may have gained items and fields since it was trained.
fn adopt(release: &mut Release, items: &Items) {
    cover(&mut release.snapshot, items);
    if let Some(snapshot) = &mut release.snapshot {
        snapshot.describe_items(items, (0..items.len() as u32).map(ItemId));
    }
}

impl ServingModel {
    pub fn new(mut release: Release, items: &Items) -> Self {
        adopt(&mut release, items);
        Self::of(Serving { release, ..Serving::default() })
    }

    fn of(serving: Serving) -> Self {
        Self { serving: RwLock::new(serving), states: Cache::new(CACHED_STATES), terms: RwLock::default() }
    }

    pub fn fork(&self) -> Self {
        Self::of(self.read().clone())
    }

    pub fn read(&self) -> RwLockReadGuard<'_, Serving> {
        self.serving.read()
    }

    /// Gives a vector to each item that has none.
    pub fn cover(&self, items: &Items) {
        cover(&mut self.serving.write().release.snapshot, items);
    }

    /// Moves those of the `edited` items that had no fields until now to where their fields place them.
    pub fn describe(&self, items: &Items, edited: impl IntoIterator<Item = ItemId>) {
        let serving = &mut *self.serving.write();
        if serving.release.snapshot.as_mut().is_some_and(|snapshot| snapshot.describe_items(items, edited)) {
            serving.generation += 1;
            serving.weights_epoch += 1;
        }
    }

    /// Puts a release into service. It returns the one before, which is slow to drop and so must outlive any lock.
    #[must_use]
    pub fn replace(&self, mut release: Release, items: &Items) -> Release {
        adopt(&mut release, items);
        let mut serving = self.serving.write();
        serving.generation += 1;
        serving.weights_epoch += 1;
        std::mem::replace(&mut serving.release, release)
    }

    /// Takes in a fine-tuned [`Model::subset`] of these items, and the marginal if that was measured again.
    pub fn absorb(&self, subset: &Model, items: &[u32], marginal: Option<Marginal>) {
        // A large catalogue takes its rows a slice at a time, since requests wait meanwhile. One fine-tuning moves them
        // so little that a mixture of old and new does no harm.
        let is_large = self.read().snapshot.as_ref().is_some_and(|snapshot| snapshot.index.is_some());
        for (slice, items) in (0..).zip(items.chunks(ROWS_A_LOCK)).filter(|_| is_large) {
            let part = subset.subset(&Vec::from_iter((slice * ROWS_A_LOCK as u32..).take(items.len())));
            let mut serving = self.serving.write();
            serving.release.snapshot.iter_mut().for_each(|snapshot| snapshot.absorb(&part, items));
            RwLockWriteGuard::unlock_fair(serving);
        }
        let serving = &mut *self.serving.write();
        serving.weights_epoch += 1;
        let Release { snapshot: Some(snapshot), svd, is_trained, .. } = &mut serving.release else { return };
        snapshot.absorb(subset, if is_large { &[] } else { items });
        if let Some(mut marginal) = marginal {
            marginal.cover(&snapshot.model);
            snapshot.marginal = marginal;
            *self.terms.write() = ItemTerms::default();
            // A model that started from nothing has no training to renew the SVD, so it is renewed as the log grows.
            *svd = svd.take().filter(|_| *is_trained);
        }
    }

    pub fn set_svd(&self, svd: Arc<Factors>) {
        let mut serving = self.serving.write();
        serving.svd_epoch += 1;
        serving.release.svd = Some(svd);
    }

    /// Notes which file has the model as it now is.
    pub fn set_file(&self, file: Option<u64>) {
        self.serving.write().release.snapshot.iter_mut().for_each(|snapshot| snapshot.file = file);
    }

    /// Encodes a history with `model`, whose weights are of `epoch`, going on from where it last left this user.
    pub fn embed(&self, model: &Model, epoch: u64, user: Option<UserId>, prompt: Prompt) -> UserEmbedding {
        let earlier = user.and_then(|user| self.states.get(&user)).filter(|(made, _)| *made == epoch);
        let state = Arc::new(model.resume(earlier.as_ref().map(|(_, state)| &**state), prompt.history, prompt.query));
        user.inspect(|&user| self.states.insert(user, (epoch, state.clone())));
        UserEmbedding::new(model, prompt, state.state())
    }

    /// Has every history encoded from its start again, since any may have lost steps.
    pub fn forget_states(&self) {
        self.states.clear();
    }

    pub fn erase(&self, user: UserId) {
        self.states.remove(&user);
    }
}
