//! `forage scenario`.

use forage::{Engine, Fields, Settings};
use serde_json::json;

use crate::output::{self, Cell, Format};
use crate::place::PlaceArgs;

#[derive(clap::Args)]
pub struct Args {
    /// The scenario to store or delete; without one, nothing changes
    #[arg(requires = "change")]
    name: Option<String>,
    /// Any fields of a request, as in '{"kind": "trending", "n": 6}'
    #[arg(group = "change", value_name = "JSON", value_parser = fields)]
    fields: Option<Fields>,
    /// Delete it
    #[arg(long, group = "change", requires = "name")]
    delete: bool,
    #[command(flatten)]
    place: PlaceArgs,
}

fn fields(text: &str) -> serde_json::Result<Fields> {
    serde_json::from_str(text)
}

pub fn run(Args { name, fields, delete, place }: Args, format: Format) -> anyhow::Result<()> {
    let engine = Engine::with_store(place.location()?.open_existing()?, Settings::default())?;
    match (name, fields) {
        (Some(name), Some(fields)) => engine.put_scenario(&name, &fields)?,
        (Some(name), None) if delete => engine.delete_scenario(&name)?,
        _ => {}
    }
    let scenarios = engine.scenarios()?;
    let texts = Vec::from_iter(scenarios.values().map(|fields| json!(fields).to_string()));
    let rows = scenarios.keys().zip(&texts).map(|(name, text)| vec![Cell::Id(name), Cell::Text(text)]);
    Ok(output::print(format, &scenarios, &["name", "fields"], rows)?)
}
