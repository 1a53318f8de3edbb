use forage::{Engine, Item, Recommendation, Request, Settings};
use forage_data::{ItemId, Slot};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;

use super::*;

const USERS: usize = 300;

/// Items differ in appeal, users in keenness and in liking odd or even items, and positions in attention.
fn truth(user: usize, item: &str, position: usize) -> f64 {
    let item: usize = item.parse().unwrap();
    let liking = if item % 2 == user % 2 { 1.0 } else { 0.5 };
    (0.05 + 0.04 * (item * 5 % 11) as f64) * liking * (0.6 + 0.4 * (user % 3) as f64) * 0.75_f64.powi(position as i32)
}

/// Serves the default policy, and returns its log with the true click rate of each of `rivals` on the same requests.
fn serve(items: usize, visits: usize, seed: u64, rivals: &[Options]) -> (Store, Vec<f64>) {
    let engine = Engine::in_memory(Settings { seed, ..Settings::default() }).unwrap();
    engine.put_items(&(0..items).map(|id| Item { id: id.to_string(), ..Item::default() }).collect::<Vec<_>>()).unwrap();
    let (mut random, mut earned) = (Xoshiro256PlusPlus::seed_from_u64(seed), vec![0.0; rivals.len()]);
    for visit in 0..visits {
        let user = random.random_range(0..USERS);
        let time = Some(1000 * (1 + visit as i64));
        let request = Request { user: Some(user.to_string()), n: 2, repeats: Some(true), time, ..Request::default() };
        let chances =
            |slate: &Recommendation| [0, 1].map(|position| truth(user, &slate.items[position].item, position));
        for (rival, earned) in rivals.iter().zip(&mut earned) {
            let asked =
                Request { policy: Some(rival.policy), explore: Some(rival.explore), track: false, ..request.clone() };
            let any = |position| (0..items).map(|item| truth(user, &item.to_string(), position) / items as f64).sum();
            let chances = if rival.policy == Policy::Random {
                [0, 1].map(any)
            } else {
                chances(&engine.recommend(&asked).unwrap())
            };
            *earned += chances.iter().sum::<f64>() / (2 * visits) as f64;
        }
        let slate = engine.recommend(&request).unwrap();
        let clicked = slate.items.iter().zip(chances(&slate)).filter(|(_, chance)| random.random_bool(*chance));
        engine.feedback(slate.id.unwrap(), &clicked.map(|(item, _)| &item.item).collect::<Vec<_>>()).unwrap();
    }
    (engine.copy_store().unwrap(), earned)
}

fn of(policy: Policy, explore: f32) -> Options {
    Options { policy, explore, ..Options::default() }
}

fn refusal(store: &Store, options: Options) -> String {
    estimate(store, &options).unwrap_err().to_string()
}

/// A refusal counts as a miss. `--nocapture` prints the counts.
#[test]
fn intervals_hold_the_truth_in_nine_runs_of_ten() {
    const RUNS: u64 = 200;
    let rivals = [of(Policy::Greedy, 0.0), of(Policy::Default, 0.05), of(Policy::Random, 0.0)];
    let run = |seed| {
        let (store, truths) = serve(8, 4000, seed, &rivals);
        let holds = |(rival, truth): (&Options, f64)| {
            let rates = estimate(&store, rival).map(|report| [report.ips, report.snips, report.dr]);
            rates.map_or([false; 3], |rates| rates.map(|rate| (rate.low..=rate.high).contains(&truth)))
        };
        rivals.iter().zip(truths).flat_map(holds).collect::<Vec<bool>>()
    };
    let runs: Vec<Vec<bool>> = (0..RUNS).into_par_iter().map(run).collect();
    let held: Vec<u64> = (0..9).map(|at| runs.iter().filter(|run| run[at]).count() as u64).collect();
    println!("IPS, SNIPS and DR for greedy, explore 0.05 and random held in {held:?} of {RUNS} runs");
    assert!(held.iter().all(|&held| 10 * held >= 9 * RUNS), "{held:?}");
}

#[test]
fn the_policy_that_served_gets_its_own_rate_and_one_beyond_the_shortlist_gets_no_number() {
    let (store, _) = serve(60, 5000, 1, &[]);
    let own = estimate(&store, &Options::default()).unwrap();
    assert!((own.ips.value - own.logged.value).abs() < 1e-6 && (own.effective_sample_size - 10_000.0).abs() < 0.1);
    assert!(refusal(&store, of(Policy::Random, 0.2)).contains("had no chance"));
    let shuffled = estimate(&store, &Options { within_shortlist: true, ..of(Policy::Random, 0.2) }).unwrap();
    assert!(
        shuffled.effective_sample_size < 2000.0
            && shuffled.snips.high - shuffled.snips.low > own.snips.high - own.snips.low
    );
    assert!(refusal(&serve(8, 20, 1, &[]).0, of(Policy::Greedy, 0.0)).contains("Gather more"));
}

/// A log of one item at a time, of five, by nobody in particular. Only item 3 is ever clicked, half of the time.
fn outside_log(propensity: impl Fn(f32) -> Option<f32>) -> Store {
    let (mut store, mut random) = (Store::in_memory().unwrap(), Xoshiro256PlusPlus::seed_from_u64(3));
    (0..5).for_each(|item| _ = store.transaction(|tx| tx.intern_item(&item.to_string())).unwrap());
    let slate = |time| {
        let (item, chance) = if random.random_bool(0.6) { (0, 0.6) } else { (random.random_range(1..5), 0.1) };
        let outcome = if item == 3 && random.random_bool(0.5) { Outcome::Clicked } else { Outcome::Skipped };
        let slot = Slot { item: ItemId(item), outcome, propensity: propensity(chance), ..Slot::default() };
        Slate { time, slots: vec![slot], ..Slate::default() }
    };
    store.transaction(|tx| tx.add_slates(&(1..4000).map(slate).collect::<Vec<_>>())).unwrap();
    store
}

#[test]
fn an_outside_log_tells_what_a_learning_policy_would_earn_if_its_propensities_are_right() {
    let store = outside_log(Some);
    for (policy, truth) in [(Policy::Random, 0.1), (Policy::Popular, 0.5), (Policy::Greedy, 0.5)] {
        let Report { logged, ips, snips, dr, .. } = estimate(&store, &of(policy, 0.2)).unwrap();
        assert!([ips, snips, dr].iter().all(|rate| (rate.value / truth - 1.0).abs() < 0.2), "{policy}: {ips:?} {dr:?}");
        assert!(logged.high < 0.07);
    }
    assert!(refusal(&outside_log(|_| None), of(Policy::Random, 0.2)).contains("column of propensities"));
    assert!(refusal(&outside_log(|chance| Some(chance / 2.0)), of(Policy::Random, 0.2)).contains("average 2"));
}

#[test]
fn a_log_that_is_newest_first_gives_what_it_does_in_order() {
    let (in_order, mut reversed) = (outside_log(Some), Store::in_memory().unwrap());
    (0..5).for_each(|item| _ = reversed.transaction(|tx| tx.intern_item(&item.to_string())).unwrap());
    reversed
        .transaction(|tx| {
            tx.add_slates(in_order.slates_after(None, usize::MAX).unwrap().iter().rev().map(|(_, slate)| slate))
        })
        .unwrap();
    let [forwards, backwards] = [in_order, reversed].map(|store| estimate(&store, &of(Policy::Popular, 0.2)).unwrap());
    assert_eq!(forwards, backwards);
}
