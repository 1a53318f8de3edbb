//! A catalogue large enough to be searched through an index, against the exact slate.

use std::sync::LazyLock;

use serde_json::json;

use super::*;

const LARGE: usize = 60_000;
/// Only these have events.
const RING: usize = 3000;

fn described(at: usize) -> Item {
    serde_json::from_value(json!({"item": format!("i{at}"), "aisle": at / 30 % 40, "lot": at % 9001})).unwrap()
}

static ENGINE: LazyLock<Engine> = LazyLock::new(|| {
    let engine = empty();
    engine.put_items(&(0..LARGE).map(described).collect::<Vec<_>>()).unwrap();
    // Each user wanders within one aisle.
    let step = |user: usize, at: usize| user % 100 * 30 + (user / 100 + at * at + user * at) % 30;
    let events =
        (0..3000).flat_map(|user| (0..6).map(move |at| click(&format!("u{user}"), &format!("i{}", step(user, at)))));
    engine.observe(&events.collect::<Vec<_>>()).unwrap();
    engine
        .put_friends(&[1, 101, 201].map(|friend| forage::Friendship {
            user: "new".into(),
            friend: format!("u{friend}"),
            weight: None,
        }))
        .unwrap();
    engine.set_recipe(Recipe { width: Some(32), epochs: Some(3), ..Recipe::default() }).unwrap();
    engine.train(&mut forage::silently).unwrap();
    engine
});

/// The share of the exact slates' items that the usual ones have, and the same for their total score.
fn agreement(engine: &Engine, request: &Request) -> (f32, f32) {
    let (mut shared, mut all, mut scores) = (0, 0, [0.0; 2]);
    for user in (0..40).map(|user| format!("u{user}")).chain(["new".to_owned()]) {
        let ask = |exhaustive| Request { user: Some(user.clone()), track: false, exhaustive, ..request.clone() };
        let slates = [false, true].map(|exhaustive| engine.recommend(&ask(exhaustive)).unwrap());
        assert_eq!(slates[0].items.len(), slates[1].items.len());
        shared += names(&slates[0]).iter().filter(|name| names(&slates[1]).contains(name)).count();
        all += slates[1].items.len();
        scores
            .iter_mut()
            .zip(&slates)
            .for_each(|(sum, slate)| *sum += slate.items.iter().map(|item| item.score).sum::<f32>());
    }
    (shared as f32 / all as f32, scores[0] / scores[1])
}

#[test]
fn the_index_gives_the_exact_slate_under_every_kind_of_rule() {
    let any = Request::default;
    for request in [
        any(),
        Request { explore: Some(0.0), n: 100, ..any() },
        Request { filter: Some("lot = 77".into()), ..any() },
        Request { filter: Some("aisle = 3".into()), exclude: vec!["i91".into()], ..any() },
        Request { candidates: Some(["i5", "i40000", "i2999"].map(String::from).to_vec()), ..any() },
        Request { boost: vec![forage::Boost { filter: "aisle = 7".into(), factor: 500.0 }], ..any() },
        Request { limit_per: [("aisle".to_owned(), 1)].into(), ..any() },
    ] {
        let (overlap, score) = agreement(&ENGINE, &request);
        assert!(overlap >= 0.97 && (score - 1.0).abs() < 0.1, "{overlap} {score} for {request:?}");
    }
    let near = ENGINE.similar("i0", &any()).unwrap();
    assert!(near.is_sorted_by(|a, b| a.1 >= b.1) && near.len() == 10);
}

#[test]
fn new_items_stay_reachable_and_tuning_changes_only_a_part() {
    let engine = ENGINE.fork(Settings::default()).unwrap();
    engine.put_items(&[described(LARGE)]).unwrap();
    let fresh = format!("i{LARGE}");
    // Nothing is filtered out, so the search itself has to find these among all the items.
    let untried = |explore| {
        let slate = engine.recommend(&request("u0", 100).explore(explore).track(false)).unwrap();
        names(&slate).iter().filter(|name| name[1..].parse::<usize>().unwrap() >= RING).count()
    };
    assert!(untried(1.0) > untried(0.0), "{} against {}", untried(1.0), untried(0.0));
    let boosted = request("u0", 100).explore(1.0).track(false).boost(format!("item = '{fresh}'"), 1000.0);
    assert!(names(&engine.recommend(&boosted).unwrap()).contains(&fresh));

    for round in 0..5 {
        let users = (0..60).map(|user| format!("u{}", 100 * (user % 29 + 1) + round % 2));
        engine.observe(&users.map(|user| click(&user, &fresh)).collect::<Vec<_>>()).unwrap();
        let before = chance(&engine, "u0", &fresh);
        engine.learn().unwrap();
        assert!(chance(&engine, "u0", &fresh) > before);
    }
    assert!(agreement(&engine, &Request::default()).0 >= 0.97);
}
