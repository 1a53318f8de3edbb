//! What holds under every policy, and what the sequence model adds.

use std::collections::HashSet;

use forage::{Basis, Encoder, Error, Policy};

use super::*;

#[test]
fn every_policy_fills_a_slate_with_eligible_items_only() {
    for engine in [train(empty(), &walks()), train(stocked(ITEMS), &walks()[..8])] {
        for name in Policy::NAMES {
            let policy = Some(name.parse().unwrap());
            let all = Request { policy, exclude: vec!["i20".into()], ..request("u0", usize::MAX) };
            let slate = engine.recommend(&all).unwrap();
            let expected: HashSet<String> = (8..ITEMS).filter(|&at| at != 20).map(|at| format!("i{at}")).collect();
            assert_eq!(slate.items.len(), expected.len(), "{name}");
            assert_eq!(names(&slate).into_iter().collect::<HashSet<_>>(), expected, "{name}");
        }
    }
}

#[test]
fn the_parts_of_a_score_explain_the_order_and_mean_what_they_say() {
    let engine = train(empty(), &walks());
    let slate = |policy: &str, explore| {
        let request = Request { policy: Some(policy.parse().unwrap()), ..request("u0", ITEMS) };
        engine.recommend(&request.explore(explore).track(false)).unwrap().items
    };
    // Policies order by scores of their own, which the reported parts must add up to.
    for name in Policy::NAMES.iter().filter(|name| **name != "sup-ren") {
        let sums: Vec<f32> = slate(name, 0.5).iter().map(|item| item.parts().iter().sum()).collect();
        assert!(sums.is_sorted_by(|a, b| *a >= b - 1e-4 * b.abs()), "{name}: {sums:?}");
    }
    let (greedy, exploring) = (slate("default", 0.0), slate("default", 0.5));
    assert!(greedy.iter().all(|item| item.score == item.relevance));
    assert!(exploring.iter().any(|item| item.score > item.relevance));
    for item in &exploring {
        let alone = greedy.iter().find(|other| other.item == item.item).unwrap();
        let without_bonuses = item.score - item.diversity - item.uncertainty;
        assert!((without_bonuses - alone.score).abs() <= 1e-4 * item.score, "{item:?} against {alone:?}");
    }
}

#[test]
fn an_empty_engine_recommends_nothing_under_every_policy() {
    let engine = empty();
    engine.learn().unwrap();
    engine.train(&mut forage::silently).unwrap();
    for name in Policy::NAMES {
        let slate = engine.recommend(&Request { policy: Some(name.parse().unwrap()), ..request("u", 3) }).unwrap();
        assert!(slate.items.is_empty() && slate.id.is_none(), "{name}");
    }
}

#[test]
fn every_encoder_learns_what_comes_next() {
    for encoder in Encoder::ALL {
        let engine = empty();
        engine.observe(&walks()).unwrap();
        engine.set_recipe(Recipe { encoder: Some(encoder), width: Some(16), ..Recipe::default() }).unwrap();
        engine.train(&mut forage::silently).unwrap();
        let hits =
            (0..ITEMS).filter(|user| best(&engine, &format!("u{user}"), 1) == [format!("i{}", (user + 8) % ITEMS)]);
        assert!(hits.count() >= ITEMS - 2, "{encoder}");
    }
}

#[test]
fn without_impressions_or_exploration_the_ranking_is_the_sequence_models() {
    let engine = train(empty(), &walks());
    let alone = engine.recommend(&Request { policy: Some(Policy::RenGreedy), ..request("u3", 5) }).unwrap();
    assert_eq!(best(&engine, "u3", 5), names(&alone));
}

#[test]
fn a_batch_gives_what_single_requests_do() {
    let engine = train(empty(), &walks());
    let users: Vec<_> = (0..30).map(|user| forage::UserKey::User(format!("u{}", 7 * user))).collect();
    let (single, rules) =
        (engine.fork(Settings::default()).unwrap(), Request { track: false, n: 4, ..Request::default() });
    for (user, slate) in users.iter().zip(engine.recommend_many(&users, &rules).unwrap()) {
        assert_eq!(names(&slate), names(&single.recommend(&rules.clone().addressed_to(Some(user.clone()))).unwrap()));
    }
}

