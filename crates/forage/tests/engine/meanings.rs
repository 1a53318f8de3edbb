//! What live events and items are taken to mean.

use forage::{EventBatch, Fields, Receipt, WarningKind};
use serde_json::{Value, json};

use super::*;

fn send(engine: &Engine, events: Value) -> Receipt {
    let objects: Vec<Fields> = serde_json::from_value(events).unwrap();
    engine.observe_together(&[&EventBatch::from_json(&objects).unwrap()]).unwrap().remove(0)
}

fn with_repeats(engine: Engine) -> Engine {
    engine.set_recipe(Recipe { repeats: Some(true), ..engine.recipe() }).unwrap();
    engine
}

fn offers(engine: &Engine, request: Request, item: &str) -> bool {
    names(&engine.recommend(&request.n(1000).track(false)).unwrap()).iter().any(|name| name == item)
}

#[test]
fn an_id_is_the_same_however_it_is_spelled() {
    let engine = empty();
    engine.put_items(&[item("42.0"), item("7")]).unwrap();
    let events =
        json!([{"user": 5.0, "item": "42"}, {"user": "5", "item": 42.0, "value": "2", "time": "", "session": ""}]);
    assert_eq!(send(&engine, events), Receipt { stored: 2, ..Receipt::default() });
    engine.observe(&[click("5.0", " 42.0")]).unwrap();
    assert_eq!((engine.item_count(), engine.users().unwrap().len()), (2, 1));
    assert_eq!(best(&engine, "5.0", 9), ["7"]);
}

#[test]
fn what_is_odd_is_warned_of_and_costs_the_batch_nothing() {
    let engine = stocked(2);
    let receipt = send(
        &engine,
        json!([
            {"user": "ann", "item": "i0"},
            {"user": "undefined", "item": "i0"},
            {"user": "guest", "item": "i0"},
            {"user": "guest", "session": "s", "item": "i0", "type": "hover"},
            {"user": "ann", "item": "/p/1", "time": "2099-01-01"},
            {"user": "ann", "item": "null"},
            {"user": "ann", "item": "i1", "recommendation": "12"},
            {"user": "ann", "item": "i1", "type": "page_ping"},
        ]),
    );
    let mut warned = Vec::from_iter(receipt.warnings.iter().map(|warning| (warning.kind, warning.count as u64)));
    warned.sort();
    use WarningKind::*;
    assert_eq!(
        warned,
        [(NewType, 1), (IgnoredType, 1), (UnknownItem, 2), (UnknownSlate, 1), (OddTime, 1), (NoUser, 2)]
    );
    assert_eq!(Vec::from_iter(engine.status().unwrap().warnings), warned);
    assert_eq!((receipt.stored, engine.users().unwrap().len()), (4, 2));
}

#[test]
fn only_an_explicit_dislike_bans_an_item() {
    let engine = stocked(6);
    engine.set_recipe(Recipe { weights: [("view".into(), 0.0)].into(), ..Recipe::default() }).unwrap();
    let engine = with_repeats(engine);
    let valued = |item, kind, value| Event { value: Some(value), ..event("ann", item, kind) };
    let events = [
        valued("i0", "purchase", 32.0),
        valued("i0", "purchase", -3.0),
        event("ann", "i1", "remove_from_cart"),
        event("ann", "i2", "view"),
        event("ann", "i3", "dislike"),
        event("ann", "i3", "view"),
        valued("i4", "rating", 1.0),
    ];
    engine.observe(&events.map(|event| Event { time: Some(1 << 40), ..event })).unwrap();
    let mut offered = best(&engine, "ann", 9);
    offered.sort();
    assert_eq!(offered, ["i0", "i1", "i2", "i5"]);
}

#[test]
fn a_type_that_counts_for_nothing_is_no_skip() {
    let engine = stocked(1);
    engine.set_recipe(Recipe { weights: [("view".into(), 0.0)].into(), ..Recipe::default() }).unwrap();
    engine.recommend(&request("ann", 1)).unwrap();
    engine.observe(&[event("ann", "i0", "view")]).unwrap();
    assert_eq!(engine.status().unwrap().trials, 0);
}

#[test]
fn the_item_on_the_page_is_not_in_its_own_row() {
    let engine = with_repeats(stocked(3));
    engine.observe(&[Event { time: Some(1 << 40), ..click("ann", "i0") }, event("ann", "i1", "view")]).unwrap();
    assert!(offers(&engine, request("ann", 1), "i0") && !offers(&engine, request("ann", 1), "i1"));
    assert!(!offers(&engine, Request::default().history(["i2"]), "i2"));
    assert!(offers(&engine, Request { repeats: Some(true), ..Request::default().history(["i2"]) }, "i2"));
}

#[test]
fn an_id_outside_the_catalogue_is_shown_only_once_several_real_users_have_liked_it() {
    let dir = tempfile::tempdir().unwrap();
    let open = || Engine::open(dir.path(), Settings::default()).unwrap();
    let (engine, url) = (open(), "/p?mail=ann@example.com");
    let liked_by = |user: &str| [click(user, "i0"), click(user, url), click(user, url), click(user, url)];
    engine.observe(&liked_by("ann")).unwrap();
    assert!(offers(&engine, Request::default(), url), "without a catalogue, events are all that there is");
    engine.put_items(&["i0", "i1"].map(item)).unwrap();
    engine.observe(&["x", "y", "z"].map(|visitor| click(visitor, url))).unwrap();
    drop(engine);
    let engine = open();
    assert!(!offers(&engine, Request::default(), url) && offers(&engine, Request::default(), "i1"));
    assert!(engine.similar("i0", &Request::default()).unwrap().iter().all(|(item, _)| item != url));
    engine.observe(&[liked_by("bo"), liked_by("cy")].concat()).unwrap();
    assert!(offers(&engine, Request::default(), url));
}

#[test]
fn junk_in_a_history_changes_no_slate() {
    let engine = train(stocked(ITEMS), &walks());
    let before = best(&engine, "u0", 5);
    engine.observe(&["/a", "/b", "/c"].map(|url| click("u0", url))).unwrap();
    assert_eq!(best(&engine, "u0", 5), before);
}

#[test]
fn any_spelling_of_hidden_hides() {
    let engine = stocked(1);
    for (name, value) in [("hidden", json!("true")), ("Hidden", json!("YES")), ("is_hidden", json!(1.0))] {
        for (value, is_offered) in [(value, false), (json!("0"), true)] {
            engine.patch_items(&[Item { id: "i0".into(), fields: Fields::from_iter([(name.into(), value)]) }]).unwrap();
            assert_eq!(offers(&engine, Request::default(), "i0"), is_offered, "{name}");
        }
    }
}

#[test]
fn a_long_list_of_numbers_reads_back_and_filters_as_a_short_one_does() {
    let engine = stocked(1);
    let stores = json!([1, 2.5, -3, 4, 5, 6, 7, 0.1, 9_007_199_254_740_991_i64]);
    let listed = Item { id: "tea".into(), fields: Fields::from_iter([("stores".into(), stores)]) };
    engine.put_items(std::slice::from_ref(&listed)).unwrap();
    assert_eq!(engine.item("tea"), Some(listed));
    for (sql, count) in
        [("stores = 0.1", 1), ("stores = 8", 0), ("stores IS NULL", 1), ("stores = 9007199254740991", 1)]
    {
        assert_eq!(engine.eligible_count(&Request::default().filter(sql)).unwrap(), count, "{sql}");
    }
}
