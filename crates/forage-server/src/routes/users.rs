use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use forage::{Fields, Friendship, History, PastEvent, UserKey};
use forage_data::format_time;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::body::Json;
use crate::problem::{Answer, Problem};
use crate::service::{Service, Shared};
use crate::wire::{Id, List, MAX_LIST, check_count};

/// `user` follows or trusts `friend`. A mutual friendship is two of these.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Edge {
    user: Id,
    friend: Id,
    /// How much the friend counts at first.
    #[schema(minimum = 0, default = 1)]
    weight: Option<f32>,
}

impl From<Edge> for Friendship {
    fn from(Edge { user, friend, weight }: Edge) -> Self {
        Self { user: user.0, friend: friend.0, weight }
    }
}

/// A user's id and any attributes. One that is null is removed, and those that are not given stay.
#[derive(Deserialize, ToSchema)]
#[schema(examples(json!({"user": "ann", "country": "FR", "interests": ["tea"]})))]
pub(super) struct Described {
    user: Id,
    #[serde(flatten)]
    #[schema(value_type = std::collections::HashMap<String, serde_json::Value>)]
    attributes: Fields,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Written {
    stored: usize,
}

/// Set users' attributes
///
/// They shape a user's slates until the user has a history.
#[utoipa::path(put, path = "/v1/users", tag = "application", request_body = Vec<Described>, responses((status = OK, description = "On disk", body = Written)))]
pub(super) async fn put_users(
    State(service): Shared,
    Json(List(users)): Json<List<Described>>,
) -> Answer<Json<Written>> {
    let users = Vec::from_iter(users.into_iter().map(|Described { user, attributes }| (user.0, attributes)));
    let stored = users.len();
    service.blocking(move |engine| engine.put_users(&users)).await.map(|()| Json(Written { stored }))
}

/// Add friends
#[utoipa::path(put, path = "/v1/friends", tag = "application", request_body = Vec<Edge>, responses((status = OK, description = "On disk", body = Written)))]
pub(super) async fn put_friends(State(service): Shared, Json(edges): Json<List<Edge>>) -> Answer<Json<Written>> {
    let is_bad = |edge: &Edge| edge.weight.is_some_and(|weight| !(0.0..=1e9).contains(&weight));
    if let Some(index) = edges.0.iter().position(is_bad) {
        return Err(Problem::invalid(format!("[{index}].weight"), "must be from 0 to 1e9"));
    }
    let stored = edges.0.iter().filter(|edge| edge.user.0 != edge.friend.0).count();
    service.blocking(|engine| engine.put_friends(&edges.convert())).await.map(|()| Json(Written { stored }))
}

/// Remove a friend
#[utoipa::path(delete, path = "/v1/friends/{user}/{friend}", tag = "application", params(("user" = String, Path), ("friend" = String, Path)), responses((status = NO_CONTENT, description = "It is gone, or never was")))]
pub(super) async fn delete_friend(
    State(service): Shared,
    Path((user, friend)): Path<(String, String)>,
) -> Answer<StatusCode> {
    service.blocking(move |engine| engine.remove_friend(&user, &friend)).await.map(|()| StatusCode::NO_CONTENT)
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Paging {
    /// From the page before.
    cursor: Option<usize>,
    #[param(minimum = 1, maximum = 10000, default = 1000)]
    limit: Option<usize>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Events {
    /// Oldest first.
    events: Vec<Kept>,
    /// With their latest context under `context`.
    #[schema(value_type = std::collections::HashMap<String, serde_json::Value>)]
    attributes: Fields,
    /// How many events there are on all pages.
    total: usize,
    /// For the next page. It is null on the last.
    cursor: Option<usize>,
}

#[derive(Serialize, ToSchema)]
struct Kept {
    item: String,
    #[serde(rename = "type")]
    kind: String,
    /// RFC 3339, or null if it came from a log without times.
    time: Option<String>,
    value: Option<f32>,
    /// Left out if it had none.
    #[serde(skip_serializing_if = "Option::is_none")]
    amount: Option<f64>,
    /// False for a low rating, a return and the like.
    liked: bool,
}

async fn events(service: &Service, name: UserKey, Paging { cursor, limit }: Paging) -> Answer<Json<Events>> {
    let limit = check_count("limit", limit.unwrap_or(1000), MAX_LIST)?;
    let History { events, attributes, total, cursor } =
        service.blocking(move |engine| engine.events_of(&name, cursor, limit)).await?;
    let kept = |PastEvent { item, kind, value, amount, time, liked }| Kept {
        item,
        kind,
        time: format_time(time),
        value,
        amount,
        liked,
    };
    Ok(Json(Events { events: events.into_iter().map(kept).collect(), attributes, total, cursor }))
}

async fn delete(service: &Service, name: UserKey) -> Answer<StatusCode> {
    service.blocking(move |engine| engine.delete_user(&name)).await.map(|()| StatusCode::NO_CONTENT)
}

/// List a user's events
#[utoipa::path(get, path = "/v1/users/{id}", tag = "operator", params(("id" = String, Path), Paging), responses((status = OK, description = "One page", body = Events)))]
pub(super) async fn get_user(
    State(service): Shared,
    Path(id): Path<String>,
    Query(paging): Query<Paging>,
) -> Answer<Json<Events>> {
    events(&service, UserKey::User(id), paging).await
}

/// List an anonymous session's events
#[utoipa::path(get, path = "/v1/sessions/{id}", tag = "operator", params(("id" = String, Path), Paging), responses((status = OK, description = "One page", body = Events)))]
pub(super) async fn get_session(
    State(service): Shared,
    Path(id): Path<String>,
    Query(paging): Query<Paging>,
) -> Answer<Json<Events>> {
    events(&service, UserKey::Session(id), paging).await
}

/// Delete a user
///
/// Their events, impressions, attributes and edges leave the files at once, and the weights with the next training.
#[utoipa::path(delete, path = "/v1/users/{id}", tag = "operator", params(("id" = String, Path)), responses((status = NO_CONTENT, description = "They are gone, or never were")))]
pub(super) async fn delete_user(State(service): Shared, Path(id): Path<String>) -> Answer<StatusCode> {
    delete(&service, UserKey::User(id)).await
}

/// Delete an anonymous session
#[utoipa::path(delete, path = "/v1/sessions/{id}", tag = "operator", params(("id" = String, Path)), responses((status = NO_CONTENT, description = "It is gone, or never was")))]
pub(super) async fn delete_session(State(service): Shared, Path(id): Path<String>) -> Answer<StatusCode> {
    delete(&service, UserKey::Session(id)).await
}
