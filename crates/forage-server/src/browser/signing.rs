//! What a page carries but cannot make: its user's token, and the ids of its slates.

use axum::http::StatusCode;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine as _};
use forage::{Millis, RecommendationId};
use forage_data::MINUTE;
use ring::hmac;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::problem::{Answer, Problem};
use crate::wire::Id;

/// Keeps a token that was made for another service with the same secret from working here.
const AUDIENCE: &str = "forage";
const LONGEST_LIFE: Millis = 60 * MINUTE;
/// How far ahead the signer's clock may be.
const LEEWAY: Millis = MINUTE;

#[derive(Deserialize)]
struct Header {
    alg: String,
    /// Extensions that a reader must understand, and we know none.
    crit: Option<Value>,
}

#[derive(Deserialize)]
struct Claims {
    sub: Id,
    aud: Value,
    exp: f64,
    nbf: Option<f64>,
}

/// Signs with the first of its secrets, and accepts any.
pub(crate) struct Signer(Vec<hmac::Key>);

impl Signer {
    pub fn new(secrets: &[String]) -> Self {
        Self(secrets.iter().map(|secret| hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes())).collect())
    }

    fn has_signed(&self, message: &str, signature: &str) -> bool {
        let fits = |tag: Vec<u8>| self.0.iter().any(|key| hmac::verify(key, message.as_bytes(), &tag).is_ok());
        BASE64.decode(signature).is_ok_and(fits)
    }

    /// The user whom a JSON Web Token names. Nothing of it is parsed before its signature holds.
    pub fn user(&self, token: &str, now: Millis) -> Answer<String> {
        let refuse = |why| Problem::new(StatusCode::UNAUTHORIZED, format!("the token {why}")).in_field("token");
        let signed = token.rsplit_once('.').filter(|(message, signature)| self.has_signed(message, signature));
        let (_, claims) = signed
            .and_then(|(message, _)| message.split_once('.'))
            .filter(|(header, _)| decode(header).is_some_and(|Header { alg, crit }| alg == "HS256" && crit.is_none()))
            .ok_or_else(|| refuse("is not signed by HS256 with one of FORAGE_TOKEN_SECRETS"))?;
        let Claims { sub, aud, exp, nbf } =
            decode(claims).ok_or_else(|| refuse("needs the claims sub, aud and exp"))?;
        let from_now = |seconds: f64| ((seconds * 1000.0) as Millis).saturating_sub(now);
        if aud != AUDIENCE && aud.as_array().is_none_or(|all| all.iter().all(|one| one != AUDIENCE)) {
            Err(refuse("must have the aud \"forage\""))
        } else if from_now(exp) <= 0 {
            Err(refuse("has expired"))
        } else if from_now(exp) > LONGEST_LIFE + LEEWAY {
            Err(refuse("must expire within an hour"))
        } else if nbf.is_some_and(|start| from_now(start) > LEEWAY) {
            Err(refuse("is not valid yet"))
        } else {
            Ok(sub.0)
        }
    }

    /// A token for this user, as a shop's back end would make it.
    pub fn token(&self, user: &str, now: Millis) -> String {
        let claims = json!({"sub": user, "aud": AUDIENCE, "exp": (now + LONGEST_LIFE) / 1000});
        let message = [json!({"alg": "HS256"}), claims].map(|part| BASE64.encode(part.to_string())).join(".");
        format!("{message}.{}", BASE64.encode(hmac::sign(&self.0[0], message.as_bytes())))
    }

    /// A slate's id as one session may use it. A bare id can be guessed, and would let anybody answer another's slate.
    pub fn seal(&self, RecommendationId(id): RecommendationId, session: &str) -> String {
        let tag = hmac::sign(&self.0[0], slate_message(&id.to_string(), session).as_bytes());
        format!("{id}.{}", BASE64.encode(tag))
    }

    /// The bare id of a slate that was sealed for this session.
    pub fn unseal<'a>(&self, sealed: &'a str, session: &str) -> Option<&'a str> {
        let (id, signature) = sealed.split_once('.')?;
        self.has_signed(&slate_message(id, session), signature).then_some(id)
    }
}

/// No token has a space, so neither kind of signature can stand for the other.
fn slate_message(id: &str, session: &str) -> String {
    format!("slate {id} {session}")
}

fn decode<T: DeserializeOwned>(part: &str) -> Option<T> {
    serde_json::from_slice(&BASE64.decode(part).ok()?).ok()
}
