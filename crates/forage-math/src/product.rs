//! Matrix products for operands that fit in cache.
//!
//! A general library packs both operands first, which at a width of 64 costs a large share of the product itself.
//! Here the left operand is read in place through its strides, and the right one is packed only when that pays.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;

use pulp::{Simd, WithSimd};

/// How much of the shared dimension one pass covers, so that a panel of the right operand stays in the L1 cache.
const DEPTH: usize = 192;
/// How many rows one pass covers, so that they stay in the L2 cache while the panels go by.
const HEIGHT: usize = 240;

/// A slice seen as a matrix.
#[derive(Clone, Copy, Debug)]
pub struct Mat<'a> {
    data: &'a [f32],
    rows: usize,
    cols: usize,
    row_stride: usize,
    col_stride: usize,
}

impl<'a> Mat<'a> {
    /// Rows of `cols` values each, end to end.
    pub fn new(data: &'a [f32], cols: usize) -> Self {
        let rows = data.len().checked_div(cols).unwrap_or(0);
        assert_eq!(rows * cols, data.len(), "{} values are not whole rows of {cols}", data.len());
        Self { data, rows, cols, row_stride: cols, col_stride: 1 }
    }

    /// The transpose, without copying.
    pub fn t(self) -> Self {
        Self { rows: self.cols, cols: self.rows, row_stride: self.col_stride, col_stride: self.row_stride, ..self }
    }

    /// Writes the matrix to `out`, row by row.
    pub fn copy_to(self, out: &mut [f32]) {
        assert_eq!(out.len(), self.rows * self.cols);
        for (row, out) in out.chunks_exact_mut(self.cols.max(1)).enumerate() {
            for (col, out) in out.iter_mut().enumerate() {
                *out = self.data[row * self.row_stride + col * self.col_stride];
            }
        }
    }
}

/// `out = a · b`.
pub fn matmul(out: &mut [f32], a: Mat, b: Mat) {
    multiply(out, a, b, Start::Zero);
}

/// `out += a · b`.
pub fn matmul_add(out: &mut [f32], a: Mat, b: Mat) {
    multiply(out, a, b, Start::Out);
}

/// `out = a · b`, with `bias` added to every row.
pub fn matmul_bias(out: &mut [f32], a: Mat, b: Mat, bias: &[f32]) {
    assert_eq!(bias.len(), b.cols);
    multiply(out, a, b, Start::Row(bias));
}

/// What the product is added to.
#[derive(Clone, Copy)]
enum Start<'a> {
    Zero,
    Out,
    Row(&'a [f32]),
}

fn multiply(out: &mut [f32], a: Mat, b: Mat, start: Start) {
    assert!(
        a.cols == b.rows && out.len() == a.rows * b.cols,
        "cannot multiply {}x{} by {}x{} into {} values",
        a.rows,
        a.cols,
        b.rows,
        b.cols,
        out.len()
    );
    if !out.is_empty() {
        pulp::Arch::new().dispatch(Product { out, a, b, start });
    }
}

struct Product<'a> {
    out: &'a mut [f32],
    a: Mat<'a>,
    b: Mat<'a>,
    start: Start<'a>,
}

impl WithSimd for Product<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        // Six rows of sums, a row of the panel and a broadcast value must fit in the registers. A single row is
        // instead bound by the latency of its additions, and needs more of them under way.
        let mut done = 0;
        if self.a.rows == 1 && self.b.col_stride == 1 {
            done = self.whole_panels::<S, 1, 8>(simd, done);
            done = self.whole_panels::<S, 1, 4>(simd, done);
        }
        if S::REGISTER_COUNT >= 32 {
            done = self.whole_panels::<S, 6, 4>(simd, done);
        }
        done = self.whole_panels::<S, 6, 2>(simd, done);
        self.panels::<S, 6, 1>(simd, done, self.b.cols);
    }
}

