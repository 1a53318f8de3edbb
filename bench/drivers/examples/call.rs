//! Times `Engine::recommend` for the users `1` to `USERS` of a directory, as a floor for the call from Python.

use std::error::Error;
use std::hint::black_box;
use std::time::Instant;

use forage::{Engine, Request, Settings};

fn main() -> Result<(), Box<dyn Error>> {
    let [_, dir, users, rounds] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: call DIR USERS ROUNDS".into());
    };
    let engine = Engine::open(dir, Settings::default())?;
    let request = |user: u32| Request { user: Some(user.to_string()), track: false, ..Request::default() };
    let requests: Vec<Request> = (1..=users.parse()?).map(request).collect();
    let mut microseconds = Vec::new();
    for _ in 0..rounds.parse()? {
        let started = Instant::now();
        for request in &requests {
            black_box(engine.recommend(request)?);
        }
        microseconds.push(started.elapsed().as_secs_f64() * 1e6 / requests.len() as f64);
    }
    println!("{}", serde_json::json!({ "microseconds": microseconds }));
    Ok(())
}
