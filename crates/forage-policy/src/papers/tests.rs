//! Each policy against a plain twin that solves its equations afresh in `f64`.

use forage_math::spd_solve;
use proptest::prelude::*;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::covariance::row;
use super::*;

fn uniform(rng: &mut Xoshiro256PlusPlus, count: usize) -> Vec<f32> {
    (0..count).map(|_| rng.random_range(-1.0..1.0)).collect()
}

fn wide(vector: &[f32]) -> Vec<f64> {
    vector.iter().map(|&entry| f64::from(entry)).collect()
}

fn inner(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// `lambda I + Σ x xᵀ`.
fn gram<'a>(width: usize, lambda: f64, vectors: impl IntoIterator<Item = &'a [f32]>) -> Vec<f64> {
    let mut matrix: Vec<f64> = (0..width * width).map(|at| if at % (width + 1) == 0 { lambda } else { 0.0 }).collect();
    for x in vectors.into_iter().map(wide) {
        matrix.iter_mut().enumerate().for_each(|(at, entry)| *entry += x[at / width] * x[at % width]);
    }
    matrix
}

fn deviation(gram: &[f64], x: &[f32]) -> f64 {
    inner(&spd_solve(gram, &wide(x)).unwrap(), &wide(x)).sqrt()
}

/// Every item's score once `picked` are in the slate.
fn plain_scores(request: &RenRequest, picked: &[u32]) -> Vec<f64> {
    let vector = |item: usize| row(request.vectors, request.width, item);
    let gram = gram(request.width, 1.0, request.history.iter().chain(picked).map(|&item| vector(item as usize)));
    let score = |item: usize| match picked.contains(&(item as u32)) {
        true => f64::NEG_INFINITY,
        false => {
            f64::from(request.relevance[item])
                + f64::from(request.weights.diversity) * deviation(&gram, vector(item))
                + f64::from(request.weights.uncertainty) / f64::from(request.shown[item]).sqrt()
        }
    };
    (0..request.relevance.len()).map(score).collect()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 128,
        rng_seed: proptest::test_runner::RngSeed::Fixed(0),
        ..ProptestConfig::default()
    })]

    #[test]
    fn every_pick_has_the_best_plain_score(
        seed: u64,
        items in 1..150_usize,
        width in 1..36_usize,
        n in 0..14_usize,
        diversity in prop::sample::select(vec![0.0, 1e-6, 0.005, 0.1, 30.0]),
        uncertainty in prop::sample::select(vec![0.0, 0.005, 1.0]),
        sharpness in prop::sample::select(vec![0.0, 1.0, 30.0]),
    ) {
        let rng = &mut Xoshiro256PlusPlus::seed_from_u64(seed);
        let vectors = uniform(rng, items * width);
        let mut relevance: Vec<f32> = uniform(rng, items).iter().map(|logit| logit * sharpness).collect();
        forage_math::softmax(&mut relevance);
        relevance.iter_mut().filter(|_| rng.random_bool(0.2)).for_each(|barred| *barred = f32::NEG_INFINITY);
        let shown: Vec<f32> = (0..items).map(|_| rng.random_range(1.0..50.0)).collect();
        let history: Vec<u32> = (0..rng.random_range(0..70)).map(|_| rng.random_range(0..items as u32)).collect();
        let request = RenRequest {
            vectors: &vectors,
            width,
            norms: &row_norms(&vectors, width),
            relevance: &relevance,
            shown: &shown,
            history: &history,
            weights: RenWeights { diversity, uncertainty },
            n,
        };

        let slate = ren_slate(&request);
        prop_assert_eq!(slate.len(), n.min(relevance.iter().filter(|relevance| relevance.is_finite()).count()));
        let mut picked = Vec::new();
        for pick in slate {
            let scores = plain_scores(&request, &picked);
            let best = scores.iter().copied().fold(f64::NEG_INFINITY, f64::max);
            prop_assert!(scores[pick.item as usize] >= best * (1.0 - 1e-5), "{pick:?} is under {best}");
            prop_assert!((f64::from(pick.score()) - best).abs() <= best * 1e-5 + 1e-30, "{pick:?} is not {best}");
            picked.push(pick.item);
        }
    }
}

#[test]
fn ties_go_to_the_lower_index_and_a_copy_waits_for_what_is_different() {
    let vectors = [1.0, 0.0, 1.0, 0.0, 0.0, 1.0, 0.0, 1.0];
    let slate = |weights| {
        let (relevance, shown, norms) = (&[0.25; 4], &[1.0; 4], &[1.0; 4]);
        let request =
            RenRequest { vectors: &vectors, width: 2, norms, relevance, shown, history: &[], weights, n: usize::MAX };
        ren_slate(&request).iter().map(|pick| pick.item).collect::<Vec<_>>()
    };
    assert_eq!(slate(RenWeights::ZERO), [0, 1, 2, 3]);
    assert_eq!(slate(RenWeights::default()), [0, 2, 1, 3]);
}

