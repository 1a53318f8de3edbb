use std::ops::ControlFlow;

use forage_data::{ItemId, KindId, Sequences, Step};
use forage_model::{Effort, Encoder, Error, Moment, Stream, TrainOptions, train, train_streaming};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::{RING, blank_items, clicks, fit, logits, next, served, small, try_fit, walk, walks};

#[test]
fn learns_the_next_item_from_sampled_negatives() {
    for encoder in Encoder::ALL {
        let model = fit(&walks(), &blank_items(RING), &TrainOptions { negatives: Some(16), ..small(encoder) });
        let right = (0..RING).filter(|&from| next(&model, &walk(from, 4)) == (from + 4) % RING).count();
        assert_eq!(right, RING as usize, "{encoder}");
    }
}

#[test]
fn what_only_the_stream_holds_is_learned_too() {
    // Each of the four parts walks around a ring of its own.
    let part = |ring: u32| -> Sequences {
        (0..60).map(|user| clicks((user..user + 3 + user % 9).map(|at| 10 * ring + at % 10))).collect()
    };
    let (options, items) = (small(Encoder::Gru), blank_items(40));
    let fit = |read| {
        train_streaming(&part(3), Stream { parts: 3, read }, &items, &options, &mut |_| ControlFlow::Continue(()))
    };
    let whole = |number: usize| Ok(part(number as u32));
    let (model, _) = fit(&whole).unwrap();
    assert_eq!([0, 10, 20, 30].map(|first| next(&model, &clicks(first..first + 3))), [3, 13, 23, 33]);
    assert!(matches!(fit(&|_| Err(Error::Unreadable("gone".into()))), Err(Error::Unreadable(_))));
}

#[test]
fn only_hrnn_and_attention_read_gaps_sessions_and_types() {
    let changes: [fn(&mut Step); 3] =
        [|step| step.time += 86_400_000, |step| step.session += 1, |step| step.kind = KindId(1)];
    for change in changes {
        // Item 2 follows a plain second step, and item 3 a changed one.
        let history = |changed: u32| {
            let mut steps = clicks([0, 1, 2 + changed]);
            steps.iter_mut().zip(1..).for_each(|(step, at)| step.time = at * 5000);
            steps[1..].iter_mut().filter(|_| changed == 1).for_each(change);
            steps
        };
        let histories: Sequences = (0..400).map(|user| history(user % 2)).collect();
        for encoder in Encoder::ALL {
            let model = fit(&histories, &blank_items(4), &TrainOptions { epochs: Some(10), ..small(encoder) });
            let [plain, changed] = [0, 1].map(|changed| logits(&model, &history(changed)[..2]));
            match encoder {
                Encoder::Hrnn | Encoder::Attention => {
                    assert!(plain[2] > plain[3] + 1.0 && changed[3] > changed[2] + 1.0)
                }
                _ => assert_eq!(plain, changed),
            }
        }
    }
}

#[test]
fn the_empty_history_predicts_first_events() {
    let histories: Sequences = (0..200).map(|user| clicks([7, user % 3, 3, 3, 3])).collect();
    for encoder in Encoder::ALL {
        assert_eq!(next(&fit(&histories, &blank_items(8), &small(encoder)), &[]), 7, "{encoder}");
    }
}

#[test]
fn dislikes_are_never_targets_and_weights_count() {
    let follower = |user: u32| match user % 6 {
        0 => (3, 6.0),
        1 | 2 => (2, 1.0),
        _ => (1, 0.0),
    };
    let history = |(item, weight)| [Step::click(ItemId(0)), Step { weight, ..Step::click(ItemId(item)) }];
    let histories: Sequences = (0..600).map(follower).map(history).collect();
    for encoder in Encoder::ALL {
        let model = fit(&histories, &blank_items(4), &TrainOptions { epochs: Some(20), ..small(encoder) });
        let logits = logits(&model, &clicks([0]));
        assert!(logits[3] > logits[2] + 0.5 && logits[2] > logits[1] + 2.0, "{encoder}: {logits:?}");
    }
}

