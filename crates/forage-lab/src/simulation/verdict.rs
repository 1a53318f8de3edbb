//! A simulation's result in one sentence.

use super::summary::mean_and_stderr;
use super::{Contestant, Role, Summary, WorldName};

/// A lead of fewer standard errors than this may be luck.
const CLEAR_LEAD: f64 = 2.0;

/// Names the best policy and its margin over the next. The oracle is told the answers, so it does not compete.
pub(super) fn verdict(world: WorldName, policies: &[(Contestant, Summary)]) -> String {
    let sign = if world == WorldName::Linear { -1.0 } else { 1.0 };
    let mut ranked: Vec<_> = policies.iter().filter(|(contestant, _)| contestant.role != Role::Oracle).collect();
    ranked.sort_by(|a, b| (sign * b.1.mean).total_cmp(&(sign * a.1.mean)));
    let [(winner, first), (runner_up, second), ..] = ranked[..] else { return String::new() };
    let leads: Vec<f64> =
        first.seeds.iter().zip(&second.seeds).map(|(first, second)| sign * (first - second)).collect();
    let (lead, stderr) = mean_and_stderr(&leads);
    let (winner, runner_up) = (&winner.name, &runner_up.name);
    let figures = format!("{} {:.4} against {:.4}", world.measure(), first.mean, second.mean);
    if lead <= CLEAR_LEAD * stderr {
        return format!("`{winner}` and `{runner_up}` lead, and are too close to tell apart ({figures}).");
    }
    let base = second.mean.abs();
    let margin = match leads.len() {
        _ if base == 0.0 => String::new(),
        1 => format!(" by {:.1}% on one seed", 100.0 * lead / base),
        _ => format!(" by {:.1}% ± {:.1}%", 100.0 * lead / base, 100.0 * stderr / base),
    };
    format!("`{winner}` wins, ahead of `{runner_up}`{margin} ({figures}).")
}
