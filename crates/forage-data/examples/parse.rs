//! Reads an event log without storing it, and prints how long that took. `bench/run import` runs this.

use std::error::Error;
use std::path::PathBuf;
use std::time::Instant;

use forage_data::{Content, Entry, ReadError, ReadOptions};

fn main() -> Result<(), Box<dyn Error>> {
    let path = PathBuf::from(std::env::args_os().nth(1).ok_or("usage: parse EVENTS")?);
    let started = Instant::now();
    let (mut events, mut latest) = (0u64, None);
    forage_data::read(&path.into(), Content::Events, &ReadOptions::default(), |entry| {
        if let Entry::Event(event) = entry {
            events += 1;
            latest = latest.max(event.time);
        }
        Ok::<_, ReadError>(())
    })?;
    println!("{}", serde_json::json!({"events": events, "latest": latest, "seconds": started.elapsed().as_secs_f64()}));
    Ok(())
}
