//! A truncated singular value decomposition of who liked what.

use forage_math::{Mat, inline, matmul, symmetric_eigen, vectorized};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::papers::Prior;

/// Extra directions and passes of the subspace iteration, which make the weakest kept directions accurate.
const SEARCHED: usize = Factors::WIDTH + 16;
const PASSES: usize = 5;

/// Item vectors q and user vectors p such that `pᵀq` is near 1 where the user liked the item, and near 0 elsewhere.
#[derive(Clone, Debug)]
pub struct Factors {
    vectors: Vec<f32>,
    population: Prior,
    shares: Vec<f32>,
    spreads: [f32; Self::WIDTH],
    users: usize,
}

impl Factors {
    /// The rank of the decomposition.
    pub const WIDTH: usize = 32;

    /// Decomposes the likes of some users, who name each item at most once, among `items` items.
    pub fn new(likes: &[Vec<u32>], items: usize, seed: u64) -> Self {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut basis: Vec<f32> = (0..items * SEARCHED).map(|_| rng.random_range(-1.0..1.0)).collect();
        for _ in 0..PASSES {
            basis = orthonormal(&times_gram(likes, &basis));
        }
        let vectors: Vec<f32> = basis.chunks_exact(SEARCHED).flat_map(|row| &row[..Self::WIDTH]).copied().collect();

        let users: Vec<f32> = likes.iter().flat_map(|likes| sum_of_rows::<{ Self::WIDTH }>(&vectors, likes)).collect();
        let population = Prior::population(&users, Self::WIDTH);
        let count = likes.len().max(1);
        let spreads = std::array::from_fn(|at| {
            let deviations = users.iter().skip(at).step_by(Self::WIDTH).map(|value| value - population.mean()[at]);
            (deviations.map(|deviation| deviation * deviation).sum::<f32>() / count as f32).sqrt()
        });
        let mut shares = vec![0.0; items];
        likes.iter().flatten().for_each(|&item| shares[item as usize] += 1.0 / count as f32);
        Self { vectors, population, shares, spreads, users: count }
    }

    /// Every item's vector, row by row.
    pub fn vectors(&self) -> &[f32] {
        &self.vectors
    }

    /// An item's vector, which is zero for one that came later.
    pub fn item(&self, item: u32) -> &[f32] {
        self.vectors.as_chunks::<{ Self::WIDTH }>().0.get(item as usize).unwrap_or(&[0.0; Self::WIDTH])
    }

    /// The vector of a user with these likes.
    pub fn user(&self, likes: &[u32]) -> [f32; Self::WIDTH] {
        sum_of_rows(&self.vectors, likes)
    }

    /// The mean and covariance of the users' vectors.
    pub fn population(&self) -> &Prior {
        &self.population
    }

    /// The share of the users who liked each item.
    pub(crate) fn shares(&self) -> &[f32] {
        &self.shares
    }

    /// The standard deviation of each of the users' coordinates.
    pub(crate) fn spreads(&self) -> &[f32] {
        &self.spreads
    }

    pub(crate) fn users(&self) -> usize {
        self.users
    }
}

#[inline(always)]
fn sum_of_rows<const N: usize>(table: &[f32], rows: &[u32]) -> [f32; N] {
    let mut sum = [0.0; N];
    for row in rows.iter().filter_map(|&row| table.as_chunks::<N>().0.get(row as usize)) {
        sum.iter_mut().zip(row).for_each(|(sum, value)| *sum += value);
    }
    sum
}

/// `RᵀR · basis`, where `R` is the sparse matrix of likes.
fn times_gram(likes: &[Vec<u32>], basis: &[f32]) -> Vec<f32> {
    let mut product = vec![0.0; basis.len()];
    vectorized!(for likes in likes {
        let user = sum_of_rows::<SEARCHED>(basis, likes);
        for &item in likes {
            inline::axpy(&mut product.as_chunks_mut::<SEARCHED>().0[item as usize], 1.0, &user);
        }
    });
    product
}

/// The left singular vectors of `columns`, strongest first. Directions that it lacks come out as zero.
fn orthonormal(columns: &[f32]) -> Vec<f32> {
    // In f64, because this squares a range of strengths that is already squared.
    let mut gram = vec![0.0; SEARCHED * SEARCHED];
    vectorized!(for row in columns.as_chunks::<SEARCHED>().0 {
        let row = row.map(f64::from);
        for (sums, left) in gram.as_chunks_mut::<SEARCHED>().0.iter_mut().zip(row) {
            sums.iter_mut().zip(row).for_each(|(sum, right)| *sum = left.mul_add(right, *sum));
        }
    });
    let mut rotation = vec![0.0; SEARCHED * SEARCHED];
    if let Some(eigen) = symmetric_eigen(&gram, SEARCHED) {
        let negligible = 1e-11 * eigen.values[SEARCHED - 1];
        let strongest = eigen.values.iter().zip(eigen.vectors.chunks_exact(SEARCHED)).rev();
        for (row, (value, vector)) in rotation.chunks_exact_mut(SEARCHED).zip(strongest) {
            if *value > negligible {
                row.iter_mut().zip(vector).for_each(|(out, entry)| *out = (entry / value.sqrt()) as f32);
            }
        }
    }
    let mut basis = vec![0.0; columns.len()];
    matmul(&mut basis, Mat::new(columns, SEARCHED), Mat::new(&rotation, SEARCHED).t());
    basis
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn likes_of_low_rank_are_reproduced() {
        let likes: Vec<Vec<u32>> = (0..90).map(|user| (0..120).filter(|item| item % 7 == user % 7).collect()).collect();
        let factors = Factors::new(&likes, 125, 3);
        for likes in &likes {
            for item in 0..130 {
                let estimate = forage_math::dot(&factors.user(likes), factors.item(item));
                assert!((estimate - f32::from(likes.contains(&item))).abs() < 1e-3, "{item}: {estimate}");
            }
        }
    }

    #[test]
    fn an_empty_log_gives_zero_vectors() {
        assert!(Factors::new(&[], 0, 0).vectors().is_empty());
        assert_eq!(Factors::new(&[], 2, 0).vectors(), [0.0; 2 * Factors::WIDTH]);
    }
}
