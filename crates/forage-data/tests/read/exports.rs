//! Files in the shapes that shops and other tools export. The rows in `tests/exports` are made up.

use std::collections::BTreeSet;
use std::path::PathBuf;

use forage_data::{Content, ReadOptions, Role, VOCABULARY, is_hidden};
use serde_json::{Value, json};

use crate::{Read, events, read, read_input, refusal};

pub fn fixture(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "tests/exports", name].iter().collect()
}

fn export(name: &str, content: Content) -> Read {
    read_input(fixture(name).into(), content, &ReadOptions::default()).unwrap()
}

/// Events, likes, people (users, and sessions without one), items of events, and impressions.
pub fn totals(Read { entries, reading }: &Read) -> [usize; 5] {
    let events = || entries.iter().filter(|entry| entry.get("item").is_some());
    let is_like = |event: &&Value| {
        event["liked"] == "yes"
            || event["liked"] == "rated" && event["value"].as_f64() >= reading.min_rating.map(f64::from)
    };
    let people: BTreeSet<_> = events().map(|event| event["user"].as_str().ok_or(event["session"].as_str())).collect();
    let items: BTreeSet<_> = events().map(|event| event["item"].as_str()).collect();
    let shown = entries.iter().filter_map(|entry| entry["shown"].as_array()).map(Vec::len).sum();
    [events().count(), events().filter(is_like).count(), people.len(), items.len(), shown]
}

const LOGS: [(&str, [usize; 5]); 28] = [
    ("bare-checkins.tsv", [5, 5, 3, 3, 0]),
    ("bare-word-row.csv", [7, 7, 4, 3, 0]),
    ("column-app-id.csv", [5, 5, 4, 3, 0]),
    ("column-line-number.csv", [5, 5, 3, 4, 0]),
    ("guest-zero.csv", [8, 6, 6, 4, 0]),
    ("ids-savetxt.txt", [5, 4, 3, 3, 0]),
    ("lists-mind.tsv", [11, 11, 4, 8, 11]),
    ("nested-ga4.jsonl", [6, 6, 3, 3, 0]),
    ("nested-otto.jsonl", [9, 9, 5, 3, 0]),
    ("nested-segment.jsonl", [7, 5, 3, 3, 0]),
    ("orders-parts.parquet", [5, 4, 3, 3, 0]),
    ("orders.feather", [5, 4, 3, 3, 0]),
    ("orders.xlsx", [5, 4, 3, 3, 0]),
    ("orders.zip", [5, 4, 3, 3, 0]),
    ("shopify-orders.csv", [7, 5, 3, 4, 0]),
    ("sign-ga4-list.csv", [2, 2, 2, 2, 3]),
    ("sign-metarank.jsonl", [5, 4, 3, 3, 3]),
    ("sign-segment.csv", [6, 3, 3, 3, 0]),
    ("sign-words.csv", [7, 1, 3, 5, 1]),
    ("time-go.csv", [5, 5, 3, 3, 0]),
    ("time-goodreads.jsonl", [5, 4, 3, 3, 0]),
    ("title-reviews.jsonl", [5, 4, 3, 3, 0]),
    ("unrated-goodreads.csv", [6, 5, 3, 4, 0]),
    ("unrated-zero.csv", [8, 7, 4, 4, 0]),
    ("weights-otto.csv", [5, 5, 2, 3, 0]),
    ("wrapped.json", [5, 5, 3, 3, 0]),
    ("y1970-hours.csv", [6, 6, 3, 3, 0]),
    ("y1970-stray.csv", [5, 5, 3, 3, 0]),
];

#[test]
fn logs_are_read_with_no_options_and_again_by_the_mapping_that_they_print() {
    for (name, expected) in LOGS {
        let found = export(name, Content::Events);
        assert_eq!(totals(&found), expected, "{name}");
        let options = ReadOptions { mappings: found.reading.mapping.parse().unwrap(), ..Default::default() };
        let again = read_input(fixture(name).into(), Content::Events, &options).unwrap();
        assert_eq!(again.entries, found.entries, "{name}");
    }
}

