//! AdamW. A table's rows are updated only in the steps that touch them, so a step's cost ignores the catalogue's size.

use forage_math::inline::prefetch;
use forage_math::vectorized;

use super::slots::Slots;
use super::{AHEAD, in_parallel};
use crate::table::Table;

const MOMENTUM: f32 = 0.9;
const EPSILON: f32 = 1e-8;

/// One step's constants.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Adam {
    /// How much of the mean square survives a step.
    memory: f32,
    /// The learning rate, corrected for moments that start at zero.
    rate: f32,
    shrink: f32,
}

/// The running mean and mean square of the gradients.
#[derive(Debug, Default)]
pub(crate) struct Moments<T>(pub [T; 2]);

impl Adam {
    /// The constants for the `step`-th step, counted from 1.
    pub fn new(step: usize, learning_rate: f32, memory: f32, weight_decay: f32) -> Self {
        let filled = |decay: f32| 1.0 - decay.powf(step as f32);
        let rate = learning_rate * filled(memory).sqrt() / filled(MOMENTUM);
        Self { memory, rate, shrink: 1.0 - learning_rate * weight_decay }
    }

    #[inline(always)]
    fn apply(self, values: &mut [f32], means: &mut [f32], squares: &mut [f32], gradients: &[f32]) {
        for (((value, mean), square), &gradient) in values.iter_mut().zip(means).zip(squares).zip(gradients) {
            *mean = MOMENTUM.mul_add(*mean - gradient, gradient);
            *square = self.memory.mul_add(*square, (1.0 - self.memory) * gradient * gradient);
            *value = value.mul_add(self.shrink, -self.rate * *mean / (square.sqrt() + EPSILON));
        }
    }

    pub fn update(self, values: &mut [f32], moments: &mut Moments<Vec<f32>>, gradients: &[f32]) {
        moments.0.iter_mut().for_each(|moment| moment.resize(values.len(), 0.0));
        let [means, squares] = &mut moments.0;
        vectorized!(self.apply(values, means, squares, gradients));
    }

    /// Updates the rows in `slots`, whose gradients stand in slot order, in `tasks` parallel parts. Biases do not decay.
    pub(super) fn update_rows(
        self,
        table: &mut Table,
        moments: &mut Moments<Table>,
        slots: &Slots,
        gradients: &Table,
        tasks: usize,
    ) {
        let width = table.width;
        for moment in &mut moments.0 {
            moment.width = width;
            moment.resize(table.len());
        }
        let [means, squares] = &mut moments.0;
        let mut rows: Vec<(usize, usize)> = slots.ids().iter().map(|&id| id as usize).zip(0..).collect();
        rows.sort_unstable();

        // Sorted rows let each task own a stretch of the tables.
        let mut rest = [table, means, squares].map(|table| (&mut table.vectors[..], &mut table.biases[..]));
        let (mut parts, mut first) = (Vec::new(), 0);
        for rows in rows.chunks(rows.len().div_ceil(tasks).max(1)) {
            let count = rows[rows.len() - 1].0 + 1 - first;
            let stretch = rest.each_mut().map(|(vectors, biases)| {
                vectors.split_off_mut(..count * width).zip(biases.split_off_mut(..count)).expect("slots name rows")
            });
            parts.push((rows, first, stretch));
            first += count;
        }
        in_parallel(parts, |(rows, first, [values, means, squares])| {
            vectorized!(for (place, &(row, slot)) in rows.iter().enumerate() {
                if let Some((next, _)) = rows.get(place + AHEAD) {
                    for (vectors, biases) in [&values, &means, &squares] {
                        prefetch(&vectors[(next - first) * width], width);
                        prefetch(&biases[next - first], 1);
                    }
                }
                let (at, vector) = (row - first, (row - first) * width..(row - first + 1) * width);
                let (mean, square) = (&mut means.0[vector.clone()], &mut squares.0[vector.clone()]);
                self.apply(&mut values.0[vector], mean, square, gradients.vector(slot));
                let (mean, square) = (&mut means.1[at..at + 1], &mut squares.1[at..at + 1]);
                Self { shrink: 1.0, ..self }.apply(&mut values.1[at..at + 1], mean, square, &[gradients.biases[slot]]);
            });
        });
    }
}
