//! Users' attributes and context.

use forage::{Fields, Ranker, UserKey};
use serde_json::{Value, json};

use super::*;

const COUNTRIES: [&str; 4] = ["FR", "DE", "JP", "BR"];

fn fields(value: Value) -> Fields {
    value.as_object().unwrap().clone()
}

/// Each of 200 users likes three of their own country's ten items.
fn likes() -> impl Iterator<Item = (usize, Event)> {
    let like = |user: usize, at: usize| format!("i{}", user % 4 * 10 + (user / 4 + at * 3) % 10);
    (0..200).flat_map(move |user| (0..3).map(move |at| (user, click(&format!("u{user}"), &like(user, at)))))
}

fn described(attributes: impl Fn(usize) -> Value) -> Engine {
    let engine = stocked(ITEMS);
    engine.observe(&Vec::from_iter(likes().map(|(_, like)| like))).unwrap();
    engine.put_users(&Vec::from_iter((0..200).map(|user| (format!("u{user}"), fields(attributes(user)))))).unwrap();
    engine.maintain().unwrap();
    engine
}

fn stranger(engine: &Engine, context: Value) -> Recommendation {
    engine.recommend(&Request { context: fields(context), explore: Some(0.0), ..Request::default() }).unwrap()
}

fn is_of_country(items: &[String], country: usize) -> bool {
    items.len() == 10 && items.iter().all(|item| item[1..].parse::<usize>().unwrap() / 10 == country)
}

#[test]
fn a_newcomer_gets_what_their_segment_likes_by_attribute_context_or_export() {
    let engine = described(|user| json!({"country": COUNTRIES[user % 4]}));
    assert!((0..4).all(|at| is_of_country(&names(&stranger(&engine, json!({"country": COUNTRIES[at]}))), at)));

    assert!(!is_of_country(&best(&engine, "new", 10), 2));
    engine.put_users(&[("new".into(), fields(json!({"country": "jp"})))]).unwrap();
    assert!(is_of_country(&best(&engine, "new", 10), 2));
    let abroad = Request::for_user("new").context("country", "BR").explore(0.0).track(false);
    assert!(is_of_country(&names(&engine.recommend(&abroad).unwrap()), 3));

    let profile = engine.export_user(&UserKey::User("new".into())).unwrap();
    let ranker = Ranker::new(&engine.export_model()).unwrap();
    assert!(is_of_country(&names(&ranker.recommend(&[&profile], &Request::default().explore(0.0)).unwrap()[0]), 2));
}

#[test]
fn events_and_tracked_requests_teach_their_context_and_it_is_erased_with_the_user() {
    let engine = stocked(ITEMS);
    let context = |user: usize| fields(json!({"country": COUNTRIES[user % 4]}));
    engine.observe(&Vec::from_iter(likes().map(|(user, like)| Event { context: context(user), ..like }))).unwrap();
    engine.maintain().unwrap();
    assert!(is_of_country(&names(&stranger(&engine, json!({"country": "DE"}))), 1));

    let (key, attributes) = (UserKey::User("new".into()), |key| engine.events_of(key, None, 1).unwrap().attributes);
    engine.recommend(&Request::for_user("new").context("device", "phone")).unwrap();
    engine.observe(&[click("new", "i0")]).unwrap();
    assert_eq!(attributes(&key), fields(json!({"context": {"device": "phone"}})));
    engine.delete_user(&key).unwrap();
    engine.observe(&[click("new", "i0")]).unwrap();
    assert!(attributes(&key).is_empty());
}

#[test]
fn a_useless_attribute_changes_nothing_and_a_repeated_one_counts_once() {
    let engine = described(
        |user| json!({"country": COUNTRIES[user % 4], "shop": format!("s{}", user % 4), "coin": user / 40 % 2 == 0}),
    );
    let score = |context| stranger(&engine, context).items[0].score;
    assert_eq!(stranger(&engine, json!({"coin": true})), stranger(&engine, json!({})));
    let (once, twice) = (score(json!({"country": "BR"})), score(json!({"country": "BR", "shop": "s3"})));
    assert!(once > 2.0 * score(json!({})) && (twice / once - 1.0).abs() < 0.05, "{once} {twice}");
}

#[test]
fn stated_interests_find_items_by_their_fields_and_fade_with_a_history() {
    let engine = empty();
    let tagged =
        |at: usize| Item { id: format!("i{at}"), fields: fields(json!({"tags": ["all", COUNTRIES[at / 10]]})) };
    engine.put_items(&Vec::from_iter((0..ITEMS).map(tagged))).unwrap();
    engine.put_users(&[("ann".into(), fields(json!({"interests": ["jp"]})))]).unwrap();
    assert!(is_of_country(&best(&engine, "ann", 10), 2));

    let lift = || chance(&engine, "ann", "i25") / chance(&engine, "ann", "i35");
    let at_first = lift();
    engine.observe(&Vec::from_iter((0..20).map(|at| click("ann", &format!("i{at}"))))).unwrap();
    assert!(at_first > 5.0 && lift() < 1.3, "{at_first} {}", lift());
}
