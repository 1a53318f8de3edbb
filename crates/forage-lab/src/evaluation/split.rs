//! Cutting a log into what is learned from and what is predicted.

use forage_data::{Millis, Sequences, Step};
use forage_model::{Case, has_visits, visits};
use serde::Serialize;

use super::Error;

/// The share of likes that a cut in time holds out.
const FUTURE: f64 = 0.1;
/// More cases than this are sampled evenly. The standard error of a hit rate is then at most 0.003.
const MOST_CASES: usize = 30_000;

/// What is held out and predicted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::EnumString)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Split {
    /// The whole of a returning user's next visit. If the log has times, that is their first visit in the latest tenth
    /// of it. Otherwise it is their last visit.
    Visit,
    /// Each user's last like, by the papers' protocol: the event before it is history, but is not trained on either.
    /// The model sees other users' futures.
    Last,
    /// Each like in the latest tenth of the log.
    Time,
}

/// A log in two parts.
pub(super) struct Holdout<'a> {
    pub past: Sequences,
    /// A like that could not have been recommended is still a target, and counts as a miss.
    pub cases: Vec<Case<'a>>,
}

impl Split {
    /// The next visit if users come back, and otherwise the last like.
    pub(super) fn suited_to(log: &Sequences) -> Self {
        if has_visits(log.iter()) { Self::Visit } else { Self::Last }
    }

    pub(super) fn apply(self, log: &Sequences) -> Result<Holdout<'_>, Error> {
        let (mut past, mut cases) = (Sequences::default(), Vec::new());
        let present = time_before(log, FUTURE);
        // Sampled as they are made, since a long log has millions of likes to hold out.
        let stride = (FUTURE * log.steps().len() as f64 / (4 * MOST_CASES) as f64).ceil().max(1.0) as usize;
        let mut future_steps = 0;
        for steps in log.iter() {
            let before = |present: Millis| steps.iter().take_while(|step| step.time < present).count();
            let (cut, case) = match (self, present) {
                (Self::Time, None) => return Err(Error::NoTimes),
                (Self::Time, Some(present)) => {
                    let sampled = (before(present)..steps.len()).filter(|_| {
                        future_steps += 1;
                        future_steps % stride == 0
                    });
                    cases.extend(sampled.filter_map(|at| Case::new(steps, at, at + 1, true)));
                    (before(present), None)
                }
                (Self::Visit, Some(present)) => (before(present), first_return(steps, before(present))),
                (Self::Visit, None) => {
                    let case = Case::last_visit(steps, true);
                    (case.as_ref().map_or(steps.len(), |case| case.cut), case)
                }
                (Self::Last, _) => {
                    let case = Case::last_in_order(steps, true);
                    // A history that short would have nothing left to learn from without its second-last event.
                    (case.as_ref().map_or(steps.len(), |case| case.cut - usize::from(case.cut > 2)), case)
                }
            };
            past.push(steps[..cut].iter().copied());
            cases.extend(case);
        }
        match cases.len() {
            0 if self == Self::Visit => Err(Error::NoReturns),
            0 => Err(Error::NoCases),
            count => Ok(Holdout { past, cases: cases.into_iter().step_by(count.div_ceil(MOST_CASES)).collect() }),
        }
    }
}

/// The case of the first visit with a like that begins at or after `cut`, for a user who was known before it.
fn first_return(steps: &[Step], cut: usize) -> Option<Case<'_>> {
    let mut end = 0;
    visits(steps).find_map(|visit| {
        let start = end;
        end += visit.len();
        (cut > 0 && start >= cut).then(|| Case::new(steps, start, end, true))?
    })
}

/// The time from which on the latest `share` of the likes came, or `None` if all came at once.
pub(super) fn time_before(log: &Sequences, share: f64) -> Option<Millis> {
    let mut times: Vec<Millis> = log.steps().iter().filter(|step| step.is_like()).map(|step| step.time).collect();
    let (first, at) = (*times.iter().min()?, ((1.0 - share) * times.len() as f64) as usize);
    times.select_nth_unstable(at);
    times[at..].iter().copied().filter(|&time| time > first).min()
}

#[cfg(test)]
mod tests {
    use forage_data::ItemId;

    use super::*;

    fn log() -> Sequences {
        let step = |at: u32| Step { time: at.into(), weight: f32::from(at != 19), ..Step::click(ItemId(at)) };
        [(1..20).step_by(2).map(step).collect(), (2..22).step_by(2).map(step).collect(), vec![step(3)]]
            .into_iter()
            .collect()
    }

    /// The lengths of the histories that are trained on, and each case's length of history and targets.
    fn held_out(log: &Sequences, split: Split) -> (Vec<usize>, Vec<(usize, Vec<u32>)>) {
        let Holdout { past, cases } = split.apply(log).unwrap();
        let describe = |case: &Case| (case.history.len(), case.targets.iter().map(|item| item.0).collect());
        (past.iter().map(<[Step]>::len).collect(), cases.iter().map(describe).collect())
    }

    #[test]
    fn last_keeps_the_last_like_and_the_event_before_it_out_of_training() {
        assert_eq!(held_out(&log(), Split::Last), (vec![7, 8, 1], vec![(8, vec![17]), (9, vec![20])]));
    }

    #[test]
    fn time_keeps_nothing_from_after_the_cut() {
        assert_eq!(held_out(&log(), Split::Time), (vec![9, 8, 1], vec![(8, vec![18]), (9, vec![20])]));
    }

    #[test]
    fn visit_holds_out_a_whole_order_of_a_known_user() {
        let orders = |timed: bool, orders: std::ops::Range<u32>| -> Vec<Step> {
            let line = |at: u32| Step {
                session: at / 2,
                time: i64::from(timed) * i64::from(at / 2),
                ..Step::click(ItemId(at))
            };
            (2 * orders.start..2 * orders.end).map(line).collect()
        };
        let log = |timed| [orders(timed, 1..30), orders(timed, 30..31)].into_iter().collect();
        assert_eq!(held_out(&log(false), Split::Visit), (vec![56, 2], vec![(56, vec![58, 59])]));
        assert_eq!(held_out(&log(true), Split::Visit), (vec![54, 0], vec![(54, vec![56, 57])]));
    }
}