#[test]
fn learns_from_the_events_that_validation_held_out() {
    // Every history's last step is held out, since they are few and long, and no other step is on item 12.
    let histories: Sequences = (0..60).map(|_| walk(0, 13)).collect();
    let options = TrainOptions { repeats: true, ..small(Encoder::Gru) };
    let (model, report) = try_fit(&histories, &blank_items(13), &options).unwrap();
    assert_eq!((report.held_out, crate::argmax(&served(&model, &walk(0, 12), Moment::default()))), (60, Some(12)));
}

#[test]
fn a_lone_epoch_is_judged_and_then_learns_the_held_out_events() {
    // The last steps of the two walks are all held out, so nothing else tells item 12 from item 32.
    let histories: Sequences = (0..200).map(|user| walk(20 * (user % 2), 13)).collect();
    let options = TrainOptions { epochs: Some(1), batch: Some(8), ..small(Encoder::Gru) };
    let (model, report) = try_fit(&histories, &blank_items(RING), &options).unwrap();
    assert_eq!((report.held_out, report.contests.len(), report.epoch_seconds.len()), (200, 1, 1));
    // The judged model had not seen them.
    assert!(report.contests[0].comparison.candidate < 0.9, "{report:?}");
    assert_eq!(
        [0, 20].map(|from| logits(&model, &walk(from, 12))).map(|logits| logits[12] > logits[32]),
        [true, false]
    );
}

#[test]
fn dropout_rises_where_the_model_memorises() {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
    let noise: Sequences = (0..300).map(|_| clicks((0..8).map(|_| random.random_range(0..400)))).collect();
    let dropout = |histories: &Sequences, dropout| {
        let options = TrainOptions { epochs: Some(16), dropout, ..TrainOptions::default() };
        try_fit(histories, &blank_items(400), &options).unwrap().1.settings.dropout
    };
    assert_eq!([dropout(&walks(), None), dropout(&noise, Some(0.2))], [0.1, 0.2]);
    assert!(dropout(&noise, None) > 0.3);
}

#[test]
fn a_new_taste_replaces_the_first_even_if_none_changed_in_training() {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
    let mut taste = |taste: u32, length| clicks((0..length).map(|_| 50 * taste + random.random_range(0..50)));
    let histories: Sequences = (0..400).map(|user| taste(user % 4, 15)).collect();
    for encoder in [Encoder::Gru, Encoder::Attention] {
        let model = fit(&histories, &blank_items(200), &TrainOptions { epochs: Some(6), ..small(encoder) });
        let (first, later) = (taste(1, 20), taste(3, 25));
        let changed = [first, later.clone()].concat();
        assert_eq!((logits(&model, &changed), next(&model, &changed) / 50), (logits(&model, &later), 3), "{encoder}");
    }
}

#[test]
fn favours_what_is_popular_now_only_if_that_changes() {
    // Nobody's history tells items 1 to 10 apart. In the changing log, 10 has most of the newest events.
    let log = |changing: bool, timed: bool| -> Sequences {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
        let history = |user: i64| {
            let item = if changing && user > 2700 && user % 3 > 0 { 10 } else { random.random_range(1..10) };
            [0, item].map(|item| Step { time: i64::from(timed) * (1 + user), ..Step::click(ItemId(item)) })
        };
        (0..3000).map(history).collect()
    };
    let options = TrainOptions { epochs: Some(2), repeats: true, ..small(Encoder::Gru) };
    let scores = |changing, timed| {
        served(&fit(&log(changing, timed), &blank_items(11), &options), &clicks([0]), Moment::default())
    };
    assert_eq!(crate::argmax(&scores(true, true)), Some(10));
    assert_ne!(crate::argmax(&scores(true, false)), Some(10));
    assert!(scores(false, true).iter().zip(scores(false, false)).all(|(timed, plain)| (timed - plain).abs() < 0.1));
}

#[test]
fn stops_early_on_noise_unless_told_how_long_to_train() {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
    let histories: Sequences = (0..1000).map(|_| clicks((0..8).map(|_| random.random_range(0..RING)))).collect();
    let (_, report) = try_fit(&histories, &blank_items(RING), &small(Encoder::Gru)).unwrap();
    assert!(report.epoch_seconds.len() < report.settings.epochs, "{report:?}");
    for epochs in [1, report.settings.epochs] {
        let options = TrainOptions { epochs: Some(epochs), ..small(Encoder::Gru) };
        assert_eq!(try_fit(&histories, &blank_items(RING), &options).unwrap().1.epoch_seconds.len(), epochs);
    }
}

