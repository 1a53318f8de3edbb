//! k-means in two levels: the items into groups, and each group into clusters.
//!
//! A vector then meets about twice the square root of the number of centres, and not all of them. That makes it quick
//! enough to be done whenever a model is loaded, so no index is ever stored.

use std::ops::Range;

use forage_math::{Mat, axpy, dot, gemv, inline, matmul_bias, vectorized};
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;

/// The mean number of items in a cluster.
const CLUSTER: usize = 256;
/// Centres are fitted to this many vectors each, in this many rounds.
const SAMPLE_A_CENTRE: usize = 48;
const ROUNDS: usize = 4;
/// How many vectors are compared with the centres in one product.
const CHUNK: usize = 256;

/// A vector for each item.
#[derive(Clone, Copy)]
pub(super) struct Vectors<'a> {
    pub values: &'a [f32],
    pub width: usize,
}

impl<'a> Vectors<'a> {
    pub fn of(self, item: u32) -> &'a [f32] {
        &self.values[item as usize * self.width..][..self.width]
    }

    pub fn mean(self, items: &[u32]) -> Vec<f32> {
        let mut mean = vec![0.0; self.width];
        items.iter().for_each(|&item| axpy(&mut mean, 1.0 / items.len() as f32, self.of(item)));
        mean
    }

    /// Divides `items` into at most `count` parts, none of them empty.
    fn divide(self, items: &[u32], count: usize) -> Vec<Vec<u32>> {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
        let sample = Vec::from_iter(items.sample(&mut random, count * SAMPLE_A_CENTRE).copied());
        let mut centres = Vec::from_iter(sample.iter().take(count).flat_map(|&item| self.of(item)).copied());
        for _ in 0..ROUNDS {
            centres = self.assign(&sample, &centres).iter().flat_map(|part| self.mean(part)).collect();
        }
        self.assign(items, &centres)
    }

    /// The items that are nearest to each centre that has any.
    fn assign(self, items: &[u32], centres: &[f32]) -> Vec<Vec<u32>> {
        let halves = Vec::from_iter(centres.chunks_exact(self.width).map(|centre| -0.5 * dot(centre, centre)));
        let (mut parts, mut gathered, mut closeness) = (vec![Vec::new(); halves.len()], Vec::new(), Vec::new());
        for items in items.chunks(CHUNK) {
            gathered.clear();
            items.iter().for_each(|&item| inline::prefetch(self.of(item).as_ptr(), self.width));
            items.iter().for_each(|&item| gathered.extend_from_slice(self.of(item)));
            closeness.resize(items.len() * halves.len(), 0.0);
            matmul_bias(&mut closeness, Mat::new(&gathered, self.width), Mat::new(centres, self.width).t(), &halves);
            vectorized!(for (&item, closeness) in items.iter().zip(closeness.chunks_exact(halves.len())) {
                parts[highest(closeness)].push(item);
            });
        }
        parts.retain(|part| !part.is_empty());
        parts
    }
}

/// The place of the first highest value.
#[inline(always)]
fn highest(values: &[f32]) -> usize {
    let most = inline::max(values);
    let places = (0..).zip(values).map(|(at, &value)| if value == most { at } else { values.len() as u32 - 1 });
    places.fold(u32::MAX, u32::min) as usize
}

#[derive(Clone, Debug)]
pub(super) struct Clusters {
    pub width: usize,
    /// A row for each cluster.
    pub centres: Vec<f32>,
    group_centres: Vec<f32>,
    /// The clusters of each group.
    groups: Vec<Range<usize>>,
}

impl Clusters {
    /// Also gives the items of each cluster.
    pub fn new(vectors: Vectors) -> (Self, Vec<Vec<u32>>) {
        let all = Vec::from_iter(0..(vectors.values.len() / vectors.width) as u32);
        let mut members = Vec::new();
        let mut clusters =
            Self { width: vectors.width, centres: Vec::new(), group_centres: Vec::new(), groups: Vec::new() };
        for group in vectors.divide(&all, all.len().div_ceil(CLUSTER).isqrt()) {
            let parts = vectors.divide(&group, group.len().div_ceil(CLUSTER));
            clusters.group_centres.extend(vectors.mean(&group));
            clusters.centres.extend(parts.iter().flat_map(|part| vectors.mean(part)));
            clusters.groups.push(members.len()..members.len() + parts.len());
            members.extend(parts);
        }
        (clusters, members)
    }

    #[inline(always)]
    pub fn centre(&self, cluster: usize) -> &[f32] {
        &self.centres[cluster * self.width..][..self.width]
    }

    /// The nearest cluster of the nearest group.
    pub fn nearest(&self, vector: &[f32]) -> usize {
        let nearest = |centres: &[f32]| {
            let mut closeness = vec![0.0; centres.len() / self.width];
            gemv(&mut closeness, centres, vector);
            vectorized!(for (closeness, centre) in closeness.iter_mut().zip(centres.chunks_exact(self.width)) {
                *closeness -= 0.5 * inline::dot(centre, centre);
            });
            highest(&closeness)
        };
        let Range { start, end } = self.groups[nearest(&self.group_centres)];
        start + nearest(&self.centres[start * self.width..end * self.width])
    }
}
