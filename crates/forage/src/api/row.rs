//! The parts of a request that say what sort of row a slate fills.

use std::str::FromStr;

use forage_data::Millis;
use jiff::{Span, SpanRelativeTo};
use serde::{Deserialize, Deserializer, Serialize};

use super::lenient;

/// What a row is about.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum), value(rename_all = "snake_case"))]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Kind {
    /// What the user is likeliest to want.
    #[default]
    ForYou,
    /// What they might take instead of the `anchor` items.
    Similar,
    /// What goes with the `anchor` items, as on a product page or in a basket.
    Together,
    /// What they have bought before, the most due first.
    Again,
    /// What the most people took during the `window`.
    Trending,
    /// The items that arrived last.
    New,
    /// What they looked at last, the latest first.
    Recent,
}

/// What a row is to earn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum Goal {
    /// The most clicks.
    #[default]
    Clicks,
    /// The chance of a purchase times the field `price`.
    Revenue,
    /// The chance of a click times the mean `value` of the item's events, such as watch time.
    Value,
}

/// An item in a fixed position.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Pin {
    /// The item's id.
    #[serde(deserialize_with = "lenient::id")]
    pub item: String,
    /// Counted from 1.
    #[cfg_attr(feature = "openapi", schema(minimum = 1))]
    pub position: usize,
}

impl FromStr for Pin {
    type Err = &'static str;

    /// From `POSITION:ITEM`.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = |(position, item): (&str, &str)| Some(Self { position: position.parse().ok()?, item: item.into() });
        text.split_once(':').and_then(parse).ok_or("expected POSITION:ITEM, such as 1:tea")
    }
}

/// Places in a slate that are kept for the items that meet a condition.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Quota {
    /// A SQL condition on items' fields.
    pub filter: String,
    /// How many of the slate's items must meet it, as far as there are such items.
    pub min: usize,
}

impl FromStr for Quota {
    type Err = &'static str;

    /// From `MIN:SQL`.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = |(min, sql): (&str, &str)| Some(Self { min: min.parse().ok()?, filter: sql.into() });
        text.split_once(':').and_then(parse).ok_or("expected MIN:SQL, such as 2:on_sale")
    }
}

/// A length of time that ends with the log's last event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window(pub Millis);

impl Window {
    const DAY: Millis = 24 * 60 * 60 * 1000;
    pub(crate) const WEEK: Self = Self(7 * Self::DAY);
    pub(crate) const LONGEST: Self = Self(92 * Self::DAY);
}

impl FromStr for Window {
    type Err = &'static str;

    /// From `90m`, `6h`, `7d`, `hour`, `day`, `week`, `month` or a number of seconds.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let spelled = match text {
            "hour" | "day" | "week" => format!("1 {text}"),
            "month" => "30d".to_owned(),
            _ if text.bytes().all(|byte| byte.is_ascii_digit()) => format!("{text}s"),
            _ => text.to_owned(),
        };
        let length = spelled.parse::<Span>().and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
        let millis = length.ok().and_then(|length| Millis::try_from(length.as_millis()).ok());
        let window = millis.filter(|millis| (1..=Self::LONGEST.0).contains(millis)).map(Self);
        window.ok_or("expected a time such as 90m, 6h or 7d, of up to 92 days")
    }
}

impl<'de> Deserialize<'de> for Window {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        lenient::id(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

impl Serialize for Window {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{}ms", self.0))
    }
}
