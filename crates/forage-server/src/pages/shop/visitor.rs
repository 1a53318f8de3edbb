//! Who the reader is. A cookie stands for a shop's login.

use std::convert::Infallible;
use std::hash::{BuildHasher, RandomState};

use axum::Form;
use axum::extract::{FromRequestParts, State};
use axum::http::request::Parts;
use axum::http::{HeaderName, header};
use axum::response::{IntoResponse, Redirect};
use forage::{Engine, PastEvent, UserKey};
use serde::Deserialize;

use crate::problem::Answer;
use crate::service::Shared;

const COOKIE: &str = "forage_visitor=";

/// The name of the reader's user.
pub(super) struct Visitor(pub String);

impl Visitor {
    fn numbered(number: u32) -> Self {
        Self(format!("you-{number:08x}"))
    }

    /// One whom no other browser has, even after a restart.
    fn new() -> Self {
        Self::numbered(RandomState::new().hash_one(()) as u32)
    }

    /// The header that makes a browser stay this visitor.
    pub fn cookie(&self) -> [(HeaderName, String); 1] {
        [(header::SET_COOKIE, format!("{COOKIE}{}; Path=/shop; HttpOnly; SameSite=Lax", self.0))]
    }
}

impl<S: Sync> FromRequestParts<S> for Visitor {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Infallible> {
        let cookies = parts.headers.get(header::COOKIE).and_then(|cookies| cookies.to_str().ok()).unwrap_or_default();
        let digits = cookies.split("; ").find_map(|cookie| cookie.strip_prefix(COOKIE)?.strip_prefix("you-"));
        Ok(digits.and_then(|digits| u32::from_str_radix(digits, 16).ok()).map_or_else(Self::new, Self::numbered))
    }
}

/// All that a visitor has done, oldest first.
pub(super) fn events(engine: &Engine, visitor: &str) -> Vec<PastEvent> {
    let history = engine.events_of(&UserKey::User(visitor.to_owned()), None, usize::MAX);
    history.map(|history| history.events).unwrap_or_default()
}

/// What tells the browser's routes who the visitor is.
pub(super) async fn token(State(service): Shared, Visitor(name): Visitor) -> impl IntoResponse {
    ([(header::CACHE_CONTROL, "no-store")], service.signer.token(&name, forage::now()))
}

#[derive(Deserialize)]
pub(super) struct Arrival {
    friends: String,
}

pub(super) async fn arrive(
    State(service): Shared,
    Form(Arrival { friends }): Form<Arrival>,
) -> Answer<impl IntoResponse> {
    let visitor = Visitor::new();
    let edges = service.demo.as_ref().map(|demo| demo.shop.friends_who_love(&friends, &visitor.0)).unwrap_or_default();
    service.blocking(move |engine| engine.put_friends(&edges)).await.map(|()| (visitor.cookie(), Redirect::to("/shop")))
}
