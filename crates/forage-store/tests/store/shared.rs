//! What only PostgreSQL does.

use super::*;
use crate::postgres::Postgres;

#[test]
fn a_store_is_copied_whole_in_both_directions() {
    let Some(mut shared) = stores().into_iter().nth(1) else { return };
    let dir = tempfile::tempdir().unwrap();
    let mut store = Store::open(&dir).unwrap();
    let users: Vec<String> = (0..700).map(|user| format!("é\0{user}")).collect();
    append(&mut store, &users.iter().map(|user| (&**user, "a", 5)).collect::<Vec<_>>()).unwrap();
    store
        .transaction(|tx| {
            tx.put_item(&Item { id: "b".into(), fields: [("title".to_owned(), "Tea".into())].into_iter().collect() })
        })
        .unwrap();
    store
        .transaction(|tx| tx.put_friends(&[Friendship { user: "u".into(), friend: "v".into(), weight: Some(0.5) }]))
        .unwrap();
    store.transaction(|tx| tx.add_slates([&slate(1, Outcome::Clicked)])).unwrap();
    let model = vec![7; 5 << 20];
    let number = store.transaction(|store| store.keep_model(store.stage_model(&model)?)).unwrap();

    store.copy_into(&mut shared, &[number]).unwrap();
    assert!(matches!(store.copy_into(&mut shared, &[]), Err(Error::Occupied(_))));
    assert!(shared.model(number).unwrap().0 == model);
    for copy in [shared.copy_in_memory().unwrap(), shared] {
        assert_eq!(copy.sequences().unwrap(), store.sequences().unwrap());
        assert_eq!(copy.items_from(ItemId(0)).unwrap(), store.items_from(ItemId(0)).unwrap());
        assert_eq!(copy.find_user(&users[699]).unwrap(), Some(UserId(699)));
        assert_eq!(copy.friends_of(UserId(700), 9).unwrap(), [(UserId(701), Some(0.5))]);
        assert_eq!(copy.newest_slates(9).unwrap(), store.newest_slates(9).unwrap());
    }
}

/// With a sequence, a reader would sometimes see a later number before an earlier one, and never go back for it.
#[test]
fn a_reader_of_the_feed_misses_nothing_while_many_write() {
    let Some(store) = stores().into_iter().nth(1) else { return };
    let (location, mut read) = (store.location().unwrap(), Vec::new());
    std::thread::scope(|scope| {
        let write = |writer: u8| {
            let mut store = location.open().unwrap();
            for count in 0..50 {
                let _ = store.transaction(|store| {
                    store.announce(0, &[writer])?;
                    std::thread::sleep(std::time::Duration::from_micros(200 * u64::from(writer)));
                    if count % 10 == 9 { Err(Error::Busy) } else { Ok(()) }
                });
            }
        };
        let writers: Vec<_> = (0..4).map(|writer| scope.spawn(move || write(writer))).collect();
        let mut is_done = false;
        while !std::mem::replace(&mut is_done, writers.iter().all(|writer| writer.is_finished())) {
            read.extend(store.changes_after(read.last().map_or(0, |(last, _)| *last), 999).unwrap());
        }
    });
    assert!(read.iter().map(|(number, _)| *number).eq(1..=180));
}

#[test]
fn one_connection_leads_until_it_is_lost_and_all_come_back_after_a_restart() {
    let Some(mut server) = Postgres::start() else { return };
    let location = Location::Database(server.database().parse().unwrap());
    let [mut first, second] = [(); 2].map(|()| location.open().unwrap());
    assert_eq!([&first, &second, &first].map(|store| store.leads().unwrap()), [true, false, true]);
    append(&mut first, &[("u", "a", 1)]).unwrap();
    let cut_short = first.transaction(|store| {
        add_clicks(store, &[("u", "b", 2)])?;
        server.restart();
        add_clicks(store, &[("u", "c", 3)])
    });
    assert!(matches!(cut_short, Err(Error::Unreachable(_))), "{cut_short:?}");
    assert_eq!([&second, &first].map(|store| store.leads().unwrap()), [true, false]);
    append(&mut first, &[("u", "d", 4)]).unwrap();
    assert_eq!(history(&second, "u"), "ad");
}

#[test]
fn tls_needs_a_trusted_certificate_of_the_right_name() {
    let Some(server) = &*POSTGRES else { return };
    let (url, trusting) = (server.database(), format!("sslrootcert={}", server.dir.join("ca.crt").display()));
    let open = |url: String| Location::Database(url.parse().unwrap()).open().map_err(|error| error.to_string());
    assert!(open(format!("{url}?sslmode=verify-full&{trusting}")).unwrap().is_empty().unwrap());
    assert!(open(format!("{url}?sslmode=require")).unwrap_err().contains("certificate"));
    assert!(
        open(format!("{}?{trusting}", url.replace("localhost", "127.0.0.1")))
            .unwrap_err()
            .contains("not valid for name")
    );
}
