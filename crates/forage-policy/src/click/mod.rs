//! The product's own policy: calibrated click probabilities, and the doubt in them.
//!
//! The log-odds that a user clicks an item are the item's appeal to the average user, plus a weighted sum of
//! [`Signals`] about the pair, plus the effect of where it is shown.
//!
//! - [`ClickModel`] holds what is believed about items, weights and positions, and learns from each [`Trial`].
//! - [`Tastes`] places items in a small space, in which one user's clicks and skips give their [`Taste`].
//! - [`Visitor`] gathers what is known of one user, their [`Circle`] of friends included. [`ClickModel::slate`]
//!   turns it into picks, spending at most the share `explore` of the expected clicks on doubtful items.
//!   They are drawn from a [`Shortlist`], by a [`Lottery`] whose chances are known.

mod appeal;
mod blend;
mod budget;
mod circle;
mod gaussian;
mod lottery;
mod model;
mod slate;
mod taste;
#[cfg(test)]
mod tests;
mod visitor;

pub use appeal::{ItemBelief, ItemPrior};
pub use blend::Signals;
pub use budget::DEFAULT_EXPLORE;
pub use circle::{Circle, Friend, trust};
pub use lottery::{Contender, Lottery, Shortlist};
pub use model::{ClickModel, Trial};
pub use slate::{Choice, ClickRequest, Pick, Pool};
pub use taste::{Observation, Taste, Tastes};
pub use visitor::Visitor;

fn sigmoid(logit: f32) -> f32 {
    1.0 / (1.0 + (-logit).exp())
}
