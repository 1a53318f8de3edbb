//! How serving is going.

use axum::extract::{Query, State};
use axum::response::Response;
use forage::{Activity, Engine, GroupReport, Grouping, ItemGroup, Millis, Span, StatsRow, Status, Totals, now};
use forage_data::{DAY, HOUR, MINUTE};
use forage_lab::chart::{Chart, Line, Point, Scale};
use maud::{Markup, html};
use serde::Deserialize;

use super::layout;
use super::widgets::{ago, chart, count, counted, item_table, money, notice, percent, placement, share, table, tile};
use crate::problem::Answer;
use crate::service::{Service, Shared};

const PERIODS: usize = 48;
const LISTED: usize = 6;

#[derive(Deserialize)]
pub(super) struct Ask {
    #[serde(default)]
    span: Span,
}

pub(super) async fn page(State(service): Shared, Query(Ask { span }): Query<Ask>) -> Answer<Response> {
    layout::page(service, "Overview", move |service, engine| {
        let (status, now) = (engine.status()?, now());
        let activity = engine.activity(now, now - span.start(now) + 1, PERIODS);
        let totals = |span| engine.totals(span, Grouping::Placement);
        let ((placements, month), is_away) = match totals(span).and_then(|rows| Ok((rows, totals(Span::Month)?))) {
            Err(error) if error.is_passing() => (Default::default(), true),
            totals => (totals?, false),
        };
        Ok(html! {
            div.heading {
                h1 { "Overview" }
                nav.spans {
                    @for &other in Span::ALL {
                        a href={ "/?span=" (other) } aria-current=[(other == span).then_some("true")] { (other) }
                    }
                }
            }
            div data-live={ "/?span=" (span) } {
                (notices(&status, &sum(&month)))
                @if is_away {
                    (notice("The database cannot be reached, so there are no figures. Slates are served from memory."))
                } @else if placements.is_empty() {
                    (first_steps(service, &status, span))
                } @else {
                    (tiles(engine, &sum(&placements), &activity))
                    div.grid {
                        (by_placement(placements))
                        @for figure in charts(&activity, now) { (chart(&figure)) }
                        (new_items(engine, engine.group_report(ItemGroup::New, now, LISTED)))
                        (found_items(engine, engine.group_report(ItemGroup::Found, now, LISTED), &activity.totals))
                    }
                }
                div.grid { (models(&status)) (latency(service)) }
            }
        })
    })
    .await
}

pub(super) fn sum(rows: &[StatsRow]) -> StatsRow {
    rows.iter().fold(StatsRow::default(), |sum, row| StatsRow {
        recommendations: sum.recommendations + row.recommendations,
        impressions: sum.impressions + row.impressions,
        clicks: sum.clicks + row.clicks,
        orders: sum.orders + row.orders,
        revenue: sum.revenue + row.revenue,
        ..sum
    })
}

fn rate(row: &StatsRow) -> String {
    percent(row.clicks as f64 / row.impressions as f64)
}

fn by_placement(mut placements: Vec<StatsRow>) -> Markup {
    const MOST: usize = 20;
    placements.sort_by_key(|row| -row.recommendations);
    let rows = html! {
        @for row in placements.iter().take(MOST) {
            tr {
                td { (placement(&row.name)) } td { (money(row.revenue)) } td { (count(row.orders)) }
                td { (rate(row)) } td { (count(row.clicks)) } td { (count(row.recommendations)) }
            }
        }
    };
    html! {
        section.card.wide #placements {
            h2 { "By placement" }
            p.faint {
                "A purchase is credited to the recommendation on which its item was clicked in the "
                (forage::CREDIT_WINDOW / DAY) " days before, or else shown in the day before. Some of it would have been "
                "bought anyway: only an " a href="/experiments" { "experiment" } " tells what Forage adds."
                @if placements.len() > MOST { " These are the busiest of " (count(placements.len())) " placements." }
            }
            (table(&["Placement", "Revenue", "Orders", "Click rate", "Clicks", "Recommendations"], rows))
        }
    }
}

fn notices(status: &Status, month: &StatsRow) -> Markup {
    html! {
        @if !status.has_model && status.items > 0 {
            (notice("Recommendations are not personal yet, because there is no model. They go by popularity until about \
                     a hundred events have arrived."))
        }
        @if status.clicks_have_stopped {
            (notice("Clicks have stopped arriving, so skips are paused. Check the feed of events."))
        } @else if month.recommendations > 0 && month.clicks == 0 {
            (notice(html! {
                "No recommendation of the last month has been clicked. Send each click to " code { "POST /v1/events" }
                " with the same user and item, or exploring teaches nothing."
            }))
        }
        @if status.lost_slates > 0 {
            (notice(format!("{} could not be logged. Check the database.", counted(status.lost_slates, "recommendation"))))
        }
    }
}

