//! The unit of training: a stretch of one history.

use forage_data::Step;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Window<'a> {
    /// The history, up to the window's last target.
    pub steps: &'a [Step],
    /// The first step that the encoder reads.
    pub start: usize,
    /// Liked steps from here on are predicted. It is after `start`, unless the start token predicts a lone first step.
    pub first_target: usize,
}

impl<'a> Window<'a> {
    /// The window that predicts the likes among `steps[first_target..]`, if there are any, from up to `context` before.
    pub fn new(steps: &'a [Step], first_target: usize, context: usize) -> Option<Self> {
        let last = first_target + steps.get(first_target..)?.iter().rposition(Step::is_like)?;
        Some(Self { steps: &steps[..=last], start: first_target.saturating_sub(context), first_target })
    }

    /// The window in which the start token predicts a history's first step.
    pub fn opening(steps: &'a [Step]) -> Option<Self> {
        Self::new(steps.get(..1)?, 0, 0)
    }

    pub fn inputs(&self) -> &'a [Step] {
        &self.steps[self.start..self.steps.len() - 1]
    }

    pub fn rows(&self) -> usize {
        crate::pack::rows(self.inputs())
    }

    /// The positions of the steps to predict.
    pub fn targets(&self) -> impl Iterator<Item = usize> {
        (self.first_target..self.steps.len()).filter(|&at| self.steps[at].is_like())
    }
}
