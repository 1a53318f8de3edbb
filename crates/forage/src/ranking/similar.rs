//! Finding items like one another.

use forage_data::ItemId;
use forage_math::{axpy, dot, gemv};
use forage_policy::top;

use super::Ranker;
use super::rules::Asker;
use crate::api::{Request, Result};
use crate::catalog::{Items, TitleIndex};
use crate::sequence::Snapshot;
use crate::users::UserHistory;

/// How many anchors' titles are read.
const TITLES: usize = 8;

impl Ranker {
    /// The items nearest to `item` in the model, each with its cosine, among those that `request` allows. Its user is
    /// not consulted. Until there is a model they are the most liked, each with its share of the likes.
    pub(crate) fn similar(&self, item: &str, request: &Request) -> Result<Vec<(String, f32)>> {
        let (item, nobody) = (self.catalog.require(item)?, UserHistory::default());
        let request = &Request { anchor: vec![self.catalog.read().name(item)], kind: None, ..request.clone() };
        let rules = self.rules(request, Asker { history: &nobody, attributes: &Default::default() })?;
        let view = self.view();
        let mut scores = view.eligibility(&nobody, request, rules, &[])?.offsets();
        let closeness: Vec<(u32, f32)> = match &view.model.snapshot {
            Some(snapshot) => nearest(snapshot, &direction(snapshot, &[item]), request.count(), &scores),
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

/// A shortlist of what might be taken instead of `anchors`, each with its cosine in the model plus that of its title.
pub(super) fn substitutes(
    snapshot: &Snapshot,
    (items, titles): (&Items, &TitleIndex),
    anchors: &[ItemId],
    n: usize,
    offsets: &[f32],
) -> Vec<(ItemId, f32)> {
    let (query, words) = (direction(snapshot, anchors), titles.query(items, &anchors[..anchors.len().min(TITLES)]));
    let mut found = words.matches(n, |item| offsets[item.index()].is_finite());
    found.extend(nearest(snapshot, &query, n, offsets).into_iter().map(|(item, _)| ItemId(item)));
    found.sort_unstable();
    found.dedup();
    let mut scores = Vec::from_iter(found.into_iter().map(|item| (item, cosine(snapshot, &query, item.index()))));
    words.add_cosines(&mut scores);
    scores
}

/// The mean of the anchors' unit vectors.
fn direction(Snapshot { model, norms, .. }: &Snapshot, anchors: &[ItemId]) -> Vec<f32> {
    let mut query = vec![0.0; model.width()];
    for anchor in anchors.iter().map(|anchor| anchor.index()).filter(|&anchor| norms[anchor] > 0.0) {
        let vector = &model.item_vectors()[anchor * model.width()..][..model.width()];
        axpy(&mut query, 1.0 / (norms[anchor] * anchors.len() as f32), vector);
    }
    query
}

fn cosine(Snapshot { model, norms, .. }: &Snapshot, query: &[f32], item: usize) -> f32 {
    dot(&model.item_vectors()[item * model.width()..][..model.width()], query) / norms[item].max(f32::MIN_POSITIVE)
}

/// The `n` items with the highest sum of their offset and their cosine with `query`, each with that cosine.
fn nearest(snapshot: &Snapshot, query: &[f32], n: usize, offsets: &[f32]) -> Vec<(u32, f32)> {
    let Snapshot { model, norms, index, .. } = snapshot;
    let found = match index {
        Some(index) => index.nearest(query, n.saturating_mul(2).saturating_add(16), norms, offsets),
        None => {
            let mut scores = vec![0.0; offsets.len()];
            gemv(&mut scores, model.item_vectors(), query);
            for ((score, norm), offset) in scores.iter_mut().zip(norms).zip(offsets) {
                *score = *score / norm.max(f32::MIN_POSITIVE) + offset;
            }
            top(&scores, n)
        }
    };
    let mut near = Vec::from_iter(found.into_iter().map(|other| (other, cosine(snapshot, query, other as usize))));
    near.sort_by(|a, b| (b.1 + offsets[b.0 as usize]).total_cmp(&(a.1 + offsets[a.0 as usize])));
    near.truncate(n);
    near
}
