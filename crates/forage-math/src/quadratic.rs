//! Quadratic forms of scattered rows.

use pulp::{Simd, WithSimd};

/// Rows taken together: enough independent sums to keep two multiply-add units busy.
const TILE: usize = 8;

/// `out[k] = xᵀ · matrix · x` with `x = table[rows[k]]`, for a symmetric matrix that is `width` by `width`.
///
/// The rows are read in place and only half of the matrix is used, so a few rows cost no more each than many.
pub fn quadratic_forms(out: &mut [f32], matrix: &[f32], width: usize, table: &[f32], rows: &[u32]) {
    assert_eq!(matrix.len(), width * width);
    assert_eq!(out.len(), rows.len());
    pulp::Arch::new().dispatch(Forms { out, matrix, width, table, rows });
}

struct Forms<'a> {
    out: &'a mut [f32],
    matrix: &'a [f32],
    width: usize,
    table: &'a [f32],
    rows: &'a [u32],
}

impl WithSimd for Forms<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { out, matrix, width, table, rows } = self;
        for (out, rows) in out.chunks_mut(TILE).zip(rows.chunks(TILE)) {
            // A short tile repeats its last row.
            let mut tile: [&[f32]; TILE] = [&[]; TILE];
            for (at, x) in tile.iter_mut().enumerate() {
                *x = &table[rows[at.min(rows.len() - 1)] as usize * width..][..width];
            }
            let mut totals = [simd.splat_f32s(0.0); TILE];
            let whole = width - width % S::F32_LANES;
            for start in (0..whole).step_by(S::F32_LANES) {
                add_strip(simd, &mut totals, matrix, &tile, start..start + S::F32_LANES, true);
            }
            if whole < width {
                add_strip(simd, &mut totals, matrix, &tile, whole..width, false);
            }
            for (out, total) in out.iter_mut().zip(totals) {
                *out = simd.reduce_sum_f32s(total);
            }
        }
    }
}

/// Adds the terms in one strip of columns: its square on the diagonal, and twice what lies below that.
#[inline(always)]
fn add_strip<S: Simd>(
    simd: S,
    totals: &mut [S::f32s; TILE],
    matrix: &[f32],
    tile: &[&[f32]; TILE],
    columns: std::ops::Range<usize>,
    is_whole: bool,
) {
    let width = tile[0].len();
    let mut sums = [simd.splat_f32s(0.0); TILE];
    for rows in [columns.end..width, columns.clone()] {
        for sum in &mut sums {
            *sum = simd.add_f32s(*sum, *sum);
        }
        for row in rows.start..rows.end.min(width) {
            let entries = load(simd, &matrix[row * width + columns.start..][..columns.len()], is_whole);
            for at in 0..TILE {
                sums[at] = simd.mul_add_e_f32s(simd.splat_f32s(tile[at][row]), entries, sums[at]);
            }
        }
    }
    for at in 0..TILE {
        totals[at] = simd.mul_add_e_f32s(sums[at], load(simd, &tile[at][columns.clone()], is_whole), totals[at]);
    }
}

#[inline(always)]
fn load<S: Simd>(simd: S, values: &[f32], is_whole: bool) -> S::f32s {
    if is_whole { S::as_simd_f32s(values).0[0] } else { simd.partial_load_f32s(values) }
}