#[test]
fn the_seed_and_thread_count_decide_the_model() {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap();
    for encoder in Encoder::ALL {
        let [first, again, other] = [1, 1, 2].map(|seed| {
            let options =
                TrainOptions { seed, epochs: Some(3), batch: Some(512), negatives: Some(16), ..small(encoder) };
            logits(&pool.install(|| fit(&walks(), &blank_items(RING), &options)), &walk(0, 5))
        });
        assert!(first == again && first != other, "{encoder}");
    }
}

#[test]
fn the_best_effort_trains_on_with_the_leader_of_a_race() {
    let race = |options: TrainOptions| {
        try_fit(&walks(), &blank_items(RING), &TrainOptions { effort: Effort::Best, ..options }).unwrap()
    };
    let (model, report) = race(TrainOptions { epochs: Some(8), ..TrainOptions::default() });
    let leader = report.trials.iter().max_by(|a, b| a.validation.ndcg.total_cmp(&b.validation.ndcg)).unwrap();
    assert_eq!((report.trials.len(), report.epoch_seconds.len()), (2, 8));
    assert_eq!((model.encoder(), model.width()), (leader.settings.encoder, leader.settings.width));
    assert_eq!(next(&model, &walk(5, 4)), 9);

    // What the caller has chosen is not searched.
    let (_, report) = race(TrainOptions { encoder: None, epochs: Some(2), ..small(Encoder::Tcn) });
    let shapes: Vec<_> = report.trials.iter().map(|trial| (trial.settings.encoder, trial.settings.width)).collect();
    assert_eq!(shapes, [(Encoder::Hrnn, 16), (Encoder::Attention, 16)]);
    for epochs in [1, 2] {
        assert_eq!(race(TrainOptions { epochs: Some(epochs), ..small(Encoder::Gru) }).1.trials, []);
    }
}

#[test]
fn a_quick_effort_is_usable_after_fewer_epochs() {
    let options = TrainOptions { effort: Effort::Quick, ..TrainOptions::default() };
    let (model, report) = try_fit(&walks(), &blank_items(RING), &options).unwrap();
    assert_eq!((report.epoch_seconds.len(), next(&model, &walk(5, 4))), (8, 9));
}

#[test]
fn refuses_what_it_cannot_learn_from() {
    let (items, options) = (blank_items(RING), small(Encoder::Gru));
    let lone_events: Sequences = (0..500).map(|user| walk(user, 1)).collect();
    for histories in [Sequences::default(), lone_events, [clicks([3; 500])].into_iter().collect()] {
        assert!(matches!(try_fit(&histories, &items, &options), Err(Error::TooSmall { .. })));
    }
    assert!(matches!(try_fit(&walks(), &items[..30], &options), Err(Error::UnknownItem { items: 30, .. })));
    let no_width = TrainOptions { width: Some(0), ..options.clone() };
    assert_eq!(try_fit(&walks(), &items, &no_width).unwrap_err().to_string(), "width is 0, but must be from 2 to 1024");

    let mut infinite = walks();
    infinite.steps_mut()[20].weight = f32::INFINITY;
    assert!(matches!(try_fit(&infinite, &items, &options), Err(Error::Diverged { .. })));
}

#[test]
fn progress_rises_to_one_and_can_interrupt() {
    for effort in [Effort::Normal, Effort::Best] {
        let (items, mut fractions) = (blank_items(RING), Vec::new());
        let options = TrainOptions { effort, encoder: None, ..small(Encoder::Gru) };
        let finished = train(&walks(), &items, &options, &mut |progress| {
            fractions.push(progress.fraction);
            ControlFlow::Continue(())
        });
        assert!(finished.is_ok() && fractions.is_sorted() && fractions.last() == Some(&1.0), "{fractions:?}");
        assert!(matches!(train(&walks(), &items, &options, &mut |_| ControlFlow::Break(())), Err(Error::Interrupted)));
    }
}
