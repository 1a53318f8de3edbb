//! Taking forgotten answers back out of the click model.
//!
//! Each answer changed the model by an amount that depended on all before it, so it cannot be subtracted. A second
//! model is learned from the impression log as it now is, and then takes the place of the first.

use forage_data::{ItemId, Slate};
use forage_store::SlateId;

use super::{Beliefs, ClickLearner, Editing};
use crate::storage::Retraction;

/// A click model that is being learned anew, while the one in service goes on.
pub(crate) struct Relearner {
    pub learner: ClickLearner,
    /// How many retractions there had been when it began.
    retractions: u64,
}

impl ClickLearner {
    /// Takes forgotten impressions and clicks out of the counts, and notes that the click model still holds them.
    pub fn retract(&self, Retraction { impressions, clicks }: &Retraction) {
        let Beliefs { stats, cursor, retractions, .. } = &mut *self.beliefs.write();
        let lists = [(impressions, 1), (clicks, 0)];
        for (impression, shown) in lists.iter().flat_map(|(list, shown)| list.iter().map(move |one| (one, *shown))) {
            if Some(impression.slate) <= cursor.counted {
                let stats = &mut stats[impression.item.index()];
                stats.impressions = stats.impressions.saturating_sub(shown);
                stats.clicks = stats.clicks.saturating_sub(impression.was_clicked.into());
            }
        }
        *retractions += u64::from(!(impressions.is_empty() && clicks.is_empty()));
    }

    /// A learner that has seen no slate, if this one holds answers that were retracted.
    pub fn start_relearning(&self) -> Option<Relearner> {
        let (stats, clicks, described, retractions) = {
            let beliefs = self.read();
            (beliefs.retractions > 0)
                .then(|| (beliefs.stats.clone(), beliefs.clicks.untaught(), beliefs.described, beliefs.retractions))?
        };
        let items = stats.len();
        Some(Relearner {
            learner: Self::covering(
                Beliefs { stats, clicks, described, ..Beliefs::default() },
                self.model.clone(),
                items,
            ),
            retractions,
        })
    }

    /// Takes over the click model of one that has reached this learner's cursor. The `open` slates are those that have
    /// been counted but not yet learned from.
    pub fn finish_relearning(&self, Relearner { learner, retractions }: Relearner, open: &[(SlateId, Slate)]) {
        let relearned = learner.beliefs.into_inner();
        self.edit(|editing: &mut Editing| {
            (editing.beliefs.clicks, editing.beliefs.admission) = (relearned.clicks, relearned.admission);
            editing.beliefs.described = relearned.described;
            editing.beliefs.retractions -= retractions;
            editing.beliefs.factors_epoch += 1;
            let new_items = editing.beliefs.clicks.items()..editing.beliefs.stats.len();
            editing.priors().set(new_items);
            for ItemId(item) in open.iter().flat_map(|(_, slate)| &slate.slots).map(|slot| slot.item) {
                editing.beliefs.clicks.wait(item, 1);
            }
            editing.priors().start_pass();
        });
    }
}
