//! REN's Trivago experiment: choosing 10 from each logged impression list, and hearing only about those.
//!
//! The lists are cut into 48 slices in time order. The model is trained on 13, and learns after each of the rest.

use forage_data::MINUTE;
use rand::RngExt;
use rand::seq::index;
use rand_distr::Gumbel;

use super::{HIDDEN_WIDTH, Random, World, affinity, normals};
use crate::simulation::log::ImpressionList;
use crate::simulation::player::{Past, PastEvent, Visit};
use crate::simulation::seat::{START, Seat};
use crate::simulation::summary::Trace;
use crate::simulation::{Error, Log, Options, Result};

const SLICES: usize = 48;
const TRAINING_SLICES: usize = 13;

pub struct Impressions {
    log: Log,
    n: usize,
}

impl Impressions {
    /// On the lists of `log`, or on generated ones.
    pub fn new(log: Option<&Log>, options: &Options, random: &mut Random) -> Result<Self> {
        let log = match log {
            Some(log) => log.shuffled(0, random),
            None => generate(options, random).shuffled(0, random),
        };
        if log.lists.len() * TRAINING_SLICES < SLICES {
            return Err(Error::TooLittleData {
                world: options.world,
                need: "impression lists with a user and a click",
            });
        }
        Ok(Self { log, n: options.n.unwrap_or(10) })
    }

    /// Slices hold equal numbers of lists, so that a quiet night is not an empty slice.
    fn slice(&self, slice: usize) -> &[ImpressionList] {
        let lists = &self.log.lists;
        &lists[slice * lists.len() / SLICES..(slice + 1) * lists.len() / SLICES]
    }
}

impl World for Impressions {
    fn past(&self, _: &mut Random) -> Past {
        let mut events = Vec::new();
        for &ImpressionList { user, time, ref shown, ref clicked } in (0..TRAINING_SLICES).flat_map(|at| self.slice(at))
        {
            for &item in shown {
                let kinds: &[_] = if clicked.contains(&item) { &["impression", "click"] } else { &["skip"] };
                events.extend(kinds.iter().map(|kind| PastEvent { user, item, time, kind }));
            }
        }
        Past { items: self.log.items.clone(), events, pretrain: true, repeats: true, ..Past::default() }
    }

    fn play(&self, seat: &mut Seat, _: &mut Random) -> Result<Trace> {
        let mut reciprocal_ranks = Vec::new();
        for slice in TRAINING_SLICES..SLICES {
            for list in self.slice(slice) {
                // A log without times keeps the simulated clock.
                if list.time != 0 {
                    seat.now = list.time;
                }
                let visit = Visit { user: list.user, n: self.n, candidates: Some(&list.shown), exclude: &[] };
                let (slate, clicked) = seat.play_likes(&visit, &list.clicked)?;
                let position = slate.iter().position(|item| clicked.contains(item));
                reciprocal_ranks.push(position.map_or(0.0, |position| 1.0 / (position + 1) as f32));
            }
            seat.learn()?;
        }
        Ok(Trace::of_rewards(&reciprocal_ranks, reciprocal_ranks.len() / 5))
    }
}

/// Lists of 25 random items, a minute apart. The user clicks one, by a softmax over quality plus personal taste.
///
/// Half of the catalogue is on offer at the start, and the rest arrives evenly, so that there is something to explore.
fn generate(options: &Options, random: &mut Random) -> Log {
    const ITEMS: usize = 1000;
    const LIST: usize = 25;
    let (users, count) = (options.users.unwrap_or(500), options.steps.unwrap_or(SLICES * 300));
    let (quality, tastes) = (normals(ITEMS, 1.5, random), normals(users * HIDDEN_WIDTH, 1.0, random));
    let traits = normals(ITEMS * HIDDEN_WIDTH, 0.5, random);
    let whim = Gumbel::new(0.0, 1.0).expect("the scale is positive");
    let list = |at: usize| {
        let user = random.random_range(0..users as u32);
        let on_offer = ITEMS / 2 + at * (ITEMS / 2) / count;
        let shown: Vec<u32> = index::sample(random, on_offer, LIST).into_iter().map(|item| item as u32).collect();
        let mut utility =
            |item: u32| quality[item as usize] + affinity(&tastes, user, &traits, item) + random.sample::<f32, _>(whim);
        let best = forage_policy::top(&shown.iter().map(|&item| utility(item)).collect::<Vec<_>>(), 1);
        let clicked = best.into_iter().map(|position| shown[position as usize]).collect();
        ImpressionList { user, time: START + at as i64 * MINUTE, shown, clicked }
    };
    Log {
        items: vec![Default::default(); ITEMS],
        likes: vec![Vec::new(); users],
        friends: vec![Vec::new(); users],
        lists: (0..count).map(list).collect(),
        ..Log::default()
    }
}
