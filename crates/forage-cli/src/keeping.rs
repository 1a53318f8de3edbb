//! `forage export`, `backup`, `restore`, `rollback` and `move`. The first two and `rollback` work on a recommender that
//! is being served.

use std::path::PathBuf;

use forage::{Engine, Location, Settings, Store};
use serde_json::json;

use crate::output::{self, Cell, Format};
use crate::place::PlaceArgs;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write the events, impressions, items and friends as files that `forage train` reads
    Export {
        #[command(flatten)]
        from: PlaceArgs,
        /// A new or empty folder
        out: PathBuf,
    },
    /// Copy a recommender, with its models, into one file; it may be serving
    Backup {
        #[command(flatten)]
        from: PlaceArgs,
        /// A new file
        file: PathBuf,
    },
    /// Make a recommender from a backup, in a directory that has none
    Restore {
        /// What `forage backup` wrote
        file: PathBuf,
        /// The new recommender's directory
        #[arg(long, env = "FORAGE_DIR")]
        dir: PathBuf,
    },
    /// Go back to an earlier trained model; a running server follows
    Rollback {
        #[command(flatten)]
        within: PlaceArgs,
        /// [default: the version before the one in service]
        #[arg(long, value_name = "VERSION")]
        to: Option<u64>,
    },
    /// Copy a directory's recommender into a PostgreSQL database that has none; the directory is left as it is
    Move {
        /// The recommender's directory
        #[arg(long, env = "FORAGE_DIR")]
        dir: PathBuf,
        /// As postgres://USER:PASSWORD@HOST/NAME
        #[arg(long, env = "FORAGE_DATABASE", value_name = "URL", hide_env_values = true)]
        database: String,
    },
}

fn holdings(store: Store) -> anyhow::Result<Vec<(&'static str, u64)>> {
    // Opening it checks its model too.
    let status = Engine::with_store(store, Settings::default())?.status()?;
    Ok(vec![("events", status.events as u64), ("items", status.items as u64)])
}

fn warn_of(lost_versions: &[u64]) {
    for version in lost_versions {
        eprintln!("The model of version {version} is damaged or missing, and was left out. Only a rollback needs it.");
    }
}

pub fn run(command: Command, format: Format) -> anyhow::Result<()> {
    let counts = match command {
        Command::Export { from, out } => {
            let lines = forage::export(&from.location()?.open_existing()?, &out)?;
            eprintln!("`forage train {} --dir NEW` reads it back.", out.display());
            vec![
                ("events", lines.events),
                ("impressions", lines.impressions),
                ("items", lines.items),
                ("friends", lines.friends),
                ("users", lines.users),
            ]
        }
        Command::Backup { from, file } => {
            warn_of(&forage::back_up(&from.location()?.open_for_backup()?, &file)?);
            vec![("bytes", file.metadata()?.len())]
        }
        Command::Restore { file, dir } => {
            Store::restore(&file, &dir)?;
            holdings(Store::open(dir)?)?
        }
        Command::Rollback { within, to } => {
            // Without the model in service, which may be what is broken.
            let engine = Engine::for_training(within.location()?.open_existing()?, Settings::default())?;
            vec![("version", engine.roll_back(to)?)]
        }
        Command::Move { dir, database } => {
            let (from, database) = (Store::open_existing(&dir)?, Location::Database(database.parse()?));
            // A server would go on acknowledging events that the copy lacks.
            let _no_server = forage::DirLock::new(&dir)?;
            warn_of(&forage::copy(&from, &mut database.open()?)?);
            holdings(database.open()?)?
        }
    };
    let json: serde_json::Map<_, _> = counts.iter().map(|&(name, count)| (name.to_owned(), json!(count))).collect();
    let (columns, row): (Vec<_>, _) = counts.into_iter().map(|(name, count)| (name, Cell::Count(count))).unzip();
    Ok(output::print(format, &json, &columns, [row])?)
}
