//! Fine-tuning from fresh feedback.

use foldhash::HashSet;
use forage_data::{ItemId, Step};
use rand::SeedableRng;

use crate::learner::{History, Learner, LearnerConfig, Negatives, Syllabus, Window, target_weights};
use crate::{Error, Model, Random, is_established};

/// The softmax is exact for a catalogue up to this size.
const EXACT_ITEMS: u32 = 4096;
const DRAWS: usize = 2048;
/// Of one user's new steps only the last this many are predicted, so that one busy account cannot fill a batch.
const MOST_TARGETS: usize = 128;
/// An untrained model takes its whole learning rate from this many examples a step.
const FULL_BATCH: f32 = 16.0;

/// A history whose liked steps from `first_target` on are news. The steps before are only context.
#[derive(Clone, Copy, Debug)]
pub struct Example<'a> {
    /// The user's history, oldest first.
    pub steps: &'a [Step],
    /// The position of the first new step.
    pub first_target: usize,
}

/// Improves a copy of a model one step at a time, keeping the optimiser's state in between.
#[derive(Debug)]
pub struct Tuner {
    learner: Learner,
    learning_rate: f32,
}

impl Tuner {
    /// A trained model wants a `learning_rate` of about 0.001, and an untrained one ten times that.
    pub fn new(model: &Model, learning_rate: f32, seed: u64) -> Self {
        let config = LearnerConfig {
            dropout: 0.0,
            syllabus: Syllabus::new(0.0),
            memory: 0.999,
            weight_decay: 0.0,
            item_decay: 0.0,
            threads: 1,
        };
        Self { learner: Learner::new(model.clone(), config, Random::seed_from_u64(seed)), learning_rate }
    }

    /// How many items its model has.
    pub fn item_count(&self) -> usize {
        self.learner.model.item_count()
    }

    /// Appends the items of another [`subset`](Model::subset) of the same model.
    pub fn append(&mut self, subset: &Model) {
        self.learner.model.items.append(&subset.items);
        self.learner.model.profiles.extend(&subset.profiles);
    }

    /// Takes one optimiser step and returns the targets' mean loss before it, or 0 if there are no targets.
    /// Steps on items that the model lacks are passed over, and a trained model learns only from
    /// [established](is_established) histories. After an error the model is as it was.
    pub fn learn(&mut self, examples: &[Example]) -> Result<f32, Error> {
        let model = &self.learner.model;
        let is_trained = model.is_trained();
        let known: Vec<_> = (examples.iter().filter(|example| !is_trained || is_established(example.steps)))
            .map(|&Example { steps, first_target }| {
                let news = steps.iter().skip(first_target).filter(|step| step.item.index() < model.item_count());
                let (steps, mut weights) = (model.known_steps(steps, steps.len()), Vec::new());
                target_weights(&steps, model.masks_seen, &mut weights);
                (steps.len() - news.count().min(MOST_TARGETS), steps, weights)
            })
            .collect();
        let mut windows = Vec::new();
        for &(first_target, ref steps, ref weights) in known.iter().filter(|(first, steps, _)| *first < steps.len()) {
            windows.extend(Window::onward(History { steps, weights, periods: &[], fold: 0 }, first_target, model));
        }
        let negatives = match model.item_count() as u32 {
            items @ ..=EXACT_ITEMS => Negatives::All((0..items).collect()),
            items => Negatives::Uniform { items, draws: DRAWS },
        };
        if is_trained {
            let sold: Vec<ItemId> = known.iter().flat_map(|(first, steps, _)| first_likes(steps, *first)).collect();
            let loss = self.learner.step(&windows, &negatives, self.learning_rate)?.unwrap_or(0.0);
            sold.into_iter().for_each(|item| self.learner.model.profiles[item.index()].sales += 1.0);
            return Ok(loss);
        }
        // A model that starts from nothing learns at a high rate, which one user's gradient is too noisy to bear.
        let share = (examples.len() as f32 / FULL_BATCH).min(1.0).sqrt();
        let Some(loss) = self.learner.step(&windows, &negatives, share * self.learning_rate)? else { return Ok(0.0) };
        // Left free, clicked items grow the longest, and REN's diversity bonus then goes to them and not to the untried.
        self.learner.bound_touched_items();
        Ok(loss)
    }

    /// A snapshot of the model as it stands.
    pub fn model(&self) -> Model {
        self.learner.model.clone()
    }
}

/// The items that are first liked from `first` on. Only those add to the best sellers, so one user adds at most one.
fn first_likes(steps: &[Step], first: usize) -> impl Iterator<Item = ItemId> {
    let mut met: HashSet<ItemId> = steps[..first].iter().map(|step| step.item).collect();
    steps[first..].iter().filter(move |step| step.is_like() && met.insert(step.item)).map(|step| step.item)
}
