//! Friends as a prior. This is our reconstruction of ISR's social reward, from the paper's abstract.
//!
//! With `P` the friends' vectors less the population's mean, a user's taste is `θ = p + Pᵀw`. Both `p` and the
//! weights `w` are Gaussian, so `θ` is too, and one [`LinUcb`] explores both however many friends there are.

use forage_math::{axpy, gemv};
use serde::{Deserialize, Serialize};

use super::covariance::Covariance;
use super::linucb::{LinUcb, Prior, centred, scatter};

/// The share of the population's covariance that is left to a user's own part, once friends explain the rest.
const OWN_SHARE: f64 = 0.5;
/// The variances of all of a user's weights add up to about this. With more, the weights chase noise.
const TOTAL_WEIGHT_VARIANCE: f64 = 0.03;

/// Whether feedback changes the weight of each friend.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Trust {
    /// Friends keep their starting weights.
    Equal,
    #[default]
    /// The user's answers move the weights.
    Learned,
}

/// One user's friends.
#[derive(Clone, Copy, Debug)]
pub struct Friends<'a> {
    /// Their tastes, in the space of the population's.
    pub vectors: &'a [f32],
    /// How much each counts at the start, where the population counts for 1. All are 1 if not given.
    pub weights: Option<&'a [f32]>,
}

impl Friends<'_> {
    /// `w₀`, which is `1 / (k + 1)` for each of `k` equal friends.
    fn starting_weights(&self, width: usize) -> Vec<f32> {
        let count = self.vectors.len() / width;
        let given = self.weights.map_or_else(|| vec![1.0; count], <[f32]>::to_vec);
        assert_eq!(given.len(), count);
        let total = 1.0 + given.iter().map(|weight| weight.abs()).sum::<f32>();
        given.into_iter().map(|weight| weight / total).collect()
    }
}

/// `1 / λ_w`: the variance of each weight among `friends`.
fn weight_variance(friends: usize) -> f64 {
    TOTAL_WEIGHT_VARIANCE / (friends + 1) as f64
}

impl Prior {
    /// The prior of a member of this population who has these friends. With none it is the population's own.
    pub fn with_friends(&self, friends: &Friends, trust: Trust) -> Self {
        let width = self.mean.len();
        let (offsets, weights) = (centred(friends.vectors, &self.mean), friends.starting_weights(width));
        let mut mean = self.mean.clone();
        offsets.chunks_exact(width).zip(&weights).for_each(|(offset, &weight)| axpy(&mut mean, weight, offset));
        if trust == Trust::Equal || weights.is_empty() {
            return Self { mean, covariance: self.covariance.clone() };
        }
        let mix = |(own, social): (&f64, f64)| OWN_SHARE * own + weight_variance(weights.len()) * social;
        let entries = self.covariance.entries().iter().zip(scatter(&offsets, width)).map(mix).collect();
        Self { mean, covariance: Covariance::new(width, entries) }
    }
}

/// The weight that each friend has earned, given the user's item vectors and rewards.
///
/// `ŵ = w₀ + P C⁻¹ (θ̂ − θ₀) / λ_w`. At the posterior mean, `C⁻¹ (θ̂ − θ₀)` equals the sum of each item's vector times
/// its residual over the noise variance, so `C` need not be inverted, nor even be invertible.
pub fn trust_weights(
    population: &Prior,
    friends: &Friends,
    noise_variance: f32,
    observations: &[(&[f32], f32)],
) -> Vec<f32> {
    let width = population.mean.len();
    let mut user = LinUcb::new(population.with_friends(friends, Trust::Learned), noise_variance);
    observations.iter().for_each(|&(item, reward)| user.update(item, reward));
    let mut pull = vec![0.0; width];
    for &(item, reward) in observations {
        axpy(&mut pull, (reward - user.estimate(item) as f32) / noise_variance, item);
    }
    let mut weights = friends.starting_weights(width);
    let mut agreement = vec![0.0; weights.len()];
    gemv(&mut agreement, &centred(friends.vectors, &population.mean), &pull);
    axpy(&mut weights, weight_variance(agreement.len()) as f32, &agreement);
    weights
}
