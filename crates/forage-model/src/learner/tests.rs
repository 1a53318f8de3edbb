//! Every backward pass against finite differences, and the loss against a plain softmax.

use forage_data::{Item, ItemId, KindId, Step};
use rand::SeedableRng;
use serde_json::json;

use super::*;
use crate::metadata::Vocabulary;
use crate::network::Network;
use crate::repeat::{RepeatForm, Shares};
use crate::timeline::{DAY, Timeline};
use crate::{Encoder, TrainOptions};

const ITEMS: u32 = 30;
const TIMELINE: Timeline =
    Timeline { has_sets: true, has_visits: true, end: 100 * DAY, longest_pause: 10 * DAY, longest_history: None };

fn histories() -> Vec<Vec<Step>> {
    let mut random = Random::seed_from_u64(1);
    let mut step = |at: u32| Step {
        item: ItemId(random.random_range(0..ITEMS)),
        // Sets of two, and visits of three sets.
        session: 1 + at / 6,
        time: i64::from(1 + (at / 2).pow(2) * 4000) + DAY * i64::from(at / 6),
        weight: [1.0, 2.0, 0.0, 0.5][at as usize % 4],
        kind: KindId(at as u16 % 3),
    };
    [150, 4, 22, 10].map(|length| (0..length).map(&mut step).collect()).into()
}

/// The steps of a history, with their weights as targets and their periods.
type User = (Vec<Step>, Vec<f32>, Vec<u8>);

fn users(learner: &Learner, longest: usize) -> Vec<User> {
    let user = |mut steps: Vec<Step>| {
        steps.truncate(longest);
        let (mut weights, periods) = (Vec::new(), learner.trend.as_ref().unwrap().periods_of(&steps).collect());
        target_weights(&steps, learner.model.masks_seen, &mut weights);
        (steps, weights, periods)
    };
    histories().into_iter().map(user).collect()
}

fn windows(users: &[User]) -> Vec<Window<'_>> {
    let histories = users.iter().map(|(steps, weights, periods)| History { steps, weights, periods, fold: 0 });
    let window = |(history, first_target)| Window { history, start: 0, first_target, end: history.steps.len() };
    histories.clone().zip([4, 2, 16, 0]).map(window).chain(histories.take(1).map(Window::opening)).collect()
}

/// Seen items are either masked or given a repeat bias.
fn learner(encoder: Encoder, dropout: f32, mask_seen: bool) -> Learner {
    let item = |at: u32| serde_json::from_value(json!({"item": "", "colour": (at % 3).to_string(), "vector": [1, at]}));
    let items: Vec<Item> = (0..ITEMS).map(|at| item(at).unwrap()).collect();
    let mut model = Model::untrained(&items, &TrainOptions { width: Some(10), ..TrainOptions::default() });
    let mut random = Random::seed_from_u64(2);
    model.network =
        Arc::new(Network::new(encoder, 10, if mask_seen { RepeatForm::None } else { RepeatForm::Network }, TIMELINE));
    (model.weights, model.masks_seen) = (model.network.layout.initial_weights(&mut random), mask_seen);
    for value in model.weights.iter_mut().chain(&mut *model.items.vectors).chain(&mut model.items.biases) {
        *value += random.random_range(-0.3..0.3);
    }
    let vocabulary = Vocabulary::new(items.iter().map(|item| &item.fields));
    let config = LearnerConfig {
        dropout,
        syllabus: Syllabus::new(0.5),
        memory: 0.98,
        weight_decay: 0.0,
        item_decay: 0.0,
        threads: 2,
    };
    let mut learner = Learner::new(model, config, Random::seed_from_u64(0))
        .with_features(ItemFeatures::new(&vocabulary, &items).into(), vocabulary.len());
    let histories = histories();
    learner.rivals = Rivals::new(&Vec::from_iter(histories.iter().map(Vec::as_slice)), ITEMS as usize, 6);
    learner.features = Table::random(vocabulary.len(), 10, 0.2, &mut random);
    let mut biases = || (0..ITEMS).map(|_| random.random_range(-1.0..1.0)).collect();
    let periods = [0, 900_000].map(|start| Period { start, biases: biases(), others_biases: biases() });
    learner.trend = Some(Arc::new(Trend::of_periods(periods.into())));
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
    let negatives = Negatives::weighted((0..ITEMS).collect(), (1..=ITEMS).map(f64::from).collect(), 20);
    for (encoder, mask_seen) in Encoder::ALL.map(|at| (at, true)).into_iter().chain([(Encoder::Gru, false)]) {
        let mut learner = learner(encoder, 0.2, mask_seen);
        let users = users(&learner, 150);
        let lessons = learner.lessons(&windows(&users));
        let loss = |learner: &mut Learner| {
            learner.random = Random::seed_from_u64(3);
            learner.gradients(&lessons, &negatives, 2)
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

/// The weighted mean of each answer's cross-entropy, from one served state at a time.
fn plain_loss(model: &Model, trend: &Trend, lessons: &[Lesson]) -> f32 {
    let (mut total, mut weight) = (0.0, 0.0);
    for (lesson, question) in lessons.iter().flat_map(|lesson| lesson.questions.iter().map(move |at| (lesson, at))) {
        let past = &lesson.reading.steps[..lesson.reading.steps_in(question.sets)];
        let (answers, state) = (&lesson.answers[question.answers.clone()], model.state(past, question.query));
        let mut logits = model.logits(&state);
        let period = &trend.periods[usize::from(lesson.window.history.periods[past.len()])];
        for (item, logit) in (0..).map(ItemId).zip(&mut logits) {
            let met = past.iter().rfind(|step| step.item == item);
            let is_own = answers.iter().any(|at| at.item == item) || met.is_some_and(|step| step.time >= period.start);
            let bias = if is_own { period.others_biases[item.index()] } else { period.biases[item.index()] };
            *logit += match met {
                Some(_) if model.masks_seen => f32::NEG_INFINITY,
                Some(_) => Shares::of_repeat(question.query).popularity * bias,
                None => bias,
            };
        }
        for (item, bias) in model.repeat_biases(past, question.query, &state) {
            logits[item as usize] += bias;
        }
        let normaliser = logits.iter().map(|logit| logit.exp()).sum::<f32>().ln();
        for answer in answers {
            total += answer.weight * (normaliser - logits[answer.item.index()]);
            weight += answer.weight;
        }
    }
    total / weight
}

#[test]
fn the_packed_loss_is_the_plain_softmax_of_served_states() {
    for (encoder, mask_seen, tasks) in Encoder::ALL.into_iter().flat_map(|at| [(at, false, 1), (at, true, 2)]) {
        let mut learner = learner(encoder, 0.0, mask_seen);
        // A request reads a whole set as one row, so a set that was dealt into several has no served state to match.
        learner.config.syllabus.split_chance = 0.0;
        let users = users(&learner, 60);
        let lessons = learner.lessons(&windows(&users));
        let packed = learner.gradients(&lessons, &Negatives::All((0..ITEMS).collect()), tasks);
        let plain = plain_loss(&learner.snapshot(), learner.trend.as_ref().unwrap(), &lessons);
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
