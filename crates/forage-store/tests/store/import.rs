use std::fmt::Write;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use forage_data::{ItemId, Outcome, ReadOptions, UserId};
use forage_store::{Error, ImportReport, Sources, Store};
use proptest::collection::vec;
use serde_json::json;

use crate::{append, history, lasting_stores, stores};

pub fn import_all(store: &mut Store, texts: [&[&str]; 3], options: &ReadOptions) -> Result<ImportReport, Error> {
    let dir = tempfile::tempdir().unwrap();
    let save = |text: &&str| {
        let path = tempfile::NamedTempFile::new_in(&dir).unwrap().keep().unwrap().1;
        std::fs::write(&path, text).unwrap();
        path.into()
    };
    let [events, items, friends] = texts.map(|texts| texts.iter().map(save).collect());
    store.import(&Sources { events, items, friends, ..Sources::default() }, options, |_, _| ControlFlow::Continue(()))
}

pub fn import(store: &mut Store, events: &str) -> ImportReport {
    import_all(store, [&[events], &[], &[]], &ReadOptions::default()).unwrap()
}

/// A log without times, from words that are each a user's letter and an item's.
fn untimed(words: &str) -> String {
    words.split(' ').fold("user,item\n".to_owned(), |log, word| format!("{log}{},{}\n", &word[..1], &word[1..]))
}

proptest::proptest! {
    #![proptest_config(proptest::test_runner::Config::with_cases(40))]

    #[test]
    fn overlapping_exports_add_up_to_the_log(log in vec((0..3u8, 0..3u8, 1..9), 20..60), from in 2..5, to in 5..8) {
        let export = |times: std::ops::Range<i32>| {
            let rows = log.iter().filter(|(.., time)| times.contains(time));
            rows.fold("user,item,time\nx,x,1700000009\n".to_owned(), |text, (user, item, time)| format!("{text}{user},{item},170000000{time}\n"))
        };
        let mut store = Store::in_memory().unwrap();
        for times in [from..9, 0..to, 0..9] {
            import(&mut store, &export(times));
        }
        let mut sorted = log.clone();
        sorted.sort_by_key(|&(.., time)| time);
        let user = log[0].0;
        let expected: String = sorted.iter().filter(|row| row.0 == user).map(|row| row.1.to_string()).collect();
        assert_eq!(history(&store, &user.to_string()), expected);
        assert_eq!(store.event_count().unwrap(), log.len() + 1);
    }
}

#[test]
fn without_times_a_repeated_or_longer_export_adds_only_what_is_new() {
    for mut store in stores() {
        assert_eq!(import(&mut store, &untimed("Ua Va Ua Ub")).events, 4);
        assert_eq!(import(&mut store, &untimed("Ua Va Ua Ub")).already_present, 4);
        assert_eq!(import(&mut store, &untimed("Va Ub Ua Ua")).events, 0);
        assert_eq!(import(&mut store, &untimed("Ua Va Ua Ub Ua Wc")).events, 2);
        assert_eq!(history(&store, "U"), "aaba");
    }
}

#[test]
fn without_times_another_days_repeats_are_kept() {
    for mut store in stores() {
        import(&mut store, &untimed("Um Vm Wb Ub"));
        assert_eq!(import(&mut store, &untimed("Vm Um Ue Wm")).events, 4);
        assert_eq!((history(&store, "U"), history(&store, "V")), ("mbme".into(), "mm".into()));
    }
}

#[test]
fn without_times_an_export_that_starts_before_the_last_ended_overlaps_it() {
    for mut store in stores() {
        import(&mut store, &untimed("Wa Xa Ua Va Ub Vc Ud"));
        assert_eq!(import(&mut store, &untimed("Ub Vc Ud Wb Xa Ue")).events, 3);
        assert_eq!((history(&store, "U"), history(&store, "X")), ("abde".into(), "aa".into()));
    }
}

#[test]
fn a_chosen_threshold_rejudges_stored_ratings_and_outlasts_the_import() {
    let ratings = "user,item,rating\nu,a,3\nu,b,5\nu,c,1\n";
    for mut store in stores() {
        import(&mut store, ratings);
        assert_eq!(history(&store, "u"), "!ab!c");
        let lenient = ReadOptions { min_rating: Some(3.0), ..Default::default() };
        let report = import_all(&mut store, [&[ratings], &[], &[]], &lenient).unwrap();
        assert_eq!((report.events, report.files[0].counts.updated), (0, 1));
        import(&mut store, "user,item,rating\nu,d,3\n");
        assert_eq!(history(&store, "u"), "ab!cd");
    }
}

