use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use forage::Engine;
use forage_data::format_time;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::body::Json;
use crate::problem::{Answer, Problem};
use crate::service::Shared;

/// Whether the process is alive
#[utoipa::path(get, path = "/healthz", tag = "health", responses((status = OK, description = "Alive", body = String)))]
pub(crate) async fn health() -> &'static str {
    "ok\n"
}

/// Whether to send it requests
///
/// It is ready from when it has loaded until it is stopping. That holds while the database is away too, since it goes
/// on recommending and no other replica could do better.
#[utoipa::path(get, path = "/readyz", tag = "health", responses((status = OK, description = "Ready", body = String)))]
pub(super) async fn readiness(State(service): Shared) -> Answer<&'static str> {
    if service.is_stopping() {
        return Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, "the server is stopping"));
    }
    Ok("ok\n")
}

/// Metrics for Prometheus
#[utoipa::path(get, path = "/metrics", tag = "operator", responses((status = OK, description = "The metrics", body = String, content_type = "application/openmetrics-text")))]
pub(super) async fn metrics(State(service): Shared) -> Answer<impl IntoResponse> {
    let text = service.metrics.render(&service.reading(Engine::status)?);
    Ok(([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text))
}

#[derive(Serialize, ToSchema)]
pub(super) struct Status {
    events: usize,
    items: usize,
    /// How many impressions it has learned from.
    trials: u64,
    /// The version that the model in service was tuned from. It is null before the first training.
    version: Option<u64>,
    /// Those that a rollback can go to, oldest first.
    versions: Vec<Version>,
    training: bool,
    /// Whether this is the replica that trains. A server on a directory always is.
    leader: bool,
    /// How many deleted users the weights hold until the next training.
    unforgotten_users: u64,
    /// True while no clicks arrive at all, and skips are paused.
    clicks_stopped: bool,
    /// True while an earlier version serves because the saved model is damaged.
    model_damaged: bool,
    /// True while PostgreSQL cannot be reached, and writes are refused.
    database_away: bool,
}

#[derive(Serialize, ToSchema)]
struct Version {
    version: u64,
    time: Option<String>,
    /// How many events it was trained on.
    events: usize,
}

/// Say how the recommender stands
#[utoipa::path(get, path = "/v1/status", tag = "operator", responses((status = OK, description = "Its counts and models", body = Status)))]
pub(super) async fn status(State(service): Shared) -> Answer<Json<Status>> {
    let status = service.reading(Engine::status)?;
    let version =
        |kept: forage::Version| Version { version: kept.number, time: format_time(kept.time), events: kept.events };
    Ok(Json(Status {
        events: status.events,
        items: status.items,
        trials: status.trials,
        version: status.version,
        versions: status.versions.into_iter().map(version).collect(),
        training: status.is_training,
        leader: status.is_leader,
        unforgotten_users: status.unforgotten_users,
        clicks_stopped: status.clicks_have_stopped,
        model_damaged: status.is_model_damaged,
        database_away: status.is_database_away,
    }))
}

/// Train now
///
/// The training runs in the background, and is validated like any other.
#[utoipa::path(post, path = "/v1/train", tag = "operator", responses((status = ACCEPTED, description = "It will start shortly")))]
pub(super) async fn train(State(service): Shared) -> Answer<StatusCode> {
    service.blocking(Engine::request_training).await.map(|()| StatusCode::ACCEPTED)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Rollback {
    /// By default, the version before the one in service.
    to: Option<u64>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Serving {
    version: u64,
}

/// Go back to an earlier model
#[utoipa::path(post, path = "/v1/rollback", tag = "operator", request_body = Rollback, responses((status = OK, description = "It serves", body = Serving)))]
pub(super) async fn rollback(State(service): Shared, Json(Rollback { to }): Json<Rollback>) -> Answer<Json<Serving>> {
    let version = service.blocking(move |engine| engine.roll_back(to)).await?;
    tracing::info!(version, "rolled back");
    Ok(Json(Serving { version }))
}
