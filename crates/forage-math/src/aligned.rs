//! A vector of floats that starts on a cache line.

use std::ops::{Deref, DerefMut};

use bytemuck::{Pod, Zeroable};

/// How many floats fill a cache line, and the widest SIMD register.
pub const LINE: usize = 16;

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C, align(64))]
struct Line([f32; LINE]);

/// A growable `[f32]` that starts on a cache line. In a `Vec<f32>`, half or all of the SIMD loads straddle two.
#[derive(Clone, Debug, Default)]
pub struct Aligned {
    lines: Vec<Line>,
    len: usize,
}

impl Aligned {
    /// This many zeros.
    pub fn zeros(len: usize) -> Self {
        let mut zeros = Self::default();
        zeros.reuse(len);
        zeros
    }

    /// Changes the length for a caller who will overwrite the values. Those beyond the old length are stale.
    #[inline]
    pub fn reuse(&mut self, len: usize) -> &mut [f32] {
        if len > self.lines.len() * LINE {
            self.lines.resize(len.div_ceil(LINE), Line::zeroed());
        }
        self.len = len;
        self
    }

    /// Makes room for this many more values.
    pub fn reserve(&mut self, more: usize) {
        self.lines.reserve_exact(more.div_ceil(LINE));
    }

    /// Becomes `len` zeros.
    pub fn reset(&mut self, len: usize) -> &mut [f32] {
        self.len = 0;
        self.resize(len)
    }

    /// Changes the length. New values are zero.
    pub fn resize(&mut self, len: usize) -> &mut [f32] {
        let kept = self.len.min(len);
        self.reuse(len)[kept..].fill(0.0);
        self
    }

    /// Appends these values.
    #[inline]
    pub fn extend_from_slice(&mut self, values: &[f32]) {
        let kept = self.len;
        self.reuse(kept + values.len())[kept..].copy_from_slice(values);
    }
}

impl From<&[f32]> for Aligned {
    fn from(values: &[f32]) -> Self {
        let mut aligned = Self::default();
        aligned.extend_from_slice(values);
        aligned
    }
}

impl Deref for Aligned {
    type Target = [f32];

    #[inline(always)]
    fn deref(&self) -> &[f32] {
        &bytemuck::cast_slice(&self.lines)[..self.len]
    }
}

impl DerefMut for Aligned {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [f32] {
        &mut bytemuck::cast_slice_mut(&mut self.lines)[..self.len]
    }
}
