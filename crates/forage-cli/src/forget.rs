//! `forage forget`.

use forage::{Engine, Forgotten, Millis, Selection, Settings};

use crate::output::{self, Cell};
use crate::place::PlaceArgs;
use crate::train;

#[derive(clap::Args)]
#[group(id = "forget")]
pub struct Args {
    #[command(flatten)]
    place: PlaceArgs,
    #[command(flatten)]
    conditions: Conditions,
    /// Count what would be forgotten, and change nothing
    #[arg(long)]
    dry_run: bool,
}

#[derive(clap::Args)]
#[group(required = true)]
#[command(next_help_heading = "Which events (those that meet every condition given)")]
struct Conditions {
    /// Those of this time or later, such as 2026-01-31 or 2026-01-31T09:30:00Z
    #[arg(long, value_name = "TIME", value_parser = time)]
    since: Option<Millis>,
    /// Those before this time
    #[arg(long, value_name = "TIME", value_parser = time)]
    until: Option<Millis>,
    /// Those of this type
    #[arg(long = "type", value_name = "TYPE")]
    kind: Option<String>,
    /// Those on this item
    #[arg(long, value_name = "ID")]
    item: Option<String>,
    /// Those of this user
    #[arg(long, value_name = "ID")]
    user: Option<String>,
    /// Those in this session
    #[arg(long, value_name = "ID")]
    session: Option<String>,
}

fn time(text: &str) -> Result<Millis, &'static str> {
    forage_data::parse_time(text).ok_or("expected a time such as 2026-01-31T09:30:00Z, or seconds since 1970")
}

pub fn run(Args { place, conditions, dry_run }: Args, common: &crate::Common) -> anyhow::Result<()> {
    let Conditions { since, until, kind, item, user, session } = conditions;
    let selection = Selection { since, until, kind, item, user, session };
    let settings = Settings { seed: common.seed, ..Settings::default() };
    let engine = Engine::with_store(place.location()?.open_existing()?, settings)?;
    let forgotten = if dry_run { engine.preview_forget(&selection) } else { engine.forget(&selection) }?;
    let status = engine.status()?;
    if dry_run {
        eprintln!("This was a dry run: nothing was forgotten.");
    } else if status.has_model && (status.unforgotten_users > 0 || forgotten != Forgotten::default()) {
        // This also finishes a run that was interrupted while it trained.
        eprintln!("The events are gone. Training again, so that they leave the model too.");
        train::describe(&train::with_progress(|progress| engine.train(progress))?);
    } else if forgotten == Forgotten::default() {
        eprintln!("No event meets those conditions.");
    }
    let Forgotten { events, users, recommendations, clicks } = forgotten;
    let row = [events, users, recommendations, clicks].map(|count| Cell::Count(count as u64));
    Ok(output::print(common.format, &forgotten, &["events", "users", "recommendations", "clicks"], [row.into()])?)
}
