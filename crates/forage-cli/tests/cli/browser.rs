//! What a web page can do with a publishable key, and all that it cannot.

use std::time::UNIX_EPOCH;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine as _};
use ring::hmac;
use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

use super::serve::Server;
use super::*;

const KEY: &str = "publishable-0123456789";
const SECRET: &str = "secret-0123456789abcdef0123456789abcdef";
const OPERATOR: &str = "Authorization: Bearer operator-0123456789abcdef";
const ORIGIN: &str = "Origin: https://shop.example.com";
const MINE: &str = "web-0123456789abcdef0123456789abcdef";
const THEIRS: &str = "web-fedcba9876543210fedcba9876543210";
const SETTINGS: [(&str, &str); 5] = [
    ("FORAGE_APP_KEYS", "app-0123456789abcdef"),
    ("FORAGE_OPERATOR_KEYS", "operator-0123456789abcdef"),
    ("FORAGE_PUBLISHABLE_KEYS", KEY),
    ("FORAGE_ORIGINS", "https://shop.example.com"),
    ("FORAGE_TOKEN_SECRETS", SECRET),
];

/// Ann has viewed the item 1, and Bob the item 2.
struct Shop {
    server: Server,
    _folder: TempDir,
}

impl Shop {
    fn open(rate: u32) -> Self {
        let folder = tempdir().unwrap();
        let settings = SETTINGS.map(|(name, value)| format!("{name}={value}")).join(" ");
        let server = Server::start(folder.path(), &format!("export {settings} FORAGE_BROWSER_RATE={rate}"));
        let shop = Self { server, _folder: folder };
        let item = |at| json!({"item": at, "title": format!("Thing {at}"), "cost": at, "shelf": at % 2});
        shop.operate("PUT /v1/items", (0..6).map(item).collect());
        shop.operate("POST /v1/events", json!([{"user": "ann", "item": 1}, {"user": "bob", "item": 2}]));
        shop.operate("PUT /v1/scenarios/public-home", json!({"n": 3, "fields": ["title"]}));
        shop.operate("PUT /v1/scenarios/public-recent", json!({"kind": "recent"}));
        shop.operate(
            "PUT /v1/scenarios/public-even",
            json!({"filter": "shelf = context.shelf", "context": {"shelf": 0}}),
        );
        shop.operate("PUT /v1/scenarios/office", json!({"fields": ["cost"]}));
        shop
    }

    fn operate(&self, request: &str, body: Value) -> Value {
        let (status, answer) = self.server.send(request, OPERATOR, &body.to_string());
        assert!(status < 300, "{request}: {answer}");
        answer
    }

    fn post(&self, route: &str, body: Value) -> (u16, Value) {
        self.server.send(&format!("POST /v1/browser/{route}?key={KEY}"), ORIGIN, &body.to_string())
    }

    fn row(&self, session: &str, token: Option<&str>, row: Value) -> Value {
        let (status, mut answer) = self.post("recommend", json!({"session": session, "token": token, "rows": [row]}));
        assert_eq!(status, 200, "{answer}");
        answer["rows"][0].take()
    }

    fn recent(&self, session: &str, token: Option<&str>) -> Vec<String> {
        items(&self.row(session, token, json!({"scenario": "public-recent"}))["items"])
    }

    fn history(&self, user: &str) -> Vec<String> {
        items(&self.operate(&format!("GET /v1/users/{user}"), Value::Null)["events"])
    }
}

fn items(list: &Value) -> Vec<String> {
    list.as_array().unwrap().iter().map(|entry| entry["item"].as_str().unwrap().to_owned()).collect()
}

fn claims(user: &str, seconds: i64) -> Value {
    json!({"sub": user, "aud": "forage", "exp": UNIX_EPOCH.elapsed().unwrap().as_secs() as i64 + seconds})
}

