//! The product's own policy: calibrated click probabilities, and the doubt in them.
//!
//! The log-odds that a user clicks an item are the item's appeal to the average user, plus a weighted sum of
//! [`Features`] about the pair, plus the effect of where it is shown.
//!
//! - [`ClickModel`] holds what is believed about items, weights and positions, and learns from each [`Trial`].
//! - [`ItemFactors`] places items in a small space, in which one user's clicks and skips give their [`UserFactors`].
//! - [`UserPosterior`] gathers what is known of one user, their [`SocialPrior`] of friends included. [`ClickModel::slate`]
//!   turns it into picks, spending at most the share `explore` of the expected clicks on doubtful items.
//!   They are drawn from a [`Candidates`], by a [`SlateDistribution`] whose chances are known.

mod budget;
mod distribution;
mod factors;
mod gaussian;
mod item_bias;
mod model;
mod regression;
mod slate;
mod social;
#[cfg(test)]
mod tests;
mod user;

pub use budget::DEFAULT_EXPLORE;
pub use distribution::{Candidate, Candidates, SlateDistribution};
pub use factors::{ItemFactors, Observation, UserFactors};
pub use item_bias::{ItemBelief, ItemPrior};
pub use model::{ClickModel, Trial};
pub use regression::Features;
pub use slate::{Choice, ClickRequest, Pick, Pool};
pub use social::{Friend, SocialPrior, trust};
pub use user::UserPosterior;

fn sigmoid(logit: f32) -> f32 {
    1.0 / (1.0 + (-logit).exp())
}
