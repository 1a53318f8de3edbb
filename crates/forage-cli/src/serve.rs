//! `forage serve`.

use std::net::SocketAddr;
use std::num::{NonZeroU16, NonZeroU32};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, bail};
use forage::{Arm, DEFAULT_EXPLORE, Engine, Millis, Policy, Settings};
use forage_server::{BrowserAccess, Config, Server};
use jiff::{Span, SpanRelativeTo};

use crate::place::PlaceArgs;

#[derive(clap::Args)]
pub struct Args {
    /// A TOML file that gives any of these options, as in `listen = "127.0.0.1:8080"`; flags and the environment win
    #[arg(long, env = "FORAGE_CONFIG", value_name = "FILE")]
    pub config: Option<PathBuf>,
    #[command(flatten)]
    pub place: PlaceArgs,
    #[command(flatten)]
    access: AccessArgs,
    /// The rule for choosing
    #[arg(long, env = "FORAGE_POLICY", default_value = "default", value_parser = Policy::parser())]
    policy: Policy,
    /// The largest share of expected clicks to spend on learning, where a request does not say
    #[arg(long, env = "FORAGE_EXPLORE", value_name = "X", default_value_t = DEFAULT_EXPLORE)]
    explore: f32,
    /// An arm of an experiment, as in bold=default@0.4:10, or old=external:50 for your own recommender; repeat it for each, and users are shared out among them
    #[arg(
        long = "arm",
        env = "FORAGE_ARMS",
        value_name = "NAME=POLICY[@EXPLORE][/SCENARIO]:SHARE",
        value_delimiter = ','
    )]
    arms: Vec<Arm>,
    /// The lowest `rating` event that is a like [default: as in the last import of ratings, or else 4]
    #[arg(long, env = "FORAGE_MIN_RATING", value_name = "X")]
    min_rating: Option<f32>,
    /// How long an impression may go unanswered before it counts as a skip
    #[arg(long, env = "FORAGE_SKIP_AFTER", value_name = "TIME", default_value = "10m", value_parser = duration)]
    skip_after: Duration,
    /// The longest that new events or a deleted user wait for a full training
    #[arg(long, env = "FORAGE_RETRAIN_EVERY", value_name = "TIME", default_value = "6h", value_parser = duration)]
    retrain_every: Duration,
    /// How long recommendations stay in the impression log
    #[arg(long, env = "FORAGE_KEEP_SLATES_FOR", value_name = "TIME", default_value = "30d", value_parser = duration)]
    keep_slates_for: Duration,
    /// The most recommendations in the impression log; one of ten items takes about 1 kB
    #[arg(long, env = "FORAGE_KEEP_SLATES", value_name = "N", default_value = "5000000")]
    keep_slates: NonZeroU32,
    /// Further connections are answered with 503
    #[arg(long, env = "FORAGE_MAX_CONNECTIONS", value_name = "N", default_value = "512")]
    max_connections: NonZeroU16,
    #[command(flatten)]
    browser: BrowserArgs,
}

/// Where to listen, and who may call.
#[derive(clap::Args)]
pub struct AccessArgs {
    /// Any address but a loopback one needs keys
    #[arg(long, env = "FORAGE_LISTEN", value_name = "ADDRESS", default_value_t = Config::default().listen, value_parser = address)]
    listen: SocketAddr,
    /// Keys that may send events and items and ask for recommendations; other users can see flags, so prefer the environment
    #[arg(long, env = "FORAGE_APP_KEYS", value_name = "KEY,KEY", value_delimiter = ',', hide_env_values = true)]
    app_keys: Vec<String>,
    /// Keys that may also see the dashboard and metrics, read and delete users, train and roll back
    #[arg(long, env = "FORAGE_OPERATOR_KEYS", value_name = "KEY,KEY", value_delimiter = ',', hide_env_values = true)]
    operator_keys: Vec<String>,
}

const PAGES: &str = "Calls from web pages";

