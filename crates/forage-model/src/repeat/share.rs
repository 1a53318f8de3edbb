//! Whether people come back to the same items, which decides if seen items are recommended again.

use foldhash::HashSet;
use forage_data::{Millis, Step};
use serde::Serialize;

use crate::timeline::{has_sets, same_set};

/// Seen items may come again where at least this share of likes are repeats.
const LEAST_SHARE: f64 = 0.05;
/// The same event twice running within this time is a double click or a reload.
const DOUBLE_CLICK: Millis = 60_000;

/// Whether seen items may be recommended again, and the evidence.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Repeats {
    /// Whether they may.
    pub allowed: bool,
    /// The share of likes in which a user did to an item what they had done to it before.
    pub share: f64,
}

impl Repeats {
    /// Measures a log. `chosen` is the shop's own answer, if it has given one.
    ///
    /// No user counts for more likes or repeats than the 99th percentile of users, so a few accounts cannot decide.
    pub fn in_log<'a>(histories: impl Iterator<Item = &'a [Step]> + Clone, chosen: Option<bool>) -> Self {
        let (mut likes, mut repeats, mut done) = (Vec::new(), Vec::new(), HashSet::default());
        let has_sets = has_sets(histories.clone());
        for history in histories.filter(|history| history.len() > 1) {
            done.clear();
            let (mut last, mut own_likes, mut own_repeats) = (None::<&Step>, 0, 0);
            for set in history.chunk_by(|first, second| has_sets && same_set(first, second)) {
                let liked = set.iter().filter(|step| step.is_like());
                for step in liked.clone() {
                    // A view and then a purchase of one item is no repeat, hence the type.
                    let is_double_click = last.replace(step).is_some_and(|last| {
                        (last.item, last.kind) == (step.item, step.kind)
                            && last.time != 0
                            && step.time.abs_diff(last.time) < DOUBLE_CLICK as u64
                    });
                    own_repeats += usize::from(done.contains(&(step.item, step.kind)) && !is_double_click);
                    own_likes += 1;
                }
                done.extend(liked.map(|step| (step.item, step.kind)));
            }
            likes.push(own_likes);
            repeats.push(own_repeats);
        }
        let share = capped_sum(repeats) as f64 / capped_sum(likes).max(1) as f64;
        Self { allowed: chosen.unwrap_or(share >= LEAST_SHARE), share }
    }
}

fn capped_sum(mut counts: Vec<usize>) -> usize {
    let cap = crate::train::percentile_99(&mut counts);
    counts.into_iter().map(|count| count.min(cap)).sum()
}
