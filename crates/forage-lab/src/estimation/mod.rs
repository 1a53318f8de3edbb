//! What another policy would have earned on logged traffic.
//!
//! Each logged impression is weighed by the chance that the other policy had of putting that item in that position,
//! over the chance that the log gives. That assumes that a click depends only on the request, the item and its
//! position. It counts immediate clicks alone: what a policy would have learned by showing other items is not in it.

mod rates;
mod replay;
mod target;
#[cfg(test)]
mod tests;

use foldhash::HashMap;
use forage::{DEFAULT_EXPLORE, Estimate, Policy, Store};
use forage_data::{Outcome, Slate, UserId};
use serde::{Deserialize, Serialize};

use rates::Rates;
use target::Target;

/// An estimate needs this effective sample size, and this many clicks that the policy would also have got.
const FEWEST_EFFECTIVE: f64 = 100.0;
const FEWEST_CLICKS: u64 = 5;
/// The largest share of the policy's choices that the log may have had no chance of showing.
const MOST_UNCOVERED: f64 = 0.05;
const PAGE: usize = 1024;

/// A result whose error is an estimate's by default.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why there is no estimate.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The log or the options do not allow one. The text says why.
    #[error("the log cannot support an estimate: {0}")]
    Unsupported(String),
    /// The engine failed.
    #[error(transparent)]
    Engine(#[from] forage::Error),
    /// The store failed.
    #[error(transparent)]
    Store(#[from] forage::StoreError),
}

/// The policy to estimate.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    /// The policy whose click rate is to be estimated.
    pub policy: Policy,
    /// The share of expected clicks that it may spend on learning.
    pub explore: f32,
    /// Whether the policy only chooses among each request's logged shortlist. `default` and `greedy` always do.
    pub within_shortlist: bool,
    /// For whatever is drawn at random.
    pub seed: u64,
}

impl Default for Options {
    fn default() -> Self {
        Self { policy: Policy::Default, explore: DEFAULT_EXPLORE, within_shortlist: false, seed: 0 }
    }
}

/// Clicks an impression, with a 95% interval that takes the user as the unit.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Rate {
    /// The estimate itself.
    pub value: f64,
    /// The lower end of its interval.
    pub low: f64,
    /// The upper end of its interval.
    pub high: f64,
}

impl From<Estimate> for Rate {
    fn from(estimate: Estimate) -> Self {
        let [low, high] = estimate.rate_interval();
        Self { value: estimate.value, low, high: high.min(1.0) }
    }
}

/// What a policy would have earned on a log.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Report {
    /// What was asked.
    #[serde(flatten)]
    pub options: Options,
    /// What the rates are of.
    pub reward: &'static str,
    /// Those that were used.
    pub impressions: u64,
    /// How many of the impressions were clicked.
    pub clicks: u64,
    /// Those that were left out, because nothing about them was random or their chances were not logged.
    pub unusable_impressions: u64,
    /// What the logging policy itself earned.
    pub logged: Rate,
    /// Inverse propensity scoring, the same self-normalised, and doubly robust.
    pub ips: Rate,
    /// The self-normalised inverse-propensity estimate.
    pub snips: Rate,
    /// The doubly robust estimate.
    pub dr: Rate,
    /// About how many impressions of the policy itself would tell as much.
    pub effective_sample_size: f64,
}

/// The sums of one user's impressions.
#[derive(Clone, Copy, Default)]
struct Sums {
    impressions: f64,
    clicks: f64,
    weights: f64,
    weighted_clicks: f64,
    corrected: f64,
}

#[derive(Default)]
struct Evidence {
    users: HashMap<UserId, Sums>,
    /// A slate of nobody's counts as a user.
    strangers: Vec<Sums>,
    squared_weights: f64,
    /// Impressions that the policy would have used for something that the log could not have shown.
    uncovered: f64,
    matched_clicks: u64,
    unusable: u64,
}

/// Estimates from the slates in `store`: Forage's own, or an imported log's that has propensities.
pub fn estimate(store: &Store, options: &Options) -> Result<Report> {
    store.snapshot(|| {
        let rates = Rates::of(store)?;
        let mut target = Target::new(store, options, &rates)?;
        let mut evidence = Evidence::default();
        for_each_slate(store, |index, slate| {
            let Some(views) = target.view(store, index, slate)? else {
                evidence.unusable += if is_usable(slate) { 0 } else { slate.slots.len() as u64 };
                return Ok(());
            };
            let sums = match slate.user {
                Some(user) => evidence.users.entry(user).or_default(),
                None => evidence.strangers.push_mut(Sums::default()),
            };
            for (slot, view) in slate.slots.iter().zip(views) {
                // An impression that is still unanswered has had no click.
                let click = f64::from(slot.outcome == Outcome::Clicked);
                let weight = view.chance / f64::from(slot.propensity.unwrap_or(1.0));
                sums.impressions += 1.0;
                sums.clicks += click;
                sums.weights += weight;
                sums.weighted_clicks += weight * click;
                sums.corrected += view.expected + weight * (click - view.predicted);
                evidence.squared_weights += weight * weight;
                evidence.uncovered += view.uncovered;
                evidence.matched_clicks += u64::from(weight * click > 0.0);
            }
            Ok(())
        })?;
        evidence.report(options)
    })
}

