//! Which items a request may be given.

use crate::Request;
use crate::people::Person;
use crate::state::State;

/// For each item, 0 if it may be shown and -inf if not. Policies add this to their scores before they rank.
pub(crate) fn offsets(state: &State, person: &Person, request: &Request) -> Vec<f32> {
    let set = |offsets: &mut [f32], names: &[String], offset: f32| {
        names.iter().filter_map(|name| state.catalogue.find(name)).for_each(|item| offsets[item.index()] = offset);
    };
    let mut offsets = vec![0.0; state.catalogue.len()];
    if let Some(candidates) = &request.candidates {
        offsets.fill(f32::NEG_INFINITY);
        set(&mut offsets, candidates, 0.0);
    }
    // A caller who lists candidates wants each of them ranked, unless they say otherwise.
    let repeats = request.repeats.unwrap_or(request.candidates.is_some() || state.repeats());
    let keeps_disliked = repeats && request.candidates.is_some();
    for &(item, liked) in &person.seen {
        if !(repeats && liked || keeps_disliked) {
            offsets[item as usize] = f32::NEG_INFINITY;
        }
    }
    set(&mut offsets, &request.exclude, f32::NEG_INFINITY);
    offsets
}
