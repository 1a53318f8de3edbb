//! The options that say where a recommender is kept.

use std::path::PathBuf;

use anyhow::{Context, bail};
use forage::Location;

#[derive(clap::Args)]
pub struct PlaceArgs {
    /// The recommender's directory
    #[arg(long, env = "FORAGE_DIR")]
    pub dir: Option<PathBuf>,
    /// A PostgreSQL database to use in its place, as postgres://USER:PASSWORD@HOST/NAME; other users can see flags, so prefer the environment
    #[arg(long, env = "FORAGE_DATABASE", value_name = "URL", hide_env_values = true)]
    pub database: Option<String>,
}

impl PlaceArgs {
    pub fn location(&self) -> anyhow::Result<Location> {
        let Some(url) = &self.database else {
            return self
                .dir
                .clone()
                .map(Location::Dir)
                .context("say where the recommender is, with --dir or --database");
        };
        // Not by clap, whose error would repeat the password.
        let location = Location::Database(url.parse()?);
        if let Some(dir) = self.dir.as_ref().filter(|dir| forage::Store::exists(dir))
            && location.open()?.is_empty()?
        {
            bail!("{} holds a recommender and {location} has none; `forage move` copies it there", dir.display());
        }
        Ok(location)
    }
}
