//! Learning rightly from the traffic that real shops have: mixed clients, bots and wrong clocks.

use forage::{Clock, Millis};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::*;

const DAY: Millis = 24 * 60 * 60 * 1000;
const START: Millis = 20_000 * DAY;
const TRUE_RATE: f32 = 0.1;

/// Twenty items, and 200 known users who click each with the same chance.
struct Shop {
    engine: Engine,
    clock: Clock,
    random: Xoshiro256PlusPlus,
}

impl Shop {
    fn new() -> Self {
        let clock = Clock::simulated(START);
        let engine = Engine::in_memory(Settings { clock: clock.clone(), ..Settings::default() }).unwrap();
        engine.set_recipe(Recipe { repeats: Some(true), ..Recipe::default() }).unwrap();
        let likes = |user: usize| [0, 7].map(|step| click(&format!("u{user}"), &format!("i{}", (user + step) % 20)));
        engine.observe(&Vec::from_iter((0..200).flat_map(likes))).unwrap();
        Self { engine, clock, random: Xoshiro256PlusPlus::seed_from_u64(1) }
    }

    fn ask(&mut self, user: &str) -> Recommendation {
        self.clock.set(self.clock.now() + 1000);
        self.engine.recommend(&request(user, 4)).unwrap()
    }

    fn anybody(&mut self) -> String {
        format!("u{}", self.random.random_range(0..200))
    }

    fn visit(&mut self, confirms: bool) {
        let user = self.anybody();
        let slate = self.ask(&user);
        let answer = |item: &str, kind| Event { recommendation: slate.id.map(|id| id.0), ..event(&user, item, kind) };
        let mut events =
            Vec::from_iter(names(&slate).iter().filter(|_| confirms).map(|item| answer(item, "impression")));
        let clicked = names(&slate).into_iter().filter(|_| self.random.random::<f32>() < TRUE_RATE);
        events.extend(clicked.map(|item| answer(&item, "click")));
        self.engine.observe(&events).unwrap();
    }

    /// The mean predicted chance over the true one, once every slate has closed.
    fn calibration(&self) -> f32 {
        self.engine.settle(self.clock.now() + DAY).unwrap();
        let chances = (0..200).map(|user| chance(&self.engine, &format!("u{user}"), &format!("i{}", user * 3 % 20)));
        chances.sum::<f32>() / 200.0 / TRUE_RATE
    }

    /// The share of clicks among the impressions that were learned from.
    fn learned_rate(&self) -> f32 {
        self.engine.settle(self.clock.now() + DAY).unwrap();
        let clicks = self.engine.activity(self.clock.now(), DAY, 1).totals.all.clicks;
        clicks as f32 / self.engine.status().unwrap().trials as f32
    }

    fn stored_slates(&self) -> usize {
        self.engine.copy_store().unwrap().newest_slates(usize::MAX).unwrap().len()
    }
}

#[test]
fn clicks_are_learned_with_their_skips_whatever_share_of_clients_confirms() {
    for (confirming_one_in, prefetches) in [(3000, false), (10, false), (2, false), (2, true), (1, true)] {
        let mut shop = Shop::new();
        for visit in 0..3000 {
            let confirms = visit % confirming_one_in == 0;
            if confirms && prefetches {
                let user = shop.anybody();
                shop.ask(&user);
            }
            shop.visit(confirms);
        }
        let ratio = shop.learned_rate() / TRUE_RATE;
        assert!((0.9..1.1).contains(&ratio), "{ratio} with one in {confirming_one_in}, prefetching {prefetches}");
    }
}

#[test]
fn one_account_that_never_clicks_or_always_does_teaches_the_others_little() {
    for clicks in [false, true] {
        let mut shop = Shop::new();
        shop.engine.observe(&[click("bot", "i0")]).unwrap();
        for _ in 0..2000 {
            shop.visit(false);
            let slate = shop.ask("bot");
            let clicked = if clicks { names(&slate) } else { Vec::new() };
            shop.engine.feedback(slate.id.unwrap(), &clicked).unwrap();
        }
        let ratio = shop.calibration();
        assert!((0.75..1.3).contains(&ratio), "{ratio} when it clicks: {clicks}");
    }
}

