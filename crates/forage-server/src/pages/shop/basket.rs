//! The basket, with what would complete it, and the order.

use axum::extract::{Query, State};
use axum::response::{Redirect, Response};
use forage::{Engine, Event, Item};
use maud::html;
use serde::Deserialize;

use super::{Visitor, price, product_address, row, visitor};
use crate::pages::widgets::{money, notice, table, title};
use crate::problem::Answer;
use crate::service::Shared;

/// What the visitor has put in and has neither taken out nor bought. Their events are all the record that it needs.
fn contents(engine: &Engine, name: &str) -> Vec<Item> {
    let mut items = Vec::new();
    for event in visitor::events(engine, name) {
        if matches!(&*event.kind, "cart" | "remove_from_cart" | "purchase") {
            items.retain(|item| *item != event.item);
            items.extend((event.kind == "cart").then_some(event.item));
        }
    }
    items.iter().filter_map(|id| engine.item(id)).collect()
}

#[derive(Deserialize)]
pub(super) struct Arrival {
    ordered: Option<String>,
}

pub(super) async fn page(
    State(service): Shared,
    visitor: Visitor,
    Query(Arrival { ordered }): Query<Arrival>,
) -> Answer<Response> {
    super::page(service, visitor, move |_, engine, name| {
        let items = contents(engine, name);
        let lines = html! {
            @for item in &items {
                tr {
                    td { a href=(product_address(&item.id)) { (title(item)) } }
                    td { "£" (money(price(item))) }
                    td { button data-event="remove_from_cart" value=(item.id) { "Remove" } }
                }
            }
        };
        Ok(html! {
            div.heading { h1 { "Your basket" } a href="/shop" { "Back to the shelves" } }
            @if ordered.is_some() {
                (notice(html! { "Thank you. What a row led you to buy is now that row's revenue in the " a href="/" { "overview" } "." }))
            }
            div.grid {
                @if items.is_empty() {
                    section.card.wide { p { "It is empty. Open a good's page to add it." } }
                    (row("again", "Buy it again", &[]))
                } @else {
                    section.card.wide #lines {
                        (table(&["Good", "Price", ""], lines))
                        form method="post" action="/shop/basket" { button.main { "Order for £" (money(items.iter().map(price).sum())) } }
                    }
                    (row("basket", "To complete your order", &Vec::from_iter(items.iter().map(|item| &*item.id))))
                }
            }
        })
    })
    .await
}

/// Amounts come from the server, since a page could claim any.
pub(super) async fn order(State(service): Shared, Visitor(name): Visitor) -> Answer<Redirect> {
    let order = move |engine: &Engine| {
        let line = |item: Item| {
            let (user, amount) = (Some(name.clone()), Some(price(&item)));
            Event { user, amount, item: item.id, kind: "purchase".into(), ..Event::default() }
        };
        engine.observe(&Vec::from_iter(contents(engine, &name).into_iter().map(line)))
    };
    service.blocking(order).await.map(|_| Redirect::to("/shop/basket?ordered"))
}
