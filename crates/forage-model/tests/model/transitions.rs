//! Counts of pairs, beside a network too narrow to hold them.

use forage_data::{Sequences, Step};
use forage_model::{Encoder, Model, Moment, TrainOptions, VisitQuery};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::{argmax, blank_items, clicks, fit, served, small, state};

const ITEMS: u32 = 100;

fn sequel(item: u32) -> u32 {
    (item * 37 + 11) % ITEMS
}

/// With this chance, an item is followed by its sequel.
fn model(chance: f64) -> Model {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
    let mut next = |item| if random.random_bool(chance) { sequel(item) } else { random.random_range(0..ITEMS) };
    let mut history = |first| clicks(std::iter::successors(Some(first), |&item| Some(next(item))).take(6));
    let histories: Sequences = (0..1000).map(|user| history(user % ITEMS)).collect();
    fit(&histories, &blank_items(ITEMS), &TrainOptions { width: Some(2), epochs: Some(2), ..small(Encoder::Gru) })
}

fn biases(model: &Model, history: &[Step]) -> Vec<(u32, f32)> {
    model.repeat_biases(history, VisitQuery::default(), &state(model, history))
}

#[test]
fn what_follows_an_item_comes_before_what_leads_to_it_also_after_saving() {
    let model = Model::from_bytes(&model(0.5).to_bytes(), "".as_ref()).unwrap();
    for item in 0..ITEMS {
        let history = clicks([sequel(item)]);
        assert_eq!(argmax(&served(&model, &history, Moment::default())), Some(sequel(sequel(item)) as usize));
    }
    assert!(biases(&model, &clicks([1, 2, 3, 4, 5, ITEMS])).is_sorted_by(|a, b| a.0 < b.0));
    assert_eq!(biases(&model, &[Step { weight: 0.0, ..clicks([1])[0] }]), []);
}

#[test]
fn pairs_that_predict_nothing_are_not_used() {
    assert_eq!(biases(&model(0.0), &clicks([1])), []);
}
