//! Revenue, the stats and experiments, against a recount from the export.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use forage::{Arm, Clock, Grouping, Import, Location, Measure, Millis, Span, Store, UserKey};
use forage_data::{DAY, HOUR, MINUTE};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::postgres::POSTGRES;
use crate::recount::{self, Export};

/// At no whole minute.
const START: Millis = 1_780_000_012_345;
/// When the item `late` arrives.
const DELIVERY: Millis = (START - 10 * DAY) / HOUR * HOUR;

fn arms(arms: &[&str]) -> Vec<Arm> {
    arms.iter().map(|arm| arm.parse().unwrap()).collect()
}

fn paid(user: &str, item: &str, kind: &str, amount: f64) -> Event {
    Event { amount: Some(amount), ..event(user, item, kind) }
}

/// The log keeps every slate that an experiment counts.
fn keeping_slates(clock: &Clock) -> Settings {
    Settings { clock: clock.clone(), keep_slates_for: 40 * DAY, ..Settings::default() }
}

fn shop(clock: &Clock) -> Engine {
    stocked(12).fork(Settings { clock: clock.clone(), ..Settings::default() }).unwrap()
}

fn show(engine: &Engine, user: &str, item: &str, placement: &str) -> Recommendation {
    let (candidates, placement) = (Some(vec![item.into()]), placement.into());
    engine.recommend(&Request { candidates, placement, repeats: Some(true), ..request(user, 1) }).unwrap()
}

/// Each row's orders and revenue.
fn takings(engine: &Engine, by: Grouping) -> Vec<(String, i64, f64)> {
    engine.stats(Span::Month, by).unwrap().into_iter().map(|row| (row.name, row.orders, row.revenue)).collect()
}

/// The totals that are stored with the events. Those of the charts stay as they were when something is removed.
fn assert_ledger_equals_recount(engine: &Engine) -> Export {
    let export = Export::of(engine);
    recount::assert_stats(engine, &export);
    recount::assert_experiment(engine, &export);
    export
}

fn assert_equals_recount(engine: &Engine) {
    engine.settle(START).unwrap();
    engine.refresh().unwrap();
    recount::assert_charts(engine, &assert_ledger_equals_recount(engine), |item| (item == "late").then_some(DELIVERY));
}

/// A month and more of visits that end at `START`, with some on either side of each span's edge. Each is served by one
/// engine and answered to the next.
fn trade(engines: &[Engine], clock: &Clock) {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    let mut times =
        Vec::from_iter((0..150).map(|at| START - random.random_range(0..if at < 30 { HOUR } else { 32 * DAY })));
    times.extend(Span::ALL.iter().flat_map(|span| [-1, -1, 0, 0].map(|side| span.start(START) + side)));
    times.push(DELIVERY);
    times.sort_unstable();
    clock.set(times[0]);
    engines[0].put_items(&Vec::from_iter((0..12).map(|at| item(&format!("i{at}"))))).unwrap();
    engines[0].put_items(&Vec::from_iter((0..4).map(|at| item(&format!("edge{at}"))))).unwrap();
    engines[0].put_items(&[item("gift")]).unwrap();
    engines[0].start_experiment("", &arms(&["old=external:1", "new=default:2"])).unwrap();
    // One that has not heard of the outside arm would wait for its slate, by a clock that stands still.
    engines.iter().for_each(|engine| _ = engine.refresh().unwrap());
    for (visit, time) in times.into_iter().enumerate() {
        clock.set(time);
        let [server, other] = [visit, visit + 1].map(|turn| &engines[turn % engines.len()]);
        if time == DELIVERY {
            server.put_items(&[item("late")]).unwrap();
            other.refresh().unwrap();
        }
        // A kill loses all that memory has counted since.
        if time == Span::Day.start(START) {
            engines[0].save().unwrap();
        }
        // The two visits at each edge are of different users, so an answer can be told by its user, item and time.
        let (user, placement) =
            (format!("u{}", random.random_range(0..12) * 2 + visit % 2), ["home", "cart", ""][visit % 3]);
        // These are shown nowhere else, so that coverage has its edges too.
        let own = Span::ALL.iter().position(|span| span.start(START) - 1 == time).map(|at| vec![format!("edge{at}")]);
        let usual = (0..12).map(|at| format!("i{at}")).chain((time >= DELIVERY).then(|| "late".into()));
        let candidates = own.or_else(|| Some(usual.collect()));
        let slate =
            server.recommend(&Request { placement: placement.into(), candidates, ..request(&user, 3) }).unwrap();
        server.totals(Span::Hour, Grouping::Day).unwrap();
        assert_eq!(slate.external, slate.items.is_empty());
        let shown = names(&slate).pop().unwrap_or_else(|| format!("i{}", visit % 12));
        let (recommendation, amount) = (slate.id.map(|id| id.0), f64::from(random.random_range(100..9999)) / 100.0);
        let mut events = vec![Event { recommendation, ..event(&user, &shown, "impression") }];
        let deeds =
            [click(&user, &shown), paid(&user, &shown, "purchase", amount), paid(&user, "gift", "purchase", 5.1)];
        events
            .extend(deeds.into_iter().chain([paid(&user, &shown, "refund", 0.7)]).filter(|_| random.random_bool(0.5)));
        assert!(other.observe_together(&[&forage::EventBatch::new(events).unwrap()]).unwrap()[0].warnings.is_empty());
    }
    clock.set(START);
}

