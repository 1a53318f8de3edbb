//! The store through its public interface, on both databases.

mod import;
mod postgres;
mod shared;

use forage_data::{Friendship, Item, ItemId, LoggedCandidate, Outcome, Slate, Slot, Step, UserId};
use forage_store::{Error, Location, SlateId, Store, Stored, Transaction};
use postgres::POSTGRES;

/// An empty store in SQLite, and one in PostgreSQL.
fn stores() -> Vec<Store> {
    let shared = POSTGRES.iter().map(|server| Location::Database(server.database().parse().unwrap()).open());
    [Store::in_memory()].into_iter().chain(shared).map(Result::unwrap).collect()
}

/// Stores clicks, each of a user on an item at a time.
fn append(store: &mut Store, clicks: &[(&str, &str, i64)]) -> Result<(), Error> {
    store.transaction(|tx| add_clicks(tx, clicks))
}

fn add_clicks(tx: &Transaction, clicks: &[(&str, &str, i64)]) -> Result<(), Error> {
    let click = |&(user, item, time): &(&str, &str, i64)| {
        let step = Step { time, ..Step::click(tx.intern_item(item)?) };
        Ok(Stored { user: tx.intern_user(user)?, step, value: None })
    };
    tx.append(&clicks.iter().map(click).collect::<Result<Vec<_>, Error>>()?)
}

/// A user's items, oldest first, with `!` before those that are not likes.
fn history(store: &Store, user: &str) -> String {
    let items = store.items_from(ItemId(0)).unwrap();
    let steps = store.history(store.find_user(user).unwrap().unwrap()).unwrap();
    steps
        .iter()
        .map(|step| format!("{}{}", if step.is_like() { "" } else { "!" }, items[step.item.index()].id))
        .collect()
}

#[test]
fn late_events_land_in_their_place_and_survive_reopening() {
    let dir = tempfile::tempdir().unwrap();
    let times = [("b", 20), ("c", 20), ("d", 0), ("a", 10), ("e", 30)];
    let events: Vec<_> = times.iter().flat_map(|&(item, time)| [("u", item, time), ("v", "z", time)]).collect();
    append(&mut Store::open(&dir).unwrap(), &events).unwrap();

    let mut store = Store::open_existing(&dir).unwrap();
    assert_eq!((history(&store, "u").as_str(), store.event_count().unwrap()), ("abcde", 10));
    store.transaction(|tx| tx.intern_user("silent")).unwrap();
    assert_eq!(store.sequences().unwrap(), (0..3).map(|user| store.history(UserId(user)).unwrap()).collect());
}

#[test]
fn order_of_arrival_survives_the_folding_of_fresh_events() {
    for mut store in stores() {
        let crowd: Vec<String> = (0..9000).map(|user| user.to_string()).collect();
        for item in ["e", "d", "c", "b", "a"] {
            let clicks: Vec<_> = crowd.iter().map(|user| (&**user, item, 0)).collect();
            append(&mut store, &clicks).unwrap();
        }
        assert_eq!([history(&store, "0"), history(&store, "8999")], ["edcba"; 2]);
        assert_eq!(store.sequences().unwrap(), (0..9000).map(|user| store.history(UserId(user)).unwrap()).collect());
    }
}

#[test]
fn a_session_is_not_the_user_of_the_same_name() {
    for mut store in stores() {
        let session = store.transaction(|tx| tx.intern_session("7")).unwrap();
        assert_eq!((store.find_user("7").unwrap(), store.find_session("7").unwrap()), (None, Some(session)));
        assert_ne!(store.transaction(|tx| tx.intern_user("7")).unwrap(), session);
    }
}

#[test]
fn a_failed_batch_is_undone() {
    for mut store in stores() {
        let refused = append(&mut store, &[("v", "b", 0), ("v", "", 0)]);
        assert!(matches!(refused, Err(Error::IdLength { bytes: 0, .. })));
        append(&mut store, &[("u", "a", 0)]).unwrap();
        assert_eq!(store.identities().unwrap(), [("u".to_owned(), false)]);
        assert_eq!((store.event_count().unwrap(), store.item_count().unwrap()), (1, 1));
    }
}

#[test]
fn a_panic_undoes_its_transaction_and_later_ones_commit() {
    let dir = tempfile::tempdir().unwrap();
    let mut store = Store::open(&dir).unwrap();
    let doomed = || store.transaction(|tx| add_clicks(tx, &[("u", "a", 0)]).inspect(|()| panic!("on purpose")));
    assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(doomed)).is_err());
    append(&mut store, &[("u", "b", 0)]).unwrap();
    assert_eq!(history(&Store::open(&dir).unwrap(), "u"), "b");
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
            tx.add_keys(&[(&format!("{}/1", name(user)), UserId(user))])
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
fn a_missing_newer_or_damaged_store_is_named_as_such() {
    let dir = tempfile::tempdir().unwrap();
    assert!(matches!(Store::open_existing(&dir), Err(Error::Missing(_))));
    assert_eq!(dir.path().read_dir().unwrap().count(), 0);

    drop(Store::open(&dir).unwrap());
    let path = dir.path().join("forage.db");
    rusqlite::Connection::open(&path).unwrap().pragma_update(None, "user_version", 99).unwrap();
    assert!(matches!(Store::open(&dir), Err(Error::Newer { found: 99, .. })));
    std::fs::write(&path, "not a database ".repeat(100)).unwrap();
    assert!(matches!(Store::open(&dir), Err(Error::NotAStore(_))));
}

