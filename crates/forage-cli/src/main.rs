//! The `forage` command.

mod import;
mod output;
mod simulate;

use std::io::ErrorKind;
use std::num::NonZeroUsize;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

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
    /// Store events, items and friends without training
    Import(import::Args),
    /// Play policies against simulated users
    Simulate(simulate::Args),
}

fn run(Cli { command, common }: Cli) -> anyhow::Result<()> {
    rayon::ThreadPoolBuilder::new().num_threads(common.threads.map_or(0, NonZeroUsize::get)).build_global()?;
    match command {
        Command::Import(args) => import::run(args, &common),
        Command::Simulate(args) => simulate::run(args, &common),
    }
}

fn main() -> ExitCode {
    match run(Cli::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        // A reader such as `head` has all that it wanted.
        Err(error) if error.downcast_ref::<std::io::Error>().is_some_and(|io| io.kind() == ErrorKind::BrokenPipe) => {
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
