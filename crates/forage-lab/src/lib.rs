//! Is it any good? Evaluation on held-out events, simulated worlds, and a made-up shop.

pub mod evaluation;
mod shop;
pub mod simulation;

pub use shop::Shop;
