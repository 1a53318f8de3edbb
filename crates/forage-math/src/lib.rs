//! Forage's numeric kernels, on row-major `f32` slices and one thread.
//!
//! Each is written once and runs with the best of AVX-512, AVX2 and NEON that the processor has.
//!
//! - [`Mat`] views a slice as a matrix, and [`matmul`] multiplies two views, transposed or not.
//! - [`dot`], [`gemv`], [`softmax`] and their like work on whole vectors.
//! - [`Quantised`] gives rough products with a very large table.
//! - [`vectorized!`] gives a caller's own loop the same instruction sets, and [`inline`] has the pieces to build it from.
//!
//! ```
//! use forage_math::{Mat, matmul};
//!
//! let (states, items) = ([1.0, 2.0], [1.0, 0.0, 0.0, 1.0, 1.0, 1.0]);
//! let mut scores = [0.0; 3];
//! matmul(&mut scores, Mat::new(&states, 2), Mat::new(&items, 2).t());
//! assert_eq!(scores, [1.0, 2.0, 3.0]);
//! ```

#![deny(missing_docs)]

mod aligned;
mod dispatch;
pub mod inline;
mod product;
mod quadratic;
mod quantised;
mod rows;
mod symmetric;
mod vector;

pub use aligned::{Aligned, LINE};
pub use dispatch::vectorized;
pub use product::{Mat, matmul, matmul_add, matmul_bias};
pub use quadratic::QuadraticForm;
pub use quantised::{Quantised, Query};
pub use rows::{add_rows, add_to_rows, dot_rows, gemv};
pub use symmetric::{Eigen, spd_solve, symmetric_eigen};
pub use vector::{axpy, dot, exp, log_sum_exp, max, softmax};
