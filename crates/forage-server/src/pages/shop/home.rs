//! The shop's front: what is recommended and why, and the shelves.

use axum::extract::{Query, State};
use axum::response::Response;
use forage::{Engine, RecommendationId, Request, now};
use forage_lab::Shop;
use maud::{Markup, html};
use serde::Deserialize;
use serde_json::json;

use super::visitor::{self, Visitor};
use super::{price, product_address, race};
use crate::pages::layout;
use crate::pages::widgets::{address, bar, highest_score, legend, title};
use crate::problem::Answer;
use crate::service::{Service, Shared};

const SHELF: usize = 12;
const TRAIL: usize = 8;
const FIRST_AISLE: &str = "camping";

pub(super) async fn page(State(service): Shared, visitor: Visitor) -> Answer<Response> {
    super::page(service, visitor, |service, engine, visitor| {
        let loved = friends_hobby(service, engine, visitor)?;
        Ok(html! {
            div.heading {
                h1 { "Be a visitor" }
                form.ask method="post" action="/shop/arrive" {
                    select name="friends" aria-label="Your friends" {
                        option value="" { "with no friends here" }
                        @for hobby in Shop::categories() { option value=(hobby) selected[loved == Some(hobby)] { "with friends who love " (hobby) } }
                    }
                    button { "Start again" }
                    a href="/shop/basket" { "Basket" }
                }
            }
            div.grid {
                section.card.wide #recommended {
                    h2 { "Recommended for you" }
                    p.faint {
                        "Click anything, here or on a shelf below, and watch these change. "
                        @if let Some(hobby) = loved { "Your friends love " (hobby) ", which guides these until your own clicks say more. " }
                        a #scores { "See the scores behind them" } ", or "
                        a href=(address("/users", &[("id", visitor)])) { "all that is known of you" } "."
                    }
                    div.goods data-scenario="public-home" {}
                    (legend())
                    ol.trail {}
                }
                section.card.wide #shelves {
                    h2 { "Shelves" }
                    nav.aisles { @for aisle in Shop::categories() { button value=(aisle) aria-pressed=(aisle == FIRST_AISLE) { (aisle) } } }
                    @for aisle in Shop::categories() { div.goods data-aisle=(aisle) hidden[aisle != FIRST_AISLE] { (shelf(engine, aisle)?) } }
                }
            }
            (race::contest(service))
        })
    })
    .await
}

/// What the visitor's friends love, if they have any.
fn friends_hobby(service: &Service, engine: &Engine, visitor: &str) -> forage::Result<Option<&'static str>> {
    let friends = engine.trust(visitor)?;
    let lovers = |hobby| service.demo.iter().flat_map(move |demo| demo.shop.friends_who_love(hobby, visitor));
    Ok(Shop::categories().find(|hobby| lovers(*hobby).any(|edge| friends.iter().any(|(name, _)| *name == edge.friend))))
}

fn shelf(engine: &Engine, aisle: &str) -> forage::Result<Markup> {
    let request = Request::default().n(SHELF).explore(0.0).filter("category = ?");
    let mut liked = engine.recommend(&Request { filter_values: json!([aisle]), ..request })?.items;
    // So that goods do not jump about between visits.
    liked.sort_by(|a, b| a.item.cmp(&b.item));
    Ok(html! {
        @for item in liked.iter().filter_map(|liked| engine.item(&liked.item)) {
            div.good {
                button value=(item.id) { b { (title(&item)) } span.faint { (aisle) " · £" (price(&item)) } (novelty(engine, &item.id)) }
                a href=(product_address(&item.id)) { "Open its page" }
            }
        }
    })
}

fn novelty(engine: &Engine, item: &str) -> Markup {
    html! { @if engine.item_report(item, now()).is_some_and(|report| report.is_new) { span.tag { "new" } } }
}

#[derive(Deserialize)]
pub(super) struct Slate {
    id: i64,
}

/// What a real shop's page is not told: the parts of the score of each item of a slate, and the visitor's last clicks.
pub(super) async fn reasons(
    State(service): Shared,
    Visitor(name): Visitor,
    Query(Slate { id }): Query<Slate>,
) -> Answer<Response> {
    layout::page(service, "Shop", move |service, engine| {
        let slate = service.demo.as_ref().and_then(|demo| demo.shown(RecommendationId(id)));
        let mut clicks = visitor::events(engine, &name);
        clicks.retain(|event| event.kind == "click");
        let trail = clicks[clicks.len().saturating_sub(TRAIL)..].iter().filter_map(|click| engine.item(&click.item));
        Ok(html! {
            @if let Some(slate) = &slate {
                @for item in &slate.items { div.reason { (novelty(engine, &item.item)) (bar(item, highest_score(slate))) } }
            }
            ol.trail { @for item in trail { li { (title(&item)) } } }
        })
    })
    .await
}
