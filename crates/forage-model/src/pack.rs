//! Several histories laid out for one pass, with no padding.

use std::ops::Range;

use forage_data::{ItemId, Step};

use crate::VisitQuery;
use crate::reading::Reading;

/// What is known about a step besides its item. Each mark is a learned vector added to the item's.
pub(crate) mod mark {
    /// Stands alone for the empty history.
    pub const START: u32 = 0;
    pub const DISLIKED: u32 = 1;
    pub const NEW_SESSION: u32 = 2;
    /// The first of the event types other than a click. Types beyond the last share it.
    pub const KIND: u32 = 3;
    pub const KINDS: u32 = 16;
    /// The first of the gaps since the step before: none, under a second, and then tripling up to two months.
    pub const GAP: u32 = KIND + KINDS;
    pub const GAPS: u32 = 17;
    pub const COUNT: usize = (GAP + GAPS) as usize;
}

/// One row of a pass, which is a set of steps.
#[derive(Clone, Debug)]
pub(crate) struct Input {
    /// Among the pack's members.
    pub members: Range<usize>,
    /// The row's position within its history.
    time: u32,
}

/// One step of a set.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Member {
    /// The item's row in the table that the pass reads, or `None` for the start token.
    pub item: Option<u32>,
    /// A bit for each [`mark`].
    marks: u64,
}

impl Member {
    #[inline(always)]
    pub fn marks(self) -> impl Iterator<Item = usize> {
        let mut left = self.marks;
        std::iter::from_fn(move || {
            let mark = (left != 0).then(|| left.trailing_zeros() as usize)?;
            left &= left - 1;
            Some(mark)
        })
    }
}

/// Rows in time order: every history's first set, then every second set, and so on.
///
/// Histories go longest first, so those still running at any time are a prefix of those running just before,
/// and a recurrent step is one matrix product over adjacent rows.
#[derive(Debug, Default)]
pub(crate) struct Pack {
    pub inputs: Vec<Input>,
    pub members: Vec<Member>,
    /// Where each time's rows start, and then where the last ends.
    pub starts: Vec<usize>,
    /// The rows whose states are wanted.
    pub outputs: Vec<usize>,
    /// What is asked at each of those.
    pub queries: Vec<VisitQuery>,
    /// What a recurrent mixer holds before the first row, if the pass [resumes](Self::resume) a history.
    pub memory: Vec<f32>,
}

impl Pack {
    /// About this many rows keep a pass's activations in cache and its recurrent products efficient.
    pub const ROWS: usize = 1024;

    /// Lays out `readings`, which must be sorted longest first. An empty one takes a row, for the start token.
    pub fn fill(&mut self, readings: &[&Reading], with_circumstances: bool, row_of: impl Fn(ItemId) -> u32) {
        self.inputs.clear();
        self.members.clear();
        self.starts.clear();
        self.outputs.clear();
        self.queries.clear();
        self.memory.clear();
        for time in 0..readings.first().map_or(0, |longest| longest.rows()) {
            self.starts.push(self.inputs.len());
            for reading in readings.iter().take_while(|reading| time < reading.rows()) {
                let first = self.members.len();
                if reading.ends.is_empty() {
                    self.members.push(Member { item: None, marks: 1 << mark::START });
                } else {
                    let before = reading.steps[..reading.steps_in(time)].last();
                    self.members.extend(reading.set(time).iter().map(|step| {
                        let circumstances = if with_circumstances { circumstances(step, before) } else { 0 };
                        let marks = u64::from(!step.is_like()) << mark::DISLIKED | circumstances;
                        Member { item: Some(row_of(step.item)), marks }
                    }));
                }
                self.inputs.push(Input { members: first..self.members.len(), time: time as u32 });
            }
        }
        self.starts.push(self.inputs.len());
    }

    /// Drops the first row of a lone history, which has been read into `memory`. Such a pass cannot go backward.
    pub fn resume(&mut self, memory: &[f32]) {
        self.inputs.remove(0);
        self.inputs.iter_mut().for_each(|input| input.time -= 1);
        self.starts.pop();
        self.memory.extend(memory);
    }

    /// Asks for the state of the `history`-th history once it has read `sets` sets.
    pub fn want(&mut self, history: usize, sets: usize, query: VisitQuery) {
        self.outputs.push(self.starts[sets.saturating_sub(1)] + history);
        self.queries.push(query);
    }

    /// The row `distance` steps earlier in the same history.
    pub fn earlier(&self, row: usize, distance: usize) -> Option<usize> {
        let time = self.inputs[row].time as usize;
        Some(self.starts[time.checked_sub(distance)?] + row - self.starts[time])
    }
}

/// Cuts `all` into runs whose sizes each just reach `limit`, but for the last.
pub(crate) fn runs<T>(mut all: &[T], limit: usize, size: impl Fn(&T) -> usize) -> impl Iterator<Item = &[T]> {
    std::iter::from_fn(move || {
        let (mut count, mut total) = (0, 0);
        while count < all.len() && total < limit {
            total += size(&all[count]);
            count += 1;
        }
        all.split_off(..count).filter(|run| !run.is_empty())
    })
}

/// The marks for a step's type, and for how it stands to the step before.
fn circumstances(step: &Step, before: Option<&Step>) -> u64 {
    // A click has no mark: one that nearly every step shared would only drown the items.
    let mut marks = u32::from(step.kind.0).min(mark::KINDS).checked_sub(1).map_or(0, |kind| 1 << (mark::KIND + kind));
    if let Some(before) = before {
        marks |= u64::from(step.session != before.session) << mark::NEW_SESSION;
        if step.time != 0 && before.time != 0 {
            let gap = step.time.abs_diff(before.time);
            let bucket = (gap / 1000).checked_ilog(3).map_or(u32::from(gap > 0), |power| power + 2);
            marks |= 1 << (mark::GAP + bucket.min(mark::GAPS - 1));
        }
    }
    marks
}
