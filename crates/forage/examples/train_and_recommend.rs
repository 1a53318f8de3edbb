//! Imports a log, trains on it, and prints one user's recommendations.
//!
//! `cargo run --release -p forage --example train_and_recommend -- events.csv 42`

use forage::{Engine, Import, Request, Settings};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, log, user] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("give a file of events and a user's id".into());
    };
    let engine = Engine::in_memory(Settings::default())?;
    let imported = engine.import(&Import::default().events(log.as_str()))?;
    println!("Training on {} events.", imported.events);
    engine.train(&mut forage::silently)?;

    // Nobody is shown this slate, so it must not be learned from as if they had skipped it.
    for item in engine.recommend(&Request::for_user(user).n(5).track(false))?.items {
        println!("{:.4}  {}", item.score, item.item);
    }
    Ok(())
}
