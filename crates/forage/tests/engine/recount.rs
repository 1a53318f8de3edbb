//! Every figure of the stats and the dashboard, as a warehouse would work it out from an export.

use std::collections::{BTreeMap, BTreeSet};

use forage::{Counts, Engine, Grouping, Millis, Span, StatsRow, Totals};
use forage_data::{DAY, HOUR, parse_time};
use serde_json::Value;

pub struct Export {
    events: Vec<Value>,
    impressions: Vec<Value>,
    assignments: Vec<Value>,
    items: Vec<Value>,
}

impl Export {
    pub fn of(engine: &Engine) -> Self {
        let folder = tempfile::tempdir().unwrap();
        forage::export(&engine.copy_store().unwrap(), folder.path()).unwrap();
        let [events, impressions, assignments, items] = ["events", "impressions", "assignments", "items"].map(|name| {
            let text = std::fs::read_to_string(folder.path().join(format!("{name}.jsonl"))).unwrap();
            text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
        });
        Self { events, impressions, assignments, items }
    }

    /// The impressions of Forage's own slates.
    fn served(&self) -> impl Iterator<Item = &Value> {
        self.impressions.iter().filter(|line| line["external"] == false && !line["recommendation"].is_null())
    }
}

fn time_of(value: &Value) -> Millis {
    parse_time(value.as_str().unwrap()).unwrap()
}

fn stats(export: &Export, since: Millis, by: Grouping) -> Vec<StatsRow> {
    let is_within = |line: &Value, key: &str| time_of(&line[key]) >= since;
    let name = |line: &Value| match by {
        Grouping::Arm => line["arm"].as_str().filter(|arm| !arm.is_empty()).map(String::from),
        _ if line["recommendation"].is_null() || line["external"] == true => None,
        Grouping::Placement => Some(line["placement"].as_str()?.to_owned()),
        Grouping::Day => Some(line["time"].as_str()?[..10].to_owned()),
    };
    let (mut rows, mut users) = (BTreeMap::<String, StatsRow>::new(), BTreeSet::new());
    for line in export.impressions.iter().filter(|line| is_within(line, "time")) {
        let Some(name) = name(line) else { continue };
        let row = rows.entry(name.clone()).or_default();
        row.impressions += 1;
        row.clicks += i64::from(line["outcome"] == "clicked");
        row.recommendations += i64::from(line["position"] == 0);
        row.users += i64::from(
            by != Grouping::Arm && users.insert((name, line["user"].to_string(), line["session"].to_string())),
        );
    }
    for line in export.assignments.iter().filter(|line| by == Grouping::Arm && is_within(line, "last_request")) {
        rows.entry(name(line).unwrap()).or_default().users += 1;
    }
    for line in export.events.iter().filter(|line| is_within(line, "time")) {
        let Some(name) = name(line) else { continue };
        let (row, is_order) = (rows.entry(name).or_default(), line["type"] == "purchase");
        row.orders += i64::from(is_order);
        row.revenue += revenue(line);
    }
    rows.into_iter()
        .map(|(name, row)| StatsRow { name, revenue: (row.revenue * 100.0).round() / 100.0, ..row })
        .collect()
}

pub fn assert_stats(engine: &Engine, export: &Export) {
    let now = engine.settings().clock.now();
    for &span in Span::ALL {
        for by in [Grouping::Placement, Grouping::Arm, Grouping::Day] {
            let rows = engine.stats(span, by).unwrap();
            assert!(rows.iter().any(|row| row.revenue != 0.0 && row.clicks > 0), "{span} by {by:?}: {rows:?}");
            assert_eq!(rows, stats(export, span.start(now), by), "{span} by {by:?}");
        }
    }
}

/// The figures of each arm of the only experiment, and the spread of its users' revenue.
pub fn assert_experiment(engine: &Engine, export: &Export) {
    let (experiment, sums) =
        (engine.experiment(None).unwrap().unwrap(), engine.copy_store().unwrap().arm_sums(1).unwrap());
    for row in stats(export, 0, Grouping::Arm) {
        let arm = experiment.arms.iter().find(|arm| arm.arm.name == row.name).unwrap();
        let counts = [arm.users, arm.recommendations, arm.counts.impressions, arm.counts.clicks, arm.orders];
        let recounts = [row.users, row.recommendations, row.impressions, row.clicks, row.orders];
        assert_eq!((counts, arm.revenue), (recounts.map(|count| count as u64), row.revenue), "{}", row.name);

        let mut spent = BTreeMap::<String, f64>::new();
        for line in export.events.iter().filter(|line| line["arm"] == *row.name) {
            *spent.entry(line["user"].to_string()).or_default() += revenue(line);
        }
        let (squares, kept) = (spent.values().map(|total| total * total).sum::<f64>(), sums[&row.name].revenue);
        assert!((kept.squares - squares).abs() < 1e-9 * squares, "{kept:?} against {squares}");
        assert_eq!(kept.nonzero as usize, spent.values().filter(|total| total.abs() > 1e-6).count());
    }
}

