//! Seeded random operations from several threads, after which memory must equal a recount of the store.
//!
//! The seed fixes what each thread does, and the scheduler how they interleave. `FORAGE_TEST_SEEDS` sets how many run.
//! `tests/run` turns on the feature `deadlock-detection`.

use std::collections::BTreeMap;
use std::path::Path;

use forage::{Error, Friendship, Import, Location, Selection, Store, UserKey, now, silently};
use forage_data::{ItemId, Outcome, UserId, is_hidden};
use rand::rngs::Xoshiro256PlusPlus as Rng;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::postgres::POSTGRES;

const THREADS: u64 = 3;
const ROUNDS: u64 = 4;
const STEPS: usize = 50;
const USERS: u32 = 12;

/// Every event of the user `u7`, and of the session `s7` that only they log in from, has the value 7.
fn event_of(owner: u32, item: &str, rng: &mut Rng) -> Event {
    let (user, session) = (Some(format!("u{owner}")), Some(format!("s{owner}")));
    let (user, session) =
        [(user.clone(), None), (None, session.clone()), (user, session)][rng.random_range(0..3)].clone();
    let kind = ["click", "click", "purchase", "dislike", "skip"][rng.random_range(0..5)];
    Event { user, session, item: item.into(), kind: kind.into(), value: Some(owner as f32), ..Event::default() }
}

fn step(engine: &Engine, round: u64, scratch: &Path, rng: &mut Rng) -> Result<(), Error> {
    // Each round has users and items of its own too, so that numbers are given out again after a restore.
    let owner = 1 + rng.random_range(0..USERS) + USERS * round as u32 * rng.random_range(0..2);
    let (user, name) = (format!("u{owner}"), format!("i{}", rng.random_range(0..15 + 5 * round)));
    match rng.random_range(0..100) {
        0..30 => engine.observe(&[event_of(owner, &name, rng), event_of(owner, "i0", rng)]).map(drop),
        30..60 => {
            let asked = event_of(owner, "", rng);
            let slate = engine.recommend(&Request {
                user: asked.user.clone(),
                session: asked.session.clone(),
                n: 3,
                ..Request::default()
            })?;
            let answers = slate.items.iter().take(rng.random_range(0..3)).map(|shown| Event {
                item: shown.item.clone(),
                recommendation: slate.id.map(|id| id.0),
                ..asked.clone()
            });
            engine.observe(&Vec::from_iter(answers)).map(drop)
        }
        60..68 => {
            let fields = [("hidden".to_owned(), rng.random_bool(0.3).into())].into_iter().collect();
            engine.put_items(&[Item { id: name, fields }])
        }
        68..70 => engine.delete_item(&name),
        70..73 => engine.put_friends(&[Friendship { user, friend: "u1".into(), weight: None }]),
        73..76 => engine.delete_user(&UserKey::User(user)),
        76..77 => engine.delete_user(&UserKey::Session(format!("s{owner}"))),
        77..78 => engine.forget(&Selection { item: Some(name), ..Selection::default() }).map(drop),
        78..79 => engine.forget(&Selection { user: Some(user), ..Selection::default() }).map(drop),
        79..82 => {
            let file = scratch.join(format!("{}.csv", rng.random::<u64>()));
            let rows = (0..20).map(|at| format!("{user},i{},click,{owner},{}\n", at + round, now() + 1));
            std::fs::write(&file, format!("user,item,type,value,time\n{}", String::from_iter(rows))).unwrap();
            engine.import(&Import::default().events(file)).map(drop)
        }
        82..88 => engine.settle(now() + rng.random_range(0..2) * 3_600_000),
        88..92 => engine.refresh().map(drop),
        92..95 => engine.save(),
        95..97 => engine.learn(),
        97..99 => engine.retrain(&mut silently).map(drop),
        _ => engine.roll_back(None).map(drop),
    }
}

