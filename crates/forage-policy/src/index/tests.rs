//! Searches of an index against scoring every item.

use forage_math::{dot, gemv, log_sum_exp};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

use super::Index;
use crate::click::*;
use crate::top;

const ITEMS: usize = 20_000;
const WIDTH: usize = 24;
const TOPICS: usize = 60;

struct Shop {
    random: Xoshiro256PlusPlus,
    vectors: Vec<f32>,
    biases: Vec<f32>,
    log_probabilities: Vec<f32>,
    index: Index,
    clicks: ClickModel,
    item_factors: ItemFactors,
    terms: ItemTerms,
}

fn normal(random: &mut Xoshiro256PlusPlus, count: usize, deviation: f32) -> Vec<f32> {
    (0..count).map(|_| deviation * random.sample::<f32, _>(StandardNormal)).collect()
}

impl Shop {
    /// `clustering` is the share of the vectors' variance that their topics explain.
    fn new(clustering: f32) -> Self {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(3);
        let topics = normal(&mut random, TOPICS * WIDTH, 0.25 * clustering.sqrt());
        let noise = normal(&mut random, ITEMS * WIDTH, 0.25 * (1.0 - clustering).sqrt());
        let vectors = Vec::from_iter(noise.iter().zip(topics.iter().cycle()).map(|(noise, topic)| noise + topic));
        let biases = normal(&mut random, ITEMS, 1.0);
        let prior = |&popularity: &f32| ItemPrior {
            popularity,
            likes: (popularity + 1.0).exp().floor(),
            ..ItemPrior::default()
        };
        let mut clicks = ClickModel::default();
        clicks.set_priors(0, &Vec::from_iter(biases.iter().map(prior)));
        let (index, log_probabilities) =
            (Index::new(&vectors, &biases), biases.iter().map(|bias| bias - 10.5).collect());
        Self {
            random,
            vectors,
            biases,
            log_probabilities,
            index,
            clicks,
            item_factors: ItemFactors::default(),
            terms: ItemTerms::default(),
        }
    }

    /// The slate through the index and the exact one, for a user who wants what is like `liked`.
    fn slates(&mut self, liked: usize, user: &UserPosterior, explore: f32, offsets: &[f32]) -> [Vec<Pick>; 2] {
        let Self { vectors, biases, log_probabilities, index, clicks, item_factors, terms, .. } = self;
        let vector = &Vec::from_iter(vectors[liked * WIDTH..][..WIDTH].iter().map(|value| 4.0 * value));
        let mut logits = vec![0.0; biases.len()];
        gemv(&mut logits, vectors, vector);
        forage_math::axpy(&mut logits, 1.0, biases);
        let request = &ClickRequest {
            item_factors,
            user,
            segments: &[],
            first_visit: false,
            placement: "",
            n: 10,
            explore,
            randomises: false,
            seed: 0,
        };
        let sources = &Sources { index, biases, log_probabilities, clicks, item_factors, factors_epoch: 0 };
        terms.catch_up(sources);
        assert!(terms.is_current(sources));
        let allowed = Vec::from_iter((0..offsets.len() as u32).filter(|&item| offsets[item as usize].is_finite()));
        let rules = Rules {
            offset: &|item| offsets[item as usize],
            ceiling: forage_math::max(offsets),
            named: &[],
            listed: &|most| (allowed.len() <= most).then(|| allowed.clone()),
        };
        let exact = &|items: &[u32]| items.iter().map(|&item| logits[item as usize]).collect();
        let (pool, sequence) =
            terms.retrieve(sources, request, &UserLogits { vector, irregular: &[], masked: &[], exact }, rules);
        let pooled = Vec::from_iter(pool.items.iter().map(|&item| offsets[item as usize]));
        let normaliser = log_sum_exp(&logits);
        let all = Vec::from_iter(logits.iter().zip(&*log_probabilities).map(|(logit, mean)| logit - normaliser - mean));
        [clicks.slate(request, Some(&pool), &sequence, &pooled).picks, clicks.slate(request, None, &all, offsets).picks]
    }

    fn assert_agreement(&mut self, user: &UserPosterior, explore: f32, offset: impl Fn(usize) -> f32) {
        let (offsets, mut shared, mut error) = (Vec::from_iter((0..self.biases.len()).map(offset)), 0, 0.0);
        for liked in 0..40 {
            let [found, exact] = self.slates(liked, user, explore, &offsets);
            for (one, other) in exact.iter().filter_map(|one| Some((one, found.iter().find(|it| it.item == one.item)?)))
            {
                shared += 1;
                error += ((one.relevance + one.friends) / (other.relevance + other.friends)).ln().abs() / 400.0;
            }
        }
        assert!(shared >= 394 && error < 0.05, "{shared} of 400 items, with chances off by {error}");
    }

    fn stranger(&self) -> UserPosterior {
        UserPosterior::new(&self.item_factors, &[], SocialPrior::default(), Vec::new())
    }
}

