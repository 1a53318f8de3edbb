//! The setting of both papers' proofs: rewards of ±1 whose mean is linear in a context that is known only roughly.
//!
//! Contexts are given and not learned, so this world plays the engine's policies without the engine around them.

use std::time::Instant;

use forage::Policy;
use forage_policy::papers::{Arms, BaseRen, Choice, Confidence, LinUcb, Prior, Radius, SupRen};
use rand::RngExt;

use super::{Random, normals};
use crate::simulation::options::heed;
use crate::simulation::summary::{Trace, mean};
use crate::simulation::{Contestant, Error, Options, Result, Role};

const WIDTH: usize = 4;
const DELTA: f32 = 0.05;
/// The share of the width that must be too little, if the test of coverage is to mean anything.
const NARROW: f32 = 1.0 / 20.0;
const POINTS_A_DECADE: f64 = 10.0;
const RADIUS: Radius = Radius { width: WIDTH, noise: 1.0, taste_norm: 1.0, item_norm: 1.0, lambda: 1.0, delta: DELTA };

enum Bandit {
    Base(BaseRen),
    Sup(SupRen),
    LinUcb(LinUcb),
    Random,
    Oracle,
}

/// What a round holds. A bandit is shown `contexts` and `sigmas`.
struct Round {
    contexts: Vec<f32>,
    sigmas: Vec<f32>,
    /// The expected reward of each arm's true context.
    means: Vec<f32>,
}

fn unit_vectors(count: usize, random: &mut Random) -> Vec<f32> {
    let mut vectors = normals(count * WIDTH, 1.0, random);
    for vector in vectors.as_chunks_mut::<WIDTH>().0 {
        let norm = vector.iter().map(|entry| entry * entry).sum::<f32>().sqrt();
        *vector = vector.map(|entry| entry / norm);
    }
    vectors
}

impl Round {
    fn draw(round: usize, arms: usize, theta: &[f32], random: &mut Random) -> Self {
        let contexts = unit_vectors(arms, random);
        let sigmas: Vec<f32> = (0..arms).map(|_| random.random::<f32>() / (round as f32).sqrt()).collect();
        // θ* is a unit vector, so noise of σ in each dimension of a context is noise of σ in its reward.
        let mut means = normals(arms, 1.0, random);
        for ((mean, context), sigma) in means.iter_mut().zip(contexts.as_chunks::<WIDTH>().0).zip(&sigmas) {
            *mean = (*mean * sigma + context.iter().zip(theta).map(|(a, b)| a * b).sum::<f32>()).clamp(-1.0, 1.0);
        }
        Self { contexts, sigmas, means }
    }

    /// The largest share of its width by which any of these intervals' centres misses the truth.
    fn strain(&self, intervals: &[Choice]) -> f32 {
        intervals
            .iter()
            .map(|choice| (choice.estimate - self.means[choice.arm]).abs() / choice.width)
            .fold(0.0, f32::max)
    }
}

impl Bandit {
    fn new(contestant: &Contestant, confidence: Confidence) -> Result<Self> {
        Ok(match contestant.role {
            Role::Engine(Policy::BaseRen) => Self::Base(BaseRen::new(confidence)),
            Role::Engine(Policy::SupRen) => Self::Sup(SupRen::new(confidence)),
            Role::Engine(Policy::Linucb) => Self::LinUcb(LinUcb::new(Prior::isotropic(WIDTH, RADIUS.lambda), 1.0)),
            Role::Engine(Policy::Random) => Self::Random,
            Role::Oracle => Self::Oracle,
            _ => return Err(Error::NotLinear(contestant.name.clone())),
        })
    }

