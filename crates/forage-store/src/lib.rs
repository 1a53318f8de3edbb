//! Forage's database: what is kept, and how it survives.
//!
//! A [`Store`] is one connection to the SQLite or PostgreSQL database at a [`Location`]. It gives text ids their dense
//! numbers and keeps events, items, friends, slates and models. Writes are methods of a [`Transaction`], and a
//! [`Pool`] lends connections for reads.
//! [`Store::import`] reads the files of [`Sources`] and gives an [`ImportReport`].

#![deny(missing_docs)]

mod attributes;
mod backup;
mod check;
mod copy;
mod db;
mod directory;
mod error;
mod events;
mod export;
mod feed;
mod forget;
mod friends;
mod import;
mod items;
mod kinds;
mod lease;
mod ledger;
mod models;
mod names;
mod packed;
mod pool;
mod private;
mod schema;
mod settings;
mod skipped_rows;
mod slates;
mod store;
mod tombstones;
mod transaction;
mod users;
mod withheld;

use std::hash::{BuildHasher, RandomState};

pub use attributes::MAX_ATTRIBUTE_BYTES;
pub use db::Address;
pub use error::{Error, Result};
pub use events::{EventKey, Stored, session_number};
pub use export::Exported;
pub use feed::FeedPosition;
pub use forget::{Forgotten, Selection, UndoneClick};
pub use import::{Counts, FileReport, ImportReport, Sources};
pub use items::ItemRecord;
pub use kinds::{MOST_KINDS, OVERFLOW_KIND};
pub use lease::{LEASE_TERM, Lease};
pub use ledger::{ArmSums, CREDIT_WINDOW, Figures, Grouping, Ledger, StoredArm, StoredExperiment, Sums};
pub use models::StagedModel;
pub use names::Owner;
pub use pool::Pool;
pub use slates::SlateId;
pub use store::{Location, Store};
pub use transaction::Transaction;
pub use users::Erased;
pub use withheld::Withheld;

/// A positive number that no other call, here or in another process, is likely to give.
fn random() -> i64 {
    (RandomState::new().hash_one(std::process::id()) >> 1) as i64
}
