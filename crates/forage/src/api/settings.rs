//! How an engine serves.

use forage_data::{MINUTE, Millis};
use forage_policy::click::{DEFAULT_EXPLORE, Part};
use forage_policy::papers::{RenWeights, Trust};
use serde::{Deserialize, Serialize};

use super::{Arm, Clock, Error, Result};

/// A rule for choosing what to show.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Policy {
    /// Calibrated click probabilities from the sequence model, clicks, skips and friends, with exploration.
    #[default]
    Default,
    /// The default's model, with no exploration.
    Greedy,
    /// REN as published.
    Ren,
    /// REN with both weights at zero: the sequence model alone.
    RenGreedy,
    /// REN with its diversity term only.
    RenDiversity,
    /// REN with its uncertainty term only.
    RenUncertainty,
    /// Algorithm 1 of REN's supplement.
    BaseRen,
    /// Algorithm 2 of REN's supplement.
    SupRen,
    /// ISR's self-reward, from the population's prior.
    Linucb,
    /// ISR's self-reward, from a prior shaped by friends.
    Isr,
    /// An upper confidence bound (UCB) on each item's click rate, the same for everybody.
    ClickUcb,
    /// What most of the user's friends liked.
    FriendsPopular,
    /// What most users liked.
    Popular,
    /// Any eligible items, with equal chances.
    Random,
}

impl Policy {
    /// Every policy's name.
    pub const NAMES: &[&str] = <Self as strum::VariantNames>::VARIANTS;

    /// Reads a policy from a flag, and lists the names in its help.
    #[cfg(feature = "clap")]
    pub fn parser() -> impl clap::builder::TypedValueParser<Value = Self> {
        use clap::builder::{PossibleValuesParser, TypedValueParser};
        PossibleValuesParser::new(Self::NAMES).try_map(|name| name.parse::<Self>())
    }
}

/// The factor c on the bonus of `linucb` and `isr`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Optimism {
    /// This constant.
    Fixed(f32),
    /// The radius of ISR's equation 27.
    Radius,
}

/// How an engine serves. A [`Request`](super::Request) can override the first two.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The rule for choosing what to show.
    pub policy: Policy,
    /// The largest share of a slate's expected clicks that may be spent on learning, from 0 to 1.
    pub explore: f32,
    /// An experiment: each user is served by one of these, in place of the two above.
    pub arms: Vec<Arm>,
    /// The same seed, data and number of threads give the same models and slates.
    pub seed: u64,
    /// How long an impression may go unanswered before it counts as a skip.
    pub skip_after: Millis,
    /// How long served slates are kept. Imported ones are kept for good.
    pub keep_slates_for: Millis,
    /// How many served slates are kept at most.
    pub keep_slates: u32,
    /// The longest that new events or a deleted user wait for a full training, when the engine learns on its schedule.
    pub retrain_every: Millis,
    /// The lowest `rating` event that is a like. By default as in the last import of ratings, and failing that 4.
    pub min_rating: Option<f32>,
    /// For fine-tuning. By default 0.01 for a model that started from nothing, and 0.001 for a trained one.
    pub learning_rate: Option<f32>,
    /// The weights of the `ren` policies at the default `explore`. They scale with it.
    pub ren: RenWeights,
    /// Whether `base-ren` and `sup-ren` use the ridge estimate that the proofs assume, and not the encoder.
    pub ridge: bool,
    /// The size of the exploration bonus of `linucb` and `isr`.
    pub optimism: Optimism,
    /// Whether feedback changes the weight of each friend.
    pub trust: Trust,
    /// A part of the default policy to switch off, so that a simulation can measure what it earns.
    #[serde(skip)]
    pub without: Option<Part>,
    /// Where the time comes from.
    #[serde(skip)]
    pub clock: Clock,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            policy: Policy::Default,
            explore: DEFAULT_EXPLORE,
            arms: Vec::new(),
            seed: 0,
            skip_after: 10 * MINUTE,
            keep_slates_for: 30 * 24 * 60 * MINUTE,
            keep_slates: 5_000_000,
            retrain_every: 6 * 60 * MINUTE,
            min_rating: None,
            learning_rate: None,
            ren: RenWeights::default(),
            ridge: false,
            optimism: Optimism::Fixed(0.25),
            trust: Trust::Learned,
            without: None,
            clock: Clock::default(),
        }
    }
}

impl Settings {
    /// Refuses values outside their limits.
    pub fn check(&self) -> Result<()> {
        check_explore(self.explore)?;
        Arm::check_all(&self.arms)?;
        check_amount("lambda-d", self.ren.diversity)?;
        check_amount("lambda-u", self.ren.uncertainty)?;
        check_amount("learning_rate", self.learning_rate.unwrap_or(0.0))?;
        check_amount("skip_after", self.skip_after as f32)?;
        check_amount("retrain_every", self.retrain_every as f32)?;
        check_amount("keep_slates_for", self.keep_slates_for as f32)?;
        if let Optimism::Fixed(c) = self.optimism { check_amount("optimism", c) } else { Ok(()) }
    }
}

pub(crate) fn check_explore(explore: f32) -> Result<()> {
    let problem = || Error::invalid("explore", format!("must be from 0 to 1, not {explore}"));
    (0.0..=1.0).contains(&explore).then_some(()).ok_or_else(problem)
}

pub(super) fn check_amount(field: &'static str, amount: f32) -> Result<()> {
    let problem = || Error::invalid(field, format!("must be a finite number of 0 or more, not {amount}"));
    (0.0..f32::INFINITY).contains(&amount).then_some(()).ok_or_else(problem)
}
