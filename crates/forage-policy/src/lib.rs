//! Given estimates and their uncertainty, what do we show? No I/O.
//!
//! - [`click`] is the product's own policy, which learns from skips as well as clicks.
//! - [`papers`] has REN, SupREN, LinUCB and ISR.
//! - [`Factors`] is the low-rank summary of who liked what, from which both take their first idea of tastes.
//! - [`Index`] arranges a large catalogue so that a slate reads little of it.

#![deny(missing_docs)]

mod changes;
pub mod click;
mod factors;
mod index;
pub mod papers;
mod top;

pub use factors::Factors;
pub use index::Index;
pub use top::top;
