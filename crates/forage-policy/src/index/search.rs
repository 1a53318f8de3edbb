//! Reading an [`Index`] for one query, the most promising blocks first, until no other can matter.

use forage_math::inline::{self, exp};
use forage_math::{Query, dot, gemv, vectorized};

use super::{BLOCK, Index};
use crate::top::{Rank, top};

/// The bar of a list that is not full yet. It is finite, so that margins above it can be compared.
pub(crate) const LOWEST: f32 = -1e4;
/// The first round opens this many clusters, and each next one this many times more, by when the bars have risen.
const FIRST_ROUND: usize = 2;
const GROWTH: usize = 8;
/// Up to this many blocks of a round are read by falling margin.
const SORTED: usize = 256;
/// How many blocks early memory is asked for.
const AHEAD: usize = 2;
/// A centre's rough product is taken to be too low by at most this many standard deviations of its error.
const CENTRE_ERRORS: f32 = 3.0;

/// What a search is for. A margin is how far above the bar an item might score, so there is nothing to find unless it
/// is positive. Margins may fall as blocks are read, and never rise.
pub(crate) trait Seeker {
    fn cluster_margins(&mut self, margins: &mut [f32]);
    /// Asks for whatever `block_margin` will read outside the index.
    fn prefetch_margin(&self, _block: usize) {}
    /// `centre` is the query's product with the centre of the block's cluster.
    fn block_margin(&self, block: usize, centre: f32) -> f32;
    /// `later` is a block that is about to be read.
    fn read(&mut self, block: usize, centre: f32, later: usize);
}

/// A query, made ready for an index.
pub(crate) struct Probe<'a> {
    pub index: &'a Index,
    vector: &'a [f32],
    query: Query,
    /// Its rough product with each cluster's centre, and how far from that the exact one may be.
    pub centres: Vec<f32>,
    pub centre_error: f32,
    /// The standard deviation of its product with a residual of length 1.
    pub deviation: f32,
}

impl<'a> Probe<'a> {
    pub fn new(index: &'a Index, vector: &'a [f32]) -> Self {
        let (query, shared) = (index.rough_centres.query(vector), dot(vector, &index.origin));
        let mut centres = index.rough_centres.all_products(&query);
        centres.truncate(index.members.len());
        vectorized!(centres.iter_mut().for_each(|centre| *centre += shared));
        let mut turned = vec![0.0; vector.len()];
        gemv(&mut turned, &index.covariance, vector);
        let (centre_error, deviation) = (CENTRE_ERRORS * query.error, dot(&turned, vector).max(0.0).sqrt());
        Self { index, vector, query: index.residuals.query(vector), centres, centre_error, deviation }
    }

    /// The rough products with a block's items.
    #[inline(always)]
    pub fn products(&self, block: usize, centre: f32, later: usize) -> [f32; BLOCK] {
        let mut products = self.index.residuals.products(&self.query, block, later);
        products.iter_mut().for_each(|product| *product += centre);
        products
    }

    pub fn search(&self, seeker: &mut impl Seeker) {
        let Index { clusters, members, blocks, .. } = self.index;
        let (mut margins, mut opened, mut count) = (vec![0.0; members.len()], Vec::<u32>::new(), FIRST_ROUND);
        let mut queue: Vec<(usize, f32)> = Vec::with_capacity(BLOCK);
        loop {
            seeker.cluster_margins(&mut margins);
            vectorized!(for margin in &mut margins {
                *margin = if *margin > 0.0 { *margin } else { f32::NEG_INFINITY };
            });
            opened.iter().for_each(|&cluster| margins[cluster as usize] = f32::NEG_INFINITY);
            let round = top(&margins, count);
            for &cluster in &round {
                inline::prefetch(clusters.centre(cluster as usize).as_ptr(), clusters.width);
                inline::prefetch(members[cluster as usize].blocks.as_ptr(), 1);
            }
            for &block in round.iter().flat_map(|&cluster| &members[cluster as usize].blocks) {
                inline::prefetch(&blocks[block as usize], 1);
                seeker.prefetch_margin(block as usize);
            }
            queue.clear();
            for &cluster in &round {
                let centre = dot(clusters.centre(cluster as usize), self.vector);
                let blocks = members[cluster as usize].blocks.iter().map(|&block| (block as usize, centre));
                queue.extend(blocks.filter(|&(block, centre)| seeker.block_margin(block, centre) > 0.0));
            }
            // A long queue is read in the order of memory, since its bars have all but settled.
            if queue.len() <= SORTED {
                queue.sort_by_cached_key(|&(block, centre)| Rank::new(seeker.block_margin(block, centre), 0));
            }
            let mut ahead = 0;
            for (at, &(block, centre)) in queue.iter().enumerate() {
                if seeker.block_margin(block, centre) > 0.0 {
                    let is_wanted = |&(block, centre): &(usize, f32)| seeker.block_margin(block, centre) > 0.0;
                    ahead = (ahead + 1).max(at + AHEAD);
                    ahead += queue.iter().skip(ahead).take_while(|next| !is_wanted(next)).count();
                    seeker.read(block, centre, queue.get(ahead).map_or(block, |next| next.0));
                }
            }
            if round.len() < count {
                return;
            }
            opened.extend(round);
            count *= GROWTH;
        }
    }
}

/// The sum over all items of `e^(weight × product + term)`, of which only some blocks are read. The others hold little
/// of it, and count as their expectation for normally distributed residuals.
pub(crate) struct Total {
    weight: f32,
    /// Everything is summed as `e^(logit - shift)`.
    shift: f32,
    read: [f32; BLOCK],
    /// For each cluster, the sum of `e^term` over its blocks that have not been read.
    unread: Vec<f32>,
}

impl Total {
    /// `masses` are the clusters' sums of `e^term`.
    pub fn new(probe: &Probe, weight: f32, masses: &[f32]) -> Self {
        let shift = if weight > 0.0 { weight * forage_math::max(&probe.centres) } else { 0.0 };
        Self { weight, shift, read: [0.0; BLOCK], unread: masses.to_vec() }
    }

    /// Counts a block, whose sum of `e^term` is `mass`, as it really is.
    #[inline(always)]
    pub fn add(&mut self, cluster: u32, mass: f32, products: &[f32; BLOCK], terms: &[f32; BLOCK]) {
        self.unread[cluster as usize] -= mass;
        // On a copy, which the compiler knows not to overlap the rest, or it would not use vector instructions.
        let Self { weight, shift, mut read, .. } = *self;
        for lane in 0..BLOCK {
            read[lane] += exp((products[lane].mul_add(weight, terms[lane]) - shift).min(70.0));
        }
        self.read = read;
    }

    pub fn log(mut self, probe: &Probe) -> f32 {
        let (weight, shift, half_square) = (self.weight, self.shift, 0.5 * (self.weight * probe.deviation).powi(2));
        vectorized!({
            for ((mass, centre), variance) in self.unread.iter_mut().zip(&probe.centres).zip(&probe.index.variances) {
                *mass = mass.max(0.0) * exp(half_square.mul_add(*variance, centre.mul_add(weight, -shift)).min(20.0));
            }
            shift + (inline::sum(&self.unread) + inline::sum(&self.read)).max(f32::MIN_POSITIVE).ln()
        })
    }
}
