use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use super::*;

fn rng() -> Xoshiro256PlusPlus {
    Xoshiro256PlusPlus::seed_from_u64(7)
}

fn model(items: usize) -> ClickModel {
    let mut model = ClickModel::default();
    model.set_priors(0, &vec![ItemPrior::default(); items]);
    model
}

fn trial(item: u32, clicked: bool) -> Trial {
    Trial { item, position: 0, clicked, features: Features::default(), first_visit: false }
}

#[test]
fn probabilities_are_calibrated_across_items_positions_and_placements() {
    let (mut model, mut rng) = (model(20), rng());
    let truth = |trial: &Trial, placement: &str| {
        let place = if placement.is_empty() { 0.0 } else { -1.0 } - 0.4 * f32::from(trial.position);
        sigmoid(trial.item as f32 / 8.0 - 2.5 + place + 0.5 * trial.features.sequence)
    };
    let mut error = 0.0;
    for round in 0..100_000 {
        let placement = ["", "footer"][round % 2];
        let features = Features { sequence: rng.random_range(-2.0..2.0), friends: rng.random(), ..Features::default() };
        let shown = Trial { position: rng.random_range(0..4), features, ..trial(rng.random_range(0..20), false) };
        if round >= 90_000 {
            error += (model.predict(&shown, placement) - truth(&shown, placement)).abs() / 10_000.0;
        }
        model.learn(&Trial { clicked: rng.random::<f32>() < truth(&shown, placement), ..shown }, placement);
    }
    assert!(error < 0.012, "{error}");
    let weights = model.weights();
    assert!((weights.sequence - 0.5).abs() < 0.08 && weights.friends.abs() < 0.2, "{weights:?}");
}

#[test]
fn doubt_shrinks_with_evidence_and_grows_back_as_it_ages() {
    let (mut model, mut rng) = (model(2), rng());
    let user_sd = |model: &ClickModel| model.belief(0).upper_bound - model.belief(0).click_rate;
    let mut show = |model: &mut ClickModel, item, times| {
        (0..times).for_each(|_| model.learn(&trial(item, rng.random_bool(0.1)), ""))
    };
    show(&mut model, 1, 500);
    let untried = user_sd(&model);
    show(&mut model, 0, 1000);
    let tried = user_sd(&model);
    show(&mut model, 1, 30_000);
    assert!(tried < untried / 3.0 && user_sd(&model) > 2.0 * tried, "{untried} {tried} {}", user_sd(&model));
}

#[test]
fn the_calibration_learns_each_range_apart_and_keeps_the_order() {
    let (mut calibration, mut rng) = (calibration::Calibration::default(), rng());
    // Low predictions are too high, and high ones too low.
    let truth = |logit: f32| logit + 0.25 * (logit + 1.5);
    for _ in 0..40_000 {
        let logit = rng.random_range(-3.5..0.5);
        calibration.count(logit, -0.3, rng.random::<f32>() < sigmoid(truth(logit) - 0.3), 1.0);
    }
    assert!([-3.0, -1.5, 0.0].iter().all(|&logit| (calibration.apply(logit) - truth(logit)).abs() < 0.2));
    assert!((-150..100).map(|at| calibration.apply(at as f32 / 10.0)).is_sorted_by(|a, b| a < b));
}

#[test]
fn an_item_without_likes_has_a_head_start_that_its_skips_use_up() {
    let (mut model, mut rng) = (model(50), rng());
    (0..4000).for_each(|round| model.learn(&trial(2 + round % 48, rng.random_bool(0.2)), ""));
    let proven = (2..50).map(|item| model.belief(item).upper_bound).fold(0.0, f32::max);
    (0..15).for_each(|_| model.learn(&trial(1, false), ""));
    let [untried, skipped] = [0, 1].map(|item| model.belief(item).upper_bound);
    assert!(untried > proven && skipped < 0.2, "{untried} {proven} {skipped}");
}

#[test]
fn a_late_click_reverses_a_skip() {
    let mut on_time = model(2);
    (0..400).for_each(|round| on_time.learn(&trial(round % 2, round % 5 == 0), ""));
    let mut late = on_time.clone();
    on_time.learn(&trial(0, true), "");
    late.learn(&trial(0, false), "");
    let gap = |late: &ClickModel| (on_time.belief(0).click_rate - late.belief(0).click_rate).abs();
    let before = gap(&late);
    late.reverse_skip(&trial(0, false), "");
    assert!(gap(&late) < before / 10.0, "{before} {}", gap(&late));
}

