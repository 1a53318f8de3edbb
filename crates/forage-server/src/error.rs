use std::net::SocketAddr;

use crate::config::MIN_KEY_BYTES;

/// Why the server could not start, or had to stop.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot set up the demo")]
    Demo(#[source] forage::Error),
    #[error(
        "{0} can be reached from other machines, so it needs keys: set FORAGE_APP_KEYS and FORAGE_OPERATOR_KEYS, each \
         to the output of `openssl rand -hex 24`"
    )]
    Exposed(SocketAddr),
    #[error(
        "the application and the operator each need a key of their own: set FORAGE_APP_KEYS and FORAGE_OPERATOR_KEYS"
    )]
    KeysNotSeparate,
    #[error("a key must have at least {MIN_KEY_BYTES} printable ASCII characters, with no space")]
    WeakKey,
    #[error("cannot listen on {address}")]
    Listen { address: SocketAddr, source: std::io::Error },
    #[error("cannot start the server's threads")]
    Threads(#[from] std::io::Error),
    #[error("the {0} thread failed, so the server stopped")]
    Crashed(String),
    #[error("cannot save what was learned since the last save; no event is lost")]
    Save(#[source] forage::Error),
}
