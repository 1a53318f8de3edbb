//! What can go wrong.

use std::path::PathBuf;

/// A result whose error is the engine's by default.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an engine could not do what was asked.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The database or its files failed.
    #[error(transparent)]
    Store(#[from] forage_store::Error),
    /// Training failed or was interrupted, or a model file cannot be read.
    #[error(transparent)]
    Model(#[from] forage_model::Error),
    /// The caller's mistake.
    #[error("{field} {problem}")]
    Invalid {
        /// The field at fault, in a request, an event or the settings.
        field: &'static str,
        /// What is wrong, as words that follow the field's name.
        problem: String,
    },
    /// One entry of a batch is wrong, so none was stored.
    #[error(transparent)]
    Entry(#[from] super::BadEntry),
    /// A field refers to something that is not there.
    #[error("there is no {what} {id:?}")]
    Unknown {
        /// The field that refers to it.
        field: &'static str,
        /// What sort of thing is missing, such as "item".
        what: &'static str,
        /// The id that was given.
        id: String,
    },
    /// A rollback has no model to go to.
    #[error("there is no {} to go back to; those kept are {kept:?}", wanted.map_or("earlier version".into(), |number| format!("version {number}")))]
    NoVersion {
        /// The version that was asked for, if one was.
        wanted: Option<u64>,
        /// The versions that a rollback could go to.
        kept: Vec<u64>,
    },
    /// A later release of Forage wrote the saved state.
    #[error("the saved state has format version {found}, and this Forage reads up to {supported}: upgrade Forage")]
    Newer {
        /// The format that it is in.
        found: u32,
        /// The newest format that this release reads.
        supported: u32,
    },
    /// The saved state fails its checksum, or cannot be decoded.
    #[error("the saved state is damaged: run `forage train` to rebuild it from the stored events")]
    Damaged,
    /// Another process serves the directory. Two would each miss the events that the other was sent.
    #[error("another `forage serve`, or a program like it, is using {}; stop it first", .0.display())]
    Locked(PathBuf),
    /// A thread of [`Background`](crate::Background) learning panicked.
    #[error("the {0} thread failed")]
    Crashed(&'static str),
}

impl Error {
    /// Whether the database is away or busy, so that the same call may well succeed a little later.
    pub fn is_passing(&self) -> bool {
        matches!(self, Self::Store(error) if error.is_passing())
    }

    /// Whether a later release of Forage has written to the store, so that this one can do no more with it.
    pub fn is_newer(&self) -> bool {
        use forage_model::Error::NewerFormat;
        matches!(
            self,
            Self::Newer { .. } | Self::Store(forage_store::Error::Newer { .. }) | Self::Model(NewerFormat { .. })
        )
    }

    pub(crate) fn invalid(field: &'static str, problem: impl Into<String>) -> Self {
        Self::Invalid { field, problem: problem.into() }
    }
}
