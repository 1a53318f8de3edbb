//! Reading the log for a training, in memory that is sized by the catalogue.
//!
//! A log that fits is read whole. Of a longer one a sample of the users stays in memory, and the rest are read from
//! the store a part at a time, in each epoch.

use forage_data::{Sequences, UserId};

use crate::api::Result;
use crate::replica::Replica;

/// How much of a log is in memory at once.
#[derive(Clone, Copy)]
pub(super) struct Budget {
    /// The events that stay there, or that many for each item if those are more.
    pub resident: usize,
    pub resident_an_item: usize,
    /// The events of each part that passes through.
    pub part: usize,
}

impl Budget {
    /// What is fitted to the sample alone, such as trends and neighbours, gains little from more than this.
    pub const USUAL: Self = Self { resident: 6_000_000, resident_an_item: 16, part: 500_000 };
}

/// What a training reads.
pub(super) struct Log {
    /// The weighted histories that stay in memory, indexed by [`UserId`]. Those of the other users are empty.
    pub histories: Sequences,
    /// The other users, in their parts.
    pub parts: Vec<Vec<UserId>>,
    /// How many events were stored, those that training leaves out included.
    pub events: usize,
    /// How many erasures there had been. The histories have none of the erased.
    pub erasures: u64,
}

impl Log {
    /// `wanted` users are in memory, whatever the log's length.
    pub fn read(replica: &Replica, budget: Budget, wanted: impl Fn(UserId) -> bool) -> Result<Self> {
        replica.storage.read(|store| {
            let (events, erasures) = (store.event_count()?, store.erasure_count()?);
            // Users are dealt in turn, so that each part has as many old users and new ones as any other.
            let all = events.div_ceil(budget.part).max(1);
            let resident = budget.resident.max(budget.resident_an_item * replica.catalog.len()) / budget.part;
            let part_of = |user: UserId| (user.index() % all).checked_sub(resident).filter(|_| !wanted(user));
            let mut histories = store.sequences_where(|user| part_of(user).is_none())?;
            replica.weigh_log(store, &mut histories)?;
            let mut parts = vec![Vec::new(); all.saturating_sub(resident)];
            for user in (0..histories.len() as u32).map(UserId) {
                part_of(user).into_iter().for_each(|part| parts[part].push(user));
            }
            Ok(Self { histories, parts, events, erasures })
        })
    }
}

/// The weighted histories of one part's users, on the first `items` items.
pub(super) fn read_part(replica: &Replica, users: &[UserId], items: usize) -> Result<Sequences> {
    replica.storage.read(|store| {
        let mut histories = store.sequences_of(users)?;
        replica.weigh_log(store, &mut histories)?;
        histories.retain_mut(|step| step.item.index() < items);
        Ok(histories)
    })
}
