//! A large catalogue's vectors, arranged so that a search reads few of them.
//!
//! Items are clustered. A cluster's items lie in blocks, by falling bias, each as its residual from the centre at four
//! bits a value. An item's product with a query is then the centre's, plus a part that is as good as random, with a
//! known standard deviation. That bounds a whole block, and a search reads only the blocks whose bound can win.
//!
//! No number of probes is set. Where clusters are weak the bounds are wide, and the search becomes a scan.

mod clusters;
mod nearest;
mod search;
#[cfg(test)]
mod tests;

use clusters::{Clusters, Vectors};
use forage_math::inline::prefetch;
use forage_math::{Mat, Quantised, axpy, dot, inline, matmul, vectorized};
pub(crate) use search::{LOWEST, Probe, Seeker, Total};

use crate::changes::ChangeLog;

pub(crate) const BLOCK: usize = Quantised::BLOCK;
/// The item of a slot that has none.
pub(crate) const EMPTY: u32 = u32::MAX;
/// The residuals' covariance is taken from about this many.
const SAMPLE: usize = 16_384;

/// Items' vectors and biases, in clusters. A slot is a place in a block, counted through all blocks.
#[derive(Clone, Debug)]
pub struct Index {
    clusters: Clusters,
    /// The mean vector and bias when it was built, and the centres less that vector.
    origin: Vec<f32>,
    mean_bias: f32,
    rough_centres: Quantised,
    /// The covariance of a residual of length 1.
    covariance: Vec<f32>,
    /// These three are by slot. An empty one has a bias of -inf.
    residuals: Quantised,
    pub(crate) items: Vec<[u32; BLOCK]>,
    pub(crate) biases: Vec<[f32; BLOCK]>,
    /// By item.
    pub(crate) slots: Vec<u32>,
    pub(crate) blocks: Vec<Block>,
    /// The rest are by cluster.
    pub(crate) members: Vec<Members>,
    /// The longest residual, and the mean square of the residuals.
    pub(crate) radii: Vec<f32>,
    variances: Vec<f32>,
    least_norms: Vec<f32>,
    /// The sum of `e^bias`.
    pub(crate) masses: Vec<f32>,
    /// The slots that have been filled, emptied or changed.
    pub(crate) changes: ChangeLog,
    /// The slots that have been given another item.
    pub(crate) arrivals: ChangeLog,
}

/// Its bounds only ever widen, until the index is built again.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Block {
    pub cluster: u32,
    /// The longest residual, and the shortest vector.
    pub radius: f32,
    least_norm: f32,
    /// The sum of `e^bias`.
    pub mass: f32,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Members {
    pub blocks: Vec<u32>,
    /// The empty slots, with the next to be filled last.
    free: Vec<u32>,
}

/// The sum of `e^term`, which is kept finite.
#[inline(always)]
pub(crate) fn mass(terms: &[f32; BLOCK]) -> f32 {
    let mut odds = *terms;
    odds.iter_mut().for_each(|term| *term = inline::exp(term.min(60.0)));
    inline::sum(&odds)
}

impl Index {
    /// From a row of `vectors` for each of the `biases`, of which there is at least one.
    pub fn new(vectors: &[f32], biases: &[f32]) -> Self {
        let width = vectors.len() / biases.len();
        let vectors = Vectors { values: vectors, width };
        let (clusters, mut members) = Clusters::new(vectors);
        let count = members.len();
        let less = |vector: &[f32], centre: &[f32]| Vec::from_iter(vector.iter().zip(centre).map(|(a, b)| a - b));

        let mut origin = vec![0.0; width];
        for (cluster, items) in members.iter().enumerate() {
            axpy(&mut origin, items.len() as f32 / biases.len() as f32, clusters.centre(cluster));
        }
        let mut centred = Vec::from_iter((0..count).flat_map(|cluster| less(clusters.centre(cluster), &origin)));
        let mut rough_centres = Quantised::new(&centred, width, count);
        centred.chunks_exact_mut(width).enumerate().for_each(|(row, centre)| rough_centres.set_row(row, centre));

        let placed =
            members.iter().enumerate().flat_map(|(cluster, items)| items.iter().map(move |&item| (cluster, item)));
        let sampled = placed.step_by(biases.len().div_ceil(SAMPLE));
        let sample =
            Vec::from_iter(sampled.flat_map(|(cluster, item)| less(vectors.of(item), clusters.centre(cluster))));
        let mut covariance = vec![0.0; width * width];
        matmul(&mut covariance, Mat::new(&sample, width).t(), Mat::new(&sample, width));
        let trace = covariance.iter().step_by(width + 1).sum::<f32>().max(f32::MIN_POSITIVE);
        covariance.iter_mut().for_each(|value| *value /= trace);

        let blocks: usize = members.iter().map(|items| items.len().div_ceil(BLOCK)).sum();
        let mut index = Self {
            residuals: Quantised::new(&sample, width, blocks * BLOCK),
            items: Vec::with_capacity(blocks + blocks / 4),
            biases: Vec::with_capacity(blocks + blocks / 4),
            slots: vec![0; biases.len()],
            blocks: Vec::new(),
            members: vec![Members::default(); count],
            radii: vec![0.0; count],
            variances: vec![0.0; count],
            least_norms: vec![f32::INFINITY; count],
            masses: vec![0.0; count],
            changes: ChangeLog::default(),
            arrivals: ChangeLog::default(),
            mean_bias: vectorized!(inline::sum(biases)) / biases.len() as f32,
            clusters,
            origin,
            rough_centres,
            covariance,
        };
        let mut residual = vec![0.0; width];
        for (cluster, items) in members.iter_mut().enumerate() {
            items.iter().for_each(|&item| prefetch(vectors.of(item).as_ptr(), width));
            items.sort_by_cached_key(|&item| crate::top::Rank::new(biases[item as usize], item));
            for &item in &*items {
                let (slot, distance) =
                    (index.free_slot(cluster), index.residual(vectors.of(item), cluster, &mut residual));
                index.variances[cluster] += distance * distance / items.len() as f32;
                index.fill(slot, item, (vectors.of(item), biases[item as usize]), (&mut residual, distance));
            }
        }
        index.weigh(Vec::from_iter(0..blocks));
        index
    }

