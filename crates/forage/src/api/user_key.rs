//! How callers name a user.

use forage_data::{MAX_ID_BYTES, UserId, parse_id};
use forage_store::{Owner, Store, Transaction};
use serde::{Deserialize, Serialize};

use super::{Error, Result};

/// A user or an anonymous session, by the application's own id. A user and a session with one id are different people.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum UserKey {
    /// Somebody who is logged in.
    User(String),
    /// An anonymous visitor.
    Session(String),
}

/// An id as events spell it, such as `42` for `42.0`. One that no event could have is left as it is.
pub(crate) fn usual_spelling(id: &str) -> String {
    parse_id(id.trim()).ok().flatten().unwrap_or(id.into()).into_owned()
}

impl From<(String, bool)> for UserKey {
    /// From an id and whether it is a session's.
    fn from((id, is_session): (String, bool)) -> Self {
        if is_session { Self::Session(id) } else { Self::User(id) }
    }
}

impl UserKey {
    /// The id itself.
    pub fn text(&self) -> &str {
        let (Self::User(id) | Self::Session(id)) = self;
        id
    }

    /// The name of the field that gives this sort of key.
    pub(crate) fn field(&self) -> &'static str {
        if matches!(self, Self::User(_)) { "user" } else { "session" }
    }

    /// The user if there is one, and otherwise the session.
    pub(crate) fn of(user: &Option<String>, session: &Option<String>) -> Option<Self> {
        user.clone().map(Self::User).or_else(|| session.clone().map(Self::Session))
    }

    /// Refuses a key that the store would refuse later, when it would fail a whole batch of other users' slates.
    pub(crate) fn check(&self) -> Result<()> {
        let (field, id) = (self.field(), self.text());
        let problem = || Error::invalid(field, format!("must be 1 to {MAX_ID_BYTES} bytes long, not {}", id.len()));
        (1..=MAX_ID_BYTES).contains(&id.len()).then_some(()).ok_or_else(problem)
    }

    pub(crate) fn owner(&self) -> Owner<'_> {
        match self {
            Self::User(id) => Owner::User(id),
            Self::Session(id) => Owner::Session(id),
        }
    }

    pub(crate) fn find(&self, store: &Store) -> Result<Option<UserId>> {
        Ok(match self {
            Self::User(id) => store.find_user(id)?,
            Self::Session(id) => store.find_session(id)?,
        })
    }

    pub(crate) fn intern(&self, tx: &Transaction) -> Result<UserId> {
        Ok(match self {
            Self::User(id) => tx.intern_user(id)?,
            Self::Session(id) => tx.intern_session(id)?,
        })
    }
}
