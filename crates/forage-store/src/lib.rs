//! Forage's database: what is kept, and how it survives.
//!
//! A [`Store`] is one SQLite connection. It gives text ids their dense numbers and keeps events, items, friends and
//! slates. Every call that writes is one durable transaction, and [`Store::transaction`] groups several.
//! [`Store::import`] reads the files of [`Sources`] and gives an [`ImportReport`].

mod backup;
mod error;
mod events;
mod export;
mod friends;
mod import;
mod items;
mod names;
mod packed;
mod slates;
mod store;
mod users;

pub use backup::{MODELS, model_path};
pub use error::{Error, Result};
pub use events::{Stored, session_number};
pub use export::Exported;
pub use import::{Counts, FileReport, ImportReport, Sources};
pub use slates::SlateId;
pub use store::Store;
pub use users::Erased;
