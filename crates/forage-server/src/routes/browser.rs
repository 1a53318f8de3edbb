//! The routes for web pages. Their bodies and answers are types of their own, which list all that a page may say and
//! hear, so a new field of a request or an event is closed to pages until it is added here.

use axum::extract::State;
use axum::http::StatusCode;
use forage::{Engine, Error, EventBatch, Fields, Millis, Recommendation, Recommended, Request, now};
use forage_data::MINUTE;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::recommend::{parse_request, serve_rows};
use crate::body::{Json, PageJson};
use crate::problem::{Answer, Problem};
use crate::service::{Service, Shared};
use crate::wire::{Id, check_length};

/// Any other scenario may be for an e-mail or a back office, with fields that are not for everybody.
const PUBLIC_PREFIX: &str = "public-";
/// With 32 hexadecimal digits after it, a page cannot name a session of the shop's own, such as an order's number.
const SESSION_PREFIX: &str = "web-";
const MAX_ROWS: usize = 8;
const MAX_EVENTS: usize = 100;
const MAX_RATING: f32 = 10.0;
const MAX_AGE: Millis = 60 * MINUTE;

/// Who is calling.
struct Visitor {
    session: String,
    user: Option<String>,
}

impl Visitor {
    fn new(service: &Service, session: String, token: Option<String>) -> Answer<Self> {
        let is_random = |digits: &str| digits.len() == 32 && digits.bytes().all(|byte| byte.is_ascii_hexdigit());
        if !session.strip_prefix(SESSION_PREFIX).is_some_and(is_random) {
            return Err(Problem::invalid("session", "must be web- and 32 random hexadecimal digits"));
        }
        Ok(Self { session, user: token.map(|token| service.signer.user(&token, now())).transpose()? })
    }
}

