//! How a history falls into sets and visits, and what a request that follows it is asking.
//!
//! - A **set** is the lines of one order, or any other events of a session that share a time. Their order in the log
//!   means nothing, so nothing may be learned from it.
//! - A **visit** is a run of events in one session with no long pause.
//! - A request asks either for the rest of the user's last visit or for the whole of a new one. That is its [`VisitQuery`].

use foldhash::HashSet;
use forage_data::{Millis, Step};
use serde::{Deserialize, Serialize};

use crate::train::percentile_99;

pub(crate) const HOUR: Millis = 3_600_000;
pub(crate) const DAY: Millis = 24 * HOUR;
/// A longer pause than this ends a visit.
pub(crate) const VISIT_TIMEOUT: Millis = HOUR;
/// A larger set is read as several, which bounds the work on any one.
const LARGEST_SET: usize = 512;
/// A log that ended longer ago than this is read as if it had just ended.
const STALE_AFTER: Millis = 30 * DAY;
/// With fewer returns than this, or than one for every twenty users, a model cannot learn what a new visit is like.
const MIN_RETURNS: usize = 100;
/// In sessions of clicks, at least one step in this many is on an item that the session has had.
const REVISITS_ONE_IN: usize = 20;
/// Quantiles of time are read off a sample of about this many steps.
pub(crate) const TIME_SAMPLE: usize = 200_000;

/// When, and in which session, a request is made or an event happens. Each is 0 where it is not known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Moment {
    /// Milliseconds since 1970.
    pub time: Millis,
    /// As in [`Step::session`].
    pub session: u32,
}

impl From<&Step> for Moment {
    fn from(step: &Step) -> Self {
        Self { time: step.time, session: step.session }
    }
}

impl Moment {
    /// Whether this moment belongs to a later visit than the step before it.
    pub fn starts_visit(self, before: &Step) -> bool {
        match (before.time, before.session) {
            // Such a step is from a plain sequence, or from a request's own history, which is the present visit.
            (0, 0) => false,
            _ if before.time == 0 || self.time == 0 => self.session != before.session || self == Self::default(),
            // Some of a shop's clients may send a session and others not, so a missing one proves nothing.
            (time, session) => {
                self.time.abs_diff(time) > VISIT_TIMEOUT as u64
                    || (session != 0 && self.session != 0 && session != self.session)
            }
        }
    }
}

/// Whether two neighbouring steps belong to one set.
///
/// Without a session, a shared time makes a set only if it is a whole second, as from a column of dates. A batch of
/// events that came with no times also shares one, which is the millisecond of its arrival, and its order is real.
pub(crate) fn same_set(first: &Step, second: &Step) -> bool {
    Moment::from(first) == Moment::from(second) && (first.session != 0 || (first.time != 0 && first.time % 1000 == 0))
}

/// The visits of a history, oldest first.
pub fn visits(history: &[Step]) -> impl DoubleEndedIterator<Item = &[Step]> {
    history.chunk_by(|before, step| !Moment::from(step).starts_visit(before))
}

/// Whether a log's steps that share a moment are to be read as sets.
///
/// Sessions without times, from users who never come back, may be orders or may be clicks in the order of their rows.
/// They are told apart by their items: an order lists each once, while a visitor often goes back to one.
pub fn has_sets<'a>(histories: impl Iterator<Item = &'a [Step]> + Clone) -> bool {
    let steps: usize = histories.clone().map(<[Step]>::len).sum();
    let (mut pairs, mut in_sets, mut revisits, mut items) = (0, 0, 0, HashSet::default());
    for history in histories.clone().step_by(steps.div_ceil(TIME_SAMPLE).max(1)) {
        pairs += history.len().saturating_sub(1);
        for set in history.chunk_by(same_set).filter(|set| set.len() > 1) {
            in_sets += set.len() - 1;
            items.clear();
            revisits += set.iter().filter(|step| step.time == 0 && !items.insert(step.item)).count();
        }
    }
    in_sets * 100 > pairs && (revisits * REVISITS_ONE_IN < in_sets || has_visits(histories))
}

/// Whether enough users come back for a next visit to be predicted.
pub fn has_visits<'a>(histories: impl Iterator<Item = &'a [Step]>) -> bool {
    let (mut users, mut returns) = (0, 0);
    for history in histories.filter(|history| history.len() > 1) {
        users += 1;
        returns += visits(history).count() - 1;
    }
    returns >= MIN_RETURNS.max(users / 20)
}

/// What a model is asked after a history. The default is the rest of the same visit.
///
/// It changes only in steps as time passes, so whatever is computed from it can be cached until it does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct VisitQuery {
    new_visit: bool,
    /// The time since the user's last event, in half-doublings counted from 1 at an hour. 0 if it is not known.
    pause: u8,
}

impl VisitQuery {
    /// The class of the longest pauses, which are of two years or more.
    pub(crate) const LONGEST_PAUSE: u8 = 29;

    /// The query for a new visit, this long after the last event.
    pub(crate) fn new_visit(pause: Option<Millis>) -> Self {
        let class = |pause: Millis| ((pause / HOUR).clamp(1, 1 << 20).pow(2).ilog2() + 1) as u8;
        Self { new_visit: true, pause: pause.map_or(0, class).min(Self::LONGEST_PAUSE) }
    }

