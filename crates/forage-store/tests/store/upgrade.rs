//! The schema's migrations, from what the first release wrote.

use super::*;

fn assert_whole(store: &Store) {
    store.check().unwrap();
    let counts = (store.event_count().unwrap(), store.item_count().unwrap(), store.last_slate().unwrap().0);
    assert_eq!(
        (counts, store.model_numbers().unwrap(), store.erasure_count().unwrap()),
        ((282, 24, 40), vec![1, 2], 1)
    );
    assert_eq!(history(store, "zoë"), "i2i3");
    assert_eq!(store.friends_of(store.find_user("new").unwrap().unwrap(), 9).unwrap().len(), 2);
}

#[test]
fn a_directory_and_a_backup_are_upgraded_whole() {
    let (dir, backup) = (fixture("shop"), fixture("shop.bak"));
    let path = |name| dir.path().join(name);
    // A backup taken before upgrading leaves the directory as it was.
    let before = std::fs::read(path("shop/forage.db")).unwrap();
    Location::Dir(path("shop")).open_for_backup().unwrap().back_up(&[1, 2], &path("new.bak")).unwrap();
    assert!(std::fs::read(path("shop/forage.db")).unwrap() == before);

    Store::restore(&path("new.bak"), &path("from new")).unwrap();
    Store::restore(&backup.path().join("shop.bak"), &path("from old")).unwrap();
    let stores = ["shop", "from new", "from old"].map(|name| Store::open_existing(path(name)).unwrap());
    stores.iter().for_each(assert_whole);
    assert!(stores.iter().all(|store| contents(store) == contents(&stores[0])));
}

#[test]
fn a_directory_is_not_upgraded_under_an_older_process_nor_by_halves() {
    let dir = fixture("shop");
    let shop = dir.path().join("shop");
    let connect = || rusqlite::Connection::open(shop.join("forage.db")).unwrap();
    let older = connect();
    // This makes the migration's last statement fail.
    older.execute_batch("CREATE TABLE user_attributes (x)").unwrap();
    assert!(matches!(Store::open(&shop), Err(Error::InUse(_))));
    drop(older);
    assert!(matches!(Store::open(&shop), Err(Error::Database(_))));
    connect().execute_batch("DROP TABLE user_attributes").unwrap();
    assert_whole(&Store::open(&shop).unwrap());
}

#[test]
fn postgres_is_upgraded_whole_under_a_publication_and_older_replicas_stop_writing() {
    let Some(server) = &*POSTGRES else { return };
    let (url, dump) = (server.database(), fixture("postgres.sql"));
    server.sql(&url, &std::fs::read_to_string(dump.path().join("postgres.sql")).unwrap()).unwrap();
    server.sql(&url, "CREATE PUBLICATION everything FOR ALL TABLES").unwrap();
    let mut store = Location::Database(url.parse().unwrap()).open_existing().unwrap();
    assert_whole(&store);
    append(&mut store, &[("u", "a", 1)]).unwrap();

    let keyless = "SELECT string_agg(relname, ' ') FROM pg_class WHERE relnamespace = 'forage'::regnamespace
                   AND relkind = 'r' AND oid NOT IN (SELECT indrelid FROM pg_index WHERE indisprimary)";
    assert_eq!(server.sql(&url, keyless).unwrap(), "");
    let first_release = "SET search_path = forage; SELECT id, change FROM changes WHERE id > 0 ORDER BY id LIMIT 9";
    assert!(server.sql(&url, first_release).unwrap_err().contains("upgrade this replica"));
    assert!(server.sql(&url, "SELECT erasures FROM forage.totals").is_err(), "its readiness check must fail");

    let position = store.feed_end().unwrap();
    server.sql(&url, "UPDATE forage.version SET number = 99").unwrap();
    assert!(matches!(append(&mut store, &[("u", "a", 1)]), Err(Error::Newer { found: 99, .. })));
    assert!(matches!(store.feed_after(position, 9), Err(Error::Newer { found: 99, .. })));
}
