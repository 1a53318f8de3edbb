//! One product, with what might be taken instead of it and what goes with it.

use axum::extract::{Query, State};
use axum::response::Response;
use forage::Error;
use maud::html;
use serde::Deserialize;

use super::{Visitor, category, price, row};
use crate::pages::widgets::title;
use crate::problem::Answer;
use crate::service::Shared;

#[derive(Deserialize)]
pub(super) struct Product {
    id: String,
}

pub(super) async fn page(
    State(service): Shared,
    visitor: Visitor,
    Query(Product { id }): Query<Product>,
) -> Answer<Response> {
    super::page(service, visitor, move |_, engine, _| {
        let item = engine.item(&id).ok_or(Error::Unknown { field: "id", what: "item", id })?;
        Ok(html! {
            div.heading data-product=(item.id) {
                div { h1 { (title(&item)) } span.faint { (category(&item)) " · £" (price(&item)) } }
                div.ask {
                    button.main data-event="cart" value=(item.id) { "Add to basket" }
                    a href="/shop/basket" { "Basket" }
                    a href="/shop" { "Back to the shelves" }
                }
            }
            div.grid {
                (row("similar", "Instead of this", &[&item.id]))
                (row("together", "Goes with it", &[&item.id]))
                (row("recent", "You looked at", &[&item.id]))
            }
        })
    })
    .await
}
