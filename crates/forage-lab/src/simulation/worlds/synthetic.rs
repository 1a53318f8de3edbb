//! REN's SYN-S, SYN-M and SYN-L.
//!
//! A user has 3 of 8 dimensions and an item has 2, each scaled to a unit vector. A user takes the best item shown, so
//! a policy that never shows anything better is never told that it is wrong.

use rand::RngExt;
use rand::seq::{IndexedRandom, SliceRandom};

use super::{Random, World, past_clicks};
use crate::simulation::player::{Past, Visit};
use crate::simulation::seat::Seat;
use crate::simulation::summary::Trace;
use crate::simulation::{Options, Result};

const USERS: usize = 15;
const HISTORY: usize = 60;
const FINAL_STEPS: usize = 300;

/// Vectors are sets of dimensions, as bits.
pub struct Synthetic {
    users: Vec<u8>,
    items: Vec<u8>,
    steps: usize,
    n: usize,
}

impl Synthetic {
    /// With this many `copies` of each of the 28 possible items.
    pub fn new(copies: usize, options: &Options, random: &mut Random) -> Self {
        let sets_of = |size| (0..=u8::MAX).filter(|set| set.count_ones() == size).collect::<Vec<_>>();
        let users = sets_of(3).sample(random, USERS).copied().collect();
        let mut items = sets_of(2).repeat(copies);
        items.shuffle(random);
        Self { users, items, steps: options.steps.unwrap_or(2000), n: options.n.unwrap_or(4) }
    }

    fn inner_product(&self, user: u32, item: u32) -> f32 {
        (self.users[user as usize] & self.items[item as usize]).count_ones() as f32 / 6_f32.sqrt()
    }
}

impl World for Synthetic {
    fn past(&self, random: &mut Random) -> Past {
        let mut events = Vec::new();
        for user in 0..USERS {
            let history: Vec<u32> = (0..HISTORY).map(|_| random.random_range(0..self.items.len() as u32)).collect();
            events.extend(past_clicks(user, &history, random));
        }
        Past { items: vec![Default::default(); self.items.len()], events, repeats: true, ..Past::default() }
    }

    fn play(&self, seat: &mut Seat, random: &mut Random) -> Result<Trace> {
        let mut rewards = Vec::with_capacity(self.steps);
        for _ in 0..self.steps {
            let user = random.random_range(0..USERS as u32);
            let worth = |item| self.inner_product(user, item);
            // Reading from the top, the user takes the first of equals.
            let better = |best, next| if worth(next) > worth(best) { next } else { best };
            let take_best = |slate: &[u32]| slate.iter().copied().reduce(better).into_iter().collect();
            let (_, taken) = seat.play(&Visit { user, n: self.n, ..Visit::default() }, worth, take_best)?;
            rewards.push(taken.into_iter().map(worth).sum());
            seat.learn()?;
        }
        Ok(Trace::of_rewards(&rewards, FINAL_STEPS))
    }
}
