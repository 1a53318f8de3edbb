//! Where a PostgreSQL database is, and how the connection to it is secured.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use postgres::config::{Host, SslMode};
use postgres::{Client, Config};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::{Error, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// A server that has vanished is given up after about this long.
const SILENCE: Duration = Duration::from_secs(15);

/// A `postgres://` URL. It prints without its password.
///
/// Any host but this machine is reached by TLS, with its certificate and name checked, unless `sslmode=disable` is
/// given. `sslrootcert` names a file of authorities to trust in place of the system's.
#[derive(Clone)]
pub struct Address {
    config: Box<Config>,
    tls: MakeRustlsConnect,
    name: String,
}

impl FromStr for Address {
    type Err = Error;

    fn from_str(url: &str) -> Result<Self> {
        let bad = |why: &dyn fmt::Display| Error::BadAddress(why.to_string());
        if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
            return Err(bad(&"it must look like postgres://USER:PASSWORD@HOST/DATABASE"));
        }
        // The client library knows neither `sslrootcert` nor the modes that verify.
        let (base, query) = url.split_once('?').unwrap_or((url, ""));
        let (mut authorities, mut options) = (None, Vec::new());
        for option in query.split('&').filter(|option| !option.is_empty()) {
            match option.split_once('=') {
                Some(("sslrootcert", path)) => authorities = Some(percent_encoding::percent_decode_str(path)),
                Some(("sslmode", "verify-ca" | "verify-full")) => options.push("sslmode=require"),
                _ => options.push(option),
            }
        }
        let authorities = authorities.map(|path| path.decode_utf8_lossy());
        let mut config: Config =
            format!("{base}?{}", options.join("&")).parse().map_err(|error| bad(&super::postgres::explain(&error)))?;
        if config.get_ssl_mode() == SslMode::Prefer {
            let is_near = config.get_hosts().iter().all(is_local) && config.get_hostaddrs().is_empty();
            config.ssl_mode(if is_near && authorities.is_none() { SslMode::Disable } else { SslMode::Require });
        }
        if config.get_connect_timeout().is_none() {
            config.connect_timeout(CONNECT_TIMEOUT);
        }
        config.keepalives_idle(SILENCE / 3).keepalives_interval(SILENCE / 3).tcp_user_timeout(SILENCE);

        let mut roots = RootCertStore::empty();
        match authorities.as_deref() {
            _ if config.get_ssl_mode() == SslMode::Disable => {}
            None | Some("system") => {
                _ = roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs)
            }
            Some(path) => {
                let certificates = CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
                let certificates = certificates.map_err(|error| bad(&format_args!("cannot read {path}: {error}")))?;
                roots.add_parsable_certificates(certificates);
            }
        }
        #[expect(
            deprecated,
            reason = "ring has no post-quantum key exchange, but the other provider takes minutes to build"
        )]
        let tls = ClientConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()))
            .with_safe_default_protocol_versions()
            .map_err(|error| bad(&error))?;
        let tls = MakeRustlsConnect::new(tls.with_root_certificates(roots).with_no_client_auth());
        let name = format!("the database {:?}", config.get_dbname().or(config.get_user()).unwrap_or_default());
        Ok(Self { config: Box::new(config), tls, name })
    }
}

fn is_local(host: &Host) -> bool {
    match host {
        Host::Tcp(name) => name == "localhost" || name.parse::<IpAddr>().is_ok_and(|address| address.is_loopback()),
        #[cfg(unix)]
        Host::Unix(_) => true,
    }
}

impl Address {
    pub(super) fn connect(&self) -> Result<Client> {
        self.config.connect(self.tls.clone()).map_err(|error| Error::Unreachable(super::postgres::explain(&error)))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_this_machine_is_reached_in_the_clear_and_no_password_is_printed() {
        let parse = |rest: &str| format!("postgres://ann:hush@{rest}").parse::<Address>();
        let mode = |rest| parse(rest).unwrap().config.get_ssl_mode();
        assert_eq!(["localhost/shop", "[::1]/shop", "db.test/shop?sslmode=disable"].map(mode), [SslMode::Disable; 3]);
        assert_eq!(
            ["db.test/shop", "db.test?sslmode=prefer", "localhost?sslmode=verify-full"].map(mode),
            [SslMode::Require; 3]
        );
        assert_eq!(format!("{:?}", parse("localhost/shop").unwrap()), "the database \"shop\"");
        assert!(!parse("localhost:port").unwrap_err().to_string().contains("hush"));
    }
}
