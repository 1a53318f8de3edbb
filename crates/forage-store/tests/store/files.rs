//! A directory that is damaged, half gone, or shared with other accounts.

use std::os::unix::fs::PermissionsExt;

use super::*;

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
fn a_directory_that_has_lost_its_database_is_not_taken_for_a_new_one() {
    let dir = fixture("shop");
    let (shop, database) = (dir.path().join("shop"), dir.path().join("shop/forage.db"));
    let mut running = Store::open(&shop).unwrap();
    std::fs::remove_file(&database).unwrap();
    assert!(matches!(append(&mut running, &[("u", "a", 1)]), Err(Error::Replaced(_))));
    drop(running);
    assert!(matches!(Store::open(&shop), Err(Error::DatabaseLost(_))));
    std::fs::write(&database, "").unwrap();
    assert!(matches!(Store::open(&shop), Err(Error::NotAStore(_))));
    assert_eq!(shop.join("models").read_dir().unwrap().count(), 2);
}

#[test]
fn processes_that_start_together_create_or_upgrade_one_store() {
    let dir = fixture("shop");
    for (name, before) in [("new", 0), ("shop", 282)] {
        let path = dir.path().join(name);
        std::thread::scope(|scope| {
            (0..4)
                .for_each(|_| _ = scope.spawn(|| append(&mut Store::open(&path).unwrap(), &[("u", "a", 1)]).unwrap()));
        });
        assert_eq!(Store::open(&path).unwrap().event_count().unwrap(), before + 4);
    }
}

/// SQLite cannot open a database in write-ahead mode without this file, and a full disk has no room to make it.
#[test]
fn the_index_of_the_log_outlasts_the_last_connection() {
    let dir = tempfile::tempdir().unwrap();
    append(&mut Store::open(&dir).unwrap(), &[("u", "a", 1)]).unwrap();
    let size = |name| dir.path().join(name).metadata().unwrap().len();
    assert_eq!((size("forage.db-shm"), size("forage.db-wal")), (32 << 10, 0));
}

#[test]
fn no_other_account_can_read_anything() {
    let dir = tempfile::tempdir().unwrap();
    let path = |name| dir.path().join(name);
    let mut store = Store::open(path("shop")).unwrap();
    crate::import::import(&mut store, "user,item,time\nu,a,1\nu,b,2\nu,a,x\n");
    let model = store.transaction(|tx| tx.keep_model(tx.stage_model(b"weights")?)).unwrap();
    store.export(&path("out"), None).unwrap();
    store.back_up(&[model], &path("backup")).unwrap();
    Store::restore(&path("backup"), &path("back")).unwrap();

    let mut paths = Vec::from(["shop", "out", "backup", "back"].map(path));
    while let Some(path) = paths.pop() {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{path:?}");
        paths.extend(path.read_dir().into_iter().flatten().map(|entry| entry.unwrap().path()));
    }
}
