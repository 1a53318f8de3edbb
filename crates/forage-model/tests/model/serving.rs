use forage_data::{ItemId, KindId, Sequences, Step};
use forage_model::{Encoder, Model, Moment, RecurrentState, TrainOptions, VisitQuery};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::{RING, assert_close, blank_items, fit, small, state, walk};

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
    let mut histories: Sequences = (0..10).map(|seed| varied(120, seed)).collect();
    histories.steps_mut().iter_mut().for_each(|step| step.item.0 %= RING);
    fit(&histories, &blank_items(RING), &TrainOptions { epochs: Some(4), ..small(encoder) })
}

#[test]
fn resuming_gives_the_whole_computation_mostly_in_one_step() {
    let history = varied(700, 0);
    for encoder in Encoder::ALL {
        let (model, mut earlier, mut single) = (model(encoder), None::<RecurrentState>, 0);
        for end in 0..=history.len() {
            let query = model.query(&history[..end], history.get(end).map(Moment::from).unwrap_or_default());
            let resumed = model.resume(earlier.as_ref(), &history[end.saturating_sub(200)..end], query);
            assert_close(resumed.state(), &model.state(&history[..end], query));
            single += usize::from(resumed.fresh_steps() <= 1);
            assert!(encoder == Encoder::Tcn || end >= model.context() || resumed.fresh_steps() <= 1);
            earlier = Some(resumed);
        }
        assert!(encoder == Encoder::Tcn || single > 650, "{encoder}: {single}");
    }
}

#[test]
fn an_earlier_state_is_used_only_for_a_history_that_continues_it() {
    let (model, mut history) = (model(Encoder::Attention), walk(0, 30));
    let earlier = model.resume(None, &history[..20], VisitQuery::default());
    let fresh_steps = |history: &[Step]| {
        let resumed = model.resume(Some(&earlier), history, VisitQuery::default());
        assert_close(resumed.state(), &state(&model, history));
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
        assert_eq!(state(&model, &long), state(&model, read));
        assert_eq!(state(&model, &with_unknown), state(&model, read));
        assert_ne!(state(&model, &read[..5]), state(&model, &read[1..5]));

        let histories: Vec<&[Step]> = (0..300).map(|at| &long[at..at + at * 7 % 90]).collect();
        let prompts: Vec<_> = histories.iter().map(|history| model.prompt(history, Moment::default())).collect();
        for (history, batched) in histories.iter().zip(model.states(&prompts).chunks(model.width())) {
            assert_close(&state(&model, history), batched);
        }
    }
}
