//! Orders, returning users, and traffic that must not steer a model.

use forage_data::{ItemId, Millis, Sequences, Step};
use forage_model::{
    Case, Comparison, Encoder, Example, Model, Moment, Repeats, TrainOptions, Tuner, has_sets, trusted_histories,
};
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use crate::{RING, argmax, assert_close, blank_items, clicks, fit, logits, served, small, try_fit, walk, walks};

const DAY: Millis = 86_400_000;
const ITEMS: u32 = 400;

fn order(number: u32, time: Millis, items: impl IntoIterator<Item = u32>) -> impl Iterator<Item = Step> {
    clicks(items).into_iter().map(move |step| Step { session: 1 + number, time, ..step })
}

/// Each of a user's orders has the same three staples, and two items at random. Lines are sorted by item.
fn groceries() -> Sequences {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
    let mut user = || {
        let staples = [(); 3].map(|()| random.random_range(0..ITEMS));
        let orders = (0..5).flat_map(|number| {
            let mut items = [&staples[..], &[(); 2].map(|()| random.random_range(0..ITEMS))].concat();
            items.sort_unstable();
            order(number, 0, items)
        });
        orders.collect::<Vec<_>>()
    };
    (0..300).map(|_| user()).collect()
}

fn with_repeats(epochs: usize) -> TrainOptions {
    TrainOptions { epochs: Some(epochs), repeats: true, ..small(Encoder::Gru) }
}

fn best(logits: &[f32], count: usize) -> Vec<usize> {
    let mut items = Vec::from_iter(0..logits.len());
    items.sort_by(|&a, &b| logits[b].total_cmp(&logits[a]));
    items[..count].sort_unstable();
    items[..count].to_vec()
}

#[test]
fn a_new_order_gets_the_staples_and_an_open_one_those_that_it_lacks() {
    let model = fit(&groceries(), &blank_items(ITEMS), &with_repeats(8));
    let model = Model::from_bytes(&model.to_bytes(), "".as_ref()).unwrap();
    let mut history: Vec<Step> = (0..4).flat_map(|at| order(at, 0, [7, 80, 300, 100 + at, 200 + at])).collect();
    assert_eq!(best(&served(&model, &history, Moment::default()), 3), [7, 80, 300]);
    history.extend(order(4, 0, [80]));
    let logits = served(&model, &history, Moment { time: 0, session: 5 });
    assert!(best(&logits, 2) == [7, 300] && logits[80] < logits[7] - 2.0, "{logits:?}");
}

#[test]
fn the_order_of_lines_is_neither_learned_nor_read() {
    let model = fit(&groceries(), &blank_items(ITEMS), &with_repeats(8));
    let mut history: Vec<Step> = (0..3).flat_map(|at| order(at, 0, [3, 50 + at, 170, 390 - at])).collect();
    let (moment, mut random) = (Moment { time: 0, session: 3 }, Xoshiro256PlusPlus::seed_from_u64(1));
    let sorted = served(&model, &history, moment);
    history.chunks_mut(4).for_each(|lines| lines.shuffle(&mut random));
    assert_close(&served(&model, &history, moment), &sorted);

    // In the log, a line is only ever followed by items with higher numbers.
    let after = served(&model, &Vec::from_iter(order(0, 0, [200])), Moment { time: 0, session: 1 });
    let [lower, higher] = [&after[..200], &after[201..]].map(forage_math::log_sum_exp);
    assert!((higher - lower).abs() < 0.7, "{lower} and {higher}");
}

#[test]
fn sessions_of_clicks_without_times_keep_their_order() {
    let sessions = |items: &[u32]| -> Sequences {
        (0..200).map(|from| order(from, 0, items.iter().map(move |at| (from + at) % RING))).collect()
    };
    assert!(has_sets(sessions(&[0, 1, 2, 3, 4]).iter()));
    assert!(!has_sets(sessions(&[0, 1, 2, 1, 4]).iter()));
}

#[test]
fn the_pause_counts_and_an_old_log_is_read_as_if_it_had_just_ended() {
    // Those who come back after a day take item 2, and those who come back after 20 days item 3.
    let user = |user: u32| {
        let (start, late) = (DAY * Millis::from(1 + user % 97), user % 2);
        order(0, start, [0, 1]).chain(order(1, start + DAY * Millis::from(1 + 19 * late), [2 + late]))
    };
    let model = fit(&(0..800).map(user).collect(), &blank_items(4), &with_repeats(12));
    let next = |last_day: Millis, today: Millis| {
        let history = Vec::from_iter(order(0, last_day * DAY, [0, 1]));
        argmax(&served(&model, &history, Moment { time: today * DAY, session: 0 })).unwrap()
    };
    assert_eq!([next(50, 51), next(50, 70)], [2, 3]);
    assert_eq!([next(116, 9000), next(97, 9000)], [2, 3]);
}

