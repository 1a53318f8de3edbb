//! Where a PostgreSQL database is, from a URL and the variables that libpq reads.

use std::collections::BTreeMap;
use std::fmt;
use std::net::IpAddr;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::convert::explain;
use super::session::Silence;
use super::tls::{self, Check};
use crate::{Error, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// A server that has vanished is given up after about this long.
const VANISHED: Duration = Duration::from_secs(15);
/// The variables that fill in what a URL leaves out.
const VARIABLES: [(&str, &str); 14] = [
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("port", "PGPORT"),
    ("dbname", "PGDATABASE"),
    ("user", "PGUSER"),
    ("password", "PGPASSWORD"),
    ("passfile", "PGPASSFILE"),
    ("options", "PGOPTIONS"),
    ("application_name", "PGAPPNAME"),
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
];

/// A `postgres://` URL. It prints without its password.
///
/// An `sslmode` that is given means what it does to libpq. Without one, any host but this machine is reached by TLS,
/// with its certificate and name checked.
#[derive(Clone)]
pub struct Address {
    pub(super) config: Arc<Config>,
    pub(super) tls: MakeRustlsConnect,
    pub(super) silence: Arc<Silence>,
    /// Set once a connection has been found to go through a pooler.
    pub(super) is_pooled: Arc<AtomicBool>,
}

type Keywords = BTreeMap<String, String>;

impl FromStr for Address {
    type Err = Error;

    fn from_str(url: &str) -> Result<Self> {
        Self::new(url, |name| std::env::var(name).ok())
    }
}

impl Address {
    fn new(url: &str, variable: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let mut keywords = keywords_of(url)?;
        for (keyword, name) in VARIABLES {
            if let Some(value) = variable(name).filter(|value| !value.is_empty()) {
                keywords.entry(keyword.to_owned()).or_insert(value);
            }
        }
        let in_home = |file| variable("HOME").map(|home| PathBuf::from(home).join(file)).filter(|file| file.is_file());
        // The client library knows none of these three.
        let [mode, authorities, passwords] = ["sslmode", "sslrootcert", "passfile"].map(|name| keywords.remove(name));
        let mut config = config_of(keywords)?;

        if config.get_password().is_none()
            && let Some(file) = passwords.map(PathBuf::from).or_else(|| in_home(".pgpass"))
            && let Some(password) = std::fs::read_to_string(file).ok().and_then(|file| password_in(&file, &config))
        {
            config.password(password);
        }

        let is_near = config.get_hosts().iter().all(is_local) && config.get_hostaddrs().iter().all(IpAddr::is_loopback);
        let is_system = authorities.as_deref() == Some("system");
        let mode = mode.as_deref().unwrap_or(if is_near && authorities.is_none() { "disable" } else { "verify-full" });
        let file = authorities.map(PathBuf::from).or_else(|| in_home(".postgresql/root.crt")).filter(|_| !is_system);
        let check = match (mode, file) {
            ("disable", _) => Check::Nothing,
            ("allow" | "prefer" | "require", None) if !is_system => Check::Nothing,
            ("allow" | "prefer" | "require" | "verify-ca", Some(file)) => Check::Authority(file),
            ("verify-full", Some(file)) => Check::AuthorityAndName(file),
            // Anybody can get a certificate from a public authority, so only the name makes that check worth anything.
            ("allow" | "prefer" | "require" | "verify-ca" | "verify-full", None) => Check::PublicName,
            _ => return Err(bad("sslmode must be disable, allow, prefer, require, verify-ca or verify-full")),
        };
        config.ssl_mode(match mode {
            "disable" => SslMode::Disable,
            "allow" | "prefer" => SslMode::Prefer,
            _ => SslMode::Require,
        });
        let (silence, is_pooled) = Default::default();
        Ok(Self { config: Arc::new(config), tls: tls::connector(check)?, silence, is_pooled })
    }

    /// The library's own limit covers only the TCP handshake with each host, and not a server that then says nothing.
    pub(super) fn connect_limit(&self) -> Duration {
        *self.config.get_connect_timeout().unwrap_or(&CONNECT_TIMEOUT) * self.config.get_hosts().len().max(1) as u32
    }
}

pub(super) fn bad(why: impl fmt::Display) -> Error {
    Error::BadAddress(why.to_string())
}

/// The library parses URLs too, but fills in its defaults, after which a variable could not.
fn keywords_of(url: &str) -> Result<Keywords> {
    let rest = url.strip_prefix("postgres://").or(url.strip_prefix("postgresql://"));
    let rest = rest.ok_or_else(|| bad("it must look like postgres://USER:PASSWORD@HOST/DATABASE"))?;
    // An @ in a parameter's value ends no password.
    let (login, rest) =
        rest.split_once('@').filter(|(login, _)| !(login.contains('?') && login.contains('='))).unwrap_or(("", rest));
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (servers, database) = rest.split_once('/').unwrap_or((rest, ""));
    let (hosts, ports): (Vec<_>, Vec<_>) = (servers.split(','))
        .map(|server| server.rsplit_once(':').filter(|_| !server.ends_with(']')).unwrap_or((server, "")))
        .map(|(host, port)| (host.trim_matches(['[', ']']), port))
        .unzip();
    let (hosts, ports) = (hosts.join(","), if ports.concat().is_empty() { String::new() } else { ports.join(",") });

    let parts = [("user", user), ("password", password), ("host", &hosts), ("port", &ports), ("dbname", database)];
    let parameters = query.split('&').filter(|parameter| !parameter.is_empty());
    let parameters =
        parameters.map(|parameter| parameter.split_once('=').ok_or_else(|| bad("a parameter has no value")));
    let decode = |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
    let all = parts.into_iter().chain(parameters.collect::<Result<Vec<_>>>()?).filter(|(_, value)| !value.is_empty());
    Ok(all.map(|(keyword, value)| (decode(keyword), decode(value))).collect())
}

fn config_of(mut keywords: Keywords) -> Result<Config> {
    let has_standbys = keywords.get("host").is_some_and(|hosts| hosts.contains(','));
    let defaults = [
        ("host", keywords.get("hostaddr").map_or("localhost", String::as_str).to_owned()),
        ("application_name", "forage".to_owned()),
        ("connect_timeout", CONNECT_TIMEOUT.as_secs().to_string()),
        ("target_session_attrs", if has_standbys { "read-write" } else { "any" }.to_owned()),
    ];
    for (keyword, value) in defaults {
        keywords.entry(keyword.to_owned()).or_insert(value);
    }
    let quote = |(keyword, value): (String, String)| {
        format!("{keyword}='{}' ", value.replace('\\', "\\\\").replace('\'', "\\'"))
    };
    let mut config: Config =
        keywords.into_iter().map(quote).collect::<String>().parse().map_err(|error| bad(explain(&error)))?;
    config.keepalives_idle(VANISHED / 3).keepalives_interval(VANISHED / 3).tcp_user_timeout(VANISHED);
    Ok(config)
}

/// The first match in a password file, whose lines are `host:port:database:user:password` with `*` for anything.
fn password_in(file: &str, config: &Config) -> Option<String> {
    let host = if let Some(Host::Tcp(name)) = config.get_hosts().first() { name } else { "localhost" };
    let (port, user) = (config.get_ports().first().unwrap_or(&5432).to_string(), config.get_user().unwrap_or_default());
    let wanted = [host, &port, config.get_dbname().unwrap_or(user), user];
    file.lines().find_map(|line| {
        let (mut fields, mut letters) = (vec![String::new()], line.chars());
        while let Some(letter) = letters.next() {
            match letter {
                ':' => fields.push(String::new()),
                '\\' => fields.last_mut()?.extend(letters.next()),
                letter => fields.last_mut()?.push(letter),
            }
        }
        let is_match = fields.iter().zip(wanted).all(|(field, wanted)| field == "*" || field == wanted);
        fields.into_iter().nth(wanted.len()).filter(|_| is_match)
    })
}

fn is_local(host: &Host) -> bool {
    match host {
        Host::Tcp(name) => name == "localhost" || name.parse::<IpAddr>().is_ok_and(|address| address.is_loopback()),
        #[cfg(unix)]
        Host::Unix(_) => true,
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the database {:?}", self.config.get_dbname().or(self.config.get_user()).unwrap_or_default())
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

    fn parse(url: &str, variables: &[(&str, &str)]) -> Result<Address> {
        let variable = |name: &str| variables.iter().find(|pair| pair.0 == name).map(|pair| pair.1.to_owned());
        Address::new(&format!("postgres://{url}"), variable)
    }

    #[test]
    fn by_default_only_this_machine_is_reached_in_the_clear_and_no_password_is_printed() {
        let parse = |rest: &str| parse(&format!("ann:hush@{rest}"), &[]);
        let mode = |rest| parse(rest).unwrap().config.get_ssl_mode();
        assert_eq!(["localhost/shop", "[::1]/shop", "db.test/shop?sslmode=disable"].map(mode), [SslMode::Disable; 3]);
        assert_eq!(
            ["db.test/shop", "localhost,db.test", "localhost?sslmode=verify-full"].map(mode),
            [SslMode::Require; 3]
        );
        assert_eq!(mode("db.test?sslmode=prefer"), SslMode::Prefer);
        assert_eq!(format!("{:?}", parse("localhost/shop").unwrap()), "the database \"shop\"");
        for wrong in ["localhost:port", "localhost?sslmode=verify"] {
            assert!(!parse(wrong).unwrap_err().to_string().contains("hush"));
        }
    }

    #[test]
    fn variables_and_the_password_file_fill_in_what_the_url_leaves_out() {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        std::io::Write::write_all(&mut file, b"other:*:*:*:no\ndb.test:6432:*:ann:it's\\:a\\\\b\n").unwrap();
        let variables =
            [("PGHOST", "x"), ("PGPORT", "6432"), ("PGUSER", "ann"), ("PGPASSFILE", file.path().to_str().unwrap())];
        let config = parse("db.test/shop", &variables).unwrap().config;
        assert_eq!((config.get_hosts(), config.get_ports()), (&[Host::Tcp("db.test".into())][..], &[6432][..]));
        assert_eq!(config.get_password(), Some(&b"it's:a\\b"[..]));

        let config = parse("bo:it's%5C%40@[::1]:7", &variables).unwrap().config;
        assert_eq!((config.get_user(), config.get_ports()), (Some("bo"), &[7][..]));
        assert_eq!(config.get_password(), Some(&b"it's\\@"[..]));
    }
}