fn first_steps(service: &Service, status: &Status, span: Span) -> Markup {
    let requests = service.requests_for_slates();
    let key = if service.config.is_keyless() { "" } else { " -H \"Authorization: Bearer $APP_KEY\"" };
    let curl = |method: &str, path: &str, body: &str| {
        let address = service.config.listen;
        format!(
            "curl -X {method} http://{address}/v1/{path} -H 'Content-Type: application/json'{key} \\\n  -d '{body}'"
        )
    };
    html! {
        div.grid {
            section.card.wide {
                h2 { "No recommendation has been logged in the last " (span) }
                @if requests > 0 {
                    p { "This server has had " (counted(requests, "request")) " for one. Only those that name a user or a session, "
                        "leave " code { "track" } " on and get items are logged." }
                }
                p.faint { "It has " (counted(status.items, "item")) " and " (counted(status.events, "event")) "." }
                @if status.items == 0 {
                    p { "Describe your items. This is optional, but it gives them names here and lets new ones start well." }
                    pre { (curl("PUT", "items", r#"[{"item": "tea", "title": "Green tea"}, {"item": "mug", "title": "Mug"}]"#)) }
                }
                @if status.events == 0 {
                    p { "Send what people do, or train on a log that you have with " code { "forage train" } "." }
                    pre { (curl("POST", "events", r#"[{"user": "ann", "item": "tea"}]"#)) }
                }
                p { "Ask for recommendations, and send the clicks on them as events." }
                pre { (curl("POST", "recommend", r#"{"user": "ann"}"#)) }
            }
        }
    }
}

fn tiles(engine: &Engine, served: &StatsRow, Activity { totals, items_shown, items, .. }: &Activity) -> Markup {
    let (usual, arms) = (engine.settings().explore, engine.arms());
    let limits = arms
        .iter()
        .filter(|arm| !arm.external)
        .map(|arm| if arm.policy == forage::Policy::Greedy { 0.0 } else { arm.explore.unwrap_or(usual) });
    let budget = match limits.reduce(f32::max) {
        Some(limit) => format!("of expected clicks; the highest limit of an arm is {}", percent(limit.into())),
        None => format!("of expected clicks; the limit is {}", percent(usual.into())),
    };
    html! {
        div.tiles {
            (tile("Revenue", money(served.revenue), &format!("credited, from {}", counted(served.orders, "order"))))
            (tile("Clicks", count(served.clicks), &format!("on {}", counted(served.recommendations, "recommendation"))))
            (tile("Click rate", rate(served), &format!("of {} shown", counted(served.impressions, "item"))))
            (tile("Coverage", share(*items_shown as u64, *items as u64), &format!("{} of {} shown", count(items_shown), counted(items, "item"))))
            (tile("Exploring", share(totals.explored.impressions, totals.all.impressions), "of places went to items being tried"))
            (tile("Its cost", percent(totals.cost / totals.slates as f64), &budget))
        }
    }
}

fn charts(activity: &Activity, now: Millis) -> [Chart<'static>; 4] {
    let (unit, x_label, per) = match activity.periods.first().map_or(0, |(start, _)| now - start) {
        age if age < 4 * MINUTE => (1000, "seconds ago", "a second"),
        age if age < 3 * HOUR => (MINUTE, "minutes ago", "a minute"),
        age if age < 3 * DAY => (HOUR, "hours ago", "an hour"),
        _ => (DAY, "days ago", "a day"),
    };
    // `value` is given a period's totals and its length in units.
    let line = |name, colour, value: fn(&Totals, f64) -> f64| {
        let point = |(start, totals): &(Millis, Totals)| {
            let length = activity.period.min(now - start + 1);
            // A period that has barely begun would only add noise.
            let is_telling = 3 * length >= activity.period || activity.periods.len() == 1;
            let value = value(totals, length.max(activity.period / 3) as f64 / unit as f64);
            let step = (start + length - now) as f64 / unit as f64;
            (is_telling && value.is_finite()).then_some(Point { step, value, stderr: 0.0 })
        };
        Line { name, colour, points: activity.periods.iter().filter_map(point).collect() }
    };
    fn of(part: u64, whole: u64) -> f64 {
        100.0 * part as f64 / whole as f64
    }
    let chart = |title, y_label, lines| Chart { title, x_label, y_label, scale: Scale::FromZero, lines };
    [
        chart(
            "Clicks and reward",
            per,
            vec![
                line("clicks", 0, |totals, units| totals.all.clicks as f64 / units),
                line("reward", 2, |totals, units| totals.reward / units),
            ],
        ),
        chart(
            "Click rate",
            "%",
            vec![
                line("all items", 0, |totals, _| of(totals.all.clicks, totals.all.impressions)),
                line("items being tried", 4, |totals, _| of(totals.explored.clicks, totals.explored.impressions)),
            ],
        ),
        chart(
            "Exploration: its share and its cost",
            "%",
            vec![
                line("places given to items being tried", 4, |totals, _| {
                    of(totals.explored.impressions, totals.all.impressions)
                }),
                line("expected clicks given up", 1, |totals, _| 100.0 * totals.cost / totals.slates as f64),
            ],
        ),
        chart(
            "Where clicks come from",
            "% of clicks",
            vec![
                line("new items", 3, |totals, _| of(totals.new.clicks, totals.all.clicks)),
                line("items that exploring found", 2, |totals, _| of(totals.found.clicks, totals.all.clicks)),
            ],
        ),
    ]
}

fn new_items(engine: &Engine, roll: GroupReport) -> Markup {
    html! {
        section.card {
            h2 { "New items" }
            @if roll.count == 0 {
                p.faint { "None has arrived in the last week. One that is sent to " code { "PUT /v1/items" } " can be tried at once." }
            } @else {
                p.faint { (count(roll.count)) " arrived in the last week, and " (count(roll.tried)) " have been shown." }
                (item_table(engine, &roll.best))
            }
        }
    }
}

pub(super) fn found_items(engine: &Engine, roll: GroupReport, totals: &Totals) -> Markup {
    html! {
        section.card {
            h2 { "What exploring found" }
            @if roll.count == 0 {
                p.faint { "Nothing yet. An item is found when it is clicked on trial, before it has ever been among anybody's likeliest." }
            } @else {
                p.faint {
                    "Clicked on trial before being among anybody's likeliest: " (counted(roll.count, "item")) ". On merit they now earn "
                    b { (counted(totals.found.clicks, "click")) } ", " (share(totals.found.clicks, totals.all.clicks)) " of all."
                }
                (item_table(engine, &roll.best))
            }
        }
    }
}

fn models(status: &Status) -> Markup {
    let rows = html! {
        @for version in status.versions.iter().rev() {
            tr {
                td { "Version " (version.number) @if Some(version.number) == status.version { span.tag { "serving" } } }
                td { (ago(version.time)) }
                td { (count(version.events)) }
            }
        }
    };
    html! {
        section.card {
            h2 { "Models" @if status.is_training { span.tag.trial { "training now" } } }
            p.faint {
                @if !status.is_leader { "Another replica trains. " }
                @else { "Fine-tuned " (counted(status.tunings, "time")) " since the server started. " }
                @if let Some((time, outcome)) = status.last_retrain { "The last training, " (ago(time)) ", " (in_words(outcome)) "." }
                @else if status.versions.is_empty() { "The first training starts by itself at 200 events." }
            }
            @if !status.versions.is_empty() { (table(&["Model", "Trained", "Events"], rows)) }
        }
    }
}

fn latency(service: &Service) -> Markup {
    let routes: Vec<_> =
        service.metrics.latencies().into_iter().filter(|route| route.name.starts_with("/v1/")).collect();
    let rows = html! {
        @for route in &routes {
            tr {
                td { code { (route.name) } }
                td { (count(route.requests)) }
                @for seconds in [route.median, route.p99] { td { (format!("{:.2} ms", 1000.0 * seconds)) } }
            }
        }
    };
    html! {
        section.card {
            h2 { "Latency" }
            @if routes.is_empty() {
                p.faint { "Nothing has called the HTTP API since this server started." }
            } @else {
                p.faint { "Of the HTTP API, since this server started." }
                (table(&["Route", "Requests", "Median", "p99"], rows))
            }
        }
    }
}

fn in_words(outcome: &str) -> &'static str {
    match outcome {
        "published" => "was published",
        "worse" => "did worse than the model in service and was dropped",
        "too_small" => "had too few events",
        _ => "was overtaken by another",
    }
}
