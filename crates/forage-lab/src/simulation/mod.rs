//! Policies played against simulated users.
//!
//! [`simulate`] draws a world once for each seed, and plays every [`Contestant`] in each draw through the same engine
//! that serves. Worlds that need real data take a [`Log`]. [`report`] draws the [`Results`] as a web page, and
//! [`paper`] lists the runs that repeat REN's experiments.
//!
//! A world sees a recommender only as a [`Player`], so [`simulate_player`] can test one that is not the engine.
//!
//! ```
//! use forage_lab::simulation::{Options, WorldName, simulate};
//!
//! let contestants = vec!["oracle".parse()?, "random".parse()?];
//! let options = Options { contestants, seeds: 2, steps: Some(50), ..Options::new(WorldName::SynS) };
//! let results = simulate(&options, None, &|| ())?;
//! assert!(results.policies[0].1.mean > results.policies[1].1.mean);
//! # Ok::<(), forage_lab::simulation::Error>(())
//! ```

mod calibration;
mod contestant;
mod engine_player;
mod error;
mod log;
mod options;
mod paper;
mod player;
mod recent_popular;
mod report;
mod runner;
mod seat;
mod summary;
#[cfg(test)]
mod tests;
mod verdict;
mod worlds;

pub use calibration::Decile;
pub use contestant::{Contestant, Role};
pub use error::{Error, Result};
pub use log::Log;
pub use options::{Options, WorldName};
pub use paper::{paper, sweep};
pub use player::{Past, PastEvent, Player, Visit};
pub use report::report;
pub use runner::{Results, simulate, simulate_player};
pub use summary::Summary;

pub use crate::chart::Point;
