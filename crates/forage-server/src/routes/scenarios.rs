//! Stored requests.

use std::collections::BTreeMap;

use axum::extract::{Path, State};
use axum::http::StatusCode;
use forage::{Error, Fields, Request};
use serde::Serialize;
use utoipa::ToSchema;

use super::recommend::parse_request;
use crate::body::Json;
use crate::problem::Answer;
use crate::service::Shared;

#[derive(Serialize, ToSchema)]
pub(super) struct Scenarios {
    /// By name.
    #[schema(value_type = BTreeMap<String, Request>)]
    scenarios: BTreeMap<String, Fields>,
}

/// List the scenarios
#[utoipa::path(get, path = "/v1/scenarios", tag = "operator", responses((status = OK, description = "All of them", body = Scenarios)))]
pub(super) async fn list_scenarios(State(service): Shared) -> Answer<Json<Scenarios>> {
    service.reading(|engine| engine.scenarios()).map(|scenarios| Json(Scenarios { scenarios }))
}

/// Read a scenario
#[utoipa::path(get, path = "/v1/scenarios/{name}", tag = "operator", params(("name" = String, Path)), responses((status = OK, description = "Its fields", body = Request)))]
pub(super) async fn get_scenario(State(service): Shared, Path(name): Path<String>) -> Answer<Json<Fields>> {
    let fields = service.reading(|engine| engine.scenarios())?.remove(&name);
    Ok(Json(fields.ok_or(Error::Unknown { field: "name", what: "scenario", id: name })?))
}

/// Store a scenario
///
/// Its name then stands for these fields of a request, on every replica. The filter of `base` holds for every request.
#[utoipa::path(put, path = "/v1/scenarios/{name}", tag = "operator", params(("name" = String, Path)), request_body = Request, responses((status = OK, description = "On disk", body = Request)))]
pub(super) async fn put_scenario(
    State(service): Shared,
    Path(name): Path<String>,
    Json(fields): Json<Fields>,
) -> Answer<Json<Fields>> {
    parse_request(fields.clone(), "")?;
    service.blocking(move |engine| engine.put_scenario(&name, &fields).map(|()| Json(fields))).await
}

/// Delete a scenario
#[utoipa::path(delete, path = "/v1/scenarios/{name}", tag = "operator", params(("name" = String, Path)), responses((status = NO_CONTENT, description = "It is gone, or never was")))]
pub(super) async fn delete_scenario(State(service): Shared, Path(name): Path<String>) -> Answer<StatusCode> {
    service.blocking(move |engine| engine.delete_scenario(&name)).await.map(|()| StatusCode::NO_CONTENT)
}
