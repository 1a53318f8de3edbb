//! Given a history, what does this user want next?
//!
//! - A [`Model`] is an immutable snapshot. Given a history and a [`VisitQuery`], which asks for the rest of this visit
//!   or for the whole of the next, it computes a state θ. Item k's logit is θ·μ_k + b_k, plus a
//!   [further bias](Model::repeat_biases) if it is in the history or often follows its end.
//!   A [`RecurrentState`] lets the next state cost one step.
//! - [`train`] fits one to a log, and checks it against counting on held-out [`Case`]s.
//! - A [`Tuner`] carries a model forward from fresh feedback, one small step at a time.
//! - [`Complements`] are counted beside a model, and sharpen what it says of the rest of an order.
//!
//! ```
//! use std::ops::ControlFlow;
//! use forage_data::{Item, ItemId, Sequences, Step};
//! use forage_model::{Moment, TrainOptions, train};
//!
//! // Everybody walks through 20 items in order, from a different start.
//! let walk = |from: u32, length: u32| (from..from + length).map(|at| Step::click(ItemId(at % 20)));
//! let histories: Sequences = (0..100).map(|user| walk(user, 8)).collect();
//! let items = vec![Item::default(); 20];
//! let options = TrainOptions::default();
//! let (model, _report) = train(&histories, &items, &options, &mut |_| ControlFlow::Continue(()))?;
//!
//! let history: Vec<Step> = walk(3, 4).collect();
//! let state = model.state(&history, model.query(&history, Moment::default()));
//! let logits = model.logits(&state);
//! assert_eq!(logits[7], forage_math::max(&logits));
//! # Ok::<(), forage_model::Error>(())
//! ```

#![deny(missing_docs)]

mod comparison;
mod complements;
mod counting;
mod error;
mod file;
mod holdout;
mod layers;
mod learner;
mod metadata;
mod model;
mod neighbours;
mod network;
mod options;
mod pack;
mod profile;
mod rank;
mod reading;
mod recurrent;
mod repeat;
mod subset;
mod table;
mod timeline;
mod train;
mod transitions;
mod trend;
mod tuner;

pub use comparison::Comparison;
pub use complements::Complements;
pub use error::Error;
pub use holdout::{Case, is_established, scramble_sets};
pub use model::{Model, Prompt};
pub use options::{Effort, Encoder, Settings, TrainOptions};
pub use rank::Rank;
pub use recurrent::RecurrentState;
pub use repeat::Repeats;
pub use timeline::{Moment, VisitQuery, has_sets, has_visits, visits};
pub use train::{Contest, Progress, Stream, TrainReport, Trial, Validation, train, train_streaming, trusted_histories};
pub use tuner::{Example, Tuner};

type Random = rand::rngs::Xoshiro256PlusPlus;
