//! The experiments that have been run, and who took part in them.

use forage_data::{Millis, UserId};
use serde::{Deserialize, Serialize};

use super::{Assignee, Figures, Ledger, floor};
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

/// What a mean and a variance need to know of one figure of an arm's users.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sums {
    /// Over the users.
    pub total: f64,
    /// Of each user's own total.
    pub squares: f64,
    /// How many users' totals are not zero.
    pub nonzero: i64,
}

/// The totals of an arm's users, since each was assigned.
#[derive(Clone, Debug, Default, PartialEq)]
#[expect(missing_docs, reason = "each is named after its figure")]
pub struct ArmSums {
    pub users: i64,
    pub figures: Figures,
    pub clicks: Sums,
    pub orders: Sums,
    pub revenue: Sums,
}

impl Store {
    /// Every experiment, oldest first. Only the last can be running.
    pub fn experiments(&self) -> Result<Vec<StoredExperiment>> {
        Ok(self.json_setting(EXPERIMENTS)?.unwrap_or_default())
    }

    /// Each arm of an experiment that has any users, by its name.
    pub fn arm_sums(&self, experiment: i64) -> Result<Vec<(String, ArmSums)>> {
        let spread = ["clicks", "orders", "revenue"].map(|figure| {
            format!("sum(CAST({figure} AS DOUBLE PRECISION) * {figure}), count(CASE WHEN {figure} <> 0 THEN 1 END)")
        });
        let (sums, spread) = (super::reports::SUMS, spread.join(", "));
        let sql = format!("SELECT arm, count(*), {sums}, {spread} FROM assignments WHERE experiment = ?1 GROUP BY arm");
        self.collect(&sql, [experiment], |row| {
            let mut figures = Figures::read(row, 2)?;
            figures.revenue = super::reports::rounded(figures.revenue);
            let sums =
                |total, at| -> Result<Sums> { Ok(Sums { total, squares: row.get(at)?, nonzero: row.get(at + 1)? }) };
            let (clicks, orders) = (sums(figures.clicks as f64, 7)?, sums(figures.orders as f64, 9)?);
            let revenue = sums(figures.revenue, 11)?;
            Ok((row.get(0)?, ArmSums { users: row.get(1)?, figures, clicks, orders, revenue }))
        })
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
