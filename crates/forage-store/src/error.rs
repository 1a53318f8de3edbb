use std::path::{Path, PathBuf};

use forage_data::MAX_ID_BYTES;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why the store could not do what was asked. A write that fails changes nothing.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("there is no recommender in {0}; create one with `forage train`")]
    Missing(String),
    #[error("{place} has schema version {found}, but this Forage reads version {supported}; upgrade Forage")]
    Newer { place: String, found: i32, supported: i32 },
    #[error("{} is damaged or is not a Forage database; restore it from a backup", .0.display())]
    NotAStore(PathBuf),
    #[error("the database holds a damaged record of {0}; restore it from a backup")]
    Damaged(&'static str),
    #[error("{what} id is {bytes} bytes long, but must have 1 to {MAX_ID_BYTES}")]
    IdLength { what: &'static str, bytes: usize },
    #[error("{0} is not empty, and nothing is overwritten; choose another place")]
    Occupied(String),
    #[error("model file {0} is missing; train again to replace it")]
    NoModel(u64),
    #[error("cannot read {}", path.display())]
    Unreadable { path: PathBuf, source: std::io::Error },
    #[error("the database's address is wrong: {0}")]
    BadAddress(String),
    /// Unlike the others, this leaves it unknown whether a write was made.
    #[error("the database cannot be reached: {0}")]
    Unreachable(String),
    #[error("the database failed: {0}")]
    Postgres(String),
    #[error("cannot restore from {}", path.display())]
    BadBackup { path: PathBuf, source: std::io::Error },
    #[error("the disk is full or refuses writes, so nothing was stored")]
    Full,
    #[error("another process, such as an import or a backup, has held the database for too long; try again")]
    Busy,
    #[error("an event needs a user or a session")]
    Nobody,
    #[error("there are more than {} event types", u16::MAX)]
    TooManyKinds,
    #[error("the store cannot be copied in the middle of a transaction")]
    CopyDuringWrite,
    #[error("a file has more than {} events; split it", u32::MAX)]
    TooManyEvents,
    #[error("{path}: nothing to import: {why}")]
    NothingToImport { path: String, why: String },
    #[error(transparent)]
    Read(#[from] forage_data::ReadError),
    #[error("cannot write to {}", path.display())]
    Write { path: PathBuf, source: std::io::Error },
    #[error("the database failed: {0}")]
    Database(rusqlite::Error),
}

impl Error {
    pub(crate) fn occupied(path: &Path) -> Self {
        Self::Occupied(path.display().to_string())
    }

    pub(crate) fn writing(path: &Path) -> impl FnOnce(std::io::Error) -> Self {
        move |source| Self::Write { path: path.to_owned(), source }
    }
}

// By hand, because `#[from]` would make the cause a source too, and it would be printed twice.
impl From<rusqlite::Error> for Error {
    fn from(cause: rusqlite::Error) -> Self {
        use rusqlite::ffi::{SQLITE_BUSY, SQLITE_FULL, SQLITE_IOERR_SHMSIZE, SQLITE_IOERR_WRITE};
        match cause.sqlite_error().map(|error| error.extended_code.get()) {
            Some(SQLITE_FULL | SQLITE_IOERR_WRITE | SQLITE_IOERR_SHMSIZE) => Self::Full,
            Some(SQLITE_BUSY) => Self::Busy,
            _ => Self::Database(cause),
        }
    }
}
