//! Retraining behind a gate, going back, and sharing a directory.

use std::ops::ControlFlow;

use forage::{Retrained, Store, silently};

use super::*;

/// Each of the walkers takes the next step.
fn next_steps() -> Vec<Event> {
    (0..200).map(|user| click(&format!("u{user}"), &format!("i{}", (user + 8) % ITEMS))).collect()
}

fn spoil(engine: &Engine) {
    engine.set_recipe(Recipe { width: Some(2), epochs: Some(1), ..Recipe::default() }).unwrap();
}

fn open(dir: &tempfile::TempDir) -> Engine {
    Engine::open(dir, Settings::default()).unwrap()
}

/// Whether the model in service knows the ring. Counted transitions alone can give the next item, so its vectors are
/// judged too.
fn is_sound(engine: &Engine) -> bool {
    (0..ITEMS).all(|at| {
        let history = (at..at + 3).map(|at| format!("i{}", at % ITEMS)).collect();
        let slate = engine.recommend(&Request { history, explore: Some(0.0), ..Request::default() }).unwrap();
        let (nearest, _) = &engine.similar(&format!("i{at}"), &Request::default()).unwrap()[0];
        let gap = nearest[1..].parse::<usize>().unwrap().abs_diff(at);
        slate.items[0].item == format!("i{}", (at + 3) % ITEMS) && gap.min(ITEMS - gap) <= 3
    })
}

#[test]
fn a_retrained_model_is_published_only_if_it_is_no_worse() {
    let engine = train(empty(), &walks());
    let sound = engine.recipe();
    engine.observe(&next_steps()).unwrap();
    spoil(&engine);
    assert!(matches!(engine.retrain(&mut silently).unwrap(), Retrained::Worse(scores) if scores.cases > 100));
    assert!(is_sound(&engine));

    engine.train(&mut silently).unwrap();
    assert!(!is_sound(&engine));
    engine
        .observe(
            &(0..50)
                .flat_map(|at| [at, at + 1, at + 2].map(|to| click(&format!("v{at}"), &format!("i{}", to % ITEMS))))
                .collect::<Vec<_>>(),
        )
        .unwrap();
    engine.set_recipe(sound).unwrap();
    assert!(matches!(engine.retrain(&mut silently).unwrap(), Retrained::Published(Some(_))));
    assert!(is_sound(&engine));
    assert_eq!(engine.status().unwrap().pending_users, 50);
}

#[test]
fn a_fine_tuning_that_does_harm_is_not_published() {
    let trained = train(empty(), &walks());
    let reckless = trained.fork(Settings { learning_rate: Some(3.0), ..Settings::default() }).unwrap();
    reckless.observe(&next_steps()).unwrap();
    reckless.learn().unwrap();
    assert!(is_sound(&reckless));
}

#[test]
fn a_rollback_reaches_the_server_and_outlasts_a_restart() {
    let dir = tempfile::tempdir().unwrap();
    let serving = train(open(&dir), &walks());
    spoil(&serving);
    serving.train(&mut silently).unwrap();
    serving.save().unwrap();
    assert!(!is_sound(&serving));

    assert_eq!(open(&dir).roll_back(None).unwrap(), 1);
    assert!(serving.refresh().unwrap() && !serving.refresh().unwrap());
    assert!(is_sound(&serving) && is_sound(&open(&dir)));
    assert!(serving.roll_back(None).is_err());
    assert_eq!(serving.roll_back(Some(2)).unwrap(), 2);
}

#[test]
fn training_by_another_process_is_not_overwritten() {
    let dir = tempfile::tempdir().unwrap();
    let serving = open(&dir);
    serving.observe(&walks()).unwrap();
    spoil(&serving);
    let mut other = Some(open(&dir));
    let outcome = serving.retrain(&mut |_| {
        other.take().map(|other| train(other, &[]));
        ControlFlow::Continue(())
    });
    assert_eq!(outcome.unwrap(), Retrained::Superseded);
    serving.save().unwrap();
    assert!(is_sound(&open(&dir)));
    assert!(serving.refresh().unwrap() && is_sound(&serving));
}

#[test]
fn the_log_is_capped_by_size_and_by_age() {
    let dir = tempfile::tempdir().unwrap();
    let settings = Settings { keep_slates: 10, ..Settings::default() };
    let (engine, month) = (Engine::open(&dir, settings.clone()).unwrap(), settings.keep_slates_for);
    engine.put_items(&[item("a")]).unwrap();
    (0..30).for_each(|user| drop(engine.recommend(&request(&user.to_string(), 1))));
    let left_at = |now| {
        engine.settle(now).unwrap();
        (Store::open(&dir).unwrap().newest_slates(99).unwrap().len(), engine.status().unwrap().trials)
    };
    assert_eq!([0, month / 2, month + 1].map(|later| left_at(forage::now() + later)), [(10, 20), (10, 30), (0, 30)]);
}

#[test]
fn a_young_shop_does_not_wait_for_slates_whose_clicks_would_have_come() {
    let engine = stocked(2);
    for user in (0..200).map(|user| format!("u{user}")) {
        engine.recommend(&request(&user, 2)).unwrap();
        engine.observe(&[click(&user, "i0")]).unwrap();
    }
    engine.settle(forage::now()).unwrap();
    assert_eq!(engine.status().unwrap().trials, 2 * 199);
}
