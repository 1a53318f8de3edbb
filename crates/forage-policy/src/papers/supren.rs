//! BaseREN and SupREN: Algorithms 1 and 2 of REN's supplement.

use forage_math::dot;

use super::covariance::row;
use super::linucb::{LinUcb, Prior};

/// The constants that make the width a confidence bound (Lemma 1.1).
#[derive(Clone, Copy, Debug)]
pub struct Confidence {
    width: usize,
    rounds: usize,
    /// `λ_d = 1 + sqrt(½ ln(2TK/δ))`.
    diversity: f32,
    /// `λ_u = 4√d + 2 sqrt(ln(TK/δ))`.
    uncertainty: f32,
}

impl Confidence {
    /// For contexts of this `width` (d), over this many `rounds` (T) of this many `arms` (K).
    pub fn new(width: usize, rounds: usize, arms: usize, delta: f32) -> Self {
        let rounds = rounds.max(1);
        let trials = rounds as f32 * arms.max(1) as f32 / delta;
        Self {
            width,
            rounds,
            diversity: 1.0 + (0.5 * (2.0 * trials).ln()).sqrt(),
            uncertainty: 4.0 * (width as f32).sqrt() + 2.0 * trials.ln().sqrt(),
        }
    }
}

/// What one round offers.
#[derive(Clone, Copy, Debug)]
pub struct Arms<'a> {
    /// The mean μ of each arm's context.
    pub contexts: &'a [f32],
    /// ‖σ‖∞ for each arm.
    pub sigmas: &'a [f32],
    /// The encoder's user vector, as in Algorithm 1, or `None` for the ridge estimate that the proofs assume.
    pub theta: Option<&'a [f32]>,
}

/// An arm, and the interval that should hold its expected reward.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Choice {
    /// Its index among the arms.
    pub arm: usize,
    /// The interval's middle.
    pub estimate: f32,
    /// Half the interval's length: the sum of the two bonuses.
    pub width: f32,
    /// The level of [`SupRen`] that is to learn from the reward, if any.
    pub level: Option<usize>,
}

impl Choice {
    /// The interval's top.
    pub fn upper_bound(&self) -> f32 {
        self.estimate + self.width
    }
}

/// The first of the choices with the highest upper bound.
fn most_hopeful(choices: impl IntoIterator<Item = Choice>) -> Option<Choice> {
    choices.into_iter().reduce(|best, next| if next.upper_bound() > best.upper_bound() { next } else { best })
}

/// Algorithm 1: takes the arm with the highest upper bound, and learns from every round.
#[derive(Clone, Debug)]
pub struct BaseRen {
    confidence: Confidence,
    ridge: LinUcb,
}

impl BaseRen {
    /// One that has seen no reward yet.
    pub fn new(confidence: Confidence) -> Self {
        Self { confidence, ridge: LinUcb::new(Prior::isotropic(confidence.width, 1.0), 1.0) }
    }

    /// The intervals of these `rows` of the arms.
    fn intervals(&self, arms: &Arms, rows: &[u32]) -> Vec<Choice> {
        let bonuses = self.ridge.bonuses(arms.contexts, rows, self.confidence.diversity);
        let interval = |(&arm, bonus): (&u32, f32)| {
            let arm = arm as usize;
            let context = row(arms.contexts, self.confidence.width, arm);
            let estimate = arms.theta.map_or_else(|| self.ridge.estimate(context) as f32, |theta| dot(theta, context));
            Choice { arm, estimate, width: bonus + self.confidence.uncertainty * arms.sigmas[arm], level: None }
        };
        rows.iter().zip(bonuses).map(interval).collect()
    }

    /// `None` if there are no arms.
    pub fn choose(&self, arms: &Arms) -> Option<Choice> {
        self.choose_and_inspect(arms, |_| ())
    }

    /// As [`choose`](Self::choose), showing `inspect` every arm's interval.
    pub fn choose_and_inspect(&self, arms: &Arms, inspect: impl FnOnce(&[Choice])) -> Option<Choice> {
        let intervals = self.intervals(arms, &(0..arms.sigmas.len() as u32).collect::<Vec<_>>());
        inspect(&intervals);
        most_hopeful(intervals)
    }

    /// Learns from the reward of an arm with this context.
    pub fn update(&mut self, context: &[f32], reward: f32) {
        self.ridge.update(context, reward);
    }
}

/// Algorithm 2: a [`BaseRen`] for each level of precision. A level learns only from rounds that were chosen without
/// looking at its own rewards, which gives Lemma 1.1 the independence that it needs.
#[derive(Clone, Debug)]
pub struct SupRen {
    levels: Vec<BaseRen>,
    /// `1/√T`, a width so small that there is no more to learn.
    settled: f32,
}

impl SupRen {
    /// One whose levels have seen no reward yet.
    pub fn new(confidence: Confidence) -> Self {
        let rounds = confidence.rounds as f32;
        let levels = (rounds.ln().ceil() as usize).max(1);
        Self { levels: vec![BaseRen::new(confidence); levels], settled: 1.0 / rounds.sqrt() }
    }

    /// `None` if there are no arms.
    pub fn choose(&self, arms: &Arms) -> Option<Choice> {
        self.choose_and_inspect(arms, |_| ())
    }

    /// As [`choose`](Self::choose), showing `inspect` the intervals of each level that it consults.
    pub fn choose_and_inspect(&self, arms: &Arms, mut inspect: impl FnMut(&[Choice])) -> Option<Choice> {
        let mut alive: Vec<u32> = (0..arms.sigmas.len() as u32).collect();
        let (mut best, mut precision) = (None, 0.5);
        for (level, base) in self.levels.iter().enumerate() {
            let intervals = base.intervals(arms, &alive);
            inspect(&intervals);
            best = most_hopeful(intervals.iter().copied());
            if intervals.iter().all(|choice| choice.width <= self.settled) {
                break;
            }
            // Line 12 allows any arm that is too wide.
            if let Some(choice) = most_hopeful(intervals.iter().copied().filter(|choice| choice.width > precision)) {
                return Some(Choice { level: Some(level), ..choice });
            }
            let bar = best?.upper_bound() - 2.0 * precision;
            alive.clear();
            alive.extend(intervals.iter().filter(|choice| choice.upper_bound() >= bar).map(|choice| choice.arm as u32));
            precision /= 2.0;
        }
        best
    }

    /// Learns the reward of a choice that was made at this [`level`](Choice::level).
    pub fn update(&mut self, level: Option<usize>, context: &[f32], reward: f32) {
        if let Some(level) = level {
            self.levels[level].update(context, reward);
        }
    }
}