#[test]
fn every_figure_equals_a_recount_after_a_kill_a_restore_and_removals() {
    let (clock, [dir, killed, restored]) = (Clock::simulated(START), [(); 3].map(|()| tempfile::tempdir().unwrap()));
    let open = |dir: &Path| Engine::open(dir, keeping_slates(&clock)).unwrap();
    let engines = [open(dir.path())];
    trade(&engines, &clock);
    assert_equals_recount(&engines[0]);
    let all = |engine: &Engine| {
        (engine.stats(Span::Month, Grouping::Arm).unwrap(), engine.experiment(None).unwrap(), engine.arms())
    };

    // The files of an engine that is still open are what a kill leaves.
    for file in fs::read_dir(dir.path()).unwrap().map(|file| file.unwrap().path()).filter(|file| file.is_file()) {
        fs::copy(&file, killed.path().join(file.file_name().unwrap())).unwrap();
    }
    let backup = dir.path().join("backup");
    forage::back_up(&Location::Dir(dir.path().into()).open().unwrap(), &backup).unwrap();
    Store::restore(&backup, restored.path()).unwrap();
    for engine in [&killed, &restored].map(|dir| open(dir.path())) {
        assert_equals_recount(&engine);
        assert_eq!(all(&engine), all(&engines[0]));
    }

    let [engine] = engines;
    engine.delete_user(&UserKey::User("u3".into())).unwrap();
    assert_ledger_equals_recount(&engine);
    // Its square is so large that those of all other users vanish beside it.
    engine.observe(&[paid("u4", "i1", "purchase", 1e9)]).unwrap();
    let since = Some(START - 20 * MINUTE);
    engine.forget(&forage::Selection { kind: Some("purchase".into()), since, ..Default::default() }).unwrap();
    assert_ledger_equals_recount(&engine);
}

#[test]
fn replicas_share_one_experiment_and_one_set_of_figures() {
    let (Some(postgres), clock) = (POSTGRES.as_ref(), Clock::simulated(START)) else { return };
    let (location, settings) = (Location::Database(postgres.database().parse().unwrap()), keeping_slates(&clock));
    let engines = [(); 2].map(|()| Engine::open_at(&location, settings.clone()).unwrap());
    trade(&engines, &clock);
    engines.iter().for_each(assert_equals_recount);
    let login = Event { session: Some("s".into()), ..click("u1", "i1") };
    engines[0].observe(&[Event { user: None, ..login.clone() }, login]).unwrap();
    engines[0].delete_user(&UserKey::User("u1".into())).unwrap();
    engines[0].settle(START).unwrap();
    assert_ledger_equals_recount(&engines[1]);
    assert!(engines[1].experiment(None).unwrap().unwrap().arms.iter().all(|arm| arm.revenue > 0.0));
    engines[1].stop_experiment(1).unwrap();
    assert_eq!(engines[0].recommend(&request("u0", 1)).unwrap().arm, None);
}

