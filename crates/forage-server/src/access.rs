//! Who may call.

use std::net::IpAddr;

use axum::extract::Request;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, Method, StatusCode, header};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use subtle::ConstantTimeEq;

use crate::browser;
use crate::problem::{Answer, Problem};
use crate::service::Service;

/// What makes a browser ask for a password.
pub(crate) const LOGIN: &str = "Basic realm=\"Forage\"";

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum Role {
    Anybody,
    /// A shop's web page, with a publishable key.
    Browser,
    Application,
    Operator,
    /// The operator, in a browser.
    Viewer,
}

pub(crate) fn admit(service: &Service, request: &Request, needed: Role) -> Answer<()> {
    let (config, headers) = (&service.config, request.headers());
    if config.is_keyless() && needed != Role::Browser {
        return refuse_forwarded(headers).and_then(|()| refuse_other_sites(headers));
    }
    let credentials = headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    let key = match credentials {
        Some((scheme, key)) if scheme.eq_ignore_ascii_case("bearer") => key.as_bytes(),
        // A browser sends this by itself, also when another site asks it to. So it opens the pages and not the API.
        Some((scheme, login)) if scheme.eq_ignore_ascii_case("basic") && needed == Role::Viewer => {
            &password(login).unwrap_or_default()[..]
        }
        _ => &[],
    };
    let is_among = |keys: &[String]| keys.iter().any(|known| known.as_bytes().ct_eq(key).into());
    match needed {
        Role::Anybody => Ok(()),
        Role::Browser => browser::admit(service, request),
        _ if is_among(&config.operator_keys) => Ok(()),
        Role::Viewer => {
            Err(Problem::new(StatusCode::UNAUTHORIZED, "log in with any name, and the operator's key as password"))
        }
        _ if !is_among(&config.app_keys) => {
            Err(Problem::new(StatusCode::UNAUTHORIZED, "send a valid key, in the header Authorization: Bearer KEY"))
        }
        Role::Application => Ok(()),
        Role::Operator => Err(Problem::new(StatusCode::FORBIDDEN, "this needs the operator's key")),
    }
}

/// A browser sends the dashboard's login with any site's form. It says whose form it is in `Sec-Fetch-Site`, or over
/// plain HTTP only in `Origin`. A request with neither is from no browser.
pub(crate) fn refuse_forged(method: &Method, headers: &HeaderMap) -> Answer<()> {
    let text = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let is_own = match (text("sec-fetch-site"), text("origin")) {
        (Some(site), _) => site == "same-origin",
        (None, Some(origin)) => origin.split_once("://").is_some_and(|(_, host)| Some(host) == text("host")),
        (None, None) => true,
    };
    let refusal = || Problem::new(StatusCode::FORBIDDEN, "only the dashboard's own pages may change anything");
    (method.is_safe() || is_own).then_some(()).ok_or_else(refusal)
}

fn password(login: &str) -> Option<Vec<u8>> {
    let mut login = BASE64_STANDARD.decode(login).ok()?;
    Some(login.split_off(login.iter().position(|&byte| byte == b':')? + 1))
}

/// A proxy on this machine connects from loopback on behalf of anybody, and may rewrite `Host` to match.
fn refuse_forwarded(headers: &HeaderMap) -> Answer<()> {
    const MARKS: [&str; 5] = ["forwarded", "via", "x-real-ip", "cf-connecting-ip", "true-client-ip"];
    let is_mark = |name: &&str| MARKS.contains(name) || name.starts_with("x-forwarded-");
    headers.keys().map(|name| name.as_str()).find(is_mark).map_or(Ok(()), |name| {
        let detail = format!(
            "a server without keys serves only this machine's programs, and {name} shows that a proxy forwarded this \
             request; set FORAGE_APP_KEYS and FORAGE_OPERATOR_KEYS"
        );
        Err(Problem::new(StatusCode::FORBIDDEN, detail).in_field(name))
    })
}

/// A browser runs any site's scripts against loopback. It names that site in `Origin`, unless the site has pointed
/// its own name at loopback, in which case it names it in `Host`.
fn refuse_other_sites(headers: &HeaderMap) -> Answer<()> {
    let refuse = |header| {
        let detail =
            format!("a server without keys serves only this machine's programs, and {header} names another site");
        Err(Problem::new(StatusCode::FORBIDDEN, detail).in_field(header))
    };
    let host = headers.get(header::HOST).map(|host| host.as_bytes());
    if host.is_some_and(|host| !Authority::try_from(host).is_ok_and(|host| is_loopback(host.host()))) {
        return refuse("Host");
    }
    match headers.get(header::ORIGIN).map(|origin| origin.as_bytes().strip_prefix(b"http://")) {
        Some(origin) if origin.is_none() || origin != host => refuse("Origin"),
        _ => Ok(()),
    }
}

fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host.eq_ignore_ascii_case("localhost") || address.is_ok_and(|address| address.to_canonical().is_loopback())
}
