//! Deleting a user, and forgetting events.

use forage_store::{EventKey, Owner, Selection};
use serde_json::json;

use super::*;
use crate::import::import;

fn key(id: &str, user: UserId) -> EventKey<'_> {
    EventKey { id, user, step: None }
}

/// With enough users for the indexes to be rebalanced many times, which is what strews copies of a name about.
#[test]
fn an_erased_user_leaves_no_trace_in_the_files() {
    let dir = tempfile::tempdir().unwrap();
    let mut store = Store::open(&dir).unwrap();
    let name = |user: u32| {
        format!("{}-{:08x}", ["gone", "kept"][user as usize % 2], user.wrapping_mul(0x9e37_79b9).swap_bytes())
    };
    let filled = store.transaction(|tx| {
        (0..4000).try_for_each(|user| {
            add_clicks(tx, &[(&name(user), "a", 0)])?;
            tx.add_keys(&[key(&format!("{}/1", name(user)), UserId(user))])
        })
    });
    filled.unwrap();
    store.transaction(|tx| (0..4000).step_by(2).try_for_each(|user| tx.erase_user(UserId(user)).map(drop))).unwrap();
    store.empty_log().unwrap();

    let bytes: Vec<u8> =
        dir.path().read_dir().unwrap().flat_map(|file| std::fs::read(file.unwrap().path()).unwrap()).collect();
    let count = |word: &[u8]| bytes.windows(word.len()).filter(|window| *window == word).count();
    assert!(count(b"kept-") >= 2000);
    assert_eq!((count(b"gone-"), store.event_count().unwrap()), (0, 2000));
}

#[test]
fn a_merged_session_is_erased_with_its_user_and_a_retry_of_either_is_known() {
    for mut store in stores() {
        append(&mut store, &[("kept", "a", 1), ("u", "a", 1)]).unwrap();
        let (user, session) = (UserId(1), store.transaction(|tx| tx.intern_session("s")).unwrap());
        store
            .transaction(|tx| {
                tx.append(&[Stored { user: session, step: Step::click(ItemId(0)), value: None, amount: None }])
            })
            .unwrap();
        store.transaction(|tx| tx.add_keys(&[key("one", session), key("two", UserId(0))])).unwrap();
        store.transaction(|tx| tx.add_slates([&slate(1, Outcome::Pending)])).unwrap();
        store
            .transaction(|tx| tx.put_friends(&[Friendship { user: "kept".into(), friend: "u".into(), weight: None }]))
            .unwrap();
        assert_eq!(
            (
                store.transaction(|tx| tx.merge_session(session, user)).unwrap(),
                store.known_keys(&["one", "no"]).unwrap().len()
            ),
            (1, 1)
        );

        let erased = store.transaction(|tx| tx.erase_user(user)).unwrap();
        assert_eq!((erased.events.len(), erased.slates.len(), erased.followers), (2, 1, vec![UserId(0)]));
        assert_eq!(store.known_keys(&["one", "two", "new"]).unwrap().len(), 2);
        let times = store.erasure_times(&[Owner::User("u"), Owner::Session("s"), Owner::Session("u")]).unwrap();
        assert_eq!(Vec::from_iter(times.iter().map(Option::is_some)), [true, true, false]);
        assert_eq!(
            (store.identity_count().unwrap(), store.event_count().unwrap(), store.erasure_count().unwrap()),
            (1, 1, 1)
        );
    }
}

#[test]
fn old_files_do_not_bring_a_deleted_user_back_but_their_new_events_count() {
    let log = "user,item,type,time\nu,a,click,1700000000\nu,b,impression,1700000000\nv,a,click,1700000000\n";
    let friends = [Friendship { user: "v".into(), friend: "u".into(), weight: None }];
    for mut store in stores() {
        import(&mut store, log);
        store.transaction(|tx| tx.erase_user(tx.find_user("u")?.unwrap())).unwrap();
        crate::import::import_all(&mut store, [&[log], &[], &["user,friend\nv,u\n"]], &Default::default()).unwrap();
        store.transaction(|tx| tx.put_friends(&friends)).unwrap();
        assert_eq!((store.find_user("u").unwrap(), store.newest_slates(9).unwrap()), (None, vec![]));

        let later = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() + 60;
        import(&mut store, &format!("{log}u,c,click,{later}\n"));
        assert_eq!(history(&store, "u"), "c");
        assert_eq!(store.transaction(|tx| tx.put_friends(&friends)).unwrap().len(), 1);
    }
}