fn revenue(line: &Value) -> f64 {
    line["amount"].as_f64().unwrap() * if line["type"] == "purchase" { 1.0 } else { -1.0 }
}

/// Each point of the overview's charts, its coverage, and each item's trials. Every answer must have come at the time of
/// its slate. `arrived` gives the time of an item that came after the first recommendation.
pub fn assert_charts(engine: &Engine, export: &Export, arrived: impl Fn(&str) -> Option<Millis>) {
    let (now, mut was_found) = (engine.settings().clock.now(), BTreeMap::new());
    let totals_of = |line: &Value| {
        let (item, time) = (line["item"].as_str().unwrap(), time_of(&line["time"]));
        let (is_tried, is_clicked) = (line["explored"] == true, line["outcome"] == "clicked");
        if !is_tried || is_clicked {
            was_found.entry(item.to_owned()).or_insert(is_tried);
        }
        let counts = Counts { impressions: 1, clicks: is_clicked.into() };
        let counts_if = |belongs| if belongs { counts } else { Counts::default() };
        let answers =
            export.events.iter().filter(|event| ["user", "item", "time"].iter().all(|key| event[key] == line[key]));
        let weight =
            |event: &Value| [("click", 1.0), ("purchase", 4.0)].iter().find(|it| event["type"] == it.0).map(|it| it.1);
        let slates = u64::from(line["position"] == 0);
        let totals = Totals {
            slates,
            all: counts,
            explored: counts_if(is_tried),
            new: counts_if(arrived(item).is_some_and(|since| time < since + 7 * DAY)),
            found: counts_if(!is_tried && was_found[item]),
            reward: answers.filter_map(weight).sum(),
            cost: slates as f64 * line["cost"].as_f64().unwrap(),
        };
        (time, totals)
    };
    let served = Vec::from_iter(export.served().map(totals_of));
    let assert_sum = |shown: Totals, start: Millis, end: Millis| {
        let mut sum = Totals::default();
        served.iter().filter(|(time, _)| (start..end).contains(time)).for_each(|&(_, totals)| sum += totals);
        assert!((shown.cost - sum.cost).abs() < 1e-4, "{shown:?} against {sum:?}");
        assert_eq!(shown, Totals { cost: shown.cost, ..sum }, "from {start} to {end}");
    };
    for &span in Span::ALL {
        let (start, activity) = (span.start(now), engine.activity(now, now - span.start(now) + 1, 48));
        activity.periods.iter().for_each(|&(start, totals)| assert_sum(totals, start, start + activity.period));
        let first_hour = (start + HOUR - 1) / HOUR * HOUR;
        assert_sum(activity.totals, if span == Span::Hour { start } else { first_hour }, Millis::MAX);
        let within = export.served().filter(|line| time_of(&line["time"]) >= start);
        let shown = BTreeSet::from_iter(within.map(|line| line["item"].as_str()));
        assert_eq!((activity.items_shown, activity.items), (shown.len(), export.items.len()), "{span}");
        if span == Span::Month {
            let Totals { explored, new, cost, .. } = activity.totals;
            assert!(explored.clicks > 0 && new.impressions > 0 && cost > 0.0, "{:?}", activity.totals);
        }
    }
    for item in export.items.iter().map(|line| line["item"].as_str().unwrap()) {
        let own = Vec::from_iter(export.impressions.iter().filter(|line| line["item"] == item));
        let clicks = own.iter().filter(|line| line["outcome"] == "clicked").count() as u64;
        let report = engine.item_report(item, now).unwrap();
        assert_eq!(report.trials, Counts { impressions: own.len() as u64, clicks }, "{item}");
        assert_eq!(report.was_found, was_found.get(item) == Some(&true), "{item}");
    }
}
