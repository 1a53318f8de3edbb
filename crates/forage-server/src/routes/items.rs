use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use forage::{BadEntry, Edit, Fields, Item, Request};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::{IntoParams, ToSchema};

use crate::body::Json;
use crate::problem::{Answer, Problem};
use crate::service::{Service, Shared};
use crate::wire::{Id, List, check_n};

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

fn parse((index, text): (usize, Box<RawValue>)) -> forage::Result<Item> {
    let bad = |problem: String| BadEntry { index, field: "item".to_owned(), problem };
    let mut fields: Fields = serde_json::from_str(text.get()).map_err(|error| bad(format!("is wrong: {error}")))?;
    let id = fields.shift_remove("item").ok_or_else(|| bad("must be given".to_owned()))?;
    Ok(Item { id: Id::deserialize(id).map_err(|error| bad(format!("is wrong: {error}")))?.0, fields })
}

async fn edit(service: &Service, Json(List(items)): Unparsed, edit: Edit) -> Answer<Json<Written>> {
    let stored = items.len();
    service.blocking(move |engine| engine.edit_items(items.into_iter().enumerate().map(parse), edit)).await?;
    Ok(Json(Written { stored }))
}

#[derive(Serialize, ToSchema)]
pub(super) struct Written {
    pub stored: usize,
}

/// Add or replace items
///
/// A new item can be recommended at once.
#[utoipa::path(put, path = "/v1/items", tag = "application", request_body = Vec<NewItem>, responses((status = OK, description = "On disk", body = Written)))]
pub(super) async fn put_items(State(service): Shared, items: Unparsed) -> Answer<Json<Written>> {
    edit(&service, items, Edit::Replace).await
}

/// Change some fields of items
///
/// A field that is null is removed. If any item is unknown, none is changed.
#[utoipa::path(patch, path = "/v1/items", tag = "application", request_body = Vec<NewItem>, responses((status = OK, description = "On disk", body = Written)))]
pub(super) async fn patch_items(State(service): Shared, items: Unparsed) -> Answer<Json<Written>> {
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
        n: among.n.map_or(Ok(Request::default().n), check_n)?,
        filter: among.filter,
        filter_values,
        ..Request::default()
    };
    let items = service.filtering(&request, |engine| engine.similar(&id, &request))?;
    Ok(Json(Neighbours { items: items.into_iter().map(|(item, score)| Neighbour { item, score }).collect() }))
}
