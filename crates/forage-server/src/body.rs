//! JSON bodies, within limits of size and time.

use std::io::Read;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::extract::{FromRequest, Request};
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use flate2::bufread::MultiGzDecoder;
use serde::de::{DeserializeOwned, Visitor};
use serde::{Deserializer, Serialize};
use tokio::sync::SemaphorePermit;

use crate::problem::{Answer, Problem};
use crate::service::Service;

pub(crate) const MAX_BODY_BYTES: usize = 8 << 20;
/// As much as a browser sends in a beacon.
const MAX_PAGE_BODY_BYTES: usize = 64 << 10;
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
        read(request, service, MAX_BODY_BYTES).await.map(Self)
    }
}

/// A web page's JSON. It may have any media type, since as plain text a browser sends it without asking first.
pub(crate) struct PageJson<T>(pub T);

impl<T: DeserializeOwned> FromRequest<Arc<Service>> for PageJson<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, service: &Arc<Service>) -> Answer<Self> {
        read(request, service, MAX_PAGE_BODY_BYTES).await.map(Self)
    }
}

/// A body's bytes, which count against its own limit and against what all bodies may hold.
struct Buffer<'a> {
    service: &'a Service,
    most: usize,
    bytes: Vec<u8>,
    held: Option<SemaphorePermit<'a>>,
}

impl<'a> Buffer<'a> {
    fn new(service: &'a Service, most: usize) -> Self {
        Self { service, most, bytes: Vec::new(), held: None }
    }

    /// At least `to_come` more bytes are known to follow.
    fn push(&mut self, chunk: &[u8], to_come: usize) -> Answer<()> {
        if (self.bytes.len() + chunk.len()).saturating_add(to_come) > self.most {
            let detail = format!("a body may have {} bytes; send smaller batches", self.most);
            return Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, detail));
        }
        let share = self.service.body_bytes.try_acquire_many(chunk.len() as u32);
        let share = share.map_err(|_| Problem::overloaded("large requests arriving"))?;
        match &mut self.held {
            Some(held) => held.merge(share),
            None => self.held = Some(share),
        }
        self.bytes.extend_from_slice(chunk);
        Ok(())
    }

    fn gunzip(self) -> Answer<Self> {
        let (mut plain, mut decoder) = (Self::new(self.service, self.most), MultiGzDecoder::new(&*self.bytes));
        let damaged = |error| Problem::new(StatusCode::BAD_REQUEST, format!("the body is not gzip: {error}"));
        let mut chunk = [0; 16 << 10];
        while let length @ 1.. = decoder.read(&mut chunk).map_err(damaged)? {
            plain.push(&chunk[..length], 0)?;
        }
        Ok(plain)
    }
}

async fn read<T: DeserializeOwned>(request: Request, service: &Service, most: usize) -> Answer<T> {
    let encoding = request.headers().get(header::CONTENT_ENCODING).map(|name| name.as_bytes().to_ascii_lowercase());
    let is_gzip = match encoding.as_deref() {
        None | Some(b"identity") => false,
        Some(b"gzip" | b"x-gzip") => true,
        Some(_) => return Err(Problem::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "the only Content-Encoding is gzip")),
    };
    let (mut body, mut buffer) = (request.into_body(), Buffer::new(service, most));
    let arrive = async {
        while let Some(chunk) = next_chunk(&mut body).await? {
            buffer.push(&chunk, body.size_hint().lower() as usize)?;
        }
        Ok(())
    };
    let too_slow = |_| Problem::new(StatusCode::REQUEST_TIMEOUT, format!("the body did not arrive in {ARRIVAL:?}"));
    if let Err(problem) = tokio::time::timeout(ARRIVAL, arrive).await.map_err(too_slow)? {
        let _ = tokio::time::timeout(LINGER, async { while let Ok(Some(_)) = next_chunk(&mut body).await {} }).await;
        return Err(problem);
    }
    if is_gzip {
        tokio::task::block_in_place(|| parse(&buffer.gunzip()?.bytes))
    } else if buffer.bytes.len() > LARGE_BYTES {
        tokio::task::block_in_place(|| parse(&buffer.bytes))
    } else {
        parse(&buffer.bytes)
    }
}

async fn next_chunk(body: &mut Body) -> Answer<Option<axum::body::Bytes>> {
    let frame = std::future::poll_fn(|context| Pin::new(&mut *body).poll_frame(context)).await.transpose();
    let frame = frame.map_err(|error| Problem::new(StatusCode::BAD_REQUEST, format!("the body broke off: {error}")))?;
    Ok(frame.map(|frame| frame.into_data().unwrap_or_default()))
}

/// Takes only an object for a struct. `serde` would also fill one from a list, by position, so that `["ann", "bob"]`
/// asked for the user `ann` with the session `bob`.
struct ByName<D>(D);

impl<'de, D: Deserializer<'de>> Deserializer<'de> for ByName<D> {
    type Error = D::Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
        self.0.deserialize_any(visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, D::Error> {
        self.0.deserialize_map(visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct newtype_struct
        seq tuple tuple_struct map enum identifier ignored_any
    }
}

fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Answer<T> {
    let mut json = serde_json::Deserializer::from_slice(bytes);
    T::deserialize(ByName(&mut json)).and_then(|body| json.end().map(|()| body)).map_err(|error| {
        if !error.is_data() {
            return Problem::new(StatusCode::BAD_REQUEST, format!("the body is not JSON: {error}"));
        }
        // Keeping track of the path slows parsing, so it is done only on a second reading.
        let located =
            serde_path_to_error::deserialize::<_, T>(ByName(&mut serde_json::Deserializer::from_slice(bytes)));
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
