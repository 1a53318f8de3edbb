//! The demo's shop, where the reader is a visitor.
//!
//! It is built as any shop would be. The server makes each page with empty rows, and `shop.js` fills them and reports
//! clicks through the JavaScript client. Logins and orders go through the server.

mod basket;
mod home;
mod product;
mod race;
mod visitor;

use std::sync::Arc;

use axum::Router;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use forage::{Engine, Item};
use maud::{Markup, html};
use visitor::Visitor;

use super::layout;
use super::widgets::address;
use crate::problem::Answer;
use crate::service::Service;

pub(super) fn routes() -> Router<Arc<Service>> {
    Router::new()
        .route("/shop", get(home::page))
        .route("/shop/reasons", get(home::reasons))
        .route("/shop/product", get(product::page))
        .route("/shop/basket", get(basket::page).post(basket::order))
        .route("/shop/arrive", post(visitor::arrive))
        .route("/shop/token", get(visitor::token))
        .route("/shop/race", get(race::page))
}

/// A page of the shop. `content` is given the visitor's name.
async fn page(
    service: Arc<Service>,
    visitor: Visitor,
    content: impl FnOnce(&Service, &Engine, &str) -> forage::Result<Markup> + Send + 'static,
) -> Answer<Response> {
    let cookie = visitor.cookie();
    let page = layout::page(service, "Shop", move |service, engine| {
        Ok(html! {
            script type="module" src="/shop.js" {}
            noscript { p.notice { "The shop gets its rows with JavaScript." } }
            div #shop data-key=[service.config.browser.keys.last()] { (content(service, engine, &visitor.0)?) }
        })
    });
    Ok((cookie, page.await?).into_response())
}

/// A row for `shop.js` to fill from the scenario `public-NAME`.
fn row(name: &str, heading: &str, anchors: &[&str]) -> Markup {
    html! {
        section.card.wide id=(name) {
            h2 { (heading) }
            div.goods data-scenario={ "public-" (name) } data-anchor=(serde_json::json!(anchors)) {}
        }
    }
}

fn product_address(id: &str) -> String {
    address("/shop/product", &[("id", id)])
}

fn category(item: &Item) -> &str {
    item.fields.get("category").and_then(|category| category.as_str()).unwrap_or_default()
}

fn price(item: &Item) -> f64 {
    item.fields.get("price").and_then(|price| price.as_f64()).unwrap_or_default()
}