#[derive(clap::Args)]
struct BrowserArgs {
    /// Keys that a web page may show: they send a visitor's own events, and ask for scenarios named public-*
    #[arg(long, env = "FORAGE_PUBLISHABLE_KEYS", value_name = "KEY,KEY", value_delimiter = ',', help_heading = PAGES)]
    publishable_keys: Vec<String>,
    /// The sites whose pages may call, such as `https://shop.example.com`
    #[arg(long, env = "FORAGE_ORIGINS", value_name = "URL,URL", value_delimiter = ',', help_heading = PAGES)]
    origins: Vec<String>,
    /// What users' tokens and the ids of slates are signed with; prefer the environment
    #[arg(long, env = "FORAGE_TOKEN_SECRETS", value_name = "KEY,KEY", value_delimiter = ',', help_heading = PAGES)]
    #[arg(hide_env_values = true)]
    token_secrets: Vec<String>,
    /// The most requests a second from one address
    #[arg(long, env = "FORAGE_BROWSER_RATE", value_name = "N", help_heading = PAGES)]
    #[arg(default_value_t = BrowserAccess::default().rate)]
    browser_rate: u32,
    /// The most requests a second from all addresses together
    #[arg(long, env = "FORAGE_BROWSER_TOTAL_RATE", value_name = "N", help_heading = PAGES)]
    #[arg(default_value_t = BrowserAccess::default().total_rate)]
    browser_total_rate: u32,
    /// How many proxies in front of the server each add an address to X-Forwarded-For
    #[arg(long, env = "FORAGE_PROXIES", value_name = "N", help_heading = PAGES)]
    #[arg(default_value_t = BrowserAccess::default().proxies)]
    proxies: usize,
}

impl From<BrowserArgs> for BrowserAccess {
    fn from(args: BrowserArgs) -> Self {
        Self {
            keys: args.publishable_keys,
            origins: args.origins,
            secrets: args.token_secrets,
            rate: args.browser_rate,
            total_rate: args.browser_total_rate,
            proxies: args.proxies,
        }
    }
}

impl AccessArgs {
    pub fn config(self) -> Config {
        let Self { listen, app_keys, operator_keys } = self;
        Config { listen, app_keys, operator_keys, threads: rayon::current_num_threads(), ..Config::default() }
    }
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let first = std::net::ToSocketAddrs::to_socket_addrs(text).ok().and_then(|mut all| all.next());
    first.ok_or("expected a host and a port, such as 127.0.0.1:8080")
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    let signed = text.parse::<Span>().and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
    signed.and_then(Duration::try_from).map_err(|_| "expected a time such as 90s, 10m, 6h or 30d")
}

/// Makes the values in a TOML file the defaults of `command`'s options, so that each is defined and checked once.
/// `dir` and `database` are one setting, so if either `is_placed` already, the file gives neither.
pub fn with_defaults_from(path: &Path, mut command: clap::Command, is_placed: bool) -> anyhow::Result<clap::Command> {
    let text = std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    // The parser's full message quotes the line, which may hold a key.
    let table: toml::Table = text.parse().map_err(|error: toml::de::Error| {
        let line = error.span().map_or(1, |span| text[..span.start].matches('\n').count() + 1);
        anyhow::anyhow!("{}, line {line}: {}", path.display(), error.message())
    })?;
    for (key, value) in table {
        let name = key.replace('-', "_");
        if name == "config" || command.get_arguments().all(|option| *option.get_id() != name) {
            bail!("{} sets {key:?}, which is not a setting; `forage serve --help` lists them", path.display());
        }
        if is_placed && matches!(&*name, "dir" | "database") {
            continue;
        }
        let as_text = |value: &toml::Value| match value {
            toml::Value::String(text) => Ok(text.clone()),
            toml::Value::Integer(number) => Ok(number.to_string()),
            toml::Value::Float(number) => Ok(number.to_string()),
            _ => bail!("{} sets {key:?} to a {}, which no setting takes", path.display(), value.type_str()),
        };
        let values = value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice);
        let values = values.iter().map(|value| Ok(&*as_text(value)?.leak())).collect::<anyhow::Result<Vec<&str>>>()?;
        command = command.mut_arg(name, |option| option.default_values(values));
    }
    Ok(command)
}

pub fn run(args: Args, common: &crate::Common) -> anyhow::Result<()> {
    let location = args.place.location()?;
    let millis = |time: Duration| time.as_millis().try_into().unwrap_or(Millis::MAX);
    let settings = Settings {
        policy: args.policy,
        explore: args.explore,
        arms: args.arms,
        seed: common.seed,
        min_rating: args.min_rating,
        skip_after: millis(args.skip_after),
        keep_slates_for: millis(args.keep_slates_for),
        keep_slates: args.keep_slates.get(),
        retrain_every: millis(args.retrain_every),
        ..Settings::default()
    };
    let (max_connections, browser) = (args.max_connections.get().into(), args.browser.into());
    let server = Server::bind(Config { max_connections, browser, ..args.access.config() })?;
    let engine = Engine::open_at(&location, settings)?;
    forage_server::log_to_stderr();
    Ok(server.run(engine.into())?)
}
