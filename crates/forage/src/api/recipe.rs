//! How an engine trains, and what it reads into a log.

use std::collections::BTreeMap;

use foldhash::{HashSet, HashSetExt};
use forage_data::{EventRules, Millis, Sequences, Step, bare_kind};
use forage_model::{Effort, Encoder, TrainOptions};
use serde::{Deserialize, Serialize};

use super::Result;
use super::settings::check_amount;

/// Seen items may come again where at least this share of likes are repeats.
const REPEAT_SHARE: f64 = 0.05;
/// The same event twice running within this time is a double click or a reload.
const ECHO: Millis = 60_000;

/// The training configuration. It is saved with the model, so that later retraining does the same.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Recipe {
    /// How much time to spend.
    pub effort: Effort,
    /// How a history is read. By default this, `width` and `epochs` follow the log and the effort.
    pub encoder: Option<Encoder>,
    /// The length of a user's and an item's vector.
    pub width: Option<usize>,
    /// The number of passes over the log.
    pub epochs: Option<usize>,
    /// Whether to recommend items that the user has seen. By default it is learned from the log.
    pub repeats: Option<bool>,
    /// How much each event type counts, where it is not the usual: 4 for a purchase, 2 for a cart, 1 for the rest.
    pub weights: BTreeMap<String, f32>,
}

/// Whether seen items may come again, and the evidence.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Repeats {
    /// Whether they may.
    pub allowed: bool,
    /// The share of likes in which a user did to an item what they had done to it before.
    pub share: f64,
}

impl Recipe {
    /// How much an event of this type counts.
    pub fn weight(&self, kind: &str) -> f32 {
        let kind = plain(kind);
        let given = self.weights.iter().find(|(name, _)| plain(name) == kind).map(|(_, weight)| weight);
        given.copied().unwrap_or_else(|| EventRules::default().meaning(&kind).usual_weight())
    }

    /// This recipe, with the weights and the choice of repeats of an `earlier` one wherever it gives none itself.
    /// Those describe the shop, so they outlast one training.
    pub fn after(mut self, earlier: Self) -> Self {
        let given: HashSet<String> = self.weights.keys().map(|name| plain(name)).collect();
        self.weights.extend(earlier.weights.into_iter().filter(|(name, _)| !given.contains(&plain(name))));
        Self { repeats: self.repeats.or(earlier.repeats), ..self }
    }

    /// Applies [`weight`](Self::weight) to stored steps, whose types are named by `kinds`.
    pub fn weigh(&self, kinds: &[String], steps: &mut [Step]) {
        let weights: Vec<f32> = kinds.iter().map(|kind| self.weight(kind)).collect();
        steps.iter_mut().for_each(|step| step.weight *= weights[step.kind.index()]);
    }

    pub(crate) fn repeats_in(&self, histories: &Sequences) -> Repeats {
        let (mut likes, mut repeats, mut done) = (0_usize, 0_usize, HashSet::new());
        for history in histories.iter() {
            done.clear();
            let mut last = None;
            for step in history.iter().filter(|step| step.is_like()) {
                // A view and then a purchase of one item is no repeat, hence the type.
                let deed = (step.item, step.kind);
                let is_echo = last.is_some_and(|(was, time)| was == deed && time != 0 && step.time - time < ECHO);
                repeats += usize::from(!done.insert(deed) && !is_echo);
                likes += 1;
                last = Some((deed, step.time));
            }
        }
        let share = repeats as f64 / likes.max(1) as f64;
        Repeats { allowed: self.repeats.unwrap_or(share >= REPEAT_SHARE), share }
    }

    pub(crate) fn options(&self, seed: u64, repeats: bool) -> TrainOptions {
        let &Self { effort, encoder, width, epochs, .. } = self;
        TrainOptions { effort, encoder, width, epochs, seed, repeats, ..TrainOptions::default() }
    }

    /// Refuses values outside their limits.
    pub fn check(&self) -> Result<()> {
        self.options(0, false).check()?;
        self.weights.values().try_for_each(|&weight| check_amount("weight", weight))
    }
}

fn plain(kind: &str) -> String {
    bare_kind(&kind.to_lowercase()).into_owned()
}