#[test]
fn times_are_found_and_counts_are_not_times() {
    let earliest = |name| {
        let times = export(name, Content::Events).all("time");
        times.as_array().unwrap().iter().filter_map(Value::as_i64).min().and_then(forage_data::format_time)
    };
    assert_eq!(earliest("time-goodreads.jsonl").unwrap(), "2017-10-10T16:40:11.000Z");
    assert_eq!(earliest("time-go.csv").unwrap(), "2024-03-01T10:00:00.000Z");
    assert_eq!(earliest("time-name-hm.csv").unwrap(), "2018-09-20T00:00:00.000Z");
    assert_eq!(earliest("y1970-stray.csv").unwrap(), "2021-01-29T07:01:00.000Z");
    assert_eq!(earliest("y1970-hours.csv"), None);
}

#[test]
fn a_doubt_names_the_option_that_settles_it() {
    let doubtful = [
        ("bare-mind.tsv", "--column user=2", vec![(Role::User, "2")], [5, 5, 4, 4, 11]),
        ("bare-sequences.txt", "--column item=2..", vec![(Role::User, "1"), (Role::Item, "2..")], [19, 19, 5, 8, 0]),
        ("spaces-events.csv", "--column item=NAME", vec![(Role::Item, "Ordered Product Handle")], [5, 5, 3, 3, 0]),
    ];
    for (name, remedy, columns, expected) in doubtful {
        let message = refusal(std::fs::read(fixture(name)).unwrap());
        assert!(message.contains(remedy), "{message}");
        let columns = columns.into_iter().map(|(role, name)| (role, name.to_owned())).collect();
        let found = read_input(fixture(name).into(), Content::Events, &ReadOptions { columns, ..Default::default() });
        assert_eq!(totals(&found.unwrap()), expected, "{name}");
    }
}

#[test]
fn what_would_store_nonsense_is_refused_with_the_cause() {
    let files = [
        ("2:0.7:0.5 | red small\n1:0.1:0.25 | blue large\n", "Vowpal Wabbit"),
        ("0 5 0 3\n4 0 0 1\n0 0 2 0\n5 0 0 4\n", "matrix"),
        ("1709287200,u1,tea\n1709287260,u1,mug\n1709287320,u2,tea\n", "could be the time"),
        ("{\n\"orders\": [{\"user\": 1, \"item\": 2},\n]}", "line 3"),
        ("[[1,\"a\",5],[1,\"b\",4]]", "JSON"),
        ("version https://git-lfs.github.com/spec/v1\noid sha256:4d\nsize 12\n", "Git LFS"),
        ("user,item,time\n1,a,273\n1,b,12\n2,a,1450\n2,c,33\n", "1970"),
        ("user,item,result\n1,a,delivered\n1,b,Returned to seller\n2,a,delivered\n", "--column status=NAME"),
        ("app_id,user,page\nweb,a,tea\nios,a,mug\nweb,b,mug\nweb,c,pot\n", "a few words"),
        ("Sales Order,Item,Customer,Material\n1,10,a,x\n1,20,a,y\n2,10,b,y\n", "lines of orders"),
        ("item_id,order_id,user,product_id\n95,3,c,x\n91,1,a,y\n94,3,c,z\n92,1,a,x\n", "\"item_id\" or \"product_id\""),
    ];
    for (file, cause) in files {
        assert!(refusal(file).contains(cause), "{file}{}", refusal(file));
    }
}

#[test]
fn a_refund_is_no_like_however_the_file_marks_it() {
    let files = [
        "user,item,Metric\na,x,Viewed Product\na,y,Refunded Order\nb,x,Ordered Product\n",
        "user,item,post_status\na,x,wc-completed\na,y,wc-refunded\nb,x,partially_refunded\n",
        "user,item,returned\na,x,0\na,y,1\nb,x,0\n",
        "user,item,cancelled_at\na,x,\na,y,2024-03-01\nb,x,\n",
        "user,item,Line Total\na,x,$12.50\na,y,-$12.50\nb,x,$3.00\n",
        "user,sku,qty_ordered,qty_refunded\na,x,1,0\na,y,2.0000,2.0000\nb,x,32,3\n",
        "user,item,feedback\na,x,up\na,y,down\nb,x,up\n",
    ];
    for file in files {
        assert_eq!(events(file).all("liked"), json!(["yes", "no", "yes"]), "{file}");
    }
}

