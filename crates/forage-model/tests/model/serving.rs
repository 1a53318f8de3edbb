use forage_data::{ItemId, KindId, Sequences, Step};
use forage_model::{Encoder, Model, RecurrentState, TrainOptions};
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use crate::{RING, blank_items, clicks, fit, small, walk, walks};

/// Steps of every sort, a few of them on an item that no model here has.
fn varied(length: u32, seed: u64) -> Vec<Step> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let step = |at: u32| Step {
        item: ItemId(random.random_range(0..=RING)),
        session: at / 7,
        time: i64::from(1 + at * at * 1000),
        weight: f32::from(at % 5 != 4),
        kind: KindId(at as u16 % 3),
    };
    (0..length).map(step).collect()
}

/// Trained a little, since an untrained model ignores gaps, sessions and types.
fn model(encoder: Encoder) -> Model {
    let mut histories: Sequences = (0..40).map(|seed| varied(30, seed)).collect();
    histories.steps_mut().iter_mut().for_each(|step| step.item.0 %= RING);
    fit(&histories, &blank_items(RING), &TrainOptions { epochs: Some(4), ..small(encoder) })
}

#[track_caller]
fn assert_close(a: &[f32], b: &[f32]) {
    assert!(a.len() == b.len() && a.iter().zip(b).all(|(a, b)| (a - b).abs() < 1e-4), "{a:?} is not {b:?}");
}

#[test]
fn resuming_gives_the_whole_computation_mostly_in_one_step() {
    let history = varied(700, 0);
    for encoder in Encoder::ALL {
        let (model, mut carry, mut single) = (model(encoder), None::<RecurrentState>, 0);
        for end in 0..=history.len() {
            let resumed = model.resume(carry.as_ref(), &history[end.saturating_sub(200)..end]);
            assert_close(resumed.state(), &model.state(&history[..end]));
            single += usize::from(resumed.fresh_steps() <= 1);
            assert!(encoder == Encoder::Tcn || end >= model.context() || resumed.fresh_steps() <= 1);
            carry = Some(resumed);
        }
        assert!(encoder == Encoder::Tcn || single > 650, "{encoder}: {single}");
    }
}

#[test]
fn a_carry_is_used_only_for_a_history_that_continues_it() {
    let (model, mut history) = (model(Encoder::Attention), walk(0, 30));
    let carry = model.resume(None, &history[..20]);
    let fresh_steps = |history: &[Step]| {
        let resumed = model.resume(Some(&carry), history);
        assert_close(resumed.state(), &model.state(history));
        resumed.fresh_steps()
    };
    assert_eq!([&history[..], &history[..20], &history[..9], &history[1..]].map(fresh_steps), [10, 0, 9, 29]);
    history[4].weight = 0.0;
    assert_eq!(fresh_steps(&history), 30);
}

#[test]
fn a_state_reads_only_the_last_known_steps() {
    for encoder in Encoder::ALL {
        let model = Model::untrained(&blank_items(RING), &small(encoder));
        let long = walk(0, 400);
        let read = &long[long.len() - model.context()..];
        let with_unknown: Vec<Step> = long.iter().flat_map(|&step| [step, Step::click(ItemId(RING))]).collect();
        assert_eq!(model.state(&long), model.state(read));
        assert_eq!(model.state(&with_unknown), model.state(read));
        assert_ne!(model.state(&read[..5]), model.state(&read[1..5]));

        let histories: Vec<&[Step]> = (0..300).map(|at| &long[at..at + at * 7 % 90]).collect();
        for (history, batched) in histories.iter().zip(model.states(&histories).chunks(model.width())) {
            assert_close(&model.state(history), batched);
        }
    }
}

#[test]
fn lifts_favour_the_last_basket_over_the_present_one() {
    // Each user buys the same five of 400 items in each of three sessions, in any order.
    let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
    let mut shop = || {
        let (items, mut steps) = ([0, 1, 2, 3, 4].map(|aisle| 80 * aisle + random.random_range(0..80)), Vec::new());
        for session in 0..3 {
            let mut basket = clicks(items);
            basket.shuffle(&mut random);
            steps.extend(basket.into_iter().map(|step| Step { session, ..step }));
        }
        steps
    };
    let histories: Sequences = (0..200).map(|_| shop()).collect();
    let options = TrainOptions { epochs: Some(4), negatives: Some(32), repeats: true, ..small(Encoder::Gru) };
    let model = fit(&histories, &blank_items(400), &options);

    let mut history = clicks([1, 2, 400, 3, 2]);
    history[4].session = 1;
    let lifts = model.repeat_biases(&history);
    assert_eq!(lifts.iter().map(|lift| lift.0).collect::<Vec<_>>(), [1, 2, 3]);
    assert!([lifts[0], lifts[2]].iter().all(|earlier| earlier.1 > 3.0 && earlier.1 > lifts[1].1 + 1.0), "{lifts:?}");
    assert_eq!(Model::from_bytes(&model.to_bytes(), "".as_ref()).unwrap().repeat_biases(&history), lifts);
    assert_eq!(fit(&walks(), &blank_items(RING), &options).repeat_biases(&history), []);
}