#[test]
fn a_purchase_is_credited_to_the_slate_that_led_to_it_and_a_refund_follows() {
    let clock = Clock::simulated(START);
    let engine = shop(&clock);
    let named = show(&engine, "cy", "i3", "mail").id.map(|id| id.0);
    for (user, item) in [("ann", "i1"), ("bo", "i2"), ("di", "i4")] {
        show(&engine, user, item, "home");
    }
    engine.observe(&[click("ann", "i1"), click("di", "i4"), event("ed", "i5", "impression")]).unwrap();
    clock.set(START + 2 * DAY);
    show(&engine, "ann", "i1", "cart");
    let events = [
        paid("ann", "i1", "purchase", 20.1),
        Event { recommendation: named, ..paid("cy", "i3", "purchase", 7.0) },
        // Shown two days ago and never clicked, shown by the shop itself, and no purchase.
        paid("bo", "i2", "purchase", 100.0),
        paid("ed", "i5", "purchase", 100.0),
        paid("ann", "i1", "add_to_cart", 100.0),
        paid("ann", "i1", "remove_from_cart", 100.0),
    ];
    engine.observe(&events).unwrap();
    clock.set(START + 7 * DAY);
    engine
        .observe(&[
            paid("di", "i4", "purchase", 100.0),
            paid("ann", "i1", "refund", 5.2),
            paid("bo", "i2", "refund", 9.0),
        ])
        .unwrap();
    engine.observe(&[paid("cy", "i3", "purchase", -7.0)]).unwrap();
    assert_eq!(
        takings(&engine, Grouping::Placement),
        [("cart".into(), 0, 0.0), ("home".into(), 1, 14.9), ("mail".into(), 1, 0.0)]
    );
    assert!(engine.observe(&[paid("ann", "i1", "purchase", f64::NAN)]).is_err());
}

#[test]
fn amounts_come_from_files_once_and_leave_in_exports() {
    let (clock, dir) = (Clock::simulated(START), tempfile::tempdir().unwrap());
    let (engine, file) = (shop(&clock), dir.path().join("orders.csv"));
    show(&engine, "ann", "i1", "home");
    engine.settle(START).unwrap();
    let time = START + MINUTE / 2;
    fs::write(
        &file,
        format!("user,item,type,quantity,amount,time\nann,i1,purchase,2,123456.78,{time}\nbo,i1,purchase,1,3,{time}\n"),
    )
    .unwrap();
    for _ in 0..2 {
        engine.import(&Import::default().events(&file)).unwrap();
        assert_eq!(takings(&engine, Grouping::Placement), [("home".into(), 1, 123_456.78)]);
    }
    let (export, copy) = (dir.path().join("export"), Engine::in_memory(Settings::default()).unwrap());
    forage::export(&engine.copy_store().unwrap(), &export).unwrap();
    copy.import(&Import::default().events(&export)).unwrap();
    let event = copy.events_of(&UserKey::User("ann".into()), None, 9).unwrap().events.remove(0);
    assert_eq!((event.value, event.amount), (Some(2.0), Some(123_456.78)));
}

