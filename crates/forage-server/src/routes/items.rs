use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use forage::{Fields, Item, Request};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::body::Json;
use crate::problem::{Answer, Problem};
use crate::service::Shared;
use crate::wire::{Id, List, check_n};

/// An item's id and any other fields. `title` is its readable name, and `"hidden": true` keeps it out of slates.
#[derive(Deserialize, ToSchema)]
#[schema(examples(json!({"item": "tea", "title": "Green tea", "price": 4.5, "tags": ["drink"]})))]
pub(super) struct NewItem {
    item: Id,
    #[serde(flatten)]
    #[schema(value_type = std::collections::HashMap<String, serde_json::Value>)]
    fields: Fields,
}

impl From<NewItem> for Item {
    fn from(NewItem { item, fields }: NewItem) -> Self {
        Self { id: item.0, fields }
    }
}

#[derive(Serialize, ToSchema)]
pub(super) struct Written {
    pub stored: usize,
}

/// Add or replace items
///
/// A new item can be recommended at once.
#[utoipa::path(put, path = "/v1/items", tag = "application", request_body = Vec<NewItem>, responses((status = OK, description = "On disk", body = Written)))]
pub(super) async fn put_items(State(service): Shared, Json(items): Json<List<NewItem>>) -> Answer<Json<Written>> {
    let stored = items.0.len();
    service.blocking(|engine| engine.put_items(&items.convert())).await.map(|()| Json(Written { stored }))
}

/// Change some fields of items
///
/// A field that is null is removed. If any item is unknown, none is changed.
#[utoipa::path(patch, path = "/v1/items", tag = "application", request_body = Vec<NewItem>, responses((status = OK, description = "On disk", body = Written)))]
pub(super) async fn patch_items(State(service): Shared, Json(items): Json<List<NewItem>>) -> Answer<Json<Written>> {
    let stored = items.0.len();
    service.blocking(|engine| engine.patch_items(&items.convert())).await.map(|()| Json(Written { stored }))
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
    let items = service.reading(|engine| engine.similar(&id, &request))?;
    Ok(Json(Neighbours { items: items.into_iter().map(|(item, score)| Neighbour { item, score }).collect() }))
}
