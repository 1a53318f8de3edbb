//! Writing to a directory beside its server.

use std::sync::Barrier;
use std::time::Duration;

use forage::{Clock, Store, now};
use forage_data::{HOUR, Outcome};

use super::*;

#[test]
fn a_guests_slates_do_not_take_the_ids_of_the_servers() {
    let (dir, clock) = (tempfile::tempdir().unwrap(), Clock::simulated(0));
    let server = Engine::open(&dir, Settings { clock: clock.clone(), ..Settings::default() }).unwrap();
    server.put_items(&[item("tea")]).unwrap();
    let guest = Engine::for_observing(Store::open(&dir).unwrap()).unwrap();
    guest.observe(&[event("bob", "tea", "impression")]).unwrap();
    let theirs = Store::open(&dir).unwrap().newest_slates(1).unwrap()[0].1.token.unwrap();

    // An id begins with its millisecond.
    clock.set(theirs >> 20);
    let ours = server.recommend(&request("ann", 1)).unwrap().id.unwrap().0;
    assert!(ours >> 20 == theirs >> 20 && ours != theirs, "{ours} {theirs}");
}

#[test]
fn a_click_that_is_stored_while_its_slate_closes_stays_a_click() {
    let dir = tempfile::tempdir().unwrap();
    let server = Engine::open(&dir, Settings::default()).unwrap();
    server.put_items(&[item("tea")]).unwrap();
    let id = server.recommend(&request("ann", 1)).unwrap().id.unwrap();
    server.settle(now()).unwrap();

    let (mut guest, is_writing) = (Store::open(&dir).unwrap(), Barrier::new(2));
    let (number, mut slate) = guest.find_slate(id.0).unwrap().unwrap();
    slate.slots[0].outcome = Outcome::Clicked;
    std::thread::scope(|scope| {
        scope.spawn(|| {
            is_writing.wait();
            server.settle(now() + HOUR).unwrap();
        });
        let stored = guest.transaction(|tx| {
            is_writing.wait();
            std::thread::sleep(Duration::from_millis(200));
            tx.update_slate(number, &slate)
        });
        stored.unwrap();
    });
    assert_eq!(server.logged_slate(id).unwrap().unwrap().items[0].outcome, Outcome::Clicked);
}
