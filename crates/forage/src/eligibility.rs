//! Which items a request may be given.

use foldhash::HashMap;
use forage_policy::click::Pick;

use crate::catalogue::Catalogue;
use crate::filter::field_values;
use crate::people::Person;
use crate::state::State;
use crate::{Boost, Engine, Error, Request, Result};

const BARRED: f32 = f32::NEG_INFINITY;

impl Engine {
    /// For each item, -inf if it may not be shown, and otherwise the log of its boost. Policies add this to their
    /// scores before they rank. `shown` holds the items of earlier pages.
    pub(crate) fn offsets(&self, state: &State, person: &Person, request: &Request, shown: &[u32]) -> Result<Vec<f32>> {
        let catalogue = &state.catalogue;
        let set = |offsets: &mut [f32], names: &[String], offset: f32| {
            names.iter().filter_map(|name| catalogue.find(name)).for_each(|item| offsets[item.index()] = offset);
        };
        let mut offsets = vec![0.0; catalogue.len()];
        if let Some(candidates) = &request.candidates {
            offsets.fill(BARRED);
            set(&mut offsets, candidates, 0.0);
        }
        // A caller who lists candidates wants each of them ranked, unless they say otherwise.
        let repeats = request.repeats.unwrap_or(request.candidates.is_some() || state.repeats());
        let keeps_disliked = repeats && request.candidates.is_some();
        for &(item, liked) in &person.seen {
            if !(repeats && liked || keeps_disliked) {
                offsets[item as usize] = BARRED;
            }
        }
        set(&mut offsets, &request.exclude, BARRED);
        for item in catalogue.hidden().map(|item| item.0).chain(shown.iter().copied()) {
            offsets.get_mut(item as usize).into_iter().for_each(|offset| *offset = BARRED);
        }

        let mut add = |field, sql: &str, if_met: f32, if_not: f32| {
            let selection = self.filters.select(field, sql, &request.filter_values, catalogue)?;
            for (item, offset) in offsets.iter_mut().enumerate() {
                *offset += if selection.contains(item) { if_met } else { if_not };
            }
            Ok::<_, Error>(())
        };
        if let Some(filter) = &request.filter {
            add("filter", filter, 0.0, BARRED)?;
        }
        for Boost { filter, factor } in &request.boost {
            if !(0.001..=1000.0).contains(factor) {
                return Err(Error::invalid("boost", format!("needs a factor from 0.001 to 1000, not {factor}")));
            }
            add("boost", filter, factor.ln(), 0.0)?;
        }
        Ok(offsets)
    }
}

/// How many more items may have each value of one field.
struct Quota {
    field: String,
    most: usize,
    taken: HashMap<String, usize>,
}

/// The slate that `pick` gives, within the request's `limit_per`.
///
/// Items over a limit are dropped, the full groups are barred, and `pick` is asked for the rest. So no policy needs
/// to know of limits, and a slate that breaks none costs nothing more.
pub(crate) fn within_limits(
    catalogue: &Catalogue,
    request: &Request,
    mut offsets: Vec<f32>,
    pick: impl Fn(&Request, &[f32]) -> Vec<Pick>,
) -> Result<Vec<Pick>> {
    let quota = |(name, &most): (&String, &usize)| {
        let field = catalogue.field(name).map_err(|problem| Error::invalid("limit_per", problem))?;
        let quota = (most > 0).then(|| Quota { field, most, taken: HashMap::default() });
        quota.ok_or_else(|| Error::invalid("limit_per", format!("must allow at least 1 item per {name}")))
    };
    let mut quotas: Vec<Quota> = request.limit_per.iter().map(quota).collect::<Result<_>>()?;
    let mut picks = pick(request, &offsets);
    if quotas.is_empty() {
        return Ok(picks);
    }
    let has_room = |quotas: &[Quota], item: usize| {
        quotas.iter().all(|Quota { field, most, taken }| {
            field_values(&catalogue.items()[item], field).all(|value| taken.get(&*value.text()) < Some(most))
        })
    };
    let (mut slate, mut rest) = (Vec::new(), request.clone());
    loop {
        let wanted = slate.len() + picks.len();
        for pick in picks {
            let item = pick.item as usize;
            offsets[item] = BARRED;
            if has_room(&quotas, item) {
                for Quota { field, taken, .. } in &mut quotas {
                    let values = field_values(&catalogue.items()[item], field);
                    values.for_each(|value| *taken.entry(value.text().into_owned()).or_default() += 1);
                }
                slate.push(pick);
            }
        }
        if slate.len() == wanted {
            slate.sort_by(|a: &Pick, b: &Pick| b.score().total_cmp(&a.score()));
            return Ok(slate);
        }
        for (item, offset) in offsets.iter_mut().enumerate() {
            if *offset != BARRED && !has_room(&quotas, item) {
                *offset = BARRED;
            }
        }
        rest.n = wanted - slate.len();
        picks = pick(&rest, &offsets);
    }
}
