//! `forage serve --database`.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use serde_json::json;
use tempfile::tempdir;

use super::serve::{Server, wait_until, walks};
use super::*;
use crate::postgres::{POSTGRES, Postgres};

fn replica(folder: &Path, url: &str) -> Server {
    Server::start(folder, &format!("set -- --database {url}"))
}

fn leader(replicas: &[Server]) -> usize {
    let leaders =
        || (0..replicas.len()).filter(|&at| replicas[at].get("/v1/status")["leader"] == true).collect::<Vec<_>>();
    wait_until(|| leaders().len() == 1);
    leaders()[0]
}

#[test]
fn killing_the_trainer_and_restarting_the_database_loses_nothing() {
    let Some(mut database) = Postgres::start() else { return };
    let (folder, url) = (tempdir().unwrap(), database.database());
    let replicas = [(); 3].map(|()| replica(folder.path(), &url));
    replicas[0].ok("POST /v1/events", walks());
    replicas.iter().for_each(|replica| replica.wait_for_version(1));
    replicas[1].ok("POST /v1/events", json!([{"user": "0", "item": 8}]));
    assert_eq!(replicas[2].best("0"), "9");

    let (trainer, is_done) = (leader(&replicas), AtomicBool::new(false));
    let survivors = || replicas.iter().enumerate().filter(|&(at, _)| at != trainer).map(|(_, replica)| replica);
    // Each client sends an event until it is acknowledged, to one replica after another.
    let client = |user: usize| {
        let (mut sent, mut turn) = (0, replicas.iter().cycle().skip(user));
        while !is_done.load(Relaxed) {
            let event = json!([{"user": format!("client{user}"), "item": sent % 30, "id": format!("{user}-{sent}")}]);
            let ask = json!({"user": format!("client{user}")});
            let mut is_ok = |request, body: &serde_json::Value| {
                turn.next().unwrap().try_send(request, "", body.to_string()).is_ok_and(|answer| answer.0 == 200)
            };
            is_ok("POST /v1/recommend", &ask);
            wait_until(|| is_ok("POST /v1/events", &event));
            sent += 1;
        }
        sent
    };
    let sent: Vec<usize> = std::thread::scope(|scope| {
        let clients: Vec<_> = (0..3).map(|user| scope.spawn(move || client(user))).collect();
        let events = || survivors().next().unwrap().get("/v1/status")["events"].as_u64();
        let goes_on = || {
            wait_until(|| events().is_some());
            let before = events();
            wait_until(|| events() > before.map(|events| events + 30));
        };
        let disaster = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            goes_on();
            replicas[trainer].kill();
            goes_on();
            database.restart();
            goes_on();
        }));
        is_done.store(true, Relaxed);
        disaster.unwrap();
        clients.into_iter().map(|client| client.join().unwrap()).collect()
    });

    let total = 1201 + sent.iter().sum::<usize>();
    for replica in survivors() {
        (0..3).for_each(|user| assert_eq!(replica.get(&format!("/v1/users/client{user}"))["total"], sent[user]));
        assert_eq!(replica.get("/v1/status")["events"], total);
    }
    // A deletion makes the next training certain to be published, and the log's growth sets one off.
    let survivors: Vec<Server> =
        replicas.into_iter().enumerate().filter(|&(at, _)| at != trainer).map(|at| at.1).collect();
    let follower = &survivors[1 - leader(&survivors)];
    let version = follower.get("/v1/status")["version"].as_u64();
    follower.send("DELETE /v1/users/client0", "", "");
    (0..total / 1200 + 1).for_each(|_| _ = follower.ok("POST /v1/events", walks()));
    wait_until(|| survivors.iter().all(|replica| replica.get("/v1/status")["version"].as_u64() > version));
}

#[test]
fn a_directory_moves_to_the_database_with_one_command_and_comes_back_by_backup() {
    let Some(url) = POSTGRES.as_ref().map(Postgres::database) else { return };
    let folder = tempdir().unwrap();
    let run = |arguments: &str| forage(folder.path(), &arguments.replace("URL", &url));
    let server = Server::start(folder.path(), "");
    server.ok("POST /v1/events", walks());
    server.wait_for_version(1);
    assert!(failure(run("move --dir shop --database URL")).contains("stop it first"));
    drop(server);
    assert!(failure(run("serve --dir shop --database URL --listen 127.0.0.1:0")).contains("forage move"));

    assert_eq!(json(run("move --dir shop --database URL"))["events"], 1200);
    assert!(failure(run("move --dir shop --database URL")).contains("nothing is overwritten"));
    stdout(run("backup --database URL copy.bak"));
    stdout(run("restore copy.bak --dir back"));
    let slates = ["--dir shop", "--database URL", "--dir back"]
        .map(|place| stdout(run(&format!("recommend --all-users {place}"))));
    assert!(slates[0] == slates[1] && slates[0] == slates[2]);
    let mut ambiguous = run("rollback --dir back");
    ambiguous.env("FORAGE_DATABASE", &url);
    assert!(failure(ambiguous).contains("leave one of them out"));
    let refusal = failure(run("export out --database postgres://ann:hush@localhost:1/shop"));
    assert!(refusal.contains("cannot be reached") && !refusal.contains("hush"), "{refusal}");
}