#[test]
fn a_log_larger_than_the_buffers_keeps_every_history_in_order() {
    let mut log = "user,item,time\n".to_owned();
    (0..30_000).for_each(|row| writeln!(log, "{},{row},{}", row % 3, 1_700_000_000 - row).unwrap());
    for mut store in stores() {
        import(&mut store, &log);
        let items: Vec<_> = store.sequences().unwrap().get(1).iter().map(|step| step.item.0).collect();
        assert!(items.into_iter().eq((0..10_000).rev().map(|index| 3 * index + 1)));
        assert_eq!(import(&mut store, &log).already_present, 30_000);
    }
}

#[test]
fn one_refused_file_undoes_the_others() {
    for mut store in stores() {
        for bad in ["user,item,time\nu,a,1\nu,a,x\nu,a,y\n", "user,nothing\nu,1\n", ""] {
            import_all(&mut store, [&["user,item\nu,a\n", bad], &["id,title\na,Tea\n"], &[]], &Default::default())
                .unwrap_err();
        }
        let only_header = import_all(&mut store, [&["user,item\n"], &[], &[]], &Default::default());
        assert!(matches!(only_header, Err(Error::NothingToImport { .. })));
        assert_eq!((store.event_count().unwrap(), store.user_count().unwrap(), store.item_count().unwrap()), (0, 0, 0));
    }
}

#[test]
fn impressions_become_slates_once_and_a_click_answers_the_last() {
    let log = "user,item,type,time\nu,a,impression,10\nu,a,impression,20\nu,b,impression,20\nu,b,impression,20\n\
               u,a,click,25\nu,c,skip,30\nu,b,click,90000\n";
    for mut store in stores() {
        assert_eq!([0, 1].map(|_| import(&mut store, log).slates), [5, 0]);
        assert_eq!(history(&store, "u"), "ab");
        let outcomes: Vec<_> =
            store.newest_slates(9).unwrap().iter().map(|(_, slate)| slate.slots[0].outcome).collect();
        assert_eq!(
            outcomes,
            [Outcome::Skipped, Outcome::Clicked, Outcome::Skipped, Outcome::Skipped, Outcome::Skipped]
        );
    }
}

#[test]
fn catalogues_merge_and_a_logs_descriptions_fill_their_gaps() {
    let log = "user,item,description,quantity\nu,a,tea?,1\nu,b,damaged,-1\nu,b,Mug,1\nu,c,,1\n";
    let catalogues = ["id,title,price\na,Tea,2\n", "id,price,colour\na,,green\n"];
    for mut store in stores() {
        let report = import_all(&mut store, [&[log], &catalogues, &[]], &Default::default()).unwrap();
        let expected =
            json!([{"item": "a", "title": "Tea", "colour": "green"}, {"item": "b", "title": "Mug"}, {"item": "c"}]);
        assert_eq!(json!(store.items_from(ItemId(0)).unwrap()), expected);
        assert_eq!(report.undescribed_items, 1);
        assert_eq!(Vec::from_iter(store.former_fields().unwrap()), ["price"]);
    }
}

#[test]
fn a_list_of_friends_is_stored_once() {
    for mut store in stores() {
        let files: [&[&str]; 3] = [&[], &[], &["user,friend\nu,a\nu,a\nu,u\nu,b\n"]];
        assert_eq!([0, 1].map(|_| import_all(&mut store, files, &Default::default()).unwrap().friends), [2, 0]);
        assert_eq!(store.friends_of(UserId(0), 9).unwrap(), [(UserId(1), None), (UserId(2), None)]);
    }
}

#[test]
fn a_variants_blank_cells_clear_nothing() {
    for mut store in stores() {
        let report = import_all(&mut store, [&[], &["id,title,size\na,Tee,S\na,,M\n"], &[]], &Default::default());
        assert_eq!(report.unwrap().items, 1);
        assert_eq!(json!(store.items_from(ItemId(0)).unwrap()), json!([{"item": "a", "title": "Tee", "size": "M"}]));
    }
}