fn candidates(rng: &mut Xoshiro256PlusPlus) -> Candidates {
    let n = rng.random_range(1..8);
    let doubtful = |item| Candidate {
        item,
        logit: rng.random_range(-5.0..0.0),
        user_sd: rng.random(),
        ucb_bonus: 3.0 * rng.random::<f32>(),
    };
    let mut items: Vec<Candidate> = (0..Candidates::size(n) as u32).map(doubtful).collect();
    items.sort_by(|a, b| b.logit.total_cmp(&a.logit));
    Candidates { items, position_bias: (0..n as i32).map(|position| 0.8_f32.powi(position)).collect() }
}

#[test]
fn exploring_and_its_random_part_cost_at_most_their_share() {
    let mut rng = rng();
    for round in 0..400 {
        let (candidates, explore) = (candidates(&mut rng), rng.random_range(0.0..0.5));
        let earned = |distribution: SlateDistribution| {
            let at = |(position, seen): (usize, &f32)| {
                let each = candidates.items.iter().enumerate();
                seen * each.map(|(at, one)| distribution.propensity(at, position) * sigmoid(one.logit)).sum::<f32>()
            };
            candidates.position_bias.iter().enumerate().map(at).sum::<f32>()
        };
        let share =
            earned(candidates.distribution(explore, round % 2 == 0)) / earned(candidates.distribution(0.0, true));
        assert!(share >= 0.9999 - explore, "{share} at {explore}");
    }
}

#[test]
fn slates_are_drawn_as_often_as_their_chances_say_and_scores_fall() {
    const DRAWS: usize = 60_000;
    let mut rng = rng();
    for explore in [0.05, 0.2, 0.2, 0.6, 1.0] {
        let candidates = candidates(&mut rng);
        let distribution = candidates.distribution(explore, true);
        let mut counts = vec![vec![0; candidates.items.len()]; candidates.position_bias.len()];
        for _ in 0..DRAWS {
            let (slate, _) = distribution.draw(&candidates.position_bias, &mut rng);
            assert!(slate.is_sorted_by(|a, b| a.score() >= b.score() - 1e-6));
            slate.iter().zip(&mut counts).for_each(|(scored, counts)| counts[scored.at as usize] += 1);
        }
        for (position, counts) in counts.iter().enumerate() {
            for (at, &count) in counts.iter().enumerate() {
                let expected = distribution.propensity(at, position) * DRAWS as f32;
                assert!(
                    expected > 0.0 && (count as f32 - expected).abs() < 4.5 * expected.sqrt(),
                    "{count} {expected}"
                );
            }
        }
    }
}

#[test]
fn tastes_are_found_from_clicks_and_skips_alone() {
    let mut rng = rng();
    let mut answers = |tribe: u32| {
        let mut items: Vec<u32> = (0..40).collect();
        items.shuffle(&mut rng);
        let answer = |&item: &u32| Observation {
            item,
            offset: -0.4,
            noise: 0.0,
            clicked: rng.random_bool(if item % 2 == tribe { 0.7 } else { 0.1 }),
        };
        items[..20].iter().map(answer).collect::<Vec<_>>()
    };
    let mut item_factors = ItemFactors::default();
    item_factors.fit(&(0..300).map(|user| answers(user % 2)).collect::<Vec<_>>(), 20, 0);

    // This user has only ever skipped, and only odd items.
    let skips = [1, 3, 5, 7].map(|item| Observation { item, offset: -0.4, noise: 0.0, clicked: false });
    let (factors, mut logit_offsets) = (item_factors.infer(&skips), [0.0; 45]);
    item_factors.add_logit_offsets(&factors, 1.0, &mut logit_offsets);
    assert!(
        (0..45).all(|item| (logit_offsets[item as usize] - item_factors.logit_offset(&factors, item)).abs() < 1e-5)
    );
    assert!((8..40).step_by(2).all(|even| logit_offsets[even] > logit_offsets[even + 1] + 0.5), "{logit_offsets:?}");
}

