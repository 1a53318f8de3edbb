//! `forage estimate`.

use std::path::PathBuf;

use forage::{DEFAULT_EXPLORE, Policy, Store};
use forage_lab::estimation::{Options, Report, estimate};
use forage_store::Sources;
use indicatif::HumanCount;

use crate::import::{self, ReadArgs};
use crate::output::{self, Cell};
use crate::place::PlaceArgs;

#[derive(clap::Args)]
pub struct Args {
    /// An outside log: a row for each item shown, with its position, click and propensity
    log: Option<PathBuf>,
    #[command(flatten)]
    place: PlaceArgs,
    /// The policy to ask about; `random` is the uniform one
    #[arg(long, default_value = "default", value_parser = forage::Policy::parser())]
    policy: Policy,
    /// Its share of expected clicks to spend on learning
    #[arg(long, value_name = "X", default_value_t = DEFAULT_EXPLORE, allow_negative_numbers = true)]
    explore: f32,
    /// Let the policy choose only among each request's logged shortlist
    #[arg(long)]
    within_shortlist: bool,
    #[command(flatten)]
    read: ReadArgs,
}

pub fn run(args: Args, common: &crate::Common) -> anyhow::Result<()> {
    let Args { policy, explore, within_shortlist, .. } = args;
    let store = match args.log {
        Some(log) => {
            let mut store = Store::in_memory()?;
            import::load(&mut store, &Sources::new(&[log], &[], &[]), &args.read.options())?;
            store
        }
        None => args.place.location()?.open_existing()?,
    };
    let report = estimate(&store, &Options { policy, explore, within_shortlist, seed: common.seed })?;
    let Report { impressions, clicks, unusable_impressions, logged, ips, snips, dr, effective_sample_size, .. } =
        report;
    eprintln!(
        "What {policy} would have earned on {} impressions with {} clicks, as clicks an impression with 95% intervals.",
        HumanCount(impressions),
        HumanCount(clicks)
    );
    eprintln!("This is immediate reward only: it leaves out what exploring would have taught.");
    if unusable_impressions > 0 {
        eprintln!(
            "{} more were left out, as they had no random part with a logged chance.",
            HumanCount(unusable_impressions)
        );
    }
    let rates = [("logged", logged), ("ips", ips), ("snips", snips), ("dr", dr)];
    let rows = rates.map(|(name, rate)| {
        let size = if name == "logged" { impressions } else { effective_sample_size.round() as u64 };
        let figures = [rate.value, rate.low, rate.high].map(Cell::Rate);
        [Cell::Text(name)].into_iter().chain(figures).chain([Cell::Count(size)]).collect()
    });
    Ok(output::print(
        common.format,
        &report,
        &["estimator", "click_rate", "low", "high", "effective_sample_size"],
        rows,
    )?)
}
