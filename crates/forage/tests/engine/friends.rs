//! Newcomers and their friends.

use forage::{Friendship, Policy};

use super::*;

fn befriend(engine: &Engine, user: &str, friends: &[&str]) {
    let edge = |friend: &&str| Friendship { user: user.into(), friend: (*friend).into(), weight: None };
    engine.put_friends(&friends.iter().map(edge).collect::<Vec<_>>()).unwrap();
}

fn is_among(items: &[String], range: std::ops::Range<usize>) -> bool {
    items.iter().all(|item| range.contains(&item[1..].parse().unwrap()))
}

#[test]
fn a_newcomer_starts_from_their_friends_until_the_edges_go() {
    let trained = train(empty(), &walks());
    for policy in [Policy::Default, Policy::Isr, Policy::FriendsPopular] {
        let engine = trained.fork(Settings { policy, ..Settings::default() }).unwrap();
        let alone = best(&engine, "new", 4);
        let friends = ["u20", "u21", "u22", "u20", "new", "stranger"];
        befriend(&engine, "new", &friends);
        befriend(&engine, "u20", &["new"]);
        assert!(is_among(&best(&engine, "new", 4), 20..30), "{policy}");
        friends.iter().for_each(|friend| engine.remove_friend("new", friend).unwrap());
        assert_eq!(best(&engine, "new", 4), alone, "{policy}");
    }
}

#[test]
fn trust_goes_to_the_friend_who_was_right() {
    let trained = train(empty(), &walks());
    for policy in [Policy::Default, Policy::Isr] {
        let engine = trained.fork(Settings { policy, ..Settings::default() }).unwrap();
        befriend(&engine, "new", &["u0", "u20"]);
        engine.observe(&[click("new", "i21"), event("new", "i3", "skip")]).unwrap();
        let trust = engine.trust("new").unwrap();
        assert!(trust[0].0 == "u0" && trust[0].1 < trust[1].1, "{policy}: {trust:?}");
    }
}

#[test]
fn a_lone_friends_items_are_not_singled_out() {
    let engine = train(empty(), &walks());
    engine.put_items(&["private", "other"].map(item)).unwrap();
    engine.observe(&[click("u20", "private"), click("u0", "other")]).unwrap();
    befriend(&engine, "new", &["u20"]);
    assert_eq!(chance(&engine, "new", "private"), chance(&engine, "new", "other"));
    befriend(&engine, "new", &["u21"]);
    assert!(chance(&engine, "new", "private") > 2.0 * chance(&engine, "new", "other"));
}
