//! What the policy knows of one user.

use super::{ItemFactors, Observation, SocialPrior, Trait, UserFactors};

/// One user's factors, friends, and latest answers to each item.
#[derive(Clone, Debug)]
pub struct UserPosterior {
    /// What puts them into segments.
    pub traits: Vec<Trait>,
    pub(super) factors: UserFactors,
    pub(super) social: SocialPrior,
    /// The `skipped` and `clicked` features of each item that they were shown, by ascending item.
    pub(super) streaks: Vec<(u32, (f32, f32))>,
}

impl UserPosterior {
    /// A user with these answers, oldest first.
    pub fn new(
        item_factors: &ItemFactors,
        observations: &[Observation],
        social: SocialPrior,
        traits: Vec<Trait>,
    ) -> Self {
        let mut by_item = observations.to_vec();
        by_item.sort_by_key(|observation| observation.item);
        let streak = |answers: &[Observation]| {
            let last = answers[answers.len() - 1];
            let length = (answers.iter().rev().take_while(|one| one.clicked == last.clicked).count() as f32).ln_1p();
            (last.item, if last.clicked { (0.0, length) } else { (length, 0.0) })
        };
        let streaks = by_item.chunk_by(|a, b| a.item == b.item).map(streak).collect();
        Self { traits, factors: item_factors.infer(observations), social, streaks }
    }
}
