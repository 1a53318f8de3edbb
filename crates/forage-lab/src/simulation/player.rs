//! What a world may say to whatever is being tested.

use forage_data::{Fields, Millis};

use super::Result;

/// What is known before play starts. Users and items are numbered from 0, in a random order.
#[derive(Clone, Debug, Default)]
pub struct Past {
    /// Each item's metadata.
    pub items: Vec<Fields>,
    /// What users have done so far.
    pub events: Vec<PastEvent>,
    /// User, friend and starting weight.
    pub friends: Vec<(u32, u32, Option<f32>)>,
    /// Whether a model is trained on the events first. If not, it starts from random weights.
    pub pretrain: bool,
    /// Whether a user may be shown an item that they have clicked before.
    pub repeats: bool,
}

/// An event that answers none of the player's slates. Most are from before play starts.
#[derive(Clone, Copy, Debug)]
pub struct PastEvent {
    /// Whose it is.
    pub user: u32,
    /// What it is about.
    pub item: u32,
    /// When it happened.
    pub time: Millis,
    /// `click`, `dislike`, `skip`, or `impression` just before the click on an item that is known to have been shown.
    pub kind: &'static str,
}

/// A user asking for a slate.
#[derive(Clone, Copy, Debug, Default)]
pub struct Visit<'a> {
    /// Who is asking.
    pub user: u32,
    /// How many items they want.
    pub n: usize,
    /// The only items that may be shown. All, if not given.
    pub candidates: Option<&'a [u32]>,
    /// Items that must not be shown.
    pub exclude: &'a [u32],
}

impl Visit<'_> {
    /// The slate with the highest scores that this visit allows, in a catalogue of `items`.
    pub(super) fn best(&self, items: usize, score: impl Fn(u32) -> f32) -> Vec<u32> {
        let mut scores = vec![f32::NEG_INFINITY; items];
        match self.candidates {
            Some(candidates) => candidates.iter().for_each(|&item| scores[item as usize] = score(item)),
            None => (0..items as u32).for_each(|item| scores[item as usize] = score(item)),
        }
        self.exclude.iter().for_each(|&item| scores[item as usize] = f32::NEG_INFINITY);
        forage_policy::top(&scores, self.n)
    }
}

/// A recommender under test. It never sees a world's truth, only the answers to what it showed.
pub trait Player {
    /// Items that arrive during play, numbered from `first`.
    fn add_items(&mut self, first: u32, items: &[Fields]) -> Result<()>;

    /// What users did during play without being shown it. Only `calendar` with organic likes has such events.
    fn observe(&mut self, _: &[PastEvent]) -> Result<()> {
        Ok(())
    }

    /// A slate to be shown.
    fn recommend(&mut self, visit: &Visit, time: Millis) -> Result<Vec<u32>>;

    /// The chance of a click that it gave each item of the last slate. Empty if its scores are not chances.
    fn predictions(&self) -> &[f32] {
        &[]
    }

    /// The clicks on the last slate. Its other items were skipped.
    fn feedback(&mut self, clicked: &[u32]) -> Result<()>;

    /// A slate by relevance alone, which is not shown: a test of what has been learned.
    fn rank(&mut self, visit: &Visit, time: Millis) -> Result<Vec<u32>>;

    /// Time for slow learning. The engine does whatever the server's schedule has due, or in a lockstep world
    /// fine-tunes on the feedback since the last call.
    fn learn(&mut self) -> Result<()>;

    /// The weight that each of a user's friends has earned. Empty if the player learns no such thing.
    fn trust(&mut self, user: u32) -> Result<Vec<(u32, f32)>>;
}
