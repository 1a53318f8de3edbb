//! Which items' titles are alike, by the cosine of their words' TF-IDF vectors.
//!
//! What is bought together is near in the model, so it finds an item's set. Its title says what sort of thing it is.

use std::hash::BuildHasher;
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::quality::FixedState;
use forage_data::ItemId;
use parking_lot::Mutex;

use super::items::Revision;
use super::{Catalog, Items};

/// The first of these that the catalogue has, in any case, is the title.
const FIELDS: [&str; 2] = ["title", "name"];
const MOST_WORDS: usize = 12;
/// Items are looked up only by the words that no more of them have than this. Any word counts once they are found.
const RARE: usize = 256;
/// What is left of a word's weight each time that one of this many best items has it.
const REPEATED: f32 = 0.7;
const TURNS: usize = 8;
/// The index is made again when one item in this many has changed, or after a while if any has.
const STALE_SHARE: usize = 10;
const STALE_AFTER: Duration = Duration::from_secs(3600);

/// A word's hash, and an item whose title has it.
type Posting = (u32, ItemId);

/// The latest index, if any request has needed one.
#[derive(Default)]
pub(crate) struct Titles {
    latest: Mutex<Option<Arc<TitleIndex>>>,
    indexing: Mutex<()>,
}

impl Titles {
    pub fn is_due(&self, items: &Items) -> bool {
        self.latest.lock().as_ref().is_none_or(|index| {
            let changes = items.revision().changes_since(index.as_of);
            changes * STALE_SHARE > items.len() || changes > 0 && index.made.elapsed() > STALE_AFTER
        })
    }

    /// Indexes afresh if that is due. Once there is an index, nobody waits for another thread's indexing.
    pub fn index(&self, catalog: &Catalog) -> Option<Arc<TitleIndex>> {
        let is_first = self.latest.lock().is_none();
        let alone = if is_first { Some(self.indexing.lock()) } else { self.indexing.try_lock() };
        if alone.is_some() && self.is_due(&catalog.read()) {
            let index = TitleIndex::new(catalog);
            *self.latest.lock() = Some(index.into());
        }
        self.latest.lock().clone()
    }
}

pub(crate) struct TitleIndex {
    field: String,
    /// Sorted. Words that one item alone has are left out.
    postings: Vec<Posting>,
    /// The length of each item's vector.
    norms: Vec<f32>,
    as_of: Revision,
    made: Instant,
}

impl TitleIndex {
    /// The catalogue's lock is taken afresh for each item, so that no write waits for them all.
    fn new(catalog: &Catalog) -> Self {
        let (as_of, mut postings) = (catalog.read().revision(), Vec::new());
        let (field, count) = (FIELDS.iter().find_map(|name| catalog.read().field(name).ok()), catalog.len());
        let field = field.unwrap_or_default();
        for item in (0..count as u32).map(ItemId) {
            postings.extend(terms(&catalog.read(), item, &field).into_iter().map(|term| (term, item)));
        }
        postings.sort_unstable();
        let (mut shared, mut norms) = (Vec::new(), vec![0.0_f32; count]);
        for holders in postings.chunk_by(|a, b| a.0 == b.0).filter(|holders| holders.len() > 1) {
            let weight = squared_idf(holders, count);
            holders.iter().for_each(|(_, item)| norms[item.index()] += weight);
            shared.extend_from_slice(holders);
        }
        shared.shrink_to_fit();
        norms.iter_mut().for_each(|norm| *norm = norm.sqrt());
        Self { field, postings: shared, norms, as_of, made: Instant::now() }
    }

    /// The mean of these items' vectors, by their titles as they now are.
    pub fn query(&self, items: &Items, anchors: &[ItemId]) -> TitleQuery<'_> {
        let mut all = Vec::new();
        for &anchor in anchors {
            let weigh = |term: u32| {
                let rest = &self.postings[self.postings.partition_point(|posting| posting.0 < term)..];
                let holders = &rest[..rest.partition_point(|posting| posting.0 == term)];
                (!holders.is_empty()).then(|| (holders, squared_idf(holders, self.norms.len())))
            };
            let own = Vec::from_iter(terms(items, anchor, &self.field).into_iter().filter_map(weigh));
            let scale = own.iter().map(|(_, weight)| weight).sum::<f32>().sqrt() * anchors.len() as f32;
            all.extend(
                own.into_iter().filter(|&(_, weight)| weight > 0.0).map(|(them, weight)| (them, weight / scale)),
            );
        }
        TitleQuery { terms: all, norms: &self.norms }
    }
}

pub(crate) struct TitleQuery<'a> {
    /// The items that have each term, and what it adds to their product with the query.
    terms: Vec<(&'a [Posting], f32)>,
    norms: &'a [f32],
}

