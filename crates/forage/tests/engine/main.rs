//! The engine through its public interface, on logs whose answers are known.

mod exploration;
mod feedback;
mod forgetting;
mod friends;
mod guests;
mod insight;
mod large;
mod layers;
mod meanings;
mod money;
mod outages;
mod policies;
mod portable;
#[path = "../../../forage-store/tests/store/postgres.rs"]
mod postgres;
mod random;
mod recount;
mod replicas;
mod rows;
mod rules;
mod saving;
mod segments;
mod traffic;
mod upgrade;
mod users;
mod versions;

use forage::{Engine, Event, Item, Recipe, Recommendation, Request, Settings};

const ITEMS: usize = 40;

fn event(user: &str, item: &str, kind: &str) -> Event {
    Event { user: Some(user.into()), item: item.into(), kind: kind.into(), ..Event::default() }
}

fn click(user: &str, item: &str) -> Event {
    event(user, item, "click")
}

fn item(id: &str) -> Item {
    Item { id: id.into(), ..Item::default() }
}

/// Users who each walk eight steps round a ring of items, from a start of their own.
fn walks() -> Vec<Event> {
    let walk = |user: usize| (user..user + 8).map(move |at| click(&format!("u{user}"), &format!("i{}", at % ITEMS)));
    (0..200).flat_map(walk).collect()
}

fn train(engine: Engine, events: &[Event]) -> Engine {
    engine.observe(events).unwrap();
    engine.set_recipe(Recipe { width: Some(16), ..Recipe::default() }).unwrap();
    engine.train(&mut forage::silently).unwrap();
    engine
}

fn empty() -> Engine {
    Engine::in_memory(Settings::default()).unwrap()
}

/// An engine with no events and the items `i0`, `i1` and so on.
fn stocked(items: usize) -> Engine {
    let engine = empty();
    engine.put_items(&(0..items).map(|at| item(&format!("i{at}"))).collect::<Vec<_>>()).unwrap();
    engine
}

fn request(user: &str, n: usize) -> Request {
    Request { user: Some(user.into()), n, ..Request::default() }
}

fn names(slate: &Recommendation) -> Vec<String> {
    slate.items.iter().map(|item| item.item.clone()).collect()
}

/// The likeliest items for a user, untracked.
fn best(engine: &Engine, user: &str, n: usize) -> Vec<String> {
    names(&engine.recommend(&Request { explore: Some(0.0), track: false, ..request(user, n) }).unwrap())
}

/// The chance of a click on one item, untracked.
fn chance(engine: &Engine, user: &str, item: &str) -> f32 {
    let request = Request { candidates: Some(vec![item.into()]), explore: Some(0.0), track: false, ..request(user, 1) };
    engine.recommend(&request).unwrap().items[0].score
}
