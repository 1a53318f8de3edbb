//! JSON bodies, within limits of size and time.

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::extract::{FromRequest, Request};
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::SemaphorePermit;

use crate::problem::{Answer, Problem};
use crate::service::Service;

pub(crate) const MAX_BODY_BYTES: usize = 8 << 20;
const ARRIVAL: Duration = Duration::from_secs(30);
/// How long the rest of a body that is too large is read and dropped. Many clients hear nothing until it is all sent.
const LINGER: Duration = Duration::from_secs(1);
/// A larger body is parsed where it holds up no other request.
const LARGE_BYTES: usize = 256 << 10;

pub(crate) struct Json<T>(pub T);

impl<T: Serialize> IntoResponse for Json<T> {
    fn into_response(self) -> Response {
        let mut bytes = Vec::with_capacity(2048);
        serde_json::to_writer(&mut bytes, &self.0).expect("answers are plain data");
        ([(header::CONTENT_TYPE, HeaderValue::from_static("application/json"))], Body::from(bytes)).into_response()
    }
}

impl<T: DeserializeOwned> FromRequest<Arc<Service>> for Json<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, service: &Arc<Service>) -> Answer<Self> {
        let media_type = request.headers().get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok());
        let essence = media_type.and_then(|text| text.split(';').next()).unwrap_or("").trim();
        if !essence.eq_ignore_ascii_case("application/json") {
            return Err(Problem::new(
                StatusCode::UNSUPPORTED_MEDIA_TYPE,
                "send the header Content-Type: application/json",
            ));
        }
        let mut body = request.into_body();
        let (mut bytes, mut held) = (Vec::new(), None::<SemaphorePermit>);
        let read = async {
            while let Some(chunk) = next_chunk(&mut body).await? {
                if bytes.len() + chunk.len() + body.size_hint().lower() as usize > MAX_BODY_BYTES {
                    let detail = format!("a body may have {MAX_BODY_BYTES} bytes; send smaller batches");
                    return Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, detail));
                }
                let share = service.body_bytes.try_acquire_many(chunk.len() as u32);
                let share = share.map_err(|_| Problem::overloaded("large requests arriving"))?;
                match &mut held {
                    Some(held) => held.merge(share),
                    None => held = Some(share),
                }
                bytes.extend_from_slice(&chunk);
            }
            Ok(())
        };
        let too_slow = |_| Problem::new(StatusCode::REQUEST_TIMEOUT, format!("the body did not arrive in {ARRIVAL:?}"));
        if let Err(problem) = tokio::time::timeout(ARRIVAL, read).await.map_err(too_slow)? {
            let _ =
                tokio::time::timeout(LINGER, async { while let Ok(Some(_)) = next_chunk(&mut body).await {} }).await;
            return Err(problem);
        }
        if bytes.len() > LARGE_BYTES { tokio::task::block_in_place(|| parse(&bytes)) } else { parse(&bytes) }.map(Self)
    }
}

async fn next_chunk(body: &mut Body) -> Answer<Option<axum::body::Bytes>> {
    let frame = std::future::poll_fn(|context| Pin::new(&mut *body).poll_frame(context)).await.transpose();
    let frame = frame.map_err(|error| Problem::new(StatusCode::BAD_REQUEST, format!("the body broke off: {error}")))?;
    Ok(frame.map(|frame| frame.into_data().unwrap_or_default()))
}

fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Answer<T> {
    serde_json::from_slice(bytes).map_err(|error| {
        if !error.is_data() {
            return Problem::new(StatusCode::BAD_REQUEST, format!("the body is not JSON: {error}"));
        }
        // Keeping track of the path slows parsing, so it is done only on a second reading.
        let located = serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_slice(bytes));
        let path = located.err().map(|error| error.path().to_string()).unwrap_or_default();
        let message = error.to_string();
        let missing = message.strip_prefix("missing field `").and_then(|rest| rest.split('`').next());
        let field = [&*path, missing.unwrap_or("")].join(".");
        match field.trim_matches('.') {
            "" => Problem::new(StatusCode::UNPROCESSABLE_ENTITY, format!("the body is wrong: {message}")),
            field => Problem::invalid(field, format_args!("is wrong: {message}")),
        }
    })
}
