//! Rough products with a table too large to read for every request.

use std::ops::Range;

use crate::inline::{dot, prefetch};
use crate::vectorized;

/// How many rows are stored side by side, so that each has a SIMD lane.
const BLOCK: usize = 64;
/// The step between 16 levels that fits a normal distribution best, in standard deviations.
const STEP: f32 = 0.335;
/// The columns' means and spreads are taken from about this many rows.
const SAMPLE: usize = 16_384;
/// A row's step and its terms.
const EXTRAS: usize = 3;
/// How many bytes early a scan asks for memory. The processor does not look ahead by itself across pages.
const AHEAD: usize = 4096;

/// A table at four bits a value, which is an eighth of the memory to read. A product's error is about a ninth of the
/// products' spread. Beside its vector a row has two terms, at 16 bits, so that a scan reads one stream.
#[derive(Clone, Debug)]
pub struct Quantised {
    means: Vec<f32>,
    spreads: Vec<f32>,
    /// For each block of rows: a word per row for each four columns, and then for each of the extras.
    words: Vec<[u16; BLOCK]>,
}

/// A vector made ready for [`Quantised::scan`].
#[derive(Debug)]
pub struct Query {
    factors: Vec<[u16; 4]>,
    total: f32,
    unit: f32,
    /// The product with the mean row.
    pub mean: f32,
}

impl Quantised {
    /// A [`scan`](Self::scan) starts at a multiple of this.
    pub const BLOCK: usize = BLOCK;

    /// An empty table, with its levels fitted to `table` and room for its rows.
    pub fn new(table: &[f32], width: usize) -> Self {
        let rows = table.len() / width;
        let sample = || table.chunks_exact(width).step_by(rows.div_ceil(SAMPLE).max(1));
        let mean = |value: &dyn Fn(&[f32]) -> f32| sample().map(value).sum::<f32>() / sample().len().max(1) as f32;
        let means: Vec<f32> = (0..width).map(|at| mean(&|row| row[at])).collect();
        let spreads = (0..width).map(|at| mean(&|row| (row[at] - means[at]).powi(2)).sqrt().max(1e-6)).collect();
        // The room to spare lets rows be added without moving the others.
        let blocks = (rows + rows / 4).div_ceil(BLOCK);
        Self { means, spreads, words: Vec::with_capacity(blocks * (width.div_ceil(4) + EXTRAS)) }
    }

    fn quads(&self) -> usize {
        self.means.len().div_ceil(4)
    }

    /// Replaces or adds rows, each given as its number, its vector and its terms.
    pub fn set_rows<'a>(&mut self, rows: impl Iterator<Item = (usize, &'a [f32], [f32; 2])>) {
        let length = self.quads() + EXTRAS;
        let (mut values, mut levels) = (vec![0.0; self.means.len()], vec![0_u16; 4 * self.quads()]);
        vectorized!(for (row, vector, [one, other]) in rows {
            let (block, lane) = (row / BLOCK, row % BLOCK);
            if block * length >= self.words.len() {
                self.words.resize((block + 1) * length, [0; BLOCK]);
            }
            for (((value, raw), mean), spread) in values.iter_mut().zip(vector).zip(&self.means).zip(&self.spreads) {
                *value = (raw - mean) / spread;
            }
            let step = STEP * (dot(&values, &values) / values.len() as f32).sqrt().max(1e-20);
            for (level, value) in levels.iter_mut().zip(&values) {
                // Adding 2^23 rounds, and leaves the integer in the low bits.
                *level = ((value / step + 7.5).clamp(0.0, 15.0) + 8_388_608.0).to_bits() as u16 & 15;
            }
            let quads = levels.as_chunks().0.iter().map(|[a, b, c, d]| a | b << 4 | c << 8 | d << 12);
            for (words, word) in
                self.words[block * length..].iter_mut().zip(quads.chain([step, one, other].map(shorten)))
            {
                words[lane] = word;
            }
        });
    }

    /// Prepares a vector to be multiplied with every row.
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

    /// Fills `out` with what `finish` makes of each block's products and terms, for the rows from `first` on. It is also
    /// given the block's rows, of which the last block may have too few.
    ///
    /// A scan waits for memory, so work done in an `#[inline(always)]` `finish` costs little. So does fetching the same
    /// rows of a column that is to be read `next`.
    #[inline(always)]
    pub fn scan(
        &self,
        query: &Query,
        (first, out): (usize, &mut [f32]),
        next: &[u32],
        mut finish: impl FnMut(Range<usize>, &mut [f32; BLOCK], [[f32; BLOCK]; 2]),
    ) {
        assert_eq!(first % BLOCK, 0);
        let length = self.quads() + EXTRAS;
        let blocks = self.words[first / BLOCK * length..][..out.len().div_ceil(BLOCK) * length].chunks_exact(length);
        vectorized!(for ((out, block), row) in out.chunks_mut(BLOCK).zip(blocks).zip((first..).step_by(BLOCK)) {
            if let Some(value) = next.get(row) {
                prefetch(value, BLOCK);
            }
            let (quads, extras @ [steps, one, other]) = block.split_last_chunk().expect("a block has its extras");
            let mut sums = [(-8.0 * query.total) as i32 as u16; BLOCK];
            for (words, &[a, b, c, d]) in quads.iter().zip(&query.factors) {
                prefetch(words.as_ptr().wrapping_byte_add(AHEAD), BLOCK);
                for (sum, &word) in sums.iter_mut().zip(words) {
                    let low = word.wrapping_mul(a).wrapping_add((word >> 4).wrapping_mul(b));
                    let high = (word >> 8).wrapping_mul(c).wrapping_add((word >> 12).wrapping_mul(d));
                    *sum = sum.wrapping_add(low.wrapping_add(high));
                }
            }
            // Only now, since lines that are asked for out of order take half as long again.
            prefetch(extras.as_ptr().wrapping_byte_add(AHEAD), EXTRAS);
            // Through a copy, or the loop above would keep its sums in memory.
            let (sums, mut products) = (std::hint::black_box(sums), widen(steps));
            for (product, &sum) in products.iter_mut().zip(&sums) {
                *product = (f32::from(sum as i16) + 0.5 * query.total).mul_add(*product * query.unit, query.mean);
            }
            finish(row..row + out.len(), &mut products, [widen(one), widen(other)]);
            match out.first_chunk_mut() {
                Some(whole) => *whole = products,
                None => out.copy_from_slice(&products[..out.len()]),
            }
        });
    }
}

/// The nearest float whose lower half is zero, without that half.
#[inline(always)]
fn shorten(value: f32) -> u16 {
    (value.to_bits().wrapping_add(1 << 15) >> 16) as u16
}

#[inline(always)]
fn widen(upper_halves: &[u16; BLOCK]) -> [f32; BLOCK] {
    let mut values = [0.0; BLOCK];
    for (value, &half) in values.iter_mut().zip(upper_halves) {
        *value = f32::from_bits(u32::from(half) << 16);
    }
    values
}
