//! Forage's side of `bench/run scale`, on a directory whose users and items are numbers. It prints a line of JSON.
//!
//! ```text
//! scale DIR USERS [slates]
//! ```

use std::error::Error;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

use forage::{Engine, Item, Recommendation, Request, Settings};
use serde_json::json;

/// The server's.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const USERS: usize = 300;

fn milliseconds<T>(work: impl FnOnce() -> forage::Result<T>) -> forage::Result<(T, f64)> {
    let started = Instant::now();
    work().map(|result| (result, 1e3 * started.elapsed().as_secs_f64()))
}

fn main() -> Result<(), Box<dyn Error>> {
    let [_, dir, users, only_slates @ ..] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("give DIR and USERS".into());
    };
    let (engine, stride) = (Engine::open(dir, Settings::default())?, users.parse::<usize>()? / USERS);
    let ask = |at: usize| Request { user: Some((at % USERS * stride).to_string()), ..Request::default() };

    // Each user first answers a slate, so that every part of the score is at work, and their state is not cached.
    for at in 0..USERS {
        let slate = engine.recommend(&ask(at))?;
        engine.feedback(slate.id.ok_or("it is tracked")?, &[&slate.items[at % 10].item])?;
    }
    let each = |rules: &dyn Fn(Request) -> Request| {
        let timed = (0..USERS).map(|at| milliseconds(|| engine.recommend(&rules(ask(at)))));
        let (slates, mut times): (Vec<Recommendation>, Vec<f64>) = timed.collect::<forage::Result<_>>()?;
        times.sort_by(f64::total_cmp);
        Ok::<_, forage::Error>((slates, times[USERS / 2]))
    };
    let (_, slate_ms) = each(&|request| request)?;
    if !only_slates.is_empty() {
        println!("{}", json!({ "slate_ms": slate_ms }));
        return Ok(());
    }
    let compare = |filter: Option<&str>| {
        let rules =
            |exhaustive| move |request| Request { filter: filter.map(Into::into), track: false, exhaustive, ..request };
        let ((usual, ms), (exact, exact_ms)) = (each(&rules(false))?, each(&rules(true))?);
        let shared = |(usual, exact): (&Recommendation, &Recommendation)| {
            usual.items.iter().filter(|one| exact.items.iter().any(|other| other.item == one.item)).count()
        };
        let overlap = usual.iter().zip(&exact).map(shared).sum::<usize>() as f64 / (10 * USERS) as f64;
        Ok::<_, forage::Error>(json!({"ms": ms, "exact_ms": exact_ms, "overlap": overlap}))
    };
    let (plain, narrow) = (compare(None)?, compare(Some("price = 7 AND brand < 'brand-2'"))?);

    // The longest that a request takes while items are added and a tuned model is published.
    let is_done = AtomicBool::new(false);
    let (changes, slowest_ms) = std::thread::scope(|scope| {
        let requests = scope.spawn(|| {
            let asked = (0..).take_while(|_| !is_done.load(Relaxed)).map(|at| Request { track: false, ..ask(at) });
            asked
                .map(|request| milliseconds(|| engine.recommend(&request)))
                .try_fold(0.0, |most, one| one.map(|one| one.1.max(most)))
        });
        let add =
            || (0..100).try_for_each(|at| engine.put_items(&[Item { id: format!("new-{at}"), ..Item::default() }]));
        let changes = milliseconds(add).and_then(|add| Ok((add.1 / 100.0, milliseconds(|| engine.learn())?.1)));
        is_done.store(true, Relaxed);
        (changes, requests.join().expect("it does not panic"))
    });
    let ((add_item_ms, tune_ms), slowest_ms) = (changes?, slowest_ms?);
    let figures = json!({
        "slate_ms": slate_ms, "plain": plain, "narrow": narrow,
        "add_item_ms": add_item_ms, "tune_ms": tune_ms, "slowest_ms": slowest_ms,
    });
    println!("{figures}");
    Ok(())
}
