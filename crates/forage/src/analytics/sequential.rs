//! Comparing arms in ways that stay valid however often somebody looks.

use forage_store::Sums;
use serde::Serialize;
use statrs::function::gamma::ln_gamma;

/// The chance that an experiment with equal arms ever names a winner, at most.
const ALPHA: f64 = 0.05;
/// The number of buyers at which the mixture's prior weighs as much as the data. Intervals are tightest, for what they
/// rest on, at about eight times as many.
const PRIOR_BUYERS: f64 = 125.0;
/// With fewer buyers than this in two arms together, a mean is too far from normal to be judged.
const FEWEST_BUYERS: i64 = 30;
/// A split that is as it was asked for is ever warned of with this chance, at most.
const SPLIT_ALPHA: f64 = 0.001;
/// How many users the prior over wrong splits is worth.
const SPLIT_PRIOR: f64 = 100.0;

/// One figure of one arm's users.
#[derive(Clone, Copy, Default)]
pub(super) struct Sample {
    pub users: i64,
    pub sums: Sums,
}

impl Sample {
    pub fn mean(self) -> f64 {
        self.sums.total / self.users.max(1) as f64
    }

    fn squared_deviations(self) -> f64 {
        (self.sums.squares - self.sums.total * self.mean()).max(0.0)
    }
}

/// How much more one arm earns per user than another.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Gain {
    /// The difference so far.
    pub per_user: f64,
    /// The lower end of a 95% interval that holds at every look at once.
    pub low: f64,
    /// Its upper end.
    pub high: f64,
    /// What the other arm earns per user.
    pub baseline: f64,
}

impl Gain {
    /// The normal-mixture confidence sequence (Robbins 1970; Waudby-Smith et al. 2024) for a difference of means.
    /// The error rate is shared among all pairs of this many `arms`. `None` while there is too little to judge by.
    pub(super) fn of(own: Sample, other: Sample, arms: usize) -> Option<Self> {
        let buyers = own.sums.nonzero + other.sums.nonzero;
        if buyers < FEWEST_BUYERS || own.users.min(other.users) < 2 {
            return None;
        }
        let [n, m] = [own, other].map(|sample| sample.users as f64);
        let [ours, theirs] = [own, other].map(Sample::squared_deviations);
        // A small arm that has not yet met a large order understates its own variance, so the pooled one is a floor.
        let variance =
            (ours / (n - 1.0) / n + theirs / (m - 1.0) / m).max((ours + theirs) / (n + m - 2.0) * (1.0 / n + 1.0 / m));
        // Under an uneven split the small arm's buyers are all the evidence there is.
        let evidence = buyers as f64 * 4.0 * n * m / (n + m).powi(2) / PRIOR_BUYERS;
        let alpha = ALPHA / (arms * (arms - 1) / 2) as f64;
        let margin = (variance * (1.0 + 1.0 / evidence) * (evidence.ln_1p() - 2.0 * alpha.ln())).sqrt();
        let per_user = own.mean() - other.mean();
        Some(Self { per_user, low: per_user - margin, high: per_user + margin, baseline: other.mean() })
    }

    /// Whether the interval leaves out zero.
    pub fn is_clear(self) -> bool {
        self.low > 0.0 || self.high < 0.0
    }

    /// The gain and the two ends of its interval, in percent unless the other arm has earned nothing.
    pub fn in_words(self) -> [String; 3] {
        let differences = [self.per_user, self.low, self.high];
        if self.baseline <= 0.0 {
            return differences.map(|difference| in_words(difference, 0.0));
        }
        // The baseline is as uncertain as the other arm. Their mean is far less so, and is what is held fixed.
        let middle = self.baseline + self.per_user / 2.0;
        differences.map(|difference| match middle - difference / 2.0 {
            other if other > 0.0 => in_words((middle + difference / 2.0).max(0.0), other),
            _ => "any amount".to_owned(),
        })
    }
}

/// How much more `own` is than `other`, in percent if that means anything.
pub(super) fn in_words(own: f64, other: f64) -> String {
    if other > 0.0 { format!("{:+.1}%", 100.0 * (own / other - 1.0)) } else { format!("{:+.3}", own - other) }
}

