//! A slate as the log has it.

use forage_data::{Millis, Outcome, Slot};
use forage_store::Store;

use crate::api::{RecommendationId, Result, UserKey};
use crate::catalog::Catalog;

/// A slate that was served, and what has come of it.
#[derive(Clone, Debug, PartialEq)]
pub struct LoggedSlate {
    /// Its id.
    pub id: RecommendationId,
    /// Whose it is now.
    pub user: Option<UserKey>,
    /// When it was served.
    pub time: Millis,
    /// Where it was shown.
    pub placement: String,
    /// The arm that served it, or empty.
    pub arm: String,
    /// Whether the application chose its items, and not Forage.
    pub is_external: bool,
    /// The share of its expected clicks that was given up to learn.
    pub cost: f32,
    /// In the order shown.
    pub items: Vec<LoggedItem>,
}

/// One item of a [`LoggedSlate`].
#[derive(Clone, Debug, PartialEq)]
pub struct LoggedItem {
    /// Its id.
    pub item: String,
    /// The chance of a click at the top of the slate, as it was believed then, if the policy logs that.
    pub chance: Option<f32>,
    /// The chance that it had of being put in this position.
    pub propensity: Option<f32>,
    /// Whether it was shown only to be tried.
    pub was_tried: bool,
    /// What came of it.
    pub outcome: Outcome,
}

impl LoggedSlate {
    /// `catalog` has all the items of the store's slates.
    pub(crate) fn read(store: &Store, catalog: &Catalog, slate: forage_data::Slate) -> Result<Option<Self>> {
        let Some(id) = slate.token.map(RecommendationId) else { return Ok(None) };
        let user = slate.user.map(|user| store.identity(user)).transpose()?.flatten().map(UserKey::from);
        let names = catalog.read();
        let logged = |&Slot { item, propensity, explored, outcome, .. }: &Slot| {
            let candidate = slate.candidates.iter().find(|candidate| candidate.item == item);
            let chance = candidate.map(|candidate| forage_math::inline::sigmoid(candidate.logit));
            LoggedItem { item: names.name(item), chance, propensity, was_tried: explored, outcome }
        };
        let (items, is_external) = (slate.slots.iter().map(logged).collect(), slate.is_external());
        let forage_data::Slate { time, placement, arm, cost, .. } = slate;
        Ok(Some(Self { id, user, time, placement, arm, is_external, cost, items }))
    }
}
