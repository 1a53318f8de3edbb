//! A sequence model, with what serving needs to know of it.

use forage_data::{Item, Step};
use forage_math::{Quantised, axpy, exp, gemv, inline, log_sum_exp, softmax, vectorized};
use forage_model::Model;
use forage_policy::papers::row_norms;
use serde::{Deserialize, Serialize};

/// How many users stand for the average one.
pub(crate) const AUDIENCE: usize = 128;
/// A catalogue of more items is scanned roughly before a few are scored, and is tuned a part at a time.
pub(crate) const LARGE: usize = 50_000;

/// What a model makes of one history.
pub(crate) struct Outlook {
    pub state: Vec<f32>,
    /// What is added to the logits of the items that may come again, by ascending item.
    pub lifts: Vec<(u32, f32)>,
}

impl Outlook {
    pub fn new(model: &Model, history: &[Step], state: &[f32]) -> Self {
        let mut lifts = model.repeat_biases(history);
        lifts.sort_unstable_by_key(|lift| lift.0);
        Self { state: state.to_vec(), lifts }
    }

    /// Every item's logit.
    pub fn logits(&self, model: &Model) -> Vec<f32> {
        let mut logits = model.logits(&self.state);
        self.lifts.iter().for_each(|&(item, lift)| logits[item as usize] += lift);
        logits
    }
}

/// How likely a model finds each item for the average user. Dividing by it leaves what is personal, and the click
/// model can then replace the rest with measured click rates.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Audience {
    states: Vec<f32>,
    /// The log of each state's softmax normaliser.
    normalisers: Vec<f32>,
    /// The log of each item's mean probability.
    pub log_chances: Vec<f32>,
}

impl Audience {
    /// The audience of these histories and one newcomer.
    pub fn new(model: &Model, histories: &[&[Step]]) -> Self {
        let histories = [histories, &[&[]]].concat();
        let states = model.states(&histories);
        let (mut normalisers, mut means) = (Vec::new(), vec![0.0; model.item_count()]);
        for (state, history) in states.chunks_exact(model.width()).zip(&histories) {
            let outlook = Outlook::new(model, history, state);
            let mut chances = logits(model, &outlook, history.iter().map(|step| step.item.0));
            normalisers.push(softmax(&mut chances));
            axpy(&mut means, 1.0 / histories.len() as f32, &chances);
        }
        Self { states, normalisers, log_chances: means.into_iter().map(log_chance).collect() }
    }

    /// Takes in the items that the model has gained.
    pub fn cover(&mut self, model: &Model) {
        let items = model.item_vectors().chunks_exact(model.width()).zip(model.item_biases());
        let mut chances = vec![0.0; self.normalisers.len()];
        for (vector, bias) in items.skip(self.log_chances.len()) {
            gemv(&mut chances, &self.states, vector);
            chances.iter_mut().zip(&self.normalisers).for_each(|(logit, normaliser)| *logit += bias - normaliser);
            exp(&mut chances);
            self.log_chances.push(log_chance(chances.iter().sum::<f32>() / chances.len() as f32));
        }
    }
}

fn log_chance(chance: f32) -> f32 {
    chance.clamp(1e-30, 1.0).ln()
}

/// Every item's logit. A model that was trained with `seen` items left out may rate them without bound, so they
/// are held to the level of a typical item, where they cannot swamp the softmax.
fn logits(model: &Model, outlook: &Outlook, seen: impl Iterator<Item = u32>) -> Vec<f32> {
    let mut logits = outlook.logits(model);
    if model.masks_seen() {
        let typical = vectorized!(inline::sum(&logits)) / logits.len() as f32;
        for item in seen {
            if let Some(logit) = logits.get_mut(item as usize) {
                *logit = logit.min(typical);
            }
        }
    }
    logits
}

/// The model in service.
#[derive(Clone)]
pub(crate) struct Snapshot {
    pub model: Model,
    pub audience: Audience,
    pub norms: Vec<f32>,
    /// The items of a large catalogue, for the scan.
    pub rough: Option<Quantised>,
    /// The number of the file that has this model, if it has been saved as it is.
    pub file: Option<u64>,
}

impl Snapshot {
    pub fn new(mut model: Model, mut audience: Audience) -> Self {
        // The audience is saved later than the model, and may know of more items.
        audience.log_chances.truncate(model.item_count());
        model.reserve(model.item_count() / 4);
        let mut snapshot = Self { model, audience, norms: Vec::new(), rough: None, file: None };
        snapshot.add_items(&[]);
        snapshot
    }

    /// Gives a vector to each of the catalogue's next items.
    pub fn add_items(&mut self, items: &[Item]) {
        self.model.add_items(items);
        self.audience.cover(&self.model);
        let (vectors, width, first) = (self.model.item_vectors(), self.model.width(), self.norms.len());
        self.norms.extend(row_norms(&vectors[first * width..], width));
        let starts = self.rough.is_none() && self.norms.len() > LARGE;
        if starts {
            self.rough = Some(Quantised::new(vectors, width));
        }
        self.quantise(if starts { 0 } else { first }..self.norms.len());
    }

    /// The terms are an item's bias, and what turns its logit into an affinity.
    fn quantise(&mut self, items: impl Iterator<Item = usize>) {
        let Self { model, audience, rough: Some(rough), .. } = self else { return };
        let (vectors, width, biases) = (model.item_vectors(), model.width(), model.item_biases());
        rough.set_rows(items.map(|at| (at, &vectors[at * width..][..width], [biases[at], -audience.log_chances[at]])));
    }

    /// Takes in a tuned [`Model::subset`] of these items.
    pub fn absorb(&mut self, part: &Model, items: &[u32]) {
        self.model.absorb(part, items);
        let (vectors, width, rows) = (part.item_vectors(), part.width(), items.iter().map(|&item| item as usize));
        rows.clone().zip(row_norms(vectors, width)).for_each(|(row, norm)| self.norms[row] = norm);
        self.quantise(rows);
        self.file = None;
    }

    /// The log of how much likelier each item is for a user with this outlook than for the average one.
    pub fn affinities(&self, outlook: &Outlook, seen: impl Iterator<Item = u32>) -> Vec<f32> {
        let mut logits = logits(&self.model, outlook, seen);
        let normaliser = log_sum_exp(&logits);
        vectorized!(for (logit, average) in logits.iter_mut().zip(&self.audience.log_chances) {
            *logit -= normaliser + average;
        });
        logits
    }
}
