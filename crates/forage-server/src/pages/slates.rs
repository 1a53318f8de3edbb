//! One slate, as it was served.

use axum::extract::{Query, State};
use axum::response::Response;
use forage::{Engine, LoggedItem, LoggedSlate, RecommendationId};
use forage_data::Outcome;
use maud::{Markup, html};
use serde::Deserialize;

use super::layout;
use super::widgets::{ago, item_link, notice, percent, placement, scores, table, user_link};
use crate::problem::Answer;
use crate::service::Shared;

#[derive(Deserialize)]
pub(super) struct Ask {
    id: String,
}

pub(super) async fn page(State(service): Shared, Query(Ask { id }): Query<Ask>) -> Answer<Response> {
    layout::page(service, "Users", move |service, engine| {
        let token = id.trim().parse().ok().map(RecommendationId);
        let logged = token.map(|token| engine.logged_slate(token)).transpose()?.flatten();
        // The log does not keep the parts of a score, and the demo's shop does.
        let scored = service.demo.as_ref().zip(token).and_then(|(demo, token)| demo.shown(token));
        Ok(html! {
            div.heading { h1 { "Recommendation " (id) } }
            @if let Some(logged) = &logged {
                div.grid {
                    @if let Some(scored) = &scored { section.card.wide #scores { h2 { "The scores behind it" } (scores(engine, scored)) } }
                    (as_logged(engine, logged))
                }
            } @else {
                (notice("It is not in the log. That keeps tracked recommendations for a user or session, for 30 days by default."))
            }
        })
    })
    .await
}

fn as_logged(engine: &Engine, slate: &LoggedSlate) -> Markup {
    let chance = |chance: Option<f32>| percent(chance.unwrap_or(f32::NAN).into());
    let rows = html! {
        @for LoggedItem { item, chance: at_top, propensity, was_tried, outcome } in &slate.items {
            tr {
                td { (item_link(engine, item)) @if *was_tried { span.tag.trial { "being tried" } } }
                td {
                    @match outcome {
                        Outcome::Pending => "no answer yet",
                        Outcome::Displayed => "displayed",
                        Outcome::Skipped => "passed over",
                        Outcome::Clicked => b { "clicked" },
                    }
                }
                td { (chance(*at_top)) }
                td { (chance(*propensity)) }
            }
        }
    };
    html! {
        section.card.wide #logged {
            h2 { "What was shown" @if !slate.arm.is_empty() { span.tag { "arm " (slate.arm) } } }
            p.faint {
                @if slate.is_external { "Chosen by the application" } @else { "Served" }
                @if let Some(user) = &slate.user { " for " (user_link(user)) }
                " " (ago(slate.time)) ", in the placement " (placement(&slate.placement)) ". "
                @if !slate.is_external { "It gave up " (percent(slate.cost.into())) " of its expected clicks to learn." }
            }
            (table(&["Item", "Outcome", "Chance of a click at the top", "Chance of this place"], rows))
        }
    }
}
