//! Taking events back.

use forage::{Clock, Error, Forgotten, Selection, silently};

use super::*;

const START: i64 = 1_800_000_000_000;
const HOUR: i64 = 3_600_000;

fn shop(dir: &tempfile::TempDir) -> (Engine, Clock) {
    let clock = Clock::simulated(START);
    let engine = Engine::open(dir, Settings { clock: clock.clone(), ..Settings::default() }).unwrap();
    engine.put_items(&["good", "poor", "other"].map(item)).unwrap();
    (engine, clock)
}

/// Known users who are each shown two items, and click this one.
fn visit(engine: &Engine, prefix: &str, clicked: &str) {
    for user in (0..40).map(|user| format!("{prefix}{user}")) {
        engine.observe(&[click(&user, "other")]).unwrap();
        let shown = Request { candidates: Some(vec!["good".into(), "poor".into()]), ..request(&user, 2) };
        engine.feedback(engine.recommend(&shown).unwrap().id.unwrap(), &[clicked]).unwrap();
    }
}

fn learned(engine: &Engine) -> [(u64, u64, u64, f32); 2] {
    let report = |item| engine.item_report(item, START).unwrap();
    ["good", "poor"].map(report).map(|it| (it.likes, it.trials.impressions, it.trials.clicks, it.belief.click_rate))
}

#[test]
fn a_forgotten_span_leaves_the_click_rates_of_a_server_and_of_one_that_starts_later() {
    let dir = tempfile::tempdir().unwrap();
    let (serving, clock) = shop(&dir);
    visit(&serving, "real", "good");
    let clean = learned(&serving);
    clock.set(START + HOUR);
    (0..3).for_each(|round| visit(&serving, &format!("bot{round}-"), "poor"));
    serving.save().unwrap();
    assert!(learned(&serving)[1].3 > 5.0 * clean[1].3);

    let (selection, other) = (Selection { since: Some(START + HOUR), ..Selection::default() }, shop(&dir).0);
    let expected = Forgotten { events: 240, users: 120, recommendations: 120, clicks: 0 };
    assert_eq!((other.preview_forget(&selection).unwrap(), other.status().unwrap().events), (expected, 320));
    assert_eq!(other.forget(&selection).unwrap(), expected);
    for engine in [other, serving, shop(&dir).0] {
        engine.refresh().unwrap();
        for (now, then) in learned(&engine).into_iter().zip(clean) {
            assert_eq!((now.0, now.1, now.2), (then.0, then.1, then.2));
            assert!((now.3 - then.3).abs() < 0.05, "{now:?} {then:?}");
        }
        assert_eq!(engine.status().unwrap().trials, 80);
    }
}

#[test]
fn forgetting_an_item_turns_its_clicks_into_skips() {
    let dir = tempfile::tempdir().unwrap();
    let engine = shop(&dir).0;
    visit(&engine, "bot", "poor");
    let forgotten = engine.forget(&Selection { item: Some("poor".into()), ..Selection::default() }).unwrap();
    assert_eq!(forgotten, Forgotten { events: 40, users: 40, recommendations: 0, clicks: 40 });
    let (likes, impressions, clicks, rate) = learned(&engine)[1];
    assert!((likes, impressions, clicks) == (0, 40, 0) && rate < 0.05, "{:?}", learned(&engine));
    assert!(matches!(engine.forget(&Selection::default()), Err(Error::Invalid { .. })));
}

#[test]
fn forgotten_events_leave_the_model_and_no_rollback_brings_them_back() {
    let dir = tempfile::tempdir().unwrap();
    let detour = |bot| ["i0", "i1", "i2", "i30"].map(|item| event(&format!("bot{bot}"), item, "view"));
    let engine = Engine::open(&dir, Settings::default()).unwrap();
    let engine = train(engine, &[walks(), (0..200).flat_map(detour).collect()].concat());
    engine.observe(&["i0", "i1", "i2"].map(|item| click("ann", item))).unwrap();
    assert_eq!(best(&engine, "ann", 1), ["i30"]);
    engine.forget(&Selection { kind: Some("View".into()), ..Selection::default() }).unwrap();
    assert!(engine.status().unwrap().is_training);
    engine.retrain(&mut silently).unwrap();
    assert_eq!(best(&engine, "ann", 1), ["i3"]);
    assert!(engine.roll_back(None).is_err());
}
