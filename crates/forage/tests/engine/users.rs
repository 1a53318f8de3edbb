//! Sessions, ids of events, and reading and erasing a user.

use forage::{Error, Friendship, UserKey};

use super::*;

fn kept(engine: &Engine, name: UserKey) -> Option<String> {
    let history = engine.events_of(&name, None, 100).ok()?;
    Some(history.events.iter().map(|event| format!("{}{}", if event.liked { "" } else { "!" }, event.item)).collect())
}

fn user(name: &str) -> UserKey {
    UserKey::User(name.into())
}

fn anonymous(session: &str, item: &str) -> Event {
    Event { session: Some(session.into()), item: item.into(), ..Event::default() }
}

#[test]
fn a_session_joins_its_user_at_login_and_nobody_else() {
    let engine = train(empty(), &walks());
    engine.observe(&[anonymous("s", "i20"), anonymous("s", "i21")]).unwrap();
    let next = |user: Option<&str>, session: Option<&str>| {
        let (user, session) = (user.map(String::from), session.map(String::from));
        engine.recommend(&Request { user, session, explore: Some(0.0), track: false, ..Request::default() }).unwrap()
    };
    assert_eq!([&names(&next(None, Some("s")))[0], &names(&next(Some("ann"), Some("s")))[0]], ["i22"; 2]);
    assert_eq!((next(Some("s"), None), kept(&engine, user("s"))), (next(None, None), None));

    let login = Event { user: Some("ann".into()), ..anonymous("s", "i23") };
    engine.observe(&[anonymous("s", "i22"), login, anonymous("s", "i1")]).unwrap();
    assert_eq!(kept(&engine, user("ann")).unwrap(), "i20i21i22i23");
    assert_eq!(kept(&engine, UserKey::Session("s".into())).unwrap(), "i1");
    assert_eq!(names(&next(Some("ann"), None))[0], "i24");
    assert_eq!(engine.status().unwrap().events, walks().len() + 5);
}

#[test]
fn an_id_counts_once_whatever_the_type() {
    let engine = stocked(2);
    let events = ["click", "skip"].map(|kind| Event { id: Some(kind.into()), ..event("a", "i0", kind) });
    let batches =
        [&events[..], &events[..1], &events[1..]].map(|events| forage::EventBatch::new(events.to_vec()).unwrap());
    let receipts = engine.observe_together(&batches.each_ref()).unwrap();
    assert_eq!(
        Vec::from_iter(receipts.iter().map(|receipt| (receipt.stored, receipt.duplicates))),
        [(2, 0), (0, 1), (0, 1)]
    );
    assert_eq!(engine.observe(&events).unwrap(), 0);
    let status = engine.status().unwrap();
    assert_eq!((status.events, status.trials), (1, 1));
}

#[test]
fn a_live_rating_is_judged_as_an_imported_one() {
    let rate = |min_rating| {
        let engine = Engine::in_memory(Settings { min_rating, ..Settings::default() }).unwrap();
        let rating = |item, value| Event { value: Some(value), ..event("a", item, "Rating") };
        engine.observe(&[rating("x", 3.5), rating("y", 4.0), rating("z", 8.0), event("a", "r", "refund")]).unwrap();
        kept(&engine, user("a")).unwrap()
    };
    assert_eq!([rate(None), rate(Some(7.0))], ["!xyz!r", "!x!yz!r"]);
}

#[test]
fn a_cursor_holds_its_place_when_late_events_arrive() {
    let engine = empty();
    let at = |time: i64| Event { time: Some(time), ..click("a", &time.to_string()) };
    engine.observe(&[at(4), at(2), at(6)]).unwrap();
    let first = engine.events_of(&user("a"), None, 2).unwrap();
    engine.observe(&[at(1), at(5)]).unwrap();
    let second = engine.events_of(&user("a"), first.cursor, 2).unwrap();
    let times: Vec<i64> = first.events.iter().chain(&second.events).map(|event| event.time).collect();
    assert_eq!((times, second.cursor), (vec![2, 4, 5, 6], None));
}

#[test]
fn an_event_shapes_the_next_slate_while_others_read_the_same_user() {
    let dir = tempfile::tempdir().unwrap();
    let engine = Engine::open(dir.path(), Settings::default()).unwrap();
    engine.put_items(&(0..100).map(|at| item(&format!("i{at}"))).collect::<Vec<_>>()).unwrap();
    std::thread::scope(|scope| {
        let writer = scope.spawn(|| {
            for at in 0..100 {
                engine.observe(&[click("a", &format!("i{at}"))]).unwrap();
                assert_eq!(best(&engine, "a", 100).len(), 99 - at);
            }
        });
        while !writer.is_finished() {
            best(&engine, "a", 1);
        }
    });
}

#[test]
fn a_deleted_user_leaves_the_files_at_once_and_no_rollback_brings_them_back() {
    let dir = tempfile::tempdir().unwrap();
    let engine = Engine::open(dir.path(), Settings::default()).unwrap();
    let keyed = Event { id: Some("secret-key".into()), ..anonymous("secret-session", "i1") };
    engine.observe(&[keyed, Event { user: Some("secret".into()), ..anonymous("secret-session", "i2") }]).unwrap();
    engine.put_friends(&[Friendship { user: "u0".into(), friend: "secret".into(), weight: None }]).unwrap();
    let engine = train(train(engine, &walks()), &[]);
    engine.recommend(&request("secret", 3)).unwrap();
    std::fs::write(dir.path().join("skipped-1.txt"), "line 2: no item: secret,\nline 3: no item: bo,\n").unwrap();
    let mentions = || {
        let files = dir.path().read_dir().unwrap().filter_map(|file| std::fs::read(file.unwrap().path()).ok());
        files.filter(|bytes| bytes.windows(6).any(|word| word == b"secret")).count()
    };
    assert!(mentions() >= 2);

    engine.delete_user(&user("secret")).unwrap();
    assert_eq!((mentions(), kept(&engine, user("secret")), engine.trust("u0").unwrap()), (0, None, vec![]));
    assert_eq!(std::fs::read_to_string(dir.path().join("skipped-1.txt")).unwrap(), "line 3: no item: bo,\n");
    assert_eq!(best(&engine, "secret", ITEMS), best(&engine, "stranger", ITEMS));
    let status = engine.status().unwrap();
    assert_eq!((status.events, status.unforgotten_users), (walks().len(), 1));

    engine.retrain(&mut forage::silently).unwrap();
    assert!(matches!(engine.roll_back(None), Err(Error::NoVersion { kept, .. }) if kept == [3]));
    assert_eq!(dir.path().join("models").read_dir().unwrap().count(), 1);
    assert_eq!(engine.status().unwrap().unforgotten_users, 0);
}

#[test]
fn no_retry_brings_back_a_deleted_user_but_a_new_event_does() {
    let engine = empty();
    let send = || {
        let dated = Event { time: Some(1_700_000_000_000), ..click("ann", "b") };
        engine.put_friends(&[Friendship { user: "bo".into(), friend: "ann".into(), weight: None }]).unwrap();
        engine.put_users(&[("ann".into(), [("country".to_owned(), "NO".into())].into_iter().collect())]).unwrap();
        engine.observe(&[dated, Event { id: Some("e1".into()), ..click("ann", "a") }]).unwrap()
    };
    assert_eq!(send(), 2);
    engine.delete_user(&user("ann")).unwrap();
    assert_eq!((send(), engine.identify("ann").unwrap()), (0, None));
    engine.observe(&[click("ann", "c")]).unwrap();
    assert_eq!((send(), kept(&engine, user("ann")).unwrap()), (0, "c".into()));
}
