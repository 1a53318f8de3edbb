//! The simple methods that a recommender has to beat. Each comes in several variants, since none suits every log.

use forage_data::{ItemId, Sequences, Step};
use forage_model::{Case, visits};
use rayon::prelude::*;

use super::split::time_before;

/// The shares of the past that may count as recent.
const SPANS: [f64; 5] = [0.3, 0.1, 0.03, 0.01, 0.003];
/// Two likes are neighbours if one user had them at most this many events apart.
const REACH: usize = 5;
/// How many of each item's neighbours are kept.
const NEIGHBOURS: usize = 100;
/// How many of a user's last likes vote, and how much less each may count than the one after it.
const VOTERS: usize = 10;
const DECAYS: [f32; 2] = [0.75, 0.35];

/// How much less a visit may count than the one after it, when a user's items are counted.
const VISIT_DECAYS: [f32; 2] = [1.0, 0.9];

/// The first items for each case.
pub(super) type Rankings = Vec<Vec<ItemId>>;

#[derive(Clone, Copy)]
enum Similarity {
    /// The cosine of co-occurrence, in either order.
    Cosine,
    /// How often one follows the other, over the distance between them.
    Succession,
}

pub(super) struct Ranker<'a> {
    pub past: &'a Sequences,
    pub cases: &'a [Case<'a>],
    pub items: usize,
    pub n: usize,
    pub repeats: bool,
}

impl Ranker<'_> {
    pub fn popular(&self) -> Rankings {
        self.rank(&self.by_likes(1.0), |_, _| {})
    }

    pub fn recently_popular(&self) -> impl Iterator<Item = Rankings> {
        SPANS.into_iter().map(|span| self.rank(&self.by_likes(span), |_, _| {}))
    }

    /// By similarity to the user's last likes, which may or may not vote for themselves. Recent popularity fills up.
    pub fn neighbours(&self) -> impl Iterator<Item = Rankings> {
        [Similarity::Cosine, Similarity::Succession].into_iter().flat_map(move |similarity| {
            let (lists, filling) = (self.neighbour_lists(similarity), self.by_likes(SPANS[1]));
            let own_votes: &[f32] = if self.repeats { &[0.0, 0.2, 1.0] } else { &[0.0] };
            own_votes.iter().flat_map(|&own| DECAYS.map(|decay| (own, decay))).map(move |(own, decay)| {
                self.rank(&filling, |history, votes| {
                    for (age, step) in (0..).zip(history.iter().rev().filter(|step| step.is_like()).take(VOTERS)) {
                        let weight = decay.powi(age);
                        votes.add(step.item, weight * own);
                        lists[step.item.index()].iter().for_each(|&(item, close)| votes.add(item, weight * close));
                    }
                })
            })
        })
    }

    /// The user's own items, by the number of visits in which they liked them. Ties and spare places go to recent best
    /// sellers. There is no such method where seen items may not come again.
    pub fn counting(&self) -> impl Iterator<Item = Rankings> {
        SPANS[..3].iter().filter(|_| self.repeats).flat_map(move |&span| {
            let best_sellers = self.by_likes(span);
            let mut places = vec![0; self.items];
            best_sellers.iter().enumerate().for_each(|(place, item)| places[item.index()] = place);
            VISIT_DECAYS.map(|decay| {
                let rank = |case: &Case| {
                    let mut counts: foldhash::HashMap<ItemId, f32> =
                        best_sellers.iter().take(self.n).map(|&item| (item, 0.0)).collect();
                    for (age, visit) in (0..).zip(visits(&case.history).rev()) {
                        let liked = visit.iter().filter(|step| step.is_like()).map(|step| step.item);
                        foldhash::HashSet::from_iter(liked)
                            .into_iter()
                            .for_each(|item| *counts.entry(item).or_default() += decay.powi(age));
                    }
                    let mut counts = Vec::from_iter(counts);
                    counts.sort_by(|a, b| b.1.total_cmp(&a.1).then(places[a.0.index()].cmp(&places[b.0.index()])));
                    counts.into_iter().take(self.n).map(|(item, _)| item).collect()
                };
                self.cases.par_iter().map(rank).collect()
            })
        })
    }

    /// The catalogue by likes in the latest `span` of the past, and then by all likes.
    fn by_likes(&self, span: f64) -> Vec<ItemId> {
        let since = (span < 1.0).then(|| time_before(self.past, span)).flatten();
        let mut likes = vec![(0, 0); self.items];
        for steps in self.past.iter() {
            // Without times, the span is of each history.
            let by_order = ((1.0 - span) * steps.len() as f64) as usize;
            let first = since.map_or(by_order, |since| steps.partition_point(|step| step.time < since));
            for (at, step) in steps.iter().enumerate().filter(|(_, step)| step.is_like()) {
                let (recent, all) = &mut likes[step.item.index()];
                (*recent, *all) = (*recent + u32::from(at >= first), *all + 1);
            }
        }
        let mut order: Vec<ItemId> = (0..self.items as u32).map(ItemId).collect();
        order.sort_by_key(|item| std::cmp::Reverse(likes[item.index()]));
        order
    }

    fn neighbour_lists(&self, similarity: Similarity) -> Vec<Vec<(ItemId, f32)>> {
        let mut places: Vec<Vec<(&[Step], usize)>> = vec![Vec::new(); self.items];
        for steps in self.past.iter() {
            for (at, step) in steps.iter().enumerate().filter(|(_, step)| step.is_like()) {
                places[step.item.index()].push((steps, at));
            }
        }
        let list = |votes: &mut Votes, own: &Vec<(&[Step], usize)>| {
            for &(steps, at) in own {
                for near in at.saturating_sub(REACH)..steps.len().min(at + REACH + 1) {
                    let (other, likes) = (steps[near].item, own.len() as f32);
                    let vote = match similarity {
                        _ if other == steps[at].item || !steps[near].is_like() => 0.0,
                        Similarity::Cosine => (likes * places[other.index()].len() as f32).sqrt().recip(),
                        Similarity::Succession if near > at => (likes * (near - at) as f32).recip(),
                        Similarity::Succession => 0.0,
                    };
                    votes.add(other, vote);
                }
            }
            votes.take_best(NEIGHBOURS)
        };
        places.par_iter().map_init(|| Votes::new(self.items), list).collect()
    }

    /// For each case, the items that `vote` favours, and then those of `filling`.
    fn rank(&self, filling: &[ItemId], vote: impl Fn(&[Step], &mut Votes) + Sync) -> Rankings {
        let rank = |votes: &mut Votes, case: &Case| {
            vote(&case.history, votes);
            let seen = case.history.iter().filter(|_| !self.repeats);
            let mut taken: foldhash::HashSet<ItemId> = seen.map(|step| step.item).collect();
            let favoured = votes.take_best(self.n.saturating_add(taken.len())).into_iter().map(|(item, _)| item);
            favoured.chain(filling.iter().copied()).filter(|&item| taken.insert(item)).take(self.n).collect()
        };
        self.cases.par_iter().map_init(|| Votes::new(self.items), rank).collect()
    }
}

