//! Times epochs of the model and loss that `bench/run train` gives PyTorch, and prints the report as JSON.
//!
//! Usage: `epoch HISTORIES EPOCHS BATCH ENCODER`, where the file holds a JSON list of lists of item numbers.

use std::error::Error;
use std::ops::ControlFlow;

use forage_data::{Item, ItemId, Sequences, Step};
use forage_model::{TrainOptions, train};

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [path, epochs, batch, encoder] = &arguments[..] else {
        return Err("usage: epoch HISTORIES EPOCHS BATCH ENCODER".into());
    };
    let histories: Vec<Vec<ItemId>> = serde_json::from_slice(&std::fs::read(path)?)?;
    let items = vec![Item::default(); histories.iter().flatten().max().map_or(0, |last| last.index() + 1)];
    let histories: Sequences = histories.into_iter().map(|history| history.into_iter().map(Step::click)).collect();
    let options = TrainOptions {
        encoder: Some(encoder.parse()?),
        epochs: Some(epochs.parse()?),
        batch: Some(batch.parse()?),
        width: Some(64),
        dropout: Some(0.2),
        negatives: Some(512),
        rivals: Some(0),
        ..TrainOptions::default()
    };
    let (_, report) = train(&histories, &items, &options, &mut |_| ControlFlow::Continue(()))?;
    println!("{}", serde_json::to_string(&report)?);
    Ok(())
}
