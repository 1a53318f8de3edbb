//! One user's [`Snapshot::log_ratios`] in a large catalogue: first roughly for every item, from four-bit vectors, and
//! then exactly for the few that may win.

use std::ops::Range;

use forage_data::ItemId;
use forage_math::inline::{axpy, exp, max};
use forage_math::{Quantised, Query, dot_rows};

use super::{Snapshot, UserEmbedding};

/// The softmax normaliser is summed as `e^(logit - shift)`. A logit this far above the shift would soon overflow that,
/// so the shift is raised to it.
const HEADROOM: f32 = 40.0;

pub(crate) struct Scan<'a> {
    snapshot: &'a Snapshot,
    rough: &'a Quantised,
    query: Query,
    embedding: &'a UserEmbedding,
    /// The items whose logits are capped at the `typical` one, ascending.
    seen: &'a [ItemId],
    typical: f32,
    /// The sum so far of `e^(logit - shift)`, by lane.
    totals: [f32; Quantised::BLOCK],
    shift: f32,
}

/// An entry of a list that is sorted by item.
trait OfItem {
    fn row(&self) -> usize;
}

impl OfItem for ItemId {
    fn row(&self) -> usize {
        self.index()
    }
}

impl OfItem for (u32, f32) {
    fn row(&self) -> usize {
        self.0 as usize
    }
}

/// The entries of such a list that fall in `run`.
#[inline(always)]
fn within<T: OfItem>(list: &[T], run: Range<usize>) -> &[T] {
    let [start, end] = [run.start, run.end].map(|item| list.partition_point(|entry| entry.row() < item));
    &list[start..end]
}

/// Takes from the front of such a list the entries that come before `end`.
#[inline(always)]
fn take<'a, T: OfItem>(list: &mut &'a [T], end: usize) -> &'a [T] {
    let count = list.iter().take_while(|entry| entry.row() < end).count();
    list.split_off(..count).unwrap_or_default()
}

impl<'a> Scan<'a> {
    /// `None` if the model's catalogue is not large. `seen` is ascending.
    pub fn new(snapshot: &'a Snapshot, embedding: &'a UserEmbedding, seen: &'a [ItemId]) -> Option<Self> {
        let (rough, biases) = (snapshot.rough.as_ref()?, snapshot.model.item_biases());
        let (query, sample) = (rough.query(&embedding.vector), biases.iter().step_by(biases.len() / 64));
        let typical = query.mean + sample.clone().sum::<f32>() / sample.len() as f32;
        let seen = if snapshot.model.masks_seen() { seen } else { &[] };
        Some(Self { snapshot, rough, query, embedding, seen, typical, totals: [0.0; _], shift: typical })
    }

    /// Writes the rough log-ratios of the items from `first` on. Each is too high by the
    /// [`normaliser`](Self::normaliser), which is not known yet. `next` is the table that the caller will read for the
    /// same items, and is prefetched.
    pub fn roughly(&mut self, first: usize, out: &mut [f32], next: &[u32]) {
        let run = first..first + out.len();
        let (mut repeats, mut seen) = (within(&self.embedding.repeat_biases, run.clone()), within(self.seen, run));
        self.rough.scan(
            &self.query,
            (first, out),
            next,
            #[inline(always)]
            |items, logits, [biases, to_log_ratios]| {
                axpy(logits, 1.0, &biases);
                for &(item, repeat) in take(&mut repeats, items.end) {
                    logits[item as usize - items.start] += repeat;
                }
                for item in take(&mut seen, items.end) {
                    let logit = &mut logits[item.index() - items.start];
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
                for ((logit, total), to_log_ratio) in logits.iter_mut().zip(&mut self.totals).zip(&to_log_ratios) {
                    *total += exp(*logit - shift);
                    *logit += to_log_ratio;
                }
            },
        );
    }

    /// The log of the sum of every item's `e^logit`, once all have been scanned.
    pub fn normaliser(&self) -> f32 {
        self.shift + self.totals.iter().sum::<f32>().ln()
    }

    /// The exact log-ratios of some ascending items.
    pub fn exactly(&self, items: &[u32], normaliser: f32) -> Vec<f32> {
        let Snapshot { model, marginal, .. } = self.snapshot;
        let mut log_ratios = vec![0.0; items.len()];
        dot_rows(&mut log_ratios, model.item_vectors(), items, &self.embedding.vector);
        let (mut repeats, mut seen) = (&self.embedding.repeat_biases[..], self.seen);
        for (log_ratio, &item) in log_ratios.iter_mut().zip(items) {
            let at = item as usize;
            let repeat =
                take(&mut repeats, at + 1).last().filter(|repeat| repeat.0 == item).map_or(0.0, |repeat| repeat.1);
            let logit = *log_ratio + model.item_biases()[at] + repeat;
            let is_seen = take(&mut seen, at + 1).last().is_some_and(|seen| seen.0 == item);
            *log_ratio =
                (if is_seen { logit.min(self.typical) } else { logit }) - normaliser - marginal.log_probabilities[at];
        }
        log_ratios
    }
}
