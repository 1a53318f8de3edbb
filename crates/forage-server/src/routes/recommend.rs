//! Asking for a slate. The request and its answer are the library's own types.

use axum::extract::State;
use forage::{Fields, Recommendation, Request};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::body::Json;
use crate::problem::{Answer, Problem};
use crate::service::{Service, Shared};
use crate::wire::{MAX_LIST, MAX_N, check_count, check_length};

/// The most boosts, pins, quotas, fields in `limit_per`, and rows of a page.
const MAX_RULES: usize = 16;
const MAX_ANCHORS: usize = 1000;
const MAX_FIELDS: usize = 256;

/// Refuses what the library allows but a server must not, since one caller could keep it from serving the others.
fn check_limits(request: &Request) -> Answer<()> {
    check_count("n", request.count(), MAX_N)?;
    if request.policy.is_some() {
        return Err(Problem::invalid("policy", "cannot be chosen by a request; set --policy or --arm on the server"));
    }
    let lists = [
        ("history", request.history.len(), MAX_LIST),
        ("candidates", request.candidates.as_ref().map_or(0, Vec::len), MAX_LIST),
        ("exclude", request.exclude.len(), MAX_LIST),
        ("anchor", request.anchor.len(), MAX_ANCHORS),
        ("fields", request.fields.as_ref().map_or(0, Vec::len), MAX_FIELDS),
        ("pin", request.pin.len(), MAX_RULES),
        ("quota", request.quota.len(), MAX_RULES),
        ("boost", request.boost.len(), MAX_RULES),
        ("limit_per", request.limit_per.len(), MAX_RULES),
    ];
    lists.into_iter().try_for_each(|(field, length, most)| check_length(field, length, most))
}

/// Recommend items
#[utoipa::path(post, path = "/v1/recommend", tag = "application", request_body = Request, responses((status = OK, description = "The slate", body = Recommendation)))]
pub(super) async fn recommend(State(service): Shared, Json(request): Json<Request>) -> Answer<Json<Recommendation>> {
    check_limits(&request)?;
    let request = Request { pageable: true, ..request };
    service.filtering(&request, |engine| engine.recommend(&request)).map(Json)
}

/// Several rows for one page. Any other field of a request, such as `user`, holds for each row that does not give it.
#[derive(Deserialize, ToSchema)]
#[schema(examples(json!({"user": "ann", "rows": [{"kind": "trending"}, {"n": 5}]})))]
pub(super) struct Page {
    /// The first has the first choice of items.
    #[schema(value_type = Vec<Request>, max_items = 16)]
    rows: Vec<Fields>,
    #[serde(flatten)]
    #[schema(ignore)]
    common: Fields,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Rows {
    rows: Vec<Recommendation>,
}

/// Recommend several rows
///
/// No item is in two of them. Each row is a slate with an id of its own.
#[utoipa::path(post, path = "/v1/page", tag = "application", request_body = Page, responses((status = OK, description = "The slates", body = Rows)))]
pub(super) async fn recommend_page(
    State(service): Shared,
    Json(Page { rows, common }): Json<Page>,
) -> Answer<Json<Rows>> {
    check_length("rows", rows.len(), MAX_RULES)?;
    let request = |(at, row): (usize, Fields)| {
        parse_request(common.clone().into_iter().chain(row).collect(), &format!("rows[{at}]."))
    };
    let requests = rows.into_iter().enumerate().map(request).collect::<Answer<_>>()?;
    Ok(Json(Rows { rows: serve_rows(&service, requests)? }))
}

pub(super) fn serve_rows(service: &Service, mut requests: Vec<Request>) -> Answer<Vec<Recommendation>> {
    requests.iter_mut().for_each(|request| request.pageable = true);
    Ok(tokio::task::block_in_place(|| service.engine.recommend_page(&requests))?)
}

/// Reads a request within the server's limits. An error's field is named after `prefix`.
pub(crate) fn parse_request(fields: Fields, prefix: &str) -> Answer<Request> {
    let wrong = |error: serde_path_to_error::Error<_>| {
        Problem::invalid(format!("{prefix}{}", error.path()), format_args!("is wrong: {}", error.inner()))
    };
    let request = serde_path_to_error::deserialize(serde_json::Value::Object(fields)).map_err(wrong)?;
    check_limits(&request).map(|()| request)
}