    /// Takes in these items' rows of tables like those that it was built from. New items must come in order.
    ///
    /// An item stays where it is, unless it has left its cluster's radius and another cluster is nearer.
    pub fn update(&mut self, items: impl Iterator<Item = u32>, vectors: &[f32], biases: &[f32]) {
        let vectors = Vectors { values: vectors, width: self.clusters.width };
        let (mut residual, mut touched) = (vec![0.0; vectors.width], Vec::new());
        for item in items {
            let (vector, old) = (vectors.of(item), self.slots.get(item as usize).map(|&slot| slot as usize));
            let home = old.map(|slot| self.blocks[slot / BLOCK].cluster as usize);
            let cluster = match home.map(|home| (home, self.residual(vector, home, &mut residual))) {
                Some((home, distance)) if distance <= self.radii[home] => home,
                Some((home, distance)) => Some(self.clusters.nearest(vector))
                    .filter(|&other| self.residual(vector, other, &mut residual) < distance)
                    .unwrap_or(home),
                None => self.clusters.nearest(vector),
            };
            let slot = old.filter(|_| home == Some(cluster)).unwrap_or_else(|| self.free_slot(cluster));
            match old {
                None => self.slots.push(0),
                Some(old) if old != slot => {
                    self.empty(old);
                    touched.push(old / BLOCK);
                }
                Some(_) => {}
            }
            let distance = self.residual(vector, cluster, &mut residual);
            self.fill(slot, item, (vector, biases[item as usize]), (&mut residual, distance));
            self.changes.note(slot);
            if old != Some(slot) {
                self.arrivals.note(slot);
            }
            touched.push(slot / BLOCK);
        }
        self.weigh(touched);
    }

    /// The mean over the items of their product with `query`, plus their bias.
    pub fn mean_logit(&self, query: &[f32]) -> f32 {
        dot(query, &self.origin) + self.mean_bias
    }

    /// Writes a vector's residual from a cluster's centre, and returns its length.
    fn residual(&self, vector: &[f32], cluster: usize, residual: &mut [f32]) -> f32 {
        residual.copy_from_slice(vector);
        axpy(residual, -1.0, self.clusters.centre(cluster));
        dot(residual, residual).sqrt()
    }

    /// Takes one of a cluster's empty slots. If it has none it gets another block.
    fn free_slot(&mut self, cluster: usize) -> usize {
        let (Members { blocks, free }, first) = (&mut self.members[cluster], self.blocks.len() * BLOCK);
        free.pop().map(|slot| slot as usize).unwrap_or_else(|| {
            blocks.push(self.blocks.len() as u32);
            free.extend((first as u32 + 1..(first + BLOCK) as u32).rev());
            self.blocks.push(Block { cluster: cluster as u32, radius: 0.0, least_norm: f32::INFINITY, mass: 0.0 });
            self.items.push([EMPTY; BLOCK]);
            self.biases.push([f32::NEG_INFINITY; BLOCK]);
            self.residuals.grow(first + BLOCK);
            first
        })
    }

    fn fill(&mut self, slot: usize, item: u32, (vector, bias): (&[f32], f32), (residual, distance): (&mut [f32], f32)) {
        self.items.as_flattened_mut()[slot] = item;
        self.biases.as_flattened_mut()[slot] = bias;
        self.slots[item as usize] = slot as u32;
        self.residuals.set_row(slot, residual);
        let (block, norm) = (&mut self.blocks[slot / BLOCK], dot(vector, vector).sqrt());
        (block.radius, block.least_norm) = (block.radius.max(distance), block.least_norm.min(norm));
        let cluster = block.cluster as usize;
        self.radii[cluster] = self.radii[cluster].max(distance);
        self.least_norms[cluster] = self.least_norms[cluster].min(norm);
    }

    fn empty(&mut self, slot: usize) {
        self.items.as_flattened_mut()[slot] = EMPTY;
        self.biases.as_flattened_mut()[slot] = f32::NEG_INFINITY;
        self.members[self.blocks[slot / BLOCK].cluster as usize].free.push(slot as u32);
        self.changes.note(slot);
    }

    /// Brings the masses of these blocks and of their clusters up to date.
    fn weigh(&mut self, blocks: Vec<usize>) {
        let (blocks, clusters) = self.with_their_clusters(blocks);
        vectorized!(for block in blocks {
            self.blocks[block].mass = mass(&self.biases[block]);
        });
        for cluster in clusters {
            self.masses[cluster] =
                self.members[cluster].blocks.iter().map(|&block| self.blocks[block as usize].mass).sum();
        }
    }

    /// Each of these blocks once, and each of their clusters.
    pub(crate) fn with_their_clusters(&self, blocks: Vec<usize>) -> (Vec<usize>, Vec<usize>) {
        let once = |mut list: Vec<usize>, count: usize| {
            let mut is_met = vec![false; count];
            list.retain(|&at| !std::mem::replace(&mut is_met[at], true));
            list
        };
        let blocks = once(blocks, self.blocks.len());
        let clusters = blocks.iter().map(|&block| self.blocks[block].cluster as usize).collect();
        (blocks, once(clusters, self.members.len()))
    }
}