impl TitleQuery<'_> {
    /// Up to `n` of the items that `allows` accepts, which have the most in common with the query's rare words.
    pub fn matches(&self, n: usize, allows: impl Fn(ItemId) -> bool) -> Vec<ItemId> {
        let mut products = foldhash::HashMap::<ItemId, f32>::default();
        for (holders, weight) in self.terms.iter().filter(|(holders, _)| holders.len() <= RARE) {
            let allowed = holders.iter().map(|&(_, item)| item).filter(|&item| allows(item));
            allowed.for_each(|item| *products.entry(item).or_default() += weight / self.norms[item.index()]);
        }
        let mut found = Vec::from_iter(products);
        if found.len() > n {
            found.select_nth_unstable_by(n, |a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
        }
        found.into_iter().take(n).map(|(item, _)| item).collect()
    }

    /// Adds each item's cosine to its score.
    ///
    /// A title names a sort of thing and a design, and whichever has the rarer words would fill a row. So the best items
    /// are taken in turn, and a word counts for less each time that one of them has it.
    pub fn add_cosines(&self, scores: &mut [(ItemId, f32)]) {
        let mut weights = Vec::from_iter(self.terms.iter().map(|&(_, weight)| weight));
        let shared = |item: ItemId| {
            let has_it = |&term: &usize| self.terms[term].0.binary_search_by_key(&item, |&(_, item)| item).is_ok();
            Vec::from_iter((0..self.terms.len()).filter(has_it))
        };
        let mut waiting = Vec::from_iter(scores.iter_mut().map(|(item, score)| (score, *item, shared(*item))));
        waiting.retain(|(.., terms)| !terms.is_empty());
        let cosine = |item: ItemId, terms: &[usize], weights: &[f32]| {
            terms.iter().map(|&term| weights[term]).sum::<f32>() / self.norms[item.index()]
        };
        for _ in 0..TURNS {
            let totals = waiting.iter().map(|(score, item, terms)| **score + cosine(*item, terms, &weights));
            let Some((best, total)) = totals.enumerate().max_by(|a, b| a.1.total_cmp(&b.1)) else { break };
            let (score, _, terms) = waiting.swap_remove(best);
            *score = total;
            terms.into_iter().for_each(|term| weights[term] *= REPEATED);
        }
        waiting.into_iter().for_each(|(score, item, terms)| *score += cosine(item, &terms, &weights));
    }
}

fn squared_idf(holders: &[Posting], items: usize) -> f32 {
    (items as f32 / holders.len() as f32).ln().powi(2)
}

/// The hashes of a title's words, and of each two neighbours run together, so that "cake stand" matches "cakestand".
fn terms(items: &Items, item: ItemId, field: &str) -> Vec<u32> {
    let title = items.entry(item).get(field).and_then(|title| title.as_str()).unwrap_or_default().to_lowercase();
    let words = title.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty());
    let words = Vec::from_iter(words.take(MOST_WORDS));
    let hash = |words: &[&str]| FixedState::default().hash_one(words.concat()) as u32;
    let mut terms = Vec::from_iter(words.chunks(1).chain(words.windows(2)).map(hash));
    terms.sort_unstable();
    terms.dedup();
    terms
}

#[cfg(test)]
mod tests {
    use super::super::{EventTypes, NewEntry};
    use super::*;

    #[test]
    fn a_design_with_many_rare_words_leaves_room_for_the_same_sort_of_thing() {
        let designs = ["Mug", "Tin", "Wrap", "Card", "Sign"].map(|thing| format!("{thing} Keep Calm"));
        let others = (0..200).map(|at| format!("{} {at}", if at < 12 { "Doormat" } else { "Bag" }));
        let mut items = Items::default();
        for title in ["Doormat Keep Calm".to_owned()].into_iter().chain(designs).chain(others) {
            items.push(NewEntry::new(title.clone(), [("title".into(), title.into())].into_iter().collect(), true));
        }
        let catalog = Catalog::new(items, EventTypes::default());
        let index = catalog.titles().index(&catalog).unwrap();
        let query = index.query(&catalog.read(), &[ItemId(0)]);
        let mut scores = Vec::from_iter(query.matches(50, |item| item.0 > 0).into_iter().map(|item| (item, 0.0)));
        query.add_cosines(&mut scores);
        scores.sort_by(|a, b| b.1.total_cmp(&a.1));
        let is_doormat = Vec::from_iter(scores.iter().map(|&(item, _)| catalog.read().name(item).contains("Doormat")));
        assert_eq!((is_doormat.len(), is_doormat[0], is_doormat[..4].contains(&true)), (17, false, true), "{scores:?}");
    }
}
