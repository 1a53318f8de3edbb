//! Forage's side of `bench/run scale`, on a directory whose users and items are numbers. It reads commands from standard
//! input, so that it can take turns with its peers, and answers each with a line of JSON.
//!
//! ```text
//! scale DIR USERS
//!
//! answer             every other one of a sample of users answers a slate, so that all parts of a score are at work
//! states MODEL       the vectors of the sampled users, under the model in this file
//! slates [REQUEST]   the median time of a slate for them. REQUEST is JSON, and is by default a plain tracked slate
//! overlap [REQUEST]  how their slates compare with the exact ones
//! batch FIRST COUNT  one batch for these users
//! changes            the longest that a request takes while items are added and a tuned model is published
//! ```

use std::error::Error;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

use forage::{Engine, Item, Recommendation, Request, Settings, UserKey, now};
use forage_model::{Model, Moment};
use forage_store::Store;
use serde_json::{Value, json};

/// The server's.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const SAMPLE: usize = 1000;
/// An exact slate is slow, so only one in this many of the sample is compared.
const COMPARED: usize = 4;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn milliseconds<T>(work: impl FnOnce() -> forage::Result<T>) -> forage::Result<(T, f64)> {
    let started = Instant::now();
    work().map(|result| (result, 1e3 * started.elapsed().as_secs_f64()))
}

fn main() -> Result<()> {
    let [_, dir, users] = &std::env::args().collect::<Vec<_>>()[..] else { return Err("give DIR and USERS".into()) };
    let (engine, stride) = (&Engine::open(dir, Settings::default())?, users.parse::<usize>()? / SAMPLE);
    let sample = &Vec::from_iter((0..SAMPLE).map(|at| (at * stride).to_string()));
    for line in std::io::stdin().lines() {
        let line = line?;
        let (command, rest) = line.split_once(' ').unwrap_or((&line, "{}"));
        let reply = match command {
            "answer" => answer(engine, sample)?,
            "states" => states(dir, rest, sample)?,
            "slates" => slates(engine, sample, &serde_json::from_str(rest)?)?,
            "overlap" => overlap(engine, sample, &serde_json::from_str(rest)?)?,
            "batch" => batch(engine, rest)?,
            "changes" => changes(engine, sample)?,
            _ => return Err(format!("{command} is no command").into()),
        };
        println!("{reply}");
    }
    Ok(())
}

fn ask(user: &str, request: &Request) -> Request {
    Request { user: Some(user.to_owned()), ..request.clone() }
}

/// The clicks follow no taste, so they teach the click model to trust the index's own vectors less.
fn answer(engine: &Engine, users: &[String]) -> Result<Value> {
    for (at, user) in users.iter().step_by(2).enumerate() {
        let slate = engine.recommend(&ask(user, &Request::default()))?;
        engine.feedback(slate.id.ok_or("it is tracked")?, &[&slate.items[at % 10].item])?;
    }
    Ok(json!({"trials": engine.status()?.trials}))
}

fn states(dir: &str, file: &str, users: &[String]) -> Result<Value> {
    let (store, model) = (Store::open_existing(dir)?, Model::from_bytes(&std::fs::read(file)?, file.as_ref())?);
    let state = |user: &String| {
        let history = store.history(store.find_user(user)?.ok_or("each has events")?)?;
        Ok(model.state(&history, model.query(&history, Moment { time: now(), ..Moment::default() })))
    };
    Ok(json!({"states": users.iter().map(state).collect::<Result<Vec<_>>>()?}))
}

fn slates(engine: &Engine, users: &[String], request: &Request) -> Result<Value> {
    let time = |request: Request| milliseconds(|| engine.recommend(&request)).map(|(_, time)| time);
    let mut times = users.iter().map(|user| time(ask(user, request))).collect::<forage::Result<Vec<f64>>>()?;
    times.sort_by(f64::total_cmp);
    Ok(json!({"ms": times[times.len() / 2], "p99_ms": times[times.len() * 99 / 100]}))
}

fn overlap(engine: &Engine, users: &[String], request: &Request) -> Result<Value> {
    let (mut shared, mut all, mut error, mut exact_ms) = (0, 0, 0.0, 0.0);
    // In pairs, since every other user has answered a slate.
    let users = Vec::from_iter(users.chunks(2).step_by(COMPARED).flatten());
    for user in &users {
        let slate = |exhaustive| engine.recommend(&Request { track: false, exhaustive, ..ask(user, request) });
        let (usual, (Recommendation { items: exact, .. }, time)) = (slate(false)?, milliseconds(|| slate(true))?);
        for (one, other) in
            exact.iter().filter_map(|one| Some((one, usual.items.iter().find(|it| it.item == one.item)?)))
        {
            shared += 1;
            error += (other.relevance / one.relevance).ln().abs();
        }
        all += exact.len();
        exact_ms += time / users.len() as f64;
    }
    Ok(json!({"overlap": f64::from(shared) / all as f64, "chance_error": error / shared as f32, "exact_ms": exact_ms}))
}

fn batch(engine: &Engine, range: &str) -> Result<Value> {
    let (first, count) = range.split_once(' ').ok_or("give FIRST and COUNT")?;
    let users =
        Vec::from_iter((first.parse::<usize>()?..).take(count.parse()?).map(|user| UserKey::User(user.to_string())));
    let slates = engine.recommend_many(&users, &Request::default().track(false))?;
    Ok(json!({"items": slates.iter().map(|slate| slate.items.len()).sum::<usize>()}))
}

fn changes(engine: &Engine, users: &[String]) -> Result<Value> {
    let (is_done, untracked) = (AtomicBool::new(false), Request::default().track(false));
    let (changes, slowest_ms) = std::thread::scope(|scope| {
        let requests = scope.spawn(|| {
            let asked = users.iter().cycle().take_while(|_| !is_done.load(Relaxed));
            asked
                .map(|user| milliseconds(|| engine.recommend(&ask(user, &untracked))))
                .try_fold(0.0, |most, one| one.map(|one| one.1.max(most)))
        });
        let add =
            || (0..100).try_for_each(|at| engine.put_items(&[Item { id: format!("new-{at}"), ..Item::default() }]));
        let changes = milliseconds(add).and_then(|add| Ok((add.1 / 100.0, milliseconds(|| engine.learn())?.1)));
        is_done.store(true, Relaxed);
        (changes, requests.join().expect("it does not panic"))
    });
    let ((add_item_ms, tune_ms), slowest_ms) = (changes?, slowest_ms?);
    Ok(json!({"add_item_ms": add_item_ms, "tune_ms": tune_ms, "slowest_ms": slowest_ms}))
}
