//! `forage evaluate`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use forage::{Policy, Settings, Store};
use forage_lab::evaluation::{self, Accuracy, Options};
use forage_store::Sources;

use crate::import::{self, ReadArgs};
use crate::output::{self, Cell};
use crate::train::{self, RecipeArgs};

#[derive(clap::Args)]
pub struct Args {
    /// Event logs, in any form that `forage train` reads
    #[arg(required = true)]
    events: Vec<PathBuf>,
    /// A catalogue; may be repeated
    #[arg(long, value_name = "FILE")]
    items: Vec<PathBuf>,
    /// What is held out [default: visit if users come back, and otherwise last]
    #[arg(long, value_enum)]
    split: Option<Split>,
    /// How far down each ranking a hit counts
    #[arg(short, default_value = "10")]
    n: NonZeroUsize,
    /// Above 0, shows what exploring costs before it has taught anything
    #[arg(long, value_name = "X", default_value_t = 0.0)]
    explore: f32,
    /// The rule for choosing
    #[arg(long, default_value = "default", value_parser = forage::Policy::parser())]
    policy: Policy,
    #[command(flatten)]
    read: ReadArgs,
    #[command(flatten)]
    recipe: RecipeArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Split {
    /// The whole of each returning user's next visit or order
    Visit,
    /// Each user's last like, as papers do
    Last,
    /// The latest tenth of all likes, as in real use
    Time,
}

pub fn run(args: Args, common: &crate::Common) -> anyhow::Result<()> {
    let options = Options {
        split: args.split.map(|split| match split {
            Split::Visit => evaluation::Split::Visit,
            Split::Last => evaluation::Split::Last,
            Split::Time => evaluation::Split::Time,
        }),
        n: args.n.get(),
        recipe: args.recipe.recipe()?,
        settings: Settings { policy: args.policy, explore: args.explore, seed: common.seed, ..Settings::default() },
    };
    let mut store = Store::in_memory()?;
    import::load(&mut store, &Sources::new(&args.events, &args.items, &[]), &args.read.options())?;
    let result = train::with_progress(|progress| evaluation::evaluate(store, &options, progress))?;
    train::describe(&result.training);
    // With one like to a case, precision and recall only restate the hit rate.
    let (cases, measures) = match result.split {
        evaluation::Split::Visit => ("next visits", 5),
        _ => ("held-out likes", 3),
    };
    eprintln!("Ranked the whole catalogue for each of {} {cases}.", result.cases);

    let rows = result.methods.iter().map(|&Accuracy { method, hr, ndcg, mrr, precision, recall, coverage }| {
        let numbers = [hr, ndcg, mrr, precision, recall].into_iter().take(measures).chain([coverage]);
        [Cell::Text(method)].into_iter().chain(numbers.map(Cell::Number)).collect()
    });
    let names = ["hr", "ndcg", "mrr", "precision", "recall"].map(|measure| format!("{measure}@{}", options.n));
    let names = names.iter().take(measures).map(String::as_str);
    let columns: Vec<&str> = ["method"].into_iter().chain(names).chain(["coverage"]).collect();
    Ok(output::print(common.format, &result, &columns, rows)?)
}
