//! How the arms of an experiment compare.

use axum::extract::State;
use axum::response::Response;
use forage::{ArmResult, Estimate, Experiment, ItemGroup, now};
use maud::{Markup, html};

use super::overview::MONTH;
use super::widgets::{ago, count, percent, table};
use super::{layout, overview};
use crate::problem::Answer;
use crate::service::Shared;

pub(super) async fn page(State(service): Shared) -> Answer<Response> {
    layout::page(service, "Experiments", |_, engine| {
        let (experiment, now) = (engine.experiment(), now());
        let span = experiment.as_ref().map_or(MONTH, |experiment| (now - experiment.since).clamp(1, MONTH));
        Ok(html! {
            div.heading { h1 { "Experiments" } }
            div.grid data-live="/experiments" {
                section.card.wide {
                    @if let Some(experiment) = &experiment { (results(experiment)) } @else {
                        h2 { "No experiment has been run" }
                        p { "Start the server with an arm for each policy, and its share of the users. A user stays in one arm." }
                        pre { "forage serve --dir shop \\\n  --arm control=greedy:50 \\\n  --arm curious=default@0.2:50" }
                    }
                }
                section.card {
                    h2 { "This shows exploration's cost, not its gain" }
                    p {
                        "The arms share one model. What one arm learns by exploring, the others use at once without paying for it. "
                        "So an arm that explores less should look better here, by about what exploring costs."
                    }
                    p { "For the gain, look at the clicks that are now earned by items that exploring found." }
                }
                (overview::found_items(engine, engine.group_report(ItemGroup::Found, now, 8), &engine.activity(now, span, 1).totals))
            }
        })
    })
    .await
}

fn results(Experiment { since, is_running, arms }: &Experiment) -> Markup {
    let shares: f32 = arms.iter().map(|result| result.arm.share).sum();
    let rate = |rate: Option<Estimate>, show: fn(f64) -> String| match rate
        .map(|rate| (rate.value, rate.rate_interval()))
    {
        Some((value, [low, high])) => html! { b { (show(value)) } br; span.faint { (show(low)) " to " (show(high)) } },
        None => html! { span.faint { "too few users" } },
    };
    let rows = html! {
        @for (at, ArmResult { arm, counts, click_rate, reward_rate }) in arms.iter().enumerate() {
            tr {
                td {
                    b { (arm.name) } br;
                    span.faint {
                        (arm.policy)
                        @if arm.policy == forage::Policy::Default { ", explore " (arm.explore.unwrap_or_default()) }
                    }
                }
                td { (percent((arm.share / shares).into())) }
                td { (count(counts.impressions)) }
                td { (rate(*click_rate, |rate| format!("{:.2}%", 100.0 * rate))) }
                td { (rate(*reward_rate, |rate| format!("{:.2}", 100.0 * rate))) }
                td { @if let Some((own, first)) = click_rate.zip(arms[0].click_rate).filter(|_| at > 0) { (difference(own.minus(first))) } }
            }
        }
    };
    html! {
        h2 { "Results" span.tag { @if *is_running { "running" } @else { "ended" } } }
        p.faint {
            "Started " (ago(*since)) ". The 95% intervals take the user as the unit, and need clicks from " (ArmResult::FEWEST_USERS)
            " users. They hold for one look: decide beforehand when to stop."
        }
        (table(&["Arm", "Users", "Items shown", "Click rate", "Reward per 100 shown", "Click rate against the first"], rows))
    }
}

fn difference(gap: Estimate) -> Markup {
    let [value, low, high] = [0.0, -1.0, 1.0].map(|side| format!("{:+.2}", 100.0 * (gap.value + side * gap.margin())));
    html! {
        b { (value) " points" }
        @if gap.value.abs() <= gap.margin() { span.tag { "not clear" } }
        br;
        span.faint { (low) " to " (high) }
    }
}
