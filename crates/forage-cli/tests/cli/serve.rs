//! `forage serve`, and the commands that work beside it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::tempdir;

use super::*;

const APP: &str = "app-0123456789abcdef";
const OPERATOR: &str = "operator-0123456789abcdef";

pub struct Server {
    process: Child,
    address: String,
}

impl Drop for Server {
    /// With SIGKILL.
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).unwrap();
    }
}

impl Server {
    /// Serves `shop` in `folder`, after the shell has run `prelude`.
    pub fn start(folder: &Path, prelude: &str) -> Self {
        let script = format!("{prelude}\nexec \"$0\" serve --dir shop --listen 127.0.0.1:0 \"$@\"");
        let mut shell = std::process::Command::new("sh");
        shell.args(["-c", &script, env!("CARGO_BIN_EXE_forage")]).current_dir(folder).stderr(Stdio::piped());
        let mut process = shell.spawn().unwrap();
        let (mut log, mut line) = (BufReader::new(process.stderr.take().unwrap()), String::new());
        log.read_line(&mut line).unwrap();
        let address = line.parse::<Value>().expect(&line)["address"].as_str().unwrap().to_owned();
        std::thread::spawn(move || std::io::copy(&mut log, &mut std::io::sink()));
        Self { process, address }
    }

    pub fn kill(&self) {
        Command::new("sh").args(["-c", &format!("kill -KILL {}", self.process.id())]).assert().success();
    }

    /// The status and body of the answer to a request such as `GET /`. `header` replaces the usual one of its name.
    pub fn send(&self, request: &str, header: &str, body: &str) -> (u16, Value) {
        self.try_send(request, header, body).unwrap()
    }

    pub fn try_send(&self, request: &str, header: &str, body: impl AsRef<[u8]>) -> std::io::Result<(u16, Value)> {
        let body = body.as_ref();
        let usual = [format!("Host: {}", self.address), "Content-Type: application/json".to_owned()];
        let headers =
            usual.iter().map(|usual| &**usual).filter(|usual| usual.split(':').next() != header.split(':').next());
        let headers: String = headers.chain(header.lines()).flat_map(|line| [line, "\r\n"]).collect();
        let request =
            format!("{request} HTTP/1.1\r\n{headers}Connection: close\r\nContent-Length: {}\r\n\r\n", body.len());
        let (mut stream, mut answer) = (TcpStream::connect(&self.address)?, String::new());
        stream.write_all(&[request.as_bytes(), body].concat()).and_then(|()| stream.read_to_string(&mut answer))?;
        let (head, body) = answer.split_once("\r\n\r\n").ok_or(std::io::ErrorKind::UnexpectedEof)?;
        let status = head[9..12].parse().unwrap();
        assert_eq!(status >= 400, head.contains("application/problem+json"), "{answer}");
        Ok((status, body.parse().unwrap_or_else(|_| body.into())))
    }

    pub fn ok(&self, request: &str, body: Value) -> Value {
        let (status, answer) = self.send(request, "", &body.to_string());
        assert!(status < 300, "{request}: {answer}");
        answer
    }

    pub fn get(&self, path: &str) -> Value {
        self.send(&format!("GET {path}"), "", "").1
    }

    pub fn best(&self, user: &str) -> Value {
        self.ok("POST /v1/recommend", json!({"user": user, "explore": 0, "track": false}))["items"][0]["item"].take()
    }

    pub fn wait_for_version(&self, version: u64) {
        wait_until(|| self.get("/v1/status")["version"] == version);
    }
}