/// Sums for a few items of a catalogue, at a cost that does not grow with the rest.
struct Votes {
    sums: Vec<f32>,
    voted: Vec<ItemId>,
}

impl Votes {
    fn new(items: usize) -> Self {
        Self { sums: vec![0.0; items], voted: Vec::new() }
    }

    fn add(&mut self, item: ItemId, vote: f32) {
        if vote > 0.0 && self.sums[item.index()] == 0.0 {
            self.voted.push(item);
        }
        self.sums[item.index()] += vote;
    }

    /// Up to `n` items by falling sum. It forgets all votes.
    fn take_best(&mut self, n: usize) -> Vec<(ItemId, f32)> {
        let sums: Vec<f32> = self.voted.iter().map(|item| std::mem::take(&mut self.sums[item.index()])).collect();
        let best = forage_policy::top(&sums, n).into_iter().map(|at| (self.voted[at as usize], sums[at as usize]));
        let best = best.collect();
        self.voted.clear();
        best
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variants_rank_a_worked_example() {
        let history = |items: &[u32], start| -> Vec<Step> {
            items.iter().zip(start..).map(|(&item, time)| Step { time, ..Step::click(ItemId(item)) }).collect()
        };
        let past = [history(&[0, 1, 2], 1), history(&[0, 1], 4), history(&[0, 3], 6), history(&[4], 8)];
        let (past, asked) = (past.into_iter().collect(), history(&[1], 9));
        let cases = [Case { history: asked.into(), moment: Default::default(), targets: vec![ItemId(2)], cut: 0 }];
        let ranker = |repeats| Ranker { past: &past, cases: &cases, items: 5, n: 3, repeats };
        let first = |rankings: Rankings| rankings[0].iter().map(|item| item.0).collect::<Vec<_>>();

        assert_eq!([true, false].map(|repeats| first(ranker(repeats).popular())), [[0, 1, 2], [0, 2, 3]]);
        assert_eq!(ranker(true).recently_popular().map(first).nth(1).unwrap(), [4, 0, 1]);
        // Item 0 only ever comes before item 1, so it is a neighbour by the cosine but not by succession.
        let unseen: Vec<_> = ranker(false).neighbours().map(first).collect();
        assert_eq!(unseen, [[0, 2, 4], [0, 2, 4], [2, 4, 0], [2, 4, 0]]);
        assert_eq!(ranker(true).neighbours().map(first).last().unwrap(), [1, 2, 4]);
        assert_eq!(ranker(true).counting().map(first).nth(2).unwrap(), [1, 4, 0]);
        assert_eq!(ranker(false).counting().count(), 0);
    }
}
