//! Some users' histories, ready to be learned from, and the stream of further such parts of a long log.

use forage_data::{Sequences, Step};

use crate::Error;
use crate::learner::{History, target_weights};
use crate::trend::Trend;

/// Users are dealt into this many folds, each of which is trained with the habits of the others. An item's rate of
/// repurchase would otherwise give away the very repurchases that are to be predicted.
pub(super) const FOLDS: usize = 4;

/// The users of a long log who are not held in memory. They are read a part at a time, once for each epoch.
#[derive(Clone, Copy)]
pub struct Stream<'a> {
    /// How many parts there are. Each must be a fair sample of the users, and so must those in memory.
    pub parts: usize,
    /// Reads the part with this number. It may have changed a little since the last time.
    pub read: &'a (dyn Fn(usize) -> Result<Sequences, Error> + Sync),
}

impl Stream<'_> {
    /// That of a log which is all in memory.
    pub const EMPTY: Self = Stream { parts: 0, read: &|_| Ok(Sequences::default()) };
}

pub(super) struct Part<'a> {
    pub steps: Vec<&'a [Step]>,
    /// Both have a value for each of those steps, end to end. There are no periods without a trend.
    weights: Vec<f32>,
    periods: Vec<u8>,
}

impl<'a> Part<'a> {
    pub fn new(steps: Vec<&'a [Step]>, repeats: bool, trend: Option<&Trend>) -> Self {
        let mut weights = Vec::with_capacity(steps.iter().map(|history| history.len()).sum());
        steps.iter().for_each(|history| target_weights(history, !repeats, &mut weights));
        let periods = trend.iter().flat_map(|trend| steps.iter().flat_map(|history| trend.periods_of(history)));
        Self { periods: periods.collect(), steps, weights }
    }

    pub fn histories(&self) -> Vec<History<'_>> {
        let (mut weights, mut periods) = (&self.weights[..], &self.periods[..]);
        let history = |(user, &steps): (usize, &&'a [Step])| History {
            steps,
            weights: weights.split_off(..steps.len()).unwrap_or_default(),
            periods: periods.split_off(..steps.len()).unwrap_or_default(),
            fold: user % FOLDS,
        };
        self.steps.iter().enumerate().map(history).collect()
    }
}
