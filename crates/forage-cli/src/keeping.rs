//! `forage export`, `backup`, `restore` and `rollback`. All but `restore` work on a directory that is being served.

use std::path::PathBuf;

use forage::{Engine, Settings, Store};
use serde_json::json;

use crate::output::{self, Cell, Format};

#[derive(clap::Args)]
pub struct Dir {
    /// The recommender's directory
    #[arg(long, env = "FORAGE_DIR")]
    dir: PathBuf,
}

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write the events, impressions, items and friends as files that `forage train` reads
    Export {
        #[command(flatten)]
        from: Dir,
        /// A new or empty folder
        out: PathBuf,
    },
    /// Copy a recommender, with its models, into one file; it may be serving
    Backup {
        #[command(flatten)]
        from: Dir,
        /// A new file
        file: PathBuf,
    },
    /// Make a recommender from a backup, in a directory that has none
    Restore {
        /// What `forage backup` wrote
        file: PathBuf,
        #[command(flatten)]
        into: Dir,
    },
    /// Go back to an earlier trained model; a running server follows
    Rollback {
        #[command(flatten)]
        within: Dir,
        /// [default: the version before the one in service]
        #[arg(long, value_name = "VERSION")]
        to: Option<u64>,
    },
}

pub fn run(command: Command, format: Format) -> anyhow::Result<()> {
    let counts = match command {
        Command::Export { from, out } => {
            let lines = Store::open_reader(from.dir)?.export(&out)?;
            eprintln!("`forage train {} --dir NEW` reads it back.", out.display());
            vec![
                ("events", lines.events),
                ("impressions", lines.impressions),
                ("items", lines.items),
                ("friends", lines.friends),
            ]
        }
        Command::Backup { from, file } => {
            forage::back_up(&Store::open_reader(from.dir)?, &file)?;
            vec![("bytes", file.metadata()?.len())]
        }
        Command::Restore { file, into } => {
            Store::restore(&file, &into.dir)?;
            let status = Engine::open(into.dir, Settings::default())?.status()?;
            vec![("events", status.events as u64), ("items", status.items as u64)]
        }
        Command::Rollback { within, to } => {
            // Without the model in service, which may be what is broken.
            let engine = Engine::for_training(Store::open_existing(within.dir)?, Settings::default())?;
            vec![("version", engine.roll_back(to)?)]
        }
    };
    let json: serde_json::Map<_, _> = counts.iter().map(|&(name, count)| (name.to_owned(), json!(count))).collect();
    let (columns, row): (Vec<_>, _) = counts.into_iter().map(|(name, count)| (name, Cell::Count(count))).unzip();
    Ok(output::print(format, &json, &columns, [row])?)
}