#[test]
fn a_deleted_user_leaves_the_skipped_rows_and_the_leftovers_of_a_kill() {
    let dir = tempfile::tempdir().unwrap();
    let mut store = Store::open(&dir).unwrap();
    let row = |who: &str, time: &str| format!("{{{who}, \"item\": \"a\", \"time\": \"{time}\"}}\n");
    let bad = [r#""user": "zo\u00eb""#, r#""session": "visit""#, r#""user": "kept""#].map(|who| row(who, "never"));
    let log = bad.concat() + &row(r#""session": "visit""#, "1700000000").repeat(9);
    import(&mut store, &log);
    std::fs::write(dir.path().join(".tmpAb12Cd"), "zoë").unwrap();
    let erase = |tx: &Transaction| {
        let user = tx.intern_user("zoë")?;
        tx.merge_session(tx.find_session("visit")?.unwrap(), user).and_then(|_| tx.erase_user(user))
    };
    store.transaction(erase).unwrap();
    import(&mut store, &log);
    for list in ["skipped-1.txt", "skipped-2.txt"] {
        let rows = std::fs::read_to_string(dir.path().join(list)).unwrap();
        assert!(rows.lines().count() == 1 && rows.contains("kept"), "{rows}");
    }
    assert!(!dir.path().join(".tmpAb12Cd").exists() && store.event_count().unwrap() == 0);
}

#[test]
fn attributes_are_merged_follow_a_login_and_go_with_their_user() {
    let fields = |json: serde_json::Value| json.as_object().unwrap().clone();
    for mut store in stores() {
        let work = |tx: &Transaction| {
            let (user, session) = (tx.intern_user("u")?, tx.intern_session("s")?);
            tx.put_user_attributes(&[(user, fields(json!({"a": 1, "b": 2}))), (user, fields(json!({"a": null})))])?;
            tx.put_user_attributes(&[(session, fields(json!({"c": 3})))])?;
            tx.merge_session(session, user)?;
            assert_eq!(tx.user_attributes(user)?, fields(json!({"b": 2, "c": 3})));
            tx.erase_user(user)?;
            tx.for_each_user_attributes(|user, _| panic!("{user:?} has attributes"))
        };
        store.transaction(work).unwrap();
    }
}

#[test]
fn forgetting_takes_the_selected_events_with_their_ids_clicks_and_slates() {
    let log = "user,item,type,time\nu,a,impression,1700000000\nu,a,view,1700000010\nu,b,purchase,1700000020\n\
               bot,a,impression,1700000030\nbot,b,view,1700000040\n";
    let named = |name: &str| Some(name.to_owned());
    for mut store in stores() {
        import(&mut store, log);
        let user = store.find_user("u").unwrap().unwrap();
        let steps = store.history(user).unwrap();
        let keys =
            [("view", steps[0]), ("purchase", steps[1])].map(|(id, step)| EventKey { id, user, step: Some(step) });
        store.transaction(|tx| tx.add_keys(&keys)).unwrap();
        let sizes = |selection| {
            let found = store.select(&selection).unwrap();
            [found.events.len(), found.slates.len(), found.clicks.len()]
        };
        assert_eq!(sizes(Selection { user: named("bot"), ..Selection::default() }), [1, 1, 0]);
        assert_eq!(sizes(Selection { user: named("nobody"), ..Selection::default() }), [0, 0, 0]);
        assert_eq!(sizes(Selection { item: named("b"), ..Selection::default() }), [2, 0, 0]);
        assert_eq!(sizes(Selection { kind: named("impression"), ..Selection::default() }), [0, 2, 0]);
        assert_eq!(sizes(Selection { since: Some(1_700_000_010_000), ..Selection::default() }), [3, 1, 1]);

        let views = Selection { kind: named("View"), until: Some(1_700_000_040_000), ..Selection::default() };
        assert_eq!(store.transaction(|tx| tx.forget(&views)).unwrap().clicks.len(), 1);
        assert_eq!((history(&store, "u"), history(&store, "bot")), ("b".into(), "b".into()));
        assert_eq!(Vec::from_iter(store.known_keys(&["view", "purchase"]).unwrap()), ["purchase"]);
        assert_eq!(store.slates_of(user, 9).unwrap()[0].1.slots[0].outcome, Outcome::Skipped);
        assert_eq!(store.erasure_count().unwrap(), 1);
        store.check().unwrap();
    }
}
