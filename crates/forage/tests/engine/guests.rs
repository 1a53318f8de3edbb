//! Writing to a directory beside its server.

use forage::{Clock, Store};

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
