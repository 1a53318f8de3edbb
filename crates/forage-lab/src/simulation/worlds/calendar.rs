//! A shop's own log, replayed with its real arrivals of users and items.
//!
//! The model is trained on the first half of the likes. In the second half, each day on which a user really liked
//! something is a visit. They click a recommended item if they liked it that day or within the next four weeks.

use std::collections::VecDeque;

use foldhash::HashSet;
use forage_data::{Fields, MINUTE, Millis};
use rand::RngExt;

use super::{Random, World};
use crate::simulation::log::TimedLike;
use crate::simulation::player::{Past, PastEvent, Visit};
use crate::simulation::seat::Seat;
use crate::simulation::summary::Trace;
use crate::simulation::{Error, Log, Options, Result};

const DAY: Millis = 24 * 60 * MINUTE;
/// How long before a real like the user would already have clicked the item.
const LEAD: Millis = 28 * DAY;
/// Users may be shown what they have liked where at least this share of the training likes are repeats.
const REPEAT_SHARE: f64 = 0.05;
const LEAST_LIKES: usize = 200;
const VISITS_BETWEEN_LEARNING: usize = 50;

pub struct Calendar {
    /// In order of arrival, with the items of the training half first.
    items: Vec<Fields>,
    users: usize,
    /// Oldest first.
    likes: Vec<TimedLike>,
    /// How many of `likes` and of `items` the model is trained on.
    trained_likes: usize,
    trained_items: usize,
    repeats: bool,
    organic: f32,
    visits: usize,
    n: usize,
}

/// One user's side of the replay.
#[derive(Clone, Default)]
struct Shopper {
    /// Their real likes that have neither passed nor been used up by a click, oldest first.
    ahead: VecDeque<TimedLike>,
    /// The items that the player knows them to have liked.
    known: Vec<u32>,
    /// When their latest visit's day ends.
    busy_until: Millis,
}

impl Calendar {
    pub fn new(log: &Log, options: &Options, random: &mut Random) -> Result<Self> {
        let Log { items, likes: by_user, timeline: mut likes, .. } = log.shuffled(1, random);
        if likes.len() < LEAST_LIKES || likes[likes.len() - 1].time - likes[0].time < 2 * DAY {
            return Err(Error::TooLittleData { world: options.world, need: "likes with times over several days" });
        }
        let trained_likes = likes.len() / 2;
        // Items of the training half keep their shuffled order. The others are numbered as they arrive.
        let mut order: Vec<u32> = likes[..trained_likes].iter().map(|like| like.item).collect();
        order.sort_unstable();
        order.dedup();
        let trained_items = order.len();
        let mut arrived: HashSet<u32> = order.iter().copied().collect();
        order.extend(likes[trained_likes..].iter().map(|like| like.item).filter(|&item| arrived.insert(item)));
        let mut numbers = vec![0; items.len()];
        (0..).zip(&order).for_each(|(number, &item)| numbers[item as usize] = number);
        likes.iter_mut().for_each(|like| like.item = numbers[like.item as usize]);

        let pairs: HashSet<_> = likes[..trained_likes].iter().map(|like| (like.user, like.item)).collect();
        Ok(Self {
            items: order.iter().map(|&item| items[item as usize].clone()).collect(),
            users: by_user.len(),
            repeats: 1.0 - pairs.len() as f64 / trained_likes as f64 >= REPEAT_SHARE,
            likes,
            trained_likes,
            trained_items,
            organic: options.organic,
            visits: options.steps.unwrap_or(usize::MAX),
            n: options.n.unwrap_or(10),
        })
    }
}

fn click(&TimedLike { user, item, time }: &TimedLike) -> PastEvent {
    PastEvent { user, item, time, kind: "click" }
}

impl World for Calendar {
    fn past(&self, _: &mut Random) -> Past {
        Past {
            items: self.items[..self.trained_items].to_vec(),
            events: self.likes[..self.trained_likes].iter().map(click).collect(),
            pretrain: true,
            repeats: self.repeats,
            ..Past::default()
        }
    }

    fn play(&self, seat: &mut Seat, random: &mut Random) -> Result<Trace> {
        let (past, future) = self.likes.split_at(self.trained_likes);
        let mut shoppers = vec![Shopper { busy_until: Millis::MIN, ..Shopper::default() }; self.users];
        past.iter().for_each(|like| shoppers[like.user as usize].known.push(like.item));
        future.iter().for_each(|&like| shoppers[like.user as usize].ahead.push_back(like));

        let (mut clicks, mut new_clicks, mut on_offer) = (Vec::new(), 0, self.trained_items);
        for &TimedLike { user, item, time } in future {
            let shopper = &mut shoppers[user as usize];
            seat.now = time;
            if time >= shopper.busy_until {
                if clicks.len() == self.visits {
                    break;
                }
                shopper.busy_until = time + DAY;
                let soon = shopper.ahead.iter().take_while(|like| like.time < time + LEAD);
                let wanted: Vec<u32> = soon.map(|like| like.item).collect();
                let exclude = if self.repeats { &[][..] } else { &shopper.known };
                let (_, clicked) = seat.play_likes(&Visit { user, n: self.n, candidates: None, exclude }, &wanted)?;
                for &item in &clicked {
                    shopper.ahead.iter().position(|like| like.item == item).map(|at| shopper.ahead.remove(at));
                }
                clicks.push(clicked.len() as f32);
                new_clicks += clicked.iter().filter(|&&item| item as usize >= self.trained_items).count();
                shopper.known.extend(clicked);
                if clicks.len() % VISITS_BETWEEN_LEARNING == 0 {
                    seat.learn()?;
                }
            }
            // An item arrives after the visit of its first like. Arriving just before would give that like away.
            if item as usize == on_offer {
                seat.add_items(&self.items[on_offer..=on_offer])?;
                on_offer += 1;
            }
            // Drawn for every like, so that all policies meet the same draws.
            let is_organic = random.random::<f32>() < self.organic;
            let passed = shopper.ahead.pop_front_if(|like| like.time == time && like.item == item);
            if let Some(like) = passed.filter(|_| is_organic) {
                shopper.known.push(item);
                seat.observe(&[click(&like)])?;
            }
        }
        let total: f32 = clicks.iter().sum();
        let new_share = new_clicks as f64 / f64::from(total.max(1.0));
        Ok(Trace::of_rewards(&clicks, clicks.len() / 4).with("new_share_of_hits", new_share))
    }
}
