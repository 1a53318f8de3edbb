//! The store through its public interface.

mod import;

use forage_data::{Event, Friendship, Item, ItemId, Outcome, Slate, Slot, UserId};
use forage_store::{Error, Store};

fn click(user: &str, item: &str, time: Option<i64>) -> Event {
    Event { user: Some(user.into()), item: item.into(), time, ..Event::default() }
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
    let times = [("b", Some(20)), ("c", Some(20)), ("d", None), ("a", Some(10)), ("e", Some(30))];
    let events: Vec<_> =
        times.iter().flat_map(|&(item, time)| [click("u", item, time), click("v", "z", time)]).collect();
    Store::open(&dir).unwrap().append(&events).unwrap();

    let mut store = Store::open_existing(&dir).unwrap();
    assert_eq!((history(&store, "u").as_str(), store.event_count().unwrap()), ("abcde", 10));
    store.intern_user("silent").unwrap();
    assert_eq!(store.sequences().unwrap(), (0..3).map(|user| store.history(UserId(user)).unwrap()).collect());
}

#[test]
fn an_event_id_counts_once() {
    let mut store = Store::in_memory().unwrap();
    let event = Event { id: Some("e1".into()), ..click("u", "a", None) };
    let stored = store.append(&[event.clone(), event]).unwrap();
    assert!(matches!(stored[..], [Some(_), None]));
    assert_eq!(store.event_count().unwrap(), 1);
}

#[test]
fn a_session_is_not_the_user_of_the_same_name() {
    let mut store = Store::in_memory().unwrap();
    store.append(&[Event { session: Some("7".into()), item: "a".into(), ..Event::default() }]).unwrap();
    assert_eq!(history(&store, "7"), "a");
    store.append(&[click("7", "b", None)]).unwrap();
    assert_eq!(history(&store, "7"), "b");
    assert_eq!(store.find_session("7").unwrap(), Some(UserId(0)));
}

#[test]
fn a_failed_batch_is_undone_without_its_outer_transaction() {
    let mut store = Store::in_memory().unwrap();
    let outcome = store.transaction(|store| {
        let refused = store.append(&[click("v", "b", None), click("v", "", None)]);
        assert!(matches!(refused, Err(Error::IdLength { bytes: 0, .. })));
        store.append(&[click("u", "a", None)])
    });
    outcome.unwrap();
    assert_eq!(store.users().unwrap(), [(UserId(0), "u".to_owned())]);
    assert_eq!((store.event_count().unwrap(), store.item_count().unwrap()), (1, 1));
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
    store.put_items(std::slice::from_ref(&item)).unwrap();
    let mut copy = store.copy_in_memory().unwrap();
    copy.set_setting("key", b"value").unwrap();
    assert_eq!(copy.items_from(ItemId(0)).unwrap(), [item]);
    assert_eq!((copy.setting("key").unwrap(), store.setting("key").unwrap()), (Some(b"value".to_vec()), None));
}

#[test]
fn friends_come_by_weight_without_loops_or_duplicates() {
    let mut store = Store::in_memory().unwrap();
    let edges = [("a", 0.1), ("b", 0.5), ("u", 9.0), ("a", 0.9), ("c", 0.2)];
    let edges =
        edges.map(|(friend, weight)| Friendship { user: "u".into(), friend: friend.into(), weight: Some(weight) });
    store.put_friends(&edges).unwrap();
    assert_eq!(store.friends_of(UserId(0), 2).unwrap(), [(UserId(1), Some(0.9)), (UserId(2), Some(0.5))]);
    store.remove_friend(UserId(0), UserId(1)).unwrap();
    assert_eq!(store.friends_of(UserId(0), usize::MAX).unwrap().len(), 2);
    assert_eq!(store.friends_of(UserId(1), 9).unwrap(), []);
}

#[test]
fn slates_come_back_as_they_were_written() {
    let mut store = Store::in_memory().unwrap();
    let slate = |token, outcome| {
        let slot =
            Slot { item: ItemId(3), position: 2, outcome, propensity: Some(0.5), signals: [1.0, 2.0, 3.0, 4.0, 5.0] };
        Slate { token: Some(token), user: Some(UserId(1)), time: 9, placement: "home".into(), slots: vec![slot; 2] }
    };
    let ids = [10, 11, 12].map(|token| store.add_slate(&slate(token, Outcome::Pending)).unwrap());
    store.update_slate(ids[1], &slate(11, Outcome::Clicked)).unwrap();

    let newest = [(ids[1], slate(11, Outcome::Clicked)), (ids[2], slate(12, Outcome::Pending))];
    assert_eq!(store.slates_of(UserId(1), 2).unwrap(), newest);
    assert_eq!(store.newest_slates(2).unwrap(), newest);
    assert_eq!(store.slates_after(Some(ids[0]), 9).unwrap(), newest);
    assert_eq!(store.find_slate(11).unwrap().as_ref(), Some(&newest[0]));
}
