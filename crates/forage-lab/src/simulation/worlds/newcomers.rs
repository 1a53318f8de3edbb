//! ISR's setting, under a protocol of our own: users with friends and no history are shown one item a round.

use super::{Random, World, past_clicks};
use crate::simulation::player::{Past, Visit};
use crate::simulation::seat::Seat;
use crate::simulation::summary::Trace;
use crate::simulation::{Error, Log, Options, Result};

const LEAST_LIKES_OF_AN_ITEM: usize = 5;
const MEAN_ROUND: usize = 10;
const REPORTED_ROUNDS: [usize; 4] = [5, 10, 20, 40];

pub struct Newcomers {
    pub(super) log: Log,
    /// In ascending order.
    pub(super) newcomers: Vec<u32>,
    pub(super) rounds: usize,
    pub(super) n: usize,
}

impl Newcomers {
    pub fn new(log: &Log, options: &Options, random: &mut Random) -> Result<Self> {
        let (log, liked) = (log.shuffled(LEAST_LIKES_OF_AN_ITEM, random), options.liked.unwrap_or(20));
        let is_eligible =
            |&user: &u32| log.likes[user as usize].len() >= liked && !log.friends[user as usize].is_empty();
        let mut newcomers: Vec<u32> = (0..log.likes.len() as u32).filter(is_eligible).collect();
        newcomers.truncate(options.users.unwrap_or(200).min(newcomers.len() / 2));
        if newcomers.is_empty() {
            let need = "users with a friend (--friends) and enough likes (--liked) of items that five users like";
            return Err(Error::TooLittleData { world: options.world, need });
        }
        Ok(Self { log, newcomers, rounds: options.steps.unwrap_or(40), n: options.n.unwrap_or(1) })
    }
}

impl World for Newcomers {
    fn past(&self, random: &mut Random) -> Past {
        let mut past = Past { items: self.log.items.clone(), pretrain: true, ..Past::default() };
        for (user, (likes, friends)) in (0..).zip(self.log.likes.iter().zip(&self.log.friends)) {
            if self.newcomers.binary_search(&user).is_err() {
                past.events.extend(past_clicks(user as usize, likes, random));
            }
            past.friends.extend(friends.iter().map(|&(friend, weight)| (user, friend, weight)));
        }
        past
    }

    fn play(&self, seat: &mut Seat, _: &mut Random) -> Result<Trace> {
        let mut shown = vec![Vec::new(); self.newcomers.len()];
        let (mut hits, mut trace) = (0, Trace::default());
        for round in 1..=self.rounds {
            for (&user, shown) in self.newcomers.iter().zip(&mut shown) {
                let visit = Visit { user, n: self.n, candidates: None, exclude: shown };
                let (slate, clicked) = seat.play_likes(&visit, &self.log.likes[user as usize])?;
                hits += clicked.len();
                shown.extend(slate);
            }
            let hits_each = hits as f64 / self.newcomers.len() as f64;
            trace.curve.push((round as f64, hits_each));
            trace.last = hits_each;
            if round <= MEAN_ROUND {
                trace.mean = hits_each;
            }
            if REPORTED_ROUNDS.contains(&round) {
                trace = trace.with(&format!("hits_{round:02}"), hits_each);
            }
        }
        Ok(trace)
    }
}
