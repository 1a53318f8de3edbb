//! The worlds' own rules. What the engine's policies earn in them is tested through the command line.

use forage_data::{Fields, Millis};

use super::*;

/// Shows the first items that it may, or, if it `cheats`, the first items regardless.
struct InOrder {
    items: u32,
    cheats: bool,
}

impl Player for InOrder {
    fn add_items(&mut self, _: u32, items: &[Fields]) -> Result<()> {
        self.items += items.len() as u32;
        Ok(())
    }

    fn recommend(&mut self, visit: &Visit, _: Millis) -> Result<Vec<u32>> {
        let offered = visit.candidates.map_or_else(|| (0..self.items).collect(), <[u32]>::to_vec);
        Ok(offered.into_iter().filter(|item| self.cheats || !visit.exclude.contains(item)).take(visit.n).collect())
    }

    fn feedback(&mut self, _: &[u32]) -> Result<()> {
        Ok(())
    }

    fn rank(&mut self, visit: &Visit, time: Millis) -> Result<Vec<u32>> {
        self.recommend(visit, time)
    }

    fn learn(&mut self) -> Result<()> {
        Ok(())
    }

    fn trust(&mut self, _: u32) -> Result<Vec<(u32, f32)>> {
        Ok(Vec::new())
    }
}

/// All 40 users like the first 10 of 200 items, and one of them likes the rest too.
fn front_loaded_log() -> Log {
    let mut likes = vec![(0..10).collect::<Vec<u32>>(); 40];
    likes[0].extend(10..200);
    Log { items: vec![Fields::new(); 200], likes, friends: vec![Vec::new(); 40], ..Log::default() }
}

fn likes(world: WorldName) -> Options {
    Options { liked: Some(10), sweeps: Some(2), seeds: 20, ..Options::new(world) }
}

fn in_order(options: &Options, log: Option<&Log>, cheats: bool) -> Result<Summary> {
    Ok(simulate_player(options, log, |past| Ok(InOrder { items: past.items.len() as u32, cheats }))?.0)
}

fn run(world: WorldName, policies: &str, seeds: usize, steps: usize) -> Vec<Summary> {
    let options =
        Options { contestants: Contestant::built_in(policies), seeds, steps: Some(steps), ..Options::new(world) };
    simulate(&options, None, &|| ()).unwrap().policies.into_iter().map(|(_, summary)| summary).collect()
}

#[test]
fn the_order_of_ids_gives_nothing_away() {
    let precision = in_order(&likes(WorldName::Likes), Some(&front_loaded_log()), false).unwrap().mean;
    assert!((0.02..0.09).contains(&precision), "{precision} is not the 0.05 of chance");
}

#[test]
fn the_order_of_an_impression_list_gives_nothing_away() {
    let options = Options { steps: Some(2000), ..Options::new(WorldName::Impressions) };
    let chance: f64 = (1..=10).map(|rank| 1.0 / 25.0 / f64::from(rank)).sum();
    assert!((in_order(&options, None, false).unwrap().mean - chance).abs() < 0.01);
}

#[test]
fn showing_an_item_twice_is_refused() {
    let cheated = in_order(&likes(WorldName::Likes), Some(&front_loaded_log()), true);
    assert!(matches!(cheated, Err(Error::IllegalSlate { position: 0, .. })));
}

#[test]
fn training_sees_neither_the_visitors_nor_the_new_items() {
    let enter = |past: &Past| {
        assert_eq!(past.items.len(), 160);
        assert!(!past.events.is_empty() && past.events.iter().all(|event| event.item < 160 && event.user >= 20));
        Ok(InOrder { items: 160, cheats: false })
    };
    simulate_player(&likes(WorldName::Releases), Some(&front_loaded_log()), enter).unwrap();
}

#[test]
fn the_oracle_earns_the_most_that_can_be_earned() {
    let oracle = &run(WorldName::SynM, "oracle", 2, 100)[0];
    assert!((oracle.mean - 2.0 / 6_f64.sqrt()).abs() < 1e-6 && oracle.stderr < 1e-6);
}

