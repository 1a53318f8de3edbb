//! The rows that a shop shows: kinds, scenarios, pins, quotas and goals.

use forage::{Error, Fields, Goal, Kind, Millis, Quota, UserKey, now};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use super::*;

const HOUR: Millis = 3_600_000;

fn fields(json: Value) -> Fields {
    serde_json::from_value(json).unwrap()
}

fn ask(engine: &Engine, json: Value) -> Vec<String> {
    let request: Request = serde_json::from_value(json).unwrap();
    names(&engine.recommend(&Request { explore: Some(0.0), track: false, ..request }).unwrap())
}

fn sorted(mut items: Vec<String>) -> Vec<String> {
    items.sort();
    items
}

/// The items `i0` to `i9`. Each costs its number, the even ones are tea, and the last two are on sale.
fn shop() -> Engine {
    let engine = empty();
    let describe = |at: usize| Item {
        id: format!("i{at}"),
        fields: fields(json!({"price": at, "category": (["tea", "mug"][at % 2]), "on_sale": at >= 8})),
    };
    engine.put_items(&Vec::from_iter((0..10).map(describe))).unwrap();
    engine
}

fn at(hours_ago: Millis, event: Event) -> Event {
    Event { time: Some(now() - hours_ago * HOUR), ..event }
}

#[test]
fn similar_and_together_follow_their_anchor_and_never_return_it() {
    let engine = train(empty(), &walks());
    let number = |item: &String| item[1..].parse::<i32>().unwrap();
    for kind in [Kind::Similar, Kind::Together] {
        let slate = engine.recommend(&request("ann", 2).kind(kind).anchor(["i20"]).explore(0.0)).unwrap();
        assert!(names(&slate).iter().all(|item| (1..=7).contains(&(number(item) - 20).abs())), "{slate:?}");
        assert_eq!(slate.items[0].because.as_deref(), Some("i20"));
        engine.feedback(slate.id.unwrap(), &names(&slate)[..1]).unwrap();
        let unanchored = engine.recommend(&Request::default().kind(kind));
        assert!(matches!(unanchored, Err(Error::Invalid { field: "anchor", .. })));
    }
    assert_eq!(engine.status().unwrap().trials, 4);
    assert_eq!(ask(&engine, json!({"kind": "similar", "anchor": ["unknown"]})).len(), 10);
}

/// Everybody buys from 300 goods at random. Each of the first 150 brings its own partner, which is 150 further on in the
/// latest third of the orders, and was 151 further on until then.
fn orders() -> Vec<Event> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    let order = |at: usize| {
        let (first, other) = (random.random_range(0..150), random.random_range(0..300));
        let (user, time) = (format!("u{}", at % 700), Some(now() - (3000 - at as Millis) * HOUR));
        [first, 150 + (first + usize::from(at < 2000)) % 150, other].map(|item| Event {
            time,
            session: Some(format!("s{at}")),
            ..event(&user, &format!("i{item}"), "purchase")
        })
    };
    (0..3000).flat_map(order).collect()
}

#[test]
fn together_follows_the_latest_orders_for_anybody_and_after_a_restart() {
    let dir = tempfile::tempdir().unwrap();
    let engine = Engine::open(&dir, Settings::default()).unwrap();
    engine.observe(&orders()).unwrap();
    // Too little for the model to learn any pair.
    engine.set_recipe(forage::Recipe { epochs: Some(1), width: Some(8), ..Default::default() }).unwrap();
    engine.train(&mut forage::silently).unwrap();
    let found = |engine: &Engine, user: Value| {
        let first =
            |at: usize| ask(engine, json!({"kind": "together", "anchor": [format!("i{at}")], "user": user})).remove(0);
        (0..150).filter(|&at| first(at) == format!("i{}", at + 150)).count()
    };
    let (stranger, customer) = (found(&engine, Value::Null), found(&engine, "u1".into()));
    assert!(stranger > 120 && customer > 100, "{stranger} and {customer} of 150");
    let both = sorted(ask(&engine, json!({"kind": "together", "anchor": ["i5", "i70"], "n": 4})));
    assert!(both.contains(&"i155".into()) && both.contains(&"i220".into()), "{both:?}");
    assert_eq!(ask(&engine, json!({"kind": "together", "anchor": ["i5"], "n": 1000})).len(), 299);
    drop(engine);
    assert_eq!(found(&Engine::open(&dir, Settings::default()).unwrap(), Value::Null), stranger);
}

