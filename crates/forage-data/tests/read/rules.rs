//! The rules that files and live events share.

use forage_data::{
    Event, EventError, EventRules, Meaning, OddTime, VOCABULARY, is_hidden, mirror_hidden, odd_time, parse_time,
};
use serde_json::{Value, json};

use crate::events;

fn event(object: Value) -> Result<Event, EventError> {
    Event::from_json(object.as_object().unwrap())
}

#[test]
fn an_object_means_the_same_in_a_file_and_on_its_own() {
    let objects = [
        json!({"user": 42.0, "item": "7.0", "time": 20270104, "value": "2.5", "type": "Watch"}),
        json!({"user": "undefined", "session": "s", "item": 7, "time": "", "value": "", "type": ""}),
        json!({"user": "Guest", "session": 5, "item": "007", "time": "1700000000"}),
        json!({"user": false, "session": "s", "item": " 1.5 ", "time": "2024-03-01 18:00:00 +0800 CST"}),
    ];
    let expected = [
        json!(["42", null, "7", "watch", 2.5, 1_799_020_800_000_i64]),
        json!([null, "s", "7", "click", null, null]),
        json!([null, "5", "007", "click", null, 1_700_000_000_000_i64]),
        json!([null, "s", "1.5", "click", null, 1_709_287_200_000_i64]),
    ];
    for (mut object, expected) in objects.into_iter().zip(expected) {
        let live = event(object.clone()).unwrap();
        assert_eq!(json!([live.user, live.session, live.item, live.kind, live.value, live.time]), expected);
        assert_eq!(live.clone().normalized(), Ok(live));

        // A file's times are checked against today's date.
        let time = object["time"].take();
        let row = &events(object.to_string()).entries[0];
        let found = ["user", "session", "item", "type", "value"].map(|key| row[key].clone());
        assert_eq!(found, expected.as_array().unwrap()[..5], "{object} {time}");
    }
}

#[test]
fn errors_name_the_field() {
    let message = |field: &str, value: Value| {
        let mut object = json!({"user": "u", "item": "i"});
        object[field] = value;
        event(object).unwrap_err().to_string()
    };
    let faults = [
        ("item", json!("")),
        ("item", json!("x".repeat(513))),
        ("user", json!(1e17)),
        ("session", json!([1])),
        ("value", json!("many")),
        ("value", json!(1e300)),
        ("time", json!("01/02/2024")),
        ("recommendation", json!("abc")),
        ("colour", json!("red")),
    ];
    for (field, value) in faults {
        assert!(message(field, value.clone()).starts_with(field), "{field}: {value}");
    }
    assert_eq!(event(json!({"user": "null", "item": "i"})), Err(EventError::Anonymous));
}

#[test]
fn user_zero_is_a_guest_only_beside_a_session() {
    assert_eq!(event(json!({"user": 0, "session": "s", "item": "i"})).unwrap().user, None);
    assert_eq!(event(json!({"user": 0, "item": "i"})).unwrap().user.as_deref(), Some("0"));
}

#[test]
fn types_are_known_declared_or_guessed() {
    let mut rules = EventRules::default();
    for group in VOCABULARY {
        group.names.split(' ').for_each(|name| assert_eq!(rules.meaning(name), group.meaning, "{name}"));
    }
    assert_eq!(["Orders", "addToCart", "tap"].map(|kind| rules.meaning(kind).usual_weight()), [4.0, 2.0, 1.0]);
    let unknown = ["basket_item_removed", "video_disliked", "banner_impression", "impression_click", "teaser"];
    let guesses = [Meaning::Undo, Meaning::Dislike, Meaning::Impression, Meaning::View, Meaning::View];
    assert_eq!(unknown.map(|kind| (rules.is_known(kind), rules.meaning(kind))), guesses.map(|guess| (false, guess)));
    rules.declare("Teaser", "impression".parse().unwrap());
    assert_eq!((rules.is_known("teaser"), rules.meaning("teaser")), (true, Meaning::Impression));
}

#[test]
fn a_chosen_min_rating_applies_to_views_and_never_to_purchases() {
    let likes =
        |rules: EventRules| ["rating", "watch", "purchase"].map(|kind| rules.is_like(rules.meaning(kind), Some(1.0)));
    assert_eq!(likes(EventRules { imported_min_rating: Some(3.0), ..Default::default() }), [false, true, true]);
    assert_eq!(likes(EventRules { chosen_min_rating: Some(3.0), ..Default::default() }), [false, false, true]);
}

#[test]
fn only_dislikes_and_low_ratings_are_explicit() {
    let is_explicit = |(kind, value)| EventRules::default().is_explicit_dislike(kind, value, false);
    let explicit = [("thumbs_down", None), ("rating", Some(-3.0)), ("click", Some(2.0)), ("click", None)];
    let other = [("click", Some(-3.0)), ("return", Some(3.0)), ("remove_from_cart", None), ("watch", Some(0.1))];
    assert_eq!((explicit.map(is_explicit), other.map(is_explicit)), ([true; 4], [false; 4]));
    assert!(!EventRules::default().is_explicit_dislike("rating", Some(5.0), true));
}

#[test]
fn an_item_is_hidden_in_any_spelling() {
    let hides = |fields: Value| is_hidden(fields.as_object().unwrap());
    for name in ["hidden", "Hidden", "IsHidden", "is_hidden"] {
        assert!(
            [json!(true), json!("true"), json!("Yes"), json!("1"), json!(1.0)]
                .iter()
                .all(|on| hides(json!({name: on})))
        );
        assert!(
            ![json!(false), json!("no"), json!(""), json!(0), json!(null)].iter().any(|off| hides(json!({name: off})))
        );
    }
    assert!(!hides(json!({"price_hidden": true})) && !hides(json!({"Hidden": true, "hidden": false})));
    let mut update = json!({"IsHidden": true}).as_object().cloned().unwrap();
    mirror_hidden(&mut update);
    assert_eq!(update["hidden"], true);
}

#[test]
fn times_in_the_future_or_near_1970_are_odd() {
    let odd = |text| odd_time(parse_time(text).unwrap(), parse_time("2027-01-04").unwrap());
    assert_eq!(
        ["2099-01-01", "81", "20270104", "2027-01-04T14:00"].map(odd),
        [Some(OddTime::Future), Some(OddTime::Near1970), None, None]
    );
}
