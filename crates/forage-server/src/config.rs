use std::net::{Ipv4Addr, SocketAddr};
use std::num::NonZeroUsize;

use crate::browser::BrowserAccess;
use crate::error::{Error, MIN_KEY_BYTES};

/// How to serve.
#[derive(Clone)]
pub struct Config {
    /// Any address but a loopback one needs keys.
    pub listen: SocketAddr,
    /// The keys that may send events and ask for slates. Several may be valid at once, so that they can be rotated.
    pub app_keys: Vec<String>,
    /// The keys that open everything.
    pub operator_keys: Vec<String>,
    /// Which web pages may call. By default, none.
    pub browser: BrowserAccess,
    /// Further connections are answered with 503. Each has one request at a time, so this bounds the queue.
    pub max_connections: usize,
    /// How many threads answer requests, and how many train.
    pub threads: usize,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            listen: (Ipv4Addr::LOCALHOST, 8080).into(),
            app_keys: Vec::new(),
            operator_keys: Vec::new(),
            browser: BrowserAccess::default(),
            max_connections: 512,
            threads: std::thread::available_parallelism().map_or(1, NonZeroUsize::get),
        }
    }
}

impl Config {
    pub(crate) fn is_keyless(&self) -> bool {
        self.app_keys.is_empty() && self.operator_keys.is_empty()
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        let Self { app_keys, operator_keys, browser, .. } = self;
        browser.check(self)?;
        let is_weak = |key: &String| key.len() < MIN_KEY_BYTES || !key.bytes().all(|byte| byte.is_ascii_graphic());
        if self.is_keyless() {
            if self.listen.ip().to_canonical().is_loopback() { Ok(()) } else { Err(Error::Exposed(self.listen)) }
        } else if app_keys.iter().chain(operator_keys).chain(&browser.keys).any(is_weak) {
            Err(Error::WeakKey)
        } else if app_keys.is_empty()
            || operator_keys.is_empty()
            || app_keys.iter().any(|key| operator_keys.contains(key))
        {
            Err(Error::KeysNotSeparate)
        } else {
            Ok(())
        }
    }
}
