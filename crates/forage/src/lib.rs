//! A recommender that explores. It learns what each person wants next, tries what it is unsure of, learns from
//! the answer, and uses a newcomer's friends.
//!
//! A whole run: store a catalogue and a log, train, recommend, learn from the answer, and open it again.
//!
//! ```
//! use forage::{Engine, Event, Item, Request, Settings};
//! use serde_json::json;
//!
//! let dir = tempfile::tempdir()?;
//! let engine = Engine::open(&dir, Settings::default())?;
//!
//! // A series of 30 books, and readers who each go through a stretch of it.
//! let book = |number: u32| format!("book-{number}");
//! let describe = |number| Item { id: book(number), fields: [("price".into(), json!(number))].into_iter().collect() };
//! engine.put_items(&(0..30).map(describe).collect::<Vec<_>>())?;
//! let read = |user: &str, number| Event { user: Some(user.into()), item: book(number), ..Event::default() };
//! let stretch = |reader: u32| (0..6).map(move |step| read(&format!("reader-{reader}"), (reader + step) % 30));
//! engine.observe(&(0..300).flat_map(stretch).collect::<Vec<_>>())?;
//! engine.train(&mut forage::silently)?;
//!
//! // Ann's events count at once, with no more training.
//! engine.observe(&[read("ann", 6), read("ann", 7)])?;
//! let request = Request { user: Some("ann".into()), n: 3, filter: Some("price < 20".into()), ..Request::default() };
//! let slate = engine.recommend(&request)?;
//! assert_eq!(slate.items[0].item, "book-8");
//!
//! // She took that one and passed over the others, and both teach the engine.
//! engine.feedback(slate.id.expect("a user's slate is tracked"), &["book-8"])?;
//! engine.save()?;
//!
//! // `forage serve --dir` and the Python package open the same directory.
//! let engine = Engine::open(&dir, Settings::default())?;
//! assert_eq!(engine.recommend(&request)?.items[0].item, "book-9");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! - [`Engine`] is the recommender. It can be shared between threads.
//! - [`Request`] says whom to recommend for, and from which items.
//! - [`Recommendation`] is the answer, with each score split into its parts.
//!
//! [`Settings`] say how to serve, and a [`Recipe`] how to train.

mod books;
mod catalogue;
mod effects;
mod eligibility;
mod engine;
mod error;
mod estimate;
mod experiment;
mod filter;
mod gate;
mod impressions;
mod insight;
mod item_set;
mod items;
mod learning;
mod observe;
mod opening;
mod outbox;
mod part;
mod people;
mod policies;
mod portable;
mod recipe;
mod recommend;
mod request;
mod retraining;
mod saved;
mod scan;
mod settings;
mod similar;
mod snapshot;
mod state;
mod training;
mod unlearned;
mod updates;
mod users;
mod versions;

pub use books::{Counts, Totals};
pub use engine::Engine;
pub use error::{Error, Result};
pub use estimate::Estimate;
pub use experiment::{Arm, ArmResult, Experiment};
pub use forage_data::{Event, Fields, Friendship, Item, Millis};
pub use forage_model::{Effort, Encoder, Progress};
pub use forage_policy::click::{DEFAULT_EXPLORE, ItemBelief};
pub use forage_policy::papers::{RenWeights, Trust};
pub use forage_store::{Error as StoreError, Location, Store};
pub use gate::Comparison;
pub use impressions::now;
pub use insight::{Activity, ItemReport, Roll};
pub use people::Name;
pub use portable::Ranker;
pub use recipe::{Recipe, Repeats};
pub use request::{Basis, Boost, Recommendation, RecommendationId, Recommended, Request};
pub use retraining::Retrained;
pub use saved::{back_up, copy};
pub use settings::{Optimism, Policy, Settings};
pub use training::{Trained, silently};
pub use users::{History, PastEvent};
pub use versions::{Status, Version};
