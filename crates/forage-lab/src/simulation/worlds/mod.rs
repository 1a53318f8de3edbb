//! Simulated users. A world knows what they want, and a player learns it only from their clicks.

mod calendar;
mod drift;
mod impressions;
mod likes;
pub(super) mod linear;
mod newcomers;
mod ratings;
mod slates;
mod synthetic;
mod trust;

use forage_data::MINUTE;
use rand::RngExt;
use rand::seq::SliceRandom;
use rand_distr::StandardNormal;

use super::player::{Past, PastEvent};
use super::seat::{START, Seat};
use super::summary::Trace;
use super::{Error, Log, Options, Result, WorldName};

pub(super) type Random = rand::rngs::Xoshiro256PlusPlus;

/// One draw of a world. Every policy plays the same draw.
pub(super) trait World: Sync {
    fn past(&self, random: &mut Random) -> Past;

    fn play(&self, seat: &mut Seat, random: &mut Random) -> Result<Trace>;

    /// If the oracle is the trained model with more to go on, and not the truth itself: the events that it is given.
    fn oracle_events(&self, _: &mut Random) -> Option<Vec<PastEvent>> {
        None
    }
}

/// Draws a world that is played through the engine, as all but `linear` are.
pub(super) fn draw(options: &Options, log: Option<&Log>, random: &mut Random) -> Result<Box<dyn World>> {
    let data = || log.ok_or(Error::NeedsEvents(options.world));
    Ok(match options.world {
        WorldName::SynS => Box::new(synthetic::Synthetic::new(1, options, random)),
        WorldName::SynM => Box::new(synthetic::Synthetic::new(10, options, random)),
        WorldName::SynL => Box::new(synthetic::Synthetic::new(50, options, random)),
        WorldName::Likes | WorldName::Releases | WorldName::Matrix => {
            Box::new(likes::Likes::new(data()?, options, random)?)
        }
        WorldName::Impressions => Box::new(impressions::Impressions::new(log, options, random)?),
        WorldName::Slates => Box::new(slates::Slates::new(data()?, options, random)?),
        WorldName::Newcomers => Box::new(newcomers::Newcomers::new(data()?, options, random)?),
        WorldName::Trust => Box::new(trust::Trust::new(options, random)),
        WorldName::Drift => Box::new(drift::Drift::new(options, random)),
        WorldName::Ratings => Box::new(ratings::Ratings::new(data()?, options, random)?),
        WorldName::Calendar => Box::new(calendar::Calendar::new(data()?, options, random)?),
        WorldName::Linear => return Err(Error::NotLinear("outside player".to_owned())),
    })
}

/// A user's likes as clicks just before play starts. They are shuffled, because in play likes have no order either.
fn past_clicks(user: usize, likes: &[u32], random: &mut Random) -> impl Iterator<Item = PastEvent> + use<> {
    let mut items = likes.to_vec();
    items.shuffle(random);
    past_events(user, items.into_iter().map(|item| (item, "click")).collect())
}

/// A user's events, each an item and a type, a minute apart and ending as play starts.
fn past_events(user: usize, events: Vec<(u32, &'static str)>) -> impl Iterator<Item = PastEvent> + use<> {
    let times = START - events.len() as i64 * MINUTE..;
    (events.into_iter().zip(times.step_by(MINUTE as usize))).map(move |((item, kind), time)| PastEvent {
        user: user as u32,
        item,
        time,
        kind,
    })
}

/// `count` draws from a normal distribution with a mean of zero.
fn normals(count: usize, deviation: f32, random: &mut Random) -> Vec<f32> {
    (0..count).map(|_| deviation * random.sample::<f32, _>(StandardNormal)).collect()
}

/// Dimensions of the hidden vectors in generated worlds.
const HIDDEN_WIDTH: usize = 8;

/// The inner product of a user's and an item's hidden vectors.
fn affinity(tastes: &[f32], user: u32, traits: &[f32], item: u32) -> f32 {
    let (taste, traits) = (&tastes[user as usize * HIDDEN_WIDTH..], &traits[item as usize * HIDDEN_WIDTH..]);
    taste[..HIDDEN_WIDTH].iter().zip(traits).map(|(taste, has)| taste * has).sum()
}
