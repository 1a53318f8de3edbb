//! What callers give an engine and get back: requests, answers, settings and errors. It is plain data, and uses no
//! other folder.

mod answer;
mod arm;
mod clock;
mod error;
mod events;
mod forgotten;
mod id;
mod import;
mod lenient;
mod recipe;
mod request;
mod row;
mod settings;
mod status;
mod user_key;

pub use answer::{Basis, History, PastEvent, Recommendation, RecommendationId, Recommended};
pub use arm::Arm;
pub use clock::{Clock, now};
pub use error::{Error, Result};
pub use events::{BadEntry, EventBatch, Receipt, Warning, WarningKind};
pub use forage_model::Repeats;
pub use forgotten::Forgotten;
pub use id::Id;
pub use import::Import;
pub use recipe::Recipe;
pub use request::{Boost, Request};
pub(crate) use request::{Condition, Effect};
pub use row::{Goal, Kind, Pin, Quota, Window};
pub(crate) use settings::check_explore;
pub use settings::{Optimism, Policy, Settings};
pub use status::{Status, Version};
pub use user_key::UserKey;
pub(crate) use user_key::usual_spelling;
