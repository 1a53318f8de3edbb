//! Training, and the steps of background learning.

use std::ops::ControlFlow;

use forage_data::{Millis, Sequences};
use forage_model::Progress;

use super::Engine;
use crate::api::{Recipe, Result};
use crate::background::Background;
use crate::training::{Retrained, Trained};

/// Learning.
impl Engine {
    /// How it was last trained, or is to be.
    pub fn recipe(&self) -> Recipe {
        self.parts().replica.catalog.recipe()
    }

    /// Sets how [`train`](Self::train) trains, and what [`learn`](Self::learn) starts from if there is no model.
    pub fn set_recipe(&self, recipe: Recipe) -> Result<()> {
        self.parts().replica.set_recipe(recipe)
    }

    /// Trains a new model on everything stored, by the engine's [`Recipe`], then serves and saves it.
    ///
    /// If it fails or `progress` interrupts it, the previous model stays.
    pub fn train(&self, progress: &mut dyn FnMut(&Progress) -> ControlFlow<()>) -> Result<Trained> {
        self.parts().trainer.train(progress)
    }

    /// Trains on these weighted histories of the catalogue's items instead of on the store, and saves nothing.
    /// With [`rank`](Self::rank), that lets an evaluation hold events out without copying a log.
    pub fn train_on(
        &self,
        histories: &Sequences,
        progress: &mut dyn FnMut(&Progress) -> ControlFlow<()>,
    ) -> Result<Trained> {
        self.parts().trainer.train_on(histories, progress)
    }

    /// Keeps the engine learning as `forage serve` does, until the result is dropped: unanswered impressions become
    /// skips, the model is fine-tuned and retrained as events arrive, and all of it is saved. A training uses up to
    /// `threads` threads, at low priority.
    pub fn learn_in_background(&self, threads: usize) -> Result<Background> {
        Background::start(self.scheduler.clone(), threads)
    }

    /// Does on this thread whatever background learning would have due by now. It is for a program that wants no
    /// threads, or runs on a simulated [`Clock`](crate::Clock), and calls it every second or so.
    pub fn maintain(&self) -> Result<()> {
        self.scheduler.run_due()
    }

    /// Asks background learning for a training as soon as it can, on whichever replica leads.
    pub fn request_training(&self) -> Result<()> {
        self.scheduler.request_training()
    }

    /// One step of background learning: writes the tracked slates, turns those that have gone unanswered for too long
    /// at the time `now` into skips, learns from them, and removes those too old to keep.
    pub fn settle(&self, now: Millis) -> Result<()> {
        self.current.with(|parts| parts.replica.close_expired_slates(now, Some(now)))
    }

    /// One step of background learning: fine-tunes on the events and answers since the last call, and serves the
    /// result. It starts a model from nothing if there is none. A trained model is left as it was if the result
    /// validates worse. [`save`](Self::save) keeps what it learned.
    pub fn learn(&self) -> Result<()> {
        self.parts().trainer.learn()
    }

    /// One step of background learning: trains a new model, and serves and saves it unless it validates worse than
    /// the one in service.
    ///
    /// The two are compared on likes that have arrived since the last [`learn`](Self::learn), which are kept from the
    /// new model too. After a user was deleted the new model is always published, since the old one holds their data.
    pub fn retrain(&self, progress: &mut dyn FnMut(&Progress) -> ControlFlow<()>) -> Result<Retrained> {
        self.parts().trainer.retrain(progress)
    }

    /// One step of background learning: says whether this is the engine, of those that share a database, that is to
    /// fine-tune, train and save. It becomes that if no other is.
    pub fn leads(&self) -> Result<bool> {
        self.scheduler.elect()
    }

    /// Serves a kept version as it was trained, and returns its number. By default it is the one before the version
    /// in service. Events, and what slates have taught, stay.
    pub fn roll_back(&self, to: Option<u64>) -> Result<u64> {
        self.current.with(|parts| parts.registry.publisher().roll_back(to))
    }
}
