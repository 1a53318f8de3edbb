//! Starts from nothing, and learns in the background which of 50 items its visitors click.
//!
//! `cargo run --release -p forage --example learn_live`

use forage::{Engine, Item, Request, Settings};

fn main() -> forage::Result<()> {
    let engine = Engine::in_memory(Settings::default())?;
    let item = |number| Item { id: format!("item-{number}"), ..Item::default() };
    engine.put_items(&(0..50).map(item).collect::<Vec<_>>())?;
    let learning = engine.learn_in_background(1)?;

    for round in 1..=5 {
        let mut clicks = 0;
        for visitor in 0..20 {
            let slate = engine.recommend(&Request::for_session(format!("visitor-{round}-{visitor}")).n(3))?;
            // These visitors click only the items whose number ends in 7.
            let clicked: Vec<&str> =
                slate.items.iter().map(|item| &*item.item).filter(|id| id.ends_with('7')).collect();
            clicks += clicked.len();
            engine.feedback(slate.id.expect("a session's slate is tracked"), &clicked)?;
        }
        println!("round {round}: {clicks} clicks on 60 items");
    }
    learning.stop()
}