#[test]
fn a_catalogue_that_replaces_hides_what_it_lacks_until_that_comes_back() {
    let dir = tempfile::tempdir().unwrap();
    for mut store in stores() {
        let mut load = |ids: &str, replace_items| {
            let (path, rows) = (dir.path().join("items.csv"), ids.chars().map(|id| format!("{id},Tea\n")));
            std::fs::write(&path, format!("id,title\n{}", rows.collect::<String>())).unwrap();
            let sources = Sources { items: vec![path.into()], replace_items, ..Sources::default() };
            let report = store.import(&sources, &Default::default(), |_, _| ControlFlow::Continue(())).unwrap();
            let shown =
                store.items_from(ItemId(0)).unwrap().into_iter().filter(|item| !forage_data::is_hidden(&item.fields));
            (report.missing_items, shown.map(|item| item.id).collect::<String>())
        };
        let steps = [load("abc", false), load("a", false), load("a", true), load("ac", false)];
        assert_eq!(steps, [(0, "abc".into()), (2, "abc".into()), (2, "a".into()), (0, "ac".into())]);
    }
}

#[test]
fn others_write_while_a_file_is_read_and_a_user_deleted_meanwhile_stays_deleted() {
    let dir = tempfile::tempdir().unwrap();
    let log = dir.path().join("log.csv");
    std::fs::write(&log, "user,item,time\nu,a,1700000000\nv,a,1700000000\n").unwrap();
    for mut store in lasting_stores(&dir) {
        let mut other = store.location().unwrap().open().unwrap();
        let report = store.import(&Sources::new(&[&log], &[], &[]), &Default::default(), |_, _| {
            other.transaction(|tx| tx.erase_stranger(forage_store::Owner::User("u"))).unwrap();
            ControlFlow::Continue(())
        });
        assert_eq!(report.unwrap().files[0].counts.erased, 1);
        assert_eq!(store.identities().unwrap(), [("v".to_owned(), false)]);
    }
}

/// The second day's file has no times and repeats the first day's items, so only the bookmark tells what is stored.
#[test]
fn an_import_gives_way_to_live_writes_and_is_finished_by_running_it_again() {
    const USERS: usize = 150_000;
    let day = |items: &str| {
        let rows = (0..USERS).flat_map(|user| items.chars().map(move |item| format!("{user},{item}\n")));
        format!("user,item\n{}", rows.collect::<String>())
    };
    let dir = tempfile::tempdir().unwrap();
    let mut store = Store::open(&dir).unwrap();
    let schema = || -> String {
        let sql = "SELECT group_concat(sql) FROM (SELECT sql FROM sqlite_schema ORDER BY name)";
        rusqlite::Connection::open(dir.path().join("forage.db")).unwrap().query_row(sql, [], |row| row.get(0)).unwrap()
    };
    let whole = schema();
    import(&mut store, &day("ab"));
    assert_eq!(schema(), whole, "a first import makes again the index that it drops");
    let (second_day, is_done) = (day("ac"), AtomicBool::new(false));
    let outcome = std::thread::scope(|scope| {
        scope.spawn(|| {
            let mut live = Store::open(&dir).unwrap();
            let mut written = 2 * USERS;
            while !is_done.load(Relaxed) && live.event_count().unwrap() == written {
                append(&mut live, &[("live", "a", 1)]).unwrap();
                written += 1;
                std::thread::sleep(std::time::Duration::from_millis(5));
            }
            // A part has been committed. This makes the import's next write fail, as a full disk would.
            let db = rusqlite::Connection::open(dir.path().join("forage.db")).unwrap();
            let sql =
                "CREATE TRIGGER fault BEFORE UPDATE OF imported_files ON totals BEGIN SELECT raise(FAIL, ''); END;
                       CREATE TRIGGER full BEFORE INSERT ON event_runs BEGIN SELECT raise(FAIL, ''); END";
            let queue = std::fs::File::open(dir.path().join("forage.db-queue")).unwrap();
            queue.lock_shared().unwrap();
            db.busy_timeout(std::time::Duration::ZERO).unwrap();
            while db.execute_batch("BEGIN IMMEDIATE").is_err() {
                std::thread::sleep(std::time::Duration::from_millis(1));
            }
            db.execute_batch(&format!("{sql}; COMMIT")).unwrap();
        });
        let outcome = import_all(&mut store, [&[&second_day], &[], &[]], &Default::default());
        is_done.store(true, Relaxed);
        outcome
    });
    assert!(matches!(outcome, Err(Error::PartlyImported(_))), "{outcome:?}");
    store.check().unwrap();

    let db = rusqlite::Connection::open(dir.path().join("forage.db")).unwrap();
    db.execute_batch("DROP TRIGGER fault; DROP TRIGGER full").unwrap();
    let report = import(&mut store, &second_day);
    assert!(report.already_present > 0 && report.events + report.already_present == 2 * USERS as u64);
    assert!(store.sequences().unwrap().iter().take(USERS).all(|history| history.len() == 4));
}
