//! Junk in the types of events.

use forage_store::{MOST_KINDS, OVERFLOW_KIND};

use super::*;

/// Stores an event of this type, and returns the type that it is stored under.
fn send(tx: &Transaction, user: &str, kind: &str) -> Result<usize, Error> {
    let step = Step { kind: tx.intern_kind(kind)?, ..Step::click(tx.intern_item("a")?) };
    tx.append(&[Stored { user: tx.intern_user(user)?, step, value: None, amount: None }]).map(|()| step.kind.index())
}

fn stored_as(store: &mut Store, kind: &str) -> String {
    let index = store.transaction(|tx| send(tx, "ann", kind)).unwrap();
    store.kinds().unwrap().swap_remove(index)
}

#[test]
fn junk_keeps_out_no_known_type_and_gives_its_places_back() {
    let mut store = Store::in_memory().unwrap();
    store
        .transaction(|tx| (0..MOST_KINDS + 9).try_for_each(|id| send(tx, "bug", &format!("page:{id}")).map(drop)))
        .unwrap();
    assert_eq!(["purchase", "tried_on"].map(|kind| stored_as(&mut store, kind)), ["purchase", OVERFLOW_KIND]);
    store.transaction(|tx| tx.erase_user(UserId(0))).unwrap();
    assert_eq!(stored_as(&mut store, "tried_on"), "tried_on");
    assert!(!store.kinds().unwrap().contains(&"page:99".to_owned()));
}

#[test]
fn an_upgrade_makes_room_in_a_store_that_junk_has_filled() {
    let dir = fixture("shop");
    let db = rusqlite::Connection::open(dir.path().join("shop/forage.db")).unwrap();
    let junk = "WITH RECURSIVE n(id) AS (SELECT count(*) FROM kinds UNION ALL SELECT id + 1 FROM n WHERE id < 65535)
                INSERT INTO kinds SELECT id, CASE id WHEN 65535 THEN 'dislike' ELSE 'page:' || id END FROM n";
    db.execute(junk, []).unwrap();
    // A run of format 1 for the user `new`, with an event of every type from 1,000 on.
    let event = |kind: u16| [&[0; 16][..], &f32::NAN.to_le_bytes(), &kind.to_le_bytes(), &[1]].concat();
    let run: Vec<u8> = std::iter::once(1).chain((1000..=u16::MAX).flat_map(event)).collect();
    db.execute("INSERT INTO event_runs SELECT 9999, id, ?1 FROM users WHERE name = 'new'", [run]).unwrap();
    db.execute("UPDATE totals SET events = events + 64536", []).unwrap();
    drop(db);

    let mut store = Store::open(dir.path().join("shop")).unwrap();
    store.check().unwrap();
    let (kinds, steps) = (store.kinds().unwrap(), store.history(store.find_user("new").unwrap().unwrap()).unwrap());
    let kind_of = |at: usize| &*kinds[steps[at].kind.index()];
    assert_eq!([0, 60_000, 64_534, 64_535].map(kind_of), ["page:1000", "page:61000", OVERFLOW_KIND, "dislike"]);
    assert_eq!(stored_as(&mut store, "cart"), "cart");
}
