//! `newcomers` among generated users, where half of a newcomer's friends share their taste and the rest mislead.
//!
//! Users belong to circles. A user's taste is their circle's plus a little of their own, and they like the tenth of
//! the catalogue that suits it best, give or take noise.

use rand::seq::{IteratorRandom, SliceRandom};

use super::newcomers::Newcomers;
use super::{HIDDEN_WIDTH, Random, World, affinity, normals};
use crate::simulation::player::Past;
use crate::simulation::seat::Seat;
use crate::simulation::summary::{Trace, mean};
use crate::simulation::{Log, Options, Result};

const CIRCLES: usize = 20;
const KNOWN_USERS: usize = 600;
const ITEMS: usize = 600;
const FRIENDS_OF_EACH_KIND: usize = 5;
/// Against a deviation of 1 for the circle's part of a taste.
const OWN_TASTE: f32 = 0.4;
/// Against a deviation of about 3 for an affinity.
const NOISE: f32 = 1.0;

pub struct Trust {
    world: Newcomers,
    /// Each user's circle.
    circles: Vec<usize>,
}

impl Trust {
    pub fn new(options: &Options, random: &mut Random) -> Self {
        let users = KNOWN_USERS + options.users.unwrap_or(100);
        let mut circles: Vec<usize> = (0..users).map(|user| user % CIRCLES).collect();
        circles[..KNOWN_USERS].shuffle(random);
        let (centres, traits) =
            (normals(CIRCLES * HIDDEN_WIDTH, 1.0, random), normals(ITEMS * HIDDEN_WIDTH, 1.0, random));
        let own_tastes = normals(users * HIDDEN_WIDTH, OWN_TASTE, random);

        let mut log =
            Log { items: vec![Default::default(); ITEMS], friends: vec![Vec::new(); users], ..Log::default() };
        for (user, &circle) in (0..).zip(&circles) {
            let mut scores = normals(ITEMS, NOISE, random);
            for (item, score) in (0..).zip(&mut scores) {
                *score += affinity(&centres, circle as u32, &traits, item) + affinity(&own_tastes, user, &traits, item);
            }
            log.likes.push(forage_policy::top(&scores, ITEMS / 10));
        }
        for (user, friends) in log.friends.iter_mut().enumerate().skip(KNOWN_USERS) {
            for is_true in [true, false] {
                let kind = (0..KNOWN_USERS).filter(|&friend| (circles[friend] == circles[user]) == is_true);
                friends
                    .extend(kind.sample(random, FRIENDS_OF_EACH_KIND).into_iter().map(|friend| (friend as u32, None)));
            }
            friends.shuffle(random);
        }
        let newcomers = (KNOWN_USERS as u32..users as u32).collect();
        let (rounds, n) = (options.steps.unwrap_or(50), options.n.unwrap_or(1));
        Self { world: Newcomers { log, newcomers, rounds, n }, circles }
    }

    /// The chance that one of the user's true friends has a higher weight than one of their false friends.
    fn area_under_curve(&self, user: u32, weights: &[(u32, f32)]) -> f64 {
        let is_true = |friend: u32| self.circles[friend as usize] == self.circles[user as usize];
        let of_kind = |kind| weights.iter().filter(move |edge| is_true(edge.0) == kind).map(|edge| edge.1);
        let win = |good: f32, bad: f32| if good == bad { 0.5 } else { f64::from(good > bad) };
        mean(of_kind(true).flat_map(|good| of_kind(false).map(move |bad| win(good, bad))))
    }
}

impl World for Trust {
    fn past(&self, random: &mut Random) -> Past {
        self.world.past(random)
    }

    fn play(&self, seat: &mut Seat, random: &mut Random) -> Result<Trace> {
        let trace = self.world.play(seat, random)?;
        let mut areas = Vec::new();
        for &user in &self.world.newcomers {
            let weights = seat.trust(user)?;
            if !weights.is_empty() {
                areas.push(self.area_under_curve(user, &weights));
            }
        }
        Ok(if areas.is_empty() { trace } else { trace.with("trust_auc", mean(areas)) })
    }
}