#[test]
fn one_click_sessions_and_repeats_do_not_make_an_item_popular_but_real_users_do() {
    let rank_after = |events: Vec<Event>| {
        let shop = Shop::new();
        shop.engine.observe(&events).unwrap();
        best(&shop.engine, "stranger", 21).iter().position(|item| item == "new").unwrap()
    };
    let sessions = (0..3000).map(|at| Event { user: None, session: Some(format!("s{at}")), ..click("", "new") });
    assert_eq!(rank_after(sessions.collect()), 20);
    assert_eq!(rank_after(vec![click("u0", "new"); 1440]), 20);
    assert_eq!(rank_after((0..60).map(|user| click(&format!("u{user}"), "new")).collect()), 0);
}

#[test]
fn a_late_word_on_a_closed_slate_makes_no_new_slate() {
    let mut shop = Shop::new();
    let shown = names(&shop.ask("u0"));
    shop.engine.settle(START + DAY).unwrap();
    shop.engine.observe(&[event("u0", &shown[0], "impression"), event("u0", &shown[1], "skip")]).unwrap();
    assert_eq!(shop.stored_slates(), 1);
}

#[test]
fn the_shops_own_impressions_keep_their_placement_and_position_and_are_not_counted_as_ours() {
    let shop = Shop::new();
    let shown = |item, placement: &str, position: u16| Event {
        placement: Some(placement.into()),
        position: position.try_into().ok(),
        ..event("u0", item, "impression")
    };
    shop.engine.observe(&[shown("i1", "top", 0), shown("i2", "top", 0), shown("i3", "footer", 5)]).unwrap();
    let slates = shop.engine.copy_store().unwrap().newest_slates(9).unwrap();
    let positions = |slate: &forage_data::Slate| Vec::from_iter(slate.slots.iter().map(|slot| slot.position));
    let found = Vec::from_iter(slates.iter().map(|(_, slate)| (&*slate.placement, positions(slate))));
    assert_eq!(found, [("top", vec![0, 1]), ("footer", vec![4])]);
    assert_eq!(shop.engine.activity(START, DAY, 1).totals.slates, 0);
}

#[test]
fn a_slate_is_not_credited_with_another_users_click() {
    let mut shop = Shop::new();
    let slate = shop.ask("u0");
    let clicks_after = |event: Event| {
        shop.engine.observe(&[Event { recommendation: slate.id.map(|id| id.0), ..event }]).unwrap();
        shop.engine.activity(shop.clock.now(), DAY, 1).totals.all.clicks
    };
    assert_eq!(clicks_after(click("u1", &slate.items[0].item)), 0);
    // As when they open an e-mail in a browser where they are not logged in.
    assert_eq!(clicks_after(Event { user: None, session: Some("s".into()), ..click("", &slate.items[0].item) }), 1);
}

#[test]
fn an_event_from_the_future_happened_now() {
    let shop = Shop::new();
    shop.engine.observe(&[Event { time: Some(START + 9999 * DAY), ..click("ann", "i1") }]).unwrap();
    let history = shop.engine.events_of(&forage::UserKey::User("ann".into()), None, 9).unwrap();
    assert_eq!(history.events[0].time, START);
}

#[test]
fn a_clock_that_jumps_ahead_neither_stops_learning_nor_deletes_the_log() {
    let mut shop = Shop::new();
    let visit_at = |shop: &mut Shop, time| {
        shop.clock.set(time);
        shop.ask("u0");
        shop.engine.maintain().unwrap();
    };
    for time in [START, START + 40 * DAY, START + 5000, START + DAY] {
        visit_at(&mut shop, time);
    }
    assert_eq!((shop.stored_slates(), shop.engine.status().unwrap().trials), (4, 3 * 4));
}

#[test]
fn a_trained_model_takes_up_at_once_what_many_users_do_but_not_what_a_bot_does() {
    let engine = train(empty(), &walks());
    let place = || best(&engine, "stranger", ITEMS + 2).iter().position(|item| item == "new").unwrap();
    let session = |at| Event { user: None, session: Some(format!("s{at}")), ..click("", "new") };
    engine.observe(&Vec::from_iter((0..3000).map(session))).unwrap();
    assert!(place() > 10);
    engine.observe(&Vec::from_iter((0..150).map(|user| click(&format!("u{user}"), "new")))).unwrap();
    assert_eq!(place(), 0);
}
