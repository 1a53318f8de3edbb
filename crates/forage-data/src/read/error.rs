//! Why a whole file is refused.

use std::path::Path;

use super::role::Role;
use crate::rules::excerpt;

/// Why a whole file was refused.
#[derive(Debug, thiserror::Error)]
#[error("{input}: {problem}")]
pub struct ReadError {
    /// The file's path or the frame's name.
    pub input: String,
    /// What is wrong with it.
    pub problem: Problem,
}

/// What is wrong with a file, and where there is one, the option that settles it.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each variant's message documents it")]
pub enum Problem {
    #[error("{0}")]
    Io(std::io::Error),
    #[error("it is empty")]
    Empty,
    #[error("this is {0}, which Forage does not read; give the table itself, as CSV, JSON or Parquet")]
    Unsupported(&'static str),
    #[error("the {format} file cannot be read: {cause}")]
    Unreadable { format: &'static str, cause: String },
    #[error(
        "this is {0} table, whose folder still holds rows that were deleted or rewritten; \
         write its current rows to a new folder as plain Parquet"
    )]
    VersionedTable(&'static str),
    #[error("it holds different tables: {}; name one by adding it to the path, as in \"/{}\"", quoted(.0), .0[0])]
    SeveralTables(Vec<String>),
    #[error("there is no such file or sheet among {}", quoted(.0))]
    NoSuchPart(Vec<String>),
    #[error("in {part}: {problem}")]
    InPart { part: String, problem: Box<Problem> },
    #[error("the objects have more than {0} different keys")]
    TooManyKeys(usize),
    #[error("the mapping cannot be read: {0}")]
    Mapping(String),
    #[error("no {role} column among {}; name it with --column {role}=NAME", quoted(found))]
    MissingColumn { role: Role, found: Vec<String> },
    #[error("--column {role}={name} matches none of {}", quoted(found))]
    UnknownColumn { role: Role, name: String, found: Vec<String> },
    #[error("the {role} could be {first:?} or {second:?}; choose with --column {role}=NAME")]
    AmbiguousColumn { role: Role, first: String, second: String },
    /// The likeliest reading would give a result that a real log does not have.
    #[error("{doubt}; {remedy}")]
    Doubt { doubt: String, remedy: String },
    #[error(
        "dates such as {example:?} on line {line} could be day-first or month-first; \
         choose with --date-order day-first or --date-order month-first"
    )]
    AmbiguousDates { line: u64, example: String },
    #[error(
        "dates such as {example:?} on line {line} may start with the year; \
         choose with --date-order year-first, --date-order day-first or --date-order month-first"
    )]
    PerhapsYearFirst { line: u64, example: String },
    #[error("{day_first} dates are day-first and {month_first} are month-first; choose with --date-order")]
    MixedDates { day_first: u64, month_first: u64 },
    #[error(
        "{bad} of {rows} rows cannot be read, so the file is refused; the first is line {line}: {reason}\n\
         If a column was misjudged, --column ROLE=NAME names another, and --column ROLE= leaves it out."
    )]
    MostlyBad { bad: u64, rows: u64, line: u64, reason: String },
    #[error("it does not fit the header")]
    UnlikeHeader,
    /// The caller's own error takes this one's place.
    #[error("reading was stopped")]
    Stopped,
}

impl Problem {
    /// The same problem, found in one part of a folder, archive or workbook.
    pub(crate) fn within(self, part: &Path) -> Self {
        Self::InPart { part: part.display().to_string(), problem: Box::new(self) }
    }
}

// By hand, because `#[from]` would make the cause a source too, and it would be printed twice.
impl From<std::io::Error> for Problem {
    fn from(cause: std::io::Error) -> Self {
        Self::Io(cause)
    }
}

fn quoted(names: &[String]) -> String {
    names.iter().take(30).map(|name| excerpt(name)).collect::<Vec<_>>().join(", ")
}