#[test]
fn trust_follows_agreement_on_rare_items() {
    let friends = [&[1, 2, 9][..], &[0, 8, 9], &[3, 4, 9]].map(|likes| Friend { likes, weight: 1.0 });
    let answers = [(0, true), (1, true), (3, false)];
    let earned = trust(&friends, &answers, |item| if item == 0 { 0.3 } else { 0.001 });
    assert!(earned[0] > earned[1] && earned[1] > earned[2], "{earned:?}");
}

#[test]
fn trust_is_the_posterior_of_sharing_a_taste() {
    let (mut rng, agreement) = (rng(), super::constants::AGREEMENT);
    let share = |item: u32| 0.1 / (1 + item) as f32;
    for _ in 0..100 {
        let likes: Vec<u32> = (0..60).filter(|_| rng.random_bool(0.3)).collect();
        let answers: Vec<(u32, bool)> =
            (0..50).step_by(rng.random_range(1..4)).map(|item| (item, rng.random())).collect();
        let evidence = answers.iter().map(|&(item, liked)| {
            let odds = (likes.len() as f32 * share(item)).clamp(1e-3, 2.0);
            match (liked, likes.contains(&item)) {
                (true, true) => 1.0 + agreement / odds,
                (false, false) => 1.0 + agreement * odds,
                _ => 1.0 - agreement,
            }
        });
        let plain = 2.0 * sigmoid(evidence.map(f32::ln).sum());
        assert!((trust(&[Friend { likes: &likes, weight: 2.0 }], &answers, share)[0] - plain).abs() < 1e-4);
    }
}

#[test]
fn friends_fade_as_a_history_grows_and_one_alone_is_not_quoted() {
    let friends = [Friend { likes: &[2], weight: 1.0 }; 3];
    let logit_offsets = |count: usize, own_likes| {
        SocialPrior::new(&ItemFactors::default(), &friends[..count], &[0.5; 3], own_likes)
            .logit_offsets(|| 50_f32.ln(), |_| Some(0.0))
            .1
    };
    assert!(logit_offsets(3, 0)[0].1 > 2.0 * logit_offsets(3, 300)[0].1);
    assert!(logit_offsets(1, 0).is_empty());
}

/// 400 users' ratings of 40 items. The even and the odd items each have their fans, and users differ in liking at all.
fn rated(keenness: f32) -> ItemFactors {
    let mut rng = rng();
    let mut ratings = |user: u32| {
        let own = keenness * rng.sample::<f32, _>(rand_distr::StandardNormal);
        let taste = |item: u32| if item % 2 == user % 2 { 1.0 } else { -1.0 };
        (0..40).map(|item| (item, rng.random::<f32>() < sigmoid(own + taste(item) - 0.5))).collect()
    };
    let mut item_factors = ItemFactors::default();
    item_factors.anchor_to_ratings(&Vec::from_iter((0..400).map(&mut ratings)), 1.0, 0);
    item_factors
}

#[test]
fn how_much_users_differ_in_clicking_at_all_is_learned() {
    let (alike, unlike) = (rated(0.0).keenness, rated(1.5).keenness);
    assert!(alike < 0.35 && (1.0..2.0).contains(&unlike), "{alike} {unlike}");
}

#[test]
fn the_diversity_term_shrinks_as_similar_items_are_picked() {
    let item_factors = rated(0.0);
    let (user, twins) = (item_factors.infer(&[]), [0, 0, 0, 0].map(|item| (item, 0.0)));
    let mut sds = item_factors.user_sds(&user, &twins, 4, 1.0);
    sds.sort_by(|a, b| b.total_cmp(a));
    for (picked, sd) in sds.iter().enumerate() {
        let plain = sds[0] / (1.0 + picked as f32 * sds[0] * sds[0]).sqrt();
        assert!(sds[0] > 0.5 && (sd - plain).abs() < 1e-4, "{sds:?}");
    }
}

#[test]
fn a_fit_to_answers_that_were_thought_impossible_stays_finite() {
    let answers = |user: u32| {
        let answer = |item| Observation { item, offset: -12.0, noise: 0.0, clicked: item % 2 == user % 2 };
        (0..6).cycle().take(600).map(answer).collect()
    };
    let mut item_factors = ItemFactors::default();
    item_factors.fit(&Vec::from_iter((0..200).map(answers)), 30, 0);
    assert!(item_factors.vectors.as_flattened().iter().all(|value| value.abs() < 30.0));
}
