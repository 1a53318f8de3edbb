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
//!
//! A program that serves live users imports its log once, and then leaves the engine to learn by itself:
//!
//! ```no_run
//! use forage::{Engine, Event, Import, Request, Settings};
//!
//! let engine = Engine::open("shop", Settings::default())?;
//! engine.import(&Import::default().events("orders.csv").items("products.csv"))?;
//! engine.train(&mut forage::silently)?;
//! let learning = engine.learn_in_background(2)?;
//!
//! let slate = engine.recommend(&Request::for_user("ann").n(5).filter("in_stock"))?;
//! let (item, recommendation) = (slate.items[0].item.clone(), slate.id.map(|id| id.0));
//! engine.observe(&[Event { user: Some("ann".into()), item, recommendation, ..Event::default() }])?;
//!
//! learning.stop()?;
//! # Ok::<(), forage::Error>(())
//! ```

#![deny(missing_docs)]

// Each folder may use only those that are listed before it in ARCHITECTURE.md.
mod analytics;
mod api;
mod background;
mod catalog;
mod engine;
mod feedback;
mod impressions;
mod ingest;
mod parts;
mod portable;
mod ranking;
mod registry;
mod replica;
mod sequence;
mod serving;
mod storage;
mod training;
mod users;

pub use analytics::{
    Activity, ArmResult, Counts, Estimate, Experiment, Gain, GroupReport, Intake, ItemGroup, ItemReport, LoggedItem,
    LoggedSlate, Measure, ReceivedEvent, Span, StatsRow, Totals, TypeIntake,
};
pub use api::{
    Arm, BadEntry, Basis, Boost, Clock, Error, EventBatch, Forgotten, Goal, History, Id, Import, Kind, Optimism,
    PastEvent, Pin, Policy, Quota, Receipt, Recipe, Recommendation, RecommendationId, Recommended, Repeats, Request,
    Result, Settings, Status, UserKey, Version, Warning, WarningKind, Window, now,
};
pub use background::Background;
pub use catalog::BASE_SCENARIO;
pub use engine::Engine;
pub use forage_data::{Event, Fields, Friendship, Item, Millis, ReadOptions, field_text};
pub use forage_model::{Effort, Encoder, Progress};
pub use forage_policy::click::{DEFAULT_EXPLORE, ItemBelief, Part};
pub use forage_policy::papers::{RenWeights, Trust};
pub use forage_store::{
    CREDIT_WINDOW, Error as StoreError, Exported, Grouping, ImportReport, Location, Selection, Store,
};
pub use ingest::Edit;
pub use ranking::Ranker;
pub use registry::{back_up, copy, export, stored_recipe};
pub use serving::ItemPage;
pub use storage::DirLock;
pub use training::{Comparison, Retrained, Trained, silently};