#[test]
fn a_copy_is_independent() {
    let dir = tempfile::tempdir().unwrap();
    let mut store = Store::open(&dir).unwrap();
    let item = Item { id: "a".into(), fields: [("title".to_owned(), "Tea".into())].into_iter().collect() };
    store.transaction(|tx| tx.put_item(&item)).unwrap();
    let mut copy = store.copy_in_memory().unwrap();
    copy.transaction(|tx| tx.set_setting("key", b"value")).unwrap();
    assert_eq!(copy.items_from(ItemId(0)).unwrap(), [item]);
    assert_eq!((copy.setting("key").unwrap(), store.setting("key").unwrap()), (Some(b"value".to_vec()), None));
}

#[test]
fn friends_come_by_weight_without_loops_or_duplicates() {
    for mut store in stores() {
        let edges = [("a", 0.1), ("b", 0.5), ("u", 9.0), ("a", 0.9), ("c", 0.2)];
        let edges =
            edges.map(|(friend, weight)| Friendship { user: "u".into(), friend: friend.into(), weight: Some(weight) });
        store.transaction(|tx| tx.put_friends(&edges)).unwrap();
        assert_eq!(store.friends_of(UserId(0), 2).unwrap(), [(UserId(1), Some(0.9)), (UserId(2), Some(0.5))]);
        store.transaction(|tx| tx.remove_friend(UserId(0), UserId(1))).unwrap();
        assert_eq!(store.friends_of(UserId(0), usize::MAX).unwrap().len(), 2);
        assert_eq!(store.friends_of(UserId(1), 9).unwrap(), []);
    }
}

fn slate(token: i64, outcome: Outcome) -> Slate {
    let features = [1.0, 2.0, 3.0, 4.0, 5.0];
    let slot = Slot {
        confirmed: true,
        external: false,
        first_visit: true,
        item: ItemId(3),
        position: 2,
        outcome,
        propensity: Some(0.5),
        features,
        position_bias: 0.7,
        explored: true,
    };
    Slate {
        token: Some(token),
        after: Some(4),
        user: Some(UserId(1)),
        time: 9,
        placement: "home".into(),
        arm: "bold".into(),
        cost: 0.1,
        slots: vec![slot; 2],
        candidates: vec![LoggedCandidate { item: ItemId(3), logit: -1.0, user_sd: 0.5, ucb_bonus: 2.0 }],
    }
}

#[test]
fn slates_come_back_as_they_were_written_until_they_are_pruned() {
    for mut store in stores() {
        let first = store
            .transaction(|tx| tx.add_slates(&(0..80).map(|token| slate(token, Outcome::Pending)).collect::<Vec<_>>()))
            .unwrap();
        let (id, clicked) = (|token| SlateId(first.0 + token), slate(78, Outcome::Clicked));
        store.transaction(|tx| tx.update_slates(&[(id(78), &clicked)])).unwrap();

        let newest = [(id(78), clicked), (id(79), slate(79, Outcome::Pending))];
        assert_eq!(store.slates_of(UserId(1), 2).unwrap(), newest);
        assert_eq!(store.newest_slates(2).unwrap(), newest);
        assert_eq!(store.slates_after(Some(id(77)), 9).unwrap(), newest);
        assert_eq!(store.find_slate(78).unwrap().as_ref(), Some(&newest[0]));
        assert_eq!(store.transaction(|tx| tx.prune_slates(id(77), 99, SlateId(0), 99)).unwrap(), 78);
        assert_eq!(store.slates_after(None, 9).unwrap(), newest);
    }
}

#[test]
fn a_merged_session_is_erased_with_its_user_and_frees_its_ids() {
    for mut store in stores() {
        append(&mut store, &[("kept", "a", 1), ("u", "a", 1)]).unwrap();
        let (user, session) = (UserId(1), store.transaction(|tx| tx.intern_session("s")).unwrap());
        store
            .transaction(|tx| tx.append(&[Stored { user: session, step: Step::click(ItemId(0)), value: None }]))
            .unwrap();
        store.transaction(|tx| tx.add_keys(&[("one", session), ("two", UserId(0))])).unwrap();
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
        assert_eq!(Vec::from_iter(store.known_keys(&["one", "two"]).unwrap()), ["two"]);
        assert_eq!(
            (store.identity_count().unwrap(), store.event_count().unwrap(), store.erasure_count().unwrap()),
            (1, 1, 1)
        );
    }
}
