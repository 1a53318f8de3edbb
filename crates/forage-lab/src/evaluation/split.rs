//! Cutting a log into what is learned from and what is predicted.

use forage_data::{ItemId, Sequences, Step};
use serde::Serialize;

use super::Error;

/// The share of likes that a split by time holds out.
const FUTURE: f64 = 0.1;
/// More cases than this are sampled evenly. The standard error of a hit rate is then at most 0.003.
const MOST_CASES: usize = 30_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Split {
    /// Each user's last like is held out. This is what papers report, but the model sees other users' futures.
    #[default]
    Last,
    /// The latest tenth of all likes is held out.
    Time,
}

/// A held-out like, and what its user did before it.
pub(super) struct Case<'a> {
    pub history: &'a [Step],
    pub next: ItemId,
}

impl Split {
    pub(super) fn apply(self, log: &Sequences) -> Result<(Sequences, Vec<Case<'_>>), Error> {
        let cuts: Vec<usize> = match self {
            Self::Last => {
                let last_like = |steps: &[Step]| steps.iter().rposition(Step::is_like).filter(|&at| at > 0);
                log.iter().map(|steps| last_like(steps).unwrap_or(steps.len())).collect()
            }
            Self::Time => {
                let present = time_before(log, FUTURE).ok_or(Error::NoTimes)?;
                log.iter().map(|steps| steps.iter().take_while(|step| step.time < present).count()).collect()
            }
        };
        let past = log.iter().zip(&cuts).map(|(steps, &cut)| steps[..cut].iter().copied()).collect();
        let cases = log.iter().zip(&cuts).flat_map(|(steps, &cut)| {
            let likes = (cut..steps.len()).filter(|&at| steps[at].is_like());
            likes.map(|at| Case { history: &steps[..at], next: steps[at].item })
        });
        match cases.clone().count() {
            0 => Err(Error::NoCases),
            count => Ok((past, cases.step_by(count.div_ceil(MOST_CASES)).collect())),
        }
    }
}

/// The time from which on the latest `share` of the likes came, or `None` if all came at once.
pub(super) fn time_before(log: &Sequences, share: f64) -> Option<i64> {
    let mut times: Vec<i64> = log.steps().iter().filter(|step| step.is_like()).map(|step| step.time).collect();
    let (first, at) = (*times.iter().min()?, ((1.0 - share) * times.len() as f64) as usize);
    times.select_nth_unstable(at);
    times[at..].iter().copied().filter(|&time| time > first).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn log() -> Sequences {
        let step = |at: u32| Step { time: at.into(), weight: f32::from(at != 19), ..Step::click(ItemId(at)) };
        [(1..20).step_by(2).map(step).collect(), (2..22).step_by(2).map(step).collect(), vec![step(3)]]
            .into_iter()
            .collect()
    }

    fn held_out(split: Split) -> (Vec<usize>, Vec<(usize, u32)>) {
        let log = log();
        let (past, cases) = split.apply(&log).unwrap();
        (past.iter().map(<[Step]>::len).collect(), cases.iter().map(|case| (case.history.len(), case.next.0)).collect())
    }

    #[test]
    fn last_holds_out_the_last_like_and_what_follows_it() {
        assert_eq!(held_out(Split::Last), (vec![8, 9, 1], vec![(8, 17), (9, 20)]));
    }

    #[test]
    fn time_keeps_nothing_from_after_the_cut() {
        assert_eq!(held_out(Split::Time), (vec![9, 8, 1], vec![(8, 18), (9, 20)]));
    }
}
