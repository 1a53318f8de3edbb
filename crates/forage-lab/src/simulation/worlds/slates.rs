//! REN's Netflix experiment: what exploring costs a trained model, and what it teaches it about a user.
//!
//! The model is trained on half of the users and then frozen. Others start with no history, and are served from one
//! half of the items. The other half is never served, and tests how well the user has come to be known.

use rand::seq::SliceRandom;

use super::{Random, World, past_clicks};
use crate::simulation::player::{Past, PastEvent, Visit};
use crate::simulation::seat::Seat;
use crate::simulation::summary::{Trace, mean};
use crate::simulation::{Error, Log, Options, Result};

const QUIZ_SIZE: usize = 100;

pub struct Slates {
    log: Log,
    /// Users below this number train the model.
    trained: usize,
    visitors: Vec<u32>,
    rounds: usize,
    n: usize,
}

impl Slates {
    pub fn new(log: &Log, options: &Options, random: &mut Random) -> Result<Self> {
        let log = log.shuffled(1, random);
        let trained = log.likes.len() / 2;
        let others = (trained as u32..log.likes.len() as u32).filter(|&user| !log.likes[user as usize].is_empty());
        let visitors: Vec<u32> = others.take(options.users.unwrap_or(300)).collect();
        if trained == 0 || visitors.is_empty() {
            return Err(Error::TooLittleData { world: options.world, need: "users who like something" });
        }
        Ok(Self { log, trained, visitors, rounds: options.steps.unwrap_or(4), n: options.n.unwrap_or(100) })
    }

    /// Precision and recall of the top 100 of `half` that have not been shown, as means over the visitors.
    fn quiz(&self, seat: &mut Seat, half: &[u32], shown: &[Vec<u32>]) -> Result<(f64, f64)> {
        let (mut precisions, mut recalls) = (Vec::new(), Vec::new());
        for (&user, shown) in self.visitors.iter().zip(shown) {
            let likes = &self.log.likes[user as usize];
            let hits = seat.quiz(&Visit { user, n: QUIZ_SIZE, candidates: Some(half), exclude: shown }, likes)? as f64;
            let hidden = likes.iter().filter(|item| half.binary_search(item).is_ok() && !shown.contains(item)).count();
            precisions.push(hits / QUIZ_SIZE as f64);
            recalls.extend((hidden > 0).then(|| hits / hidden as f64));
        }
        Ok((mean(precisions), mean(recalls)))
    }

    fn clicks(&self, users: impl Iterator<Item = usize>, random: &mut Random) -> Vec<PastEvent> {
        users.flat_map(|user| past_clicks(user, &self.log.likes[user], random)).collect()
    }
}

impl World for Slates {
    fn past(&self, random: &mut Random) -> Past {
        let events = self.clicks(0..self.trained, random);
        Past { items: self.log.items.clone(), events, pretrain: true, ..Past::default() }
    }

    fn oracle_events(&self, random: &mut Random) -> Option<Vec<PastEvent>> {
        Some(self.clicks(self.visitors.iter().map(|&user| user as usize), random))
    }

    fn play(&self, seat: &mut Seat, random: &mut Random) -> Result<Trace> {
        let items: Vec<u32> = (0..self.log.items.len() as u32).collect();
        let (served, held_out) = items.split_at(items.len().div_ceil(2));
        let mut shown = vec![Vec::new(); self.visitors.len()];
        let mut by_round = Vec::new();
        for _ in 0..self.rounds {
            let mut hits = 0;
            for (&user, shown) in self.visitors.iter().zip(&mut shown) {
                let likes = &self.log.likes[user as usize];
                let click_in_any_order = |slate: &[u32]| {
                    let mut clicked: Vec<u32> = slate.iter().copied().filter(|item| likes.contains(item)).collect();
                    clicked.shuffle(random);
                    clicked
                };
                let visit = Visit { user, n: self.n, candidates: Some(served), exclude: shown };
                let (slate, clicked) = seat.play(&visit, |item| likes.contains(&item).into(), click_in_any_order)?;
                hits += clicked.len();
                shown.extend(slate);
            }
            by_round.push(hits as f32 / (self.n * self.visitors.len()) as f32);
        }
        let mut trace = Trace::of_rewards(&by_round, 1).with("first_round", by_round[0].into());
        for (name, half) in [("served", served), ("held_out", held_out)] {
            let (precision, recall) = self.quiz(seat, half, &shown)?;
            trace = trace.with(&format!("{name}_precision"), precision).with(&format!("{name}_recall"), recall);
        }
        Ok(trace)
    }
}
