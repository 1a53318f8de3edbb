//! What can go wrong.

use std::path::PathBuf;

/// Why a model could not be trained or read.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each variant's message says what it and its fields mean")]
pub enum Error {
    #[error(
        "the log is too small to train on: it has {transitions} liked events that follow another, on {items} items, \
         and training needs {needed} on at least 2 items"
    )]
    TooSmall { transitions: usize, items: usize, needed: usize },
    #[error("training diverged: the loss became {loss} at step {step}")]
    Diverged { loss: f32, step: usize },
    #[error("training was interrupted")]
    Interrupted,
    #[error("training could not read the log: {0}")]
    Unreadable(Box<dyn std::error::Error + Send + Sync>),
    #[error("{name} is {value}, but must be {allowed}")]
    BadOption { name: &'static str, value: f64, allowed: String },
    #[error("unknown {what} `{name}`: choose one of {choices}")]
    UnknownName { what: &'static str, name: String, choices: String },
    #[error("a history names item {item}, but the catalogue has {items} items")]
    UnknownItem { item: u32, items: usize },
    #[error("the model file {path} is damaged ({reason}); train again to replace it")]
    Damaged { path: PathBuf, reason: String },
    #[error("the model file {path} has format {found}, which is newer than this Forage's {supported}; upgrade Forage")]
    NewerFormat { path: PathBuf, found: u32, supported: u32 },
}
