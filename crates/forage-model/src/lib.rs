//! Given a history, what does this user want next?
//!
//! - A [`Model`] is an immutable snapshot. It turns a history into a state θ, and item k's logit is θ·μ_k + b_k,
//!   plus a [repeat bias](Model::repeat_biases) if it is in the history. A [`RecurrentState`] lets the next state cost one step.
//! - [`train`] fits one to a log, choosing its settings from the log's statistics.
//! - A [`Tuner`] carries a model forward from fresh feedback, one small step at a time.
//!
//! ```
//! use std::ops::ControlFlow;
//! use forage_data::{Item, ItemId, Sequences, Step};
//! use forage_model::{TrainOptions, train};
//!
//! // Everybody walks through 20 items in order, from a different start.
//! let walk = |from: u32, length: u32| (from..from + length).map(|at| Step::click(ItemId(at % 20)));
//! let histories: Sequences = (0..100).map(|user| walk(user, 8)).collect();
//! let items = vec![Item::default(); 20];
//! let options = TrainOptions { repeats: true, ..TrainOptions::default() };
//! let (model, _report) = train(&histories, &items, &options, &mut |_| ControlFlow::Continue(()))?;
//!
//! let state = model.state(&walk(3, 4).collect::<Vec<_>>());
//! let logits = model.logits(&state);
//! assert_eq!(logits[7], forage_math::max(&logits));
//! # Ok::<(), forage_model::Error>(())
//! ```

mod error;
mod file;
mod layers;
mod learner;
mod metadata;
mod model;
mod network;
mod options;
mod pack;
mod rank;
mod recurrent;
mod repeat;
mod subset;
mod table;
mod train;
mod trend;
mod tuner;

pub use error::Error;
pub use model::Model;
pub use options::{Effort, Encoder, Settings, TrainOptions};
pub use rank::Rank;
pub use recurrent::RecurrentState;
pub use train::{Progress, TrainReport, Trial, Validation, train};
pub use tuner::{Example, Tuner};

type Random = rand::rngs::Xoshiro256PlusPlus;