#[test]
fn linucb_is_ridge_regression() {
    let rng = &mut Xoshiro256PlusPlus::seed_from_u64(0);
    let (width, lambda, c) = (11, 2.0, 0.7);
    let (items, rewards) = (uniform(rng, 40 * width), uniform(rng, 40));
    let mut user = LinUcb::new(Prior::isotropic(width, lambda), 1.0);
    let mut b = vec![0.0; width];
    for (item, &reward) in items.chunks(width).zip(&rewards) {
        user.update(item, reward);
        b.iter_mut().zip(item).for_each(|(b, q)| *b += f64::from(q * reward));
    }
    let sigma = gram(width, lambda.into(), items.chunks(width));
    let taste = spd_solve(&sigma, &b).unwrap();
    for (item, score) in items.chunks(width).zip(user.scores(&items, c)) {
        let expected = inner(&taste, &wide(item)) + f64::from(c) * deviation(&sigma, item);
        assert!((f64::from(score) - expected).abs() < 1e-5, "{score} is not {expected}");
    }
    // The distance from zero is sqrt(p̂ᵀ Σ p̂), and Σ p̂ = b.
    assert!((user.distance(&vec![0.0; width]) - inner(&taste, &b).sqrt()).abs() < 1e-5);
}

#[test]
fn trust_weights_are_those_of_a_regression_on_taste_and_weights_together() {
    let rng = &mut Xoshiro256PlusPlus::seed_from_u64(1);
    let (width, count, noise) = (5, 3, 0.1);
    let (vectors, items, rewards) = (uniform(rng, count * width), uniform(rng, 20 * width), uniform(rng, 20));
    let friends = Friends { vectors: &vectors, weights: Some(&[1.0, 2.0, 4.0]) };
    let start = [0.125, 0.25, 0.5];
    // Features are scaled by their prior deviations, which turns the model into a plain ridge regression.
    let (own_scale, weight_scale) = (0.5_f32.sqrt(), 0.0075_f32.sqrt());
    let mut joint = LinUcb::new(Prior::isotropic(width + count, 1.0), noise);
    let observations: Vec<(&[f32], f32)> = items.chunks(width).zip(rewards).collect();
    for &(item, reward) in &observations {
        let opinions: Vec<f32> = vectors.chunks(width).map(|friend| forage_math::dot(friend, item)).collect();
        let features = item.iter().map(|q| q * own_scale).chain(opinions.iter().map(|o| o * weight_scale));
        joint.update(&features.collect::<Vec<_>>(), reward - forage_math::dot(&start, &opinions));
    }
    let weights = trust_weights(&Prior::isotropic(width, 1.0), &friends, noise, &observations);
    for ((weight, start), shift) in weights.iter().zip(start).zip(&joint.mean()[width..]) {
        assert!((weight - start - shift * weight_scale).abs() < 1e-4, "{weights:?}");
    }
}

#[test]
fn friends_pull_the_prior_from_the_populations_mean() {
    let population = Prior::population(&[0.0, 1.0, 2.0, 1.0], 2);
    let mean = |vectors| population.with_friends(&Friends { vectors, weights: None }, Trust::Learned).mean().to_vec();
    assert_eq!(mean(&[]), [1.0, 1.0]);
    assert_eq!(mean(&[3.0, 0.0]), [2.0, 0.5]);
    // The population varies along the first axis only, by 2.
    assert_eq!(LinUcb::new(population, 1.0).bonuses(&[1.0, 0.0, 0.0, 1.0], &[0, 1], 1.0), [2_f32.sqrt(), 0.0]);
}

#[test]
fn base_ren_takes_theta_from_the_encoder_or_from_its_rewards() {
    let mut base = BaseRen::new(Confidence::new(2, 100, 2, 0.05));
    let arms = Arms { contexts: &[1.0, 0.0, 0.0, 1.0], sigmas: &[0.1, 0.1], theta: None };
    base.update(&[1.0, 0.0], -1.0);
    base.update(&[0.0, 1.0], 1.0);
    let choice = base.choose(&arms).unwrap();
    let width = (1.0 + (0.5 * 8000_f32.ln()).sqrt()) * 0.5_f32.sqrt() + 0.4 * 2_f32.sqrt() + 0.2 * 4000_f32.ln().sqrt();
    assert_eq!((choice.arm, choice.estimate), (1, 0.5));
    assert!((choice.width - width).abs() < 1e-5);
    assert_eq!(base.choose(&Arms { theta: Some(&[1.0, 0.0]), ..arms }).unwrap().arm, 0);
}

#[test]
fn sup_ren_descends_its_levels_and_drops_a_bad_arm() {
    let mut sup = SupRen::new(Confidence::new(2, 5000, 2, 0.05));
    let arms = Arms { contexts: &[1.0, 0.0, 0.0, 1.0], sigmas: &[0.0, 0.0], theta: None };
    let mut play = || {
        let choice = sup.choose(&arms).unwrap();
        sup.update(choice.level, row(arms.contexts, 2, choice.arm), [-0.4, 0.4][choice.arm]);
        choice
    };
    let choices: Vec<Choice> = (0..5000).map(|_| play()).collect();
    assert_eq!(choices[0].level, Some(0));
    assert!(choices[1000..].iter().all(|choice| choice.arm == 1 && choice.level > Some(1)));
    assert_eq!(sup.choose(&Arms { contexts: &[], sigmas: &[], theta: None }), None);
}
