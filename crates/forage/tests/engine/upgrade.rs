//! What the first release stored opens whole. `tests/fixtures/README.md` says what is in it.

use std::path::{Path, PathBuf};

use forage::{Import, Location, Ranker, Store, UserKey};

use super::*;
use crate::postgres::POSTGRES;

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures/format-1").join(name)
}

fn open(store: Store) -> Engine {
    Engine::with_store(store, Settings::default()).unwrap()
}

fn assert_has_the_data(engine: &Engine) {
    let status = engine.status().unwrap();
    assert_eq!((status.events, status.items, status.trials), (282, 24, 120));
    assert!(!best(engine, "u20", 24).contains(&"i7".to_owned()), "it is hidden");
    assert_eq!(Vec::from_iter(engine.trust("new").unwrap().into_iter().map(|(friend, _)| friend)), ["u0", "u20"]);
    assert_eq!(engine.events_of(&UserKey::User("zoë".into()), None, 9).unwrap().total, 2);
    let rate = |item| engine.item_report(item, 0).unwrap().belief.click_rate;
    assert!(rate("i22") > 0.5 && rate("i21") < 0.1, "{} {}", rate("i22"), rate("i21"));
}

fn assert_whole(engine: &Engine) {
    assert_has_the_data(engine);
    let (status, recipe) = (engine.status().unwrap(), engine.recipe());
    assert_eq!((status.version, status.versions.len(), status.unforgotten_users), (Some(2), 2, 1));
    assert_eq!((recipe.weight("view"), recipe.repeats, status.is_model_damaged), (0.5, Some(false), false));
    let ring = (0..20).map(|at| format!("i{at}")).collect();
    let next = Request { candidates: Some(ring), explore: Some(0.0), track: false, ..request("u0", 1) };
    assert_eq!(names(&engine.recommend(&next).unwrap()), ["i6"]);
    assert_eq!(engine.observe(&[Event { id: Some("zoë-1".into()), ..click("zoë", "i3") }]).unwrap(), 0);
}

/// It is whole as it was found, and after it has been saved in today's format, and can still go back and be trained.
fn assert_upgrades(location: &Location) {
    let engine = open(location.open_existing().unwrap());
    assert_whole(&engine);
    engine.save().unwrap();
    assert_whole(&open(location.open_existing().unwrap()));
    assert_eq!(engine.roll_back(None).unwrap(), 1);
    engine.train(&mut forage::silently).unwrap();
    assert_has_the_data(&open(location.open_existing().unwrap()));
}

#[test]
fn a_directory_and_a_backup_open_whole() {
    let dir = tempfile::tempdir().unwrap();
    assert!(
        std::process::Command::new("cp").arg("-R").arg(fixture("shop")).arg(dir.path()).status().unwrap().success()
    );
    Store::restore(&fixture("shop.bak"), &dir.path().join("restored")).unwrap();
    ["shop", "restored"].into_iter().for_each(|name| assert_upgrades(&Location::Dir(dir.path().join(name))));
}

#[test]
fn a_postgres_schema_opens_whole() {
    let Some(server) = &*POSTGRES else { return };
    let url = server.database();
    server.sql(&url, &std::fs::read_to_string(fixture("postgres.sql")).unwrap()).unwrap();
    assert_upgrades(&Location::Database(url.parse().unwrap()));
}

#[test]
fn an_export_and_a_model_for_spark_open_whole() {
    let engine = empty();
    engine.import(&Import::default().events(fixture("export"))).unwrap();
    engine.settle(forage::now()).unwrap();
    assert_has_the_data(&engine);
    assert!(Ranker::new(&std::fs::read(fixture("spark/model")).unwrap()).unwrap().item("i23").is_some());
}
