//! Scoring a catalogue for one visitor.

use forage_math::{axpy, log_sum_exp, vectorized};
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;

use super::constants::USER_OPTIMISM;
use super::distribution::exploration_scale;
use super::{Candidate, Candidates, ClickModel, Features, ItemFactors, Part, Pool, UserPosterior, sigmoid};
use crate::top::top;

/// What a slate is chosen for.
#[derive(Clone, Copy)]
pub struct ClickRequest<'a> {
    /// The space that `user` was fitted in.
    pub item_factors: &'a ItemFactors,
    /// Whom it is for.
    pub user: &'a UserPosterior,
    /// The log of how much likelier their segments make some items, by ascending item.
    pub segments: &'a [(u32, f32)],
    /// Whether they have liked nothing yet.
    pub first_visit: bool,
    /// Where in the application it goes.
    pub placement: &'a str,
    /// How many items to pick.
    pub n: usize,
    /// The largest share of the slate's expected clicks to spend on learning, from 0 to 1.
    pub explore: f32,
    /// Whether to add the random part, which is of use only if the slate is logged.
    pub randomises: bool,
    /// For the draw.
    pub seed: u64,
}

/// One item of a slate. Its score is the sum of the first six figures.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Pick {
    /// The chance of a click at the top of the slate, leaving friends aside.
    pub relevance: f32,
    /// What friends add to that chance.
    pub friends: f32,
    /// The bonus for what showing it would teach about the user.
    pub diversity: f32,
    /// The bonus for what it would teach about the item.
    pub uncertainty: f32,
    /// What a random swap gave or took to put it here.
    pub random: f32,
    /// What the caller's offset adds to the chance.
    pub boost: f32,
    /// The item.
    pub item: u32,
    /// Whether it is here only to be tried: it is not among the likeliest.
    pub explored: bool,
    /// The chance that it had of being put here, where that is known.
    pub propensity: Option<f32>,
    /// To be handed back with the answer, in a [`Trial`](super::Trial).
    pub features: Features,
}

impl Pick {
    /// The sum of its parts.
    pub fn score(&self) -> f32 {
        self.relevance + self.friends + self.diversity + self.uncertainty + self.random + self.boost
    }
}

/// A slate, and how it was chosen.
#[derive(Clone, Debug, Default)]
pub struct Choice {
    /// By falling score.
    pub picks: Vec<Pick>,
    /// The share of the likeliest slate's clicks that this one is expected to lose.
    pub cost: f32,
    /// Empty unless each of its items had a chance at each position.
    pub candidates: Candidates,
}

impl From<Vec<Pick>> for Choice {
    fn from(picks: Vec<Pick>) -> Self {
        Self { picks, ..Self::default() }
    }
}

