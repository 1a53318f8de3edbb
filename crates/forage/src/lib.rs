//! A recommender that explores. It learns what each person wants next, tries what it is unsure of, learns from
//! the answer, and uses a newcomer's friends.
//!
//! ```
//! use forage::{Engine, Event, Request, Settings};
//!
//! let engine = Engine::in_memory(Settings::default())?;
//! let click = |user: &str, item: &str| Event { user: Some(user.into()), item: item.into(), ..Event::default() };
//! engine.observe(&[click("ann", "tea"), click("ann", "mug"), click("bo", "tea"), click("cy", "jam")])?;
//! engine.train(&mut forage::silently)?;
//!
//! let slate = engine.recommend(&Request { user: Some("cy".into()), n: 2, ..Request::default() })?;
//! assert_eq!(slate.items[0].item, "tea");
//!
//! // The mug was clicked, and the tea passed over.
//! engine.feedback(slate.id.unwrap(), &["mug"])?;
//! # Ok::<(), forage::Error>(())
//! ```
//!
//! - [`Engine`] is the recommender. It can be shared between threads.
//! - [`Request`] says whom to recommend for, and from which items.
//! - [`Recommendation`] is the answer, with each score split into its parts.
//!
//! [`Settings`] say how to serve, and a [`Recipe`] how to train.

mod catalogue;
mod eligibility;
mod engine;
mod error;
mod filter;
mod gate;
mod impressions;
mod items;
mod learning;
mod observe;
mod outbox;
mod people;
mod policies;
mod recipe;
mod recommend;
mod request;
mod retraining;
mod saved;
mod settings;
mod snapshot;
mod state;
mod training;
mod unlearned;
mod users;
mod versions;

pub use engine::Engine;
pub use error::{Error, Result};
pub use filter::{MAX_FILTER_BYTES, MAX_FILTER_DEPTH};
pub use forage_data::{Event, Fields, Friendship, Item, Millis};
pub use forage_model::{Encoder, Progress};
pub use forage_policy::click::DEFAULT_EXPLORE;
pub use forage_policy::papers::{RenWeights, Trust};
pub use forage_store::{Error as StoreError, Store};
pub use gate::Comparison;
pub use impressions::now;
pub use outbox::MAX_PAGED_ITEMS;
pub use people::Name;
pub use recipe::{Recipe, Repeats};
pub use request::{Basis, Boost, Recommendation, RecommendationId, Recommended, Request};
pub use retraining::Retrained;
pub use saved::back_up;
pub use settings::{Optimism, Policy, Settings};
pub use training::{Trained, silently};
pub use users::{History, PastEvent};
pub use versions::{Status, Version};
