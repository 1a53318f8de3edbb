//! Is it any good? Evaluation on held-out events, and simulated worlds.

pub mod evaluation;
pub mod simulation;
