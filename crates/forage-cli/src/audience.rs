//! `forage audience`.

use std::num::NonZeroUsize;

use forage::{Engine, Settings};
use serde_json::json;

use crate::output::{self, Cell, Format};
use crate::place::PlaceArgs;

#[derive(clap::Args)]
pub struct Args {
    /// The item's id
    item: String,
    #[command(flatten)]
    place: PlaceArgs,
    /// How many users
    #[arg(short, default_value = "100")]
    n: NonZeroUsize,
}

pub fn run(Args { item, place, n }: Args, format: Format) -> anyhow::Result<()> {
    let engine = Engine::with_store(place.location()?.open_existing()?, Settings::default())?;
    let users = engine.audience(&item, n.get())?;
    let json = Vec::from_iter(users.iter().map(|(user, score)| json!({"user": user, "score": score})));
    let rows = users.iter().map(|(user, score)| vec![Cell::Id(user), Cell::Number(f64::from(*score))]);
    Ok(output::print(format, &json, &["user", "score"], rows)?)
}
