//! ISR's self-reward: LinUCB on item vectors, from any Gaussian prior.

use forage_math::{Mat, axpy, gemv, matmul, spd_solve};

use super::covariance::{Covariance, add_scaled, dot};

/// A Gaussian belief about a user's taste, before any of their feedback.
#[derive(Clone, Debug)]
pub struct Prior {
    pub(super) mean: Vec<f32>,
    pub(super) covariance: Covariance,
}

impl Prior {
    /// The paper's prior: a mean of zero and a covariance of `I / lambda`.
    pub fn isotropic(width: usize, lambda: f32) -> Self {
        Self { mean: vec![0.0; width], covariance: Covariance::isotropic(width, 1.0 / f64::from(lambda)) }
    }

    /// The mean and covariance of known users' vectors. Fewer than two say nothing, and give the paper's prior.
    pub fn population(users: &[f32], width: usize) -> Self {
        let count = users.len() / width;
        if count < 2 {
            return Self::isotropic(width, 1.0);
        }
        let mut mean = vec![0.0; width];
        users.chunks_exact(width).for_each(|user| axpy(&mut mean, 1.0 / count as f32, user));
        let entries = scatter(&centred(users, &mean), width).map(|sum| sum / (count - 1) as f64).collect();
        Self { mean, covariance: Covariance::new(width, entries) }
    }

    /// The mean of the user's vector.
    pub fn mean(&self) -> &[f32] {
        &self.mean
    }
}

/// Each row of `vectors` less `mean`.
pub(super) fn centred(vectors: &[f32], mean: &[f32]) -> Vec<f32> {
    let mut centred = vectors.to_vec();
    centred.chunks_exact_mut(mean.len()).for_each(|vector| axpy(vector, -1.0, mean));
    centred
}

/// The entries of `PᵀP`, where `P` stacks `vectors`.
pub(super) fn scatter(vectors: &[f32], width: usize) -> impl Iterator<Item = f64> {
    let (mut entries, stacked) = (vec![0.0; width * width], Mat::new(vectors, width));
    matmul(&mut entries, stacked.t(), stacked);
    entries.into_iter().map(f64::from)
}

/// One user's taste `p`, where the reward of an item with vector `q` is `pᵀq` plus noise.
///
/// With [`Prior::isotropic`] and a noise variance of 1 this is the paper's ridge regression:
///
/// ```text
/// Σ = λ I + Σ_t q_t q_tᵀ;    p̂ = Σ⁻¹ Σ_t r_t q_t;    score = p̂ᵀq + c · sqrt(qᵀ Σ⁻¹ q)
/// ```
#[derive(Clone, Debug)]
pub struct LinUcb {
    mean: Vec<f64>,
    covariance: Covariance,
    noise_variance: f64,
}

impl LinUcb {
    /// A posterior that has seen no reward yet.
    pub fn new(prior: Prior, noise_variance: f32) -> Self {
        let mean = prior.mean.into_iter().map(f64::from).collect();
        Self { mean, covariance: prior.covariance, noise_variance: f64::from(noise_variance) }
    }

    /// Learns from one reward, in time proportional to the square of the width.
    pub fn update(&mut self, item: &[f32], reward: f32) {
        let error = f64::from(reward) - self.estimate(item);
        add_scaled(&mut self.mean, error, &self.covariance.observe(item, self.noise_variance));
    }

    /// `p̂`.
    pub fn mean(&self) -> Vec<f32> {
        self.mean.iter().map(|&entry| entry as f32).collect()
    }

    /// `p̂ᵀq`.
    pub fn estimate(&self, item: &[f32]) -> f64 {
        dot(&self.mean, item)
    }

    /// `c · sqrt(qᵀ Σ⁻¹ q)` for each of these rows of `vectors`.
    pub fn bonuses(&self, vectors: &[f32], rows: &[u32], c: f32) -> Vec<f32> {
        let mut bonuses = vec![0.0; rows.len()];
        if c != 0.0 {
            self.covariance.gauge().deviations(&mut bonuses, vectors, rows);
            bonuses.iter_mut().for_each(|bonus| *bonus *= c);
        }
        bonuses
    }

    /// The estimate plus the bonus, for every row of `vectors`.
    pub fn scores(&self, vectors: &[f32], c: f32) -> Vec<f32> {
        let mut scores = vec![0.0; vectors.len() / self.mean.len()];
        gemv(&mut scores, vectors, &self.mean());
        let rows: Vec<u32> = (0..scores.len() as u32).collect();
        axpy(&mut scores, 1.0, &self.bonuses(vectors, &rows, c));
        scores
    }

    /// `‖taste − p̂‖` in the `Σ` norm, which [`Radius`] bounds. Infinite if the prior rules some direction out.
    pub fn distance(&self, taste: &[f32]) -> f64 {
        let gap: Vec<f64> = taste.iter().zip(&self.mean).map(|(&taste, mean)| f64::from(taste) - mean).collect();
        spd_solve(self.covariance.entries(), &gap)
            .map_or(f64::INFINITY, |solved| solved.iter().zip(&gap).map(|(a, b)| a * b).sum::<f64>().sqrt())
    }
}

/// ISR's equation 27: the `c` whose ellipsoid holds the true taste in every round, with probability `1 − δ`.
#[derive(Clone, Copy, Debug)]
pub struct Radius {
    /// d.
    pub width: usize,
    /// R, the sub-Gaussian scale of the noise.
    pub noise: f32,
    /// S, which the taste's norm does not exceed.
    pub taste_norm: f32,
    /// L, which no item's norm exceeds.
    pub item_norm: f32,
    /// λ, as given to [`Prior::isotropic`].
    pub lambda: f32,
    /// The chance that the radius is too small.
    pub delta: f32,
}

impl Radius {
    /// `R · sqrt(d · ln((1 + t L² / λ) / δ)) + √λ · S`, after `t` rewards.
    pub fn at(&self, t: usize) -> f32 {
        let growth = 1.0 + t as f32 * self.item_norm.powi(2) / self.lambda;
        self.noise * (self.width as f32 * (growth / self.delta).ln()).sqrt() + self.lambda.sqrt() * self.taste_norm
    }
}
