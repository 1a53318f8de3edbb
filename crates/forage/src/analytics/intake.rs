//! What this process has been sent lately, for checking an integration. It names no user.

use std::collections::{BTreeMap, VecDeque};

use forage_data::{Event, Meaning, Millis};

use crate::api::{Warning, WarningKind};

/// How many of the latest events are kept.
const RECENT: usize = 10;
/// A sender that puts ids in the type must not fill memory.
const MOST_TYPES: usize = 100;

/// The live events that this process has taken in since it started.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Intake {
    /// By the type's name.
    pub types: BTreeMap<String, TypeIntake>,
    /// The last few, newest first.
    pub recent: VecDeque<ReceivedEvent>,
    /// How many events were odd in each way, with what was said of the latest.
    pub warnings: BTreeMap<WarningKind, (u64, String)>,
}

/// The events of one type.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TypeIntake {
    /// How the type is taken.
    pub meaning: Meaning,
    /// How many there were, leaving out retries.
    pub events: u64,
    /// How many were likes of an item in one of their user's slates.
    pub matched: u64,
    /// How many had an amount.
    pub with_amount: u64,
}

/// One event, without its user and its id.
#[derive(Clone, Debug, PartialEq)]
pub struct ReceivedEvent {
    /// When it arrived.
    pub received: Millis,
    /// Its type.
    pub kind: String,
    /// Its item.
    pub item: String,
    /// Its amount.
    pub amount: Option<f64>,
    /// Whether it had a user, and not only a session.
    pub has_user: bool,
    /// Whether it was a like of an item in one of its user's slates.
    pub is_matched: bool,
}

/// An event that has been committed.
pub(crate) struct Taken<'a> {
    pub event: &'a Event,
    pub meaning: Meaning,
    pub is_matched: bool,
}

impl Intake {
    pub(super) fn add<'a>(&mut self, events: &[Taken], warnings: impl Iterator<Item = &'a Warning>, received: Millis) {
        for &Taken { event, meaning, is_matched } in events {
            if self.types.len() < MOST_TYPES && !self.types.contains_key(&event.kind) {
                self.types.insert(event.kind.clone(), TypeIntake { meaning, events: 0, matched: 0, with_amount: 0 });
            }
            if let Some(counts) = self.types.get_mut(&event.kind) {
                counts.events += 1;
                counts.matched += u64::from(is_matched);
                counts.with_amount += u64::from(event.amount.is_some());
            }
        }
        for &Taken { event, is_matched, .. } in &events[events.len().saturating_sub(RECENT)..] {
            let (kind, item, has_user) = (event.kind.clone(), event.item.clone(), event.user.is_some());
            self.recent.push_front(ReceivedEvent { received, kind, item, amount: event.amount, has_user, is_matched });
        }
        self.recent.truncate(RECENT);
        for warning in warnings {
            let (count, latest) = self.warnings.entry(warning.kind).or_default();
            *count += warning.count as u64;
            latest.clone_from(&warning.detail);
        }
    }
}
