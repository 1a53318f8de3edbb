//! A player's place in a world: it keeps the clock, enforces the rules, and plays the oracle if nobody sits in it.

use std::time::Instant;

use forage_data::{Fields, Millis};

use super::calibration::Prediction;
use super::player::{PastEvent, Player, Visit};
use super::{Error, Result};

/// When play starts, on the simulated clock: 1 January 2025.
pub(super) const START: Millis = 1_735_689_600_000;
/// The time from one visit to the next: a shop with 86,400 a day.
const VISIT: Millis = 1000;

pub(super) struct Seat<'a> {
    player: Option<&'a mut dyn Player>,
    items: u32,
    /// The time of the next visit. A visit takes [`VISIT`].
    pub now: Millis,
    /// The chance that a position is looked at. A player predicts for the top one.
    pub examination: fn(usize) -> f32,
    pub predictions: Vec<Prediction>,
    decisions: u64,
    started: Instant,
}

impl<'a> Seat<'a> {
    pub fn new(player: Option<&'a mut dyn Player>, items: usize) -> Self {
        Self {
            player,
            items: items as u32,
            now: START,
            examination: |_| 1.0,
            predictions: Vec::new(),
            decisions: 0,
            started: Instant::now(),
        }
    }

    /// Plays one visit, and returns the slate and the clicks on it.
    ///
    /// `worth` is the truth, which only the oracle is told. `click` is the user's answer to a slate.
    pub fn play(
        &mut self,
        visit: &Visit,
        worth: impl Fn(u32) -> f32,
        click: impl FnOnce(&[u32]) -> Vec<u32>,
    ) -> Result<(Vec<u32>, Vec<u32>)> {
        let slate = match &mut self.player {
            Some(player) => player.recommend(visit, self.now)?,
            None => visit.best(self.items as usize, worth),
        };
        self.check(visit, &slate)?;
        let clicked = click(&slate);
        if let Some(player) = &mut self.player {
            for (position, (item, chance)) in slate.iter().zip(player.predictions()).enumerate() {
                let chance = chance * (self.examination)(position);
                self.predictions.push(Prediction { chance, clicked: clicked.contains(item) });
            }
            player.feedback(&clicked)?;
        }
        self.now += VISIT;
        self.decisions += 1;
        Ok((slate, clicked))
    }

    /// Plays a visit by a user who clicks all that they like.
    pub fn play_likes(&mut self, visit: &Visit, likes: &[u32]) -> Result<(Vec<u32>, Vec<u32>)> {
        let liked = |slate: &[u32]| slate.iter().copied().filter(|item| likes.contains(item)).collect();
        self.play(visit, |item| likes.contains(&item).into(), liked)
    }

    /// How many of `likes` are in the player's best guess, of which it hears nothing back.
    pub fn quiz(&mut self, visit: &Visit, likes: &[u32]) -> Result<usize> {
        let slate = match &mut self.player {
            Some(player) => player.rank(visit, self.now)?,
            None => visit.best(self.items as usize, |item| likes.contains(&item).into()),
        };
        self.check(visit, &slate)?;
        Ok(slate.iter().filter(|item| likes.contains(item)).count())
    }

    pub fn add_items(&mut self, items: &[Fields]) -> Result<()> {
        let first = self.items;
        self.items += items.len() as u32;
        self.player.as_mut().map_or(Ok(()), |player| player.add_items(first, items))
    }

    pub fn observe(&mut self, events: &[PastEvent]) -> Result<()> {
        self.player.as_mut().map_or(Ok(()), |player| player.observe(events))
    }

    pub fn learn(&mut self) -> Result<()> {
        self.player.as_mut().map_or(Ok(()), |player| player.learn())
    }

    pub fn trust(&mut self, user: u32) -> Result<Vec<(u32, f32)>> {
        self.player.as_mut().map_or(Ok(Vec::new()), |player| player.trust(user))
    }

    /// Slates served a second, counting the time spent on feedback and learning.
    pub fn decisions_per_second(&self) -> f64 {
        self.decisions as f64 / self.started.elapsed().as_secs_f64()
    }

    /// A player that repeated an item, or strayed from the candidates, would earn reward that it does not deserve.
    fn check(&self, visit: &Visit, slate: &[u32]) -> Result<()> {
        for (position, item) in slate.iter().enumerate() {
            let offered = visit.candidates.map_or(*item < self.items, |candidates| candidates.contains(item));
            if position >= visit.n || !offered || visit.exclude.contains(item) || slate[..position].contains(item) {
                return Err(Error::IllegalSlate { user: visit.user, item: *item, position });
            }
        }
        Ok(())
    }
}
