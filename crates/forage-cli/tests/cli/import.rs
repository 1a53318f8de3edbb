use std::fs;

use tempfile::TempDir;

use crate::{failure, forage, json};

const RATINGS: &str = "userId,movieId,rating,timestamp\n1,a,5,100\n1,b,2,200\n2,a,great,300\n2,b,4,400\n";

fn folder_with(name: &str, text: &str) -> TempDir {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join(name), text).unwrap();
    folder
}

#[test]
fn says_how_a_file_was_read_and_saves_its_bad_rows() {
    let folder = folder_with("ratings.csv", RATINGS);
    let output = forage(folder.path(), "import ratings.csv --dir shop").output().unwrap();
    let notes = String::from_utf8(output.stderr).unwrap();
    for expected in ["user = userId, item = movieId", "ratings of 4 or more", "3 new events", "skipped line 4"] {
        assert!(notes.contains(expected), "{notes}");
    }
    let saved = fs::read_to_string(folder.path().join("shop/skipped-1.txt")).unwrap();
    assert_eq!(saved, "line 4: the rating \"great\" is not a number: 2,a,great,300\n");
}

#[test]
fn standard_input_is_a_file_like_any_other() {
    let folder = folder_with("ratings.csv", RATINGS);
    let mut command = forage(folder.path(), "import - ratings.csv --dir shop");
    command.write_stdin(RATINGS);
    let report = json(command);
    assert_eq!([&report["events"], &report["already_present"], &report["skipped"]], [3, 3, 2]);
}

#[test]
fn a_dry_run_follows_the_options_and_stores_nothing() {
    let folder = folder_with("log.csv", "wer;was;wann;note\n007;a;01.02.2024;3,5\n");
    let options = "--column user=wer --column item=2 --column time=wann --column rating=note --min-rating 3";
    let command = format!("import log.csv --dir shop --dry-run {options}");
    assert!(failure(forage(folder.path(), &command)).contains("--date-order"));

    let report = json(forage(folder.path(), &format!("{command} --date-order day-first")));
    let event = &report["files"][0]["first_entries"][0];
    assert_eq!([&event["user"], &event["item"], &event["liked"]], ["007", "a", "yes"]);
    assert_eq!(event["time"], 1_706_745_600_000i64);
    assert!(!folder.path().join("shop").exists());
}

#[test]
fn a_refused_import_leaves_no_directory_and_spares_an_old_one() {
    let folder = folder_with("ratings.csv", RATINGS);
    assert!(failure(forage(folder.path(), "import ratings.csv absent.csv --dir new/shop")).contains("absent.csv"));
    assert!(!folder.path().join("new").exists());

    json(forage(folder.path(), "import ratings.csv --dir shop"));
    failure(forage(folder.path(), "import absent.csv --dir shop"));
    assert_eq!(json(forage(folder.path(), "import ratings.csv --dir shop"))["already_present"], 3);
}

#[test]
fn a_catalogue_says_which_items_it_lacks_and_can_hide_them_until_they_return() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("all.csv"), "id,title\na,Tea\nb,Milk\n").unwrap();
    std::fs::write(folder.path().join("half.csv"), "id,title\na,Tea\n").unwrap();
    let import = |arguments: &str| {
        let report = json(forage(folder.path(), &format!("import --dir shop --items {arguments}")));
        let offered = json(forage(folder.path(), "recommend --dir shop --user ann"));
        (report["missing_items"].as_u64().unwrap(), offered.as_array().unwrap().len())
    };
    let steps = ["all.csv", "half.csv", "half.csv --replace-items", "all.csv"];
    assert_eq!(steps.map(import), [(0, 2), (1, 2), (1, 1), (0, 2)]);
}
