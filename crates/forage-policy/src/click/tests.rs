use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use super::budget::spend;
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
    Trial { item, position: 0, clicked, signals: Signals::default() }
}

#[test]
fn probabilities_are_calibrated_across_items_positions_and_placements() {
    let (mut model, mut rng) = (model(20), rng());
    let truth = |trial: &Trial, placement: &str| {
        let place = if placement.is_empty() { 0.0 } else { -1.0 } - 0.4 * f32::from(trial.position);
        sigmoid(trial.item as f32 / 8.0 - 2.5 + place + 0.5 * trial.signals.sequence)
    };
    let mut error = 0.0;
    for round in 0..100_000 {
        let placement = ["", "footer"][round % 2];
        let signals = Signals { sequence: rng.random_range(-2.0..2.0), friends: rng.random(), ..Signals::default() };
        let shown = Trial { position: rng.random_range(0..4), signals, ..trial(rng.random_range(0..20), false) };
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
    let doubt = |model: &ClickModel| model.belief(0).hoped_rate - model.belief(0).click_rate;
    let mut show = |model: &mut ClickModel, item, times| {
        (0..times).for_each(|_| model.learn(&trial(item, rng.random_bool(0.1)), ""))
    };
    show(&mut model, 1, 500);
    let untried = doubt(&model);
    show(&mut model, 0, 1000);
    let tried = doubt(&model);
    show(&mut model, 1, 30_000);
    assert!(tried < untried / 3.0 && doubt(&model) > 2.0 * tried, "{untried} {tried} {}", doubt(&model));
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

#[test]
fn exploring_costs_at_most_its_share_and_scores_fall() {
    let mut rng = rng();
    for _ in 0..200 {
        let doubtful = |item| Pick {
            item,
            relevance: rng.random::<f32>().powi(3),
            uncertainty: 3.0 * rng.random::<f32>(),
            ..Pick::default()
        };
        let mut contenders: Vec<Pick> = (0..30).map(doubtful).collect();
        contenders.sort_by(|a, b| b.relevance.total_cmp(&a.relevance));
        let attention: Vec<f32> = (0..rng.random_range(1..12)).map(|position| 0.8_f32.powi(position)).collect();
        let clicks =
            |slate: &[Pick]| slate.iter().zip(&attention).map(|(pick, seen)| pick.chance() * seen).sum::<f32>();
        let explore = rng.random_range(0.0..0.5);
        let slates: Vec<_> =
            (0..200).map(|luck| spend(&contenders, &attention, explore, (luck as f32 + 0.5) / 200.0)).collect();
        let earned = slates.iter().map(|slate| clicks(slate)).sum::<f32>() / 200.0;
        assert!(earned >= (0.996 - explore) * clicks(&contenders), "{earned} of {} at {explore}", clicks(&contenders));
        assert!(
            slates
                .iter()
                .all(|slate| slate.len() == attention.len() && slate.is_sorted_by(|a, b| a.score() >= b.score()))
        );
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
            clicked: rng.random_bool(if item % 2 == tribe { 0.7 } else { 0.1 }),
        };
        items[..20].iter().map(answer).collect::<Vec<_>>()
    };
    let mut tastes = Tastes::default();
    tastes.fit(&(0..300).map(|user| answers(user % 2)).collect::<Vec<_>>(), 20, 0);

    // This user has only ever skipped, and only odd items.
    let skips = [1, 3, 5, 7].map(|item| Observation { item, offset: -0.4, clicked: false });
    let lifts = tastes.lifts(&tastes.infer(&skips), 40);
    assert!((8..40).step_by(2).all(|even| lifts[even] > lifts[even + 1] + 0.5), "{lifts:?}");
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
    let (mut rng, agreement) = (rng(), super::circle::AGREEMENT);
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
    let lifts = |count: usize, own_likes| {
        Circle::new(&Tastes::default(), &friends[..count], &[0.5; 3], own_likes).lifts(&[0.0; 50]).1
    };
    assert!(lifts(3, 0)[0].1 > 2.0 * lifts(3, 300)[0].1);
    assert!(lifts(1, 0).is_empty());
}
