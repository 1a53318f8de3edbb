//! The load of `bench/run serve`. It talks to loopback only, and prints a line of JSON.
//!
//! ```text
//! load visits PORT CONNECTIONS SECONDS USERS
//! load recommend PORT CONNECTIONS SECONDS
//! load events PORT CONNECTIONS SECONDS [PAUSE_MS]
//! ```
//!
//! A visit is a slate, a click on one of its items, and the next slate, for one of the users numbered from 0. The other
//! two use MovieLens-1M's ids.

use std::error::Error;
use std::io::ErrorKind::{UnexpectedEof, WouldBlock};
use std::net::Ipv4Addr;
use std::time::{Duration, Instant};

use forage::now;
use rand::rngs::Xoshiro256PlusPlus as Random;
use rand::{RngExt, SeedableRng};
use serde_json::json;
use tokio::net::TcpStream;

const USERS: u32 = 6040;
const ITEMS: u32 = 3952;
const BATCH: usize = 100;

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [mode, port, clients, seconds, last @ ..] = &arguments[..] else { return Err("too few arguments".into()) };
    let last = last.first().map_or(Ok(0), |last| last.parse())?;
    let load = match mode.as_str() {
        "visits" => Load::Visits { users: last },
        "events" => Load::Events { pause: Duration::from_millis(last.into()) },
        "recommend" => Load::Slates,
        _ => return Err(format!("{mode} is no kind of load").into()),
    };
    let (port, clients, started) = (port.parse()?, clients.parse()?, Instant::now());
    let end = started + Duration::from_secs_f64(seconds.parse()?);
    let mut latencies = tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let clients: tokio::task::JoinSet<_> = (0..clients).map(|seed| client(load, port, seed, end)).collect();
        Result::Ok(clients.join_all().await.into_iter().collect::<Result<Vec<_>>>()?.concat())
    })?;
    let count = match load {
        Load::Visits { .. } => latencies.len() / 3,
        Load::Events { .. } => latencies.len() * BATCH,
        Load::Slates => latencies.len(),
    };
    let per_second = (count as f64 / started.elapsed().as_secs_f64()).round();
    latencies.sort_unstable();
    let quantile = |share: f64| latencies[(share * latencies.len() as f64) as usize].as_secs_f64() * 1e3;
    println!(
        "{}",
        json!({"count": count, "per_second": per_second, "p50_ms": quantile(0.5), "p99_ms": quantile(0.99)})
    );
    Ok(())
}

#[derive(Clone, Copy)]
enum Load {
    Visits { users: u32 },
    Events { pause: Duration },
    Slates,
}

/// The time that each of one connection's requests took.
async fn client(load: Load, port: u16, seed: u64, end: Instant) -> Result<Vec<Duration>> {
    let (stream, run) = (&TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await?, now());
    stream.set_nodelay(true)?;
    let (mut random, mut latencies) = (Random::seed_from_u64(seed ^ (run as u64) << 8), Vec::new());
    while Instant::now() < end {
        let sent = latencies.len();
        let mut send = async |path: &str, body: &str| {
            let asked = Instant::now();
            post(stream, path, body).await.inspect(|_| latencies.push(asked.elapsed()))
        };
        match load {
            Load::Visits { users } => {
                let user = random.random_range(0..users);
                let request = &format!(r#"{{"user":"{user}"}}"#);
                let slate = send("recommend", request).await?;
                let after = |key: &str, skipped: usize| slate.split(key).nth(1 + skipped)?.split(['"', ',']).next();
                let (id, item) =
                    after(r#""id":""#, 0).zip(after(r#""item":""#, random.random_range(0..10))).ok_or("no slate")?;
                send("events", &format!(r#"[{{"user":"{user}","item":"{item}","recommendation":"{id}"}}]"#)).await?;
                send("recommend", request).await?;
            }
            Load::Events { pause } => {
                let event = |at| {
                    let (user, item) = (random.random_range(1..=USERS), random.random_range(1..=ITEMS));
                    format!(r#"{{"user":"{user}","item":"{item}","id":"{run}-{seed}-{sent}-{at}"}}"#)
                };
                send("events", &format!("[{}]", (0..BATCH).map(event).collect::<Vec<_>>().join(","))).await?;
                if !pause.is_zero() {
                    tokio::time::sleep(pause).await;
                }
            }
            Load::Slates => {
                send("recommend", &format!(r#"{{"user":"{}","n":10}}"#, random.random_range(1..=USERS))).await?;
            }
        }
    }
    Ok(latencies)
}

/// A client of the least work, since it shares the server's cores. Any answer but 200 ends the run.
async fn post(stream: &TcpStream, path: &str, body: &str) -> Result<String> {
    let head = "HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length";
    let request = format!("POST /v1/{path} {head}: {}\r\n\r\n{body}", body.len());
    let mut unsent = request.as_bytes();
    while !unsent.is_empty() {
        stream.writable().await?;
        match stream.try_write(unsent) {
            Err(error) if error.kind() == WouldBlock => {}
            sent => unsent = &unsent[sent?..],
        }
    }
    let (mut buffer, mut filled) = ([0; 8192], 0);
    loop {
        stream.readable().await?;
        match stream.try_read(&mut buffer[filled..]) {
            Err(error) if error.kind() == WouldBlock => continue,
            Ok(0) => return Err(std::io::Error::from(UnexpectedEof).into()),
            read => filled += read?,
        }
        let mut lines = str::from_utf8(&buffer[..filled])?.split_inclusive('\n');
        let (status, body) = (lines.next().unwrap_or(""), lines.next_back().unwrap_or(""));
        let length = lines.find_map(|line| line.strip_prefix("content-length: ")?.trim_end().parse().ok());
        // The body is one line of JSON, and the only line to start with a brace.
        if body.starts_with('{') && Some(body.len()) == length {
            return if status.starts_with("HTTP/1.1 200") { Ok(body.into()) } else { Err(body.into()) };
        }
    }
}
