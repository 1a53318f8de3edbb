//! The policies of two papers.
//!
//! REN is Wang, Ma, Ding and Wang, *Context Uncertainty in Contextual Bandits with Applications to Recommender
//! Systems*, AAAI 2022. [`ren_slate`] is its score and its slates, and [`BaseRen`] and [`SupRen`] are the algorithms
//! that its proofs are about.
//!
//! ISR is Wang, Hoi, Liu and Ester, *Interactive Social Recommendation*, CIKM 2017. [`LinUcb`] and [`Radius`] are its
//! self-reward. [`Prior::with_friends`] and [`trust_weights`] are our reconstruction of its social reward.
//!
//! Tables of vectors are row-major slices.

mod covariance;
mod linucb;
mod ren;
mod score_queue;
mod social;
mod supren;
#[cfg(test)]
mod tests;

pub use linucb::{LinUcb, Prior, Radius};
pub use ren::{RenPick, RenRequest, RenWeights, ren_slate, row_norms};
pub use social::{Friends, Trust, trust_weights};
pub use supren::{Arms, BaseRen, Choice, Confidence, SupRen};
