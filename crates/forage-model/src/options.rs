//! What a caller may choose, and what is chosen for them.

use std::ops::RangeInclusive;

use forage_data::Millis;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};

use crate::Error;

/// How a history is read.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, Display, EnumString, VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", parse_err_ty = Error, parse_err_fn = unknown_encoder)]
pub enum Encoder {
    /// A gated recurrent unit over the items.
    #[default]
    Gru,
    /// Dilated causal convolutions over the last 61 items.
    Tcn,
    /// A gated recurrent unit that also reads session boundaries, time gaps and event types.
    Hrnn,
    /// Two blocks of gated linear recurrence, which read what `Hrnn` does.
    Attention,
}

impl Encoder {
    /// Every encoder.
    pub const ALL: [Self; 4] = [Self::Gru, Self::Tcn, Self::Hrnn, Self::Attention];
}

/// How much work training may take. It is counted in arithmetic and not in time, so that a seed gives one model.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", parse_err_ty = Error, parse_err_fn = unknown_effort)]
pub enum Effort {
    /// A usable model in seconds.
    Quick,
    /// One run, of about a minute on a million events.
    #[default]
    Normal,
    /// A more exact softmax, and two encoders that race on held-out events. The winner trains on.
    Best,
}

fn unknown_encoder(name: &str) -> Error {
    Error::UnknownName { what: "encoder", name: name.to_owned(), choices: Encoder::VARIANTS.join(", ") }
}

fn unknown_effort(name: &str) -> Error {
    Error::UnknownName { what: "effort", name: name.to_owned(), choices: Effort::VARIANTS.join(", ") }
}

/// How to train. Whatever is `None` follows the log.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TrainOptions {
    /// How much work it may take.
    pub effort: Effort,
    /// How a history is read.
    pub encoder: Option<Encoder>,
    /// The length of a state and of an item's vector.
    pub width: Option<usize>,
    /// Exactly this many passes over the log. With `None`, validation decides.
    pub epochs: Option<usize>,
    /// The same seed and number of threads give the same model.
    pub seed: u64,
    /// Whether an item that a user has seen may be recommended to them again.
    pub repeats: bool,
    /// The present time. It tells live events that follow an old log from those of a wrong clock, which set no trend.
    pub now: Option<Millis>,
    /// The share of activations that are zeroed in training. With `None`, validation decides.
    pub dropout: Option<f32>,
    /// How many items are drawn for each step's softmax.
    pub negatives: Option<usize>,
    /// How many of the items that occur near an event's item join the softmax after it, beside those drawn.
    pub rivals: Option<usize>,
    /// How many events make one step.
    pub batch: Option<usize>,
}

pub(crate) const MAX_WIDTH: usize = 1024;

impl TrainOptions {
    /// Refuses values outside their limits.
    pub fn check(&self) -> Result<(), Error> {
        let count = |value: Option<usize>| value.map(|value| value as f64);
        within("width", count(self.width), 2.0..=MAX_WIDTH as f64)?;
        within("epochs", count(self.epochs), 1.0..=100_000.0)?;
        within("dropout", self.dropout.map(f64::from), 0.0..=0.9)?;
        within("negatives", count(self.negatives), 1.0..=65_536.0)?;
        within("rivals", count(self.rivals), 0.0..=1024.0)?;
        within("batch", count(self.batch), 1.0..=1_048_576.0)
    }
}

fn within(name: &'static str, value: Option<f64>, range: RangeInclusive<f64>) -> Result<(), Error> {
    match value {
        Some(value) if !range.contains(&value) => {
            Err(Error::BadOption { name, value, allowed: format!("from {} to {}", range.start(), range.end()) })
        }
        _ => Ok(()),
    }
}

/// The settings that a training run used.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    /// How a history is read.
    pub encoder: Encoder,
    /// The length of a state and of an item's vector.
    pub width: usize,
    /// The most epochs allowed.
    pub epochs: usize,
    /// How much of the log an epoch reads. It is 1, except in a quick run on a long log.
    pub share: f32,
    /// The share of activations that are zeroed in training, as validation last set it.
    pub dropout: f32,
    /// How many items are drawn for each step's softmax.
    pub negatives: usize,
    /// How many of the items that occur near an event's item join the softmax after it, beside those drawn.
    pub rivals: usize,
    /// How many events make one step.
    pub batch: usize,
    /// Adam's step size, before it falls.
    pub learning_rate: f32,
    /// The weight decay of the items' vectors.
    pub item_decay: f32,
    /// Within a visit, how much each later event counts as a target beside the one before it.
    pub lookahead: f32,
}
