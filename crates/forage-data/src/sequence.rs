//! Histories in the compact form that models read.

use crate::{ItemId, KindId, Millis};

/// One event in one user's history.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Step {
    /// What the event is about.
    pub item: ItemId,
    /// Only equality with the neighbouring steps matters. 0 where the log has no sessions.
    pub session: u32,
    /// 0 where the log has no times.
    pub time: Millis,
    /// How much the event says that the user wants the item: 1 for a click, 0 for a low rating or a return.
    pub weight: f32,
    /// The event's type.
    pub kind: KindId,
}

impl Step {
    /// A click with no time or session.
    pub fn click(item: ItemId) -> Self {
        Self { item, weight: 1.0, ..Self::default() }
    }

    /// Whether the user wanted the item, as against having only seen it.
    pub fn is_like(&self) -> bool {
        self.weight > 0.0
    }
}

/// Many histories, each oldest first, in one allocation.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sequences {
    steps: Vec<Step>,
    ends: Vec<usize>,
}

impl Sequences {
    /// Histories of the given lengths, to be filled in through [`Self::steps_mut`].
    pub fn with_lengths(lengths: impl IntoIterator<Item = usize>) -> Self {
        let mut total = 0;
        let running_total = |length| {
            total += length;
            total
        };
        let ends = lengths.into_iter().map(running_total).collect();
        Self { steps: vec![Step::default(); total], ends }
    }

    /// Adds one history, which may be empty.
    pub fn push(&mut self, history: impl IntoIterator<Item = Step>) {
        self.steps.extend(history);
        self.ends.push(self.steps.len());
    }

    /// Keeps the steps for which `keeps` is true, which may also change them. Every history keeps its index.
    pub fn retain_mut(&mut self, mut keeps: impl FnMut(&mut Step) -> bool) {
        let (mut start, mut kept) = (0, 0);
        for end in &mut self.ends {
            for at in std::mem::replace(&mut start, *end)..*end {
                if keeps(&mut self.steps[at]) {
                    self.steps[kept] = self.steps[at];
                    kept += 1;
                }
            }
            *end = kept;
        }
        self.steps.truncate(kept);
    }

    /// The number of histories.
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// Whether there are no histories.
    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// One history.
    pub fn get(&self, index: usize) -> &[Step] {
        let start = index.checked_sub(1).map_or(0, |previous| self.ends[previous]);
        &self.steps[start..self.ends[index]]
    }

    /// Each history in turn.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[Step]> + Clone {
        (0..self.len()).map(|index| self.get(index))
    }

    /// Every step of every history.
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// As [`Self::steps`], to change them in place.
    pub fn steps_mut(&mut self) -> &mut [Step] {
        &mut self.steps
    }
}

impl<H: IntoIterator<Item = Step>> FromIterator<H> for Sequences {
    fn from_iter<I: IntoIterator<Item = H>>(histories: I) -> Self {
        let mut sequences = Self::default();
        histories.into_iter().for_each(|history| sequences.push(history));
        sequences
    }
}
