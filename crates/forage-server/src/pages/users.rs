//! One user: their history, their slate and their friends.

use axum::extract::{Query, State};
use axum::response::Response;
use forage::{Basis, Engine, PastEvent, Request, Result, UserKey};
use maud::{Markup, html};
use serde::Deserialize;

use super::layout;
use super::widgets::{
    LISTED, ago, count, counted, item_link, money, notice, pager, placement, scores, table, user_link,
};
use crate::problem::Answer;
use crate::service::Shared;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Ask {
    id: String,
    /// `user` or `session`, since one of each may have the same id.
    sort: String,
    filter: String,
    page: u16,
}

pub(super) async fn page(State(service): Shared, Query(ask): Query<Ask>) -> Answer<Response> {
    layout::page(service, "Users", move |_, engine| {
        let Ask { id, filter, sort, .. } = &ask;
        let found = if id.is_empty() {
            lately(engine)?
        } else {
            layout::unless_invalid(user(engine, &ask))?.unwrap_or_else(notice)
        };
        Ok(html! {
            div.heading {
                h1 { @if id.is_empty() { "Users" } @else { (id) } }
                form.ask {
                    input name="id" value=(id) placeholder="A user or session" aria-label="User or session" required;
                    select name="sort" aria-label="Sort of id" {
                        option value="" { "either" }
                        @for option in ["user", "session"] { option selected[sort == option] { (option) } }
                    }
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
            nav.aisles { @for name in users { (user_link(&name)) } }
        }
    })
}

fn user(engine: &Engine, ask: &Ask) -> Result<Markup> {
    let key = match &*ask.sort {
        "user" => UserKey::User(ask.id.clone()),
        "session" => UserKey::Session(ask.id.clone()),
        _ => engine.identify(&ask.id)?.unwrap_or_else(|| UserKey::User(ask.id.clone())),
    };
    let events = match engine.events_of(&key, None, usize::MAX) {
        Err(forage::Error::Unknown { .. }) => Vec::new(),
        history => history?.events,
    };
    let mut friends = if matches!(key, UserKey::User(_)) { engine.trust(&ask.id)? } else { Vec::new() };
    friends.sort_by(|a, b| b.1.total_cmp(&a.1));
    let trust = html! {
        @for (friend, weight) in friends.iter().take(LISTED) {
            tr { td { (user_link(&UserKey::User(friend.clone()))) } td { (format!("{weight:.2}")) } }
        }
    };
    let slate = slate_now(engine, &key, &ask.filter, !events.is_empty(), !friends.is_empty());
    Ok(html! {
        (layout::unless_invalid(slate)?.unwrap_or_else(notice))
        div.grid {
            (history(engine, &events, ask))
            (served(engine, &key)?)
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

fn slate_now(engine: &Engine, key: &UserKey, filter: &str, has_events: bool, has_friends: bool) -> Result<Markup> {
    let filter = Some(filter.to_owned()).filter(|filter| !filter.trim().is_empty());
    let request = Request { filter, track: false, ..Request::default() }.addressed_to(Some(key.clone()));
    let (slate, eligible) = (engine.recommend(&request)?, engine.eligible_count(&request)?);
    Ok(html! {
        @match slate.basis {
            Basis::Popularity => (notice("This slate is not personal, because there is no model yet. It goes by popularity.")),
            Basis::Newcomer => (notice(format!(
                "This slate is not personal, because {}. It is what newcomers like{}.",
                if has_events { "there is no history of likes" } else { "nobody with this id has a history" },
                if has_friends { ", and what their friends do" } else { "" }
            ))),
            Basis::History => {}
        }
        @if slate.arm.is_none() && !engine.arms().is_empty() {
            (notice("They are in an outside arm of the experiment, so the application gets no items for them."))
        }
        @if eligible <= 2 * request.n && engine.item_count() > 0 {
            (notice(format!(
                "This slate can hardly be personal, because {} only {eligible} of the {} to choose from.",
                if request.filter.is_some() { "the filter leaves" } else { "what is seen or hidden leaves" },
                counted(engine.item_count(), "item")
            )))
        }
        div.grid {
            section.card.wide {
                h2 { "Their slate now" @if let Some(arm) = &slate.arm { span.tag { "arm " (arm) } } }
                p.faint { "Looking records no impression, and leaves out the random swap that a served slate may have." }
                (scores(engine, &slate))
            }
        }
    })
}

fn history(engine: &Engine, events: &[PastEvent], ask: &Ask) -> Markup {
    let page = usize::from(ask.page);
    let rows = html! {
        @for event in events.iter().rev().skip(page * LISTED).take(LISTED) {
            tr {
                td { (item_link(engine, &event.item)) }
                td.text {
                    @match event.value {
                        // A file without types has its ratings and quantities stored as clicks.
                        Some(value) if event.kind == forage_data::DEFAULT_KIND => { "rating or quantity " (value) }
                        Some(value) => { (event.kind) " " (value) }
                        None => (event.kind),
                    }
                    @if let Some(amount) = event.amount { " for " (money(amount)) }
                    @if !event.liked { " " span.tag.trial { "not liked" } }
                }
                td { (ago(event.time)) }
            }
        }
    };
    let query = [("id", &*ask.id), ("sort", &*ask.sort), ("filter", &*ask.filter)];
    html! {
        section.card #history {
            h2 { "History" }
            @if events.is_empty() {
                p.faint { "No events. Send them to " code { "POST /v1/events" } "." }
            } @else {
                p.faint { (counted(events.len(), "event")) ", newest first." }
                (table(&["Item", "Event", "When"], rows))
                (pager("/users", &query, page, events.len() > (page + 1) * LISTED))
            }
        }
    }
}

fn served(engine: &Engine, key: &UserKey) -> Result<Markup> {
    let slates = engine.slates_of(key, LISTED)?;
    let rows = html! {
        @for slate in &slates {
            tr {
                td { a href={ "/slates?id=" (slate.id.0) } { (ago(slate.time)) } }
                td.text { (placement(&slate.placement)) }
                td { (slate.items.len()) }
                td { (slate.items.iter().filter(|item| item.outcome == forage_data::Outcome::Clicked).count()) }
            }
        }
    };
    Ok(html! {
        section.card #served {
            h2 { "What they were shown" }
            @if slates.is_empty() { p.faint { "Nothing that is still in the log." } }
            @else { (table(&["When", "Placement", "Items", "Clicks"], rows)) }
        }
    })
}
