//! The part of a log that is learned from, and all that the runs on it share.

use std::sync::Arc;

use foldhash::HashMap;
use forage_data::{Item, Sequences, Step};

use super::part::{FOLDS, Part, Stream};
use super::statistics::Statistics;
use crate::learner::History;
use crate::metadata::{ItemFeatures, Vocabulary};
use crate::profile::Profile;
use crate::repeat::{Habit, HabitCounts};
use crate::timeline::{DAY, Timeline};
use crate::trend::Trend;
use crate::{Error, TrainOptions, is_established};

/// A history is cut to this many times the 99th percentile of lengths, but never to fewer steps than the second.
const LONGEST_HISTORY: (usize, usize) = (10, 200);
/// An item may keep this many one-item histories for each established one that is expected to start with it.
const LONE_PER_FIRST_LIKE: f32 = 2.0;
/// A history on one item is cut to this many steps.
const LONGEST_LONE_HISTORY: usize = 8;
/// An item with this many events takes half of what fields that arrive later predict for it.
const EVENTS_WORTH_FIELDS: f32 = 5.0;

pub(super) struct Log<'a> {
    pub resident: Part<'a>,
    stream: Stream<'a>,
    /// Each item's likes in the stream.
    streamed_likes: Vec<u32>,
    pub options: &'a TrainOptions,
    pub timeline: Timeline,
    pub statistics: Statistics,
    pub trend: Option<Arc<Trend>>,
    pub fold_habits: Arc<[Vec<Habit>]>,
    pub vocabulary: Vocabulary,
    pub features: Arc<ItemFeatures>,
}

/// The count that all but the largest hundredth of `counts` are within. Of two or more, it is never the one largest.
pub(crate) fn percentile_99(counts: &mut [usize]) -> usize {
    counts.len().checked_sub(1).map_or(0, |last| *counts.select_nth_unstable(last * 99 / 100).1)
}

/// The histories that are learned from, so that neither one busy account nor a bot outweighs everybody else.
///
/// Of an outsized history only the end is kept. Those that are not [established](is_established) show what newcomers
/// start with, but anybody can make any number of them. So on each day, an item keeps only as many as its likes from
/// established users make plausible.
pub fn trusted_histories(histories: &Sequences) -> Vec<&[Step]> {
    let (mut trusted, lone): (Vec<&[Step]>, Vec<_>) =
        histories.iter().filter(|history| !history.is_empty()).partition(|history| is_established(history));
    let usual = percentile_99(&mut trusted.iter().map(|history| history.len()).collect::<Vec<_>>());
    let longest = (LONGEST_HISTORY.0 * usual).max(LONGEST_HISTORY.1);
    trusted.iter_mut().for_each(|history| *history = &history[history.len().saturating_sub(longest)..]);

    let item_and_day = |step: &Step| (step.item, step.time / DAY);
    let mut allowances: HashMap<_, f32> = lone.iter().map(|history| (item_and_day(&history[0]), 0.5)).collect();
    let likes = trusted.iter().copied().flatten().filter(|step| step.is_like());
    let per_like = LONE_PER_FIRST_LIKE * trusted.len() as f32 / likes.clone().count().max(1) as f32;
    for like in likes {
        allowances.entry(item_and_day(like)).and_modify(|allowance| *allowance += per_like);
    }
    for history in lone {
        if let Some(allowance) = allowances.get_mut(&item_and_day(&history[0])).filter(|allowance| **allowance >= 1.0) {
            *allowance -= 1.0;
            trusted.push(&history[..history.len().min(LONGEST_LONE_HISTORY)]);
        }
    }
    trusted
}

impl<'a> Log<'a> {
    pub fn new(
        histories: &'a Sequences,
        stream: Stream<'a>,
        items: &[Item],
        options: &'a TrainOptions,
    ) -> Result<Self, Error> {
        let mut statistics = Statistics::new(items.len());
        for part in 0..stream.parts {
            statistics.count(&trusted_histories(&(stream.read)(part)?))?;
        }
        let (streamed_likes, steps) = (statistics.likes.clone(), trusted_histories(histories));
        statistics.count(&steps)?;
        statistics.finish()?;
        let timeline = Timeline::new(&steps);
        let trend = Trend::new(&steps, items.len(), &timeline, options.now);
        let fold_habits = (0..if options.repeats { FOLDS } else { 0 }).map(|fold| {
            let others = steps.iter().enumerate().filter(|(user, _)| user % FOLDS != fold).map(|(_, &history)| history);
            HabitCounts::new(others, items.len(), &timeline).habits()
        });
        let vocabulary = Vocabulary::new(statistics.active.iter().map(|&item| &items[item as usize].fields));
        Ok(Self {
            fold_habits: fold_habits.collect(),
            features: Arc::new(ItemFeatures::new(&vocabulary, items)),
            resident: Part::new(steps, options.repeats, trend.as_ref()),
            trend: trend.map(Arc::new),
            stream,
            streamed_likes,
            options,
            timeline,
            statistics,
            vocabulary,
        })
    }

    /// Reads each part of the stream in turn, and hands over its histories.
    pub fn for_each_streamed(&self, mut visit: impl FnMut(&[History]) -> Result<(), Error>) -> Result<(), Error> {
        (0..self.stream.parts).try_for_each(|part| {
            let mut histories = (self.stream.read)(part)?;
            // An item whose first event came after the count is left for fine-tuning.
            histories.retain_mut(|step| self.statistics.steps.get(step.item.index()).is_some_and(|&steps| steps > 0));
            visit(&Part::new(trusted_histories(&histories), self.options.repeats, self.trend.as_deref()).histories())
        })
    }

    /// Every item's profile, as the stream's likes and these resident `histories` show it. Sales are as of their end.
    pub fn profiles(&self, histories: &[History]) -> Vec<Profile> {
        let (items, histories) = (self.statistics.steps.len(), histories.iter().map(|history| history.steps));
        let habits = match self.options.repeats {
            true => HabitCounts::new(histories.clone(), items, &self.timeline).habits(),
            false => vec![Habit::NEW; items],
        };
        let mut sales = Vec::from_iter(self.streamed_likes.iter().map(|&likes| likes as f32));
        histories.flatten().filter(|step| step.is_like()).for_each(|step| sales[step.item.index()] += 1.0);
        if let Some(trend) = &self.trend {
            sales.iter_mut().zip(&trend.now).for_each(|(sales, bias)| *sales *= trend.fade * bias.exp());
        }
        let profile = |item: usize| {
            let share = EVENTS_WORTH_FIELDS / (EVENTS_WORTH_FIELDS + self.statistics.steps[item] as f32);
            let awaits_fields = if self.features.of(item).is_empty() { share } else { 0.0 };
            Profile { habit: habits[item], sales: sales[item], awaits_fields }
        };
        (0..items).map(profile).collect()
    }
}
