//! What lets a web page call the server itself.
//!
//! Anybody can read a publishable key, so nothing here trusts its holder. A visitor is whoever holds a session's random
//! id, and is a named user only by a token that the shop signed.

mod limit;
mod signing;

use axum::extract::Request;
use axum::http::uri::Uri;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};

pub(crate) use limit::Limiter;
pub(crate) use signing::Signer;

use crate::access::refuse_forged;
use crate::config::Config;
use crate::error::Error;
use crate::problem::{Answer, Problem};
use crate::service::Service;

/// The size of HS256's hash, which RFC 7518 asks of its key.
pub(crate) const MIN_SECRET_BYTES: usize = 32;

/// Which web pages may call, and how much. With no `keys`, none may.
#[derive(Clone)]
pub struct BrowserAccess {
    /// The publishable keys.
    pub keys: Vec<String>,
    /// The sites whose pages may use them, such as `https://shop.example.com`.
    pub origins: Vec<String>,
    /// What users' tokens are signed with. The first also signs the ids of slates.
    pub secrets: Vec<String>,
    /// The most requests a second from one address.
    pub rate: u32,
    /// The most requests a second from all addresses together.
    pub total_rate: u32,
    /// How many proxies stand in front of the server, each of which adds an address to `X-Forwarded-For`.
    pub proxies: usize,
}

impl Default for BrowserAccess {
    fn default() -> Self {
        Self { keys: Vec::new(), origins: Vec::new(), secrets: Vec::new(), rate: 10, total_rate: 1000, proxies: 1 }
    }
}

impl BrowserAccess {
    pub(crate) fn check(&self, config: &Config) -> Result<(), Error> {
        let Self { keys, origins, secrets, .. } = self;
        let lacking = [keys, origins, secrets].map(Vec::is_empty);
        let is_private = |key| config.app_keys.contains(key) || config.operator_keys.contains(key);
        if lacking == [true; 3] {
            Ok(())
        } else if lacking != [false; 3] || config.is_keyless() {
            Err(Error::BrowserAccessIncomplete)
        } else if secrets.iter().any(|secret| secret.len() < MIN_SECRET_BYTES) {
            Err(Error::WeakSecret)
        } else if keys.iter().any(|key| is_private(key) || secrets.contains(key)) {
            Err(Error::SecretPublished)
        } else {
            origins.iter().find(|origin| !is_origin(origin)).cloned().map(Error::Origin).map_or(Ok(()), Err)
        }
    }

    fn listed_origin<'a>(&self, headers: &'a HeaderMap) -> Option<&'a HeaderValue> {
        headers.get(header::ORIGIN).filter(|&origin| self.origins.iter().any(|listed| origin == listed))
    }

    /// The CORS headers for the answer to a request. A refusal needs them too, or its page could not read why.
    pub(crate) fn cors(&self, headers: &HeaderMap) -> HeaderMap {
        let mut cors = HeaderMap::from_iter([(header::VARY, HeaderValue::from_static("Origin"))]);
        if let Some(origin) = self.listed_origin(headers) {
            cors.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin.clone());
            cors.insert(header::ACCESS_CONTROL_EXPOSE_HEADERS, HeaderValue::from_static("Retry-After"));
            cors.insert(header::ACCESS_CONTROL_ALLOW_HEADERS, HeaderValue::from_static("Content-Type"));
            cors.insert(header::ACCESS_CONTROL_MAX_AGE, 7200.into());
        }
        cors
    }
}

/// Whether a browser could send this as its `Origin`.
fn is_origin(text: &str) -> bool {
    let Ok(uri) = text.parse::<Uri>() else { return false };
    let (scheme, host) = (uri.scheme_str().unwrap_or_default(), uri.host().unwrap_or_default());
    let port = uri.port_u16().filter(|&port| !matches!((scheme, port), ("http", 80) | ("https", 443)));
    let port = port.map_or(String::new(), |port| format!(":{port}"));
    !host.contains('*') && text == format!("{scheme}://{host}{port}").to_ascii_lowercase()
}

/// Checks a request's key, origin and rate, before any of its body is read.
pub(crate) fn admit(service: &Service, request: &Request) -> Answer<()> {
    let (access, headers) = (&service.config.browser, request.headers());
    if access.keys.is_empty() {
        return Err(Problem::new(StatusCode::FORBIDDEN, "web pages may not call: set FORAGE_PUBLISHABLE_KEYS"));
    }
    // A beacon can set no header, so the key is in the query.
    let mut query = form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes());
    if !query.any(|(name, key)| name == "key" && access.keys.iter().any(|known| *known == key)) {
        return Err(Problem::new(StatusCode::FORBIDDEN, "send a publishable key, as ?key=KEY").in_field("key"));
    }
    // The demo's shop is this server's own page, under whatever name the server was reached.
    let is_demos = service.demo.is_some() && refuse_forged(request.method(), headers).is_ok();
    if headers.contains_key(header::ORIGIN) && access.listed_origin(headers).is_none() && !is_demos {
        return Err(Problem::new(StatusCode::FORBIDDEN, "this site is not in FORAGE_ORIGINS").in_field("Origin"));
    }
    service.limiter.admit(access, headers)
}
