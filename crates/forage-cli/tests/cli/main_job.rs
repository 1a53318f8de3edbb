//! `train`, `recommend` and `evaluate`.

use std::fmt::Write;
use std::path::Path;

use forage_lab::Shop;
use tempfile::TempDir;

use super::{failure, forage, json, stdout};

/// A folder with a made-up shop's `events.csv` and `items.csv`.
fn shop() -> TempDir {
    let (folder, shop) = (tempfile::tempdir().unwrap(), Shop::generate(800, 1));
    let (mut events, mut items) = (String::from("user,item,time\n"), String::from("item,title\n"));
    for event in shop.events {
        writeln!(events, "{},{},{}", event.user.unwrap(), event.item, event.time.unwrap()).unwrap();
    }
    shop.items.iter().for_each(|item| writeln!(items, "{},{}", item.id, item.fields["title"]).unwrap());
    std::fs::write(folder.path().join("events.csv"), events).unwrap();
    std::fs::write(folder.path().join("items.csv"), items).unwrap();
    folder
}

const TRAIN: &str = "train events.csv --items items.csv --epochs 3 --width 16 --dir";

fn model_bytes(dir: &Path) -> Vec<u8> {
    std::fs::read(dir.join("models/1.safetensors")).unwrap()
}

#[test]
fn training_reports_and_repeats_exactly() {
    let shop = shop();
    let run = |arguments: &str| json(forage(shop.path(), arguments));
    let (first, _, again) = (run(&format!("{TRAIN} a")), run(&format!("{TRAIN} b")), run(&format!("{TRAIN} a")));
    assert_eq!((&first["users"], &first["items"], &first["skipped"]), (&800.into(), &320.into(), &0.into()));
    assert_eq!(first["epoch_seconds"].as_array().unwrap().len(), 3);
    assert_eq!(again["total_events"], first["events"]);
    assert!(model_bytes(&shop.path().join("a")) == model_bytes(&shop.path().join("b")));
}

#[test]
fn recommendations_for_anybody() {
    let shop = shop();
    stdout(forage(shop.path(), &format!("{TRAIN} a")));
    let recommend = |options: &str| forage(shop.path(), &format!("recommend --dir a {options}"));
    let count = |options| json(recommend(options)).as_array().unwrap().len();
    assert_eq!([count("--user customer-1"), count("--user nobody -n 3"), count("--all-users -n 2")], [10, 3, 1600]);
    assert_eq!(count("--history classic-tent,unknown -n 99999999999"), 319);
    // More rows than are printed at a time.
    let lines = stdout(recommend("--all-users -n 100 --format csv")).lines().count();
    assert_eq!((count("--all-users -n 100"), lines), (80_000, 80_001));
    assert!(stdout(recommend("--user customer-1 --format csv")).starts_with("user,rank,item,score,"));
    assert_eq!(stdout(recommend("--all-users --explore 1")), stdout(recommend("--all-users --explore 1")));
    for row in json(recommend("--user customer-1 --explore 0")).as_array().unwrap() {
        assert_eq!(row["score"], row["relevance"]);
    }
    assert!(failure(recommend("--history unknown")).contains("unknown"));
    assert!(failure(recommend("--user customer-1 --explore 2")).contains("from 0 to 1"));
}

