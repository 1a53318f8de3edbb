//! The dashboard, and the demo's shop. Pages are made on the server, where `maud` escapes all that users wrote.

mod experiments;
mod health;
mod items;
mod layout;
mod overview;
mod scenarios;
mod shop;
mod slates;
mod users;
mod widgets;

use std::sync::Arc;

use axum::Router;
use axum::http::header;
use axum::routing::{get, post};

pub(crate) use layout::as_page;

use crate::service::Service;

pub(crate) fn pages(service: &Service) -> Router<Arc<Service>> {
    let pages = Router::new()
        .route("/", get(overview::page))
        .route("/users", get(users::page))
        .route("/items", get(items::page))
        .route("/experiments", get(experiments::page).post(experiments::start))
        .route("/experiments/stop", post(experiments::stop))
        .route("/scenarios", get(scenarios::page).post(scenarios::submit))
        .route("/slates", get(slates::page))
        .route("/health", get(health::page));
    match service.demo {
        Some(_) => pages.merge(shop::routes()),
        None => pages,
    }
}

/// These hold no data, and so need no key.
pub(crate) fn assets() -> Router<Arc<Service>> {
    let asset = |kind: &'static str, text: &'static str| get(async move || ([(header::CONTENT_TYPE, kind)], text));
    Router::new()
        .route("/style.css", asset("text/css; charset=utf-8", include_str!("style.css")))
        .route("/live.js", asset("text/javascript; charset=utf-8", include_str!("live.js")))
        .route("/shop.js", asset("text/javascript; charset=utf-8", include_str!("shop/shop.js")))
        .route("/icon.svg", asset("image/svg+xml", include_str!("icon.svg")))
}
