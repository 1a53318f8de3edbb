//! Taking in events. They are read and checked by the library, by the same rules as files.

use axum::extract::State;
use forage::{Error, EventBatch, Fields, Receipt};
use utoipa::ToSchema;

use crate::body::Json;
use crate::problem::Answer;
use crate::service::Shared;
use crate::wire::{Id, List};

/// One thing that a user did. It needs a `user`, a `session` or both. A number may come as a string, and an empty
/// string is no value.
#[derive(serde::Deserialize, ToSchema)]
#[schema(examples(json!({"user": "ann", "item": "tea"})))]
#[serde(deny_unknown_fields)]
#[expect(dead_code, reason = "it only describes the body for the OpenAPI document")]
struct NewEvent {
    user: Option<Id>,
    /// Beside a user, it gives the user all that the session did anonymously.
    session: Option<Id>,
    item: Id,
    /// `click` by default. `impression` confirms that the item was displayed, and `skip` that it was passed over.
    r#type: Option<Id>,
    /// A rating or a quantity.
    value: Option<f32>,
    /// The money that a `purchase` paid or a `refund` gave back, for all of its quantity.
    #[schema(minimum = -1e12, maximum = 1e12)]
    amount: Option<f64>,
    /// An RFC 3339 time, or seconds or milliseconds since 1970. Now by default.
    time: Option<Id>,
    /// An event sent twice with one id counts once.
    id: Option<Id>,
    /// The `id` of the recommendation that this answers.
    recommendation: Option<Id>,
    /// Where in the application it happened.
    placement: Option<Id>,
    /// For an `impression` of an item that the application chose itself, its position in the row.
    #[schema(minimum = 1)]
    position: Option<u16>,
    /// The visitor's circumstances, such as `{"country": "FR"}`. It is stored as their latest context.
    #[schema(value_type = Option<std::collections::HashMap<String, serde_json::Value>>)]
    context: Option<Fields>,
}

/// Store events
///
/// All are stored or none. By the time of the answer they are on disk, and shape their users' next recommendations.
#[utoipa::path(post, path = "/v1/events", tag = "application", request_body = Vec<NewEvent>, responses((status = OK, description = "On disk", body = Receipt)))]
pub(super) async fn post_events(
    State(service): Shared,
    Json(List(events)): Json<List<Fields>>,
) -> Answer<Json<Receipt>> {
    let batch = EventBatch::from_json(&events).map_err(Error::from)?;
    drop(events);
    service.inbox.deliver(batch).await.map(Json)
}