#[test]
fn a_search_gives_the_exact_slate_with_strong_clusters_and_with_none() {
    for clustering in [0.9, 0.0] {
        let mut shop = Shop::new(clustering);
        let user = &shop.stranger();
        for explore in [0.0, 0.05, DEFAULT_EXPLORE, 1.0] {
            shop.assert_agreement(user, explore, |_| 0.0);
        }
        let only = |is_allowed: bool| f32::from(is_allowed).ln();
        shop.assert_agreement(user, DEFAULT_EXPLORE, |item| only(item % 7 == 0));
        shop.assert_agreement(user, DEFAULT_EXPLORE, |item| only(item % TOPICS == 59));
        shop.assert_agreement(user, DEFAULT_EXPLORE, |item| only(item % 1009 == 0));
        shop.assert_agreement(user, DEFAULT_EXPLORE, |item| if item % 50 == 0 { 4.0 } else { 0.0 });
    }
}

#[test]
fn a_search_weighs_a_users_factors_and_friends() {
    let mut shop = Shop::new(0.9);
    let likes = |user: usize| {
        Vec::from_iter(
            (0..30)
                .map(|at| (user % 12 * 100 + (at * 7 + user) % 100) as u32)
                .collect::<std::collections::BTreeSet<_>>(),
        )
    };
    shop.item_factors = ItemFactors::new(&crate::Factors::new(&Vec::from_iter((0..600).map(likes)), ITEMS, 0));
    let answers = Vec::from_iter((300..330).map(|item| Observation { item, offset: -2.0, noise: 0.0, clicked: true }));
    let user = UserPosterior::new(&shop.item_factors, &answers, SocialPrior::default(), Vec::new());
    shop.assert_agreement(&user, DEFAULT_EXPLORE, |_| 0.0);

    let liked = [likes(1), likes(2)];
    let friends = [0, 1].map(|at| Friend { likes: &liked[at], weight: 1.0 });
    let social = SocialPrior::new(&shop.item_factors, &friends, &[0.5; 2], 20);
    shop.assert_agreement(&UserPosterior::new(&shop.item_factors, &[], social, Vec::new()), DEFAULT_EXPLORE, |_| 0.0);
}

#[test]
fn a_search_follows_new_and_moved_items_and_changed_click_rates() {
    let mut shop = Shop::new(0.9);
    let user = &shop.stranger();
    shop.assert_agreement(user, DEFAULT_EXPLORE, |_| 0.0);

    // Some items move to another topic, and new ones come that nothing is known about.
    let (moved, added) = ((100..2000).step_by(3), 3000);
    moved.clone().for_each(|item| shop.vectors.copy_within((item + 1) * WIDTH..(item + 2) * WIDTH, item * WIDTH));
    let noise = normal(&mut shop.random, added * WIDTH, 0.05);
    shop.vectors.extend(Vec::from_iter(shop.vectors.iter().zip(noise).map(|(like, noise)| like + noise)));
    shop.biases.resize(ITEMS + added, 0.0);
    shop.log_probabilities.resize(ITEMS + added, -10.5);
    shop.clicks.set_priors(ITEMS, &vec![ItemPrior::default(); added]);
    shop.index.update(moved.chain(ITEMS..ITEMS + added).map(|item| item as u32), &shop.vectors, &shop.biases);
    shop.assert_agreement(user, DEFAULT_EXPLORE, |_| 0.0);
    let offsets = &vec![0.0; ITEMS + added];
    assert!(shop.slates(0, user, 1.0, offsets)[0].iter().any(|pick| pick.item as usize >= ITEMS));

    // An item that this user has no taste for becomes everybody's favourite.
    let unwanted =
        (0..TOPICS).find(|&item| dot(&shop.vectors[..WIDTH], &shop.vectors[item * WIDTH..][..WIDTH]) < 0.0).unwrap();
    shop.clicks.set_priors(unwanted, &[ItemPrior { popularity: 16.0, likes: 100.0, ..ItemPrior::default() }]);
    assert_eq!(shop.slates(0, user, 0.0, offsets)[0][0].item as usize, unwanted);
}

#[test]
fn the_nearest_items_are_those_of_a_scan() {
    for clustering in [0.9, 0.0] {
        let Shop { vectors, index, .. } = Shop::new(clustering);
        let norms = crate::papers::row_norms(&vectors, WIDTH);
        let offsets = Vec::from_iter((0..ITEMS).map(|item| f32::from(item % 3 > 0).ln()));
        let mut shared = 0;
        for (anchor, norm) in vectors.chunks_exact(WIDTH).zip(&norms).take(40) {
            let query = Vec::from_iter(anchor.iter().map(|value| value / norm));
            let rows = vectors.chunks_exact(WIDTH).zip(&norms).zip(&offsets);
            let cosines = Vec::from_iter(rows.map(|((vector, norm), offset)| dot(vector, &query) / norm + offset));
            let found = index.nearest(&query, 36, &norms, &offsets);
            shared += top(&cosines, 10).iter().filter(|item| found.contains(item)).count();
        }
        assert!(shared >= 396, "{shared} of 400");
    }
}

#[test]
fn items_that_are_all_alike_can_be_indexed() {
    let (vectors, biases) = (vec![0.0; 1000 * WIDTH], vec![0.0; 1000]);
    assert_eq!(Index::new(&vectors, &biases).nearest(&[0.0; WIDTH], 5, &biases, &biases).len(), 5);
}