    /// Plays a round. Returns the arm and, if the bandit claims a confidence bound, the share of it that was needed.
    fn play(&mut self, played: usize, round: &Round, theta: &[f32], random: &mut Random) -> (usize, Option<f32>) {
        const HAS_ARMS: &str = "a round has arms";
        let arms = Arms { contexts: &round.contexts, sigmas: &round.sigmas, theta: None };
        let context = |arm: usize| &round.contexts[arm * WIDTH..][..WIDTH];
        let best = |scores: &[f32]| forage_policy::top(scores, 1)[0] as usize;
        // Both are always drawn, so that every bandit meets the same rounds.
        let (luck, any_arm) = (random.random_range(-1.0..1.0), random.random_range(0..round.means.len()));
        let reward = |arm: usize| if luck < round.means[arm] { 1.0 } else { -1.0 };
        match self {
            Self::Base(base) => {
                let mut strain = 0.0;
                let arm =
                    base.choose_and_inspect(&arms, |intervals| strain = round.strain(intervals)).expect(HAS_ARMS).arm;
                base.update(context(arm), reward(arm));
                (arm, Some(strain))
            }
            Self::Sup(sup) => {
                let mut strain = 0.0;
                let inspect = |intervals: &[Choice]| strain = round.strain(intervals).max(strain);
                let Choice { arm, level, .. } = sup.choose_and_inspect(&arms, inspect).expect(HAS_ARMS);
                sup.update(level, context(arm), reward(arm));
                (arm, Some(strain))
            }
            Self::LinUcb(user) => {
                let radius = RADIUS.at(played);
                let (arm, strain) = (best(&user.scores(arms.contexts, radius)), user.distance(theta) as f32 / radius);
                user.update(context(arm), reward(arm));
                (arm, Some(strain))
            }
            Self::Random => (any_arm, None),
            Self::Oracle => (best(&round.means), None),
        }
    }
}

pub fn play(contestant: &Contestant, options: &Options, random: &mut Random) -> Result<Trace> {
    let (rounds, arms) = (options.steps.unwrap_or(1_000_000), options.n.unwrap_or(20));
    let mut bandit = Bandit::new(contestant, Confidence::new(WIDTH, rounds, arms, DELTA))?;
    let (theta, started) = (unit_vectors(1, random), Instant::now());
    let (mut regret, mut regret_before_last_tenth, mut curve) = (0.0, 0.0, Vec::new());
    let (mut claims, mut misses, mut narrow_misses) = (0, 0, 0);
    let mut checkpoints = checkpoints(rounds);
    let last_tenth = rounds.div_ceil(10);
    for played in 0..rounds {
        heed(&options.interrupt)?;
        let round = Round::draw(played + 1, arms, &theta, random);
        let (arm, strain) = bandit.play(played, &round, &theta, random);
        if played == rounds - last_tenth {
            regret_before_last_tenth = regret;
        }
        regret += f64::from(round.means.iter().copied().fold(f32::MIN, f32::max) - round.means[arm]);
        if let Some(strain) = strain {
            claims += 1;
            misses += usize::from(strain > 1.0);
            narrow_misses += usize::from(strain > NARROW);
        }
        if checkpoints.pop_if(|checkpoint| *checkpoint == played + 1).is_some() {
            curve.push(((played + 1) as f64, regret));
        }
    }

    let mut trace = Trace {
        mean: regret / rounds as f64,
        last: (regret - regret_before_last_tenth) / last_tenth as f64,
        decisions_per_second: rounds as f64 / started.elapsed().as_secs_f64(),
        ..Trace::default()
    };
    trace = trace.with("regret", regret);
    if let Some(exponent) = exponent_of_last_tenfold(&curve) {
        trace = trace.with("regret_exponent", exponent);
    }
    if claims > 0 {
        for (name, misses) in [("", misses), ("twentieth_", narrow_misses)] {
            trace = (trace.with(&format!("{name}coverage"), 1.0 - misses as f64 / claims as f64))
                .with(&format!("{name}always_covered"), f64::from(misses == 0));
        }
    }
    Ok(Trace { curve, ..trace })
}

/// Rounds evenly spaced in their logarithm, from the last down to the first.
fn checkpoints(rounds: usize) -> Vec<usize> {
    let back = |points: u32| (rounds as f64 / 10_f64.powf(f64::from(points) / POINTS_A_DECADE)).round() as usize;
    let mut checkpoints: Vec<usize> = (0..).map(back).take_while(|&round| round > 0).collect();
    checkpoints.dedup();
    checkpoints
}

/// The least-squares slope of log regret on log rounds. `None` without regret at two points or more.
fn exponent_of_last_tenfold(curve: &[(f64, f64)]) -> Option<f64> {
    let from = (curve.last()?.0 / 10.0).floor();
    let fitted = curve.iter().filter(|&&(round, regret)| round >= from && regret > 0.0);
    let logs: Vec<(f64, f64)> = fitted.map(|(round, regret)| (round.ln(), regret.ln())).collect();
    let centre = mean(logs.iter().map(|point| point.0));
    let spread = mean(logs.iter().map(|(x, _)| (x - centre).powi(2)));
    (logs.len() > 1).then(|| mean(logs.iter().map(|(x, y)| (x - centre) * y)) / spread)
}