/// Checks the engines against a plain reading of the store, and that no event is stored under another user.
fn assert_in_step(engines: &[Engine], store: &Store) {
    for engine in engines.iter().chain(engines) {
        engine.settle(0).and_then(|()| engine.refresh()).unwrap();
    }
    store.check().unwrap();
    let items = store.items_from(ItemId(0)).unwrap();
    let (mut counts, mut unseen, mut events) = (vec![[0; 3]; items.len()], BTreeMap::new(), 0);
    for id in (0..store.user_count().unwrap() as u32).map(UserId) {
        let history = store.events_of(id).unwrap();
        events += history.len();
        history.iter().for_each(|(_, event)| counts[event.step.item.index()][0] += u64::from(event.step.is_like()));
        let Some((name, is_session)) = store.identity(id).unwrap() else {
            assert!(history.is_empty());
            continue;
        };
        assert!(history.iter().all(|(_, event)| event.value == name[1..].parse().ok()), "{name} has {history:?}");
        let is_seen = |at: usize| history.iter().any(|(_, event)| event.step.item.index() == at);
        let open = items.iter().enumerate().filter(|(at, item)| !is_seen(*at) && !is_hidden(&item.fields));
        unseen.insert((name, is_session), Vec::from_iter(open.map(|(_, item)| item.id.clone())));
    }
    for slot in store.slates_after(None, usize::MAX).unwrap().iter().flat_map(|(_, slate)| &slate.slots) {
        counts[slot.item.index()][1] += 1;
        counts[slot.item.index()][2] += u64::from(slot.outcome == Outcome::Clicked);
    }

    for engine in engines {
        assert_eq!((engine.status().unwrap().events, engine.item_count()), (events, items.len()));
        for (item, counts) in items.iter().zip(&counts) {
            let report = engine.item_report(&item.id, 0).unwrap();
            assert_eq!([report.likes, report.trials.impressions, report.trials.clicks], *counts, "{}", item.id);
            assert_eq!(engine.item(&item.id).as_ref(), Some(item));
        }
        let all = Some(Vec::from_iter(items.iter().map(|item| item.id.clone())));
        let everything = Request { n: 99, track: false, repeats: Some(false), candidates: all, ..Request::default() };
        for (key, expected) in &unseen {
            let mut offered =
                names(&engine.recommend(&everything.clone().addressed_to(Some(key.clone().into()))).unwrap());
            offered.sort_by_key(|name| items.iter().position(|item| item.id == *name));
            assert_eq!(offered, *expected, "{key:?}");
        }
    }
}

/// `disturb` runs beside the threads of each round.
fn play(seed: u64, location: &Location, replicas: usize, mut disturb: impl FnMut(u64)) {
    let scratch = tempfile::tempdir().unwrap();
    let open = || {
        let engine = Engine::open_at(location, Settings::default()).unwrap();
        engine.set_recipe(Recipe { width: Some(4), epochs: Some(1), ..Recipe::default() }).map(|()| engine).unwrap()
    };
    let mut engines: Vec<Engine> = (0..replicas).map(|_| open()).collect();
    for round in 0..ROUNDS {
        std::thread::scope(|scope| {
            for thread in 0..THREADS {
                let (engines, scratch) = (&engines, scratch.path());
                let mut rng = Rng::seed_from_u64((seed * ROUNDS + round) * THREADS + thread);
                scope.spawn(move || {
                    for _ in 0..STEPS {
                        match step(&engines[rng.random_range(0..replicas)], round, scratch, &mut rng) {
                            Err(Error::NoVersion { .. }) | Ok(()) => {}
                            Err(error) => assert!(replicas > 1 && error.is_passing(), "seed {seed}: {error:?}"),
                        }
                    }
                });
            }
            disturb(round);
        });
        assert_in_step(&engines, &location.open().unwrap());
        // Nothing is saved first, so this is a kill.
        engines.remove(0);
        engines.push(open());
        assert_in_step(&engines, &location.open().unwrap());
    }
}

/// Ends the process if any threads come to wait for one another's locks, and says where. They can never be joined.
#[cfg(feature = "deadlock-detection")]
fn watch_for_deadlocks() {
    use std::io::Write;
    loop {
        std::thread::sleep(std::time::Duration::from_secs(1));
        let stuck = parking_lot::deadlock::check_deadlock();
        if !stuck.is_empty() {
            let traces = Vec::from_iter(stuck.iter().flatten().map(|thread| thread.backtrace()));
            // Not by a macro, whose output the test runner would hide.
            let _ = writeln!(std::io::stderr(), "deadlock: {traces:#?}");
            std::process::exit(1);
        }
    }
}

fn for_each_seed(play: impl Fn(u64)) {
    #[cfg(feature = "deadlock-detection")]
    std::thread::spawn(watch_for_deadlocks);
    (0..std::env::var("FORAGE_TEST_SEEDS").map_or(2, |seeds| seeds.parse().unwrap())).for_each(play);
}

#[test]
fn memory_equals_a_recount_of_a_directory() {
    for_each_seed(|seed| {
        let dir = tempfile::tempdir().unwrap();
        play(seed, &Location::Dir(dir.path().to_owned()), 1, |_| {});
    });
}

#[test]
fn memory_equals_a_recount_of_a_database_that_is_set_back() {
    let Some(server) = &*POSTGRES else { return };
    for_each_seed(|seed| {
        let (url, mut dump) = (server.database(), String::new());
        play(seed, &Location::Database(url.parse().unwrap()), 2, |round| match round {
            1 => dump = server.dump(&url),
            // Dropping tables that are in use may lose a deadlock in the database.
            2 => assert!((0..50).any(|_| server.sql(&url, &dump).is_ok())),
            _ => {}
        });
    });
}