#[test]
fn the_item_is_the_column_that_gives_a_sound_log() {
    let files = [
        "order_id,user,Item No,sku\n1,a,2,x\n2,b,1,y\n1,a,1,y\n3,c,1,x\n",
        "item_id,order_id,user,sku\n101,1,a,x\n102,1,a,y\n103,2,b,y\n104,3,c,x\n",
        "user,item_ids\na,\"{x,y}\"\nb,{y}\nc,{x}\n",
        "user,item\na,x|y|y\nb,x|x\n",
        "user,item\na,=\"x\"\na,=\"y\"\nb,=\"y\"\nc,=\"x\"\n",
        "user,lines\na,\"[{\"\"sku\"\": \"\"x\"\"}, {\"\"sku\"\": \"\"y\"\"}]\"\nb,\"[{'sku': 'y'}, {'sku': 'x'}]\"\n",
    ];
    for file in files {
        assert_eq!(events(file).all("item").as_array().unwrap()[..4], ["x", "y", "y", "x"], "{file}");
    }
    assert_eq!(events("user,item\n1,tea|S\n1,mug|S|red\n").all("item"), json!(["tea|S", "mug|S|red"]));
    assert_eq!(events("user,item\n1,101.000000\n1,101.000\n").all("item"), json!(["101", "101.000"]));
}

#[test]
fn an_orders_further_lines_take_its_customer_and_status() {
    for order in ["1", ""] {
        let found = events(format!(
            "Order ID,Email,Date,Status,SKU\n1,a,2024-03-01,refunded,x\n{order},,,,y\n2,,2024-03-02,paid,x\n"
        ));
        assert_eq!((found.all("user"), found.all("liked")), (json!(["a", "a", null]), json!(["no", "no", "yes"])));
    }
}

#[test]
fn catalogues_keep_their_titles_lists_and_dates() {
    let field = |name, key| export(name, Content::Items).all(key);
    let dates = json!(["2023-01-05", "2024-02-14", "2022-11-30", "2024-03-02", "2021-07-21"]);
    assert_eq!(field("item-dates-slash.csv", "released"), dates);
    assert_eq!(field("item-dates-words.csv", "released"), dates);
    assert_eq!(field("backslash-quotes.csv", "title")[2], "Tales of \"Home\"; and Away");
    assert_eq!(field("lists-recbole.item", "class")[3], json!(["Comedy", "Drama"]));
    assert_eq!(field("nested-genres.csv", "genres")[0], json!(["Animation", "Comedy"]));
    assert_eq!(field("spaces-items.csv", "title")[4], "Tin lid");
    assert_eq!(field("shopify-products.csv", "item"), json!(["TEA-S", "TEA-L", "MUG", "POT"]));
    assert_eq!(field("shopify-products.csv", "title"), json!(["Green tea", "Green tea", "Blue mug", "Iron pot"]));
    assert_eq!(field("sign-metarank.jsonl", "title"), json!(["Tea", "Mug", "Pot"]));
}

#[test]
fn items_that_are_off_sale_are_hidden_or_pointed_out() {
    let hidden =
        |found: Read| -> Vec<bool> { found.entries.iter().map(|item| is_hidden(item.as_object().unwrap())).collect() };
    for name in ["hidden-capital.csv", "hidden-gorse.jsonl"] {
        assert_eq!(hidden(export(name, Content::Items)), [false, true, false, true, false]);
    }
    let shops = [
        "ID,Name,Published,Is featured?,Visibility in catalog\n1,Tea,1,0,visible\n2,Mug,'-1,0,visible\n",
        "sku,store_view_code,attribute_set_code,name,product_online\na,,D,Tea,1\na,de,D,Tee,\nb,,D,Mug,2\n",
        r#"{"products": [{"id": 1, "title": "Tea", "handle": "t", "status": "active", "variants": [{"sku": "a"}]},
                         {"id": 2, "title": "Mug", "handle": "m", "status": "draft", "variants": [{"sku": "b"}]}]}"#,
    ];
    for file in shops {
        assert_eq!(hidden(read(Content::Items, file, &ReadOptions::default()).unwrap()), [false, true], "{file}");
    }

    let (file, remedy) = ("id,active\na,true\nb,false\n", "hide = { \"active\" = \"false\" }");
    assert!(read(Content::Items, file, &ReadOptions::default()).unwrap().reading.warnings[0].contains(remedy));
    let options = ReadOptions { mappings: format!("[items]\n{remedy}").parse().unwrap(), ..Default::default() };
    assert_eq!(hidden(read(Content::Items, file, &options).unwrap()), [false, true]);
}

