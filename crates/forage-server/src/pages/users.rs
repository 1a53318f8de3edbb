//! One user: their history, their slate and their friends.

use axum::extract::{Query, State};
use axum::response::Response;
use forage::{Basis, Engine, Error, Recommendation, Recommended, Request, Result, UserKey};
use maud::{Markup, html};
use serde::Deserialize;

use super::layout;
use super::widgets::{ago, bar, count, highest_score, item_link, legend, notice, table, user_link};
use crate::problem::Answer;
use crate::service::Shared;

const LISTED: usize = 20;

#[derive(Deserialize)]
pub(super) struct Ask {
    #[serde(default)]
    id: String,
    #[serde(default)]
    filter: String,
}

pub(super) async fn page(State(service): Shared, Query(Ask { id, filter }): Query<Ask>) -> Answer<Response> {
    layout::page(service, "Users", move |_, engine| {
        let found = match id.is_empty() {
            true => lately(engine),
            false => user(engine, &id, &filter),
        };
        let found = match found {
            Err(error @ Error::Invalid { .. }) => notice(format!("The {error}.")),
            found => found?,
        };
        Ok(html! {
            div.heading {
                h1 { @if id.is_empty() { "Users" } @else { (id) } }
                form.ask {
                    input name="id" value=(id) placeholder="A user or session" aria-label="User or session" required;
                    input name="filter" value=(filter) placeholder="Filter: price < 20" aria-label="Filter";
                    button.main { "Look up" }
                }
            }
            (found)
        })
    })
    .await
}

fn lately(engine: &Engine) -> Result<Markup> {
    let users = engine.latest_users(LISTED)?;
    Ok(html! {
        section.card {
            h2 { "Newest users" }
            @if users.is_empty() {
                p.faint { "There are none yet. A user appears with their first event, sent to " code { "POST /v1/events" } "." }
            }
            nav.aisles { @for name in users { (user_link(name.text())) } }
        }
    })
}

fn user(engine: &Engine, id: &str, filter: &str) -> Result<Markup> {
    let known = engine.identify(id)?;
    let name = known.clone().unwrap_or_else(|| UserKey::User(id.to_owned()));
    let filter = Some(filter.to_owned()).filter(|filter| !filter.trim().is_empty());
    let request = Request { filter, track: false, ..Request::default() }.addressed_to(Some(name.clone()));
    let (slate, eligible) = (engine.recommend(&request)?, engine.eligible_count(&request)?);
    let events = known.as_ref().map(|name| engine.events_of(name, None, usize::MAX)).transpose()?;
    let events = events.map_or_else(Vec::new, |history| history.events);
    let mut friends = if matches!(name, UserKey::User(_)) { engine.trust(id)? } else { Vec::new() };
    friends.sort_by(|a, b| b.1.total_cmp(&a.1));

    let history = html! {
        @for event in events.iter().rev().take(LISTED) {
            tr {
                td { (item_link(engine, &event.item)) }
                td { (event.kind) @if let Some(value) = event.value { " " (value) } @if !event.liked { span.tag.trial { "not liked" } } }
                td { (ago(event.time)) }
            }
        }
    };
    let trust = html! {
        @for (friend, weight) in friends.iter().take(LISTED) { tr { td { (user_link(friend)) } td { (format!("{weight:.2}")) } } }
    };
    Ok(html! {
        @match slate.basis {
            Basis::Popularity => (notice("This slate is not personal, because there is no model yet. It goes by popularity.")),
            Basis::Newcomer => (notice(format!(
                "This slate is not personal, because {}. It is what newcomers like{}.",
                if known.is_some() { "there is no history of likes" } else { "nobody with this id has a history" },
                if friends.is_empty() { "" } else { ", and what their friends do" }
            ))),
            Basis::History => {}
        }
        @if eligible <= 2 * request.n && engine.item_count() > 0 {
            (notice(format!(
                "This slate can hardly be personal, because {} only {eligible} of the {} items to choose from.",
                if request.filter.is_some() { "the filter leaves" } else { "what is seen or hidden leaves" },
                count(engine.item_count())
            )))
        }
        div.grid {
            (scores(engine, &slate))
            section.card {
                h2 { "History" }
                @if events.is_empty() {
                    p.faint { "No events. Send them to " code { "POST /v1/events" } "." }
                } @else {
                    p.faint { (count(events.len())) " in all, newest first." }
                    (table(&["Item", "Event", "When"], history))
                }
            }
            section.card {
                h2 { "Friends" }
                @if friends.is_empty() {
                    p.faint { "None. Send them to " code { "PUT /v1/friends" } ", and they guide a newcomer's first slates." }
                } @else {
                    p.faint { (count(friends.len())) " in all. Trust rises when a friend has liked what this user likes." }
                    (table(&["Friend", "Trust"], trust))
                }
            }
        }
    })
}

fn scores(engine: &Engine, slate: &Recommendation) -> Markup {
    let most = highest_score(slate);
    let rows = html! {
        @for item in &slate.items {
            tr {
                td { (item_link(engine, &item.item)) }
                td { (bar(item, most)) }
                td { b { (format!("{:.4}", item.score)) } }
                @for part in &item.parts()[..4] { td { (format!("{part:.4}")) } }
            }
        }
    };
    html! {
        section.card.wide {
            h2 { "Their slate now" @if let Some(arm) = &slate.arm { span.tag { "arm " (arm) } } }
            p.faint { "Looking records no impression, and leaves out the random swap that a served slate may have." }
            (table(&["Item", "", "Score", "Relevance", "Diversity", "Uncertainty", "Friends"], rows))
            (legend(&Recommended::PARTS[..4]))
        }
    }
}
