//! Forage's HTTP service and its dashboard.
//!
//! - [`Config`] says where to listen and who may call.
//! - [`Server`] answers requests with one [`Engine`](forage::Engine), and keeps it learning until it is told to stop.
//!
//! A recommendation is worked out on the thread that read its request, since that takes less time than handing it
//! over would. Events go to one writer, which commits all that are waiting at once. Other writes take a blocking
//! thread. Every queue is bounded, and a full one is answered with 503.

#![deny(missing_docs)]

mod access;
mod body;
mod browser;
mod config;
mod demo;
mod error;
mod metrics;
mod pages;
mod problem;
mod router;
mod routes;
mod server;
mod service;
mod wire;
mod writer;

pub use browser::BrowserAccess;
pub use config::Config;
pub use error::Error;
pub use server::{Server, log_to_stderr};
