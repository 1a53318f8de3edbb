//! Dropout whose mask is a hash of the position, so that it is never stored.

use forage_math::vectorized;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Dropout {
    pub rate: f32,
    pub key: u32,
}

impl Dropout {
    pub const NONE: Self = Self { rate: 0.0, key: 0 };

    /// The same rate with an independent mask.
    pub fn fork(self, salt: usize) -> Self {
        Self { key: scramble(scramble(self.key) ^ salt as u32), ..self }
    }

    /// Zeroes some values and scales up the rest. Applied to gradients, it is its own backward pass.
    pub fn apply(self, values: &mut [f32]) {
        if self.rate == 0.0 {
            return;
        }
        let (threshold, scale) = ((self.rate * u32::MAX as f32) as u32, 1.0 / (1.0 - self.rate));
        vectorized!(mask(values, self.key, threshold, scale));
    }
}

#[inline(always)]
fn mask(values: &mut [f32], mut counter: u32, threshold: u32, scale: f32) {
    for value in values {
        *value *= if scramble(counter) < threshold { 0.0 } else { scale };
        counter = counter.wrapping_add(1);
    }
}

#[inline(always)]
fn scramble(x: u32) -> u32 {
    let x = x.wrapping_mul(0x9E37_79B1);
    (x ^ (x >> 15)).wrapping_mul(0x85EB_CA6B)
}
