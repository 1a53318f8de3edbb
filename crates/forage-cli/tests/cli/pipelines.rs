//! Events that come from a pipeline: compressed, on standard input, or as a webhook's messages.

use std::io::Write;
use std::process::Stdio;

use serde_json::{Value, json};
use tempfile::tempdir;

use super::serve::{Server, wait_until};
use super::*;

const SEGMENT: &str = include_str!("../../../forage-data/tests/exports/nested-segment.jsonl");

#[test]
fn a_gzip_body_is_read_within_the_size_limit() {
    let folder = tempdir().unwrap();
    let server = Server::start(folder.path(), "");
    let gzip = |padding| {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        write!(encoder, r#"[{{"user": "ann", "item": "tea"}}]{}"#, " ".repeat(padding)).unwrap();
        encoder.finish().unwrap()
    };
    let send = |encoding, body: &[u8]| {
        server.try_send("POST /v1/events", &format!("Content-Encoding: {encoding}"), body).unwrap().0
    };
    assert_eq!(send("gzip", &gzip(8 << 20)), 413);
    assert_eq!(send("gzip", &gzip(0)[..20]), 400);
    assert_eq!(send("br", b"[]"), 415);
    assert_eq!(send("gzip", &gzip(1 << 20)), 200);
    assert_eq!(server.get("/v1/status")["events"], 1);
}

#[test]
fn the_webhook_stores_what_an_import_of_its_messages_does_and_each_once() {
    let (live, imported) = (tempdir().unwrap(), tempdir().unwrap());
    std::fs::write(imported.path().join("log.jsonl"), SEGMENT).unwrap();
    stdout(forage(imported.path(), "import log.jsonl --dir shop"));
    let [live, imported] = [&live, &imported].map(|folder| Server::start(folder.path(), ""));

    let messages: Vec<Value> = SEGMENT.lines().map(|line| line.parse().unwrap()).collect();
    let post = |body| live.ok("POST /v1/webhooks/segment", body);
    assert_eq!(post(messages[0].clone())["stored"], 1);
    assert_eq!(post(json!({"batch": messages})), json!({"stored": 6, "duplicates": 1}));
    assert_eq!(post(json!(messages)), json!({"stored": 0, "duplicates": 7}));
    assert_eq!(post(json!({"type": "page", "anonymousId": "a1", "properties": {"path": "/"}}))["stored"], 0);

    let column = |server: &Server, path, field: &str| {
        Vec::from_iter(server.get(path)["events"].as_array().unwrap().iter().map(|event| event[field].clone()))
    };
    for path in ["/v1/users/u1", "/v1/users/u2", "/v1/sessions/a2"] {
        for field in ["item", "type", "time", "liked", "amount"] {
            assert_eq!(column(&live, path, field), column(&imported, path, field), "{path}");
        }
    }
    assert_eq!(column(&live, "/v1/users/u2", "amount"), [5.0; 3]);
    assert_eq!(column(&live, "/v1/users/u1", "amount"), [const { Value::Null }; 3]);
}

#[test]
fn a_followed_stream_reaches_a_running_server_line_by_line_and_answers_its_slates() {
    let folder = tempdir().unwrap();
    let server = Server::start(folder.path(), "");
    server.ok("PUT /v1/items", json!([{"item": "tea"}, {"item": "mug"}]));
    let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_forage"));
    command.args(["import", "--follow", "--dir", "shop"]).current_dir(folder.path());
    let mut follower = command.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    let mut input = follower.stdin.take().unwrap();
    let mut send = |event: Value, total: usize| {
        writeln!(input, "{event}").unwrap();
        wait_until(|| server.get("/v1/status")["events"] == total);
    };
    let recent = |user| server.ok("POST /v1/recommend", json!({"user": user, "kind": "recent", "track": false}));

    send(json!({"session": "s", "item": "tea"}), 1);
    // The follower has met the session, and is not told of its login.
    server.ok("POST /v1/events", json!([{"session": "s", "user": "ann", "item": "tea"}]));
    send(json!({"session": "s", "item": "mug"}), 3);
    assert_eq!(server.get("/v1/sessions/s")["total"], 1);

    assert_eq!(recent("ann")["items"][0]["item"], "tea");
    server.ok("POST /v1/recommend", json!({"user": "ann", "candidates": ["mug"], "placement": "home"}));
    let home = || server.get("/v1/stats?span=hour&by=placement")["rows"][0].take();
    wait_until(|| home()["impressions"] == 1);
    send(json!({"customer_id": "ann", "sku": "mug", "event_type": "purchase", "amount": 7.5}), 4);
    assert_eq!([&home()["clicks"], &home()["revenue"]], [&json!(1), &json!(7.5)]);
    assert_eq!(recent("ann")["items"][0]["item"], "mug");
    drop(input);
    assert!(follower.wait().unwrap().success());
}

#[test]
fn a_stream_that_is_read_again_adds_nothing_twice_and_a_bad_line_costs_only_itself() {
    let folder = tempdir().unwrap();
    let follow = |dir: &str, lines: &str| {
        let mut command = forage(folder.path(), &format!("import --follow - --dir {dir}"));
        command.write_stdin(lines);
        command
    };
    let counts = |dir, lines| {
        let report = json(follow(dir, lines));
        ["events", "already_present", "skipped"].map(|count| report[count].as_u64().unwrap())
    };
    let rows = (0..5000).map(|row| format!("u{},tea,{}\n", row / 2 % 7, 1_700_000_000 + row / 2));
    let table = format!("user,item,time\n{}oops\nann,mug,never\n", rows.collect::<String>());
    assert_eq!([counts("table", &table), counts("table", &table)], [[5000, 0, 2], [0, 5000, 2]]);

    let long = "x".repeat(2 << 20);
    let messages = format!("{SEGMENT}{{\"user\": \"ann\"\n{long}\n{{\"user\": \"ann\", \"item\": \"tea\"}}");
    assert_eq!([counts("json", &messages), counts("json", &messages)], [[8, 0, 2], [1, 7, 2]]);

    assert!(failure(follow("wrong", "{\"who\": 1, \"what\": 2}\n")).contains("--column"));
    assert!(failure(follow("dates", "user,item,time\nann,tea,01/02/2024\n")).contains("--date-order"));
}
