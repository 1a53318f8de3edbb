use forage_data::{ItemId, Step};
use forage_model::{Encoder, Error, Example, Model, Tuner};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::{RING, blank_items, clicks, logits, next, small};

fn tuner(encoder: Encoder, items: u32) -> Tuner {
    let model = Model::untrained(&blank_items(items), &small(encoder));
    Tuner::new(&model, 0.01, 0)
}

#[test]
fn learns_new_items_in_small_and_large_catalogues_and_leaves_snapshots_alone() {
    for (encoder, items) in Encoder::ALL.into_iter().flat_map(|encoder| [(encoder, RING), (encoder, 5000)]) {
        let mut tuner = tuner(encoder, items);
        let earlier = tuner.model();
        let before = logits(&earlier, &clicks([1, 2]));
        tuner.learn(&[Example { steps: &clicks([5, 6]), first_target: 0 }]).unwrap();
        let mut grown = earlier.clone();
        grown.add_items(&blank_items(2));
        tuner.append(&grown.subset(&[items, items + 1]));
        let histories = [clicks([1, 2, items]), clicks([3, 4, items + 1])];
        for _ in 0..60 {
            tuner.learn(&histories.each_ref().map(|steps| Example { steps, first_target: 2 })).unwrap();
        }
        assert_eq!(histories.map(|steps| next(&tuner.model(), &steps[..2])), [items, items + 1], "{encoder}");
        assert_eq!(logits(&earlier, &clicks([1, 2])), before);
    }
}

#[test]
fn only_known_likes_from_the_first_target_on_are_predicted() {
    let mut steps = clicks([1, RING, 2, RING, 3, 4]);
    steps[5].weight = 0.0;
    for encoder in Encoder::ALL {
        let mut tuner = tuner(encoder, RING);
        let logits = logits(&tuner.model(), &clicks([1, 2]));
        let loss = tuner.learn(&[Example { steps: &steps, first_target: 3 }]).unwrap();
        assert!((loss - (forage_math::log_sum_exp(&logits) - logits[3])).abs() < 1e-4, "{encoder}");
    }
}

#[test]
fn nothing_to_learn_and_a_diverging_step_change_nothing() {
    let mut tuner = tuner(Encoder::Gru, RING);
    let before = logits(&tuner.model(), &[]);
    for (steps, first_target) in [(clicks([]), 0), (clicks([1, 2]), 9), (clicks([RING]), 0)] {
        assert_eq!(tuner.learn(&[Example { steps: &steps, first_target }]).unwrap(), 0.0);
    }
    let steps = [Step { weight: f32::INFINITY, ..Step::click(ItemId(1)) }];
    assert!(matches!(tuner.learn(&[Example { steps: &steps, first_target: 0 }]), Err(Error::Diverged { .. })));
    assert_eq!(logits(&tuner.model(), &[]), before);
}

#[test]
fn learns_to_remember_a_step_from_well_before() {
    // Each user comes back to their first item, one of 10, after twelve drawn at random from the other 10.
    let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
    let mut history =
        |first: u32| clicks([first].into_iter().chain((0..12).map(|_| random.random_range(10..20))).chain([first]));
    for encoder in Encoder::ALL {
        let mut tuner = tuner(encoder, 20);
        for _ in 0..400 {
            let histories: Vec<_> = (0..20).map(|user| history(user % 10)).collect();
            tuner
                .learn(&histories.iter().map(|steps| Example { steps, first_target: 13 }).collect::<Vec<_>>())
                .unwrap();
        }
        let best = |history: Vec<Step>| crate::argmax(&logits(&tuner.model(), &history[..13]));
        let right = (0..10).filter(|&first| best(history(first)) == Some(first as usize)).count();
        assert!(right >= 9, "{encoder}: {right} of 10");
    }
}