#[test]
fn similar_has_the_same_sort_of_thing_as_well_as_its_neighbours() {
    let engine = train(empty(), &walks());
    let similar = || ask(&engine, json!({"kind": "similar", "anchor": ["i20"], "n": 3}));
    let before = similar();
    let title = |at: usize| match at {
        20 => "Regency Cakestand".to_owned(),
        24 => "cake stand, glass".to_owned(),
        _ => format!("Mug no. {at}"),
    };
    let describe = |at| Item { id: format!("i{at}"), fields: fields(json!({"Title": title(at)})) };
    engine.put_items(&Vec::from_iter((0..ITEMS).map(describe))).unwrap();
    let after = similar();
    assert!(!before.contains(&"i24".into()) && after.contains(&"i24".into()), "{before:?} {after:?}");
    assert!(after.iter().all(|item| item == "i24" || before.contains(item)), "{before:?} {after:?}");
}

#[test]
fn an_item_that_everybody_clicks_elsewhere_stays_out_of_the_rows_of_other_products() {
    let engine = train(empty(), &walks());
    for visit in 0..1500 {
        let shown = [0, 1 + visit % 39, 1 + (visit / 39 + visit) % 39].map(|item| format!("i{item}"));
        let slate = engine.recommend(&request(&format!("u{}", visit % 200), 3).candidates(shown)).unwrap();
        engine.feedback(slate.id.unwrap(), &["i0"]).unwrap();
    }
    let row = |kind| ask(&engine, json!({"kind": kind, "history": ["i19"], "anchor": ["i20"], "n": 3}));
    assert!(row("for_you").contains(&"i0".into()), "{:?}", row("for_you"));
    for kind in ["similar", "together"] {
        assert!(row(kind).len() == 3 && !row(kind).contains(&"i0".into()), "{:?}", row(kind));
    }
}

#[test]
fn because_names_the_item_without_which_a_pick_would_lose_most() {
    let (engine, mut agreed) = (train(empty(), &walks()), 0);
    let slate = |request: Request| engine.recommend(&request.explore(0.0).n(1)).unwrap().items.remove(0);
    for first in 0..ITEMS {
        let history = [0, 1, 2, 20, 21].map(|step| format!("i{}", (first + step) % ITEMS));
        let pick = slate(Request::default().history(history.clone()));
        let without = |left_out: &&String| {
            let rest = history.iter().filter(|item| item != left_out).cloned();
            slate(Request { candidates: Some(vec![pick.item.clone()]), ..Request::default().history(rest) }).relevance
        };
        let strongest = history.iter().min_by(|a, b| without(a).total_cmp(&without(b)));
        agreed += usize::from(strongest == pick.because.as_ref());
    }
    assert!(agreed * 10 >= ITEMS * 8, "{agreed} of {ITEMS}");
}

#[test]
fn again_has_what_was_bought_and_recent_what_was_last_seen() {
    let engine = shop();
    let events = [("i1", "purchase"), ("i2", "purchase"), ("i2", "purchase"), ("i3", "view"), ("i1", "view")];
    engine.observe(&events.map(|(item, kind)| event("ann", item, kind))).unwrap();
    assert_eq!(ask(&engine, json!({"user": "ann", "kind": "again"})), ["i2", "i1"]);
    assert_eq!(ask(&engine, json!({"user": "ann", "kind": "recent"})), ["i1", "i3", "i2"]);
    assert_eq!(ask(&engine, json!({"user": "ann", "kind": "recent", "anchor": ["i1"], "n": 1})), ["i3"]);
    assert!(ask(&engine, json!({"user": "bo", "kind": "again"})).is_empty());
}

#[test]
fn trending_heeds_its_window_and_new_the_order_of_arrival() {
    let engine = shop();
    let likes = |item: &'static str, users: std::ops::Range<usize>, hours_ago| {
        users.flat_map(move |user| {
            [at(900, click(&format!("u{user}"), "i0")), at(hours_ago, click(&format!("u{user}"), item))]
        })
    };
    engine.observe(&Vec::from_iter(likes("i1", 0..60, 50).chain(likes("i2", 60..80, 0)))).unwrap();
    assert_eq!(ask(&engine, json!({"kind": "trending", "window": "6h", "n": 1})), ["i2"]);
    assert_eq!(ask(&engine, json!({"kind": "trending", "n": 2})), ["i1", "i2"]);
    assert_eq!(ask(&engine, json!({"kind": "trending", "filter": "category = 'mug'"})).len(), 5);
    engine.put_items(&["x", "y"].map(item)).unwrap();
    assert_eq!(sorted(ask(&engine, json!({"kind": "new", "n": 2}))), ["x", "y"]);
}

