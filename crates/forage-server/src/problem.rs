//! Errors as RFC 9457 problem documents.

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use forage::{BadEntry, Error, StoreError};
use serde::Serialize;
use utoipa::ToSchema;

pub(crate) const MEDIA_TYPE: &str = "application/problem+json";
/// An error may quote its input, which may be long.
const MAX_DETAIL_BYTES: usize = 2000;

pub(crate) type Answer<T> = Result<T, Problem>;

/// Why a request was refused. Nothing of a refused request is stored.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub(crate) struct Problem {
    #[serde(rename = "type")]
    kind: &'static str,
    pub title: &'static str,
    status: u16,
    pub detail: String,
    /// The field at fault, such as `n` or `[3].item`.
    #[serde(skip_serializing_if = "Option::is_none")]
    field: Option<String>,
}

impl Problem {
    pub fn new(status: StatusCode, detail: impl Into<String>) -> Self {
        let mut detail = detail.into();
        detail.truncate(detail.floor_char_boundary(MAX_DETAIL_BYTES));
        let title = status.canonical_reason().unwrap_or_default();
        Self { kind: "about:blank", title, status: status.as_u16(), detail, field: None }
    }

    /// `problem` follows the field's name in a sentence.
    pub fn invalid(field: impl Into<String>, problem: impl std::fmt::Display) -> Self {
        let field = field.into();
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, format!("{field} {problem}")).in_field(field)
    }

    pub fn overloaded(what: &str) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, format!("there are too many {what}; try again shortly"))
    }

    pub fn in_field(self, field: impl Into<String>) -> Self {
        Self { field: Some(field.into()), ..self }
    }

    /// A fault of ours. Its cause goes to the log only, as it may name files.
    pub fn internal(cause: &(dyn std::error::Error + 'static)) -> Self {
        tracing::error!(error = causes(cause), "a request failed");
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "the server failed; its log says why")
    }
}

/// An error and all that led to it.
pub(crate) fn causes(error: &(dyn std::error::Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let with = |status| Self::new(status, error.to_string());
        match &error {
            Error::Invalid { field, problem } => Self::invalid(*field, problem),
            Error::Entry(BadEntry { index, field, problem }) => Self::invalid(format!("[{index}].{field}"), problem),
            Error::Unknown { field, .. } => with(StatusCode::NOT_FOUND).in_field(*field),
            Error::NoVersion { .. } => with(StatusCode::CONFLICT).in_field("to"),
            Error::Store(StoreError::Busy | StoreError::OutOfStep) => with(StatusCode::SERVICE_UNAVAILABLE),
            _ if error.is_newer() => Self::new(
                StatusCode::SERVICE_UNAVAILABLE,
                "a newer Forage has upgraded the database; try another replica",
            ),
            Error::Store(StoreError::Unreachable(_)) => Self::new(
                StatusCode::SERVICE_UNAVAILABLE,
                "the database cannot be reached; try again, with the same ids, since a write may have been made",
            ),
            Error::Store(StoreError::IdLength { .. } | StoreError::TooManyAttributes(_)) => {
                with(StatusCode::UNPROCESSABLE_ENTITY)
            }
            Error::Store(StoreError::Full) => with(StatusCode::INSUFFICIENT_STORAGE),
            _ => Self::internal(&error),
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).expect("it came from a status");
        let mut response = (status, serde_json::to_vec(&self).expect("it is plain data")).into_response();
        let headers = response.headers_mut();
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(MEDIA_TYPE));
        match status {
            StatusCode::SERVICE_UNAVAILABLE | StatusCode::TOO_MANY_REQUESTS => {
                headers.insert(header::RETRY_AFTER, 1.into())
            }
            StatusCode::UNAUTHORIZED => headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer")),
            _ => None,
        };
        response.extensions_mut().insert(self);
        response
    }
}

/// Rewrites the router's own refusals, such as of an unknown path or a bad query, which are plain text.
pub(crate) async fn as_problem(response: Response) -> Response {
    // A page that shows a form again with what is wrong with it is ours too.
    let is_ours = |kind: &HeaderValue| kind == MEDIA_TYPE || kind.as_bytes().starts_with(b"text/html");
    if response.headers().get(header::CONTENT_TYPE).is_some_and(is_ours) || !response.status().is_client_error() {
        return response;
    }
    let status = response.status();
    let text = axum::body::to_bytes(response.into_body(), usize::MAX).await.unwrap_or_default();
    let detail = if text.is_empty() {
        "/openapi.json lists the paths and their methods".into()
    } else {
        String::from_utf8_lossy(&text)
    };
    Problem::new(status, detail).into_response()
}