#[test]
fn a_review_gives_no_title_and_its_ids_are_checked_against_the_catalogue() {
    let catalogue = export("title-catalogue.jsonl", Content::Items).reading.catalogue;
    let reviews = |item: &str| {
        let columns = vec![(Role::Item, item.to_owned())];
        let options = ReadOptions { columns, catalogue: catalogue.clone(), ..Default::default() };
        read_input(fixture("title-reviews.jsonl").into(), Content::Events, &options).unwrap()
    };
    assert_eq!(reviews("parent_asin").all("title"), json!([null, null, null, null, null]));
    assert!(reviews("parent_asin").reading.warnings.is_empty());
    assert!(reviews("asin").reading.warnings[0].contains("catalogue"));
}

#[test]
fn a_mapping_reads_what_no_rule_would() {
    let mapping = "[events]\nuser = ['kunde', 'mail']\nitem = 'posten[].nr'\ntype = 'art'\n\
                   only = { shop = 'de' }\ntypes = { Storno = 'undo', Kauf = 'purchase' }";
    let file = r#"{"kunde": 1, "art": "Kauf", "shop": "de", "posten": [{"nr": "x"}, {"nr": "y"}]}
                  {"mail": "b", "art": "Storno", "shop": "de", "posten": [{"nr": "x"}]}
                  {"kunde": 3, "art": "Kauf", "shop": "fr", "posten": [{"nr": "z"}]}"#;
    let options = ReadOptions { mappings: mapping.parse().unwrap(), ..Default::default() };
    let found = read(Content::Events, file, &options).unwrap();
    assert_eq!((found.all("user"), found.all("liked")), (json!(["1", "1", "b"]), json!(["yes", "yes", "no"])));
    assert!(found.reading.warnings.is_empty());
    assert!("[events]\nusr = 'a'".parse::<forage_data::Mappings>().unwrap_err().to_string().contains("usr"));
}

#[test]
fn a_row_without_an_item_is_a_fault_unless_the_export_has_such_rows() {
    let personalize = events("USER_ID,ITEM_ID,TIMESTAMP\na,x,1709287200\na,y,1709287260\nb,,1709287320\n").reading;
    let analytics = events("event_name,user_pseudo_id,user_id,item_id\nview_item,1,,x\npage_view,1,,\n").reading;
    assert_eq!([personalize.skipped, personalize.ignored, analytics.skipped, analytics.ignored], [1, 0, 0, 1]);
}

#[test]
fn an_unknown_type_is_reported_with_how_it_was_taken() {
    let warnings = events("user,item,type\na,x,view\na,y,Storno\n").reading.warnings;
    assert!(warnings[0].contains("\"storno\" taken as view") && warnings[0].contains("--type"), "{warnings:?}");
}

#[test]
fn the_manual_prints_the_whole_vocabulary() {
    let manual = include_str!("../../../../docs/reference/files.md");
    for group in VOCABULARY.iter().chain(forage_data::HINTS) {
        let names = group.names.split_whitespace().collect::<Vec<_>>().join(", ");
        let is_row = |line: &str| {
            line.starts_with(&format!("| `{}` |", group.meaning)) && line.ends_with(&format!("| {names} |"))
        };
        assert!(manual.lines().any(is_row), "{}: {names}", group.meaning);
    }
}
