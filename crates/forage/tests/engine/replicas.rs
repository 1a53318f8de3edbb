//! Engines that share a PostgreSQL database.

use forage::{Location, UserKey, now};

use super::*;
use crate::postgres::POSTGRES;

fn replicas<const N: usize>() -> Option<[Engine; N]> {
    let location = Location::Database(POSTGRES.as_ref()?.database().parse().unwrap());
    Some([(); N].map(|()| Engine::with_store(location.open().unwrap(), Settings::default()).unwrap()))
}

#[test]
fn what_one_replica_is_told_shapes_the_next_request_to_another() {
    let Some([one, other]) = replicas() else { return };
    let one = train(one, &walks());
    assert!(other.refresh().unwrap());
    assert_eq!(best(&other, "u0", 1), ["i8"]);
    one.observe(&[click("u0", "i8")]).unwrap();
    assert_eq!(best(&other, "u0", 1), ["i9"]);
    one.patch_items(&[Item { id: "i9".into(), fields: [("hidden".to_owned(), true.into())].into_iter().collect() }])
        .unwrap();
    assert_ne!(best(&other, "u0", 1), ["i9"]);

    let anonymous = Event { session: Some("s".into()), item: "i20".into(), ..Event::default() };
    other.observe(std::slice::from_ref(&anonymous)).unwrap();
    one.observe(&[Event { user: Some("new".into()), item: "i21".into(), ..anonymous }]).unwrap();
    assert_eq!(other.events_of(&UserKey::User("new".into()), None, 9).unwrap().total, 2);
    other.recommend(&request("u0", 1)).unwrap();
    one.delete_user(&UserKey::User("u0".into())).unwrap();
    // The slate that was still waiting there must not bring the name back.
    other.settle(0).unwrap();
    assert_eq!(one.identify("u0").unwrap(), None);
    assert_eq!(other.recommend(&request("u0", 1)).unwrap().basis, forage::Basis::Newcomer);
    assert_eq!([&one, &other].map(|engine| engine.status().unwrap().events), [walks().len() - 8 + 2; 2]);
}

#[test]
fn replicas_learn_from_all_trials_once_and_follow_the_leaders_tuning() {
    let Some(engines @ [_, _, _]) = &replicas() else { return };
    assert_eq!(engines.each_ref().map(|engine| engine.leads().unwrap()), [true, false, false]);
    engines[0].put_items(&["good", "poor"].map(item)).unwrap();
    for visit in 0..30 {
        let (user, server) = (format!("u{visit}"), &engines[visit % 3]);
        let id = server.recommend(&request(&user, 2)).unwrap().id;
        server.settle(0).unwrap();
        // With the slate's id or without, and at another replica.
        let answer = Event { recommendation: id.map(|id| id.0).filter(|_| visit % 2 == 0), ..click(&user, "good") };
        engines[(visit + 1) % 3].observe(&[answer]).unwrap();
    }
    for engine in engines {
        engine.settle(now() + 3_600_000).unwrap();
        let totals = engine.activity(now(), 3_600_000, 1).totals;
        assert_eq!((engine.status().unwrap().trials, totals.all.impressions, totals.all.clicks), (60, 60, 30));
    }
    let chances = || engines.each_ref().map(|engine| chance(engine, "new", "good"));
    assert!(chances().iter().all(|&good| good > 5.0 * chance(&engines[0], "new", "poor")), "{:?}", chances());

    engines[0].learn().unwrap();
    engines[0].save().unwrap();
    engines[2].refresh().unwrap();
    assert_eq!(engines.each_ref().map(|engine| engine.status().unwrap().has_model), [true, false, true]);
}

#[test]
fn a_replica_that_missed_part_of_the_feed_reads_the_store_afresh() {
    let Some(location) = POSTGRES.as_ref().map(|server| Location::Database(server.database().parse().unwrap())) else {
        return;
    };
    let [one, other] = [(); 2].map(|()| Engine::with_store(location.open().unwrap(), Settings::default()).unwrap());
    one.observe(&[click("ann", "a"), click("bo", "a"), click("bo", "b")]).unwrap();
    assert_eq!(best(&other, "ann", 2), ["b"]);
    one.observe(&[click("ann", "b")]).unwrap();
    one.observe(&[click("bo", "c")]).unwrap();
    location.open().unwrap().transaction(|store| store.prune_changes(now() + 1)).unwrap();
    assert_eq!((best(&other, "ann", 2), other.status().unwrap().events), (vec!["c".to_owned()], 5));
}

#[test]
fn a_new_replica_knows_the_clicks_since_the_last_save() {
    let Some(server) = &*POSTGRES else { return };
    let location = Location::Database(server.database().parse().unwrap());
    let open = || Engine::with_store(location.open().unwrap(), Settings::default()).unwrap();
    let first = open();
    first.put_items(&[item("a")]).unwrap();
    first.recommend(&request("ann", 1)).unwrap();
    first.save().unwrap();
    first.observe(&[click("ann", "a")]).unwrap();
    let second = open();
    assert_eq!((second.activity(now(), 3_600_000, 1).totals.all.clicks, second.status().unwrap().events), (1, 1));
}