#[test]
fn counting_serves_where_the_model_loses_to_it() {
    // A single step of training teaches next to nothing.
    let [_, model] = [1, 2].map(|epochs| {
        let options = TrainOptions { batch: Some(1 << 20), ..with_repeats(epochs) };
        let (model, report) = try_fit(&groceries(), &blank_items(ITEMS), &options).unwrap();
        assert!(report.contests.iter().any(|contest| contest.new_visit && contest.counting_serves), "{report:?}");
        model
    });
    let history: Vec<Step> = (0..3).flat_map(|at| order(at, 0, [9, 20 + at / 2, 30 + at])).collect();
    let logits = served(&model, &history, Moment::default());
    assert_eq!([1, 2, 6].map(|count| best(&logits, count)), [vec![9], vec![9, 20], vec![9, 20, 21, 30, 31, 32]]);

    // An item that many users take up joins the best sellers without a training.
    let (mut tuner, steps) = (Tuner::new(&model, 0.001, 0), clicks([1, 2, 399]));
    tuner.learn(&[Example { steps: &steps, first_target: 2 }; 100]).unwrap();
    assert_eq!(argmax(&served(&tuner.model(), &[], Moment::default())), Some(399));
}

#[test]
fn one_account_does_not_turn_on_repeats_and_a_second_line_is_none() {
    let busy = clicks((0..200_000).map(|at| at % RING));
    let log = walks();
    assert!(!Repeats::in_log(log.iter().chain([&busy[..]]), None).allowed);
    assert!(Repeats::in_log(groceries().iter(), None).allowed);
    let twice = Vec::from_iter(order(0, DAY, [1, 2, 1]));
    assert_eq!(Repeats::in_log([&twice[..]; 9].into_iter(), None).share, 0.0);
}

#[test]
fn one_click_sessions_steer_neither_training_nor_tuning() {
    let (log, click) = (walks(), clicks([RING]));
    let flooded: Sequences = log.iter().chain([&click[..]; 5000]).map(<[Step]>::to_vec).collect();
    assert_eq!(trusted_histories(&flooded).len(), log.len());

    let model = fit(&log, &blank_items(RING + 1), &TrainOptions { epochs: Some(2), ..small(Encoder::Gru) });
    let mut tuner = Tuner::new(&model, 0.01, 0);
    tuner.learn(&[Example { steps: &click, first_target: 0 }; 16]).unwrap();
    assert_eq!(logits(&tuner.model(), &[]), logits(&model, &[]));
    tuner.learn(&[Example { steps: &clicks([1, RING]), first_target: 1 }; 16]).unwrap();
    assert!(logits(&tuner.model(), &clicks([1]))[RING as usize] > logits(&model, &clicks([1]))[RING as usize]);
}

#[test]
fn events_from_a_wrong_clock_set_no_trend() {
    // Item 10 takes over at the end of the log, and item 11 has 60 events from decades later.
    let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
    let history = |user: i64| {
        let (item, time) = match user {
            3000.. => (11, 30_000 * DAY + user),
            2700.. if user % 3 > 0 => (10, 1 + user * 60_000),
            _ => (random.random_range(1..10), 1 + user * 60_000),
        };
        [0, item].map(|item| Step { time, ..Step::click(ItemId(item)) })
    };
    let options = TrainOptions { now: Some(10 * DAY), ..with_repeats(2) };
    let model = fit(&(0..3060).map(history).collect(), &blank_items(12), &options);
    let logits = served(&model, &clicks([0]), Moment::default());
    assert!(argmax(&logits) == Some(10) && logits[11] < logits[10] - 2.0, "{logits:?}");
}

#[test]
fn a_comparison_needs_a_least_sample() {
    let options = TrainOptions { epochs: Some(10), ..small(Encoder::Gru) };
    let (good, bad) = (fit(&walks(), &blank_items(RING), &options), Model::untrained(&blank_items(RING), &options));
    let histories: Vec<_> = (0..RING).map(|from| walk(from, 5)).collect();
    let cases: Vec<_> = histories.iter().filter_map(|history| Case::last_like(history, false)).collect();
    let is_worse = |count: usize| Comparison::of_models(&good, &bad, &cases[..count], false).is_worse(1.0);
    assert_eq!([Comparison::MIN_CASES - 1, Comparison::MIN_CASES].map(is_worse), [false, true]);
}