fn sign(algorithm: &str, claims: &Value, secret: &str) -> String {
    let message =
        [&json!({"alg": algorithm, "typ": "JWT"}), claims].map(|part| BASE64.encode(part.to_string())).join(".");
    let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()), message.as_bytes());
    format!("{message}.{}", BASE64.encode(tag))
}

fn with(mut object: Value, field: &str, value: Value) -> Value {
    object[field] = value;
    object
}

#[test]
fn pages_are_refused_until_every_setting_is_given_and_sound() {
    let folder = tempdir().unwrap();
    for (name, value, message) in [
        ("FORAGE_ORIGINS", None, "set all of"),
        ("FORAGE_TOKEN_SECRETS", None, "set all of"),
        ("FORAGE_TOKEN_SECRETS", Some("short"), "32 characters"),
        ("FORAGE_PUBLISHABLE_KEYS", Some(SECRET), "must differ"),
        ("FORAGE_PUBLISHABLE_KEYS", Some("app-0123456789abcdef"), "must differ"),
        ("FORAGE_ORIGINS", Some("*"), "not an origin"),
        ("FORAGE_ORIGINS", Some("null"), "not an origin"),
        ("FORAGE_ORIGINS", Some("https://shop.example.com/"), "not an origin"),
    ] {
        let mut command = forage(folder.path(), "serve --dir shop --listen 127.0.0.1:0");
        command.envs(SETTINGS).env_remove(name).envs(value.map(|value| (name, value)));
        assert!(failure(command).contains(message), "{name}={value:?}");
    }
    let (server, body) = (Server::start(folder.path(), ""), json!({"session": MINE, "events": []}).to_string());
    assert_eq!(server.send(&format!("POST /v1/browser/events?key={KEY}"), "", &body).0, 403);
    assert_eq!(server.send("POST /v1/browser/events?key=", "", &body).0, 403);
}

#[test]
fn the_key_and_a_token_open_no_other_route() {
    let Shop { server, .. } = &Shop::open(100);
    let (token, document, mut tried) = (sign("HS256", &claims("ann", 600), SECRET), server.get("/openapi.json"), 0);
    for (path, operations) in document["paths"].as_object().unwrap() {
        for (method, operation) in operations.as_object().unwrap() {
            if !matches!(operation["tags"][0].as_str(), Some("browser" | "health")) {
                let request = format!("{} {}?key={KEY}", method.to_uppercase(), path.replace(['{', '}'], ""));
                for bearer in [KEY, &token] {
                    assert_eq!(
                        server.send(&request, &format!("Authorization: Bearer {bearer}"), "{}").0,
                        401,
                        "{request}"
                    );
                }
                tried += 1;
            }
        }
    }
    assert!(tried > 20);
    assert_eq!(server.send(&format!("GET /users?key={KEY}"), ORIGIN, "").0, 401);
    let body = json!({"session": MINE, "events": []}).to_string();
    for (key, origin, status) in [
        (KEY, ORIGIN, 200),
        (KEY, "Origin: https://shop.example.com.example.org", 403),
        (KEY, "Origin: http://shop.example.com", 403),
        (KEY, "Origin: null", 403),
        ("publishable-9876543210", ORIGIN, 403),
    ] {
        assert_eq!(server.send(&format!("POST /v1/browser/events?key={key}"), origin, &body).0, status, "{origin}");
    }
    assert_eq!(server.send(&format!("OPTIONS /v1/browser/events?key={KEY}"), ORIGIN, "").0, 204);
}