impl Product<'_> {
    /// Computes the columns from `from` on that fill panels of `VECTORS` vectors, and returns where it stopped.
    #[inline(always)]
    fn whole_panels<S: Simd, const ROWS: usize, const VECTORS: usize>(&mut self, simd: S, from: usize) -> usize {
        let to = self.b.cols - (self.b.cols - from) % (VECTORS * S::F32_LANES);
        self.panels::<S, ROWS, VECTORS>(simd, from, to);
        to
    }

    /// Computes the columns `from..to`. Only panels of one vector may be cut short.
    #[inline(always)]
    fn panels<S: Simd, const ROWS: usize, const VECTORS: usize>(&mut self, simd: S, from: usize, to: usize) {
        let (a, b, full) = (self.a, self.b, VECTORS * S::F32_LANES);
        let mut packed = MaybeUninit::<[[S::f32s; VECTORS]; DEPTH]>::uninit();
        let packed = packed.as_mut_ptr().cast::<f32>();
        for top in (0..a.rows).step_by(HEIGHT) {
            let bottom = a.rows.min(top + HEIGHT);
            for first in (0..a.cols.max(1)).step_by(DEPTH) {
                let depth = DEPTH.min(a.cols - first);
                for left in (from..to).step_by(full) {
                    let width = full.min(to - left);
                    let out = self.out.as_mut_ptr().wrapping_add(left);
                    let source = b.data.as_ptr().wrapping_add(first * b.row_stride + left * b.col_stride);
                    let in_place = b.col_stride == 1 && width == full && (ROWS == 1 || bottom - top <= 4 * ROWS);
                    let tiles = Tiles {
                        a: a.data.as_ptr().wrapping_add(first * a.col_stride),
                        a_strides: (a.row_stride, a.col_stride),
                        panel: if in_place { (source, b.row_stride) } else { (packed.cast_const(), full) },
                        start: match self.start {
                            Start::Zero if first == 0 => None,
                            Start::Row(bias) if first == 0 => Some((bias[left..].as_ptr(), 0)),
                            _ => Some((out.cast_const(), b.cols)),
                        },
                        out: (out, b.cols),
                        depth,
                        width,
                    };
                    // SAFETY: a `Mat` lies within its slice, and `multiply` checked that the shapes agree. Rows
                    // `top..bottom`, columns `left..left + width` and `first..first + depth` are within those shapes.
                    // `pack` fills all that `tiles` reads of `packed`.
                    unsafe {
                        if !in_place {
                            pack(packed, full, source, (b.row_stride, b.col_stride), depth, width);
                        }
                        tiles.column::<S, ROWS, VECTORS>(simd, top, bottom);
                    }
                }
            }
        }
    }
}

/// Copies `depth` rows of `width` values into rows of `full` values, padded with zeros.
#[inline(always)]
unsafe fn pack(out: *mut f32, full: usize, source: *const f32, strides: (usize, usize), depth: usize, width: usize) {
    unsafe {
        for row in 0..depth {
            let (out, source) = (out.add(row * full), source.add(row * strides.0));
            if strides.1 == 1 && width == full {
                out.copy_from_nonoverlapping(source, full);
            } else {
                for col in 0..full {
                    *out.add(col) = if col < width { *source.add(col * strides.1) } else { 0.0 };
                }
            }
        }
    }
}

/// One panel's work. Each pair is a pointer to row 0 and the distance between rows.
struct Tiles {
    a: *const f32,
    a_strides: (usize, usize),
    panel: (*const f32, usize),
    start: Option<(*const f32, usize)>,
    out: (*mut f32, usize),
    depth: usize,
    width: usize,
}

impl Tiles {
    #[inline(always)]
    unsafe fn column<S: Simd, const ROWS: usize, const VECTORS: usize>(&self, simd: S, mut top: usize, bottom: usize) {
        unsafe {
            // Eight rows go faster as two fours than as a six and a two.
            while bottom - top >= ROWS && (ROWS == 1 || bottom - top != 8) {
                top += self.tile::<S, ROWS, VECTORS>(simd, top);
            }
            while ROWS > 1 && top < bottom {
                top += match bottom - top {
                    1 => self.tile::<S, 1, VECTORS>(simd, top),
                    2 | 3 => self.tile::<S, 2, VECTORS>(simd, top),
                    _ => self.tile::<S, 4, VECTORS>(simd, top),
                };
            }
        }
    }

    /// Computes `ROWS` rows of the panel in registers, and returns how many that was.
    #[inline(always)]
    unsafe fn tile<S: Simd, const ROWS: usize, const VECTORS: usize>(&self, simd: S, top: usize) -> usize {
        let short = VECTORS == 1 && self.width < S::F32_LANES;
        let mut sums = [[simd.splat_f32s(0.0); VECTORS]; ROWS];
        unsafe {
            if let Some((start, stride)) = self.start {
                for (row, sums) in sums.iter_mut().enumerate() {
                    let start = start.add((top + row) * stride);
                    for (at, sum) in sums.iter_mut().enumerate() {
                        *sum = if short {
                            simd.partial_load_f32s(std::slice::from_raw_parts(start, self.width))
                        } else {
                            start.cast::<S::f32s>().add(at).read_unaligned()
                        };
                    }
                }
            }
            let (mut a, mut panel) = (self.a.wrapping_add(top * self.a_strides.0), self.panel.0);
            for _ in 0..self.depth {
                let b = panel.cast::<[S::f32s; VECTORS]>().read_unaligned();
                for (row, sums) in sums.iter_mut().enumerate() {
                    let a = simd.splat_f32s(*a.add(row * self.a_strides.0));
                    for (sum, &b) in sums.iter_mut().zip(&b) {
                        *sum = simd.mul_add_e_f32s(a, b, *sum);
                    }
                }
                (a, panel) = (a.wrapping_add(self.a_strides.1), panel.wrapping_add(self.panel.1));
            }
            for (row, sums) in sums.iter().enumerate() {
                let out = self.out.0.add((top + row) * self.out.1);
                for (at, &sum) in sums.iter().enumerate() {
                    if short {
                        simd.partial_store_f32s(std::slice::from_raw_parts_mut(out, self.width), sum);
                    } else {
                        out.cast::<S::f32s>().add(at).write_unaligned(sum);
                    }
                }
            }
        }
        ROWS
    }
}
