//! What a caller may choose, and what is chosen for them.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::Error;

/// How a history is read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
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
    pub const ALL: [Self; 4] = [Self::Gru, Self::Tcn, Self::Hrnn, Self::Attention];
}

impl fmt::Display for Encoder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Gru => "gru",
            Self::Tcn => "tcn",
            Self::Hrnn => "hrnn",
            Self::Attention => "attention",
        })
    }
}

impl FromStr for Encoder {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        named("encoder", &Self::ALL, name)
    }
}

/// How much work training may take. It is counted in arithmetic and not in time, so that a seed gives one model.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Effort {
    /// A usable model in seconds.
    Quick,
    #[default]
    Normal,
    /// Several encoders and settings race on held-out events, and the winner trains on.
    Best,
}

impl fmt::Display for Effort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Quick => "quick",
            Self::Normal => "normal",
            Self::Best => "best",
        })
    }
}

impl FromStr for Effort {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        named("effort", &[Self::Quick, Self::Normal, Self::Best], name)
    }
}

fn named<T: Copy + ToString>(what: &'static str, all: &[T], name: &str) -> Result<T, Error> {
    all.iter().copied().find(|choice| choice.to_string() == name).ok_or_else(|| {
        let choices = all.iter().map(T::to_string).collect::<Vec<_>>().join(", ");
        Error::UnknownName { what, name: name.to_owned(), choices }
    })
}

/// How to train. Whatever is `None` follows the log; [`Settings`] explains those fields.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TrainOptions {
    pub effort: Effort,
    pub encoder: Option<Encoder>,
    pub width: Option<usize>,
    /// Exactly this many passes over the log. With `None`, validation decides.
    pub epochs: Option<usize>,
    pub seed: u64,
    /// Whether an item that a user has seen may be recommended to them again.
    pub repeats: bool,
    pub dropout: Option<f32>,
    pub negatives: Option<usize>,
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
    pub encoder: Encoder,
    /// The length of a state and of an item's vector.
    pub width: usize,
    /// The most epochs allowed.
    pub epochs: usize,
    /// How much of the log an epoch reads. It is 1, except in a quick run on a long log.
    pub share: f32,
    pub dropout: f32,
    /// How many items are drawn for each step's softmax.
    pub negatives: usize,
    /// How many events make one step.
    pub batch: usize,
    pub learning_rate: f32,
    /// The weight decay of the items' vectors.
    pub item_decay: f32,
    /// Whether a user's earlier items are left out of their softmax, as they will be when serving.
    pub mask_seen: bool,
    /// Whether the items of a history get [repeat biases](crate::Model::repeat_biases) of their own.
    pub recall: bool,
}
