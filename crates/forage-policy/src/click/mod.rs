//! The product's own policy: calibrated click probabilities, and their uncertainty.
//!
//! The log-odds that a user clicks an item are the item's bias, plus a weighted sum of [`Features`] of the pair, plus
//! the effect of where it is shown.
//!
//! - [`ClickModel`] holds the posteriors of item biases, weights and positions, and learns from each [`Trial`].
//! - [`ItemFactors`] places items in a small space, in which one user's clicks and skips give their [`UserFactors`].
//! - [`Segments`] say what the users who share a [`Trait`], such as a country, like more than others do.
//! - [`UserPosterior`] gathers what is known of one user, their [`SocialPrior`] of friends included.
//!   [`ClickModel::slate`] turns it into picks, spending at most the share `explore` of the expected clicks on
//!   uncertain items. They are drawn from [`Candidates`], by a [`SlateDistribution`] whose propensities are known.
//!
//! The numbers that are chosen and not learned are all in `constants.rs`.

mod budget;
mod calibration;
mod constants;
mod distribution;
mod factor_fit;
mod factors;
pub mod format1;
mod gaussian;
mod item_bias;
mod model;
mod optimism;
mod part;
mod pooling;
mod regression;
mod retrieval;
mod segments;
mod slate;
mod social;
#[cfg(test)]
mod tests;
mod user;

pub use constants::DEFAULT_EXPLORE;
pub use distribution::{Candidate, Candidates, SlateDistribution};
pub use factors::{ItemFactors, Observation, UserFactors};
pub use item_bias::{ItemBelief, ItemPrior};
pub use model::{ClickModel, Trial};
pub use part::Part;
pub use pooling::Kind;
pub use regression::Features;
pub use retrieval::{ItemTerms, Pool, Rules, Sources, UserLogits};
pub use segments::{Member, Segments, Trait};
pub use slate::{Choice, ClickRequest, Pick};
pub use social::{Friend, SocialPrior, trust};
pub use user::UserPosterior;

fn sigmoid(logit: f32) -> f32 {
    1.0 / (1.0 + (-logit).exp())
}
