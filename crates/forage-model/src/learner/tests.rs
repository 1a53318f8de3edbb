//! Every backward pass against finite differences, and the loss against a plain softmax.

use forage_data::{Item, ItemId, KindId, Step};
use rand::SeedableRng;
use serde_json::json;

use super::*;
use crate::metadata::Vocabulary;
use crate::network::Network;
use crate::{Encoder, TrainOptions};

const ITEMS: u32 = 30;

fn histories() -> Vec<Vec<Step>> {
    let mut random = Random::seed_from_u64(1);
    let mut step = |at: u32| Step {
        item: ItemId(random.random_range(0..ITEMS)),
        session: at / 3,
        time: i64::from(1 + at * at * 4000),
        weight: [1.0, 2.0, 0.0, 0.5][at as usize % 4],
        kind: KindId(at as u16 % 3),
    };
    [150, 2, 21, 9].map(|length| (0..length).map(&mut step).collect()).into()
}

fn windows(histories: &[Vec<Step>]) -> Vec<Window<'_>> {
    let stretches = histories.iter().zip([4, 1, 17, 1]).map(|(steps, first)| Window::new(steps, first, 60));
    stretches.chain([Window::opening(&histories[0])]).map(Option::unwrap).collect()
}

/// Seen items are either masked or recalled.
fn learner(encoder: Encoder, dropout: f32, mask_seen: bool) -> Learner {
    let item = |at: u32| serde_json::from_value(json!({"item": "", "colour": (at % 3).to_string(), "vector": [1, at]}));
    let items: Vec<Item> = (0..ITEMS).map(|at| item(at).unwrap()).collect();
    let mut model = Model::untrained(&items, &TrainOptions { width: Some(10), ..TrainOptions::default() });
    let mut random = Random::seed_from_u64(2);
    model.network = Arc::new(Network::new(encoder, 10, !mask_seen));
    (model.weights, model.masks_seen) = (model.network.layout.initial_weights(&mut random), mask_seen);
    for value in model.weights.iter_mut().chain(&mut *model.items.vectors).chain(&mut model.items.biases) {
        *value += random.random_range(-0.3..0.3);
    }
    let vocabulary = Vocabulary::new(items.iter().map(|item| &item.fields));
    let recipe = Recipe { dropout, memory: 0.98, weight_decay: 0.0, item_decay: 0.0, threads: 2 };
    let mut learner = Learner::new(model, recipe, Random::seed_from_u64(0))
        .with_features(ItemFeatures::new(&vocabulary, &items).into(), vocabulary.len());
    learner.features = Table::random(vocabulary.len(), 10, 0.2, &mut random);
    let mut lifts = || (0..ITEMS).map(|_| random.random_range(-1.0..1.0)).collect();
    let periods = [0, 900_000].map(|start| Period { start, lifts: lifts(), others_lifts: lifts() });
    learner.trend = Some(Arc::new(Trend { periods: periods.into(), now: Vec::new() }));
    learner
}

/// A gradient by slot, as a whole table.
fn unslotted(by_slot: &Table, slots: &Slots, rows: usize) -> Table {
    let mut table = Table::zeros(rows, by_slot.width);
    slots.ids().iter().enumerate().for_each(|(slot, &id)| table.add(id as usize, 1.0, by_slot, slot));
    table
}

fn tensors(learner: &mut Learner) -> [&mut [f32]; 5] {
    let (Model { weights, items, .. }, features) = (&mut learner.model, &mut learner.features);
    [weights, &mut items.vectors, &mut items.biases, &mut features.vectors, &mut features.biases]
}

#[test]
fn gradients_match_finite_differences() {
    let histories = histories();
    let windows = windows(&histories);
    let negatives = Negatives::weighted((0..ITEMS).collect(), (1..=ITEMS).map(f64::from).collect(), 20);
    for (encoder, mask_seen) in Encoder::ALL.map(|at| (at, true)).into_iter().chain([(Encoder::Gru, false)]) {
        let mut learner = learner(encoder, 0.2, mask_seen);
        let loss = |learner: &mut Learner| {
            learner.random = Random::seed_from_u64(3);
            learner.gradients(&windows, &negatives, 2)
        };
        loss(&mut learner);
        let items = unslotted(&learner.shards[0].d_items, &learner.item_slots, ITEMS as usize);
        let features = unslotted(&learner.d_features, &learner.feature_slots, learner.features.len());
        let weights = learner.shards[0].d_weights.clone();
        let gradients = [&*weights, &items.vectors, &items.biases, &features.vectors, &features.biases];

        let layers = learner.model.network.layout.blocks.iter().map(|(range, _)| (0, range.clone()));
        let blocks: Vec<_> = layers.chain((1..5).map(|tensor| (tensor, 0..gradients[tensor].len()))).collect();
        let mut random = Random::seed_from_u64(4);
        for (tensor, range) in blocks {
            // Random lengths expose an error in any one entry; the gradient's signs keep the slope above the noise.
            let gradient = &gradients[tensor][range.clone()];
            let direction: Vec<f32> = gradient.iter().map(|slope| slope.signum() * random.random::<f32>()).collect();
            let mut loss_after = |distance: f32| {
                axpy(&mut tensors(&mut learner)[tensor][range.clone()], distance, &direction);
                loss(&mut learner)
            };
            let measured = (loss_after(0.004) - loss_after(-0.008)) / 0.008;
            loss_after(0.004);
            let computed = forage_math::dot(gradient, &direction);
            assert!(computed > 0.002, "{encoder}: tensor {tensor}, {range:?} has a slope of only {computed}");
            assert!(
                (measured - computed).abs() < 0.01 * computed + 3e-4,
                "{encoder}: tensor {tensor}, {range:?}: measured {measured}, computed {computed}"
            );
        }
    }
}

