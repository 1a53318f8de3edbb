//! Given estimates and their uncertainty, what do we show? No I/O.
//!
//! - [`click`] is the product's own policy, which learns from skips as well as clicks.
//! - [`papers`] has REN, SupREN, LinUCB and ISR.
//! - [`Factors`] is the low-rank summary of who liked what, from which both take their first idea of tastes.

#![deny(missing_docs)]

pub mod click;
mod factors;
pub mod papers;
mod top;

pub use factors::Factors;
pub use top::top;
