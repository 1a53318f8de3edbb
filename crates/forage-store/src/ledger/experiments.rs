//! The experiments that have been run, and who took part in them.

use forage_data::{Millis, UserId};
use serde::{Deserialize, Serialize};

use super::{Assignee, Ledger, floor};
use crate::{Result, Store, Transaction};

const EXPERIMENTS: &str = "experiments";
/// Selects the rows of the user `?1`, and of the sessions that were merged into them.
pub(super) const THEIRS: &str =
    "user_id IN (SELECT session_id FROM logins WHERE user_id = ?1 UNION ALL SELECT CAST(?1 AS BIGINT))";

/// One experiment, without its results.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredExperiment {
    /// Counted from 1.
    pub id: i64,
    /// What its operator called it.
    pub name: String,
    /// When it began.
    pub started: Millis,
    /// When it ended, if it has.
    pub ended: Option<Millis>,
    /// Whether an engine's settings started it.
    pub follows_settings: bool,
    /// Whether an operator ended it, so that those settings do not resume it.
    pub was_stopped: bool,
    /// In the order given.
    pub arms: Vec<StoredArm>,
}

/// One arm of a [`StoredExperiment`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredArm {
    /// What its slates call it.
    pub name: String,
    /// How it serves, in the engine's words.
    pub definition: String,
}

impl Store {
    /// Every experiment, oldest first. Only the last can be running.
    pub fn experiments(&self) -> Result<Vec<StoredExperiment>> {
        Ok(self.json_setting(EXPERIMENTS)?.unwrap_or_default())
    }
}

impl Transaction<'_> {
    /// Replaces the [`Store::experiments`].
    pub fn set_experiments(&self, experiments: &[StoredExperiment]) -> Result<()> {
        self.set_json_setting(EXPERIMENTS, &experiments)
    }
}

impl Ledger<'_> {
    pub(super) fn experiments(&mut self) -> Result<&[StoredExperiment]> {
        if self.experiments.is_none() {
            self.experiments = Some(self.tx.experiments()?);
        }
        Ok(self.experiments.as_deref().unwrap_or_default())
    }

    /// Whom a user's deed at this time counts for: the latest of their assignments before it, which may be that of a
    /// session that has since logged in. A slate names its `arm`, and a purchase needs an experiment that was running.
    pub(super) fn assignee(&mut self, user: UserId, time: Millis, arm: Option<&str>) -> Result<Option<Assignee>> {
        let was_running = |experiment: &&StoredExperiment| experiment.ended.is_none_or(|ended| time < ended);
        let running = Vec::from_iter(self.experiments()?.iter().filter(was_running).map(|experiment| experiment.id));
        if running.is_empty() && arm.is_none() {
            return Ok(None);
        }
        let sql = format!("SELECT earliest, user_id, experiment, arm FROM assignments WHERE {THEIRS}");
        let mut theirs = self.tx.collect(&sql, [user.0], |row| {
            let assignee = Assignee { user: UserId(row.get(1)?), experiment: row.get(2)?, arm: row.get(3)? };
            Ok((row.get::<Millis>(0)?, assignee))
        })?;
        // Many senders give times in whole seconds.
        theirs.retain(|(earliest, assignee)| {
            floor(*earliest, 1000) <= time
                && arm.map_or(running.contains(&assignee.experiment), |arm| arm == assignee.arm)
        });
        Ok(theirs.into_iter().max().map(|(_, assignee)| assignee))
    }
}
