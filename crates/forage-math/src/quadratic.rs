//! Quadratic forms of scattered rows.

use pulp::{Simd, WithSimd};

use crate::vectorized;

/// Rows and registers of columns taken together. Their 12 sums and what feeds them fill AVX2's 16 registers.
const TILE: usize = 6;
const STRIP: usize = 2;
/// The columns of a strip on the widest instruction set.
const PANEL: usize = 32;

/// `x ↦ xᵀ B x` for a symmetric `B`. It reads rows in place, so a few scattered ones cost no more each than many.
#[derive(Clone, Debug)]
pub struct QuadraticForm {
    width: usize,
    /// `B` with its upper triangle folded onto its lower, which halves the work, as panels of `width` rows.
    panels: Vec<[f32; PANEL]>,
}

impl QuadraticForm {
    /// The form of a symmetric matrix with this many rows.
    pub fn new(matrix: &[f64], width: usize) -> Self {
        assert_eq!(matrix.len(), width * width);
        let mut panels = vec![[0.0; PANEL]; width * width.div_ceil(PANEL)];
        vectorized!(for row in 0..width {
            for (panel, entries) in matrix[row * width..][..row].chunks(PANEL).enumerate() {
                for (folded, entry) in panels[panel * width + row].iter_mut().zip(entries) {
                    *folded = (2.0 * entry) as f32;
                }
            }
            panels[row / PANEL * width + row][row % PANEL] = matrix[row * width + row] as f32;
        });
        Self { width, panels }
    }

    /// Writes the form's value at each of these `rows` of `table`.
    pub fn evaluate(&self, out: &mut [f32], table: &[f32], rows: &[u32]) {
        assert_eq!(out.len(), rows.len());
        pulp::Arch::new().dispatch(Evaluate { form: self, out, table, rows });
    }
}

struct Evaluate<'a> {
    form: &'a QuadraticForm,
    out: &'a mut [f32],
    table: &'a [f32],
    rows: &'a [u32],
}

impl WithSimd for Evaluate<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let width = self.form.width;
        for (out, rows) in self.out.chunks_mut(TILE).zip(self.rows.chunks(TILE)) {
            // A short tile repeats its last row.
            let mut tile: [&[f32]; TILE] = [&[]; TILE];
            for (at, x) in tile.iter_mut().enumerate() {
                *x = &self.table[rows[at.min(rows.len() - 1)] as usize * width..][..width];
            }
            let mut totals = [simd.splat_f32s(0.0); TILE];
            for start in (0..width).step_by(STRIP * S::F32_LANES) {
                // Slices of one length leave the loop without bounds checks, which made it spill its sums.
                let panel = &self.form.panels[start / PANEL * width..][start..width];
                let mut tails = tile;
                for tail in &mut tails {
                    *tail = &tail[start..][..panel.len()];
                }
                let mut sums = [[simd.splat_f32s(0.0); STRIP]; TILE];
                for row in 0..panel.len() {
                    let entries = &S::as_simd_f32s(&panel[row]).0[start % PANEL / S::F32_LANES..][..STRIP];
                    for at in 0..TILE {
                        let x = simd.splat_f32s(tails[at][row]);
                        for part in 0..STRIP {
                            sums[at][part] = simd.mul_add_e_f32s(x, entries[part], sums[at][part]);
                        }
                    }
                }
                for (part, from) in (0..STRIP).map(|part| (part, part * S::F32_LANES)) {
                    let to = from + S::F32_LANES;
                    if to <= panel.len() {
                        for at in 0..TILE {
                            let x = S::as_simd_f32s(&tails[at][from..to]).0[0];
                            totals[at] = simd.mul_add_e_f32s(sums[at][part], x, totals[at]);
                        }
                    } else if from < panel.len() {
                        for at in 0..TILE {
                            let x = simd.partial_load_f32s(&tails[at][from..]);
                            totals[at] = simd.mul_add_e_f32s(sums[at][part], x, totals[at]);
                        }
                    }
                }
            }
            for (out, total) in out.iter_mut().zip(totals) {
                *out = simd.reduce_sum_f32s(total);
            }
        }
    }
}