#[test]
fn a_request_can_narrow_its_scenario_and_the_base_filter_but_not_widen_them() {
    let dir = tempfile::tempdir().unwrap();
    forage::copy(&shop().copy_store().unwrap(), &mut forage::Store::open(&dir).unwrap()).unwrap();
    let engine = Engine::open(&dir, Settings::default()).unwrap();
    let cheap = json!({"filter": "price < :most AND category = :sort", "filter_values": {"most": 6}, "n": 2});
    engine.put_scenario("cheap", &fields(cheap)).unwrap();
    engine.put_scenario("base", &fields(json!({"filter": "price > 0"}))).unwrap();
    for wrong in [json!({"filter": "prize < 3"}), json!({"user": "ann"}), json!({"explore": 7}), json!({"m": 1})] {
        assert!(engine.put_scenario("cheap", &fields(wrong)).is_err());
    }
    drop(engine);

    let engine = Engine::open(&dir, Settings::default()).unwrap();
    let mut widening = json!({"scenario": "cheap", "filter": "TRUE", "filter_values": {"most": 99, "sort": "mug"}});
    assert_eq!(ask(&engine, widening.clone()).len(), 2);
    widening["n"] = 10.into();
    assert_eq!(sorted(ask(&engine, widening.clone())), ["i1", "i3", "i5"]);
    assert_eq!(ask(&engine, json!({"candidates": ["i0", "i1"], "pin": [{"item": "i0", "position": 1}]})), ["i1"]);
    let tracked = request("ann", 1).scenario("cheap").filter_value("sort", "tea");
    engine.recommend(&tracked).unwrap();
    assert_eq!(engine.copy_store().unwrap().newest_slates(1).unwrap()[0].1.placement, "cheap");
    engine.delete_scenario("cheap").unwrap();
    assert!(matches!(engine.recommend(&tracked), Err(Error::Unknown { field: "scenario", .. })));
}

#[test]
fn pins_and_quotas_hold_for_everybody_and_a_pin_has_no_propensity() {
    let engine = shop();
    engine.observe(&[0, 1, 2, 3, 7].map(|item| at(9, click(["ann", "bo"][item % 2], &format!("i{item}"))))).unwrap();
    let quota = vec![Quota { filter: "on_sale".into(), min: 2 }];
    for user in ["ann", "bo", "cy"] {
        let slate = engine.recommend(&Request { quota: quota.clone(), ..request(user, 4).pin("i7", 3) }).unwrap();
        let shown = names(&slate);
        assert!(
            shown.len() == 4 && shown[2] == "i7" && ["i8", "i9"].iter().all(|sale| shown.contains(&sale.to_string()))
        );
        assert!(slate.items.iter().all(|item| item.probability.is_none() && item.relevance > 0.0));
    }
}

#[test]
fn filters_can_name_the_anchor_the_user_and_the_context() {
    let engine = shop();
    engine.observe(&[at(9, event("ann", "i3", "order_completed")), at(9, event("ann", "i5", "view"))]).unwrap();
    engine.put_users(&[("ann".into(), fields(json!({"Budget": 4})))]).unwrap();
    let passing = |filter: &str| {
        let context = json!({"aisle": "tea' OR 1 = 1 --", "least": 8});
        sorted(ask(
            &engine,
            json!({"user": "ann", "repeats": true, "anchor": ["i1"], "context": context, "filter": filter}),
        ))
    };
    assert_eq!(passing("category = anchor.category AND item NOT IN user.purchase"), ["i5", "i7", "i9"]);
    assert_eq!(passing("price > anchor.price AND price < user.budget"), ["i2", "i3"]);
    assert_eq!(passing("category = context.aisle OR price > context.least"), ["i9"]);
    assert_eq!(passing("item IN (user.view) AND user.country IS NULL"), ["i5"]);
}

#[test]
fn dates_compare_as_dates() {
    let engine = empty();
    let dated = |(id, date): (&str, Value)| Item { id: id.into(), fields: fields(json!({"added": date})) };
    let dates = [
        ("a", json!("31 Jan 2026")),
        ("b", json!("2026/3/1")),
        ("c", json!(1_780_000_000)),
        ("d", json!("2026-02-01T00:30:00+02:00")),
    ];
    engine.put_items(&dates.map(dated)).unwrap();
    assert_eq!(sorted(ask(&engine, json!({"filter": "added >= '2026-02-01'"}))), ["b", "c"]);
    assert_eq!(sorted(ask(&engine, json!({"filter": "added IN ('2026-01-31', '1 Mar 2026')"}))), ["a", "b"]);
    assert_eq!(ask(&engine, json!({"kind": "new", "n": 1})), ["c"]);
}

