//! One user's [`Snapshot::affinities`] in a large catalogue: first roughly for every item, and then exactly for a few.

use std::ops::Range;

use forage_math::inline::{axpy, exp, max};
use forage_math::{Quantised, Query, dot_rows};

use crate::snapshot::{Outlook, Snapshot};

/// How far a logit may be above the one that exponentials are taken from, before their sum is moved up to it.
const HEADROOM: f32 = 40.0;

pub(crate) struct Scan<'a> {
    snapshot: &'a Snapshot,
    rough: &'a Quantised,
    query: Query,
    outlook: &'a Outlook,
    /// The items whose logits are held to the `typical` one, ascending.
    seen: &'a [(u32, bool)],
    typical: f32,
    /// The sum so far of `e^(logit - shift)`, by lane.
    totals: [f32; Quantised::BLOCK],
    shift: f32,
}

/// The entries of a list by ascending item that fall in `run`.
#[inline(always)]
fn within<T>(list: &[(u32, T)], run: Range<usize>) -> &[(u32, T)] {
    let [start, end] = [run.start, run.end].map(|item| list.partition_point(|entry| (entry.0 as usize) < item));
    &list[start..end]
}

/// Takes from the front of such a list the entries that come before `end`.
#[inline(always)]
fn take<'a, T>(list: &mut &'a [(u32, T)], end: usize) -> &'a [(u32, T)] {
    let count = list.iter().take_while(|entry| (entry.0 as usize) < end).count();
    list.split_off(..count).unwrap_or_default()
}

impl<'a> Scan<'a> {
    /// `None` if the model's catalogue is not large. `seen` is ascending.
    pub fn new(snapshot: &'a Snapshot, outlook: &'a Outlook, seen: &'a [(u32, bool)]) -> Option<Self> {
        let (rough, biases) = (snapshot.rough.as_ref()?, snapshot.model.item_biases());
        let (query, sample) = (rough.query(&outlook.state), biases.iter().step_by(biases.len() / 64));
        let typical = query.mean + sample.clone().sum::<f32>() / sample.len() as f32;
        let seen = if snapshot.model.masks_seen() { seen } else { &[] };
        Some(Self { snapshot, rough, query, outlook, seen, typical, totals: [0.0; _], shift: typical })
    }

    /// Those of the items from `first` on, too high by the [`normaliser`](Self::normaliser). The caller reads
    /// those items' part of `next` afterwards.
    pub fn roughly(&mut self, first: usize, out: &mut [f32], next: &[u32]) {
        let run = first..first + out.len();
        let (mut lifts, mut seen) = (within(&self.outlook.lifts, run.clone()), within(self.seen, run));
        self.rough.scan(
            &self.query,
            (first, out),
            next,
            #[inline(always)]
            |items, logits, [biases, to_affinities]| {
                axpy(logits, 1.0, &biases);
                for &(item, lift) in take(&mut lifts, items.end) {
                    logits[item as usize - items.start] += lift;
                }
                for &(item, _) in take(&mut seen, items.end) {
                    let logit = &mut logits[item as usize - items.start];
                    *logit = logit.min(self.typical);
                }
                if items.len() < logits.len() {
                    logits[items.len()..].fill(f32::NEG_INFINITY);
                }
                if logits.iter().fold(false, |any, &logit| any | (logit > self.shift + HEADROOM)) {
                    let kept = exp(self.shift - max(logits));
                    (self.totals, self.shift) = (self.totals.map(|total| kept * total), max(logits));
                }
                let shift = self.shift;
                for ((logit, total), to_affinity) in logits.iter_mut().zip(&mut self.totals).zip(&to_affinities) {
                    *total += exp(*logit - shift);
                    *logit += to_affinity;
                }
            },
        );
    }

    /// The log of the sum of every item's `e^logit`, once all have been scanned.
    pub fn normaliser(&self) -> f32 {
        self.shift + self.totals.iter().sum::<f32>().ln()
    }

    /// Those of some ascending items.
    pub fn exactly(&self, items: &[u32], normaliser: f32) -> Vec<f32> {
        let Snapshot { model, audience, .. } = self.snapshot;
        let mut affinities = vec![0.0; items.len()];
        dot_rows(&mut affinities, model.item_vectors(), items, &self.outlook.state);
        let (mut lifts, mut seen) = (&self.outlook.lifts[..], self.seen);
        for (affinity, &item) in affinities.iter_mut().zip(items) {
            let at = item as usize;
            let lift = take(&mut lifts, at + 1).last().filter(|lift| lift.0 == item).map_or(0.0, |lift| lift.1);
            let logit = *affinity + model.item_biases()[at] + lift;
            let is_seen = take(&mut seen, at + 1).last().is_some_and(|seen| seen.0 == item);
            *affinity = (if is_seen { logit.min(self.typical) } else { logit }) - normaliser - audience.log_chances[at];
        }
        affinities
    }
}
