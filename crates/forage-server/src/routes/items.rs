use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use forage::{BadEntry, Edit, Fields, Item, ItemPage, Request};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::{IntoParams, ToSchema};

use crate::body::Json;
use crate::problem::{Answer, Problem};
use crate::service::{Service, Shared};
use crate::wire::{Id, List, MAX_LIST, MAX_N, check_count};

/// An item's id and any other fields. `title` is its readable name, and `"hidden": true` keeps it out of slates.
#[derive(Deserialize, ToSchema)]
#[schema(examples(json!({"item": "tea", "title": "Green tea", "price": 4.5, "tags": ["drink"]})))]
#[expect(dead_code, reason = "it only describes the body for the OpenAPI document")]
struct NewItem {
    item: Id,
    #[serde(flatten)]
    #[schema(value_type = std::collections::HashMap<String, serde_json::Value>)]
    fields: Fields,
}

/// The items of a body, each still as its text, so that only one at a time is in memory as JSON values.
type Unparsed = Json<List<Box<RawValue>>>;

fn parse((index, text): (usize, &RawValue)) -> forage::Result<Item> {
    let bad = |problem: String| BadEntry { index, field: "item".to_owned(), problem };
    let mut fields: Fields = serde_json::from_str(text.get()).map_err(|error| bad(format!("is wrong: {error}")))?;
    let id = fields.shift_remove("item").ok_or_else(|| bad("must be given".to_owned()))?;
    Ok(Item { id: Id::deserialize(id).map_err(|error| bad(format!("is wrong: {error}")))?.0, fields })
}

async fn edit(service: &Service, Json(List(items)): Unparsed, edit: Edit) -> Answer<Json<Edited>> {
    let sent = items.len();
    let unknown = service
        .blocking(move |engine| engine.edit_items(items.iter().map(|text| &**text).enumerate().map(parse), edit))
        .await?;
    Ok(Json(Edited { stored: sent - unknown.len(), unknown }))
}

#[derive(Serialize, ToSchema)]
pub(super) struct Edited {
    stored: usize,
    /// The ids of the patches that were passed over, because there is no such item. It is left out if there are none.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    unknown: Vec<String>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Paging {
    /// From the page before.
    cursor: Option<usize>,
    #[param(minimum = 1, maximum = 1000, default = 100)]
    limit: Option<usize>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Catalogue {
    /// In the order in which they arrived, hidden ones too.
    #[schema(value_type = Vec<NewItem>)]
    items: Vec<Item>,
    /// How many there are on all pages.
    total: usize,
    /// For the next page. It is null on the last.
    cursor: Option<usize>,
}

/// List the items
#[utoipa::path(get, path = "/v1/items", tag = "application", params(Paging), responses((status = OK, description = "One page", body = Catalogue)))]
pub(super) async fn list_items(
    State(service): Shared,
    Query(Paging { cursor, limit }): Query<Paging>,
) -> Answer<Json<Catalogue>> {
    let limit = check_count("limit", limit.unwrap_or(100), MAX_N)?;
    let ItemPage { items, total, cursor } =
        service.blocking(move |engine| engine.items(cursor.unwrap_or(0), limit)).await?;
    Ok(Json(Catalogue { items, total, cursor }))
}

/// Read an item
#[utoipa::path(get, path = "/v1/items/{id}", tag = "application", params(("id" = String, Path)), responses((status = OK, description = "Its fields", body = NewItem)))]
pub(super) async fn get_item(State(service): Shared, Path(id): Path<String>) -> Answer<Json<Item>> {
    // A page of no items only brings this replica up to date.
    let item = service.reading(|engine| engine.items(0, 0).map(|_| engine.item(&id)))?;
    Ok(Json(item.ok_or(forage::Error::Unknown { field: "item", what: "item", id })?))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Size {
    #[param(minimum = 1, maximum = 10000, default = 100)]
    n: Option<usize>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Audience {
    /// The likeliest first.
    users: Vec<Member>,
}

#[derive(Serialize, ToSchema)]
struct Member {
    user: String,
    /// In proportion to how many of the item they are expected to take.
    score: f32,
}

/// Find the users who should hear about an item
#[utoipa::path(get, path = "/v1/items/{id}/audience", tag = "operator", params(("id" = String, Path), Size), responses((status = OK, description = "The users", body = Audience)))]
pub(super) async fn audience(
    State(service): Shared,
    Path(id): Path<String>,
    Query(Size { n }): Query<Size>,
) -> Answer<Json<Audience>> {
    let n = check_count("n", n.unwrap_or(100), MAX_LIST)?;
    let users = service.blocking(move |engine| engine.audience(&id, n)).await?;
    Ok(Json(Audience { users: users.into_iter().map(|(user, score)| Member { user, score }).collect() }))
}

/// Add or replace items
///
/// A new item can be recommended at once.
#[utoipa::path(put, path = "/v1/items", tag = "application", request_body = Vec<NewItem>, responses((status = OK, description = "On disk", body = Edited)))]
pub(super) async fn put_items(State(service): Shared, items: Unparsed) -> Answer<Json<Edited>> {
    edit(&service, items, Edit::Replace).await
}

/// Change some fields of items
///
/// A field that is null is removed. An unknown item is passed over, and listed in the answer.
#[utoipa::path(patch, path = "/v1/items", tag = "application", request_body = Vec<NewItem>, responses((status = OK, description = "On disk", body = Edited)))]
pub(super) async fn patch_items(State(service): Shared, items: Unparsed) -> Answer<Json<Edited>> {
    edit(&service, items, Edit::Patch).await
}

/// Delete an item
///
/// Its fields are erased, and it is not recommended until it is put again. Users' histories keep it.
#[utoipa::path(delete, path = "/v1/items/{id}", tag = "application", params(("id" = String, Path)), responses((status = NO_CONTENT, description = "It is gone, or never was")))]
pub(super) async fn delete_item(State(service): Shared, Path(id): Path<String>) -> Answer<StatusCode> {
    service.blocking(move |engine| engine.delete_item(&id)).await.map(|()| StatusCode::NO_CONTENT)
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Among {
    #[param(minimum = 1, maximum = 1000, default = 10)]
    n: Option<usize>,
    /// A SQL condition on items' fields.
    filter: Option<String>,
    /// The values of its placeholders, as JSON.
    filter_values: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Neighbours {
    /// Nearest first.
    items: Vec<Neighbour>,
}

#[derive(Serialize, ToSchema)]
struct Neighbour {
    item: String,
    /// The cosine between the two items' vectors. Until there is a model, the item's share of all likes.
    score: f32,
}

/// Find similar items
///
/// It records no impressions.
#[utoipa::path(get, path = "/v1/items/{id}/similar", tag = "application", params(("id" = String, Path), Among), responses((status = OK, description = "The nearest items", body = Neighbours)))]
pub(super) async fn similar_items(
    State(service): Shared,
    Path(id): Path<String>,
    Query(among): Query<Among>,
) -> Answer<Json<Neighbours>> {
    let filter_values = serde_json::from_str(among.filter_values.as_deref().unwrap_or("null"));
    let filter_values =
        filter_values.map_err(|error| Problem::invalid("filter_values", format_args!("is not JSON: {error}")))?;
    let request = Request {
        n: check_count("n", among.n.unwrap_or(Request::default().n), MAX_N)?,
        filter: among.filter,
        filter_values,
        ..Request::default()
    };
    let items = service.filtering(&request, |engine| engine.similar(&id, &request))?;
    Ok(Json(Neighbours { items: items.into_iter().map(|(item, score)| Neighbour { item, score }).collect() }))
}
