//! Matrix products, by faer.

use faer::{Accum, MatMut, MatRef, Par};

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
    let out = MatMut::from_row_major_slice_mut(out, a.0.nrows(), b.0.ncols());
    faer::linalg::matmul::matmul(out, accumulate, a.0, b.0, 1.0, Par::Seq);
}
