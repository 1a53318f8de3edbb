//! How much each count says, which a grocer's orders and a gift shop's answer differently.
//!
//! So it is learned from the shop's own: a small network corrects the plain estimate, and is fitted to predict each of
//! the last tenths of the orders from the counts of all before it.

use forage_math::{Aligned, softmax};
use rand::seq::IndexedRandom;

use super::counts::{Candidates, Counts, FEATURES};
use super::likeness::Likeness;
use super::orders::Orders;
use crate::Random;
use crate::layers::{Layout, Perceptron, PerceptronTrace};
use crate::learner::adam::{Adam, Moments};

/// How many tenths are predicted, and how many anchors are drawn from each at most.
const TENTHS: usize = 3;
const MOST_DRAWS: usize = 1500;
/// A step learns from this many of the draws, and each draw is learned from about this many times.
const BATCH: usize = 32;
const EPOCHS: usize = 4;
const LEARNING_RATE: f32 = 0.01;
const ADAM_MEMORY: f32 = 0.99;

/// An anchor's candidates, and each one's chance of being in a later order that began with the anchor.
struct Example {
    candidates: Candidates,
    chances: Vec<f32>,
}

pub(super) struct Scorer {
    network: Perceptron,
    weights: Aligned,
    /// Each feature's mean and standard deviation.
    scales: [(f32, f32); FEATURES],
}

impl Scorer {
    pub fn fit(orders: &Orders, likeness: &Likeness, random: &mut Random) -> Self {
        let (examples, draws) = examples(orders, likeness, random);
        let rows = || examples.iter().flat_map(|example| &example.candidates.features);
        let mean_of = |of: &dyn Fn(&[f32; FEATURES]) -> f32| rows().map(of).sum::<f32>() / rows().count().max(1) as f32;
        let scales = std::array::from_fn(|at| {
            let mean = mean_of(&|row| row[at]);
            (mean, mean_of(&|row| (row[at] - mean).powi(2)).sqrt().max(0.1))
        });
        let mut layout = Layout::default();
        let network = Perceptron::new(&mut layout, FEATURES, 0);
        // It starts by changing nothing, so a shop with little to learn from keeps the plain estimate.
        layout.zeroed.push(network.output_weights());
        let mut scorer = Self { network, weights: layout.initial_weights(random), scales };

        let (steps, mut moments, mut trace) = (EPOCHS * draws.len() / BATCH, Moments::default(), Default::default());
        for step in 0..steps {
            let mut gradients = vec![0.0; scorer.weights.len()];
            for Example { candidates, chances } in draws.sample(random, BATCH).map(|&at| &examples[at]) {
                let (inputs, mut errors) = scorer.forward(candidates, &mut trace);
                let lines: f32 = chances.iter().sum();
                errors.iter_mut().zip(chances).for_each(|(share, chance)| *share = *share * lines - chance);
                scorer.network.backward(&scorer.weights, &mut gradients, &inputs, &errors, &mut trace);
            }
            let rate = LEARNING_RATE * (1.0 - step as f32 / steps as f32);
            Adam::new(step + 1, rate, ADAM_MEMORY, 0.0).update(&mut scorer.weights, &mut moments, &gradients);
        }
        scorer
    }

    /// Each candidate's share of the lines that are ordered with their anchor.
    pub fn shares(&self, candidates: &Candidates) -> Vec<f32> {
        self.forward(candidates, &mut PerceptronTrace::default()).1
    }

    /// The network's inputs, and the shares.
    fn forward(&self, Candidates { features, .. }: &Candidates, trace: &mut PerceptronTrace) -> (Vec<f32>, Vec<f32>) {
        let standardise = |row: &[f32; FEATURES]| -> [f32; FEATURES] {
            std::array::from_fn(|at| (row[at] - self.scales[at].0) / self.scales[at].1)
        };
        let inputs = Vec::from_iter(features.iter().map(standardise)).into_flattened();
        let mut shares = vec![0.0; features.len()];
        self.network.forward(&self.weights, &inputs, &mut shares, trace);
        shares.iter_mut().zip(features).for_each(|(logit, row)| *logit += row[0]);
        softmax(&mut shares);
        (inputs, shares)
    }
}

/// The examples, and which of them each draw is. A draw is a random line of a random order.
fn examples(orders: &Orders, likeness: &Likeness, random: &mut Random) -> (Vec<Example>, Vec<usize>) {
    let (tenth, mut examples, mut draws) = (orders.len() / 10, Vec::new(), Vec::new());
    for cut in (1..=TENTHS).map(|back| orders.len() - back * tenth) {
        let draw = |_| orders[cut..cut + tenth].choose(random)?.items.choose(random).copied();
        let mut anchors = Vec::from_iter((0..MOST_DRAWS.min(2 * tenth)).filter_map(draw));
        anchors.sort_unstable();
        for (same, at) in anchors.chunk_by(PartialEq::eq).zip(examples.len()..) {
            draws.extend(std::iter::repeat_n(at, same.len()));
        }
        anchors.dedup();
        for (candidates, &anchor) in Counts::new(orders, likeness, cut).candidates(&anchors).into_iter().zip(&anchors) {
            let (mut chances, mut total) = (vec![0.0; candidates.items.len()], 0.0);
            for order in orders.with_in(anchor, cut..cut + tenth).iter().map(|&at| &orders[at as usize].items) {
                let weight = (order.len() as f32).recip();
                let had =
                    chances.iter_mut().zip(&candidates.items).filter(|(_, item)| order.binary_search(item).is_ok());
                had.for_each(|(chance, _)| *chance += weight);
                total += weight;
            }
            chances.iter_mut().for_each(|chance| *chance /= total);
            examples.push(Example { candidates, chances });
        }
    }
    (examples, draws)
}
