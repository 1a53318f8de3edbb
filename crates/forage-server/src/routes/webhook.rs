//! Taking in the events of Segment and RudderStack.

use axum::extract::State;
use forage::{Error, EventBatch, Fields, Receipt};
use serde_json::Value;

use crate::body::Json;
use crate::problem::{Answer, Problem};
use crate::service::Shared;
use crate::wire::MAX_LIST;

/// Store Segment's or RudderStack's events
///
/// The body is one message, a list of them, or `{"batch": [...]}`. A message that names no product is passed over.
#[utoipa::path(post, path = "/v1/webhooks/segment", tag = "application", request_body = Value, responses((status = OK, description = "On disk", body = Receipt)))]
pub(super) async fn post_messages(State(service): Shared, Json(body): Json<Value>) -> Answer<Json<Receipt>> {
    let messages = body.get("batch").unwrap_or(&body).as_array().map_or(std::slice::from_ref(&body), Vec::as_slice);
    let events: Vec<Fields> = messages.iter().flat_map(forage_data::segment_events).take(MAX_LIST + 1).collect();
    if events.len() > MAX_LIST {
        return Err(Problem::invalid("batch", format_args!("may name {MAX_LIST} products")));
    }
    service.inbox.deliver(EventBatch::from_json(&events).map_err(Error::from)?).await.map(Json)
}