#[test]
fn a_page_gets_only_what_a_public_scenario_gives() {
    let shop = Shop::open(100);
    let home = json!({"scenario": "public-home"});
    let slate = shop.row(MINE, None, home.clone());
    assert_eq!(items(&slate["items"]).len(), 3);
    let first = slate["items"][0]["item"].as_str().unwrap();
    assert_eq!(slate["items"][0], json!({"item": first, "fields": {"title": format!("Thing {first}")}}));

    let mut even = items(&shop.row(MINE, None, json!({"scenario": "public-even", "context": {"shelf": 1}}))["items"]);
    even.sort();
    assert_eq!(even, ["0", "2", "4"]);

    shop.operate("POST /v1/experiments", json!({"arms": ["a=default/public-home:1", "b=default/office:99"]}));
    let tested = shop.row(MINE, None, home.clone());
    assert_eq!(tested["arm"], "b");
    assert!(tested["items"][0]["fields"]["cost"].is_null());

    let ask = |body| shop.post("recommend", body).0;
    let others = shop.operate("POST /v1/recommend", json!({"user": "ann"}))["id"].take();
    let wider = json!({
        "user": "ann", "after": others, "filter": "cost > 3", "filter_values": {"x": 1}, "fields": ["cost"], "n": 6,
        "kind": "recent", "candidates": ["1"], "history": ["1"], "placement": "x", "explore": 1, "track": false,
        "boost": [{"filter": "cost > 3", "factor": 9}], "pin": [{"item": "1", "position": 1}],
    });
    for (field, value) in wider.as_object().unwrap() {
        assert_eq!(ask(json!({"session": MINE, "rows": [with(home.clone(), field, value.clone())]})), 422, "{field}");
        assert_eq!(ask(with(json!({"session": MINE, "rows": [home]}), field, value.clone())), 422, "{field}");
    }
    assert_eq!(ask(json!({"session": MINE, "rows": [{}]})), 422);
    assert_eq!(ask(json!({"session": MINE, "rows": [{"scenario": "office"}]})), 404);
    assert_eq!(ask(json!({"session": MINE, "rows": vec![&home; 9]})), 422);
    assert_eq!(ask(json!({"session": "536365", "rows": [home]})), 422);
    assert_eq!(ask(json!({"session": MINE, "token": "x".repeat(70_000), "rows": []})), 413);
}

#[test]
fn a_page_cannot_replace_the_context_of_a_scenario_that_an_experiment_serves_it() {
    let shop = Shop::open(100);
    shop.operate("POST /v1/experiments", json!({"arms": ["a=default/public-home:1", "b=default/public-even:99"]}));
    let slate = shop.row(MINE, None, json!({"scenario": "public-home", "context": {"shelf": 1}}));
    let mut even = items(&slate["items"]);
    even.sort();
    assert_eq!(slate["arm"], "b");
    assert_eq!(even, ["0", "2", "4"]);
}

#[test]
fn only_a_sound_token_acts_as_its_user_and_as_no_other() {
    let (shop, ann) = (Shop::open(100), claims("ann", 600));
    let (anns, bobs) = (sign("HS256", &ann, SECRET), sign("HS256", &claims("bob", 600), SECRET));
    let part = |token: &str, at| token.split('.').nth(at).unwrap().to_owned();
    let view = json!([{"item": 5, "type": "view"}]);
    for token in [
        sign("HS256", &claims("ann", -1), SECRET),
        sign("HS256", &claims("ann", 7200), SECRET),
        sign("HS256", &with(ann.clone(), "exp", Value::Null), SECRET),
        sign("HS256", &with(ann.clone(), "nbf", ann["exp"].clone()), SECRET),
        sign("HS256", &with(ann.clone(), "aud", "billing".into()), SECRET),
        sign("HS256", &ann, KEY),
        sign("none", &ann, SECRET),
        format!("{}.{}.", part(&sign("none", &ann, SECRET), 0), part(&anns, 1)),
        [part(&bobs, 0), part(&anns, 1), part(&bobs, 2)].join("."),
        "ann".to_owned(),
    ] {
        let rows = json!([{"scenario": "public-recent"}]);
        assert_eq!(shop.post("recommend", json!({"session": MINE, "token": token, "rows": rows})).0, 401, "{token}");
        assert_eq!(shop.post("events", json!({"session": MINE, "token": token, "events": view})).0, 401, "{token}");
    }
    assert!(shop.recent(MINE, None).is_empty());
    assert_eq!(shop.recent(MINE, Some(&anns)), ["1"]);
    assert_eq!(shop.recent(THEIRS, Some(&bobs)), ["2"]);
    let as_ann = json!([{"item": 5, "type": "view", "user": "ann"}]);
    assert_eq!(shop.post("events", json!({"session": THEIRS, "token": bobs, "events": as_ann})).0, 422);
    assert_eq!(shop.post("events", json!({"session": THEIRS, "user": "ann", "events": view})).0, 422);

    shop.post("events", json!({"session": MINE, "events": [{"item": 3, "type": "view", "age": 0}]}));
    assert_eq!(shop.history("ann"), ["1"]);
    shop.post("events", json!({"session": MINE, "token": anns, "events": view}));
    assert_eq!(shop.history("ann"), ["1", "3", "5"]);
    assert_eq!(shop.history("bob"), ["2"]);
    assert!(shop.recent(MINE, None).is_empty(), "the session alone shows nothing of its user");
}

