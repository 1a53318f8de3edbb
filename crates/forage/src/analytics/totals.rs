//! Sums of impressions and clicks.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

/// What the slates of some period came to. A click belongs to the period of its slate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Totals {
    /// How many slates were served.
    pub slates: u64,
    /// All of their items.
    pub all: Counts,
    /// The items that were shown only to be tried.
    pub explored: Counts,
    /// The items that arrived in the week before.
    pub new: Counts,
    /// The items that owe their place among the likeliest to a click that they got while being tried.
    pub found: Counts,
    /// The likes that answered impressions, each by the weight of its type.
    pub reward: f64,
    /// The sum, over slates, of the share of expected clicks that was given up to learn.
    pub cost: f64,
}

/// The two sides of a click-through rate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Counts {
    /// How many times an item was shown.
    pub impressions: u64,
    /// How many of those were clicked.
    pub clicks: u64,
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.impressions += other.impressions;
        self.clicks += other.clicks;
    }
}

impl AddAssign for Totals {
    fn add_assign(&mut self, other: Self) {
        self.slates += other.slates;
        self.all += other.all;
        self.explored += other.explored;
        self.new += other.new;
        self.found += other.found;
        self.reward += other.reward;
        self.cost += other.cost;
    }
}
