//! What a log is like, and the settings that follow from it.

use std::ops::RangeInclusive;

use forage_data::Step;

use crate::{Effort, Encoder, Error, Settings, TrainOptions};

/// With fewer events that follow another, a sequence model knows less than a count does.
const MIN_TRANSITIONS: usize = 100;
/// What a default run may cost, which is under a minute on two cores.
const EVENTS_PER_RUN: usize = 12_000_000;
const EVENTS_PER_QUICK_RUN: usize = 2_000_000;
const EVENTS_PER_BEST_RUN: usize = 15_000_000;
/// A long log gets four epochs, or as many as make this many events.
const EVENTS_PER_LONG_RUN: usize = 100_000_000;
const WIDTH: usize = 64;
/// Dropout starts at the least of these, and validation moves it between them.
pub(super) const DROPOUT: RangeInclusive<f32> = 0.1..=0.5;
/// What an epoch's softmaxes may cost in all, in drawn items and in rivals. A rival costs several times more.
const LOGITS_PER_EPOCH: usize = 400_000_000;
const RIVALS_PER_EPOCH: usize = 16_000_000;

#[derive(Debug, Default)]
pub(super) struct Statistics {
    /// How many steps each item has, liked or not.
    pub steps: Vec<u32>,
    pub likes: Vec<u32>,
    /// The items that have any step.
    pub active: Vec<u32>,
    /// The sums of `steps` and of `likes`.
    pub events: usize,
    pub targets: usize,
    /// How many of the likes follow another event.
    pub transitions: usize,
}

impl Statistics {
    pub fn new(items: usize) -> Self {
        Self { steps: vec![0; items], likes: vec![0; items], ..Self::default() }
    }

    pub fn count(&mut self, histories: &[&[Step]]) -> Result<(), Error> {
        let items = self.steps.len();
        for history in histories {
            self.events += history.len();
            for (position, step) in history.iter().enumerate() {
                let item = step.item.index();
                *self.steps.get_mut(item).ok_or(Error::UnknownItem { item: step.item.0, items })? += 1;
                if step.is_like() {
                    self.likes[item] += 1;
                    self.targets += 1;
                    self.transitions += usize::from(position > 0);
                }
            }
        }
        Ok(())
    }

    /// Lists the active items once all is counted, and refuses a log that is too small.
    pub fn finish(&mut self) -> Result<(), Error> {
        self.active = (0..).zip(&self.steps).filter(|(_, steps)| **steps > 0).map(|(item, _)| item).collect();
        let (transitions, items) = (self.transitions, self.active.len());
        match transitions < MIN_TRANSITIONS || items < 2 {
            true => Err(Error::TooSmall { transitions, items, needed: MIN_TRANSITIONS }),
            false => Ok(()),
        }
    }

    /// The settings to try. The first is for when the log cannot tell which is best.
    pub fn candidates(&self, options: &TrainOptions) -> Vec<Settings> {
        // A vector with more numbers than its item has likes learns faster at first, and so would win a race, but ends worse.
        let widest = if self.targets >= 2 * WIDTH * self.active.len() { 2 * WIDTH } else { WIDTH };
        let shapes: &[(Encoder, usize)] = match options.effort {
            Effort::Quick | Effort::Normal => &[(Encoder::Gru, WIDTH)],
            Effort::Best => &[(Encoder::Hrnn, WIDTH), (Encoder::Attention, widest)],
        };
        let mut candidates = Vec::new();
        for &(encoder, width) in shapes {
            let settings = self.settings(options, options.encoder.unwrap_or(encoder), options.width.unwrap_or(width));
            if !candidates.contains(&settings) {
                candidates.push(settings);
            }
        }
        candidates
    }

    fn settings(&self, options: &TrainOptions, encoder: Encoder, width: usize) -> Settings {
        let per_item = self.targets as f32 / self.active.len() as f32;
        // A more exact softmax is better, but a long log cannot afford it.
        let negatives = (LOGITS_PER_EPOCH / self.targets).clamp(512, 1024);
        let rivals = (RIVALS_PER_EPOCH / self.targets).min(32);
        // The fewer events an item has, the sooner they are memorised. Decay and lookahead guard against that, and cost
        // accuracy where events are plenty.
        let item_decay = (10.0 / per_item).min(1.0);
        // An event that is only read costs about a third of one that is predicted too.
        let work = (2 * self.targets + self.events) / 3;
        let fewest = (EVENTS_PER_LONG_RUN / work).clamp(1, 4);
        let epochs = |events: usize| options.epochs.unwrap_or((events / work).clamp(fewest, 40));
        let normal = Settings {
            encoder,
            width,
            epochs: epochs(EVENTS_PER_RUN),
            share: 1.0,
            dropout: options.dropout.unwrap_or(*DROPOUT.start()),
            negatives: options.negatives.unwrap_or(negatives),
            rivals: options.rivals.unwrap_or(rivals),
            batch: options.batch.unwrap_or((self.targets / 64).clamp(128, 2560)),
            learning_rate: 0.005,
            item_decay: item_decay.max(0.05),
            lookahead: (8.0 / per_item).min(0.5),
        };
        match options.effort {
            Effort::Normal => normal,
            Effort::Best => Settings {
                epochs: epochs(EVENTS_PER_BEST_RUN),
                negatives: options.negatives.unwrap_or((2 * LOGITS_PER_EPOCH / self.targets).clamp(512, 4096)),
                rivals: options.rivals.unwrap_or((4 * RIVALS_PER_EPOCH / self.targets).min(64)),
                ..normal
            },
            Effort::Quick => Settings {
                epochs: options.epochs.unwrap_or((EVENTS_PER_QUICK_RUN / work).clamp(1, 8)),
                share: options.epochs.map_or((EVENTS_PER_QUICK_RUN as f32 / work as f32).min(1.0), |_| 1.0),
                negatives: options.negatives.unwrap_or(512),
                rivals: options.rivals.unwrap_or(rivals / 2),
                learning_rate: 2.0 * normal.learning_rate,
                ..normal
            },
        }
    }
}
