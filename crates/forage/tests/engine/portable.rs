//! Ranking from an export.

use forage::{Friendship, Ranker, Request, UserKey};

use crate::{click, empty, request, train, walks};

#[test]
fn a_ranker_gives_what_its_engine_gives_and_refuses_a_later_profile() {
    let engine = train(empty(), &walks());
    let edge = |user: &str, friend: &str| Friendship { user: user.into(), friend: friend.into(), weight: None };
    engine.put_friends(&[edge("new", "u1"), edge("u1", "u20")]).unwrap();
    let slate = engine.recommend(&request("u2", 5)).unwrap();
    engine.feedback(slate.id.unwrap(), &[&slate.items[3].item]).unwrap();
    engine.train(&mut forage::silently).unwrap();

    let ranker = Ranker::new(&engine.export_model()).unwrap();
    let rank = |user: &str| {
        let profile = engine.export_user(&UserKey::User(user.into())).unwrap();
        ranker.recommend(&[&profile], &Request::default())
    };
    for user in ["new", "u1", "u2", "stranger"] {
        let request = Request { track: false, ..request(user, 10) };
        assert_eq!(
            rank(user).unwrap(),
            engine.recommend_many(&[UserKey::User(user.into())], &request).unwrap(),
            "{user}"
        );
    }

    engine.observe(&[click("u1", "a later item")]).unwrap();
    for user in ["new", "u1"] {
        assert!(rank(user).unwrap_err().to_string().contains("not from the same export"), "{user}");
    }
}