/// The weighted mean of each target's cross-entropy, from one served state at a time.
fn plain_loss(model: &Model, trend: &Trend, windows: &[Window], mask_seen: bool) -> f32 {
    let (mut total, mut weight) = (0.0, 0.0);
    for (window, at) in windows.iter().flat_map(|window| window.targets().map(move |at| (window, at))) {
        let (target, mut logits) = (window.steps[at], model.logits(&model.state(&window.steps[window.start..at])));
        let period = trend.periods.iter().rfind(|period| period.start <= target.time).unwrap();
        let mut lifts = period.lifts.clone();
        let is_own = |step: &&Step| step.item == target.item || (!mask_seen && step.time >= period.start);
        for own in window.steps[..=at].iter().filter(is_own) {
            lifts[own.item.index()] = period.others_lifts[own.item.index()];
        }
        axpy(&mut logits, 1.0, &lifts);
        model.repeat_biases(&window.steps[..at]).into_iter().for_each(|(item, lift)| logits[item as usize] += lift);
        for seen in window.steps[..at].iter().filter(|step| mask_seen && step.item != target.item) {
            logits[seen.item.index()] = f32::NEG_INFINITY;
        }
        total +=
            target.weight * (logits.iter().map(|logit| logit.exp()).sum::<f32>().ln() - logits[target.item.index()]);
        weight += target.weight;
    }
    total / weight
}

#[test]
fn the_packed_loss_is_the_plain_softmax_of_served_states() {
    let mut histories = histories();
    histories[0].truncate(60);
    let windows = windows(&histories);
    for (encoder, mask_seen, tasks) in Encoder::ALL.into_iter().flat_map(|at| [(at, false, 1), (at, true, 2)]) {
        let mut learner = learner(encoder, 0.0, mask_seen);
        let packed = learner.gradients(&windows, &Negatives::All((0..ITEMS).collect()), tasks);
        let plain = plain_loss(&learner.snapshot(), learner.trend.as_ref().unwrap(), &windows, mask_seen);
        assert!((packed - plain).abs() < 1e-4, "{encoder}: {packed} is not {plain}");
    }
}

#[test]
fn each_negative_stands_for_one_item_on_average() {
    let weighted = Negatives::weighted((0..ITEMS).collect(), (10..10 + ITEMS).map(f64::from).collect(), 20);
    for negatives in [weighted, Negatives::Uniform { items: ITEMS, draws: 20 }] {
        let (mut random, mut slots, mut means) = (Random::seed_from_u64(5), Slots::default(), [0.0; ITEMS as usize]);
        for _ in 0..10_000 {
            slots.reset(ITEMS as usize);
            let corrections = negatives.draw(&mut slots, &mut random);
            slots.ids().iter().zip(corrections).for_each(|(&item, log)| means[item as usize] += log.exp() / 1e4);
        }
        assert!(means.iter().all(|mean| (mean - 1.0).abs() < 0.08), "{means:?}");
    }
}

#[test]
fn adam_moves_the_touched_rows_as_the_plain_rule_does() {
    let (mut slots, mut random) = (Slots::default(), Random::seed_from_u64(6));
    slots.reset(9);
    [7, 2, 8, 3].into_iter().for_each(|id| _ = slots.insert(id));
    let (mut table, mut moments) = (Table::random(9, 3, 1.0, &mut random), Moments::default());
    let (mut plain, mut means, mut squares) = (table.vectors.to_vec(), [0.0_f32; 27], [0.0_f32; 27]);
    for step in 1..=3 {
        let by_slot = Table::random(4, 3, 1.0, &mut random);
        Adam::new(step, 0.1, 0.98, 0.05).update_rows(&mut table, &mut moments, &slots, &by_slot, step);
        for (at, gradient) in
            unslotted(&by_slot, &slots, 9).vectors.iter().copied().enumerate().filter(|at| at.1 != 0.0)
        {
            means[at] = 0.9 * means[at] + 0.1 * gradient;
            squares[at] = 0.98 * squares[at] + 0.02 * gradient * gradient;
            let [mean, square] =
                [(means[at], 0.9_f32), (squares[at], 0.98)].map(|(sum, beta)| sum / (1.0 - beta.powi(step as i32)));
            plain[at] -= 0.1 * (0.05 * plain[at] + mean / square.sqrt());
        }
    }
    assert!(table.vectors.iter().zip(&plain).all(|(fast, plain)| (fast - plain).abs() < 1e-5));
}