#[test]
fn an_outside_arm_is_judged_by_all_that_its_users_buy_once_assigned() {
    let clock = Clock::simulated(START);
    let engine = shop(&clock);
    let id = engine.start_experiment("", &arms(&["old=external:50", "new=default:50"])).unwrap();
    assert!(engine.start_experiment("", &arms(&["a=default:1", "b=greedy:1"])).is_err());
    let mut spent = BTreeMap::<String, f64>::new();
    for number in 0..600 {
        let (user, session) = (format!("u{number}"), Some(format!("s{number}")));
        engine.observe(&[paid(&user, "i9", "purchase", 1000.0)]).unwrap();
        // Half are served before they log in, and buy after.
        let key = if number % 2 == 0 { UserKey::User(user.clone()) } else { UserKey::Session(format!("s{number}")) };
        let arm = engine.recommend(&Request::default().n(1).addressed_to(Some(key))).unwrap().arm.unwrap();
        if arm == "old" || number % 3 == 0 {
            *spent.entry(arm).or_default() += 10.0;
            engine.observe(&[Event { session, ..paid(&user, "i9", "purchase", 10.0) }]).unwrap();
        }
    }
    clock.set(START + HOUR);
    engine.stop_experiment(id).unwrap();
    engine.observe(&[paid("u0", "i9", "purchase", 1000.0)]).unwrap();
    let result = engine.experiment(Some(id)).unwrap().unwrap();
    assert_eq!(BTreeMap::from_iter(result.arms.iter().map(|arm| (arm.arm.name.clone(), arm.revenue))), spent);
    assert_eq!(result.arms.iter().map(|arm| arm.users).sum::<u64>(), 600);
    assert_eq!(
        (result.measure, result.winner.as_deref(), result.is_split_uneven),
        (Some(Measure::Revenue), Some("old"), false)
    );
    assert!(
        result.summary.starts_with("old is ahead of new by ") && result.summary.contains("that is clear"),
        "{}",
        result.summary
    );
    assert_eq!(engine.recommend(&request("u0", 1)).unwrap().arm, None);
}

#[test]
fn a_restart_keeps_an_experiment_and_never_undoes_a_stop() {
    let (dir, given) = (tempfile::tempdir().unwrap(), arms(&["a=greedy:1", "b=default:1"]));
    let open = |arms: &[Arm], explore| {
        Engine::open(&dir, Settings { arms: arms.to_vec(), explore, ..Settings::default() }).unwrap()
    };
    let state = |engine: Engine| {
        let latest = engine.experiment(None).unwrap().unwrap();
        (latest.id, latest.is_running, latest.arms.iter().map(|arm| arm.users).sum::<u64>(), engine.arms().len())
    };
    open(&given, 0.1).recommend(&request("ann", 1)).unwrap();
    assert_eq!(state(open(&given, 0.3)), (1, true, 1, 2));
    // A command beside the server ends nothing, and a server without arms pauses it.
    assert_eq!(state(open(&[], 0.3)), (1, true, 1, 0));
    open(&[], 0.3).learn_in_background(1).unwrap().stop().unwrap();
    assert_eq!(state(open(&[], 0.3)), (1, false, 1, 0));
    assert_eq!(state(open(&given, 0.3)), (1, true, 1, 2));
    open(&given, 0.3).stop_experiment(1).unwrap();
    assert_eq!(state(open(&given, 0.3)), (1, false, 1, 0));
    assert_eq!(state(open(&arms(&["a=greedy:1", "c=default:1"]), 0.3)), (2, true, 0, 2));
    assert_eq!(open(&[], 0.3).experiments().unwrap().len(), 2);
}

#[test]
fn arms_may_differ_by_scenario() {
    let (engine, given) = (stocked(12), arms(&["a=default/home:1", "b=default/long:1"]));
    assert!(engine.start_experiment("", &given).is_err());
    for (name, n) in [("home", 2), ("long", 5), ("cart", 1)] {
        engine
            .put_scenario(name, &[("n".into(), n.into()), ("explore".into(), 0.1.into())].into_iter().collect())
            .unwrap();
    }
    engine.start_experiment("", &given).unwrap();
    let mut seen = BTreeSet::new();
    for (user, scenario) in (0..20).flat_map(|user| [(user, "home"), (user, "cart")]) {
        let slate = engine
            .recommend(&Request { scenario: Some(scenario.into()), ..Request::for_user(format!("u{user}")) })
            .unwrap();
        seen.insert(format!("{scenario} {} {}", slate.arm.unwrap(), slate.items.len()));
    }
    let users = Vec::from_iter((0..20).map(|user| UserKey::User(format!("u{user}"))));
    let batch = engine.recommend_many(&users, &Request::default().scenario("home")).unwrap();
    seen.extend(batch.into_iter().map(|slate| format!("home {} {}", slate.arm.unwrap(), slate.items.len())));
    assert_eq!(Vec::from_iter(seen), ["cart a 1", "cart b 1", "home a 2", "home b 5"]);
    assert_eq!(takings(&engine, Grouping::Placement), [("cart".into(), 0, 0.0), ("home".into(), 0, 0.0)]);
}