#[test]
fn a_page_cannot_answer_anothers_slate_invent_an_item_or_report_money() {
    let shop = Shop::open(100);
    let send = |session, event: Value| shop.post("events", json!({"session": session, "events": [event]}));
    let receipt =
        |stored, duplicates, dropped| (200, json!({"stored": stored, "duplicates": duplicates, "dropped": dropped}));
    let slate = shop.row(THEIRS, Some(&sign("HS256", &claims("ann", 600), SECRET)), json!({"scenario": "public-home"}));
    let seen = json!({"type": "impression", "item": slate["items"][0]["item"], "recommendation": slate["id"]});
    let bare = slate["id"].as_str().unwrap().split('.').next().unwrap();
    assert_eq!(send(MINE, seen.clone()), receipt(0, 0, 1));
    assert_eq!(send(MINE, with(seen.clone(), "recommendation", bare.into())), receipt(0, 0, 1));
    assert_eq!(send(THEIRS, seen), receipt(1, 0, 0));

    assert_eq!(send(MINE, json!({"type": "click", "item": "<b>new</b>"})), receipt(0, 0, 1));
    assert_eq!(send(MINE, json!({"type": "refund", "item": 1})).0, 422);
    assert_eq!(send(MINE, json!({"type": "rating", "item": 1, "value": 1e9})).0, 422);

    let bought = json!({"type": "purchase", "item": 1, "id": "order-1", "value": 1e6, "amount": 1e6});
    assert_eq!(send(MINE, bought.clone()), receipt(1, 0, 0));
    assert_eq!(send(MINE, bought), receipt(0, 1, 0));
    let stored = &shop.operate(&format!("GET /v1/sessions/{MINE}"), Value::Null)["events"][0];
    assert_eq!(
        [&stored["type"], &stored["value"], &stored["amount"]],
        [&json!("purchase"), &Value::Null, &Value::Null]
    );
    let real = json!([{"user": "bob", "type": "purchase", "item": 1, "id": "order-1", "amount": 5}]);
    assert_eq!(shop.operate("POST /v1/events", real)["stored"], 1);
    assert_eq!(shop.operate("GET /v1/users/bob", Value::Null)["events"][1]["amount"], 5.0);
}

#[test]
fn one_address_is_limited_whatever_it_claims_to_be() {
    let Shop { server, .. } = &Shop::open(1);
    let (request, body) = (format!("POST /v1/browser/events?key={KEY}"), json!({"session": MINE, "events": []}));
    let from = |hops: &str| server.send(&request, &format!("X-Forwarded-For: {hops}"), &body.to_string()).0;
    assert!((0..200).any(|claim| from(&format!("198.51.100.{claim}, 192.0.2.1")) == 429));
    assert_eq!(from("192.0.2.2"), 200);
}
