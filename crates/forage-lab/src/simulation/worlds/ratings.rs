//! A trained model meets newcomers whose answer to every item is known, as in the Jester data set.
//!
//! The users who rated the whole catalogue are the newcomers. The model is trained on the likes and dislikes of the
//! others, who chose what to rate, so an item's count of likes says little about its rate of likes.

use rand::seq::SliceRandom;

use super::{Random, World, past_events};
use crate::simulation::player::{Past, Visit};
use crate::simulation::seat::Seat;
use crate::simulation::summary::Trace;
use crate::simulation::{Error, Log, Options, Result};

const TRAINING_USERS: usize = 4000;
const VISITS_BETWEEN_LEARNING: usize = 50;

pub struct Ratings {
    log: Log,
    trained: Vec<usize>,
    newcomers: Vec<usize>,
    rounds: usize,
    n: usize,
}

impl Ratings {
    pub fn new(log: &Log, options: &Options, random: &mut Random) -> Result<Self> {
        let log = log.shuffled(0, random);
        let is_complete = |&user: &usize| log.likes[user].len() + log.dislikes[user].len() == log.items.len();
        let (mut newcomers, mut trained): (Vec<usize>, Vec<usize>) = (0..log.likes.len()).partition(is_complete);
        if trained.is_empty() {
            trained = newcomers.split_off(newcomers.len() / 2);
        }
        if newcomers.is_empty() {
            return Err(Error::TooLittleData { world: options.world, need: "users who rated every item" });
        }
        newcomers.truncate(options.users.unwrap_or(1500));
        trained.truncate(TRAINING_USERS);
        Ok(Self { log, trained, newcomers, rounds: options.steps.unwrap_or(6), n: options.n.unwrap_or(4) })
    }

    /// The precision of showing every newcomer the items with the best rates of likes among the training users.
    fn fixed_list_precision(&self) -> f64 {
        let (mut likes, mut ratings) = (vec![0.0; self.log.items.len()], vec![0.0_f32; self.log.items.len()]);
        for &user in &self.trained {
            self.log.likes[user].iter().for_each(|&item| likes[item as usize] += 1.0);
            self.log.likes[user].iter().chain(&self.log.dislikes[user]).for_each(|&item| ratings[item as usize] += 1.0);
        }
        let rates: Vec<f32> = likes.iter().zip(ratings).map(|(likes, ratings)| likes / ratings.max(1.0)).collect();
        let list = forage_policy::top(&rates, self.rounds * self.n);
        let hits = self.newcomers.iter().flat_map(|&user| &self.log.likes[user]).filter(|item| list.contains(item));
        hits.count() as f64 / (self.newcomers.len() * self.rounds * self.n) as f64
    }
}

impl World for Ratings {
    fn past(&self, random: &mut Random) -> Past {
        let mut events = Vec::new();
        for &user in &self.trained {
            let likes = self.log.likes[user].iter().map(|&item| (item, "click"));
            let mut ratings: Vec<_> =
                likes.chain(self.log.dislikes[user].iter().map(|&item| (item, "dislike"))).collect();
            ratings.shuffle(random);
            events.extend(past_events(user, ratings));
        }
        Past { items: self.log.items.clone(), events, pretrain: true, ..Past::default() }
    }

    fn play(&self, seat: &mut Seat, _: &mut Random) -> Result<Trace> {
        let mut precisions = Vec::new();
        for &user in &self.newcomers {
            let mut shown = Vec::new();
            for _ in 0..self.rounds {
                let visit = Visit { user: user as u32, n: self.n, candidates: None, exclude: &shown };
                let (slate, clicked) = seat.play_likes(&visit, &self.log.likes[user])?;
                precisions.push(clicked.len() as f32 / self.n as f32);
                shown.extend(slate);
                if precisions.len() % VISITS_BETWEEN_LEARNING == 0 {
                    seat.learn()?;
                }
            }
        }
        Ok(Trace::of_rewards(&precisions, precisions.len() / 4).with("fixed_list", self.fixed_list_precision()))
    }
}
