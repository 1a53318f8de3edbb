//! A request's SQL conditions: its filter, boosts and quotas, and those of its scenario.

use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Request;
use crate::api::Error;

/// A SQL condition with the values of its placeholders.
#[derive(Clone, Debug, PartialEq)]
pub struct Condition {
    pub(crate) sql: String,
    pub(crate) values: Value,
    pub(crate) effect: Effect,
}

/// What a condition does to the items that meet it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Effect {
    Filter,
    Boost(f32),
    Quota(usize),
}

impl Effect {
    /// The request's field that has it.
    pub fn field(self) -> &'static str {
        match self {
            Self::Filter => "filter",
            Self::Boost(_) => "boost",
            Self::Quota(_) => "quota",
        }
    }

    pub fn check(self) -> Result<(), Error> {
        match self {
            Self::Boost(factor) if !(0.001..=1000.0).contains(&factor) => {
                Err(Error::invalid("boost", format!("needs a factor from 0.001 to 1000, not {factor}")))
            }
            _ => Ok(()),
        }
    }
}

/// Multiplies the odds of the items that meet a condition.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Boost {
    /// A SQL condition on items' fields.
    pub filter: String,
    /// From 0.001 to 1000. Below 1 it buries them.
    #[cfg_attr(feature = "openapi", schema(minimum = 0.001, maximum = 1000))]
    pub factor: f32,
}

impl FromStr for Boost {
    type Err = &'static str;

    /// From `FACTOR:SQL`.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = |(factor, sql): (&str, &str)| Some(Self { factor: factor.parse().ok()?, filter: sql.into() });
        text.split_once(':').and_then(parse).ok_or("expected FACTOR:SQL, such as \"2:price < 10\"")
    }
}

impl Request {
    /// The SQL of each of its conditions, its scenario's too, with the values for it and what it does.
    pub(crate) fn conditions(&self) -> impl Iterator<Item = (&str, &Value, Effect)> {
        let boosts = self.boost.iter().map(|boost| (&boost.filter, Effect::Boost(boost.factor)));
        let quotas = self.quota.iter().map(|quota| (&quota.filter, Effect::Quota(quota.min)));
        let own = self.filter.iter().map(|sql| (sql, Effect::Filter)).chain(boosts).chain(quotas);
        let inherited = self.inherited.iter().map(|one| (&*one.sql, &one.values, one.effect));
        inherited.chain(own.map(|(sql, effect)| (&**sql, &self.filter_values, effect)))
    }

    /// Whether its slate may take several rounds of picking, and so has no exact propensities to log.
    pub(crate) fn has_rounds(&self) -> bool {
        let has_quota = self.conditions().any(|(.., effect)| matches!(effect, Effect::Quota(_)));
        has_quota || !self.limit_per.is_empty() || !self.pin.is_empty()
    }
}
