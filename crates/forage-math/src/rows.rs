//! Products with the rows of a table: all of them, or a scattered few.

use pulp::{Simd, WithSimd};

use crate::inline::axpy;
use crate::vectorized;

/// How many values of a vector are kept in registers while rows go by.
const BLOCK: usize = 64;

/// `out[k] = table[k] · x`, for a table of `out.len()` rows as wide as `x`.
pub fn gemv(out: &mut [f32], table: &[f32], x: &[f32]) {
    assert_eq!(table.len(), out.len() * x.len(), "the table is not {} rows of {}", out.len(), x.len());
    pulp::Arch::new().dispatch(Dots { out, table, x, row_at: |at| at });
}

/// `out[k] = table[rows[k]] · x`.
pub fn dot_rows(out: &mut [f32], table: &[f32], rows: &[u32], x: &[f32]) {
    assert_eq!(out.len(), rows.len());
    pulp::Arch::new().dispatch(Dots { out, table, x, row_at: |at| rows[at] as usize });
}

/// `y += Σ scales[k] * table[rows[k]]`.
pub fn add_rows(y: &mut [f32], table: &[f32], rows: &[u32], scales: &[f32]) {
    let width = y.len();
    let (blocks, rest) = y.as_chunks_mut::<BLOCK>();
    let terms = rows.iter().map(|&row| &table[row as usize * width..][..width]).zip(scales);
    vectorized!({
        for (at, block) in blocks.iter_mut().enumerate() {
            let mut sums = *block;
            for (row, &scale) in terms.clone() {
                axpy(&mut sums, scale, &row.as_chunks::<BLOCK>().0[at]);
            }
            *block = sums;
        }
        if !rest.is_empty() {
            for (row, &scale) in terms {
                axpy(rest, scale, row.as_chunks::<BLOCK>().1);
            }
        }
    });
}

/// `table[rows[k]] += scales[k] * x`.
pub fn add_to_rows(table: &mut [f32], rows: &[u32], scales: &[f32], x: &[f32]) {
    let (blocks, rest) = x.as_chunks::<BLOCK>();
    vectorized!(for (&row, &scale) in rows.iter().zip(scales) {
        let (row_blocks, row_rest) = table[row as usize * x.len()..][..x.len()].as_chunks_mut::<BLOCK>();
        for (row, block) in row_blocks.iter_mut().zip(blocks) {
            axpy(row, scale, block);
        }
        axpy(row_rest, scale, rest);
    });
}

struct Dots<'a, F> {
    out: &'a mut [f32],
    table: &'a [f32],
    x: &'a [f32],
    row_at: F,
}

impl<F: Fn(usize) -> usize> WithSimd for Dots<'_, F> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let row = |at: usize| &self.table[(self.row_at)(at) * self.x.len()..][..self.x.len()];
        let (blocks, rest) = self.out.as_chunks_mut::<4>();
        for (at, out) in (0..).step_by(4).zip(&mut *blocks) {
            *out = dots(simd, [row(at), row(at + 1), row(at + 2), row(at + 3)], self.x);
        }
        for (at, out) in (4 * blocks.len()..).zip(rest) {
            [*out] = dots(simd, [row(at)], self.x);
        }
    }
}

/// The products of `rows` with `x`, taken together so that their additions overlap.
#[inline(always)]
fn dots<S: Simd, const ROWS: usize>(simd: S, rows: [&[f32]; ROWS], x: &[f32]) -> [f32; ROWS] {
    let (head, tail) = S::as_simd_f32s(x);
    let rows: [_; ROWS] = std::array::from_fn(|row| S::as_simd_f32s(rows[row]));
    let mut sums = [simd.splat_f32s(0.0); ROWS];
    for (at, &x) in head.iter().enumerate() {
        for row in 0..ROWS {
            sums[row] = simd.mul_add_e_f32s(rows[row].0[at], x, sums[row]);
        }
    }
    let mut out = [0.0; ROWS];
    for row in 0..ROWS {
        if !tail.is_empty() {
            sums[row] =
                simd.mul_add_e_f32s(simd.partial_load_f32s(rows[row].1), simd.partial_load_f32s(tail), sums[row]);
        }
        out[row] = simd.reduce_sum_f32s(sums[row]);
    }
    out
}
