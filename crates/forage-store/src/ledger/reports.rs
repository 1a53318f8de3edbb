//! Reading the totals of a span of time.

use std::collections::BTreeMap;

use forage_data::{DAY, HOUR, MINUTE, Millis, format_time};
use serde::{Deserialize, Serialize};

use super::{Figures, floor};
use crate::db::Row;
use crate::{Result, Store};

/// The sums that [`Figures::read`] reads. PostgreSQL's sum of whole numbers has a type of its own.
const SUMS: &str = "CAST(sum(recommendations) AS BIGINT), CAST(sum(impressions) AS BIGINT), \
    CAST(sum(clicks) AS BIGINT), CAST(sum(orders) AS BIGINT), sum(revenue)";

/// What the rows of a report stand for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Grouping {
    /// Forage's slates in each placement, and the purchases credited to them.
    #[default]
    Placement,
    /// Each arm's slates, and all that its users bought.
    Arm,
    /// As by placement, for each day in UTC.
    Day,
}

/// An amount of money without the error that adding floats leaves.
pub(super) fn rounded(amount: f64) -> f64 {
    (amount * 1e6).round() / 1e6 + 0.0
}

impl Grouping {
    /// The name of the row whose key is in the first column.
    fn name(self, row: &Row) -> Result<String> {
        if self != Self::Day {
            return row.get(0);
        }
        Ok(format_time(row.get(0)?).unwrap_or_default().split('T').next().unwrap_or_default().to_owned())
    }
}

impl Store {
    /// Each row's figures from the whole minute `since` to the minute that `until` is in.
    pub fn figures(&self, by: Grouping, since: Millis, until: Millis) -> Result<BTreeMap<String, Figures>> {
        let key = if by == Grouping::Day { format!("start - start % {DAY}") } else { "name".to_owned() };
        let within = "length = ?1 AND is_arm = ?2 AND start >= ?3 AND start < ?4";
        let sql = format!("SELECT {key}, {SUMS} FROM traffic WHERE {within} GROUP BY 1");
        let end = floor(until, MINUTE) + MINUTE;
        let first_hour = floor(since + HOUR - 1, HOUR).min(end);
        let last_hour = floor(end, HOUR).max(first_hour);
        let mut rows = BTreeMap::<String, Figures>::new();
        self.snapshot(|| {
            let parts = [(MINUTE, since, first_hour), (HOUR, first_hour, last_hour), (MINUTE, last_hour, end)];
            parts.into_iter().try_for_each(|(length, start, end)| {
                self.for_each_row(&sql, (length, i64::from(by == Grouping::Arm), start, end), |row| {
                    *rows.entry(by.name(row)?).or_default() += Figures::read(row, 1)?;
                    Ok(())
                })
            })
        })?;
        rows.values_mut().for_each(|figures| figures.revenue = rounded(figures.revenue));
        rows.retain(|_, figures| *figures != Figures::default());
        Ok(rows)
    }

    /// How many different users each row has served since then. Its time grows with their number.
    pub fn users_served(&self, by: Grouping, since: Millis) -> Result<BTreeMap<String, i64>> {
        let (key, table) = match by {
            Grouping::Placement => ("placement", "visits"),
            Grouping::Arm => ("arm", "assignments"),
            Grouping::Day => ("day", "visits"),
        };
        let sql = format!("SELECT {key}, count(DISTINCT user_id) FROM {table} WHERE latest >= ?1 GROUP BY 1");
        Ok(self.collect(&sql, [since], |row| Ok((by.name(row)?, row.get(1)?)))?.into_iter().collect())
    }

    /// When the earliest slate or purchase in the totals was, to the hour.
    pub(crate) fn first_traffic(&self) -> Result<Option<Millis>> {
        Ok(self.value("SELECT min(start) FROM traffic WHERE length = ?1", [HOUR])?.flatten())
    }
}
