//! What only PostgreSQL does.

use forage_store::{Lease, Pool};

use super::*;
use crate::postgres::{Postgres, Relay};

fn at(url: &str) -> Location {
    Location::Database(url.parse().unwrap())
}

#[test]
fn a_store_is_copied_whole_in_both_directions() {
    let Some(mut shared) = stores().into_iter().nth(1) else { return };
    let dir = tempfile::tempdir().unwrap();
    let mut store = Store::open(&dir).unwrap();
    let users: Vec<String> = (0..700).map(|user| format!("é\0{user}")).collect();
    append(&mut store, &users.iter().map(|user| (&**user, "a", 5)).collect::<Vec<_>>()).unwrap();
    store
        .transaction(|tx| {
            tx.put_item_record(&forage_store::ItemRecord { id: "b".into(), json: Some(r#"{"title":"Tea"}"#.into()) })
        })
        .unwrap();
    store
        .transaction(|tx| tx.put_friends(&[Friendship { user: "u".into(), friend: "v".into(), weight: Some(0.5) }]))
        .unwrap();
    store.transaction(|tx| tx.intern_item("c").and(tx.intern_item("d"))).unwrap();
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
    let start = store.feed_end().unwrap();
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
            read.extend(store.feed_after(read.last().map_or(start, |(last, _)| *last), 999).unwrap());
        }
    });
    assert!(read.iter().map(|(place, _)| place.number).eq(1..=180));
}

#[test]
fn pruning_leaves_a_gap_only_for_a_reader_that_lacks_a_pruned_change() {
    for mut store in stores() {
        let places =
            [10, 20, 30].map(|time| store.transaction(|tx| tx.announce(time, b"x").and(tx.feed_end())).unwrap());
        let mut readable = |before| {
            store.transaction(|tx| tx.prune_changes(before)).unwrap();
            let kept = |place| store.feed_after(place, 9).unwrap().iter().filter(|entry| entry.1 == b"x").count();
            (places.map(kept), store.feed_since(0).unwrap().number)
        };
        assert_eq!(readable(15), ([2, 1, 0], 1));
        assert_eq!(readable(25), ([1, 1, 0], 2));
        assert_eq!(readable(35), ([0, 0, 0], 3));
    }
}

#[test]
fn a_restart_undoes_the_open_transaction_and_every_connection_comes_back() {
    let Some(mut server) = Postgres::start() else { return };
    let location = at(&server.database());
    let [mut first, second] = [(); 2].map(|()| location.open().unwrap());
    append(&mut first, &[("u", "a", 1)]).unwrap();
    let cut_short = first.transaction(|tx| {
        add_clicks(tx, &[("u", "b", 2)])?;
        server.restart();
        add_clicks(tx, &[("u", "c", 3)])
    });
    assert!(matches!(cut_short, Err(Error::Unreachable(_))), "{cut_short:?}");
    append(&mut first, &[("u", "d", 4)]).unwrap();
    assert_eq!(history(&second, "u"), "ad");
}

#[test]
fn a_lease_passes_on_when_it_is_dropped_or_not_renewed() {
    let Some(store) = stores().into_iter().nth(1) else { return };
    let [mut first, mut second, mut third] = [(); 3].map(|()| Lease::new(store.location().unwrap()).unwrap());
    assert_eq!([first.renew().unwrap(), second.renew().unwrap()], [true, false]);
    drop(first);
    assert_eq!([second.renew().unwrap(), third.renew().unwrap()], [true, false]);
    // The second hangs, with its connection open.
    std::thread::sleep(forage_store::LEASE_TERM);
    assert_eq!([third.renew().unwrap(), second.renew().unwrap()], [true, false]);
    assert_eq!(store.leader().unwrap(), Some(third.id()));
}

/// The pooler has one connection to the server, which Forage and the shop's own queries take in turn.
#[test]
fn it_works_through_pgbouncer_and_leaves_nothing_in_the_session() {
    let Some((server, pooler)) = POSTGRES.as_ref().and_then(|server| Some((server, server.pgbouncer(1)?))) else {
        return;
    };
    let url = pooler.in_front_of(&server.database());
    server.sql(&url, "CREATE TABLE users AS SELECT 'theirs' AS name").unwrap();
    let session = "SELECT (SELECT md5(string_agg(name || setting, '' ORDER BY name)) FROM pg_settings),
        (SELECT count(*) FROM pg_prepared_statements), pg_my_temp_schema(), (SELECT name FROM users),
        (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid())";
    // The first query of its kind may load a library, which adds settings.
    server.sql(&url, "DO $$ BEGIN END $$").unwrap();
    let before = server.sql(&url, session).unwrap();

    let (mut store, mut lease) = (at(&url).open().unwrap(), Lease::new(&at(&url)).unwrap());
    let files: [&[&str]; 3] = [&["user,item\nu,a\n"], &["id,title\na,Tea\n"], &["user,friend\nu,v\n"]];
    crate::import::import_all(&mut store, files, &Default::default()).unwrap();
    assert!(lease.renew().unwrap());
    assert_eq!(history(&at(&url).open().unwrap().copy_in_memory().unwrap(), "u"), "a");
    assert_eq!(server.sql(&url, session).unwrap(), before);
}

