//! The items at the least angle from a query.

use forage_math::vectorized;

use super::{EMPTY, Index, LOWEST, Probe, Seeker};
use crate::top::Top;

/// How many standard deviations a residual may add. It is more than for a slate, since an item's neighbours are just
/// those whose residuals point its way.
const DEVIATIONS: f32 = 6.0;

struct Nearest<'a> {
    probe: &'a Probe<'a>,
    norms: &'a [f32],
    offsets: &'a [f32],
    ceiling: f32,
    top: Top,
}

impl Nearest<'_> {
    #[inline(always)]
    fn margin(&self, centre: f32, radius: f32, least_norm: f32) -> f32 {
        let product = (DEVIATIONS * self.probe.deviation).mul_add(radius, centre);
        (product.max(0.0) / least_norm.max(f32::MIN_POSITIVE)).min(2.0) + self.ceiling - self.top.bar().max(LOWEST)
    }
}

impl Seeker for Nearest<'_> {
    fn cluster_margins(&mut self, margins: &mut [f32]) {
        let Probe { index, centres, centre_error, .. } = self.probe;
        let clusters = centres.iter().zip(&index.radii).zip(&index.least_norms);
        self.top.tighten();
        vectorized!(for (margin, ((centre, &radius), &least_norm)) in margins.iter_mut().zip(clusters) {
            *margin = self.margin(centre + centre_error, radius, least_norm);
        });
    }

    fn block_margin(&self, block: usize, centre: f32) -> f32 {
        let block = &self.probe.index.blocks[block];
        self.margin(centre, block.radius, block.least_norm)
    }

    fn read(&mut self, block: usize, centre: f32, later: usize) {
        let (index, products) = (self.probe.index, vectorized!(self.probe.products(block, centre, later)));
        let (least_norm, needed) = (index.blocks[block].least_norm, self.top.bar() - self.ceiling);
        for (&item, &product) in index.items[block].iter().zip(&products) {
            if (needed <= 0.0 || product >= needed * least_norm) && item != EMPTY {
                let cosine = product / self.norms[item as usize].max(f32::MIN_POSITIVE);
                self.top.push(cosine.min(2.0) + self.offsets[item as usize], item);
            }
        }
    }
}

impl Index {
    /// Roughly, the `n` items with the highest sum of their offset and their product with `query` over their norm.
    /// The query is no longer than 1.
    pub fn nearest(&self, query: &[f32], n: usize, norms: &[f32], offsets: &[f32]) -> Vec<u32> {
        let (probe, ceiling) = (&Probe::new(self, query), forage_math::max(offsets));
        let mut nearest = Nearest { probe, norms, offsets, ceiling, top: Top::new(n.min(offsets.len())) };
        probe.search(&mut nearest);
        nearest.top.members()
    }
}
