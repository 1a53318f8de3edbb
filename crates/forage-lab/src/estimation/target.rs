//! What the policy in question would have done with each logged request.

use forage::{Policy, Store};
use forage_data::{ItemId, LoggedCandidate, Slate, Slot};
use forage_math::inline::sigmoid;
use forage_policy::click::{Candidate, Candidates};

use super::rates::Rates;
use super::replay::Replay;
use super::{Options, Result, is_usable};

/// One logged impression, as the policy sees it.
pub(super) struct View {
    /// That it would have put the same item there.
    pub chance: f64,
    /// That it would have put there an item that the log could not have.
    pub uncovered: f64,
    /// The predicted clicks on the logged item, and on what the policy would have shown.
    pub predicted: f64,
    pub expected: f64,
}

pub(super) struct Target<'a> {
    options: Options,
    rates: &'a Rates,
    catalogue: usize,
    /// For a policy that the log cannot answer for by itself.
    replay: Option<Replay>,
}

impl<'a> Target<'a> {
    pub fn new(store: &Store, options: &Options, rates: &'a Rates) -> Result<Self> {
        forage::Settings { explore: options.explore, ..Default::default() }.check()?;
        Ok(Self { options: *options, rates, catalogue: store.item_count()?, replay: None })
    }

    /// A view of each slot, or `None` for a slate that tells nothing.
    pub fn view(&mut self, store: &Store, index: usize, slate: &Slate) -> Result<Option<Vec<View>>> {
        if !is_usable(slate) {
            return Ok(None);
        }
        let (Options { policy, explore, within_shortlist, .. }, rates) = (self.options, self.rates);
        let candidate = |&LoggedCandidate { item, logit, user_sd, ucb_bonus }: &LoggedCandidate| Candidate {
            item: item.0,
            logit,
            user_sd,
            ucb_bonus,
        };
        let logged = Candidates {
            items: slate.candidates.iter().map(candidate).collect(),
            position_bias: slate.slots.iter().map(|slot| slot.position_bias).collect(),
        };
        let candidates = &logged.items;
        let place = |item: ItemId| candidates.iter().position(|candidate| candidate.item == item.0);
        let predict_at = |at: usize, slot: &Slot| f64::from(sigmoid(candidates[at].logit + slot.position_bias.ln()));
        let predict =
            |item, slot: &Slot| place(item).map_or_else(|| rates.of_item(index, item), |at| predict_at(at, slot));
        // A policy that gives each contender some chance at each position.
        let spread = |chance: &dyn Fn(usize, &Slot) -> f64, uncovered: f64| {
            let view = |slot: &Slot| View {
                chance: place(slot.item).map_or(0.0, |at| chance(at, slot)),
                uncovered,
                predicted: predict(slot.item, slot),
                expected: (0..candidates.len()).map(|at| chance(at, slot) * predict_at(at, slot)).sum(),
            };
            slate.slots.iter().map(view).collect()
        };

        Ok(Some(match policy {
            Policy::Default | Policy::Greedy if !candidates.is_empty() => {
                let distribution = logged.distribution(if policy == Policy::Greedy { 0.0 } else { explore }, true);
                spread(&|at, slot| distribution.propensity(at, slot.position.into()).into(), 0.0)
            }
            Policy::Random if !candidates.is_empty() => {
                let is_all = within_shortlist || candidates.len() < Candidates::size(slate.slots.len());
                let choices = if is_all { candidates.len() } else { self.catalogue } as f64;
                spread(&|_, _| 1.0 / choices, 1.0 - candidates.len() as f64 / choices)
            }
            Policy::Random => {
                let view = |slot: &Slot| View {
                    // Without a shortlist, one of Forage's own slates was served by `random` itself.
                    chance: slate.token.and(slot.propensity).map_or(1.0 / rates.items.len() as f64, f64::from),
                    uncovered: 0.0,
                    predicted: predict(slot.item, slot),
                    expected: rates.mean(index),
                };
                slate.slots.iter().map(view).collect()
            }
            _ if rates.slates - index > Replay::MOST_SLATES => return Ok(None),
            _ => {
                let replay = match &mut self.replay {
                    Some(replay) => replay,
                    none => none.insert(Replay::new(store, &self.options, slate.time)?),
                };
                let shortlisted: Vec<ItemId> = slate.candidates.iter().map(|candidate| candidate.item).collect();
                let offered = match slate.token {
                    None => Some(&rates.items[..]),
                    Some(_) => Some(&shortlisted[..]).filter(|items| within_shortlist && !items.is_empty()),
                };
                let chosen = replay.choose(index, slate, offered)?;
                let view = |slot: &Slot| {
                    let item = chosen.get(usize::from(slot.position)).copied();
                    View {
                        chance: f64::from(item == Some(slot.item)),
                        uncovered: f64::from(item.is_none_or(|item| !candidates.is_empty() && place(item).is_none())),
                        predicted: predict(slot.item, slot),
                        expected: item.map_or(0.0, |item| predict(item, slot)),
                    }
                };
                slate.slots.iter().map(view).collect()
            }
        }))
    }
}
