//! REN's MovieLens experiment, `likes`, and our variations on it, `releases` and `matrix`.
//!
//! Each user likes a fixed set of items from a real log, and is never shown an item twice. In `likes` the model starts
//! from nothing. In `releases` it is trained on other users, with a fifth of the items left out to arrive as new.
//! `matrix` is `likes` for a log in which every user met every item, so all users and all their likes take part.

use rand::seq::SliceRandom;

use super::{Random, World, past_clicks};
use crate::simulation::player::{Past, Visit};
use crate::simulation::seat::Seat;
use crate::simulation::summary::Trace;
use crate::simulation::{Error, Log, Options, Result, WorldName};

const VISITS_BETWEEN_LEARNING: usize = 50;

pub struct Likes {
    log: Log,
    visitors: Vec<u32>,
    /// In `releases`, the first of the new items.
    first_new: Option<u32>,
    sweeps: usize,
    n: usize,
}

impl Likes {
    pub fn new(log: &Log, options: &Options, random: &mut Random) -> Result<Self> {
        let n = options.n.unwrap_or(10);
        if options.world == WorldName::Matrix {
            let log = log.shuffled(0, random);
            let visitors = (0..log.likes.len() as u32).take(options.users.unwrap_or(usize::MAX)).collect();
            return Ok(Self { log, visitors, first_new: None, sweeps: options.sweeps.unwrap_or(10), n });
        }
        let (mut log, liked) = (log.shuffled(1, random), options.liked.unwrap_or(120));
        log.likes.iter_mut().for_each(|likes| likes.truncate(liked));
        let mut visitors: Vec<u32> =
            (0..).zip(&log.likes).filter(|(_, likes)| likes.len() == liked).map(|(user, _)| user).collect();
        if visitors.is_empty() {
            let most = log.likes.iter().map(Vec::len).max().unwrap_or(0);
            return Err(Error::TooFewLikes { liked, most });
        }
        visitors.truncate(options.users.unwrap_or(1000));
        let mut first_new = None;
        if options.world == WorldName::Releases {
            // At least half of the users are left to train on.
            visitors.truncate(log.likes.len().div_ceil(2));
            first_new = Some((log.items.len() - log.items.len() / 5) as u32);
        }
        Ok(Self { log, visitors, first_new, sweeps: options.sweeps.unwrap_or(12), n })
    }
}

impl World for Likes {
    fn past(&self, random: &mut Random) -> Past {
        let Some(first_new) = self.first_new else { return Past { items: self.log.items.clone(), ..Past::default() } };
        let mut events = Vec::new();
        for (user, likes) in self.log.likes.iter().enumerate() {
            if self.visitors.binary_search(&(user as u32)).is_err() {
                events.extend(past_clicks(user, likes, random).filter(|event| event.item < first_new));
            }
        }
        Past { items: self.log.items[..first_new as usize].to_vec(), events, pretrain: true, ..Past::default() }
    }

    fn play(&self, seat: &mut Seat, random: &mut Random) -> Result<Trace> {
        if let Some(first_new) = self.first_new {
            seat.add_items(&self.log.items[first_new as usize..])?;
        }
        let mut visitors: Vec<(u32, Vec<u32>)> = self.visitors.iter().map(|&user| (user, Vec::new())).collect();
        let (mut precisions, mut hits, mut new_hits, mut new_shown) = (Vec::new(), 0, 0, 0);
        let count_new =
            |items: &[u32]| items.iter().filter(|&&item| self.first_new.is_some_and(|first| item >= first)).count();
        for _ in 0..self.sweeps {
            visitors.shuffle(random);
            for (user, shown) in &mut visitors {
                let visit = Visit { user: *user, n: self.n, candidates: None, exclude: shown };
                let (slate, clicked) = seat.play_likes(&visit, &self.log.likes[*user as usize])?;
                precisions.push(clicked.len() as f32 / self.n as f32);
                hits += clicked.len();
                new_hits += count_new(&clicked);
                new_shown += count_new(&slate);
                shown.extend(slate);
                if precisions.len() % VISITS_BETWEEN_LEARNING == 0 {
                    seat.learn()?;
                }
            }
        }
        let trace = Trace::of_rewards(&precisions, visitors.len());
        Ok(match self.first_new {
            None => trace,
            Some(_) => (trace.with("new_hits", new_hits as f64))
                .with("new_share_of_hits", new_hits as f64 / hits.max(1) as f64)
                .with("new_share_of_slots", new_shown as f64 / (precisions.len() * self.n) as f64),
        })
    }
}
