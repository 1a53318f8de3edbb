//! Plays every policy on every seed, side by side.

use std::collections::BTreeSet;

use forage::{Encoder, Policy};
use rand::SeedableRng;
use rayon::prelude::*;
use serde::{Serialize, Serializer};

use super::calibration::deciles;
use super::engine_player::EnginePlayer;
use super::options::heed;
use super::recent_popular::RecentPopular;
use super::seat::Seat;
use super::summary::{Summary, Trace, mean};
use super::verdict::verdict;
use super::worlds::{self, Random, World, linear};
use super::{Contestant, Error, Log, Options, Past, Player, Result, Role, WorldName};

/// What a simulation measured.
#[derive(Clone, Debug, Serialize)]
pub struct Results {
    /// Where it was played.
    pub world: WorldName,
    /// What the figures measure.
    pub measure: &'static str,
    /// How the model read histories.
    pub encoder: Encoder,
    /// How many times the world was drawn and played.
    pub seeds: usize,
    /// The winner and its margin, in a sentence. Empty unless two policies competed.
    pub verdict: String,
    /// How each contestant did.
    #[serde(serialize_with = "as_map")]
    pub policies: Vec<(Contestant, Summary)>,
    /// On one thread, feedback and learning included. The only figures that differ from one run to the next.
    #[serde(serialize_with = "as_map")]
    pub decisions_per_second: Vec<(Contestant, f64)>,
}

impl Results {
    /// The names of the world's own measures that any policy has.
    pub fn measure_names(&self) -> BTreeSet<&str> {
        self.policies.iter().flat_map(|(_, summary)| summary.measures.keys().map(String::as_str)).collect()
    }
}

fn as_map<S: Serializer>(pairs: &[(Contestant, impl Serialize)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(pairs.iter().map(|(contestant, value)| (&contestant.name, value)))
}

/// Runs a simulation on the current thread pool, whose size does not change the results.
///
/// `progress` is called as each of the [`Options::runs`] ends.
pub fn simulate(options: &Options, log: Option<&Log>, progress: &(dyn Fn() + Sync)) -> Result<Results> {
    options.check(log.is_some())?;
    let by_seed: Vec<Vec<Trace>> = (0..options.seeds)
        .into_par_iter()
        .map(|at| play_all(options, log, seed(options, at), progress))
        .collect::<Result<_>>()?;
    let (mut policies, mut decisions_per_second) = (Vec::new(), Vec::new());
    for (at, contestant) in options.contestants.iter().enumerate() {
        let traces: Vec<&Trace> = by_seed.iter().map(|traces| &traces[at]).collect();
        policies.push((contestant.clone(), Summary::of(&traces)));
        decisions_per_second.push((contestant.clone(), mean(traces.iter().map(|trace| trace.decisions_per_second))));
    }
    Ok(Results {
        world: options.world,
        measure: options.world.measure(),
        encoder: options.recipe.encoder.unwrap_or_default(),
        seeds: options.seeds,
        verdict: verdict(options.world, &policies),
        policies,
        decisions_per_second,
    })
}

/// Plays a recommender of the caller's own in the draws that [`simulate`] makes from the same options.
///
/// `enter` makes a fresh player from each draw's past. Returns the summary and the decisions a second.
pub fn simulate_player<P: Player>(
    options: &Options,
    log: Option<&Log>,
    mut enter: impl FnMut(&Past) -> Result<P>,
) -> Result<(Summary, f64)> {
    options.check(log.is_some())?;
    let mut traces = Vec::new();
    for at in 0..options.seeds {
        let draw = Draw::new(options, log, seed(options, at))?;
        traces.push(draw.play(Some(&mut enter(&draw.past)?))?);
    }
    let speed = mean(traces.iter().map(|trace| trace.decisions_per_second));
    Ok((Summary::of(&traces.iter().collect::<Vec<_>>()), speed))
}

fn seed(options: &Options, index: usize) -> u64 {
    options.settings.seed.wrapping_add(index as u64)
}

/// A world as one seed made it.
struct Draw {
    world: Box<dyn World>,
    past: Past,
    /// Every policy plays from a copy, so that they meet the same visits.
    random: Random,
}

impl Draw {
    fn new(options: &Options, log: Option<&Log>, seed: u64) -> Result<Self> {
        // The engine is given the same seed, and must not be able to replay the world's draws.
        let mut random = Random::seed_from_u64(!seed);
        let world = worlds::draw(options, log, &mut random)?;
        Ok(Self { past: world.past(&mut random), world, random })
    }

    fn play(&self, player: Option<&mut dyn Player>) -> Result<Trace> {
        let mut seat = Seat::new(player, self.past.items.len());
        let trace = self.world.play(&mut seat, &mut self.random.clone())?;
        Ok(Trace { decisions_per_second: seat.decisions_per_second(), calibration: deciles(seat.predictions), ..trace })
    }
}

/// Each contestant's trace on one seed.
fn play_all(options: &Options, log: Option<&Log>, seed: u64, progress: &(dyn Fn() + Sync)) -> Result<Vec<Trace>> {
    heed(&options.interrupt)?;
    let each = |play: &(dyn Fn(&Contestant) -> Result<Trace> + Sync)| {
        options.contestants.par_iter().map(|contestant| alone(|| play(contestant)).inspect(|_| progress())).collect()
    };
    if options.world == WorldName::Linear {
        return each(&|contestant| linear::play(contestant, options, &mut Random::seed_from_u64(seed)));
    }
    let draw = Draw::new(options, log, seed)?;
    let trained = alone(|| EnginePlayer::new(&draw.past, options, seed))?;
    each(&|contestant| {
        let (policy, privileged) = match contestant.role {
            Role::Engine(policy) => (policy, Vec::new()),
            Role::RecentPopular => return draw.play(Some(&mut RecentPopular::new(&draw.past))),
            Role::Oracle => match draw.world.oracle_events(&mut draw.random.clone()) {
                Some(events) => (Policy::RenGreedy, events),
                None => return draw.play(None),
            },
        };
        let mut player = trained.fork(contestant.settings(policy, trained.settings()))?;
        player.observe(&privileged)?;
        draw.play(Some(&mut player))
    })
}

/// Runs `work` in a pool of one thread, because what the trainer learns depends on the size of its pool.
fn alone<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().map_err(|error| Error::Other(error.into()))?;
    // A worker that waited on the pool itself would take up other runs meanwhile, and overfill the machine.
    std::thread::scope(|scope| scope.spawn(|| pool.install(work)).join())
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
