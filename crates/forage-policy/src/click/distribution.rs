//! From candidates to a slate, by a draw whose every chance is known.
//!
//! A policy that always chose alike would say nothing about any other. So a little of the budget buys a random swap,
//! and with the chances in the log, what another policy would have earned can be estimated without bias.

use forage_math::inline::sigmoid;
use forage_math::vectorized;
use rand::RngExt;

use super::budget::{ScoredCandidate, clicks, spend};
use super::constants::{DEFAULT_EXPLORE, PLAIN_SHARE, SWAP_BUDGET, SWAP_SHARE, USER_OPTIMISM};

/// The dial scales the bonuses as well as capping their cost, so that turning it up does something on any catalogue.
pub(super) fn exploration_scale(explore: f32) -> f32 {
    (explore / DEFAULT_EXPLORE).sqrt()
}

/// What is believed about one item for one request, all in log-odds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Candidate {
    /// The item.
    pub item: u32,
    /// Of a click at the top of the slate.
    pub logit: f32,
    /// The standard deviation of what the user's factors add.
    pub user_sd: f32,
    /// How far the upper confidence bound of the item's bias is above its mean.
    pub ucb_bonus: f32,
}

/// All that a slate is chosen from, so that it can be chosen again with another `explore`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Candidates {
    /// First the likeliest, one for each position and in order, and then those with the highest upper confidence bounds.
    pub items: Vec<Candidate>,
    /// How much each position is looked at.
    pub position_bias: Vec<f32>,
}

/// The slates that may be shown, with their chances.
#[derive(Debug)]
pub struct SlateDistribution {
    /// Every candidate, with its whole bonuses.
    candidates: Vec<ScoredCandidate>,
    slates: Vec<(f32, Vec<ScoredCandidate>)>,
    /// For each slate, which candidates it has.
    members: Vec<Vec<bool>>,
    /// The chance that a random position is then given to a random candidate. If that one is in the slate already,
    /// the two change places.
    swap: f32,
}

impl Candidates {
    /// The most candidates for a slate of `n`. With fewer, they are all the items that may be shown.
    pub fn size(n: usize) -> usize {
        n + (n + 8).min(128)
    }

    /// What the default policy does with these candidates. Without `randomises` it leaves out the random part.
    pub fn distribution(&self, explore: f32, randomises: bool) -> SlateDistribution {
        let (exploration_scale, position_bias) = (exploration_scale(explore), &self.position_bias[..]);
        let mut candidates = vec![ScoredCandidate::default(); self.items.len()];
        vectorized!(for ((at, scored), candidate) in (0..).zip(&mut candidates).zip(&self.items) {
            let curious = candidate.logit + exploration_scale * USER_OPTIMISM * candidate.user_sd;
            let (chance, if_curious) = (sigmoid(candidate.logit), sigmoid(curious));
            let uncertainty = (sigmoid(curious + exploration_scale * candidate.ucb_bonus) - if_curious).max(0.0);
            *scored =
                ScoredCandidate { at, chance, diversity: (if_curious - chance).max(0.0), uncertainty, random: 0.0 };
        });
        let share = if randomises { explore } else { 0.0 };
        let mut slates = spend(&candidates, position_bias, explore - SWAP_BUDGET * share);
        let mut swap = 0.0;
        if share > 0.0 && candidates.len() > 1 {
            let plain = PLAIN_SHARE * share.min(DEFAULT_EXPLORE);
            slates.iter_mut().for_each(|(chance, _)| *chance *= 1.0 - plain);
            slates
                .push((plain, candidates[..position_bias.len()].iter().map(|scored| scored.with_bonus(0.0)).collect()));
            let loss: f32 =
                slates.iter().map(|(chance, slate)| chance * swap_loss(slate, &candidates, position_bias)).sum();
            let affordable = SWAP_BUDGET * share * clicks(&candidates, position_bias) / loss.max(f32::MIN_POSITIVE);
            swap = affordable.min(SWAP_SHARE * share);
        }
        let members = |(_, slate): &(f32, Vec<ScoredCandidate>)| {
            let mut members = vec![false; candidates.len()];
            slate.iter().for_each(|scored| members[scored.at as usize] = true);
            members
        };
        SlateDistribution { members: slates.iter().map(members).collect(), candidates, slates, swap }
    }
}

/// The clicks that a swap loses, averaged over every position and candidate.
fn swap_loss(slate: &[ScoredCandidate], candidates: &[ScoredCandidate], position_bias: &[f32]) -> f32 {
    let chances = |candidates: &[ScoredCandidate]| candidates.iter().map(|scored| scored.chance).sum::<f32>();
    let (n, m) = (slate.len() as f32, candidates.len() as f32);
    ((m + n) * clicks(slate, position_bias)
        - position_bias.iter().sum::<f32>() * (chances(candidates) + chances(slate)))
        / (n * m)
}

impl SlateDistribution {
    /// The chance that the candidate with this index is shown at `position`.
    pub fn propensity(&self, candidate: usize, position: usize) -> f32 {
        let given = |((chance, slate), members): (&(f32, Vec<ScoredCandidate>), &Vec<bool>)| {
            let pair = self.swap / (slate.len() * self.candidates.len()) as f32;
            chance
                * match members[candidate] {
                    _ if slate[position].at as usize == candidate => {
                        1.0 - pair * (slate.len() + self.candidates.len() - 2) as f32
                    }
                    true => 2.0 * pair,
                    false => pair,
                }
        };
        self.slates.iter().zip(&self.members).map(given).sum::<f32>().min(1.0)
    }

    /// Whether every candidate has a chance at every position.
    pub(super) fn covers(&self) -> bool {
        self.swap > 0.0
    }

    /// A slate, and the share of the likeliest one's clicks that it is expected to lose.
    pub(super) fn draw(&self, position_bias: &[f32], random: &mut impl RngExt) -> (Vec<ScoredCandidate>, f32) {
        let mut luck: f32 = random.random();
        let drawn = self.slates.iter().find(|(chance, _)| {
            luck -= chance;
            luck < 0.0
        });
        let mut slate = drawn.unwrap_or(&self.slates[0]).1.clone();
        if random.random::<f32>() < self.swap {
            let (position, at) = (random.random_range(0..slate.len()), random.random_range(0..self.candidates.len()));
            // Scores stay with their positions, so that they still fall.
            let in_place_of = |scored: ScoredCandidate, old: ScoredCandidate| ScoredCandidate {
                random: old.score() - scored.score(),
                ..scored
            };
            let leaving = slate[position];
            let coming = match slate.iter_mut().find(|scored| scored.at as usize == at) {
                Some(scored) => std::mem::replace(scored, in_place_of(leaving, *scored)),
                None => self.candidates[at],
            };
            slate[position] = in_place_of(coming, leaving);
        }
        let cost = 1.0 - clicks(&slate, position_bias) / clicks(&self.candidates, position_bias);
        (slate, cost.max(0.0))
    }
}
