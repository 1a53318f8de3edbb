//! What survives a restart, a failure and an upgrade.

use std::ops::ControlFlow;

use forage::{Error, Import, Store, now};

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

fn reopen(dir: impl AsRef<std::path::Path>) -> Engine {
    Engine::open(dir, Settings::default()).unwrap()
}

#[test]
fn clicks_since_the_last_save_keep_their_reward_after_a_kill_and_in_a_backup() {
    let dir = tempfile::tempdir().unwrap();
    let path = |name| dir.path().join(name);
    let engine = reopen(path("shop"));
    engine.put_items(&[item("a")]).unwrap();
    engine.recommend(&request("ann", 1)).unwrap();
    engine.save().unwrap();
    engine.recommend(&request("bo", 1)).unwrap();
    engine.observe(&[event("ann", "a", "purchase"), click("bo", "a")]).unwrap();
    engine.observe(&[event("bo", "a", "purchase")]).unwrap();

    forage::back_up(&Store::open(path("shop")).unwrap(), &path("bak")).unwrap();
    Store::restore(&path("bak"), &path("restored")).unwrap();
    for engine in [engine, reopen(path("shop")), reopen(path("restored"))] {
        engine.settle(0).unwrap();
        let (totals, report) = (engine.activity(now(), 3_600_000, 1).totals, engine.item_report("a", 0).unwrap());
        assert_eq!((totals.all.impressions, totals.all.clicks, totals.reward), (2, 2, 9.0));
        assert_eq!((report.likes, report.trials.clicks), (3, 2));
    }
}

#[test]
fn a_damaged_model_gives_way_to_a_kept_version_and_is_not_backed_up() {
    let dir = tempfile::tempdir().unwrap();
    let (shop, backup) = (dir.path().join("shop"), dir.path().join("bak"));
    let model = |number| shop.join(format!("models/{number}.safetensors"));
    let back_up = || forage::back_up(&Store::open(&shop).unwrap(), &backup);
    drop(train(train(reopen(&shop), &walks()), &[click("ann", "a later item")]));
    std::fs::write(model(2), "cut short").unwrap();
    assert!(back_up().unwrap_err().to_string().contains("2.safetensors") && !backup.exists());

    let engine = reopen(&shop);
    let status = engine.status().unwrap();
    assert_eq!((status.is_model_damaged, status.version, best(&engine, "u0", 1)), (true, Some(1), vec!["i8".into()]));
    engine.save().unwrap();
    assert_eq!((back_up().unwrap(), reopen(&shop).status().unwrap().version), (vec![2], Some(1)));

    engine.train(&mut forage::silently).unwrap();
    assert!(!engine.status().unwrap().is_model_damaged);
    std::fs::remove_dir_all(shop.join("models")).unwrap();
    assert!(Engine::open(&shop, Settings::default()).is_err());
}

#[test]
fn training_replaces_a_damaged_list_of_versions() {
    let dir = tempfile::tempdir().unwrap();
    let serving = train(reopen(&dir), &walks());
    let store = || Store::open(&dir).unwrap();
    store().transaction(|tx| tx.set_setting("lineage", b"{")).unwrap();
    assert!(matches!(Engine::with_store(store(), Settings::default()), Err(Error::Damaged)));
    assert!(matches!(forage::back_up(&store(), &dir.path().join("bak")), Err(Error::Damaged)));
    Engine::for_training(store(), Settings::default()).unwrap().train(&mut forage::silently).unwrap();
    assert!(serving.refresh().unwrap());
    assert_eq!(best(&reopen(&dir), "u0", 1), ["i8"]);
}

#[test]
fn an_export_keeps_the_weights_and_the_choice_of_repeats() {
    let dir = tempfile::tempdir().unwrap();
    let path = |name| dir.path().join(name);
    let (engine, weights) = (reopen(path("shop")), [("view".to_owned(), 0.25)].into());
    engine.observe(&[event("ann", "a", "view")]).unwrap();
    engine.set_recipe(Recipe { repeats: Some(true), weights, ..Recipe::default() }).unwrap();
    engine.save().unwrap();
    forage::export(&Store::open(path("shop")).unwrap(), &path("out")).unwrap();

    let copy = reopen(path("copy"));
    copy.import(&Import::default().events(path("out"))).unwrap();
    assert_eq!([copy.recipe(), reopen(path("copy")).recipe()], [engine.recipe(), engine.recipe()]);
}

#[test]
fn events_that_nobody_announces_are_counted_in_the_end() {
    let dir = tempfile::tempdir().unwrap();
    let serving = reopen(&dir);
    // This leaves what an import does that is killed half-way.
    reopen(&dir).observe(&[click("ann", "a")]).unwrap();
    let is_taken_in = |_| {
        std::thread::sleep(std::time::Duration::from_millis(100));
        serving.refresh().unwrap()
    };
    assert!((0..600).any(is_taken_in));
    assert_eq!((serving.status().unwrap().events, best(&serving, "bo", 1)), (1, vec!["a".into()]));
}
