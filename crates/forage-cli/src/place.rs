//! The options that say where a recommender is kept.

use std::path::PathBuf;

use anyhow::bail;
use forage::Location;

#[derive(clap::Args)]
pub struct PlaceArgs {
    /// The recommender's directory
    #[arg(long, env = "FORAGE_DIR")]
    pub dir: Option<PathBuf>,
    /// A PostgreSQL database to use in its place, as postgres://USER:PASSWORD@HOST/NAME; other users can see flags, so prefer FORAGE_DATABASE
    #[arg(long, value_name = "URL")]
    pub database: Option<String>,
}

impl PlaceArgs {
    pub fn is_given(&self) -> bool {
        self.dir.is_some() || self.database.is_some() || inherited_database().is_some()
    }

    pub fn location(&self) -> anyhow::Result<Location> {
        let inherited = inherited_database();
        let url = match (&self.database, &inherited, &self.dir) {
            // A variable that was forgotten must not turn work on a directory into work on the live database.
            (None, Some(_), Some(dir)) => {
                bail!("both FORAGE_DATABASE and the directory {} are given; leave one of them out", dir.display())
            }
            (Some(url), ..) | (None, Some(url), None) => url,
            (None, None, Some(dir)) => return Ok(Location::Dir(dir.clone())),
            (None, None, None) => bail!("say where the recommender is, with --dir or --database"),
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

fn inherited_database() -> Option<String> {
    std::env::var("FORAGE_DATABASE").ok().filter(|url| !url.is_empty())
}
