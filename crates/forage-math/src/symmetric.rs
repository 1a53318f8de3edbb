//! Small symmetric matrices, `n` by `n` and row-major. Convert `f32` to `f64` first: at these sizes it costs nothing.

use faer::linalg::solvers::Solve;
use faer::{MatMut, MatRef, Side};

fn view(matrix: &[f64], n: usize) -> MatRef<'_, f64> {
    // A symmetric matrix reads the same by columns, which is faer's fast layout.
    MatRef::from_column_major_slice(matrix, n, n)
}

fn row_major(matrix: MatRef<'_, f64>) -> Vec<f64> {
    matrix.row_iter().flat_map(|row| row.iter().copied()).collect()
}

/// The `x` with `matrix · x = b`, or `None` if the matrix is not positive definite.
pub fn spd_solve(matrix: &[f64], b: &[f64]) -> Option<Vec<f64>> {
    let mut x = b.to_vec();
    view(matrix, b.len()).llt(Side::Lower).ok()?.solve_in_place(MatMut::from_column_major_slice_mut(
        &mut x,
        b.len(),
        1,
    ));
    Some(x)
}

/// Eigenvalues in ascending order, and their unit eigenvectors as rows.
#[derive(Clone, Debug)]
pub struct Eigen {
    /// The eigenvalues.
    pub values: Vec<f64>,
    /// The eigenvectors, in the same order.
    pub vectors: Vec<f64>,
}

/// The eigendecomposition, or `None` if it does not converge.
pub fn symmetric_eigen(matrix: &[f64], n: usize) -> Option<Eigen> {
    let eigen = view(matrix, n).self_adjoint_eigen(Side::Lower).ok()?;
    Some(Eigen {
        values: eigen.S().column_vector().iter().copied().collect(),
        vectors: row_major(eigen.U().transpose()),
    })
}