#[track_caller]
pub fn wait_until(mut holds: impl FnMut() -> bool) {
    for _ in 0..6000 {
        if holds() {
            return;
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    panic!("it never came about");
}

/// Users who each walk eight steps round a ring of 30 items.
pub fn walks() -> Value {
    (0..150).flat_map(|user| (user..user + 8).map(move |at| json!({"user": user, "item": at % 30}))).collect()
}

#[test]
fn an_empty_server_learns_by_itself_and_follows_train_and_rollback() {
    let folder = tempdir().unwrap();
    let server = Server::start(folder.path(), "");
    assert_eq!(server.ok("POST /v1/recommend", json!({}))["items"], json!([]));
    server.ok("POST /v1/events", walks());
    server.wait_for_version(1);
    assert_eq!(server.best("0"), "8");
    server.ok("POST /v1/events", json!([{"user": "0", "item": 8}]));
    assert_eq!(server.best("0"), "9");
    assert_eq!(json(forage(folder.path(), "recommend --dir shop --user 0 --explore 0"))[0]["item"], "9");

    std::fs::write(folder.path().join("more.csv"), "user,item\nann,3\nann,4\n").unwrap();
    std::fs::write(folder.path().join("items.csv"), "item,price\n5,1\n6,2\n").unwrap();
    stdout(forage(folder.path(), "train more.csv --items items.csv --dir shop"));
    server.wait_for_version(2);
    assert_eq!(server.best("ann"), "5");
    assert_eq!(server.get("/v1/items/5/similar?filter=price%3E0")["items"][0]["item"], "6");
    assert_eq!(json(forage(folder.path(), "recommend --dir shop --user ann --filter price=2"))[0]["item"], "6");
    stdout(forage(folder.path(), "rollback --dir shop"));
    server.wait_for_version(1);
    assert!(failure(forage(folder.path(), "serve --dir shop --listen 127.0.0.1:0")).contains("another"));
}

#[test]
fn what_was_acknowledged_survives_a_kill_and_a_stop_saves_the_impressions() {
    let folder = tempdir().unwrap();
    let events = json!([{"user": "a/b", "item": 1, "id": 7, "time": 1_700_000_000, "type": "cart", "value": 2}]);
    Server::start(folder.path(), "").ok("POST /v1/events", events.clone());

    let mut server = Server::start(folder.path(), "");
    assert_eq!(server.ok("POST /v1/events", events), json!({"stored": 0, "duplicates": 1}));
    let kept = json!([{"item": "1", "type": "cart", "time": "2023-11-14T22:13:20.000Z", "value": 2.0, "liked": true}]);
    assert_eq!(server.get("/v1/users/a%2Fb")["events"], kept);
    server.ok("POST /v1/recommend", json!({"user": "c"}));
    Command::new("sh").args(["-c", &format!("kill {}", server.process.id())]).assert().success();
    assert!(server.process.wait().unwrap().success());
    assert_eq!(json(forage(folder.path(), "export --dir shop out"))["impressions"], 1);
}

#[test]
fn a_bad_request_names_its_field_and_stores_nothing() {
    let folder = tempdir().unwrap();
    let server = Server::start(folder.path(), "");
    let good = json!({"user": "a", "item": "b"});
    for (request, body, status, field) in [
        ("POST /v1/events", json!([good, {"user": "a"}]), 422, "[1].item"),
        ("POST /v1/events", json!([good, {"item": "b"}]), 422, "[1].user"),
        ("POST /v1/events", json!([{"user": "a".repeat(513), "item": "b"}]), 422, "[0].user"),
        ("POST /v1/events", json!([{"user": "a", "item": "b", "time": "soon"}]), 422, "[0].time"),
        ("POST /v1/events", json!([{"user": "a", "item": "b", "time": 9e99}]), 422, "[0].time"),
        ("POST /v1/events", json!(vec![good.clone(); 10_001]), 422, ""),
        ("POST /v1/events", json!("x".repeat(9 << 20)), 413, ""),
        ("POST /v1/recommend", json!({"n": 1001}), 422, "n"),
        ("POST /v1/recommend", json!({"usr": "a"}), 422, "usr"),
        ("POST /v1/recommend", json!(["ann", "bob"]), 422, ""),
        ("POST /v1/rollback", json!([1]), 422, ""),
        ("POST /v1/recommend", json!({"explore": 2}), 422, "explore"),
        ("POST /v1/recommend", json!({"filter": "("}), 422, "filter"),
        ("POST /v1/recommend", json!({"after": "1"}), 404, "after"),
        ("POST /v1/rollback", json!({}), 409, "to"),
        ("GET /v1/users/a", json!({}), 404, "user"),
        ("GET /v1/users/a?limit=x", json!({}), 400, ""),
        ("GET /v1/events", json!({}), 405, ""),
    ] {
        let (found, problem) = server.send(request, "", &body.to_string());
        assert_eq!((found, problem["field"].as_str().unwrap_or("")), (status, field), "{problem}");
    }
    assert_eq!(server.send("POST /v1/events", "", "[{").0, 400);
    assert_eq!(server.send("POST /v1/events", "", "[] []").0, 400);
    assert_eq!(server.get("/v1/status")["events"], 0);
    assert!(server.get("/metrics").as_str().unwrap().contains(r#"count{route="/v1/events",status="413"} 1"#));
}

#[test]
fn without_keys_only_this_machines_programs_are_served() {
    let folder = tempdir().unwrap();
    assert!(failure(forage(folder.path(), "serve --dir shop --listen 0.0.0.0:0")).contains("needs keys"));
    let server = Server::start(folder.path(), "");
    let own = format!("Origin: http://{}", server.address);
    let headers =
        ["Origin: https://shop.example", "Origin: null", "Host: shop.example", "Content-Type: text/plain", &own];
    assert_eq!(headers.map(|header| server.send("POST /v1/events", header, "[]").0), [403, 403, 403, 415, 200]);
}

#[test]
fn each_key_opens_its_own_routes_and_the_environment_overrides_the_file() {
    let folder = tempdir().unwrap();
    let settings = format!("app_keys = ['{APP}']\noperator-keys = ['overridden-0123456789']\nskip_after = '1m'");
    std::fs::write(folder.path().join("forage.toml"), settings).unwrap();
    let server =
        Server::start(folder.path(), &format!("export FORAGE_CONFIG=forage.toml FORAGE_OPERATOR_KEYS={OPERATOR}"));
    let statuses = |request| {
        ["", "overridden-0123456789", APP, OPERATOR]
            .map(|key| server.send(request, &format!("Authorization: Bearer {key}"), "{}").0)
    };
    assert_eq!(statuses("GET /readyz"), [200; 4]);
    assert_eq!(statuses("POST /v1/recommend"), [401, 401, 200, 200]);
    assert_eq!(statuses("DELETE /v1/users/a"), [401, 401, 403, 204]);
    assert_eq!(statuses("GET /metrics"), [401, 401, 403, 200]);
    assert_eq!(statuses("GET /"), [401, 401, 401, 200]);
    // A browser's login, with the operator's key as its password, opens only the pages.
    let login = "Authorization: Basic bWU6b3BlcmF0b3ItMDEyMzQ1Njc4OWFiY2RlZg==";
    assert_eq!(["GET /users", "POST /v1/train"].map(|request| server.send(request, login, "").0), [200, 401]);

    std::fs::write(folder.path().join("forage.toml"), "app_key = 'x'").unwrap();
    assert!(failure(forage(folder.path(), "serve --config forage.toml")).contains("\"app_key\""));
    assert!(
        failure(forage(folder.path(), &format!("serve --dir x --app-keys {APP} --operator-keys {APP}")))
            .contains("own")
    );
}

#[test]
fn a_connection_too_many_is_told_to_try_again() {
    let folder = tempdir().unwrap();
    let server = Server::start(folder.path(), "export FORAGE_MAX_CONNECTIONS=2");
    let idle = [(); 2].map(|()| TcpStream::connect(&server.address).unwrap());
    assert_eq!(["GET /readyz", "GET /healthz"].map(|request| server.send(request, "", "").0), [503, 200]);
    drop(idle);
    let metrics = (0..1000).map(|_| server.send("GET /metrics", "", "")).find(|(status, _)| *status == 200);
    assert!(metrics.unwrap().1.as_str().unwrap().contains("status=\"503\""));
}

#[test]
fn a_directory_given_by_a_flag_wins_over_the_files_database() {
    let folder = tempdir().unwrap();
    std::fs::write(folder.path().join("forage.toml"), "database = 'no address'").unwrap();
    assert_eq!(Server::start(folder.path(), "export FORAGE_CONFIG=forage.toml").send("GET /readyz", "", "").0, 200);
}

#[test]
fn a_full_disk_refuses_writes_and_serving_goes_on() {
    let folder = tempdir().unwrap();
    let server = Server::start(folder.path(), "ulimit -f 1000");
    let batch = (0..50).map(|item| json!({"user": "a", "item": item})).collect::<Value>().to_string();
    let statuses = std::iter::repeat_with(|| server.send("POST /v1/events", "", &batch).0).take(10_000);
    let (stored, refusal) = statuses.enumerate().find(|&(_, status)| status != 200).unwrap();
    assert_eq!(refusal, 507);
    for user in 0..200 {
        assert_eq!(server.ok("POST /v1/recommend", json!({"user": user}))["items"].as_array().unwrap().len(), 10);
    }
    drop(server);
    assert_eq!(Server::start(folder.path(), "").get("/v1/users/a")["total"], 50 * stored);
}

#[test]
fn a_backup_and_an_export_taken_while_serving_each_give_the_shop_back() {
    let folder = tempdir().unwrap();
    let (server, run) = (Server::start(folder.path(), ""), |arguments| forage(folder.path(), arguments));
    server.ok(
        "PUT /v1/items",
        json!([{"item": 1, "title": "=1+1, \n\"x\"", "tags": ["a"], "price": 1.5}, {"item": "007", "hidden": true}]),
    );
    server.ok("PUT /v1/friends", json!([{"user": 1, "friend": 2, "weight": 0.5}]));
    server.ok(
        "POST /v1/events",
        json!([{"user": "é, b", "item": 1, "type": "rating", "value": 2}, {"session": "s", "item": "007"}]),
    );
    server.ok("POST /v1/events", walks());
    server.wait_for_version(1);

    stdout(run("backup --dir shop copy.bak"));
    assert!(failure(run("backup --dir shop copy.bak")).contains("nothing is overwritten"));
    assert!(failure(run("restore copy.bak --dir shop")).contains("nothing is overwritten"));
    stdout(run("restore copy.bak --dir restored"));
    assert_eq!(json(run("recommend --dir restored --user 0 --explore 0"))[0]["item"], "8");

    stdout(run("export --dir shop first"));
    stdout(run("train first --dir reread --epochs 1"));
    stdout(run("export --dir reread second"));
    stdout(run("export --dir restored third"));
    let lines = |export: &str| {
        let text = ["events", "items", "friends"]
            .map(|file| std::fs::read_to_string(folder.path().join(format!("{export}/{file}.jsonl"))).unwrap());
        let mut lines: Vec<String> = text.concat().lines().map(String::from).collect();
        lines.sort();
        lines
    };
    assert_eq!(lines("first").len(), 1202 + 31 + 1);
    assert!(lines("first") == lines("third"));
    let (first, second) = (lines("first"), lines("second"));
    assert_eq!((first.iter().zip(&second).find(|(a, b)| a != b), first.len()), (None, second.len()));

    let mut bytes = std::fs::read(folder.path().join("copy.bak")).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    std::fs::write(folder.path().join("damaged.bak"), bytes).unwrap();
    assert!(failure(run("restore damaged.bak --dir nothing")).contains("cannot restore"));
    assert!(failure(run("recommend --dir nothing --user 0")).contains("there is no recommender"));
}

#[test]
fn forgetting_by_command_or_route_reaches_a_running_server() {
    let folder = tempdir().unwrap();
    let run = |arguments| forage(folder.path(), arguments);
    let server = Server::start(folder.path(), "");
    server.ok("POST /v1/events", walks());
    server.wait_for_version(1);
    let events = || server.get("/v1/status")["events"].take();
    assert!(failure(run("forget --dir shop")).contains("--since"));
    assert_eq!(server.send("POST /v1/forget", "", "{}").0, 422);

    assert_eq!(json(run("forget --dir shop --user 0 --dry-run"))["events"], 8);
    assert_eq!(server.ok("POST /v1/forget", json!({"item": 7, "dry_run": true}))["users"], 40);
    assert_eq!(server.ok("POST /v1/forget", json!({"item": 7, "until": "2001-01-01"}))["events"], 0);
    assert_eq!(events(), 1200);

    assert_eq!(json(run("forget --dir shop --user 0"))["events"], 8);
    server.wait_for_version(2);
    assert_eq!((events(), server.get("/v1/users/0")["total"].take()), (json!(1192), json!(0)));
    assert_eq!(server.ok("POST /v1/forget", json!({"item": 7, "since": "2001-01-01"}))["events"], 39);
    assert_eq!(events(), 1153);
    server.wait_for_version(3);
}

#[test]
fn a_server_without_keys_refuses_what_a_proxy_forwarded() {
    let folder = tempdir().unwrap();
    let server = Server::start(folder.path(), "");
    for header in ["X-Forwarded-For: 192.0.2.1", "Forwarded: for=192.0.2.1", "X-Real-IP: 192.0.2.1", "Via: 1.1 Caddy"] {
        assert_eq!(server.send("GET /v1/status", header, "").0, 403, "{header}");
    }
    assert_eq!(server.send("GET /v1/status", "", "").0, 200);
}

#[test]
fn slates_go_on_while_posts_wait_for_a_stuck_store() {
    let folder = tempdir().unwrap();
    let server = Server::start(folder.path(), "set -- --max-connections 32");
    let mut store = forage::Store::open(folder.path().join("shop")).unwrap();
    let body = r#"[{"user": "ann", "item": "tea"}]"#;
    let post = |_| {
        let mut stream = TcpStream::connect(&server.address).unwrap();
        let headers = format!("Host: localhost\r\nContent-Type: application/json\r\nContent-Length: {}", body.len());
        write!(stream, "POST /v1/events HTTP/1.1\r\n{headers}\r\n\r\n{body}").map(|()| stream).unwrap()
    };
    let while_locked = store.transaction(|_| {
        let mut posts = vec![post(0)];
        // The first post is being written by now, and so the others stay in the queue.
        std::thread::sleep(Duration::from_millis(500));
        posts.extend((1..40).map(post));
        wait_until(|| server.try_send("POST /v1/recommend", "", "{}").is_ok_and(|answer| answer.0 == 200));
        Ok::<_, forage::StoreError>(posts)
    });
    let is_stored = |mut post: TcpStream| {
        let mut status = [0; 12];
        post.read_exact(&mut status).is_ok() && status.ends_with(b"200")
    };
    let stored = while_locked.unwrap().into_iter().map(is_stored).filter(|&is_stored| is_stored).count();
    assert!((16..40).contains(&stored) && server.get("/v1/status")["events"] == stored, "{stored}");
}
