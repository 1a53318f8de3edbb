//! Given beliefs and doubts, what do we show? No I/O.

pub mod click;
pub mod papers;
