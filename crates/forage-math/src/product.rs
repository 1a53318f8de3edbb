//! Matrix products, by faer.

use faer::{Accum, MatMut, MatRef, Par};

use crate::vectorized;

/// How many sums of a one-row product are kept in registers. A recurrent layer is three times its width across.
const ROW_BLOCK: usize = 96;

/// A slice seen as a matrix.
#[derive(Clone, Copy, Debug)]
pub struct Mat<'a>(MatRef<'a, f32>);

impl<'a> Mat<'a> {
    /// Rows of `cols` values each, end to end.
    pub fn new(data: &'a [f32], cols: usize) -> Self {
        Self(MatRef::from_row_major_slice(data, data.len().checked_div(cols).unwrap_or(0), cols))
    }

    /// The transpose, without copying.
    pub fn t(self) -> Self {
        Self(self.0.transpose())
    }

    /// Writes the matrix to `out`, row by row.
    pub fn copy_to(self, out: &mut [f32]) {
        MatMut::from_row_major_slice_mut(out, self.0.nrows(), self.0.ncols()).copy_from(self.0);
    }
}

/// `out = a · b`.
pub fn matmul(out: &mut [f32], a: Mat, b: Mat) {
    multiply(out, Accum::Replace, a, b);
}

/// `out += a · b`.
pub fn matmul_add(out: &mut [f32], a: Mat, b: Mat) {
    multiply(out, Accum::Add, a, b);
}

/// `out = a · b`, with `bias` added to every row.
pub fn matmul_bias(out: &mut [f32], a: Mat, b: Mat, bias: &[f32]) {
    assert_eq!(bias.len(), b.0.ncols());
    out.chunks_exact_mut(bias.len().max(1)).for_each(|row| row.copy_from_slice(bias));
    matmul_add(out, a, b);
}

fn multiply(out: &mut [f32], accumulate: Accum, a: Mat, b: Mat) {
    if accumulate == Accum::Add && a.0.nrows() == 1 && add_row_product(out, a.0, b.0).is_some() {
        return;
    }
    let out = MatMut::from_row_major_slice_mut(out, a.0.nrows(), b.0.ncols());
    faer::linalg::matmul::matmul(out, accumulate, a.0, b.0, 1.0, Par::Seq);
}

/// `out += a · b` for one row, if the shapes suit. Serving a recurrent model is a chain of these, and faer stores
/// the sums after every row of `b`.
fn add_row_product(out: &mut [f32], a: MatRef<f32>, b: MatRef<f32>) -> Option<()> {
    assert_eq!((a.ncols(), out.len()), b.shape());
    let (a, b) = (a.try_as_row_major()?.row(0).as_slice(), b.try_as_row_major()?);
    let (blocks, []) = out.as_chunks_mut::<ROW_BLOCK>() else { return None };
    vectorized!(for (at, block) in blocks.iter_mut().enumerate() {
        let mut sums = *block;
        for (row, a) in a.iter().enumerate() {
            let b = &b.row(row).as_slice().as_chunks::<ROW_BLOCK>().0[at];
            for lane in 0..ROW_BLOCK {
                sums[lane] = a.mul_add(b[lane], sums[lane]);
            }
        }
        *block = sums;
    });
    Some(())
}
