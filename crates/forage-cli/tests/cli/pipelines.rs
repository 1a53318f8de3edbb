//! Events that come from a pipeline: compressed, or as a webhook's messages.

use std::io::Write;

use serde_json::{Value, json};
use tempfile::tempdir;

use super::serve::Server;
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
        for field in ["item", "type", "time", "liked"] {
            assert_eq!(column(&live, path, field), column(&imported, path, field), "{path}");
        }
    }
    assert_eq!(column(&live, "/v1/users/u2", "amount"), [5.0; 3]);
    assert_eq!(column(&live, "/v1/users/u1", "amount"), [const { Value::Null }; 3]);
}
