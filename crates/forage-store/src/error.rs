use std::io;
use std::path::{Path, PathBuf};

use forage_data::MAX_ID_BYTES;

use crate::MAX_ATTRIBUTE_BYTES;

/// What the store's calls return.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why the store could not do what was asked. A write that fails changes nothing, unless its error says otherwise.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what its variant means")]
pub enum Error {
    #[error("there is no recommender in {0}; create one with `forage train`")]
    Missing(String),
    #[error("{place} has schema version {found}, but this Forage reads version {supported}; upgrade Forage")]
    Newer { place: String, found: usize, supported: usize },
    #[error("{} must be upgraded, but an older Forage has it open; stop that first", .0.display())]
    InUse(PathBuf),
    #[error("{} is damaged or is not a Forage database; restore a backup into a new directory", .0.display())]
    NotAStore(PathBuf),
    #[error(
        "{} held a recommender, but its forage.db is gone; restore a backup into a new directory, or remove this one \
         to start afresh",
        .0.display()
    )]
    DatabaseLost(PathBuf),
    #[error("a restore into {} was interrupted; run it again", .0.display())]
    HalfRestored(PathBuf),
    #[error("{} was deleted or replaced while it was open, so nothing more is stored; restart Forage", .0.display())]
    Replaced(PathBuf),
    #[error("the database is damaged; restore it from a backup")]
    Corrupt,
    #[error("the database holds a damaged record of {0}; restore it from a backup")]
    Damaged(&'static str),
    #[error("{what} id is {bytes} bytes long, but must have 1 to {MAX_ID_BYTES}")]
    IdLength { what: &'static str, bytes: usize },
    #[error("a user's attributes may have {MAX_ATTRIBUTE_BYTES} bytes in all, not {0}")]
    TooManyAttributes(usize),
    #[error("{0} is not empty, and nothing is overwritten; choose another place")]
    Occupied(String),
    #[error("model file {0} is missing; `forage train` makes a new model from the stored events")]
    NoModel(u64),
    #[error("cannot read {}", path.display())]
    Unreadable { path: PathBuf, source: io::Error },
    #[error("the database's address is wrong: {0}")]
    BadAddress(String),
    /// This leaves it unknown whether a write was made.
    #[error("the database cannot be reached: {0}")]
    Unreachable(String),
    /// What the caller has read from the database may no longer hold, so it must read everything afresh.
    #[error("the database has been restarted, restored or failed over; try again")]
    OutOfStep,
    #[error("the database failed: {0}")]
    Postgres(String),
    #[error("cannot restore from {}", path.display())]
    BadBackup { path: PathBuf, source: io::Error },
    #[error(
        "{} is missing, cut short or changed, so the export is not whole; if you edited it on purpose, delete the \
         export.json beside it",
        .0.display()
    )]
    BadExport(PathBuf),
    #[error("the disk is full or refuses writes")]
    Full,
    #[error("the database is busy, and the wait for it ran out; try again")]
    Busy,
    #[error("an event needs a user or a session")]
    Nobody,
    #[error("there are more than {} event types", u16::MAX)]
    TooManyKinds,
    #[error("the store cannot be copied in the middle of a transaction")]
    CopyDuringWrite,
    #[error("an import may have {} events, impressions or names; split it", u32::MAX / 2)]
    TooManyEvents,
    #[error("{path}: nothing to import: {why}")]
    NothingToImport { path: String, why: String },
    #[error("the import stopped when only a part was stored; run it again, and it adds just the rest")]
    PartlyImported(#[source] Box<Error>),
    #[error(transparent)]
    Read(#[from] forage_data::ReadError),
    #[error("cannot write to {}", path.display())]
    Write { path: PathBuf, source: io::Error },
    #[error("the database failed: {0}")]
    Database(rusqlite::Error),
}

impl Error {
    /// Whether the database is away or busy, so that the same call may well succeed a little later.
    pub fn is_passing(&self) -> bool {
        matches!(self, Self::Unreachable(_) | Self::OutOfStep | Self::Busy)
    }

    pub(crate) fn occupied(path: &Path) -> Self {
        Self::Occupied(path.display().to_string())
    }

    pub(crate) fn reading(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::Unreadable { path: path.to_owned(), source }
    }

    pub(crate) fn writing(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::Write { path: path.to_owned(), source }
    }
}

// By hand, because `#[from]` would make the cause a source too, and it would be printed twice.
impl From<rusqlite::Error> for Error {
    fn from(cause: rusqlite::Error) -> Self {
        use rusqlite::ErrorCode::{DatabaseBusy, DatabaseCorrupt, NotADatabase};
        use rusqlite::ffi::{SQLITE_FULL, SQLITE_IOERR_SHMOPEN, SQLITE_IOERR_SHMSIZE, SQLITE_IOERR_WRITE};
        match cause.sqlite_error().map(|error| (error.code, error.extended_code.get())) {
            Some((_, SQLITE_FULL | SQLITE_IOERR_WRITE | SQLITE_IOERR_SHMSIZE | SQLITE_IOERR_SHMOPEN)) => Self::Full,
            Some((DatabaseBusy, _)) => Self::Busy,
            Some((DatabaseCorrupt | NotADatabase, _)) => Self::Corrupt,
            _ => Self::Database(cause),
        }
    }
}
