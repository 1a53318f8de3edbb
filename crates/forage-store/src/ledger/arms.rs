//! Running sums over each arm's users, so that judging an experiment does not read a row for each of them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Figures;
use super::reports::rounded;
use crate::db::Row;
use crate::{Result, Store, Transaction};

/// The columns of `assignments` that [`Totals::read`] reads.
pub(super) const COLUMNS: &str = "experiment, arm, recommendations, impressions, clicks, orders, revenue";
/// Taking a square this many times the rest out of their sum leaves too few good digits of it.
const CANCELLATION: f64 = 1e6;

/// What a mean and a variance need to know of one figure of an arm's users.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sums {
    /// Over the users.
    pub total: f64,
    /// Of each user's own total.
    pub squares: f64,
    /// How many users' totals are not zero.
    pub nonzero: i64,
}

impl Sums {
    fn count(&mut self, total: f64, times: i64) {
        self.total = rounded(self.total + times as f64 * total);
        self.squares += times as f64 * total * total;
        self.nonzero += times * i64::from(total != 0.0);
    }
}

/// The totals of an arm's users, since each was assigned.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "each is named after its figure")]
pub struct ArmSums {
    pub users: i64,
    pub figures: Figures,
    pub clicks: Sums,
    pub orders: Sums,
    pub revenue: Sums,
}

impl ArmSums {
    /// Counts a user with these totals in, or with `times` of -1 out. One with no request and no order is nobody.
    fn count(&mut self, own: Figures, times: i64) {
        if own.recommendations == 0 && own.orders == 0 {
            return;
        }
        self.users += times;
        self.clicks.count(own.clicks as f64, times);
        self.orders.count(own.orders as f64, times);
        self.revenue.count(rounded(own.revenue), times);
        self.figures += if times > 0 { own } else { own.negated() };
        self.figures.revenue = self.revenue.total;
    }
}

/// One user's totals in an experiment.
pub(super) struct Totals {
    pub experiment: i64,
    arm: String,
    pub figures: Figures,
}

impl Totals {
    pub fn read(row: &Row) -> Result<Self> {
        Ok(Self { experiment: row.get(0)?, arm: row.get(1)?, figures: Figures::read(row, 2)? })
    }
}

fn setting(experiment: i64) -> String {
    format!("experiments.{experiment}.sums")
}

impl Store {
    /// Each arm of an experiment that has had any users, by its name.
    pub fn arm_sums(&self, experiment: i64) -> Result<BTreeMap<String, ArmSums>> {
        self.json_setting(&setting(experiment))?.map_or_else(|| self.count_arms(experiment), Ok)
    }

    fn count_arms(&self, experiment: i64) -> Result<BTreeMap<String, ArmSums>> {
        let mut arms = BTreeMap::<String, ArmSums>::new();
        self.scan(&format!("SELECT {COLUMNS} FROM assignments WHERE experiment = {experiment}"), |row| {
            Totals::read(row).map(|Totals { arm, figures, .. }| arms.entry(arm).or_default().count(figures, 1))
        })?;
        Ok(arms)
    }
}

impl Transaction<'_> {
    /// Follows changes that have just been made to `assignments`: each user's totals now, and what they were before.
    pub(super) fn move_arm_sums(&self, mut changes: Vec<(Totals, Figures)>) -> Result<()> {
        changes.sort_by_key(|(now, _)| now.experiment);
        for changes in changes.chunk_by(|a, b| a.0.experiment == b.0.experiment) {
            let experiment = changes[0].0.experiment;
            let moved = self.json_setting(&setting(experiment))?.and_then(|mut arms: BTreeMap<String, ArmSums>| {
                for (Totals { arm, figures, .. }, before) in changes {
                    let sums = arms.entry(arm.clone()).or_default();
                    sums.count(*before, -1);
                    sums.count(*figures, 1);
                    if before.revenue.powi(2) > CANCELLATION * sums.revenue.squares.max(1.0) {
                        return None;
                    }
                }
                Some(arms)
            });
            self.set_json_setting(&setting(experiment), &moved.map_or_else(|| self.count_arms(experiment), Ok)?)?;
        }
        Ok(())
    }
}
