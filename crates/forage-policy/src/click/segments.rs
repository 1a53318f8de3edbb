//! What users with an attribute in common like, against what everybody likes.
//!
//! A segment's likes of an item are Poisson, with everybody's share times a ratio that has the prior Gamma(κ, κ). Each
//! attribute's κ is the one with which half of the users best predict the other half. An attribute that predicts
//! nothing is dropped, and so costs nothing.

use std::collections::BTreeMap;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::Kind;
use super::constants::{INTEREST_LIFT, SEGMENT_FADE, SEGMENT_LIKES, SEGMENT_SHRINKAGES};
use crate::top;

/// The likes of a smaller segment would give its members away.
const LEAST_MEMBERS: usize = 5;
/// Only the largest segments are kept, each with the items on which it differs most.
const MOST_SEGMENTS: usize = 2000;
const MOST_ITEMS: usize = 512;
/// An attribute must gain this much log-likelihood on the held-out users.
const LEAST_GAIN: f32 = 5.0;
/// [`INTEREST_LIFT`] counts as this many expected likes.
const INTEREST_LIKES: f32 = 1.0;
/// Smaller logit offsets change no slate.
const NEGLIGIBLE: f32 = 0.05;

/// One value of one attribute of a user, both as hashes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Trait {
    /// Such as `country`.
    pub attribute: u32,
    /// Such as `France`.
    pub value: Kind,
    /// Whether the value is a word that items' fields could have too, and so may state an interest.
    pub is_word: bool,
}

/// One user of the log.
#[derive(Clone, Debug, Default)]
pub struct Member {
    /// It may be empty, for a user who only counts towards what everybody likes.
    pub traits: Vec<Trait>,
    /// Each item once.
    pub likes: Vec<u32>,
}

impl Member {
    /// What each of their likes counts, so that a few heavy users do not speak for a segment.
    fn weight(&self) -> f32 {
        (SEGMENT_LIKES / self.likes.len() as f32).min(1.0)
    }
}

/// Logit offsets, by ascending item.
type Offsets = Vec<(u32, f32)>;

/// What each segment likes, and how far stated interests have held.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Segments {
    /// The log of how much likelier each item is in each segment.
    log_ratios: BTreeMap<Trait, Offsets>,
    /// For each attribute, the log of how much likelier the items are whose fields have the user's value.
    log_lifts: BTreeMap<u32, f32>,
}

/// Everybody's share of likes of each item, and the most liked items.
struct Baseline {
    shares: Vec<f32>,
    popular: Vec<u32>,
}

/// One segment's likes in each half of the users, of the items that it likes and of the popular ones.
struct Counts {
    likes: Vec<(u32, [f32; 2])>,
    totals: [f32; 2],
}

impl Counts {
    fn new(members: &[(usize, &Member)], baseline: &Baseline) -> Self {
        let mut likes: HashMap<u32, [f32; 2]> = baseline.popular.iter().map(|&item| (item, [0.0; 2])).collect();
        let mut totals = [0.0; 2];
        for &(half, member) in members {
            member.likes.iter().for_each(|&item| likes.entry(item).or_default()[half] += member.weight());
            totals[half] += member.weight() * member.likes.len() as f32;
        }
        let mut likes = Vec::from_iter(likes);
        likes.sort_unstable_by_key(|&(item, _)| item);
        Self { likes, totals }
    }

    /// How much better than everybody's shares each half predicts the other, in log-likelihood.
    fn held_out_gain(&self, shares: &[f32], shrinkage: f32) -> f32 {
        let gain = |(known, held_out): (usize, usize)| {
            let (mut gain, mut normaliser) = (0.0, 1.0);
            for &(item, likes) in &self.likes {
                let share = shares[item as usize];
                let ratio = (likes[known] + shrinkage) / (self.totals[known] * share + shrinkage);
                gain += f64::from(likes[held_out] * ratio.ln());
                normaliser += f64::from(share * (ratio - 1.0));
            }
            (gain - f64::from(self.totals[held_out]) * normaliser.ln()) as f32
        };
        gain((0, 1)) + gain((1, 0))
    }

    fn log_ratios(&self, shares: &[f32], shrinkage: f32) -> Offsets {
        let compare = |&(item, [first, second]): &(u32, [f32; 2])| {
            let (likes, expected) = (first + second, (self.totals[0] + self.totals[1]) * shares[item as usize]);
            ((item, ((likes + shrinkage) / (expected + shrinkage)).ln()), (likes - expected).abs())
        };
        let (all, differences): (Offsets, Vec<f32>) = self.likes.iter().map(compare).unzip();
        let mut kept = top(&differences, MOST_ITEMS);
        kept.sort_unstable();
        kept.into_iter().map(|at| all[at as usize]).collect()
    }
}

