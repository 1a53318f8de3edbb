//! The items that a step's targets are contrasted with.

use rand::RngExt;
use rand_distr::weighted::WeightedAliasIndex;

use super::slots::Slots;
use crate::Random;

#[derive(Debug)]
pub(crate) enum Negatives {
    /// Each of these items, which makes the softmax exact.
    All(Vec<u32>),
    /// `draws` items out of the first `items`, each as likely as the next.
    Uniform { items: u32, draws: usize },
    /// `draws` of the items, each with its chance.
    Weighted { items: Vec<u32>, chances: Vec<f32>, alias: WeightedAliasIndex<f64>, draws: usize },
}

impl Negatives {
    /// Draws among `items` in proportion to their positive `weights`, or takes all if that costs little more.
    pub fn weighted(items: Vec<u32>, weights: Vec<f64>, draws: usize) -> Self {
        if items.len() <= draws {
            return Self::All(items);
        }
        let total: f64 = weights.iter().sum();
        let chances = weights.iter().map(|weight| (weight / total) as f32).collect();
        Self::Weighted { items, chances, alias: WeightedAliasIndex::new(weights).expect("positive weights"), draws }
    }

    /// Gives the negatives the first slots, and returns for each the log of how many items it stands for.
    ///
    /// That is the logQ correction. An item drawn twice takes one slot and stands for twice as many.
    pub(super) fn draw(&self, slots: &mut Slots, random: &mut Random) -> Vec<f32> {
        let mut shares = Vec::new();
        let mut add = |item: u32, share: f32| match shares.get_mut(slots.insert(item)) {
            Some(earlier) => *earlier += share,
            None => shares.push(share),
        };
        match self {
            Self::All(items) => {
                items.iter().for_each(|&item| _ = slots.insert(item));
                return vec![0.0; items.len()];
            }
            &Self::Uniform { items, draws } => {
                (0..draws).for_each(|_| add(random.random_range(0..items), items as f32 / draws as f32));
            }
            Self::Weighted { items, chances, alias, draws } => {
                for at in (0..*draws).map(|_| random.sample(alias)) {
                    add(items[at], 1.0 / (chances[at] * *draws as f32));
                }
            }
        }
        shares.into_iter().map(f32::ln).collect()
    }
}
