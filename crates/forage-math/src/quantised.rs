//! Rough products with a table too large to read for every request.

use crate::inline::{dot, prefetch};
use crate::vectorized;

/// How many rows are stored side by side, so that each has a SIMD lane.
const BLOCK: usize = 64;
/// The step between 16 levels that fits a normal distribution best, in standard deviations.
const STEP: f32 = 0.335;
/// The columns' means and spreads are taken from about this many rows.
const SAMPLE: usize = 16_384;
/// In bytes.
const AHEAD: usize = 4096;

/// A table at four bits a value, which is an eighth of the memory to read. A product's error is about a ninth of the
/// products' spread.
#[derive(Clone, Debug)]
pub struct Quantised {
    means: Vec<f32>,
    spreads: Vec<f32>,
    /// For each block of rows and each four columns, a word per row.
    words: Vec<[u16; BLOCK]>,
    /// Each row's step.
    steps: Vec<[f32; BLOCK]>,
}

/// A vector made ready for [`Quantised::products`].
#[derive(Debug)]
pub struct Query {
    factors: Vec<[u16; 4]>,
    total: f32,
    unit: f32,
    /// The product with the mean row.
    pub mean: f32,
}

impl Quantised {
    /// [`products`](Self::products) starts at a multiple of this.
    pub const BLOCK: usize = BLOCK;

    pub fn new(table: &[f32], width: usize) -> Self {
        let rows = table.len() / width;
        let sample = || table.chunks_exact(width).step_by(rows.div_ceil(SAMPLE).max(1));
        let mean = |value: &dyn Fn(&[f32]) -> f32| sample().map(value).sum::<f32>() / sample().len().max(1) as f32;
        let means: Vec<f32> = (0..width).map(|at| mean(&|row| row[at])).collect();
        let spreads = (0..width).map(|at| mean(&|row| (row[at] - means[at]).powi(2)).sqrt().max(1e-6)).collect();
        // The room to spare lets rows be added without moving the others.
        let blocks = (rows + rows / 4).div_ceil(BLOCK);
        let (words, steps) = (Vec::with_capacity(blocks * width.div_ceil(4)), Vec::with_capacity(blocks));
        let mut quantised = Self { means, spreads, words, steps };
        quantised.set_rows(table.chunks_exact(width).enumerate());
        quantised
    }

    /// Replaces or adds rows, each given with its number.
    pub fn set_rows<'a>(&mut self, rows: impl Iterator<Item = (usize, &'a [f32])>) {
        let quads = self.means.len().div_ceil(4);
        let (mut values, mut levels) = (vec![0.0; self.means.len()], vec![0_u16; 4 * quads]);
        vectorized!(for (row, vector) in rows {
            let (block, lane) = (row / BLOCK, row % BLOCK);
            if block >= self.steps.len() {
                self.steps.resize(block + 1, [0.0; BLOCK]);
                self.words.resize((block + 1) * quads, [0; BLOCK]);
            }
            for (((value, raw), mean), spread) in values.iter_mut().zip(vector).zip(&self.means).zip(&self.spreads) {
                *value = (raw - mean) / spread;
            }
            let step = STEP * (dot(&values, &values) / values.len() as f32).sqrt().max(1e-20);
            for (level, value) in levels.iter_mut().zip(&values) {
                // Adding 2^23 rounds, and leaves the integer in the low bits.
                *level = ((value / step + 7.5).clamp(0.0, 15.0) + 8_388_608.0).to_bits() as u16 & 15;
            }
            self.steps[block][lane] = step;
            for (words, [a, b, c, d]) in self.words[block * quads..].iter_mut().zip(levels.as_chunks().0) {
                words[lane] = a | b << 4 | c << 8 | d << 12;
            }
        });
    }

    pub fn query(&self, x: &[f32]) -> Query {
        let scaled: Vec<f32> = x.iter().zip(&self.spreads).map(|(x, spread)| x * spread).collect();
        // A level is at most 8 from the middle, so no sum leaves 16 bits, even with every factor rounded up.
        let room = f32::from(i16::MAX) / 8.0 - scaled.len() as f32 / 2.0;
        let unit = scaled.iter().map(|x| x.abs()).sum::<f32>().max(1e-20) / room;
        let mut whole: Vec<i32> = scaled.iter().map(|x| (x / unit).round() as i32).collect();
        whole.resize(whole.len().next_multiple_of(4), 0);
        // A word shifted right still holds the higher levels, times 16. Each factor takes back what the one before
        // added of those, which spares masking them.
        let factors = whole.as_chunks().0.iter().map(|&[a, b, c, d]| [a, b - 16 * a, c - 16 * b, d - 16 * c]);
        Query {
            factors: factors.map(|factors| factors.map(|factor| factor as u16)).collect(),
            total: whole.iter().sum::<i32>() as f32,
            unit,
            mean: crate::dot(x, &self.means),
        }
    }

    /// Fills `out` with the products of the rows from `first` on. It also asks for the same rows of the columns that are
    /// to be read `next`, so that they arrive while it computes.
    pub fn products(&self, query: &Query, first: usize, out: &mut [f32], next: &[&[f32]]) {
        assert_eq!(first % BLOCK, 0);
        let quads = query.factors.len();
        let blocks = self.words[first / BLOCK * quads..].chunks_exact(quads).zip(&self.steps[first / BLOCK..]);
        assert!(out.len() <= blocks.len() * BLOCK, "the table has too few rows");
        vectorized!(
            for ((row, out), (words, steps)) in (first..).step_by(BLOCK).zip(out.chunks_mut(BLOCK)).zip(blocks) {
                prefetch(steps.as_ptr().wrapping_add(4 * BLOCK), BLOCK);
                for column in next {
                    prefetch(column.as_ptr().wrapping_add(row), BLOCK);
                }
                let mut sums = [(-8.0 * query.total) as i32 as u16; BLOCK];
                for (words, &[a, b, c, d]) in words.iter().zip(&query.factors) {
                    // The processor does not look ahead by itself across pages.
                    prefetch(words.as_ptr().wrapping_byte_add(AHEAD), BLOCK);
                    for (sum, &word) in sums.iter_mut().zip(words) {
                        let low = word.wrapping_mul(a).wrapping_add((word >> 4).wrapping_mul(b));
                        let high = (word >> 8).wrapping_mul(c).wrapping_add((word >> 12).wrapping_mul(d));
                        *sum = sum.wrapping_add(low.wrapping_add(high));
                    }
                }
                for ((out, sum), step) in out.iter_mut().zip(&sums).zip(steps) {
                    *out = (f32::from(*sum as i16) + 0.5 * query.total).mul_add(step * query.unit, query.mean);
                }
            }
        );
    }
}