/// The answer to a browser's question whether it may post. The headers that say so are on every answer.
pub(super) async fn preflight() -> StatusCode {
    StatusCode::NO_CONTENT
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct VisitorRequest {
    /// `web-` and 32 random hexadecimal digits.
    session: String,
    /// A JSON Web Token that names the user.
    token: Option<String>,
    #[schema(max_items = 8)]
    rows: Vec<VisitorRow>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct VisitorRow {
    /// A stored scenario whose name starts with `public-`.
    scenario: String,
    /// It is ignored if the scenario has one.
    #[serde(default)]
    anchor: Vec<Id>,
    #[serde(default)]
    exclude: Vec<Id>,
    /// Those of its keys that the scenario has are ignored.
    #[serde(default)]
    #[schema(value_type = std::collections::HashMap<String, serde_json::Value>)]
    context: Fields,
}

#[derive(Serialize, ToSchema)]
pub(super) struct VisitorSlates {
    rows: Vec<VisitorSlate>,
}

#[derive(Serialize, ToSchema)]
struct VisitorSlate {
    /// For the `recommendation` of this session's events.
    id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    arm: Option<String>,
    items: Vec<VisitorItem>,
}

/// The parts of its score are left out, since they tell of margins and of what friends did.
#[derive(Serialize, ToSchema)]
struct VisitorItem {
    item: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    because: Option<String>,
    /// Those that the scenario lists.
    #[schema(value_type = std::collections::HashMap<String, serde_json::Value>)]
    fields: Fields,
}

/// Recommend rows to a web page
#[utoipa::path(post, path = "/v1/browser/recommend", tag = "browser", request_body = VisitorRequest, responses((status = OK, description = "The slates", body = VisitorSlates)))]
pub(super) async fn recommend_to_visitor(
    State(service): Shared,
    PageJson(VisitorRequest { session, token, rows }): PageJson<VisitorRequest>,
) -> Answer<Json<VisitorSlates>> {
    let Visitor { session, user } = Visitor::new(&service, session, token)?;
    check_length("rows", rows.len(), MAX_ROWS)?;
    let request = |(at, VisitorRow { scenario, anchor, exclude, mut context }): (usize, VisitorRow)| {
        let stored = service.reading(|engine| engine.scenario(&scenario))?;
        let Some(stored) = stored.filter(|_| scenario.starts_with(PUBLIC_PREFIX)) else {
            let detail = format!("{scenario:?} is not a stored scenario whose name starts with {PUBLIC_PREFIX}");
            return Err(Problem::new(StatusCode::NOT_FOUND, detail).in_field(format!("rows[{at}].scenario")));
        };
        // A filter may refer to the anchor and the context, so to replace a scenario's would be to change its filter.
        let stand_ins = service.reading(|engine| stand_ins(engine, &scenario))?;
        let possible = || stand_ins.iter().chain([&stored]);
        context
            .retain(|key, _| !possible().flat_map(|it| it.context.keys()).any(|fixed| fixed.eq_ignore_ascii_case(key)));
        let texts = |ids: Vec<Id>| Value::from_iter(ids.into_iter().map(String::from));
        let anchor = if possible().all(|it| it.anchor.is_empty()) { texts(anchor) } else { Value::Null };
        let fields = [
            ("user", json!(user)),
            ("session", json!(session)),
            ("scenario", scenario.into()),
            // An experiment may serve another scenario in its place, which must not show more.
            ("fields", stored.fields.unwrap_or_default().into()),
            ("anchor", anchor),
            ("exclude", texts(exclude)),
            ("context", context.into()),
        ];
        parse_request(object(fields), &format!("rows[{at}]."))
    };
    let requests = rows.into_iter().enumerate().map(request).collect::<Answer<_>>()?;
    let item =
        |Recommended { item, because, fields, .. }| VisitorItem { item, because, fields: fields.unwrap_or_default() };
    let slate = |Recommendation { id, arm, items, .. }| VisitorSlate {
        id: id.map(|id| service.signer.seal(id, &session)),
        arm,
        items: items.into_iter().map(item).collect(),
    };
    let slates = serve_rows(&service, requests)?;
    service.demo.iter().for_each(|demo| demo.remember(&slates));
    Ok(Json(VisitorSlates { rows: slates.into_iter().map(slate).collect() }))
}

/// The other scenarios that the running experiment may serve in place of this one.
fn stand_ins(engine: &Engine, name: &str) -> forage::Result<Vec<Request>> {
    let tested = Vec::from_iter(engine.arms().into_iter().filter_map(|arm| arm.scenario));
    let is_tested = tested.iter().any(|other| other == name);
    let others = tested.iter().filter(|other| is_tested && *other != name);
    others.filter_map(|other| engine.scenario(other).transpose()).collect()
}

fn object<const N: usize>(fields: [(&str, Value); N]) -> Fields {
    fields.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct VisitorEvents {
    /// `web-` and 32 random hexadecimal digits.
    session: String,
    /// A JSON Web Token that names the user, who is then given all that the session did.
    token: Option<String>,
    #[schema(max_items = 100)]
    events: Vec<VisitorEvent>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct VisitorEvent {
    item: Id,
    r#type: VisitorEventType,
    /// An event that this session sends twice with one id counts once.
    id: Option<Id>,
    /// The `id` of a slate that this session was given. An `impression` without one is dropped.
    recommendation: Option<String>,
    /// How many milliseconds ago it happened, up to an hour. A visitor's clock may be wrong by years.
    #[serde(default)]
    age: u64,
    /// A rating, from 0 to 10. It is dropped from any other type.
    value: Option<f32>,
    /// It is dropped, since anybody could report any.
    #[expect(dead_code, reason = "an event is accepted with it, and stored without")]
    amount: Option<f64>,
}

/// A closed list, since a shop has room for only so many types.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum VisitorEventType {
    Impression,
    View,
    Click,
    Cart,
    RemoveFromCart,
    Wishlist,
    Like,
    Dislike,
    Rating,
    Purchase,
}

#[derive(Serialize, ToSchema)]
pub(super) struct VisitorReceipt {
    stored: usize,
    duplicates: usize,
    /// How many named an item that the shop does not have, or were impressions of no slate of this session.
    dropped: usize,
}

/// Store a web page's events
#[utoipa::path(post, path = "/v1/browser/events", tag = "browser", request_body = VisitorEvents, responses((status = OK, description = "On disk", body = VisitorReceipt)))]
pub(super) async fn post_visitor_events(
    State(service): Shared,
    PageJson(VisitorEvents { session, token, events }): PageJson<VisitorEvents>,
) -> Answer<Json<VisitorReceipt>> {
    let Visitor { session, user } = Visitor::new(&service, session, token)?;
    check_length("events", events.len(), MAX_EVENTS)?;
    // A page of no items only brings this replica's catalogue up to date.
    service.reading(|engine| engine.items(0, 0))?;
    let (sent, now, mut kept) = (events.len(), now(), Vec::new());
    for (at, VisitorEvent { item: Id(item), r#type: kind, id, recommendation, age, value, .. }) in
        events.into_iter().enumerate()
    {
        let value = value.filter(|_| kind == VisitorEventType::Rating);
        if value.is_some_and(|rating| !(0.0..=MAX_RATING).contains(&rating)) {
            return Err(Problem::invalid(
                format!("events[{at}].value"),
                format_args!("must be from 0 to {MAX_RATING}"),
            ));
        }
        let slate = recommendation.as_deref().and_then(|sealed| service.signer.unseal(sealed, &session));
        // An event would create its item, and a stranger's text could then be recommended to everybody.
        if service.engine.item(&item).is_some() && (slate.is_some() || kind != VisitorEventType::Impression) {
            kept.push(object([
                ("user", json!(user)),
                ("session", json!(session)),
                ("item", item.into()),
                ("type", json!(kind)),
                ("value", json!(value)),
                ("time", json!(now - age.min(MAX_AGE as u64) as Millis)),
                // Ids are shared by all senders, so a bare one could pass off another's later event as a duplicate.
                ("id", json!(id.map(|Id(id)| format!("{session}/{id}")))),
                ("recommendation", json!(slate)),
            ]));
        }
    }
    let receipt = service.inbox.deliver(EventBatch::from_json(&kept).map_err(Error::from)?).await?;
    Ok(Json(VisitorReceipt { stored: receipt.stored, duplicates: receipt.duplicates, dropped: sent - kept.len() }))
}