#[test]
fn without_a_pooler_queries_stay_prepared_and_the_connection_has_its_name() {
    let Some(server) = &*POSTGRES else { return };
    let url = server.database();
    let store = at(&url).open().unwrap();
    // Only a session itself can see what it has prepared.
    let spy =
        "DROP TABLE forage.totals; CREATE VIEW forage.totals AS SELECT count(*) AS events FROM pg_prepared_statements
        WHERE statement LIKE '%forage.totals' AND current_setting('application_name') = 'forage'";
    server.sql(&url, spy).unwrap();
    assert_eq!([store.event_count().unwrap(), store.event_count().unwrap()], [1, 1]);
}

#[test]
fn a_silent_database_ends_every_wait_and_is_used_again_when_it_speaks() {
    let Some(server) = &*POSTGRES else { return };
    let relay = Relay::to(server);
    let location = at(&relay.in_front_of(&server.database()));
    let (mut store, readers) = (location.open().unwrap(), Pool::new(location));
    relay.set_silent(true);
    std::thread::scope(|scope| {
        let count = || readers.get().unwrap().event_count();
        (0..20).for_each(|_| _ = scope.spawn(move || assert!(matches!(count(), Err(Error::Unreachable(_))))));
        assert!(matches!(append(&mut store, &[("u", "a", 1)]), Err(Error::Unreachable(_))));
    });
    relay.set_silent(false);
    let is_back = |_| {
        std::thread::sleep(std::time::Duration::from_millis(100));
        append(&mut store, &[("u", "b", 2)]).is_ok()
    };
    assert!((0..100).any(is_back));
    assert_eq!(history(&store, "u"), "b");
}

#[test]
fn a_statement_timeout_is_a_busy_database() {
    let Some(server) = &*POSTGRES else { return };
    let url = server.database();
    let mut holder = at(&url).open().unwrap();
    let mut waiter = at(&format!("{url}?options=-c%20statement_timeout%3D500")).open_reader().unwrap();
    assert!(matches!(holder.transaction(|_| append(&mut waiter, &[("u", "a", 1)])), Err(Error::Busy)));
}

#[test]
fn sslmode_means_what_it_does_to_libpq_for_each_way_of_making_a_certificate() {
    let Some(mut server) = Postgres::start() else { return };
    let (url, dir) = (server.database(), server.dir.clone());
    let opens = |host: &str, mode: &str, authority: &str| {
        let file = if authority.is_empty() { String::new() } else { dir.join(authority).display().to_string() };
        let opened = at(&format!("{}?sslmode={mode}&sslrootcert={file}", url.replace("localhost", host))).open();
        opened.inspect_err(|error| assert!(error.to_string().contains("certificate"), "{error}")).is_ok()
    };
    let request = |name: &str| format!("openssl req -new -nodes -text -out {name}.csr -keyout {name}.key -subj");
    let authority = "-extfile ca.cnf -days 9";
    // The last three are the recipes of PostgreSQL's manual. The stranger has the root's name, but another key.
    let recipes = [
        ("ca.crt", "cp data/server.crt data/server.key .".to_owned()),
        ("server.crt", "openssl req -new -x509 -nodes -text -out server.crt -keyout server.key -subj /CN=localhost".into()),
        ("root.crt", format!(
            "{} /CN=Root && openssl x509 -req -in root.csr {authority} -signkey root.key -out root.crt && {} /CN=localhost &&
             openssl x509 -req -in server.csr -text -CA root.crt -CAkey root.key -CAcreateserial -out server.crt",
            request("root"), request("server"))),
        ("root.crt", format!(
            "{} /CN=Mid && openssl x509 -req -in mid.csr {authority} -CA root.crt -CAkey root.key -out mid.crt &&
             openssl x509 -req -in server.csr -CA mid.crt -CAkey mid.key | cat - mid.crt >server.crt", request("mid"))),
    ];
    server.run("echo basicConstraints=CA:TRUE >ca.cnf && openssl req -x509 -nodes -subj /CN=Root -keyout x.key -out stranger.crt");
    let install = "cp server.crt server.key data && chmod 600 data/server.key";
    for (trusted, recipe) in recipes {
        server.run(&format!("{recipe} && {install}"));
        server.restart();
        assert!(opens("localhost", "verify-full", trusted) && opens("127.0.0.1", "verify-ca", trusted), "{recipe}");
        assert!(!opens("127.0.0.1", "verify-full", trusted) && !opens("127.0.0.1", "", trusted));
        assert!(opens("localhost", "require", "") && !opens("localhost", "verify-full", ""));
        assert!(!opens("localhost", "require", "stranger.crt") && !opens("localhost", "verify-ca", "stranger.crt"));
    }
    // One that has expired, and one that was signed by a certificate that is no authority.
    let expired = "openssl x509 -req -in server.csr -days 0 -CA root.crt -CAkey root.key -out server.crt && sleep 2";
    let forged = "openssl x509 -req -in mid.csr -CA root.crt -CAkey root.key -out mid.crt &&
                  openssl x509 -req -in server.csr -CA mid.crt -CAkey mid.key | cat - mid.crt >server.crt";
    for recipe in [expired, forged] {
        server.run(&format!("{recipe} && {install}"));
        server.restart();
        assert!(!opens("localhost", "verify-ca", "root.crt"), "{recipe}");
    }
}