#[test]
fn a_given_history_counts_as_if_it_were_stored() {
    let engine = train(empty(), &walks());
    let long: Vec<Event> =
        (0..300).map(|at| click("long", &format!("i{}", if at < 5 { at } else { 5 + at % 9 }))).collect();
    engine.observe(&long).unwrap();
    let history = vec!["i20".to_owned(), "i21".to_owned()];
    let given = engine.recommend(&Request { history, explore: Some(0.0), track: false, ..request("long", ITEMS) });
    engine.observe(&[click("long", "i20"), click("long", "i21")]).unwrap();
    let (given, stored) = (names(&given.unwrap()), best(&engine, "long", ITEMS));
    assert_eq!((given.len(), stored.len(), &given[0]), (ITEMS - 16, ITEMS - 16, &stored[0]));
}

#[test]
fn a_later_recipe_keeps_what_was_said_of_the_shop() {
    let weights = |pairs: &[(&str, f32)]| pairs.iter().map(|&(name, weight)| (name.to_owned(), weight)).collect();
    let earlier = Recipe {
        epochs: Some(1),
        repeats: Some(false),
        weights: weights(&[("Add to cart", 3.0), ("buy", 9.0)]),
        ..Recipe::default()
    };
    let later = Recipe { weights: weights(&[("add_to_cart", 5.0)]), ..Recipe::default() }.after(earlier);
    assert_eq!(
        (later.epochs, later.repeats, later.weight("addToCart"), later.weight("buy")),
        (None, Some(false), 5.0, 9.0)
    );
}

#[test]
fn an_event_shapes_the_next_slate_and_a_new_item_can_be_in_it() {
    let engine = train(empty(), &walks());
    assert_eq!(engine.recommend(&request("new", 1)).unwrap().basis, Basis::Newcomer);
    engine.observe(&[click("new", "i11"), click("new", "i12")]).unwrap();
    assert_eq!(best(&engine, "new", 1), ["i13"]);
    engine.put_items(&[item("fresh")]).unwrap();
    assert!(best(&engine, "new", 99).contains(&"fresh".to_owned()));
}

#[test]
fn fine_tuning_learns_new_items_without_a_retrain() {
    let engine =
        train(Engine::in_memory(Settings { learning_rate: Some(0.02), ..Settings::default() }).unwrap(), &walks());
    for user in (0..150).map(|user| format!("late{user}")) {
        engine.observe(&[click(&user, "cup"), click(&user, "saucer")]).unwrap();
        engine.learn().unwrap();
    }
    engine.observe(&[click("last", "cup")]).unwrap();
    assert_eq!(best(&engine, "last", 1), ["saucer"]);
}

#[test]
fn a_purchase_outweighs_views_unless_told_otherwise() {
    let engine = train(empty(), &[event("a", "x", "view"), event("b", "x", "view"), event("c", "y", "Purchase")]);
    assert_eq!(best(&engine, "new", 2), ["y", "x"]);
    engine.set_recipe(Recipe { weights: [("purchase".to_owned(), 1.0)].into(), ..Recipe::default() }).unwrap();
    engine.train(&mut forage::silently).unwrap();
    assert_eq!(best(&engine, "new", 2), ["x", "y"]);
}

#[test]
fn seen_items_come_again_only_where_the_log_repeats_them() {
    let funnel = [event("a", "tv", "view"), event("a", "tv", "purchase"), click("b", "radio")];
    assert_eq!(best(&train(empty(), &funnel), "a", 9), ["radio"]);

    let returned = Event { liked: false, ..click("a", "jam") };
    let groceries = train(empty(), &[click("a", "milk"), click("a", "jam"), click("a", "milk"), returned]);
    assert_eq!(best(&groceries, "a", 9), ["milk"]);
    assert!(groceries.recommend(&Request { repeats: Some(false), ..request("a", 9) }).unwrap().items.is_empty());
}

#[test]
fn mistakes_name_their_field() {
    let engine = stocked(3);
    let field = |request: Request| match engine.recommend(&request) {
        Err(Error::Invalid { field, .. }) => field,
        other => panic!("{other:?}"),
    };
    assert_eq!(field(Request { explore: Some(f32::NAN), ..request("u", 1) }), "explore");
    assert_eq!(field(request(&"u".repeat(513), 1)), "user");
}
