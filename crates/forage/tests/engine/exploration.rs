//! The dial, and new items.

use super::*;

/// Serves users who click whatever `likes` accepts, and returns how often each kind of item was shown.
fn serve(engine: &Engine, users: std::ops::Range<usize>, likes: impl Fn(usize, &str) -> bool) -> Vec<String> {
    let visit = |user| {
        let slate = engine.recommend(&request(&format!("v{user}"), 5)).unwrap();
        let clicked: Vec<String> = names(&slate).into_iter().filter(|item| likes(user, item)).collect();
        engine.feedback(slate.id.unwrap(), &clicked).unwrap();
        names(&slate)
    };
    users.flat_map(visit).collect()
}

/// The items `i0` to `i9` are each liked by three users in ten.
fn is_proven(user: usize, item: &str) -> bool {
    item.strip_prefix('i').is_some_and(|number| (number.parse::<usize>().unwrap() + user) % 10 < 3)
}

#[test]
fn a_good_new_item_is_found_and_poor_ones_are_dropped() {
    let engine = stocked(10);
    serve(&engine, 0..300, is_proven);
    engine.put_items(&["dud-1", "dud-2", "gem", "dud-3"].map(item)).unwrap();
    let shown = serve(&engine, 300..800, |user, item| is_proven(user, item) || item == "gem" && user % 5 < 3);
    let times = |name: &str| shown.iter().filter(|item| *item == name).count();
    assert!(times("gem") > 450 && (1..25).contains(&times("dud-1")), "{} {}", times("gem"), times("dud-1"));
}

#[test]
fn a_flood_of_new_items_does_not_crowd_out_proven_ones() {
    let engine = stocked(10);
    serve(&engine, 0..300, is_proven);
    engine.put_items(&(0..3000).map(|at| item(&format!("new-{at}"))).collect::<Vec<_>>()).unwrap();
    let shown = serve(&engine, 300..500, is_proven);
    let proven = shown.iter().filter(|item| item.starts_with('i')).count();
    assert!(proven as f32 >= 0.72 * shown.len() as f32, "{proven} of {}", shown.len());
}

#[test]
fn the_dial_runs_from_no_bonus_to_a_large_one() {
    let engine = train(empty(), &walks());
    let bonus = |explore| {
        let slate = engine.recommend(&Request { explore: Some(explore), track: false, ..request("u0", 5) }).unwrap();
        slate.items.iter().map(|item| item.diversity + item.uncertainty).sum::<f32>()
    };
    assert!(bonus(0.0) == 0.0 && 0.0 < bonus(0.2) && bonus(0.2) < bonus(1.0));
}

#[test]
fn items_of_a_poor_kind_are_given_up_together() {
    let trials = |without, seed| {
        let engine = Engine::in_memory(Settings { without, seed, ..Settings::default() }).unwrap();
        engine.put_items(&Vec::from_iter((0..10).map(|at| item(&format!("i{at}"))))).unwrap();
        serve(&engine, 0..300, is_proven);
        let new = |at: usize| {
            let brand = ["poor", "fair"][at % 2];
            Item { id: format!("{brand}-{at}"), fields: forage::Fields::from_iter([("brand".into(), brand.into())]) }
        };
        engine.put_items(&Vec::from_iter((0..1000).map(new))).unwrap();
        let likes = |user, item: &str| is_proven(user, item) || item.starts_with("fair") && user % 7 == 0;
        let shown = serve(&engine, 300..2300, likes);
        ["poor", "fair"].map(|brand| shown.iter().filter(|item| item.starts_with(brand)).count())
    };
    for seed in 0..3 {
        let [poor, fair] = trials(None, seed);
        assert!(poor < 250 && 10 * poor < fair, "most of the 500 should never be tried: {poor} {fair}");
        // Items that learn alone are tried or given up whatever their brand.
        let [poor, fair] = trials(Some(forage::Part::Pooling), seed);
        assert!(3 * poor > fair, "{poor} {fair}");
    }
}

#[test]
fn an_item_that_most_users_disliked_falls_below_one_with_fewer_likes() {
    let rate = |user: usize| {
        let name = format!("u{user}");
        let hyped = event(&name, "hyped", if user < 50 { "click" } else { "dislike" });
        [Some(hyped), Some(click(&name, &format!("i{}", user % 20))), (user >= 160).then(|| click(&name, "loved"))]
    };
    let engine = empty();
    engine.observe(&Vec::from_iter((0..200).flat_map(rate).flatten())).unwrap();
    assert_eq!(best(&engine, "new", 1), ["loved"]);
}
