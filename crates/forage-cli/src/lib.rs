//! The `forage` command, as a library so that the Python package can provide it too.

mod audience;
mod completions;
mod demo;
mod estimate;
mod evaluate;
mod forget;
mod import;
mod keeping;
mod output;
mod place;
mod recommend;
mod scenario;
mod serve;
mod simulate;
mod slates;
mod train;

use std::ffi::OsString;
use std::io::ErrorKind;
use std::num::NonZeroUsize;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

pub use import::account;
use output::Format;

/// A recommender that explores.
#[derive(Parser)]
#[command(name = "forage", version, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    common: Common,
}

/// The options of every command.
#[derive(clap::Args)]
#[command(next_help_heading = "Common options")]
struct Common {
    /// How results are written to standard output
    #[arg(long, global = true, value_enum, default_value_t = Format::Table)]
    format: Format,
    /// The same seed and thread count give the same result
    #[arg(long, global = true, default_value_t = 0)]
    seed: u64,
    /// How many threads to use [default: one per core]
    #[arg(long, global = true)]
    threads: Option<NonZeroUsize>,
}

#[derive(Subcommand)]
enum Command {
    /// Make up a shop, train on it, and serve it to you and to simulated visitors
    Demo(serve::AccessArgs),
    /// Store events, items and friends, and train on all that is stored
    Train(train::Args),
    /// Print recommendations, recording nothing
    Recommend(Box<recommend::Args>),
    /// Print the users who should hear about an item
    Audience(audience::Args),
    /// Store or delete a named request, and list all that are stored
    Scenario(scenario::Args),
    /// Serve recommendations over HTTP, learning all the while
    Serve(serve::Args),
    /// Measure accuracy on held-out events, beside simple baselines
    Evaluate(evaluate::Args),
    /// Store events, items and friends without training
    Import(import::Command),
    /// Take back events that should not have been sent, and all that was learned from them
    Forget(forget::Args),
    /// Play policies against simulated users
    Simulate(simulate::Args),
    /// Estimate from logged impressions what another policy would have earned
    Estimate(estimate::Args),
    #[command(flatten)]
    Keeping(keeping::Command),
    /// Print a script that completes these commands in a shell
    Completions(completions::Args),
}

/// The arguments, read a second time if they name a file of settings.
fn parse(arguments: &[OsString]) -> anyhow::Result<Cli> {
    let cli = Cli::parse_from(arguments);
    let Command::Serve(serve::Args { config: Some(path), place, .. }) = &cli.command else { return Ok(cli) };
    let serve = Cli::command().find_subcommand("serve").cloned().expect("it was just parsed");
    let serve = serve::with_defaults_from(path, serve, place.is_given())?;
    Ok(Cli::from_arg_matches(&Cli::command().mut_subcommand("serve", |_| serve).get_matches_from(arguments))?)
}

fn run(Cli { command, common }: Cli, arguments: &[OsString]) -> anyhow::Result<()> {
    rayon::ThreadPoolBuilder::new().num_threads(common.threads.map_or(0, NonZeroUsize::get)).build_global()?;
    match command {
        Command::Demo(args) => demo::run(args, &common),
        Command::Train(args) => train::run(args, &common),
        Command::Recommend(args) => recommend::run(*args, &common),
        Command::Audience(args) => audience::run(args, common.format),
        Command::Scenario(args) => scenario::run(args, common.format),
        Command::Serve(args) => serve::run(args, &common),
        Command::Keeping(command) => keeping::run(command, common.format),
        Command::Evaluate(args) => evaluate::run(args, &common),
        Command::Estimate(args) => estimate::run(args, &common),
        Command::Import(args) => import::run(args, &common),
        Command::Forget(args) => forget::run(args, &common),
        Command::Simulate(args) => simulate::run(args, &common, arguments),
        Command::Completions(args) => completions::run(args, Cli::command()),
    }
}

/// Runs a command line, whose first word is the program's name, and returns its exit status.
pub fn main(arguments: &[OsString]) -> u8 {
    match parse(arguments).and_then(|cli| run(cli, arguments)) {
        Ok(()) => 0,
        // A reader such as `head` has all that it wanted.
        Err(error) if error.downcast_ref::<std::io::Error>().is_some_and(|io| io.kind() == ErrorKind::BrokenPipe) => 0,
        Err(error) => {
            eprintln!("error: {error:#}");
            1
        }
    }
}
