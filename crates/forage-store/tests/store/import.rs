use std::fmt::Write;

use forage_data::{ItemId, Outcome, ReadOptions, UserId};
use forage_store::{Error, ImportReport, Sources, Store};
use proptest::collection::vec;
use serde_json::json;

use crate::{history, stores};

fn import_all(store: &mut Store, texts: [&[&str]; 3], options: &ReadOptions) -> Result<ImportReport, Error> {
    let dir = tempfile::tempdir().unwrap();
    let save = |text: &&str| {
        let path = tempfile::NamedTempFile::new_in(&dir).unwrap().keep().unwrap().1;
        std::fs::write(&path, text).unwrap();
        path.into()
    };
    let [events, items, friends] = texts.map(|texts| texts.iter().map(save).collect());
    store.import(&Sources { events, items, friends }, options, |_, _| std::ops::ControlFlow::Continue(()))
}

fn import(store: &mut Store, events: &str) -> ImportReport {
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
            rows.fold("user,item,time\nx,x,9\n".to_owned(), |text, (user, item, time)| format!("{text}{user},{item},{time}\n"))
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
fn a_backup_is_not_restored_under_the_remains_of_a_store() {
    let dir = tempfile::tempdir().unwrap();
    let (backup, remains) = (dir.path().join("backup"), dir.path().join("forage.db-wal"));
    Store::in_memory().unwrap().back_up(&[], &backup).unwrap();
    std::fs::write(&remains, "").unwrap();
    Store::restore(&backup, dir.path()).unwrap_err();
    std::fs::remove_file(remains).unwrap();
    Store::restore(&backup, dir.path()).unwrap();
}
