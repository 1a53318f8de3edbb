//! Forage's database: what is kept, and how it survives.
//!
//! A [`Store`] is one connection to the SQLite or PostgreSQL database at a [`Location`]. It gives text ids their dense
//! numbers and keeps events, items, friends, slates and models. Writes are methods of a [`Transaction`], and a
//! [`Pool`] lends connections for reads.
//! [`Store::import`] reads the files of [`Sources`] and gives an [`ImportReport`].

mod backup;
mod copy;
mod db;
mod error;
mod events;
mod export;
mod friends;
mod import;
mod items;
mod models;
mod names;
mod packed;
mod pool;
mod replicas;
mod settings;
mod slates;
mod store;
mod transaction;
mod users;

pub use db::Address;
pub use error::{Error, Result};
pub use events::{Stored, session_number};
pub use export::Exported;
pub use import::{Counts, FileReport, ImportReport, Sources};
pub use items::ItemRecord;
pub use models::StagedModel;
pub use pool::Pool;
pub use slates::SlateId;
pub use store::{Location, Store};
pub use transaction::Transaction;
pub use users::Erased;
