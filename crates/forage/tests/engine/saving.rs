//! What survives a restart, a failure and an upgrade.

use std::ops::ControlFlow;

use forage::{Error, Store};

use super::*;

#[test]
fn a_reopened_engine_scores_the_same() {
    let dir = tempfile::tempdir().unwrap();
    let open = || Engine::open(dir.path(), Settings::default()).unwrap();
    let engine = train(open(), &walks());
    let slate = engine.recommend(&request("u1", 3)).unwrap();
    engine.feedback(slate.id.unwrap(), &names(&slate)[1..2]).unwrap();
    engine.learn().unwrap();
    engine.save().unwrap();
    let (before, after) = (chance(&engine, "u5", "i13"), chance(&open(), "u5", "i13"));
    assert!((before - after).abs() < 0.01 * before, "{before} {after}");
}

#[test]
fn trials_since_the_last_save_are_learned_again_after_a_crash() {
    let dir = tempfile::tempdir().unwrap();
    let open = || Engine::open(dir.path(), Settings::default()).unwrap();
    let engine = open();
    engine.put_items(&["good", "poor"].map(item)).unwrap();
    for user in 0..20 {
        engine.feedback(engine.recommend(&request(&format!("u{user}"), 2)).unwrap().id.unwrap(), &["good"]).unwrap();
    }
    let restarted = open();
    restarted.settle(0).unwrap();
    assert!(chance(&restarted, "new", "good") > 5.0 * chance(&restarted, "new", "poor"));
}

#[test]
fn interrupted_training_leaves_the_previous_model() {
    let dir = tempfile::tempdir().unwrap();
    let open = || Engine::open(dir.path(), Settings::default()).unwrap();
    let engine = train(open(), &walks());
    let before = best(&engine, "u0", 5);
    assert!(engine.train(&mut |_| ControlFlow::Break(())).is_err());
    assert_eq!([best(&engine, "u0", 5), best(&open(), "u0", 5)], [before.clone(), before]);
}

#[test]
fn newer_state_is_refused_and_damaged_state_can_be_rebuilt() {
    let with_state = |bytes: &[u8]| {
        let mut store = Store::in_memory().unwrap();
        store.transaction(|store| store.set_setting("engine", bytes)).unwrap();
        store
    };
    let settings = Settings::default;
    assert!(matches!(Engine::for_training(with_state(&[99]), settings()), Err(Error::Newer { found: 99, .. })));
    assert!(matches!(Engine::with_store(with_state(&[1, 7]), settings()), Err(Error::Damaged)));
    assert!(Engine::for_training(with_state(&[1, 7]), settings()).is_ok());
}
