//! Starting and stopping experiments, and how their arms compare.

use axum::Form;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use forage::{Arm, ArmResult, Engine, Experiment, Gain, ItemGroup, Measure, Policy, Result, Span, now};
use maud::{Markup, html};
use serde::Deserialize;

use super::widgets::{ago, click_rate, count, money, notice, percent};
use super::{layout, overview};
use crate::problem::Answer;
use crate::service::Shared;

const TAB: &str = "Experiments";

#[derive(Deserialize)]
pub(super) struct Choice {
    id: Option<i64>,
}

#[derive(Deserialize)]
pub(super) struct Draft {
    name: String,
    /// One to a line.
    arms: String,
}

pub(super) async fn page(State(service): Shared, Query(Choice { id }): Query<Choice>) -> Answer<Response> {
    let draft = Draft { name: String::new(), arms: "old=external:50\nforage=default:50".to_owned() };
    layout::page(service, TAB, move |_, engine| content(engine, id, &draft, None)).await
}

pub(super) async fn start(State(service): Shared, Form(draft): Form<Draft>) -> Answer<Response> {
    let (name, lines) = (draft.name.trim().to_owned(), draft.arms.clone());
    let start = move |engine: &Engine| {
        let arms =
            lines.lines().map(str::trim).filter(|line| !line.is_empty()).map(str::parse).collect::<Result<Vec<Arm>>>();
        layout::unless_invalid(arms.and_then(|arms| engine.start_experiment(&name, &arms)))
    };
    let Err(refusal) = service.blocking(start).await? else { return Ok(Redirect::to("/experiments").into_response()) };
    let page = layout::page(service, TAB, move |_, engine| content(engine, None, &draft, Some(&refusal))).await?;
    Ok((StatusCode::UNPROCESSABLE_ENTITY, page).into_response())
}

#[derive(Deserialize)]
pub(super) struct Stop {
    id: i64,
}

pub(super) async fn stop(State(service): Shared, Form(Stop { id }): Form<Stop>) -> Answer<Redirect> {
    service.blocking(move |engine| engine.stop_experiment(id)).await.map(|()| Redirect::to("/experiments"))
}

fn content(engine: &Engine, id: Option<i64>, draft: &Draft, refusal: Option<&str>) -> Result<Markup> {
    let (experiment, all, now) = (engine.experiment(id)?, engine.experiments()?, now());
    let running = experiment.as_ref().filter(|experiment| experiment.is_running);
    let found = engine.group_report(ItemGroup::Found, now, 8);
    Ok(html! {
        div.heading { h1 { "Experiments" } }
        @if let Some(refusal) = refusal { (notice(refusal)) }
        div.grid {
            @if let Some(experiment) = &experiment {
                section.card.wide data-live={ "/experiments?id=" (experiment.id) } { (results(experiment)) }
            }
            @if let Some(running) = running {
                form.card method="post" action="/experiments/stop" {
                    h2 { "Stop it" }
                    p.faint { "The results are kept, and everybody is served by the server's own policy again." }
                    input type="hidden" name="id" value=(running.id);
                    p { label { input type="checkbox" required; " I know that it cannot be resumed" } }
                    button { "Stop the experiment" }
                }
            } @else if engine.arms().is_empty() {
                (form(draft))
            }
            @if all.len() > 1 {
                section.card {
                    h2 { "All experiments" }
                    ul { @for (id, name) in &all { li { a href={ "/experiments?id=" (id) } { (id) ". " (name) } } } }
                }
            }
            section.card {
                h2 { "Between Forage's own arms, this shows exploration's cost, not its gain" }
                p {
                    "They share one model. What one arm learns by exploring, the others use at once without paying for it. "
                    "So an arm that explores less should look better, by about what exploring costs."
                }
                p { "For the gain, look at the clicks that are now earned by items that exploring found." }
            }
            (overview::found_items(engine, found, &engine.activity(now, Span::Month.length(), 1).totals))
        }
    })
}

fn form(Draft { name, arms }: &Draft) -> Markup {
    html! {
        form.card.fields method="post" action="/experiments" {
            h2 { "Start an experiment" }
            label { "Name" input name="name" value=(name) placeholder="Against the old recommender"; }
            label { "Arms" textarea name="arms" rows="3" required spellcheck="false" { (arms) } }
            p.faint {
                "One to a line, as for " code { "--arm" } ": a name, a policy and a share of the users, as in "
                code { "bold=default@0.4:10" } ". Users of an " code { "external" } " arm get no items, so your application "
                "must then show its own. The others are compared with the first."
            }
            button.main { "Start the experiment" }
        }
    }
}

fn results(experiment: &Experiment) -> Markup {
    let Experiment { name, since, ended, is_running, arms, measure, summary, is_split_uneven, .. } = experiment;
    let shares: f32 = arms.iter().map(|result| result.arm.share).sum();
    html! {
        h2 { (name) span.tag { @if *is_running { "running" } @else { "ended" } } }
        p.verdict { (summary) }
        @if *is_split_uneven {
            (notice("The users are not split as was asked, by more than chance explains, so do not trust these results. \
                     Check that the application asks Forage for every user, in every arm, with the same id."))
        }
        div.arms { @for result in arms { (arm(result, result.arm.share / shares, *measure, experiment)) } }
        p.faint {
            "Started " (ago(*since)) @if let Some(ended) = ended { ", and ended " (ago(*ended)) }
            ". Orders and revenue are all that an arm's users bought after their first request, less refunds. "
            "The 95% intervals hold however often you look."
        }
    }
}

fn arm(result: &ArmResult, share: f32, measure: Option<Measure>, experiment: &Experiment) -> Markup {
    let ArmResult { arm, users, counts, orders, revenue, gain, .. } = result;
    html! {
        div.arm {
            h3 { (arm.name) @if experiment.winner.as_ref() == Some(&arm.name) { span.tag { "winner" } } }
            p.faint {
                @if arm.external { "your own recommender" } @else { (arm.policy) }
                @if let Some(explore) = arm.explore.filter(|_| arm.policy != Policy::Greedy) { ", explore " (explore) }
                @if let Some(scenario) = &arm.scenario { ", scenario " (scenario) }
                ", for " (percent(share.into())) " of users"
            }
            dl {
                dt { "Users" } dd { (count(users)) }
                dt { "Items shown" } dd { (count(counts.impressions)) }
                dt { "Click rate" } dd { (click_rate(*counts)) }
                dt { "Orders" } dd { (count(orders)) }
                dt { "Revenue" } dd { (money(*revenue)) }
                dt { "Revenue per user" } dd { (money(revenue / *users as f64)) }
                @if let Some((gain, measure)) = gain.zip(measure) {
                    dt { "Against " (experiment.arms[0].arm.name) ", in " (measure) " per user" } dd { (difference(gain)) }
                }
            }
        }
    }
}

fn difference(gain: Gain) -> Markup {
    let [value, low, high] = gain.in_words();
    html! { b { (value) } @if !gain.is_clear() { span.tag { "not clear" } } br; span.faint { (low) " to " (high) } }
}