/// Visits the slates by time, each with its index. In a file's order, a replay could learn from later clicks.
fn for_each_slate(store: &Store, mut visit: impl FnMut(usize, &Slate) -> Result<()>) -> Result<()> {
    let (ids, mut index) = (store.slates_by_time()?, 0);
    for page in ids.chunks(PAGE) {
        for slate in store.slates(page)? {
            visit(index, &slate)?;
            index += 1;
        }
    }
    Ok(())
}

/// Whether something else might have been shown, with known chances.
fn is_usable(slate: &Slate) -> bool {
    let chances = || slate.slots.iter().map(|slot| slot.propensity);
    let was_fixed = slate.token.is_some() && slate.candidates.is_empty() && chances().all(|chance| chance == Some(1.0));
    chances().all(|chance| chance > Some(0.0)) && !was_fixed
}

impl Evidence {
    fn report(mut self, options: &Options) -> Result<Report> {
        let mut users: Vec<_> = self.users.into_iter().collect();
        users.sort_unstable_by_key(|(user, _)| *user);
        self.strangers.extend(users.into_iter().map(|(_, sums)| sums));
        let groups = || self.strangers.iter();
        let total = |part: fn(&Sums) -> f64| groups().map(part).sum::<f64>();
        let (impressions, weights) = (total(|sums| sums.impressions), total(|sums| sums.weights));
        let effective = weights * weights / self.squared_weights.max(f64::MIN_POSITIVE);
        let refuse = |why: String| Err(Error::Unsupported(why));

        if impressions == 0.0 {
            return refuse(match self.unusable {
                0 => "it has no impressions. It needs a row for each item shown, with its click and propensity".into(),
                count => format!(
                    "none of its {count} impressions was chosen at random with a logged chance. An outside log needs a \
                     column of propensities, and Forage's own needs the default policy with an explore above 0"
                ),
            });
        }
        if self.uncovered > MOST_UNCOVERED * impressions {
            return refuse(format!(
                "{:.0}% of what {} would show had no chance of being shown in this log. --within-shortlist asks \
                 instead how it would do choosing among each request's shortlist",
                100.0 * self.uncovered / impressions,
                options.policy
            ));
        }
        if effective < FEWEST_EFFECTIVE || self.matched_clicks < FEWEST_CLICKS {
            return refuse(format!(
                "its {impressions} impressions are worth {effective:.0} of this policy's own, with {} clicks, and it \
                 takes {FEWEST_EFFECTIVE} with {FEWEST_CLICKS}. Gather more traffic, or ask about a policy that is \
                 nearer to the one that was served",
                self.matched_clicks
            ));
        }
        let ratio = |above: fn(&Sums) -> f64, below: fn(&Sums) -> f64| {
            let estimate = Estimate::ratio(groups().map(|sums| (above(sums), below(sums))));
            estimate.ok_or_else(|| Error::Unsupported("all of it is of one user".into()))
        };
        let mean_weight = ratio(|sums| sums.weights, |sums| sums.impressions)?;
        if (mean_weight.value - 1.0).abs() > (2.0 * mean_weight.margin()).max(0.25) {
            return refuse(format!(
                "the weights should average 1 and average {:.2}, so its propensities are wrong, or it never shows much \
                 of what this policy would",
                mean_weight.value
            ));
        }
        // The sample's own spread is too small when the rare heavy weights happen to have no click.
        let cautious = |mut estimate: Estimate| {
            let rate = estimate.value.clamp(0.0, 1.0);
            estimate.error = estimate.error.max((rate * (1.0 - rate) / effective).sqrt());
            Rate::from(estimate)
        };
        Ok(Report {
            options: *options,
            reward: "immediate clicks an impression",
            impressions: impressions as u64,
            clicks: total(|sums| sums.clicks) as u64,
            unusable_impressions: self.unusable,
            logged: ratio(|sums| sums.clicks, |sums| sums.impressions)?.into(),
            ips: cautious(ratio(|sums| sums.weighted_clicks, |sums| sums.impressions)?),
            snips: cautious(ratio(|sums| sums.weighted_clicks, |sums| sums.weights)?),
            dr: cautious(ratio(|sums| sums.corrected, |sums| sums.impressions)?),
            effective_sample_size: effective,
        })
    }
}
