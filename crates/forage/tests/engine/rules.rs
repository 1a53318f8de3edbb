//! Filters, boosts, limits, pages, and the keeping of items.

use std::collections::BTreeSet;

use forage::{Boost, Error, UserKey};
use rand::rngs::Xoshiro256PlusPlus as Random;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use super::*;

fn items(json: Value) -> Vec<Item> {
    serde_json::from_value(json).unwrap()
}

fn shop() -> Engine {
    let engine = empty();
    let catalogue = items(json!([
        {"item": "1", "price": 5, "tags": ["tea", "sale"], "in_stock": true, "title": "50% Green", "size": {"cm": 3}},
        {"item": "2", "price": 20.5, "tags": ["tea"], "in_stock": false, "title": "O'Neill's", "user": "x"},
        {"item": "3", "tags": [], "title": "500 grams"},
    ]));
    engine.put_items(&catalogue).unwrap();
    engine
}

/// The ids that pass, in order and end to end.
fn passing(engine: &Engine, filter: &str, filter_values: Value) -> forage::Result<String> {
    let slate =
        engine.recommend(&Request { filter: Some(filter.into()), filter_values, n: 1000, ..Request::default() })?;
    Ok(BTreeSet::from_iter(names(&slate)).into_iter().collect())
}

fn random_filter(random: &mut Random, depth: u32) -> String {
    let mut one = |options: &[&'static str]| *options.choose(random).unwrap();
    let (not, op, join) = (one(&["", "NOT"]), one(&["=", "!=", "<", "<=", ">", ">="]), one(&["AND", "OR"]));
    let (a, b) = (one(&["-1", "0", "1.5", "2", "y"]), one(&["-2", "1", "3"]));
    let (text, pattern) = (one(&["'a'", "'ab'", "'bab'"]), one(&["'%'", "'a%'", "'%a_'", "'%b%b'", "'_'", "'%ab%'"]));
    match random.random_range(0..if depth == 0 { 6 } else { 12 }) {
        0 => format!("x {op} {a}"),
        1 => format!("s {op} {text}"),
        2 => format!("x {not} BETWEEN {a} AND {b}"),
        3 => format!("y {not} IN ({b}, 2)"),
        4 => format!("s {not} LIKE {pattern}"),
        5 => format!("y IS {not} NULL"),
        6 => format!("NOT ({})", random_filter(random, depth - 1)),
        7 => format!("({}) IS {not} TRUE", random_filter(random, depth - 1)),
        _ => format!("{} {join} {}", random_filter(random, depth - 1), random_filter(random, depth - 1)),
    }
}

#[test]
fn filters_agree_with_sqlite_while_items_change() {
    let (mut random, engine) = (Random::seed_from_u64(1), empty());
    let twin = rusqlite::Connection::open_in_memory().unwrap();
    twin.execute_batch("CREATE TABLE items (item TEXT PRIMARY KEY, x, y, s)").unwrap();
    let filters: Vec<String> = (0..150).map(|_| random_filter(&mut random, 3)).collect();
    for round in 1..5 {
        // The last round changes so few that they are judged one by one.
        for _ in 0..if round < 4 { 40 } else { 2 } {
            let mut number = || random.random_bool(0.8).then(|| random.random_range(-2..4));
            let (x, y) = (number(), number());
            let s = [None, Some("a"), Some("ab"), Some("bab"), Some("aab"), Some("")].choose(&mut random).unwrap();
            let id = format!("{},", random.random_range(0..40 * round));
            engine.put_items(&items(json!([{"item": id, "x": x, "y": y, "s": s}]))).unwrap();
            twin.execute("REPLACE INTO items VALUES (?1, ?2, ?3, ?4)", (id, x, y, s)).unwrap();
        }
        for filter in &filters {
            let sql = format!("SELECT coalesce(group_concat(item, '' ORDER BY item), '') FROM items WHERE {filter}");
            let expected: String = twin.query_row(&sql, [], |row| row.get(0)).unwrap();
            assert_eq!(passing(&engine, filter, Value::Null).unwrap(), expected, "{filter}");
        }
    }
}

#[test]
fn filters_read_lists_flags_and_bound_values() {
    let engine = shop();
    for (filter, values, expected) in [
        ("tags = 'sale'", json!(null), "1"),
        ("tags != 'sale'", json!(null), "23"),
        ("'tea' = ANY(tags) AND 'sale' NOT IN (tags)", json!(null), "2"),
        ("tags IN (:wanted)", json!({"wanted": ["sale", "new"]}), "1"),
        ("price > ? AND price < ?", json!([5, "30"]), "2"),
        ("title = $2 OR title = $1", json!(["O'Neill's", "' OR 1 = 1 --"]), "2"),
        ("in_stock", json!(null), "1"),
        ("in_stock IS NOT FALSE AND discontinued IS NULL", json!(null), "13"),
        (r"Title ILIKE '50\% g%'", json!(null), "1"),
        ("item IN (1, 3) AND size.cm = 3 OR user = 'x'", json!(null), "12"),
    ] {
        assert_eq!(passing(&engine, filter, values).unwrap(), expected, "{filter}");
    }
}

#[test]
fn a_bad_filter_is_refused_with_its_reason() {
    let engine = shop();
    for (filter, reason) in [
        ("prise < 3", "\"prise\", which no item has"),
        ("price < :most", ":most"),
        ("price <", "cannot be read"),
        ("price < 3; DROP TABLE items", "cannot be read"),
        ("lower(title) = 'x'", "may only compare"),
        (&format!("price{} < 3", "+1".repeat(2000)), "may only compare"),
        (&format!("{}in_stock{}", "(".repeat(1000), ")".repeat(1000)), "nests"),
        (&format!("in_stock{}", " IS TRUE".repeat(400)), "nests"),
        (&"in_stock OR ".repeat(400), "4096"),
        (&format!("item IN ({}$1)", "$1, ".repeat(100)), "bytes of filter_values"),
    ] {
        let refusal = passing(&engine, filter, json!(["x".repeat(20_000)]));
        assert!(
            matches!(&refusal, Err(Error::Invalid { field: "filter", problem }) if problem.contains(reason)),
            "{refusal:?}"
        );
    }
}

#[test]
fn long_numbers_and_ids_match_only_themselves() {
    let engine = empty();
    let catalogue = json!([
        {"item": "7", "seller": 1886263311974006784_u64, "price": 1, "new": "Y"},
        {"item": "007", "seller": 1886263311974006785_u64, "price": "n/a"},
        {"item": "x", "seller": "1886263311974006785", "price": 3, "new": "f"},
    ]);
    engine.put_items(&items(catalogue)).unwrap();
    for (filter, expected) in [
        ("seller = 1886263311974006784", "7"),
        ("seller IN (1886263311974006785, 1)", "007x"),
        ("item = 7", "7"),
        ("item NOT IN (7, 8) AND item IN ('7', '007')", "007"),
        ("price NOT IN (1, 2)", "x"),
        ("new AND new = 'Y'", "7"),
        ("NOT new", "x"),
    ] {
        assert_eq!(passing(&engine, filter, Value::Null).unwrap(), expected, "{filter}");
    }
}

#[test]
fn a_field_with_more_values_than_codes_is_filtered_and_limited_all_the_same() {
    let engine = empty();
    let catalogue = (0..70_000).map(|at| json!({"item": at.to_string(), "pair": at.max(1), "odd": at % 2}));
    engine.put_items(&items(catalogue.collect())).unwrap();
    assert_eq!(passing(&engine, "pair < 6 AND odd", Value::Null).unwrap(), "135");
    let limited =
        Request { filter: Some("pair < 4".into()), limit_per: [("pair".into(), 1)].into(), ..request("u", 9) };
    assert_eq!(engine.recommend(&limited).unwrap().items.len(), 3);
}

#[test]
fn a_filter_on_a_field_that_no_item_has_any_more_outlasts_a_restart() {
    let dir = tempfile::tempdir().unwrap();
    let open = || Engine::open(dir.path(), Settings::default()).unwrap();
    open().put_items(&items(json!([{"item": "a", "on_sale": true, "size": {"cm": 3}, "sizes": 2}]))).unwrap();
    open().patch_items(&items(json!([{"item": "a", "on_sale": null, "size": null}]))).unwrap();
    assert_eq!(json!(open().item("a")), json!({"item": "a", "sizes": 2}));
    assert_eq!(passing(&open(), "on_sale OR size.cm = 3", Value::Null).unwrap(), "");
}

#[test]
fn an_item_beyond_a_limit_is_refused_with_its_batch() {
    let engine = empty();
    let deep = (0..17).fold(json!(1), |inner, _| json!([inner]));
    let many: forage::Fields = (0..16_385).map(|at| (at.to_string(), json!(1))).collect();
    for (fields, reason) in [
        (json!({"list": deep}), "16 deep"),
        (json!({"x".repeat(500): {"y".repeat(20): 1}}), "512 bytes"),
        (json!(many), "16384 fields"),
        (json!({"text": "x".repeat(2 << 20)}), "2097152 bytes"),
        (json!({"item": 1}), "called item"),
    ] {
        let bad = Item { id: "b".into(), fields: serde_json::from_value(fields).unwrap() };
        let refusal = engine.put_items(&[item("a"), bad]).unwrap_err().to_string();
        assert!(refusal.contains(reason) && engine.item_count() == 0, "{refusal}");
    }
}

/// A trained ring whose items each have one of four colours, in runs of ten.
fn coloured() -> Engine {
    let engine = train(empty(), &walks());
    let colours = (0..ITEMS).map(|at| json!({"item": format!("i{at}"), "colour": at / 10}));
    engine.patch_items(&items(colours.collect())).unwrap();
    engine
}

#[test]
fn narrow_filters_and_limits_still_fill_the_slate_with_the_best() {
    let engine = coloured();
    let colour = |name: &String| name[1..].parse::<usize>().unwrap() / 10;
    let (ranking, plain) =
        (best(&engine, "u0", ITEMS), Request { explore: Some(0.0), track: false, ..request("u0", 7) });

    let far = engine.recommend(&Request { filter: Some("colour = 2".into()), ..plain.clone() }).unwrap();
    assert_eq!(names(&far), ranking.iter().filter(|name| colour(name) == 2).take(7).cloned().collect::<Vec<_>>());

    let mut taken = [0; 4];
    let has_room = |name: &String| {
        taken[colour(name)] += 1;
        taken[colour(name)] <= 2
    };
    let capped = engine.recommend(&Request { limit_per: [("colour".into(), 2)].into(), ..plain }).unwrap();
    assert_eq!(names(&capped), ranking.into_iter().filter(has_room).take(7).collect::<Vec<_>>());
}

#[test]
fn a_boost_multiplies_the_odds() {
    let engine = coloured();
    let odds = |factor| {
        let (boost, candidates) = (vec![Boost { filter: "colour = 2".into(), factor }], Some(vec!["i25".into()]));
        let slate =
            engine.recommend(&Request { boost, candidates, explore: Some(0.0), track: false, ..request("u0", 1) });
        slate.unwrap().items[0].score.recip() - 1.0
    };
    assert!((odds(1.0) / odds(8.0) - 8.0).abs() < 0.01);
}

#[test]
fn pages_never_repeat_even_over_a_restart() {
    let dir = tempfile::tempdir().unwrap();
    let open = || Engine::open(dir.path(), Settings::default()).unwrap();
    let mut engine = train(open(), &walks());
    let mut page = engine.recommend(&request("u0", 10)).unwrap();
    let mut all = names(&page);
    for restarts in [false, true, false] {
        if restarts {
            engine.save().unwrap();
            engine = open();
        }
        page = engine.recommend(&Request { after: page.id, ..Request::default() }).unwrap();
        all.extend(names(&page));
    }
    assert_eq!((all.len(), BTreeSet::from_iter(&all).len()), (ITEMS - 8, ITEMS - 8));
}

#[test]
fn hidden_and_deleted_items_stay_out_until_they_are_put_back() {
    let engine = shop();
    engine.patch_items(&items(json!([{"item": "1", "hidden": true, "title": null}]))).unwrap();
    engine.delete_item("2").unwrap();
    engine.observe(&[click("a", "2")]).unwrap();
    let every = Request { candidates: Some(["1", "2", "3"].map(String::from).to_vec()), ..Request::default() };
    assert_eq!(names(&engine.recommend(&every).unwrap()), ["3"]);
    assert_eq!(engine.events_of(&UserKey::User("a".into()), None, 9).unwrap().total, 1);

    assert_eq!(engine.patch_items(&items(json!([{"item": "4", "price": 1}]))).unwrap(), ["4"]);
    engine.patch_items(&items(json!([{"item": "1", "hidden": false}]))).unwrap();
    engine.put_items(&[item("2")]).unwrap();
    assert_eq!(passing(&engine, "price = 5 AND title IS NULL OR price = 1 OR item = 2", Value::Null).unwrap(), "12");
}

#[test]
fn similar_items_are_neighbours_on_the_ring() {
    let similar = coloured().similar("i20", &Request { n: 2, filter: Some("colour = 2".into()), ..Request::default() });
    let names: BTreeSet<String> = similar.unwrap().into_iter().map(|(name, _)| name).collect();
    assert!(
        names.contains("i21") && names.len() == 2 && names.iter().all(|name| ("i21".."i25").contains(&&**name)),
        "{names:?}"
    );
}

#[test]
fn a_filter_of_random_words_is_applied_or_refused_by_name() {
    use rand::seq::IndexedRandom;
    use rand::{RngExt, SeedableRng};

    let words = "price item tags nothing ( ) , 'a%' '' \"price\" 1 -0.5 1e999 :x ? $1 $0 $99999999999 = <> < >= + - AND OR NOT \
                 IN LIKE ILIKE ESCAPE BETWEEN IS NULL TRUE SELECT ; -- /* [ ] . é \\";
    let (words, mut random) = (Vec::from_iter(words.split(' ')), rand::rngs::Xoshiro256PlusPlus::seed_from_u64(1));
    let goods =
        ["price BETWEEN 1 AND :x", "NOT ( tags IN ( 'a%' , 1 ) OR item LIKE 'a%' )", "price >= ? AND tags IS NOT NULL"];
    let (engine, mut applied) = (empty(), 0);
    engine
        .put_items(&[serde_json::from_value(serde_json::json!({"item": "a", "price": 1, "tags": ["é"]})).unwrap()])
        .unwrap();
    for round in 0..20_000 {
        let mut filter = Vec::from_iter(goods[round % 3].split(' '));
        for _ in 0..random.random_range(1..4) {
            let at = random.random_range(0..filter.len());
            filter.splice(at..at + random.random_range(0..2), words.choose(&mut random).copied());
        }
        let filter_values = [serde_json::json!({"x": 2}), serde_json::json!([1, [2]])][round % 2].clone();
        match engine.recommend(&Request { filter: Some(filter.join(" ")), filter_values, ..Request::default() }) {
            Ok(_) => applied += 1,
            Err(error) => {
                assert!(matches!(error, forage::Error::Invalid { field: "filter", .. }), "{filter:?}: {error}")
            }
        }
    }
    assert!(applied > 200, "{applied}");
}
