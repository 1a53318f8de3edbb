//! `together`: the rest of an order that has the anchors so far.

use forage_data::{ItemId, Step};
use forage_math::dot;
use forage_model::Moment;

use super::{Ranker, View};
use crate::sequence::Snapshot;
use crate::users::{User, UserHistory};

/// The moment of a basket. Steps that share a session, and have no time, are read as one order.
const BASKET: Moment = Moment { time: 0, session: u32::MAX };

impl Ranker {
    /// The user once they have put the anchors in their basket, and that moment. Their embedding has what was counted
    /// of the anchors blended in, so every policy ranks them as it would anybody.
    pub(super) fn with_basket(&self, view: &View, user: &User, anchors: &[ItemId]) -> (User, Moment) {
        let basket = Vec::from_iter(anchors.iter().map(|&item| Step { session: BASKET.session, ..Step::click(item) }));
        let mut history = UserHistory::clone(&user.history).having_seen(anchors.to_vec());
        history.recent.extend(&basket);
        let shopper = User::new(user.id, history);

        if let Some(Snapshot { model, .. }) = &view.model.snapshot {
            let (epoch, prompt) = (view.model.weights_epoch, model.prompt(&shopper.history.recent, BASKET));
            let mut embedding = self.model.embed(model, epoch, user.id, prompt);
            let is_stranger = user.history.recent.is_empty();
            let alone = (!is_stranger).then(|| model.state(&basket, model.query(&basket, BASKET)));
            let offsets = view.model.complements.logit_offsets(anchors, |item| {
                let vector = model.item_vectors().chunks_exact(model.width()).nth(item as usize)?;
                Some(dot(vector, alone.as_ref().unwrap_or(&embedding.vector)) + model.item_biases()[item as usize])
            });
            embedding.add_biases(offsets);
            shopper.embedding.set(epoch, embedding);
        }
        (shopper, BASKET)
    }
}
