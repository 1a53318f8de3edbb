//! Times requests for users with different numbers of friends, for `bench/run friends`.
//!
//! Takes a log whose users are numbered from 1.
//! Prints JSON: for each number, the microseconds of a repeated request, and of the first after the user's own click.

use std::error::Error;
use std::time::{Duration, Instant};

use forage::{Engine, Event, Friendship, Recipe, Request, Settings, Store};
use forage_store::Sources;
use serde_json::{Map, json};

const USERS: usize = 100;
const ROUNDS: usize = 10;

fn main() -> Result<(), Box<dyn Error>> {
    let mut store = Store::in_memory()?;
    let sources = Sources { events: std::env::args().skip(1).map(Into::into).collect(), ..Sources::default() };
    store.import(&sources, &Default::default(), |_, _| std::ops::ControlFlow::Continue(()))?;
    let everyone: Vec<String> = (1..=store.user_count()?).map(|user| user.to_string()).collect();
    let engine = Engine::with_store(store, Settings::default())?;
    engine.set_recipe(Recipe { epochs: Some(1), ..Recipe::default() })?;
    engine.train(&mut forage::silently)?;

    let mut results = Map::new();
    // The same users each time, so that only their friends differ.
    let users = &everyone[..USERS];
    for friends in [0, 5, 50, 5000] {
        for (at, user) in users.iter().enumerate() {
            let others = everyone.iter().cycle().skip(USERS + 53 * at).take(friends);
            let edge = |friend: &String| Friendship { user: user.clone(), friend: friend.clone(), weight: None };
            engine.put_friends(&others.map(edge).collect::<Vec<_>>())?;
        }
        let mut spent = [Duration::ZERO; 2];
        // The first round only fills the cache of friends' histories.
        for round in 0..=ROUNDS {
            for user in users {
                let request = Request { user: Some(user.clone()), track: false, ..Request::default() };
                let mut item = String::new();
                for spent in &mut spent {
                    let started = Instant::now();
                    item = engine.recommend(&request)?.items.swap_remove(0).item;
                    *spent += if round > 0 { started.elapsed() } else { Duration::ZERO };
                }
                engine.observe(&[Event { user: request.user, item, ..Event::default() }])?;
            }
        }
        let [after_click, repeated] = spent.map(|spent| spent.as_micros() as usize / (USERS * ROUNDS));
        results.insert(friends.to_string(), json!({ "after_click_us": after_click, "repeated_us": repeated }));
    }
    println!("{}", json!(results));
    Ok(())
}