impl Segments {
    /// From a sample of the log's users. `kinds` has each item's kinds, or at least those that are some user's word.
    pub fn fit(members: &[Member], kinds: &[Vec<Kind>]) -> Self {
        let members = Vec::from_iter(members.iter().filter(|member| !member.likes.is_empty()));
        let total: f32 = members.iter().map(|member| member.weight() * member.likes.len() as f32).sum();
        let mut shares = vec![0.0; kinds.len()];
        let mut by_trait: BTreeMap<Trait, Vec<(usize, &Member)>> = BTreeMap::new();
        for &member in &members {
            member.likes.iter().for_each(|&item| shares[item as usize] += member.weight() / total);
            for &one in &member.traits {
                let segment = by_trait.entry(one).or_default();
                segment.push((segment.len() % 2, member));
            }
        }
        let log_lifts = log_lifts(&members, &shares, kinds);
        let baseline = Baseline { popular: top(&shares, MOST_ITEMS), shares };

        let mut segments = Vec::from_iter(by_trait.into_iter().filter(|(_, members)| members.len() >= LEAST_MEMBERS));
        segments.sort_by_key(|(_, members)| std::cmp::Reverse(members.len()));
        segments.truncate(MOST_SEGMENTS);
        segments.sort_by_key(|&(one, _)| one);
        let mut log_ratios = BTreeMap::new();
        for segments in segments.chunk_by(|a, b| a.0.attribute == b.0.attribute) {
            let counts = Vec::from_iter(segments.iter().map(|(_, members)| Counts::new(members, &baseline)));
            let gain = |shrinkage| counts.iter().map(|one| one.held_out_gain(&baseline.shares, shrinkage)).sum::<f32>();
            let gains = SEGMENT_SHRINKAGES.map(|shrinkage| (gain(shrinkage), shrinkage));
            if let Some((LEAST_GAIN.., shrinkage)) = gains.into_iter().max_by(|a, b| a.0.total_cmp(&b.0)) {
                let ratios = counts.iter().map(|counts| counts.log_ratios(&baseline.shares, shrinkage));
                log_ratios.extend(segments.iter().map(|&(one, _)| one).zip(ratios));
            }
        }
        Self { log_ratios, log_lifts }
    }

    /// The log of how much likelier each item is for a user with these traits and `own_likes` likes, by ascending
    /// item. `items_of` gives the items of a kind.
    pub fn logit_offsets(&self, traits: &[Trait], own_likes: usize, items_of: impl Fn(Kind) -> Vec<u32>) -> Offsets {
        let fade = 1.0 / (1.0 + own_likes as f32 / SEGMENT_FADE);
        if traits.is_empty() || fade < NEGLIGIBLE {
            return Vec::new();
        }
        let interest = |one: &Trait| {
            let log_lift = self.log_lifts.get(&one.attribute).copied().unwrap_or(INTEREST_LIFT.ln());
            let items = (one.is_word && log_lift.abs() > NEGLIGIBLE).then(|| items_of(one.value))?;
            Some(items.into_iter().map(|item| (item, log_lift)).collect())
        };
        let interests: Vec<Offsets> = traits.iter().filter_map(interest).collect();
        let sources = traits.iter().filter_map(|one| self.log_ratios.get(one)).chain(&interests);
        let sources: Vec<(&Offsets, f32)> = sources.map(|offsets| (offsets, dot(offsets, offsets).sqrt())).collect();
        let mut terms = Vec::new();
        for &(offsets, length) in sources.iter().filter(|(_, length)| *length > 0.0) {
            // Attributes that say the same, as a country and its currency do, share one vote.
            let cosine = |&(other, its_length): &(&Offsets, f32)| dot(offsets, other) / (length * its_length);
            let votes: f32 = sources.iter().map(|other| cosine(other).max(0.0)).sum();
            terms.extend(offsets.iter().map(|&(item, offset)| (item, offset * fade / votes)));
        }
        terms.sort_by_key(|&(item, _)| item);
        terms.chunk_by(|a, b| a.0 == b.0).map(|same| (same[0].0, same.iter().map(|term| term.1).sum())).collect()
    }
}

/// For each attribute, its users' likes of the items that have their value, over what everybody's shares predict.
fn log_lifts(members: &[&Member], shares: &[f32], kinds: &[Vec<Kind>]) -> BTreeMap<u32, f32> {
    let mut kind_shares: HashMap<Kind, f32> = HashMap::default();
    for (kinds, share) in kinds.iter().zip(shares) {
        kinds.iter().for_each(|&kind| *kind_shares.entry(kind).or_default() += share);
    }
    let mut counts: BTreeMap<u32, (f32, f32)> = BTreeMap::new();
    for member in members {
        for one in member.traits.iter().filter(|one| one.is_word) {
            let Some(share) = kind_shares.get(&one.value) else { continue };
            let (found, expected) =
                counts.entry(one.attribute).or_insert((INTEREST_LIFT * INTEREST_LIKES, INTEREST_LIKES));
            let matching = member.likes.iter().filter(|&&item| kinds[item as usize].contains(&one.value));
            *found += member.weight() * matching.count() as f32;
            *expected += member.weight() * member.likes.len() as f32 * share;
        }
    }
    counts.into_iter().map(|(attribute, (found, expected))| (attribute, (found / expected).ln())).collect()
}

fn dot(a: &Offsets, b: &Offsets) -> f32 {
    let (mut sum, mut others) = (0.0, b.iter().peekable());
    for &(item, value) in a {
        while others.next_if(|other| other.0 < item).is_some() {}
        sum += others.next_if(|other| other.0 == item).map_or(0.0, |other| other.1 * value);
    }
    sum
}