#[test]
fn rens_width_covers_the_reward_and_a_twentieth_of_it_does_not() {
    let sup_ren = &run(WorldName::Linear, "sup-ren", 10, 10_000)[0];
    assert!(sup_ren.measures["always_covered"] >= 0.9);
    assert!(sup_ren.measures["twentieth_always_covered"] < 0.1);
}

#[test]
fn the_self_rewards_ellipsoid_holds_the_taste_and_its_regret_slows() {
    let [linucb, random] = &run(WorldName::Linear, "linucb random", 20, 5000)[..] else { panic!("two policies") };
    assert!(linucb.measures["always_covered"] >= 0.95);
    assert!(linucb.measures["twentieth_always_covered"] < 0.05);
    assert!(linucb.measures["regret_exponent"] < 0.6, "{:?}", linucb.measures);
    assert!((random.measures["regret_exponent"] - 1.0).abs() < 0.03);
}

#[test]
fn a_report_keeps_text_as_text() {
    let contestants = Contestant::built_in("random oracle");
    let options = Options { contestants, seeds: 1, steps: Some(1), ..Options::new(WorldName::SynS) };
    let mut results = simulate(&options, None, &|| ()).unwrap();
    results.policies[0].0.name = "<script>".to_owned();
    let page = report(&[results], "forage simulate --events <script>.csv").unwrap();
    assert!(!page.contains("<script>") && page.contains("&lt;script&gt;.csv") && page.contains("<svg"));
}

#[test]
fn the_verdict_names_the_best_policy_that_is_not_told_the_answers() {
    let contestants = Contestant::built_in("oracle random click-ucb");
    let options = Options { contestants, seeds: 3, steps: Some(1500), ..Options::new(WorldName::Drift) };
    let results = simulate(&options, None, &|| ()).unwrap();
    assert!(results.verdict.starts_with("`click-ucb` wins, ahead of `random` by "), "{}", results.verdict);
    assert!(report(&[results], "").unwrap().contains("<strong>click-ucb wins"));
}

#[test]
fn only_users_who_rated_everything_are_newcomers_and_the_fixed_list_goes_by_rate() {
    // Item 0 has more likes in the log, and item 1 the better rate. The last two users rated all three items.
    let likes = vec![vec![0], vec![0], vec![], vec![], vec![1], vec![1], vec![1, 2]];
    let dislikes = vec![vec![], vec![], vec![0], vec![0], vec![], vec![0, 2], vec![0]];
    let log = Log { items: vec![Fields::new(); 3], likes, dislikes, friends: vec![Vec::new(); 7], ..Log::default() };
    let options = Options { n: Some(1), steps: Some(1), ..Options::new(WorldName::Ratings) };
    let enter = |past: &Past| {
        assert_eq!((past.events.len(), past.events.iter().filter(|event| event.kind == "dislike").count()), (5, 2));
        Ok(InOrder { items: 3, cheats: false })
    };
    assert_eq!(simulate_player(&options, Some(&log), enter).unwrap().0.measures["fixed_list"], 1.0);
}

/// Each of 400 days brings a new user, who likes the item of that week.
fn weekly_log() -> Log {
    let like =
        |day: u32| super::log::TimedLike { user: day, item: day / 7, time: 86_400_000 * (1 + Millis::from(day)) };
    Log {
        items: vec![Fields::new(); 58],
        likes: (0..400).map(|day| vec![day / 7]).collect(),
        timeline: (0..400).map(like).collect(),
        friends: vec![Vec::new(); 400],
        ..Log::default()
    }
}

#[test]
fn in_the_calendar_an_item_arrives_after_its_first_like_and_only_organic_likes_are_heard() {
    let play = |organic| {
        let contestants = Contestant::built_in("oracle recent-popular");
        let mut options = Options { contestants, seeds: 1, n: Some(2), organic, ..Options::new(WorldName::Calendar) };
        options.recipe.epochs = Some(1);
        let results = simulate(&options, Some(&weekly_log()), &|| ()).unwrap();
        [0, 1].map(|at| results.policies[at].1.mean)
    };
    let ([oracle, deaf], [_, hearing]) = (play(0.0), play(1.0));
    assert!((oracle - 6.0 / 7.0).abs() < 0.01 && deaf < 0.05 && hearing > 0.5, "{oracle} {deaf} {hearing}");
}
