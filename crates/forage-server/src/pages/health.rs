//! Whether the application sends what Forage needs, and what to do if not.

use axum::extract::State;
use axum::response::Response;
use forage::{Intake, Span, StatsRow, TypeIntake, WarningKind};
use forage_data::Meaning;
use maud::{Markup, html};

use super::widgets::{ago, count, counted, item_link, money, table};
use super::{layout, overview};
use crate::problem::Answer;
use crate::service::Shared;

/// Something that looks wrong, and its remedy.
struct Finding {
    what: String,
    remedy: &'static str,
    example: Option<String>,
}

pub(super) async fn page(State(service): Shared) -> Answer<Response> {
    layout::page(service, "Health", |service, engine| {
        let (intake, served) = (engine.intake(), overview::sum(&engine.totals(Span::Day, Default::default())?));
        let findings = Vec::from_iter(gaps(&intake, &served, service.requests_for_slates()).chain(oddities(&intake)));
        let types = html! {
            @for (name, TypeIntake { meaning, events, matched, .. }) in &intake.types {
                tr {
                    td { (name) } td { (meaning) } td { (count(events)) }
                    @if is_like(*meaning) { td { (count(matched)) } td { (count(events - matched)) } } @else { td { "–" } td { "–" } }
                }
            }
        };
        let recent = html! {
            @for event in &intake.recent {
                tr {
                    td { (item_link(engine, &event.item)) }
                    td.text {
                        (event.kind) @if let Some(amount) = event.amount { " " (money(amount)) }
                        @if event.is_matched { " " span.tag { "matched" } }
                        @if !event.has_user { " " span.tag.trial { "no user" } }
                    }
                    td { (ago(event.received)) }
                }
            }
        };
        Ok(html! {
            div.heading { h1 { "Is my integration right?" } }
            div.grid data-live="/health" {
                section.card.wide #findings { (checklist(&findings)) }
                @if !intake.types.is_empty() {
                    section.card #types {
                        h2 { "Events by type" }
                        p.faint { "A like is matched if its item was in one of its user's slates. Those from search or menus are not." }
                        (table(&["Type", "Taken as", "Events", "Matched", "No slate"], types))
                    }
                    section.card #recent { h2 { "The last few received" } (table(&["Item", "Event", "When"], recent)) }
                }
            }
        })
    })
    .await
}

fn checklist(findings: &[Finding]) -> Markup {
    html! {
        h2 { @if findings.is_empty() { "Nothing looks wrong" } @else { (counted(findings.len(), "thing")) " to look at" } }
        p.faint { "This goes by the events that this server has been sent since it started, and the last day's slates." }
        @for Finding { what, remedy, example } in findings {
            p.notice {
                b { (what) "." } " " (remedy)
                @if let Some(example) = example { br; span.faint { "The latest: " (example) "." } }
            }
        }
    }
}

fn is_like(meaning: Meaning) -> bool {
    meaning.usual_weight() > 0.0
}

/// What should have been sent, and was not.
fn gaps(intake: &Intake, served: &StatsRow, requests: u64) -> impl Iterator<Item = Finding> {
    let sum = |belongs: fn(Meaning) -> bool, figure: fn(&TypeIntake) -> u64| -> u64 {
        intake.types.values().filter(|counts| belongs(counts.meaning)).map(figure).sum()
    };
    let (likes, matched) = (sum(is_like, |counts| counts.events), sum(is_like, |counts| counts.matched));
    let unpriced = sum(|meaning| meaning == Meaning::Purchase, |counts| counts.events - counts.with_amount);
    let checks = [
        (intake.types.is_empty(), "No event has arrived".into(), "Send each click and purchase to POST /v1/events."),
        (
            served.recommendations == 0 && requests == 0,
            "No recommendation has been asked for".into(),
            "Call POST /v1/recommend with the user or the session.",
        ),
        (
            served.recommendations == 0 && requests > 0,
            "No recommendation has been logged".into(),
            "Give each request a user or a session, and leave track on. Otherwise nothing is learned from it.",
        ),
        (
            served.recommendations > 0 && likes > 0 && matched == 0,
            format!("{} matched no slate, and none matched one", counted(likes, "like")),
            "Send a click with the user or session, the item and the placement that its request had, or with its recommendation.",
        ),
        (
            unpriced > 0,
            format!("{} had no amount", counted(unpriced, "purchase")),
            "Send what was paid as amount, or revenue will be too low.",
        ),
    ];
    checks.into_iter().filter(|check| check.0).map(|(_, what, remedy)| Finding { what, remedy, example: None })
}

/// What was odd about the events that were sent.
fn oddities(intake: &Intake) -> impl Iterator<Item = Finding> {
    intake.warnings.iter().map(|(kind, (events, latest))| {
        let (what, remedy) = match kind {
            WarningKind::NewType => ("had a type that Forage does not know", "Check below how it was taken. If that is wrong, use a known type, or declare it with --type when importing."),
            WarningKind::IgnoredType => ("had a type that says nothing about an item", "They were not stored, and need not be sent."),
            WarningKind::UnknownItem => ("named an unknown item", "Send the item to PUT /v1/items first, under the same id. Events often have a variant's id where the catalogue has the product's."),
            WarningKind::UnknownSlate => ("named a recommendation that they cannot answer", "Pass on the answer's id as a string, with an item of that answer and the same user."),
            WarningKind::OddTime => ("had an odd time", "Send RFC 3339, or seconds or milliseconds since 1970, or leave the time out."),
            WarningKind::NoUser => ("had a placeholder for a user", "They were not stored. Send a session for a visitor who has not logged in."),
        };
        Finding { what: format!("{} {what}", counted(*events, "event")), remedy, example: Some(latest.clone()) }
    })
}
