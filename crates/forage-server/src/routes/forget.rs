use axum::extract::State;
use forage::{Engine, Forgotten, Selection};
use forage_data::parse_time;
use serde::Deserialize;
use utoipa::ToSchema;

use crate::body::Json;
use crate::problem::{Answer, Problem};
use crate::service::Shared;
use crate::wire::Id;

/// The events that meet every condition given. At least one is needed.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(examples(json!({"user": "load-test", "dry_run": true})))]
pub(super) struct Forget {
    /// Events of this time or later: RFC 3339, or seconds or milliseconds since 1970.
    since: Option<Id>,
    /// Events before this time.
    until: Option<Id>,
    #[serde(rename = "type")]
    kind: Option<Id>,
    item: Option<Id>,
    user: Option<Id>,
    session: Option<Id>,
    /// Only count what would be forgotten.
    #[serde(default)]
    dry_run: bool,
}

/// Forget events
///
/// By the time of the answer they have left the histories, the counts and the click rates. A training then starts, and
/// takes them out of the model.
#[utoipa::path(post, path = "/v1/forget", tag = "operator", request_body = Forget, responses((status = OK, description = "What was taken out, or would be", body = Forgotten)))]
pub(super) async fn forget(State(service): Shared, Json(body): Json<Forget>) -> Answer<Json<Forgotten>> {
    let Forget { since, until, kind, item, user, session, dry_run } = body;
    let time = |field, text: Option<Id>| {
        let wrong =
            || Problem::invalid(field, "must be like 2026-01-31T09:30:00Z, or seconds or milliseconds since 1970");
        text.map(|Id(text)| parse_time(&text).ok_or_else(wrong)).transpose()
    };
    let (since, until) = (time("since", since)?, time("until", until)?);
    let [kind, item, user, session] = [kind, item, user, session].map(|name| name.map(String::from));
    let selection = Selection { since, until, kind, item, user, session };
    let run = if dry_run { Engine::preview_forget } else { Engine::forget };
    let forgotten = service.blocking(move |engine| run(engine, &selection)).await?;
    if !dry_run {
        tracing::info!(events = forgotten.events, recommendations = forgotten.recommendations, "forgot events");
    }
    Ok(Json(forgotten))
}