#[test]
fn scenarios_and_audiences_need_no_server() {
    let shop = shop();
    let run = |arguments: &str| forage(shop.path(), &format!("{arguments} --dir a"));
    stdout(forage(shop.path(), &format!("{TRAIN} a")));
    assert_eq!(json(run(r#"scenario beside {"kind":"similar","n":3}"#))["beside"]["n"], 3);
    let mut beside = run("recommend --scenario beside");
    beside.args(["--anchor", "unknown, classic-tent"]);
    let rows = json(beside);
    assert_eq!(rows.as_array().unwrap().len(), 3);
    assert_eq!(rows, json(run("recommend --scenario beside --anchor unknown,classic-tent")));
    assert!(failure(run(r#"scenario beside {"colour":1}"#)).contains("colour"));
    assert!(failure(run("scenario beside")).contains("--delete"));
    assert_eq!(json(run("scenario beside --delete")), serde_json::json!({}));

    let audience = stdout(run("audience classic-tent -n 5 --format csv"));
    assert!(audience.starts_with("user,score\ncustomer-") && audience.lines().count() == 6, "{audience}");
    assert!(failure(run("audience unknown")).contains("unknown"));
}

#[test]
fn an_email_has_several_rows_with_no_item_twice_and_says_why() {
    let shop = shop();
    let run = |arguments: &str| forage(shop.path(), &format!("{arguments} --dir a"));
    stdout(forage(shop.path(), &format!("{TRAIN} a")));
    stdout(run(r#"scenario picks {"n":3}"#));
    let everybody = json(run("recommend --all-users --rows picks,for_you --explain --explore 0"));
    let user = everybody[13]["user"].as_str().unwrap();
    let page = json(run(&format!("recommend --user {user} --rows picks,for_you --explain --explore 0")));
    let column = |lines: &[serde_json::Value], name: &str| Vec::from_iter(lines.iter().map(|line| line[name].clone()));
    let (page, everybody) = (page.as_array().unwrap(), everybody.as_array().unwrap());
    assert_eq!(column(page, "row"), [&["picks"; 3][..], &["for_you"; 10]].concat());

    let whole = json(run(&format!("recommend --user {user} -n 13 --explore 0")));
    let batch = json(run("recommend --all-users -n 13 --explain --explore 0"));
    for name in ["user", "item", "because"] {
        assert!(page[0][name].is_string());
        for lines in [&everybody[13..26], whole.as_array().unwrap(), &batch.as_array().unwrap()[13..26]] {
            assert_eq!(column(lines, name), column(page, name));
        }
    }
    let header = |arguments| stdout(run(arguments)).lines().next().unwrap().to_owned();
    assert_eq!(
        header("recommend --rows trending,new --explain --format csv"),
        "user,row,rank,item,score,relevance,diversity,uncertainty,friends,because,title"
    );
    assert!(json(run("recommend --all-users"))[0].get("because").is_none());
    assert!(failure(run("recommend --rows trending,pics")).contains(r#""pics" is neither"#));
}

#[test]
fn a_later_training_keeps_the_rule_on_repeats_and_an_export_can_be_evaluated() {
    let shop = shop();
    let repeats = |arguments: &str| json(forage(shop.path(), arguments))["repeats"]["allowed"].clone();
    let rules =
        [&format!("{TRAIN} a"), "train --dir a --epochs 1 --repeats yes", "train --dir a --epochs 1"].map(repeats);
    assert_eq!(rules, [false, true, true]);
    stdout(forage(shop.path(), "export --dir a out"));
    assert_eq!(json(forage(shop.path(), "evaluate out --epochs 1 --split last"))["cases"], 800);
}

#[test]
fn a_damaged_model_is_named_and_training_mends_it() {
    let shop = shop();
    stdout(forage(shop.path(), &format!("{TRAIN} a")));
    let mut bytes = model_bytes(&shop.path().join("a"));
    *bytes.last_mut().unwrap() ^= 1;
    std::fs::write(shop.path().join("a/models/1.safetensors"), bytes).unwrap();
    assert!(failure(forage(shop.path(), "recommend --dir a --user customer-1")).contains("1.safetensors is damaged"));
    stdout(forage(shop.path(), "train --dir a --epochs 1"));
    assert!(stdout(forage(shop.path(), "recommend --dir a --user customer-1")).contains("relevance"));
}

#[test]
fn a_tiny_log_is_served_by_popularity() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("log.csv"), "user,item\na,rare\nb,common\nc,common\n").unwrap();
    let notes = forage(folder.path(), "train log.csv --dir a").assert().success().get_output().stderr.clone();
    assert!(String::from_utf8(notes).unwrap().contains("popularity"));
    assert_eq!(json(forage(folder.path(), "recommend --dir a --user new"))[0]["item"], "common");
    assert!(failure(forage(folder.path(), "evaluate log.csv")).contains("nothing to hold out"));
    assert!(failure(forage(folder.path(), "evaluate log.csv --split time")).contains("times"));
    assert!(failure(forage(folder.path(), "recommend --dir b --user a")).contains('b'));
    assert!(!folder.path().join("b").exists());
}

#[test]
fn the_model_beats_popularity_on_both_splits() {
    let shop = shop();
    for split in ["last", "time"] {
        let result = json(forage(shop.path(), &format!("evaluate events.csv --split {split}")));
        let hr = |at: usize| result["methods"][at]["hr"].as_f64().unwrap();
        assert!(hr(0) > 0.35 && hr(0) > 2.0 * hr(1).max(hr(2)), "{result}");
    }
}

#[test]
fn orders_are_judged_by_the_next_one_and_beside_counting() {
    // Each order has a customer's two staples, and a treat that they never buy again.
    let line = |at: u32| {
        let (user, order) = (at / 15, at / 3 % 5);
        let item = [user * 7 % 50, 50 + user * 11 % 47, 100 + (user * 13 + order * 31) % 200][at as usize % 3];
        format!("u{user},{order},i{item}\n")
    };
    let folder = tempfile::tempdir().unwrap();
    let log = format!("user,order,item\n{}", String::from_iter((0..3000).map(line)));
    std::fs::write(folder.path().join("orders.csv"), log).unwrap();
    let result = json(forage(folder.path(), "evaluate orders.csv -n 2 --epochs 8"));
    assert_eq!((&result["split"], &result["cases"]), (&"visit".into(), &200.into()));
    let methods = result["methods"].as_array().unwrap();
    let precision = |name: &str| methods.iter().find(|at| at["method"] == name).unwrap()["precision"].as_f64().unwrap();
    assert!(precision("counting") == 1.0 && precision("forage") > 0.95 && precision("popularity") < 0.1, "{result}");
}
