//! Rough products with a table too large to read for every request.

use crate::inline::prefetch;
use crate::vectorized;

const BLOCK: usize = Quantised::BLOCK;
/// The step between 16 levels that fits a normal distribution best, in standard deviations.
const STEP: f32 = 0.335;
/// The error of a value at that step, in the same unit.
const ERROR: f32 = 0.11;

/// A table at four bits a value, which is an eighth of the memory to read. It suits values that lie about zero. A
/// product's error is then about a ninth of the products' spread.
#[derive(Clone, Debug, Default)]
pub struct Quantised {
    /// Each column's root mean square.
    spreads: Vec<f32>,
    /// For each block of rows: a word per row for each four columns, and then for the row's step.
    words: Vec<Words>,
}

#[derive(Clone, Copy, Debug)]
#[repr(align(64))]
struct Words([u16; BLOCK]);

/// A vector made ready for [`Quantised::products`].
#[derive(Debug)]
pub struct Query {
    factors: Vec<[u16; 4]>,
    total: f32,
    unit: f32,
    /// The standard deviation of the error in its product with a row of the usual length.
    pub error: f32,
}

impl Quantised {
    /// How many rows are stored side by side, so that each has a SIMD lane.
    pub const BLOCK: usize = 64;

    /// A table of `rows` rows of zeros, with its levels fitted to the rows of `sample`.
    pub fn new(sample: &[f32], width: usize, rows: usize) -> Self {
        let mut squares = vec![0.0; width];
        for row in sample.chunks_exact(width) {
            squares.iter_mut().zip(row).for_each(|(square, value)| *square += value * value);
        }
        let count = (sample.len() / width).max(1) as f32;
        let spreads = squares.iter().map(|square| (square / count).sqrt().max(1e-6)).collect();
        // The room to spare lets rows be added without moving the others.
        let words = Vec::with_capacity((rows + rows / 4).div_ceil(BLOCK) * (width.div_ceil(4) + 1));
        let mut table = Self { spreads, words };
        table.grow(rows);
        table
    }

    /// How many entries of `words` a block takes.
    #[inline(always)]
    fn length(&self) -> usize {
        self.spreads.len().div_ceil(4) + 1
    }

    /// Adds rows of zeros until it has at least this many.
    pub fn grow(&mut self, rows: usize) {
        self.words.resize((rows.div_ceil(BLOCK) * self.length()).max(self.words.len()), Words([0; BLOCK]));
    }

    /// Replaces a row. `vector` is used as working space.
    pub fn set_row(&mut self, row: usize, vector: &mut [f32]) {
        let (length, lane) = (self.length(), row % BLOCK);
        let (steps, quads) = self.words[row / BLOCK * length..][..length].split_last_mut().expect("it has a step");
        vectorized!({
            vector.iter_mut().zip(&self.spreads).for_each(|(value, spread)| *value /= spread);
            let step = STEP * (crate::inline::dot(vector, vector) / vector.len() as f32).sqrt().max(1e-20);
            for value in vector.iter_mut() {
                // Adding 2^23 rounds, and leaves the integer in the low bits.
                *value = (*value / step + 7.5).clamp(0.0, 15.0) + 8_388_608.0;
            }
            let pack =
                |levels: &[f32]| levels.iter().rev().fold(0, |word, level| word << 4 | level.to_bits() as u16 & 15);
            let (whole, rest) = vector.as_chunks::<4>();
            quads.iter_mut().zip(whole).for_each(|(words, levels)| words.0[lane] = pack(levels));
            if let Some(words) = quads.get_mut(whole.len()) {
                words.0[lane] = pack(rest);
            }
            // The upper half of the nearest float whose lower half is zero.
            steps.0[lane] = (step.to_bits().wrapping_add(1 << 15) >> 16) as u16;
        });
    }

    /// Prepares a vector to be multiplied with the rows.
    pub fn query(&self, x: &[f32]) -> Query {
        let mut scaled = vec![0.0; x.len().next_multiple_of(4)];
        vectorized!({
            for ((scaled, x), spread) in scaled.iter_mut().zip(x).zip(&self.spreads) {
                *scaled = x * spread;
            }
            let error = ERROR * crate::inline::dot(&scaled, &scaled).sqrt();
            // A level is at most 8 from the middle, so no sum leaves 16 bits, even with every factor rounded up.
            let room = f32::from(i16::MAX) / 8.0 - x.len() as f32 / 2.0;
            let unit = scaled.iter().map(|x| x.abs()).sum::<f32>().max(1e-20) / room;
            scaled.iter_mut().for_each(|x| *x = (*x / unit).round_ties_even());
            // A word shifted right still holds the higher levels, times 16. Each factor takes back what the one before
            // added of those, which spares masking them.
            let factors = scaled.as_chunks().0.iter().map(|quad: &[f32; 4]| {
                let [a, b, c, d] = quad.map(|whole| whole as i32);
                [a, b - 16 * a, c - 16 * b, d - 16 * c].map(|factor| factor as u16)
            });
            Query { factors: factors.collect(), total: crate::inline::sum(&scaled), unit, error }
        })
    }

    /// The products with the rows of one block. It is fast only inside [`vectorized!`](crate::vectorized!).
    ///
    /// Meanwhile it asks for the block that is to be read `later`, which need not exist.
    #[inline(always)]
    pub fn products(&self, query: &Query, block: usize, later: usize) -> [f32; BLOCK] {
        let length = self.length();
        let (steps, quads) = self.words[block * length..][..length].split_last().expect("it has a step");
        let mut ahead = self.words.as_ptr().wrapping_add(later * length);
        let mut sums = [(-8.0 * query.total) as i32 as u16; BLOCK];
        for (&Words(words), &[a, b, c, d]) in quads.iter().zip(&query.factors) {
            prefetch(ahead, 1);
            ahead = ahead.wrapping_add(1);
            for lane in 0..BLOCK {
                let word = words[lane];
                let low = word.wrapping_mul(a).wrapping_add((word >> 4).wrapping_mul(b));
                let high = (word >> 8).wrapping_mul(c).wrapping_add((word >> 12).wrapping_mul(d));
                sums[lane] = sums[lane].wrapping_add(low.wrapping_add(high));
            }
        }
        prefetch(ahead, 1);
        let mut products = [0.0; BLOCK];
        for ((product, &sum), &step) in products.iter_mut().zip(&sums).zip(&steps.0) {
            *product =
                (f32::from(sum as i16) + 0.5 * query.total) * (f32::from_bits(u32::from(step) << 16) * query.unit);
        }
        products
    }

    /// The products with all the rows, and with the zeros that fill the last block.
    pub fn all_products(&self, query: &Query) -> Vec<f32> {
        let mut all = vec![[0.0; BLOCK]; self.words.len() / self.length()];
        vectorized!(for (block, products) in all.iter_mut().enumerate() {
            *products = self.products(query, block, block + 2);
        });
        all.into_flattened()
    }
}