/// Whether arms' `(share, users)` are too far apart for chance, by the Dirichlet-multinomial test of Lindon and Malek
/// (2022), which may also be repeated at will.
pub(super) fn is_split_uneven(arms: &[(f64, i64)]) -> bool {
    let (shares, users) = arms.iter().fold((0.0, 0.0), |sums, &(share, users)| (sums.0 + share, sums.1 + users as f64));
    let term = |&(share, users): &(f64, i64)| {
        let (chance, users) = (share / shares, users as f64);
        ln_gamma(SPLIT_PRIOR * chance + users) - ln_gamma(SPLIT_PRIOR * chance) - users * chance.ln()
    };
    let log_bayes_factor = arms.iter().map(term).sum::<f64>() + ln_gamma(SPLIT_PRIOR) - ln_gamma(SPLIT_PRIOR + users);
    log_bayes_factor > -SPLIT_ALPHA.ln()
}

#[cfg(test)]
mod tests {
    use rand::rngs::Xoshiro256PlusPlus;
    use rand::{RngExt, SeedableRng};
    use statrs::distribution::{ContinuousCDF, LogNormal};

    use super::*;

    const EXPERIMENTS: u64 = 200;
    const DAYS: usize = 90;
    const USERS_A_DAY: usize = 2000;

    /// For each experiment, the first day on which a daily look names a winner, and whether that is the second arm.
    /// One user in twenty buys, for a log-normal amount, some days after they were assigned. The second arm gets
    /// `share` of the users and `lift` times as many buyers.
    fn first_calls(share: f64, lift: f64) -> Vec<(usize, bool)> {
        let amounts = LogNormal::new(3.5, 0.8).unwrap();
        let run = |seed| {
            let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
            let (mut arms, mut due) = ([Sample::default(); 2], vec![Vec::new(); DAYS + 7]);
            (0..DAYS).find_map(|day| {
                for _ in 0..USERS_A_DAY {
                    let arm = usize::from(random.random_bool(share));
                    arms[arm].users += 1;
                    if random.random_bool(0.05 * [1.0, lift][arm]) {
                        due[day + random.random_range(0..3)].push((arm, amounts.inverse_cdf(random.random())));
                    }
                }
                for &(arm, amount) in &due[day] {
                    let Sums { total, squares, nonzero } = arms[arm].sums;
                    arms[arm].sums =
                        Sums { total: total + amount, squares: squares + amount * amount, nonzero: nonzero + 1 };
                }
                assert!(!is_split_uneven(&[(1.0 - share, arms[0].users), (share, arms[1].users)]), "seed {seed}");
                Gain::of(arms[1], arms[0], 2).filter(|gain| gain.is_clear()).map(|gain| (day + 1, gain.per_user > 0.0))
            })
        };
        (0..EXPERIMENTS).filter_map(run).collect()
    }

    #[test]
    fn equal_arms_that_are_looked_at_daily_seldom_have_a_winner() {
        for share in [0.5, 0.1] {
            let called = first_calls(share, 1.0).len();
            println!("with a share of {share}, {called} of {EXPERIMENTS} named a winner");
            assert!(called as f64 <= ALPHA * EXPERIMENTS as f64, "{called}");
        }
    }

    #[test]
    fn a_true_gain_of_a_tenth_is_found() {
        let mut calls = first_calls(0.5, 1.1);
        calls.sort_unstable();
        println!("{} of {EXPERIMENTS} were called, half of all by day {}", calls.len(), calls[100].0);
        assert!(calls.len() > 120 && calls.iter().all(|&(_, is_second)| is_second), "{calls:?}");
    }

    #[test]
    fn a_gain_in_percent_allows_for_the_doubt_about_the_baseline() {
        let gain = Gain { per_user: 2.0, low: 0.0, high: 3.0, baseline: 1.0 };
        assert_eq!(gain.in_words(), ["+200.0%", "+0.0%", "+600.0%"]);
    }

    #[test]
    fn a_split_that_loses_a_tenth_of_one_arm_is_noticed() {
        assert!(is_split_uneven(&[(50.0, 5000), (50.0, 4500)]));
        assert!(!is_split_uneven(&[(50.0, 5000), (50.0, 4900)]) && !is_split_uneven(&[(1.0, 0), (1.0, 0)]));
    }
}
