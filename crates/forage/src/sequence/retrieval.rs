//! Searching a large catalogue's index for one user.

use forage_data::ItemId;
use forage_math::dot_rows;
use forage_math::inline::prefetch;
use forage_policy::Index;
use forage_policy::click::{ClickRequest, Pool, Rules, Sources, UserLogits};
use parking_lot::RwLockWriteGuard;

use super::{ServingModel, Snapshot, UserEmbedding};

impl ServingModel {
    /// The items that may win a place in a slate, with their [`Snapshot::log_ratios`]. `seen` is ascending.
    pub fn retrieve(
        &self,
        (snapshot, sources): (&Snapshot, &Sources),
        (user, seen): (&UserEmbedding, &[ItemId]),
        request: &ClickRequest,
        rules: Rules,
    ) -> (Pool, Vec<f32>) {
        // The sources change only while no request holds them, so catching up never waits for another search.
        let terms = Some(self.terms.read()).filter(|terms| terms.is_current(sources)).unwrap_or_else(|| {
            let mut terms = self.terms.write();
            terms.catch_up(sources);
            RwLockWriteGuard::downgrade(terms)
        });
        let masked = if snapshot.model.masks_seen() { ItemId::rows(seen) } else { &[] };
        let shown_again = masked.iter().copied().filter(|&item| (rules.offset)(item).is_finite());
        let irregular = &Vec::from_iter(user.repeat_biases.iter().map(|&(item, _)| item).chain(shown_again));
        let exact = &|items: &[u32]| snapshot.capped_logits(sources.index, user, masked, items);
        terms.retrieve(sources, request, &UserLogits { vector: &user.vector, irregular, masked, exact }, rules)
    }
}

impl Snapshot {
    /// [`UserEmbedding::capped_logits`] for some items, which include all that have a repeat bias. Both lists are
    /// ascending.
    fn capped_logits(&self, index: &Index, user: &UserEmbedding, capped: &[u32], items: &[u32]) -> Vec<f32> {
        let (vectors, biases, width) = (self.model.item_vectors(), self.model.item_biases(), self.model.width());
        let mut logits = vec![0.0; items.len()];
        for (logits, items) in logits.chunks_mut(256).zip(items.chunks(256)) {
            for item in items.iter().map(|&item| item as usize) {
                prefetch(&vectors[item * width], width);
                prefetch(&biases[item], 1);
                prefetch(&self.marginal.log_probabilities[item], 1);
            }
            dot_rows(logits, vectors, items, &user.vector);
        }
        let (mut repeats, typical) = (user.repeat_biases.iter().peekable(), index.mean_logit(&user.vector));
        for (logit, &item) in logits.iter_mut().zip(items) {
            *logit += biases[item as usize] + repeats.next_if(|repeat| repeat.0 == item).map_or(0.0, |repeat| repeat.1);
            if capped.binary_search(&item).is_ok() {
                *logit = logit.min(typical);
            }
        }
        logits
    }
}
