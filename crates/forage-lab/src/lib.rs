//! Is it any good? Evaluation on held-out events, estimates from logs, simulated worlds, and a made-up shop.

#![deny(missing_docs)]

pub mod chart;
pub mod estimation;
pub mod evaluation;
mod shop;
pub mod simulation;

pub use shop::{Race, Shop, Street, Takings};
