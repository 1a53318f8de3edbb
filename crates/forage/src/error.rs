//! What can go wrong.

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error(transparent)]
    Store(#[from] forage_store::Error),
    #[error(transparent)]
    Model(#[from] forage_model::Error),
    /// The caller's mistake, in the named field of a request, an event or the settings.
    #[error("{field} {problem}")]
    Invalid { field: &'static str, problem: String },
    /// The named field refers to something that is not there.
    #[error("there is no {what} {id:?}")]
    Unknown { field: &'static str, what: &'static str, id: String },
    #[error("there is no {} to go back to; those kept are {kept:?}", wanted.map_or("earlier version".into(), |number| format!("version {number}")))]
    NoVersion { wanted: Option<u64>, kept: Vec<u64> },
    #[error("the saved state has format version {found}, and this Forage reads up to {supported}: upgrade Forage")]
    Newer { found: u32, supported: u32 },
    #[error("the saved state is damaged: run `forage train` to rebuild it from the stored events")]
    Damaged,
}

impl Error {
    pub(crate) fn invalid(field: &'static str, problem: impl Into<String>) -> Self {
        Self::Invalid { field, problem: problem.into() }
    }
}
