use axum::extract::State;
use forage::Event;
use forage_data::{DEFAULT_KIND, given_time};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::body::Json;
use crate::problem::{Answer, Problem};
use crate::service::Shared;
use crate::wire::{Id, List, Time, Token};

/// One thing that a user did. It needs a `user`, a `session` or both.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(examples(json!({"user": "ann", "item": "tea"})))]
pub(super) struct NewEvent {
    user: Option<Id>,
    /// Beside a user, it gives the user all that the session did anonymously.
    session: Option<Id>,
    item: Id,
    /// `click` by default. `impression` confirms that the item was displayed, and `skip` that it was passed over.
    #[serde(rename = "type")]
    kind: Option<Id>,
    /// A rating, quantity or other amount.
    value: Option<f32>,
    /// Now by default.
    time: Option<Time>,
    /// An event sent twice with one id counts once.
    id: Option<Id>,
    /// The recommendation that this answers.
    recommendation: Option<Token>,
}

impl NewEvent {
    fn check(self, index: usize) -> Answer<Event> {
        if self.user.is_none() && self.session.is_none() {
            return Err(Problem::invalid(format!("[{index}].user"), "or session must be given"));
        }
        if self.value.is_some_and(f32::is_infinite) {
            return Err(Problem::invalid(format!("[{index}].value"), "is too large"));
        }
        Ok(Event {
            user: self.user.map(String::from),
            session: self.session.map(String::from),
            item: self.item.0,
            kind: self.kind.map_or_else(|| DEFAULT_KIND.to_owned(), String::from),
            value: self.value,
            time: self.time.map(|Time(time)| given_time(time)),
            id: self.id.map(String::from),
            recommendation: self.recommendation.map(|Token(id)| id.0),
            liked: true,
        })
    }
}

#[derive(Serialize, ToSchema)]
pub(super) struct Receipt {
    stored: usize,
    /// How many had the id of an earlier event.
    duplicates: usize,
}

/// Store events
///
/// All are stored or none. By the time of the answer they are on disk, and shape their users' next recommendations.
#[utoipa::path(post, path = "/v1/events", tag = "application", request_body = Vec<NewEvent>, responses((status = OK, description = "On disk", body = Receipt)))]
pub(super) async fn post_events(
    State(service): Shared,
    Json(List(events)): Json<List<NewEvent>>,
) -> Answer<Json<Receipt>> {
    let sent = events.len();
    let events = events.into_iter().enumerate().map(|(index, event)| event.check(index)).collect::<Answer<_>>()?;
    let stored = service.inbox.deliver(events).await?;
    Ok(Json(Receipt { stored, duplicates: sent - stored }))
}