impl ClickModel {
    /// The best `n` items for a visitor, or all that may be shown if they are fewer.
    ///
    /// There is a value for each item of `pool`, or else of the catalogue, in `sequence`, which is its
    /// [`Features::sequence`], and in `offsets`: -inf if it must not be shown, and otherwise the log of its boost.
    pub fn slate(&self, request: &ClickRequest, pool: Option<&Pool>, sequence: &[f32], offsets: &[f32]) -> Choice {
        let &ClickRequest { item_factors, user, explore, randomises, .. } = request;
        let weights = self.weights();
        let sequence_weight = weights.sequence * item_factors.choice();
        let item_at = |at: u32| pool.map_or(at, |pool| pool.items[at as usize]);
        let place_of = |item: u32| match pool {
            Some(pool) => pool.items.binary_search(&item).ok(),
            None => Some(item as usize).filter(|&at| at < sequence.len()),
        };
        let gather = |all: &[f32]| match pool {
            Some(pool) => pool.items.iter().map(|&item| all[item as usize]).collect(),
            None => all.to_vec(),
        };

        let mut logits: Vec<f32> = gather(&self.item_biases.means);
        axpy(&mut logits, sequence_weight, sequence);
        let normaliser = || pool.map_or_else(|| log_sum_exp(&logits), |pool| pool.normaliser);
        let (unliked, favourites) = user.social.logit_offsets(normaliser, |item| place_of(item).map(|at| logits[at]));
        // Factors come after friends, so that a skip also lowers the items that only friends speak for.
        match pool {
            Some(pool) => item_factors.add_logit_offsets_of(&pool.items, &user.factors, weights.factors, &mut logits),
            None => item_factors.add_logit_offsets(&user.factors, weights.factors, &mut logits),
        }
        let mut add = |item, logit_offset| place_of(item).into_iter().for_each(|at| logits[at] += logit_offset);
        favourites
            .iter()
            .chain(request.segments)
            .for_each(|&(item, logit_offset)| add(item, weights.friends * logit_offset));
        for &(item, (skipped, clicked)) in &user.streaks {
            add(item, weights.skipped * skipped + weights.clicked * clicked);
        }
        axpy(&mut logits, 1.0, offsets);

        let mut places = top(&logits, request.n);
        let n = places.len();
        let (scale, has) = (exploration_scale(explore), |part| f32::from(self.regression.has(part)));
        let optimism = has(Part::Uncertainty);
        if explore > 0.0 {
            let mut ucb_bonuses = gather(&self.item_biases.ucb_bonuses);
            vectorized!(for (ucb_bonus, logit) in ucb_bonuses.iter_mut().zip(&logits) {
                *ucb_bonus = ucb_bonus.mul_add(scale * optimism, *logit);
            });
            places.iter().for_each(|&at| ucb_bonuses[at as usize] = f32::NEG_INFINITY);
            places.extend(top(&ucb_bonuses, Candidates::size(n) - n));
        }
        let level = self.regression.intercept(request.placement, request.first_visit) + weights.friends * unliked;
        let candidate = |&at: &u32| {
            let (item, raw) = (item_at(at), logits[at as usize] + level);
            let [logit, upper_bound] = [0.0, optimism * self.item_biases.ucb_bonuses[item as usize]]
                .map(|bonus| self.calibration.apply(raw + bonus));
            Candidate { item, logit, user_sd: 0.0, ucb_bonus: upper_bound - logit }
        };
        let mut items: Vec<Candidate> = places.iter().map(candidate).collect();
        if explore * has(Part::Diversity) * has(Part::Factors) > 0.0 {
            let scored: Vec<(u32, f32)> =
                items.iter().map(|one| (one.item, one.logit + scale * one.ucb_bonus)).collect();
            let user_sds = item_factors.user_sds(&user.factors, &scored, n, scale * USER_OPTIMISM);
            items.iter_mut().zip(user_sds).for_each(|(candidate, user_sd)| candidate.user_sd = user_sd);
        }

        let candidates = Candidates { items, position_bias: self.position_bias(n) };
        let distribution = candidates.distribution(explore, randomises);
        let (slate, cost) =
            distribution.draw(&candidates.position_bias, &mut Xoshiro256PlusPlus::seed_from_u64(request.seed));
        let picks = slate.iter().enumerate().map(|(position, scored)| {
            let at = scored.at as usize;
            let (item, logit) = (candidates.items[at].item, logits[places[at] as usize] + level);
            let (skipped, clicked) = lookup(&user.streaks, item);
            let (factors, friends) =
                (item_factors.logit_offset(&user.factors, item), unliked + lookup(&favourites, item));
            let peers = friends + lookup(request.segments, item);
            let offset = offsets[places[at] as usize];
            let less = |logit_offset: f32| sigmoid(self.calibration.apply(logit - logit_offset));
            let chance = if offset == 0.0 { scored.chance } else { less(offset) };
            let relevance = if friends == 0.0 { chance } else { less(offset + weights.friends * friends) };
            Pick {
                relevance,
                friends: chance - relevance,
                boost: scored.chance - chance,
                diversity: scored.diversity,
                uncertainty: scored.uncertainty,
                random: scored.random,
                item,
                explored: at >= n,
                propensity: randomises.then(|| distribution.propensity(at, position)),
                features: Features {
                    sequence: item_factors.choice() * sequence[places[at] as usize],
                    factors,
                    friends: peers,
                    skipped,
                    clicked,
                },
            }
        });
        Choice {
            picks: picks.collect(),
            cost,
            candidates: if distribution.covers() { candidates } else { Default::default() },
        }
    }

    /// How much each of the first `n` positions is looked at. It never rises, or the likeliest order would not be best.
    fn position_bias(&self, n: usize) -> Vec<f32> {
        let lowest = |least: &mut f32, position: usize| {
            *least = least.min(self.regression.position(position.try_into().unwrap_or(u16::MAX)));
            Some(least.exp())
        };
        (0..n).scan(0.0, lowest).collect()
    }
}

fn lookup<T: Copy + Default>(sorted: &[(u32, T)], item: u32) -> T {
    sorted.binary_search_by_key(&item, |&(item, _)| item).map(|at| sorted[at].1).unwrap_or_default()
}
