//! The chances in the log, the running totals, and experiments.

use std::collections::HashMap;

use forage::{Arm, Counts, ItemGroup, now};

use super::*;

const HOUR: i64 = 3_600_000;

#[test]
fn logged_probabilities_match_observed_frequencies() {
    // So few slates stay in the impression buffer, and every request meets the same beliefs.
    const DRAWS: usize = 10_000;
    let engine = train(Engine::in_memory(Settings::default()).unwrap(), &walks());
    let mut seen: HashMap<(usize, String), (f32, f32)> = HashMap::new();
    for _ in 0..DRAWS {
        let slate = engine.recommend(&request("u3", 3)).unwrap();
        assert!(slate.items.is_sorted_by(|a, b| a.score >= b.score - 1e-6));
        for (position, item) in slate.items.into_iter().enumerate() {
            let (count, chance) = seen.entry((position, item.item)).or_insert((0.0, item.probability.unwrap()));
            assert_eq!(Some(*chance), item.probability);
            *count += 1.0;
        }
    }
    assert!(seen.len() > 35, "{}", seen.len());
    for (count, chance) in seen.values() {
        let expected = chance * DRAWS as f32;
        assert!((count - expected).abs() < 1.0 + 4.5 * expected.sqrt(), "{count} against {expected}");
    }
    let logged = engine.copy_store().unwrap().newest_slates(1).unwrap().remove(0).1;
    assert!(logged.candidates.len() == 14 && logged.slots.iter().all(|slot| slot.propensity > Some(0.0)));
}

#[test]
fn totals_count_each_impression_and_click_once_and_survive_a_restart() {
    let dir = tempfile::tempdir().unwrap();
    let open = || Engine::open(dir.path(), Settings::default()).unwrap();
    let engine = open();
    engine.put_items(&["a", "b", "c", "d"].map(item)).unwrap();
    let ask = |user| engine.recommend(&Request { explore: Some(0.0), ..request(user, 2) }).unwrap();
    let first = names(&ask("ann"));
    // Before the slate has been counted, and after.
    engine.observe(&[click("ann", &first[0])]).unwrap();
    engine.observe(&[event("ann", &first[0], "purchase"), click("ann", &first[1]), click("bo", "d")]).unwrap();
    engine.put_items(&[item("new")]).unwrap();
    engine.recommend(&Request { candidates: Some(vec!["new".into()]), ..request("cy", 1) }).unwrap();
    engine.observe(&[click("cy", "new")]).unwrap();
    engine.save().unwrap();

    let engine = open();
    let activity = engine.activity(now(), HOUR, 10);
    let totals = activity.totals;
    assert_eq!((totals.slates, totals.all, totals.reward), (2, Counts { impressions: 3, clicks: 3 }, 7.0));
    assert_eq!((totals.new, activity.items_shown, activity.items), (Counts { impressions: 1, clicks: 1 }, 3, 5));
    assert_eq!(engine.group_report(ItemGroup::New, now(), 9).best[0].item, "new");
    assert_eq!(engine.activity(now() + 30 * HOUR, 24 * HOUR, 10).totals.slates, 0);
}

#[test]
fn an_item_that_only_a_trial_could_reveal_is_credited_to_exploring() {
    let engine = stocked(12);
    engine
        .observe(&(0..40).map(|user| click(&format!("old{user}"), &format!("i{}", user % 4))).collect::<Vec<_>>())
        .unwrap();
    for user in 0..1500 {
        let slate = engine.recommend(&request(&format!("u{user}"), 2)).unwrap();
        let mut clicked = names(&slate);
        clicked.retain(|item| item == "i11" || ["i0", "i1"].contains(&&**item) && user % 3 == 0);
        engine.feedback(slate.id.unwrap(), &clicked).unwrap();
    }
    let (found, totals) = (engine.group_report(ItemGroup::Found, now(), 9), engine.activity(now(), HOUR, 1).totals);
    assert_eq!((found.count, &*found.best[0].item), (1, "i11"));
    assert!(totals.found.clicks > 1000 && totals.explored.impressions > 0 && totals.cost / 1500.0 <= 0.2, "{totals:?}");
}

#[test]
fn users_keep_their_arms() {
    let arms: Vec<Arm> = ["a=greedy:75", "b=default@0.1:25%"].map(|arm| arm.parse().unwrap()).to_vec();
    let engines =
        [1, 2].map(|seed| stocked(4).fork(Settings { arms: arms.clone(), seed, ..Settings::default() }).unwrap());
    let mut in_first = 0;
    for user in 0..400 {
        let asked = Request { repeats: Some(true), ..request(&format!("u{user}"), 1) };
        let arm = engines[1].recommend(&asked).unwrap().arm;
        in_first += usize::from(arm.as_deref() == Some("a"));
        for _ in 0..10 {
            let slate = engines[0].recommend(&asked).unwrap();
            assert_eq!(slate.arm, arm);
            engines[0].feedback(slate.id.unwrap(), &names(&slate)[..user % 2]).unwrap();
        }
    }
    assert!((270..330).contains(&in_first), "{in_first}");
    let result = &engines[0].experiment(None).unwrap().unwrap().arms[0];
    assert_eq!((result.users, result.counts.impressions), (in_first as u64, 10 * in_first as u64));
    assert_eq!(engines[0].recommend(&Request { explore: Some(0.0), ..request("u0", 1) }).unwrap().arm, None);
    for bad in ["a=greedy", "a=clever:1", "a=default@x:1"] {
        assert!(bad.parse::<Arm>().is_err());
    }
    assert!(Engine::in_memory(Settings { arms: vec![arms[0].clone(); 2], ..Settings::default() }).is_err());
}
