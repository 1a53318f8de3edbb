//! Filling a slate around its pins and quotas, and within its limits. It is picked in rounds, so no policy needs to
//! know of any of them, and a slate that has none takes one round.

use forage_data::ItemId;
use forage_policy::click::{Choice, Pick};

use super::eligibility::Eligibility;
use super::rules::Rule;
use crate::api::{Effect, Error, Pin, Request, Result};

/// Picks this many of the eligible items. The flag is false for pins, which need not be of the row's kind.
pub(super) type Picker<'a> = &'a dyn Fn(&Eligibility, usize, bool) -> Choice;

impl Eligibility<'_> {
    pub fn arrange(mut self, request: &Request, pick: Picker) -> Result<Choice> {
        let n = request.count();
        if !request.has_rounds() {
            return Ok(pick(&self, n, true));
        }
        let pinned = self.pinned(request, pick)?;
        pinned.iter().for_each(|(_, pick)| self.take(ItemId(pick.item)));
        let (room, mut choice) = (n - pinned.len(), Choice::default());
        for Rule { selection, effect } in self.rules.conditions.clone() {
            let Effect::Quota(least) = effect else { continue };
            let chosen = choice.picks.iter().chain(pinned.iter().map(|(_, pick)| pick));
            let met = chosen.filter(|pick| selection.items.contains(ItemId(pick.item))).count();
            self.rules.conditions.push(Rule { selection, effect: Effect::Filter });
            self.fill_to((choice.picks.len() + least.saturating_sub(met)).min(room), &mut choice, pick);
            self.rules.conditions.pop();
        }
        self.fill_to(room, &mut choice, pick);
        choice.picks.sort_by(|a, b| b.score().total_cmp(&a.score()));
        for (position, pick) in pinned {
            choice.picks.insert((position - 1).min(choice.picks.len()), pick);
        }
        Ok(choice)
    }

    /// The pins that may be shown, by position, each scored as any item is. So it is learned from where it was shown.
    fn pinned(&self, request: &Request, pick: Picker) -> Result<Vec<(usize, Pick)>> {
        let mut pins = Vec::from_iter(&request.pin);
        pins.sort_by_key(|pin| pin.position);
        for (at, Pin { item, position }) in pins.iter().enumerate() {
            if *position == 0 || pins[..at].iter().any(|other| other.position == *position || other.item == *item) {
                return Err(Error::invalid("pin", "needs different items at different positions, counted from 1"));
            }
        }
        let find = |pin: &&Pin| Some((pin.position, self.catalogue.find(&pin.item)?));
        let pins = Vec::from_iter(pins.iter().filter(|pin| pin.position <= request.count()).filter_map(find));
        if pins.is_empty() {
            return Ok(Vec::new());
        }
        let scored = pick(&self.of_pins(pins.iter().map(|&(_, item)| item)), pins.len(), false).picks;
        let score =
            |&(position, item): &(usize, ItemId)| Some((position, *scored.iter().find(|pick| pick.item == item.0)?));
        Ok(pins.iter().filter_map(score).collect())
    }

    /// Items over a limit are dropped, the full groups are barred, and the policy is asked for the rest.
    fn fill_to(&mut self, wanted: usize, choice: &mut Choice, pick: Picker) {
        while choice.picks.len() < wanted {
            self.close_full_groups();
            let asked = wanted - choice.picks.len();
            let Choice { picks, cost, .. } = pick(self, asked, true);
            let is_exhausted = picks.len() < asked;
            choice.cost = choice.cost.max(cost);
            for pick in picks {
                if self.has_room(ItemId(pick.item)) {
                    self.take(ItemId(pick.item));
                    choice.picks.push(pick);
                } else {
                    self.bar(ItemId(pick.item));
                }
            }
            if is_exhausted {
                return;
            }
        }
    }
}
