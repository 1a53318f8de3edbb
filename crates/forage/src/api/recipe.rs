//! How an engine trains, and what it reads into a log.

use std::collections::BTreeMap;

use foldhash::HashSet;
use forage_data::{EventRules, Sequences, bare_kind};
use forage_model::{Effort, Encoder, TrainOptions};
use serde::{Deserialize, Serialize};

use super::Result;
use super::settings::check_amount;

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

impl Recipe {
    /// How much an event of this type counts.
    pub fn weight(&self, kind: &str) -> f32 {
        self.weight_under(&EventRules::default(), kind)
    }

    /// The same in a shop that has declared what some types mean.
    pub fn weight_under(&self, rules: &EventRules, kind: &str) -> f32 {
        let kind = plain(kind);
        let given = self.weights.iter().find(|(name, _)| plain(name) == kind).map(|(_, weight)| weight);
        given.copied().unwrap_or_else(|| rules.meaning(&kind).usual_weight())
    }

    /// This recipe, with the weights and the choice of repeats of an `earlier` one wherever it gives none itself.
    /// Those describe the shop, so they outlast one training.
    pub fn after(mut self, earlier: Self) -> Self {
        let given: HashSet<String> = self.weights.keys().map(|name| plain(name)).collect();
        self.weights.extend(earlier.weights.into_iter().filter(|(name, _)| !given.contains(&plain(name))));
        Self { repeats: self.repeats.or(earlier.repeats), ..self }
    }

    /// What the last export that `store` has imported says about training.
    pub(crate) fn imported_into(store: &forage_store::Store) -> Result<Self> {
        let recipe = store.imported_recipe()?.map(serde_json::from_value).transpose();
        let wrong = |error| super::Error::invalid("recipe", format!("of the export is wrong: {error}"));
        Ok(recipe.map_err(wrong)?.unwrap_or_default())
    }

    /// Applies [`weight_under`](Self::weight_under) to a stored log, whose types are named by `kinds`. It removes the
    /// events that are neither a like nor a dislike, such as returns and those of weight 0, which a model would take
    /// for dislikes.
    pub fn weigh(&self, rules: &EventRules, kinds: &[String], log: &mut Sequences) {
        let of_kind = |kind: &String| (self.weight_under(rules, kind), rules.is_explicit_dislike(kind, None, false));
        let kinds = Vec::from_iter(kinds.iter().map(of_kind));
        log.retain_mut(|step| {
            let ((weight, can_be_dislike), was_like) = (kinds[step.kind.index()], step.is_like());
            step.weight *= weight;
            step.is_like() || !was_like && can_be_dislike
        });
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
