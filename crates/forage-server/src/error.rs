use std::net::SocketAddr;

use crate::browser::MIN_SECRET_BYTES;

pub(crate) const MIN_KEY_BYTES: usize = 16;

/// Why the server could not start, or had to stop.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The demo's second engine could not be made.
    #[error("cannot set up the demo")]
    Demo(#[source] forage::Error),
    /// It would be open to other machines without keys.
    #[error(
        "{0} can be reached from other machines, so it needs keys: set FORAGE_APP_KEYS and FORAGE_OPERATOR_KEYS, each \
         to the output of `openssl rand -hex 24`"
    )]
    Exposed(SocketAddr),
    /// One kind of key is missing, or a key is of both kinds.
    #[error(
        "the application and the operator each need a key of their own: set FORAGE_APP_KEYS and FORAGE_OPERATOR_KEYS"
    )]
    KeysNotSeparate,
    /// A key is too short, or cannot be sent in a header.
    #[error("a key must have at least {MIN_KEY_BYTES} printable ASCII characters, with no space")]
    WeakKey,
    /// Only some of what web pages need is set.
    #[error(
        "for web pages to call, set all of FORAGE_PUBLISHABLE_KEYS, FORAGE_ORIGINS, FORAGE_TOKEN_SECRETS, \
         FORAGE_APP_KEYS and FORAGE_OPERATOR_KEYS"
    )]
    BrowserAccessIncomplete,
    /// A secret for tokens is too short.
    #[error("a secret for tokens must have at least {MIN_SECRET_BYTES} characters, as from `openssl rand -hex 24`")]
    WeakSecret,
    /// A publishable key is also a secret.
    #[error("anybody can read a publishable key, so it must differ from every other key and secret")]
    SecretPublished,
    /// No browser would send this origin.
    #[error("{0:?} is not an origin as browsers send it, such as https://shop.example.com, with no path or wildcard")]
    Origin(String),
    /// The address is taken or not allowed.
    #[error("cannot listen on {address}")]
    Listen {
        /// The address that was asked for.
        address: SocketAddr,
        /// What the system said.
        source: std::io::Error,
    },
    /// The system refused a thread.
    #[error("cannot start the server's threads")]
    Threads(#[from] std::io::Error),
    /// Background learning could not start.
    #[error("cannot start learning")]
    Learning(#[source] forage::Error),
    /// One of its threads panicked.
    #[error("the {0} thread failed, so the server stopped")]
    Crashed(&'static str),
    /// A later release has upgraded the database.
    #[error("the server stopped")]
    Superseded(#[source] forage::Error),
    /// The last save, on stopping, failed.
    #[error("cannot save what was learned since the last save; no event is lost")]
    Save(#[source] forage::Error),
}