#[test]
fn goals_and_boosts_change_the_order_and_leave_relevance_a_chance() {
    let engine = shop();
    let watch =
        |user: usize, item, seconds| Event { value: Some(seconds), ..event(&format!("u{user}"), item, "watch") };
    let watches = (0..40).flat_map(|user| {
        [watch(user, "i1", 1.0), watch(user, if user < 20 { "i2" } else { "i9" }, if user < 20 { 300.0 } else { 2.0 })]
    });
    engine.observe(&Vec::from_iter(watches)).unwrap();
    let slate =
        |optimize| engine.recommend(&Request { optimize: Some(optimize), ..Request::default().explore(0.0) }).unwrap();
    let [clicks, value, revenue] = [Goal::Clicks, Goal::Value, Goal::Revenue].map(slate);
    assert_eq!([&clicks, &value, &revenue].map(|slate| &*slate.items[0].item), ["i1", "i2", "i9"]);
    let boosted = engine.recommend(&Request::default().explore(0.0).boost("on_sale", 1000.0)).unwrap();
    for item in revenue.items.iter().chain(&boosted.items) {
        let plain = clicks.items.iter().find(|plain| plain.item == item.item).unwrap();
        assert!(
            (item.relevance - plain.relevance).abs() < 1e-4
                && (item.parts().iter().sum::<f32>() - item.score).abs() < 1e-5
        );
    }
}

#[test]
fn a_page_has_no_item_twice_and_rows_can_carry_fields() {
    let row = Request { fields: Some(vec!["Price".into()]), ..request("ann", 4) };
    let rows = shop().recommend_page(&[row.clone(), row.clone(), row]).unwrap();
    assert_eq!(sorted(rows.iter().flat_map(names).collect()), Vec::from_iter((0..10).map(|at| format!("i{at}"))));
    let first = &rows[0].items[0];
    assert_eq!(first.fields, Some(fields(json!({"price": first.item[1..].parse::<u8>().unwrap()}))));
}

#[test]
fn a_page_with_a_wrong_row_logs_none() {
    let (engine, row) = (shop(), request("ann", 2));
    let logged = || engine.copy_store().unwrap().newest_slates(9).unwrap().len();
    assert!(engine.recommend_page(&[row.clone(), row.clone().pin("i1", 0)]).is_err());
    assert_eq!(logged(), 0);
    let rows = engine.recommend_page(&[row.clone(), row]).unwrap();
    assert!(logged() == 2 && rows[0].id.is_some() && rows[0].id != rows[1].id);
}

#[test]
fn a_search_keeps_unknown_ids_last_and_blends_its_scores() {
    let engine = shop();
    engine.observe(&["ann", "bo"].map(|user| click(user, "i1"))).unwrap();
    let search = |weight| json!({"candidates": ["zz", "i1", "i2"], "scores": [9, 1, 8], "score_weight": weight});
    assert_eq!([ask(&engine, search(0)), ask(&engine, search(5))], [["i1", "i2", "zz"], ["i2", "i1", "zz"]]);
}

#[test]
fn an_audience_is_the_users_who_are_about_to_want_the_item() {
    let engine = train(empty(), &walks());
    engine
        .observe(&[18, 19].map(|item| Event {
            user: None,
            session: Some("s".into()),
            ..click("", &format!("i{item}"))
        }))
        .unwrap();
    let audience = engine.audience("i20", 5).unwrap();
    assert!(
        audience.len() == 5 && audience.iter().all(|(user, _)| user[1..].parse::<usize>().unwrap() % ITEMS == 12),
        "{audience:?}"
    );
    assert!(!engine.recipients(false).unwrap().contains(&UserKey::Session("s".into())));
}

#[test]
fn an_operators_hiding_outlasts_the_feed_and_an_unknown_id_fails_no_patch() {
    let engine = shop();
    let edit = |id: &str, hidden| Item { id: id.into(), fields: fields(json!({"hidden": hidden})) };
    assert_eq!(engine.patch_items(&[edit("gone", true), edit("i1", true)]).unwrap(), ["gone"]);
    engine.put_items(&[edit("i1", false), edit("i2", true)]).unwrap();
    engine.put_items(&["i1", "i2"].map(item)).unwrap();
    assert_eq!(ask(&engine, json!({"candidates": ["i1", "i2"]})), ["i2"]);
    engine.patch_items(&[edit("i1", false)]).unwrap();
    engine.put_items(&[item("i1")]).unwrap();
    assert_eq!(ask(&engine, json!({"candidates": ["i1"]})), ["i1"]);
}
