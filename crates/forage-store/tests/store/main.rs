//! The store through its public interface, on both databases.

mod backup;
mod erasure;
mod export;
mod files;
mod import;
mod kinds;
mod postgres;
mod shared;
mod upgrade;

use forage_data::{Friendship, Item, ItemId, LoggedCandidate, Outcome, Slate, Slot, Step, UserId};
use forage_store::{Error, ItemRecord, Location, SlateId, Store, Stored, Transaction};
use postgres::POSTGRES;

/// An empty store in SQLite, and one in PostgreSQL.
fn stores() -> Vec<Store> {
    let shared = POSTGRES.iter().map(|server| Location::Database(server.database().parse().unwrap()).open());
    [Store::in_memory()].into_iter().chain(shared).map(Result::unwrap).collect()
}

/// The same with the first in `dir`, so that both can be opened again.
fn lasting_stores(dir: &tempfile::TempDir) -> Vec<Store> {
    [Store::open(dir.path().join("shop")).unwrap()].into_iter().chain(stores().into_iter().skip(1)).collect()
}

/// A copy of a file or folder of the first release's, in a new folder.
fn fixture(name: &str) -> tempfile::TempDir {
    let (dir, fixtures) =
        (tempfile::tempdir().unwrap(), concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/fixtures/format-1"));
    assert!(
        std::process::Command::new("cp")
            .arg("-R")
            .arg(format!("{fixtures}/{name}"))
            .arg(dir.path())
            .status()
            .unwrap()
            .success()
    );
    dir
}

/// All that a store holds of users, items and slates, in a form that can be compared.
fn contents(store: &Store) -> String {
    let users = (0..store.user_count().unwrap() as u32).map(UserId);
    let users = users.map(|user| {
        (store.identity(user), store.events_of(user), store.friends_of(user, 99), store.user_attributes(user))
    });
    format!(
        "{:?}",
        (Vec::from_iter(users), store.items_from(ItemId(0)), store.kinds(), store.slates_after(None, usize::MAX))
    )
}

/// Stores clicks, each of a user on an item at a time.
fn append(store: &mut Store, clicks: &[(&str, &str, i64)]) -> Result<(), Error> {
    store.transaction(|tx| add_clicks(tx, clicks))
}

fn add_clicks(tx: &Transaction, clicks: &[(&str, &str, i64)]) -> Result<(), Error> {
    let click = |&(user, item, time): &(&str, &str, i64)| {
        let step = Step { time, ..Step::click(tx.intern_item(item)?) };
        Ok(Stored { user: tx.intern_user(user)?, step, value: None, amount: None })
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
        let some = Vec::from_iter((0..9000).step_by(3).map(UserId));
        assert_eq!(store.sequences_of(&some).unwrap(), some.iter().map(|&user| store.history(user).unwrap()).collect());
        let odd = store.sequences_where(|user| user.0 % 2 == 1).unwrap();
        assert_eq!((odd.get(6), odd.get(7)), (&[][..], &store.history(UserId(7)).unwrap()[..]));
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

#[test]
fn a_copy_is_independent() {
    let dir = tempfile::tempdir().unwrap();
    let mut store = Store::open(&dir).unwrap();
    let item = Item { id: "a".into(), fields: [("title".to_owned(), "Tea".into())].into_iter().collect() };
    store.transaction(|tx| tx.put_item_record(&ItemRecord::of(&item))).unwrap();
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
fn the_items_shown_to_many_users_are_those_of_each_ones_newest_slates() {
    for mut store in stores() {
        append(&mut store, &[("none", "a", 1), ("few", "a", 1), ("many", "a", 1)]).unwrap();
        let slates = Vec::from_iter((0..12).map(|token| {
            let mut slate =
                Slate { user: Some(UserId(if token % 6 == 0 { 1 } else { 2 })), ..slate(token, Outcome::Pending) };
            slate.slots[0].item = ItemId(token as u32);
            slate
        }));
        store.transaction(|tx| tx.add_slates(&slates)).unwrap();
        let users = [0, 1, 2].map(UserId);
        let mut shown = store.items_shown_to(&users, 3).unwrap();
        for user in users {
            let slates = store.slates_of(user, 3).unwrap();
            let mut plain = Vec::from_iter(slates.iter().flat_map(|(_, slate)| &slate.slots).map(|slot| slot.item));
            let mut fast = shown.remove(&user).unwrap_or_default();
            plain.sort();
            fast.sort();
            assert_eq!((fast.len(), fast), ([0, 4, 6][user.index()], plain));
        }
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
