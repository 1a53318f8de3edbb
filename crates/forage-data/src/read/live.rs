//! Reading a table as events that happen now, rather than as a log to import.

use super::entry::{BadRow, Entry, ShownSlot};
use super::error::ReadError;
use super::input::Input;
use super::options::ReadOptions;
use super::reading::Reading;
use super::role::Content;
use crate::{Event, Liking, Outcome};

/// A table's events, with its impressions as events of the types `impression` and `skip`. `watch` is called for each
/// entry, with the row if it is a bad one, and may stop the reading.
pub fn read_events<E: From<ReadError>>(
    input: &Input,
    options: &ReadOptions,
    mut watch: impl FnMut(Option<&BadRow>) -> Result<(), E>,
) -> Result<(Vec<Event>, Reading), E> {
    let (mut events, mut rated) = (Vec::new(), Vec::new());
    let text = |text: Option<&str>| text.map(String::from);
    let reading = super::read(input, Content::Events, options, |entry| {
        match entry {
            Entry::Event(row) => {
                rated.extend((row.liking == Liking::Rated).then_some(events.len()));
                events.push(Event {
                    user: text(row.user),
                    session: text(row.session),
                    item: row.item.to_owned(),
                    kind: row.kind.to_owned(),
                    value: row.value,
                    amount: row.amount,
                    time: row.time,
                    liked: row.liking != Liking::No,
                    ..Event::default()
                });
            }
            // A click follows as an event of its own.
            Entry::Shown(shown) => events.extend(shown.slots.iter().map(|&ShownSlot { item, outcome, .. }| Event {
                user: text(shown.user),
                session: text(shown.session),
                item: item.to_owned(),
                kind: if outcome == Outcome::Skipped { "skip" } else { "impression" }.to_owned(),
                time: shown.time,
                ..Event::default()
            })),
            Entry::Bad(row) => return watch(Some(&row)),
            Entry::Item(_) | Entry::Friend { .. } => {}
        }
        watch(None)
    })?;
    rated.into_iter().for_each(|at| events[at].liked = events[at].value >= reading.min_rating);
    Ok((events, reading))
}