    /// Whether it asks for the whole of a new visit.
    pub fn is_new_visit(self) -> bool {
        self.new_visit
    }

    pub(crate) fn pause_class(self) -> Option<u8> {
        (self.pause > 0).then_some(self.pause)
    }

    /// The typical pause of its class, in days.
    pub(crate) fn pause_days(self) -> f32 {
        self.pause_class().map_or(0.0, |class| (0.5 * f32::from(class) - 0.25).exp2() / 24.0)
    }
}

/// What a model's training log showed of sets, visits and time. A model reads every history accordingly, so that it is
/// never asked what it did not learn. The default reads a history as one plain sequence.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Timeline {
    pub has_sets: bool,
    pub has_visits: bool,
    /// When the log ended, or 0 if it has no times.
    pub end: Millis,
    /// Nearly all pauses between visits were shorter than this. A longer one is taken for one of this length.
    pub longest_pause: Millis,
    /// Nearly all histories had at most this many sets.
    pub longest_history: Option<usize>,
}

impl Timeline {
    pub fn new(histories: &[&[Step]]) -> Self {
        let pairs = histories.iter().flat_map(|history| history.array_windows());
        let (count, mut pauses) = (pairs.clone().count(), Vec::new());
        for [before, step] in pairs.step_by(count.div_ceil(TIME_SAMPLE).max(1)) {
            if before.time != 0 && step.time != 0 && Moment::from(step).starts_visit(before) {
                pauses.push(step.time.saturating_sub(before.time));
            }
        }
        pauses.sort_unstable();
        let (has_visits, end) = (has_visits(histories.iter().copied()), end_of(histories));
        let timeline = Self {
            has_sets: has_sets(histories.iter().copied()),
            has_visits,
            // Visits that all fall in the first hour of 1970 are numbered, and not dated.
            end: if has_visits && (0..HOUR).contains(&end) { 0 } else { end },
            longest_pause: pauses.get(pauses.len() * 99 / 100).copied().unwrap_or(0),
            longest_history: None,
        };
        let mut lengths = Vec::from_iter(histories.iter().map(|history| timeline.sets(history).count()));
        Self { longest_history: Some(percentile_99(&mut lengths)), ..timeline }
    }

    pub fn same_set(&self, first: &Step, second: &Step) -> bool {
        self.has_sets && same_set(first, second)
    }

    /// The sets of a history, oldest first. A step that shares no set is one by itself.
    pub fn sets<'a>(&self, steps: &'a [Step]) -> impl Iterator<Item = &'a [Step]> + use<'a> {
        let timeline = *self;
        steps.chunk_by(move |first, second| timeline.same_set(first, second)).flat_map(|set| set.chunks(LARGEST_SET))
    }

    /// Whether `step` starts another occasion to want an item: a visit, or in a log without visits, a set.
    pub fn starts_occasion(&self, before: &Step, step: &Step) -> bool {
        if self.has_visits { Moment::from(step).starts_visit(before) } else { !self.same_set(before, step) }
    }

    /// The time between two events, leaving out the years for which an old log lay unused.
    pub fn elapsed(&self, from: Millis, to: Millis) -> Option<Millis> {
        let is_stale = from <= self.end && to > self.end.saturating_add(STALE_AFTER);
        let to = if is_stale { self.end } else { to };
        (from != 0 && to != 0 && self.end != 0).then(|| to.saturating_sub(from).max(0))
    }

    /// The pause before a new visit at `moment`, where times tell it.
    pub fn pause(&self, before: &Step, moment: Moment) -> Option<Millis> {
        self.elapsed(before.time, moment.time).map(|pause| pause.min(self.longest_pause))
    }

    /// What is asked at `moment` about a user whose last step is `before`.
    pub fn query(&self, before: Option<&Step>, moment: Moment) -> VisitQuery {
        match self.has_visits && before.is_none_or(|before| moment.starts_visit(before)) {
            true => VisitQuery::new_visit(before.and_then(|before| self.pause(before, moment))),
            false => VisitQuery::default(),
        }
    }
}

/// The time of a log's last event, leaving out any few that follow a silence longer than the log itself. Those come
/// from a wrong clock, or are the first live events after an old log.
fn end_of(histories: &[&[Step]]) -> Millis {
    let all = histories.iter().flat_map(|history| history.iter().map(|step| step.time)).filter(|&time| time != 0);
    let mut times: Vec<Millis> = all.clone().step_by(all.clone().count().div_ceil(TIME_SAMPLE).max(1)).collect();
    if times.is_empty() {
        return 0;
    }
    times.sort_unstable();
    let (early, late) = (times.len() / 20, times.len() - 1 - times.len() / 20);
    let silence = times[late].saturating_sub(times[early]).max(STALE_AFTER);
    let limit = times[late..].iter().fold(times[late], |last, &time| match time.saturating_sub(last) <= silence {
        true => time,
        false => last,
    });
    all.filter(|&time| time.saturating_sub(limit) <= silence).max().unwrap_or(limit)
}
