//! The API. Each route is registered once, with the role that it needs, and the OpenAPI document is made from that.

mod browser;
mod events;
mod forget;
mod items;
mod operations;
mod recommend;
mod reports;
mod scenarios;
mod users;
mod webhook;

use std::sync::Arc;

use axum::routing::options;
pub(crate) use operations::health;
pub(crate) use recommend::parse_request;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::access::Role;
use crate::service::Service;

pub(crate) type Routes = OpenApiRouter<Arc<Service>>;

pub(crate) fn by_role() -> [(Role, Routes); 4] {
    let anybody = Routes::new().routes(routes!(operations::health)).routes(routes!(operations::readiness));
    let browser = Routes::new()
        .routes(routes!(browser::recommend_to_visitor))
        .routes(routes!(browser::post_visitor_events))
        .route("/v1/browser/recommend", options(browser::preflight))
        .route("/v1/browser/events", options(browser::preflight));
    let application = Routes::new()
        .routes(routes!(webhook::post_messages))
        .routes(routes!(events::post_events))
        .routes(routes!(recommend::recommend))
        .routes(routes!(recommend::recommend_page))
        .routes(routes!(items::list_items, items::put_items, items::patch_items))
        .routes(routes!(items::get_item, items::delete_item))
        .routes(routes!(items::similar_items))
        .routes(routes!(users::put_users))
        .routes(routes!(users::put_friends))
        .routes(routes!(users::delete_friend));
    let operator = Routes::new()
        .routes(routes!(users::get_user, users::delete_user))
        .routes(routes!(users::get_session, users::delete_session))
        .routes(routes!(forget::forget))
        .routes(routes!(items::audience))
        .routes(routes!(scenarios::list_scenarios))
        .routes(routes!(scenarios::get_scenario, scenarios::put_scenario, scenarios::delete_scenario))
        .routes(routes!(reports::stats))
        .routes(routes!(reports::list_experiments, reports::start_experiment))
        .routes(routes!(reports::get_experiment))
        .routes(routes!(reports::stop_experiment))
        .routes(routes!(operations::status))
        .routes(routes!(operations::train))
        .routes(routes!(operations::rollback))
        .routes(routes!(operations::metrics));
    [(Role::Anybody, anybody), (Role::Browser, browser), (Role::Application, application), (Role::Operator, operator)]
}
