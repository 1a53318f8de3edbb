//! Generated users and items, whose tastes and appeal change over three simulated weeks.
//!
//! ```text
//! P(click) = sigmoid(−3.5 + appeal_k + taste_u · traits_k) / log2(position + 2)
//! ```
//!
//! Appeal and the personal term each have a deviation of 1 throughout. Both wander (Ornstein-Uhlenbeck): appeal loses
//! its correlation with the past in a week, and taste in three. Traits are fixed, and none of it is given as metadata.

use forage_data::{MINUTE, Millis};
use rand::{RngExt, SeedableRng};

use super::{HIDDEN_WIDTH, Random, World, affinity, normals};
use crate::simulation::player::{Past, Visit};
use crate::simulation::seat::Seat;
use crate::simulation::summary::Trace;
use crate::simulation::{Options, Result};

const ITEMS: usize = 300;
const BASE_LOG_ODDS: f32 = -3.5;
const WEEK: Millis = 7 * 24 * 60 * MINUTE;
/// The times in which a correlation falls to 1/e.
const APPEAL_MEMORY: Millis = WEEK;
const TASTE_MEMORY: Millis = 3 * WEEK;
/// Visits, at one a minute, between changes of the world. The player learns as often.
const VISITS_A_TICK: usize = 100;

pub struct Drift {
    traits: Vec<f32>,
    users: usize,
    steps: usize,
    n: usize,
}

impl Drift {
    pub fn new(options: &Options, random: &mut Random) -> Self {
        Self {
            traits: normals(ITEMS * HIDDEN_WIDTH, (HIDDEN_WIDTH as f32).sqrt().recip(), random),
            users: options.users.unwrap_or(300),
            steps: options.steps.unwrap_or(30_000),
            n: options.n.unwrap_or(5),
        }
    }
}

/// Moves standard normal `values` on by a tick, leaving them standard normal.
fn wander(values: &mut [f32], memory: Millis, random: &mut Random) {
    let kept = (-(VISITS_A_TICK as f32) * MINUTE as f32 / memory as f32).exp();
    let shocks = normals(values.len(), (1.0 - kept * kept).sqrt(), random);
    values.iter_mut().zip(shocks).for_each(|(value, shock)| *value = kept * *value + shock);
}

fn examination(position: usize) -> f32 {
    (position as f32 + 2.0).log2().recip()
}

impl World for Drift {
    fn past(&self, _: &mut Random) -> Past {
        Past { items: vec![Default::default(); ITEMS], repeats: true, ..Past::default() }
    }

    fn play(&self, seat: &mut Seat, random: &mut Random) -> Result<Trace> {
        // Clicks have their own stream, so that what a policy shows cannot change how the world moves.
        let mut luck = Random::from_rng(random);
        let (mut appeal, mut tastes) = (normals(ITEMS, 1.0, random), normals(self.users * HIDDEN_WIDTH, 1.0, random));
        seat.examination = examination;
        let mut click_rates = Vec::with_capacity(self.steps);
        for step in 1..=self.steps {
            let user = random.random_range(0..self.users as u32);
            let log_odds =
                |item: u32| BASE_LOG_ODDS + appeal[item as usize] + affinity(&tastes, user, &self.traits, item);
            let click = |slate: &[u32]| {
                let chance = |position, item| examination(position) / (1.0 + (-log_odds(item)).exp());
                let clicked = slate.iter().enumerate().filter(|&(at, &item)| luck.random::<f32>() < chance(at, item));
                clicked.map(|(_, &item)| item).collect()
            };
            let (_, clicked) = seat.play(&Visit { user, n: self.n, ..Visit::default() }, log_odds, click)?;
            click_rates.push(clicked.len() as f32 / self.n as f32);
            if step % VISITS_A_TICK == 0 {
                wander(&mut appeal, APPEAL_MEMORY, random);
                wander(&mut tastes, TASTE_MEMORY, random);
                seat.learn()?;
            }
        }
        Ok(Trace::of_rewards(&click_rates, self.steps / 4))
    }
}
