//! Why a simulation could not run.

use super::WorldName;

/// A result whose error is a simulation's by default.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a simulation could not run.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each variant's message says what it and its fields are")]
pub enum Error {
    #[error("unknown world `{name}`; the worlds are {known}")]
    UnknownWorld { name: String, known: String },
    #[error("unknown policy `{name}`; the policies are {known}")]
    UnknownPolicy { name: String, known: String },
    #[error("cannot read `{0}`: only `ren` and its ablations take weights, as ren:0.005 or ren:0.005:0.001")]
    BadWeights(String),
    #[error("`{0}` does not play in `linear`; use base-ren, sup-ren, linucb, random or oracle")]
    NotLinear(String),
    #[error("`{option}` is {value}, but must be from 1 to {most}")]
    OutOfRange { option: &'static str, value: usize, most: usize },
    #[error("`organic` is {0}, but must be from 0 to 1")]
    BadOrganic(f32),
    #[error("the world `{0}` is built from a real log; give one with --events")]
    NeedsEvents(WorldName),
    #[error("`{0}` is generated, and reads no --events")]
    ReadsNoEvents(WorldName),
    #[error("`{0}` is named twice")]
    NamedTwice(String),
    #[error("the simulation was interrupted")]
    Interrupted,
    #[error("no user likes {liked} items: the most is {most}; lower --liked")]
    TooFewLikes { liked: usize, most: usize },
    #[error("the log has too few {need} for the world `{world}`")]
    TooLittleData { world: WorldName, need: &'static str },
    #[error("item {item} may not be shown to user {user} at position {position}")]
    IllegalSlate { user: u32, item: u32, position: usize },
    #[error(transparent)]
    Engine(#[from] forage::Error),
    #[error(transparent)]
    Store(#[from] forage_store::Error),
    /// A failure in a player other than the engine, or in drawing a chart.
    #[error(transparent)]
    Other(Box<dyn std::error::Error + Send + Sync>),
}
