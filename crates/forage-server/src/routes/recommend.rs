//! Asking for a slate. The request and its answer are the library's own types.

use axum::extract::State;
use forage::{Recommendation, Request};

use crate::body::Json;
use crate::problem::{Answer, Problem};
use crate::service::Shared;
use crate::wire::{MAX_LIST, check_n};

/// The most boosts, and the most fields in `limit_per`.
const MAX_RULES: usize = 16;

/// Refuses what the library allows but a server must not, since one caller could keep it from serving the others.
fn check_limits(request: &Request) -> Answer<()> {
    check_n(request.n)?;
    if request.policy.is_some() {
        return Err(Problem::invalid("policy", "cannot be chosen by a request; set --policy or --arm on the server"));
    }
    let lists = [
        ("history", request.history.len(), MAX_LIST),
        ("candidates", request.candidates.as_ref().map_or(0, Vec::len), MAX_LIST),
        ("exclude", request.exclude.len(), MAX_LIST),
        ("boost", request.boost.len(), MAX_RULES),
        ("limit_per", request.limit_per.len(), MAX_RULES),
    ];
    match lists.into_iter().find(|(_, count, most)| count > most) {
        Some((field, count, most)) => {
            Err(Problem::invalid(field, format_args!("may have {most} entries, not {count}")))
        }
        None => Ok(()),
    }
}

/// Recommend items
#[utoipa::path(post, path = "/v1/recommend", tag = "application", request_body = Request, responses((status = OK, description = "The slate", body = Recommendation)))]
pub(super) async fn recommend(State(service): Shared, Json(request): Json<Request>) -> Answer<Json<Recommendation>> {
    check_limits(&request)?;
    let request = Request { pageable: true, ..request };
    service.filtering(&request, |engine| engine.recommend(&request)).map(Json)
}
