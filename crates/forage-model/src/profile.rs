//! What a model keeps about each item beside its vector and bias.

use crate::repeat::Habit;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Profile {
    pub habit: Habit,
    /// Its recent likes as of the end of the log, and those that fine-tuning has seen since.
    pub sales: f32,
    /// How much of what its fields predict is to be added to its row when they arrive. It is 0 once they have.
    pub awaits_fields: f32,
}

impl Profile {
    /// How many numbers it is in a model's file.
    pub const NUMBERS: usize = 5;
    /// That of an item that training has not seen, and whose fields are in its row.
    pub const NEW: Self = Self { habit: Habit::NEW, sales: 0.0, awaits_fields: 0.0 };

    pub fn to_numbers(self) -> [f32; Self::NUMBERS] {
        [self.habit.buyers, self.habit.repurchase, self.habit.interval, self.sales, self.awaits_fields]
    }

    pub fn from_numbers([buyers, repurchase, interval, sales, awaits_fields]: [f32; Self::NUMBERS]) -> Self {
        Self { habit: Habit { buyers, repurchase, interval }, sales, awaits_fields }
    }
}
