//! What was served and what it earned, by placement, arm or day.

use forage_data::{DAY, HOUR, MINUTE, Millis};
use forage_store::{Figures, Grouping, Store};
use serde::{Deserialize, Serialize};

use crate::api::Result;

/// How far back a report reaches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, strum::Display, strum::VariantArray)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Span {
    /// 60 minutes.
    Hour,
    /// 24 hours.
    #[default]
    Day,
    /// 7 days.
    Week,
    /// 30 days.
    Month,
}

impl Span {
    /// Shortest first.
    pub const ALL: &[Self] = <Self as strum::VariantArray>::VARIANTS;

    /// How long it is.
    pub fn length(self) -> Millis {
        match self {
            Self::Hour => HOUR,
            Self::Day => DAY,
            Self::Week => 7 * DAY,
            Self::Month => 30 * DAY,
        }
    }

    /// Where it begins at the time `now`. It has whole minutes, of which the present one is the last.
    pub fn start(self, now: Millis) -> Millis {
        now - now.rem_euclid(MINUTE) + MINUTE - self.length()
    }
}

/// One placement, arm or day. A click counts at the time of its slate, and a purchase or a refund at its own.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct StatsRow {
    /// The placement, which is empty for requests that gave none, the arm, or the date in UTC.
    pub name: String,
    /// How many different users and sessions were served.
    pub users: i64,
    /// How many tracked requests were answered.
    pub recommendations: i64,
    /// How many items those had. An outside arm has those that the application reported.
    pub impressions: i64,
    /// How many of them were clicked.
    pub clicks: i64,
    /// The purchase events that were credited. By arm, all that its users sent after they were assigned.
    pub orders: i64,
    /// Their amounts, less refunds.
    pub revenue: f64,
}

/// The rows in the order of their names. `users` is 0 unless `counts_users`, since only that takes longer in a large shop.
pub(crate) fn stats(store: &Store, span: Span, by: Grouping, now: Millis, counts_users: bool) -> Result<Vec<StatsRow>> {
    let since = span.start(now);
    // A sender's clock may be a minute ahead, and their purchase must not be missing until ours gets there.
    let (figures, users) = store.snapshot(|| -> Result<_> {
        let users = counts_users.then(|| store.users_served(by, since)).transpose()?;
        Ok((store.figures(by, since, now + MINUTE)?, users.unwrap_or_default()))
    })?;
    let row = |(name, Figures { recommendations, impressions, clicks, orders, revenue })| {
        let users = users.get(&name).copied().unwrap_or(0);
        StatsRow { name, users, recommendations, impressions, clicks, orders, revenue }
    };
    Ok(figures.into_iter().map(row).collect())
}
