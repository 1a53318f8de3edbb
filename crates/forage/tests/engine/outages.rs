//! PostgreSQL going silent, failing over, being restored and being upgraded, under engines that are open.

use std::time::Duration;

use forage::{Basis, Error, Location, StoreError, UserKey};

use super::*;
use crate::postgres::{POSTGRES, Postgres, Relay};

fn open(url: &str) -> Engine {
    Engine::open_at(&Location::Database(url.parse().unwrap()), Settings::default()).unwrap()
}

fn items_of(engine: &Engine, user: &str) -> Option<String> {
    let history = engine.events_of(&UserKey::User(user.into()), None, 99).ok()?;
    Some(history.events.into_iter().map(|event| event.item).collect())
}

#[track_caller]
fn wait_until(mut holds: impl FnMut() -> bool) {
    let holds_soon = (0..1200).any(|_| holds() || (std::thread::sleep(Duration::from_millis(50)), false).1);
    assert!(holds_soon, "it never came about");
}

/// `set_back` takes the database back to when `copy` was called. Two replicas had seen the writes that are lost, and
/// the one that is the first to write again gives their numbers to others.
fn assert_recovers<C>(url: &str, copy: impl FnOnce() -> C, set_back: impl FnOnce(&mut C)) {
    let [one, other] = [(); 2].map(|()| open(url));
    one.put_items(&["a", "b"].map(item)).unwrap();
    one.observe(&[click("cy", "a")]).unwrap();
    let mut copy = copy();
    one.observe(&[click("alice", "lost"), click("alice", "a")]).unwrap();
    assert_eq!(items_of(&other, "alice").unwrap(), "losta");
    other.recommend(&request("alice", 1)).unwrap();
    set_back(&mut copy);

    one.observe(&[click("bob", "x"), click("bob", "y")]).unwrap();
    one.delete_item("b").unwrap();
    assert!(!best(&other, "stranger", 9).iter().any(|item| item == "b" || item == "lost"));
    other.observe(&[click("alice", "a")]).unwrap();
    assert_eq!(other.status().unwrap().lost_slates, 1);
    for engine in [&one, &other, &open(url)] {
        assert_eq!(["alice", "bob"].map(|user| items_of(engine, user).unwrap()), ["a", "xy"]);
        assert_eq!((engine.status().unwrap().events, engine.item("lost")), (4, None));
    }
}

#[test]
fn replicas_behind_pgbouncer_reload_when_a_standby_that_lags_is_promoted() {
    let Some(mut primary) = Postgres::start() else { return };
    let (url, mut standby, relay) = (primary.database(), primary.standby(), Relay::to(&primary));
    let Some(pooler) = primary.pgbouncer_through(&relay, 4) else { return };
    let copy = || {
        let copied = || standby.sql(&standby.in_front_of(&url), "SELECT events FROM forage.totals");
        wait_until(|| copied().as_deref() == Ok("1"));
        standby.stop();
        standby
    };
    assert_recovers(&pooler.in_front_of(&url), copy, |standby| {
        primary.stop();
        standby.promote();
        relay.lead_to(standby);
        wait_until(|| pooler.sql(&pooler.in_front_of(&url), "SELECT 1").is_ok());
    });
}

#[test]
fn replicas_reload_when_a_dump_is_restored_under_them() {
    let Some(server) = &*POSTGRES else { return };
    let url = server.database();
    assert_recovers(&url, || server.dump(&url), |dump| _ = server.sql(&url, dump).unwrap());
}

#[test]
fn everybody_gets_a_slate_while_the_database_is_silent_and_writes_resume_after() {
    let Some(server) = &*POSTGRES else { return };
    let relay = Relay::to(server);
    let engine = train(open(&relay.in_front_of(&server.database())), &walks());
    let learning = engine.learn_in_background(1).unwrap();
    assert_eq!(best(&engine, "u0", 1), ["i8"]);
    relay.set_silent(true);
    assert!(engine.observe(&[click("u0", "i8")]).unwrap_err().is_passing());
    assert!(engine.status().unwrap().is_database_away);
    let with_session = |user: &str| Request { session: Some("new".into()), explore: Some(0.0), ..request(user, 1) };
    assert_eq!(names(&engine.recommend(&with_session("u0")).unwrap()), ["i8"]);
    assert_eq!(engine.recommend(&with_session("stranger")).unwrap().basis, Basis::Newcomer);

    relay.set_silent(false);
    wait_until(|| !engine.status().unwrap().is_database_away);
    engine.observe(&[click("u0", "i8")]).unwrap();
    assert_eq!(best(&engine, "u0", 1), ["i9"]);
    learning.stop().unwrap();
}

#[test]
fn a_replica_stops_when_a_later_release_upgrades_the_schema() {
    let Some(server) = &*POSTGRES else { return };
    let url = server.database();
    let engine = open(&url);
    let learning = engine.learn_in_background(1).unwrap();
    server.sql(&url, "UPDATE forage.version SET number = 99").unwrap();
    assert!(engine.observe(&[click("ann", "a")]).unwrap_err().is_newer());
    wait_until(|| learning.has_crashed());
    assert!(matches!(learning.stop(), Err(Error::Store(StoreError::Newer { found: 99, .. }))));
}
