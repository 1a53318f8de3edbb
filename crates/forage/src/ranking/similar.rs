//! Finding items like one another.

use forage_data::ItemId;
use forage_math::{axpy, dot, gemv};
use forage_policy::top;

use super::Ranker;
use super::rules::Asker;
use crate::api::{Request, Result};
use crate::sequence::Snapshot;
use crate::users::UserHistory;

impl Ranker {
    /// The items nearest to `item` in the model, each with its cosine, among those that `request` allows. Its user is
    /// not consulted. Until there is a model they are the most liked, each with its share of the likes.
    pub(crate) fn similar(&self, item: &str, request: &Request) -> Result<Vec<(String, f32)>> {
        let (item, nobody) = (self.catalog.require(item)?, UserHistory::default());
        let request = &Request { anchor: vec![self.catalog.read().name(item)], ..request.clone() };
        let rules = self.rules(request, Asker { history: &nobody, attributes: &Default::default() })?;
        let view = self.view();
        let mut scores = view.eligibility(&nobody, request, rules, &[])?.offsets();
        let closeness: Vec<(u32, f32)> = match &view.model.snapshot {
            Some(snapshot) => nearest(snapshot, &[item], request.count(), scores),
            None => {
                (0..).zip(&mut scores).for_each(|(item, score)| *score += view.beliefs.share_of_likes(ItemId(item)));
                top(&scores, request.count())
                    .into_iter()
                    .map(|item| (item, view.beliefs.share_of_likes(ItemId(item))))
                    .collect()
            }
        };
        Ok(closeness.into_iter().map(|(item, closeness)| (view.items.name(ItemId(item)), closeness)).collect())
    }
}

/// The `n` items with the highest sum of their offset and their mean cosine with `anchors`, each with that cosine.
pub(super) fn nearest(
    Snapshot { model, norms, index, .. }: &Snapshot,
    anchors: &[ItemId],
    n: usize,
    offsets: Vec<f32>,
) -> Vec<(u32, f32)> {
    let vector = |item: usize| &model.item_vectors()[item * model.width()..][..model.width()];
    let (cosine, mut query) =
        (|product: f32, norm: f32| product / norm.max(f32::MIN_POSITIVE), vec![0.0; model.width()]);
    for anchor in anchors.iter().map(|anchor| anchor.index()).filter(|&anchor| norms[anchor] > 0.0) {
        axpy(&mut query, 1.0 / (norms[anchor] * anchors.len() as f32), vector(anchor));
    }
    let found = match index {
        Some(index) => index.nearest(&query, n.saturating_mul(2).saturating_add(16), norms, &offsets),
        None => {
            let mut scores = vec![0.0; offsets.len()];
            gemv(&mut scores, model.item_vectors(), &query);
            for ((score, norm), offset) in scores.iter_mut().zip(norms).zip(&offsets) {
                *score = cosine(*score, *norm) + offset;
            }
            top(&scores, n)
        }
    };
    let exact = |other: u32| (other, cosine(dot(vector(other as usize), &query), norms[other as usize]));
    let mut near: Vec<(u32, f32)> = found.into_iter().map(exact).collect();
    near.sort_by(|a, b| (b.1 + offsets[b.0 as usize]).total_cmp(&(a.1 + offsets[a.0 as usize])));
    near.truncate(n);
    near
}
