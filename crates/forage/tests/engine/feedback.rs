//! Tying answers to impressions.

use super::*;

const HOUR: i64 = 60 * 60 * 1000;

/// Shows `i0` and `i1` to a user at the time 1.
fn show(engine: &Engine, user: &str) -> Recommendation {
    let both = Some(vec!["i0".into(), "i1".into()]);
    engine.recommend(&Request { candidates: both, time: Some(1), ..request(user, 2) }).unwrap()
}

fn at_once(event: Event) -> Event {
    Event { time: Some(2), ..event }
}

/// What a newcomer is predicted to do with `i0`, `i1` and the unshown `i2`, after 60 users gave these answers.
fn learned(answer: impl Fn(&Engine, &str, Recommendation)) -> [f32; 3] {
    let engine = stocked(3);
    for user in (0..60).map(|user| format!("u{user}")) {
        answer(&engine, &user, show(&engine, &user));
    }
    engine.settle(HOUR).unwrap();
    ["i0", "i1", "i2"].map(|item| chance(&engine, "newcomer", item))
}

fn is_learned([clicked, skipped, unshown]: [f32; 3]) -> bool {
    clicked > 0.6 && skipped < 0.05 && unshown > 3.0 * skipped
}

#[test]
fn answers_count_however_they_arrive() {
    let whole = learned(|engine, _, slate| engine.feedback(slate.id.unwrap(), &["i0"]).unwrap());
    let spelled_out = learned(|engine, user, _| {
        engine.observe(&[click(user, "i0"), event(user, "i1", "skip")].map(at_once)).unwrap();
    });
    let by_silence = learned(|engine, user, _| drop(engine.observe(&[at_once(click(user, "i0"))])));
    let by_id = learned(|engine, user, slate| {
        let days_later = Event { time: Some(100 * HOUR), recommendation: slate.id.map(|id| id.0), ..click(user, "i0") };
        engine.observe(&[days_later]).unwrap();
    });
    for chances in [whole, spelled_out, by_silence, by_id] {
        assert!(is_learned(chances), "{chances:?}");
    }
}

#[test]
fn a_late_click_reverses_a_skip() {
    let [late, skipped, _] = learned(|engine, user, _| {
        engine.settle(HOUR).unwrap();
        engine.observe(&[at_once(click(user, "i0"))]).unwrap();
    });
    assert!(late > 0.5 && skipped < 0.05, "{late} {skipped}");
}

#[test]
fn only_what_was_displayed_becomes_a_skip() {
    let [displayed, hidden, unshown] =
        learned(|engine, user, _| drop(engine.observe(&[at_once(event(user, "i0", "impression"))])));
    assert!(displayed < hidden / 2.0 && (hidden - unshown).abs() < 1e-6, "{displayed} {hidden} {unshown}");
}

#[test]
fn skips_pause_when_no_clicks_arrive_at_all() {
    let engine = stocked(3);
    let run = |users: std::ops::Range<usize>, clicks: bool| {
        for user in users.map(|user| format!("u{user}")) {
            show(&engine, &user);
            if clicks {
                engine.observe(&[at_once(click(&user, "i0"))]).unwrap();
            }
        }
        engine.settle(HOUR).unwrap();
        (engine.status().unwrap().clicks_have_stopped, chance(&engine, "newcomer", "i0"))
    };
    assert!(!run(0..300, true).0);
    let paused = run(300..500, false);
    assert!(paused.0);
    assert_eq!(run(500..900, false), paused);
    assert!(!run(900..901, true).0);
}

#[test]
fn what_a_user_skips_sinks_for_them_alone() {
    let engine = train(empty(), &walks());
    let before = chance(&engine, "u0", "i8");
    engine.observe(&vec![event("u0", "i8", "skip"); 3]).unwrap();
    assert!(chance(&engine, "u0", "i8") < 0.7 * chance(&engine, "u40", "i8").min(before));
}

#[test]
fn a_click_on_the_first_of_a_long_page_of_the_shops_own_answers_it() {
    let engine = stocked(25);
    let page: Vec<Event> = (0..25).map(|at| event("u", &format!("i{at}"), "impression")).collect();
    engine.observe(&page).unwrap();
    engine.observe(&[click("u", "i0")]).unwrap();
    let slates = engine.copy_store().unwrap().newest_slates(99).unwrap();
    assert_eq!((slates.len(), slates[0].1.slots.len()), (1, 25));
    assert_eq!(slates[0].1.slots[0].outcome, forage_data::Outcome::Clicked);
}

#[test]
fn an_impression_from_the_future_holds_up_no_learning() {
    let engine = stocked(3);
    engine.observe(&[Event { time: Some(forage::now() + 1000 * HOUR), ..event("early", "i2", "impression") }]).unwrap();
    engine.feedback(show(&engine, "u").id.unwrap(), &["i0"]).unwrap();
    engine.settle(forage::now() + HOUR).unwrap();
    assert_eq!(engine.status().unwrap().trials, 3);
}

#[test]
fn a_bad_batch_stores_nothing() {
    let engine = stocked(2);
    assert!(engine.observe(&[click("a", "i0"), click("a", "")]).is_err());
    assert_eq!(best(&engine, "a", 9).len(), 2);
}
