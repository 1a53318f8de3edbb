//! All that a request reads, apart from its user.

use std::sync::Arc;

use forage_data::{Item, ItemId, Step};
use forage_policy::Factors;
use forage_policy::click::{ClickModel, ItemFactors, ItemPrior};
use serde::{Deserialize, Serialize};

use crate::books::Books;
use crate::catalogue::{Catalogue, Tally};
use crate::impressions::Ledger;
use crate::snapshot::Snapshot;
use crate::{Recipe, now};

/// How many items' priors are set at a time, since requests wait meanwhile.
const SLICE: usize = 1 << 14;

/// What has been learned outside the sequence model. It is saved as one piece.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Knowledge {
    pub recipe: Recipe,
    /// Whether the log showed that seen items come again.
    pub repeats: bool,
    /// Whether the model began with a full training, and not from nothing.
    pub trained: bool,
    /// How many of the store's events the tallies include.
    pub events: usize,
    pub tallies: Vec<Tally>,
    pub clicks: ClickModel,
    pub tastes: ItemFactors,
    pub ledger: Ledger,
    pub books: Books,
}

/// The totals that put one item's tally in proportion.
#[derive(Clone, Copy, Default)]
struct Scale {
    likes: u64,
    /// The share of likes that belong to no impression.
    unprompted: f32,
    /// The log of the mean item's unprompted worth.
    mean_worth: f32,
    /// The number of items, and its log.
    count: usize,
    items: f32,
}

#[derive(Clone, Default)]
pub(crate) struct State {
    pub catalogue: Catalogue,
    pub known: Knowledge,
    pub snapshot: Option<Snapshot>,
    /// Only `linucb` and `isr` read these, so they are made on first use.
    pub factors: Option<Arc<Factors>>,
    /// The weight of each event type.
    pub weights: Vec<f32>,
    /// Goes up whenever what is cached about users goes out of date.
    pub epoch: u64,
    /// The same for their states in the sequence model, which cost the most to work out.
    pub model_epoch: u64,
    scale: Scale,
    /// The likes since `scale` was taken.
    recent_likes: u64,
    /// The first item whose prior is still of an earlier `scale` or model, while a pass is under way.
    stale_priors: Option<usize>,
}

impl State {
    pub fn new(known: Knowledge, snapshot: Option<Snapshot>) -> Self {
        Self { known, snapshot, ..Self::default() }
    }

    /// Adds items, which can be recommended at once.
    pub fn add_items(&mut self, items: Vec<Item>) {
        let first = self.catalogue.len();
        items.into_iter().for_each(|item| self.catalogue.push(item));
        self.cover();
        self.set_priors(first..self.catalogue.len());
        if self.catalogue.len() > self.scale.count + self.scale.count / 50 {
            self.refresh_priors();
        }
    }

    /// Takes its first items, of which the model and the tallies may know already.
    pub fn adopt(&mut self, catalogue: Catalogue) {
        self.catalogue = catalogue;
        self.cover();
        self.take_scale();
        self.set_priors(self.known.clicks.items()..self.catalogue.len());
    }

    /// Gives each item a vector and a tally.
    fn cover(&mut self) {
        if let Some(snapshot) = &mut self.snapshot {
            snapshot.add_items(&self.catalogue.items_from(snapshot.model.item_count()));
        }
        let Knowledge { tallies, books, .. } = &mut self.known;
        if self.catalogue.len() > tallies.len() {
            books.note_arrivals(now(), ItemId(tallies.len() as u32));
            tallies.resize(self.catalogue.len(), Tally::default());
        }
    }

    /// Whether it has heard of all these steps' items and types. Another process may have written them.
    pub fn knows<'a>(&self, steps: impl IntoIterator<Item = &'a Step>) -> bool {
        steps.into_iter().all(|step| step.item.index() < self.catalogue.len() && step.kind.index() < self.weights.len())
    }

    /// Counts a stored event, whose weight is still the store's.
    pub fn count(&mut self, mut step: Step) {
        step.weight *= self.weights[step.kind.index()];
        self.known.tallies[step.item.index()].count(&step);
        self.known.events += 1;
        self.recent_likes += u64::from(step.is_like());
        if self.recent_likes > (self.scale.likes / 50).max(self.catalogue.len() as u64 / 50) {
            self.refresh_priors();
        } else {
            self.set_priors(step.item.index()..step.item.index() + 1);
        }
    }

    /// Puts a model into service, and returns the one before, which may take a while to drop.
    pub fn publish(&mut self, mut snapshot: Option<Snapshot>) -> Option<Snapshot> {
        if let Some(snapshot) = &mut snapshot {
            snapshot.add_items(&self.catalogue.items_from(snapshot.model.item_count()));
        }
        self.note_new_model();
        std::mem::replace(&mut self.snapshot, snapshot)
    }

    pub fn note_new_model(&mut self) {
        self.epoch += 1;
        self.model_epoch += 1;
    }

    /// Tells the click model anew what the log says about every item. For a large catalogue this only starts a pass,
    /// which [`Engine::finish_passes`](crate::Engine::finish_passes) finishes.
    pub fn refresh_priors(&mut self) {
        self.take_scale();
        self.stale_priors = Some(0);
        self.go_on();
    }

    pub fn is_in_a_pass(&self) -> bool {
        self.stale_priors.is_some() || self.known.clicks.is_ageing()
    }

    /// Does a slice more of the passes over the catalogue.
    pub fn go_on(&mut self) {
        let Some(first) = self.stale_priors else { return self.known.clicks.go_on_ageing() };
        let end = self.catalogue.len().min(first + SLICE);
        self.set_priors(first..end);
        self.stale_priors = Some(end).filter(|&end| end < self.catalogue.len());
    }

    fn take_scale(&mut self) {
        let tallies = &self.known.tallies;
        let likes: u64 = tallies.iter().map(|tally| tally.likes).sum();
        let items = tallies.len().max(1) as f64;
        self.scale = Scale {
            likes,
            unprompted: tallies.iter().map(Tally::unprompted).sum::<u64>() as f32 / likes.max(1) as f32,
            mean_worth: (tallies.iter().map(Tally::unprompted_worth).sum::<f64>() / items).ln_1p() as f32,
            count: tallies.len(),
            items: items.ln() as f32,
        };
        self.recent_likes = 0;
    }

    pub fn set_priors(&mut self, items: std::ops::Range<usize>) {
        let priors: Vec<ItemPrior> = items.clone().map(|item| self.prior(item)).collect();
        self.known.clicks.set_priors(items.start, &priors);
    }

    /// The model also learns from the clicks that its own slates caused, and so comes to favour what it has shown.
    /// Its idea of popularity is believed as far as the likes were unprompted, and the rest is counted.
    fn prior(&self, item: usize) -> ItemPrior {
        let (tally, scale) = (&self.known.tallies[item], &self.scale);
        if tally.unprompted() == 0 {
            return ItemPrior::default();
        }
        let counted = tally.unprompted_worth().ln_1p() as f32 - scale.mean_worth;
        let modelled = self.snapshot.as_ref().map_or(counted, |model| model.audience.log_chances[item] + scale.items);
        ItemPrior { popularity: counted + scale.unprompted * (modelled - counted), likes: tally.unprompted() as f32 }
    }

    /// An item's share of all likes.
    pub fn share(&self, item: u32) -> f32 {
        self.known.tallies[item as usize].likes as f32 / (self.scale.likes + self.recent_likes).max(1) as f32
    }

    pub fn repeats(&self) -> bool {
        self.known.recipe.repeats.unwrap_or(self.known.repeats)
    }
}
