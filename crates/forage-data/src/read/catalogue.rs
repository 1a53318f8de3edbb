//! The ids of a catalogue, kept to check that an event log uses the same ones.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::HashSet;
use foldhash::fast::FixedState;

/// A set of item ids. Only their hashes are kept, and a copy is cheap.
#[derive(Clone, Debug, Default)]
pub struct CatalogueIds(Arc<HashSet<u64>>);

impl CatalogueIds {
    /// Adds the ids of another catalogue.
    pub fn extend(&mut self, other: &Self) {
        if self.is_empty() {
            self.clone_from(other);
        } else if !other.is_empty() {
            Arc::make_mut(&mut self.0).extend(other.0.iter());
        }
    }

    pub(crate) fn contains(&self, id: &str) -> bool {
        self.0.contains(&Self::hash(id))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn insert(&mut self, id: &str) {
        Arc::make_mut(&mut self.0).insert(Self::hash(id));
    }

    fn hash(id: &str) -> u64 {
        FixedState::default().hash_one(id)
    }
}
