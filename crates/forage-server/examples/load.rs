//! The load of `bench/run serve`, on MovieLens-1M's ids. It talks to loopback only, and prints a line of JSON.
//!
//! ```text
//! load recommend PORT CONNECTIONS SECONDS
//! load events PORT CONNECTIONS SECONDS [PAUSE_MS]
//! load engine DIR THREADS SECONDS
//! ```

use std::error::Error;
use std::io::ErrorKind::{UnexpectedEof, WouldBlock};
use std::net::Ipv4Addr;
use std::time::{Duration, Instant};

use forage::{Engine, Request, Settings, now};
use rand::rngs::Xoshiro256PlusPlus as Random;
use rand::{RngExt, SeedableRng};
use serde_json::json;
use tokio::net::TcpStream;

/// The server's, so that the calls in process are as quick as they are there.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const USERS: u32 = 6040;
const ITEMS: u32 = 3952;
const BATCH: usize = 100;

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [mode, target, clients, seconds, pause @ ..] = &arguments[..] else { return Err("too few arguments".into()) };
    let (clients, time) = (clients.parse()?, Duration::from_secs_f64(seconds.parse()?));
    let pause = Duration::from_millis(pause.first().map_or(Ok(0), |pause| pause.parse())?);
    let (mut latencies, took) = match mode.as_str() {
        "engine" => in_process(target, clients, time)?,
        _ => over_http(mode == "events", target.parse()?, clients, time, pause)?,
    };
    latencies.sort_unstable();
    let quantile = |share: f64| latencies[(share * latencies.len() as f64) as usize].as_secs_f64() * 1e3;
    let count = latencies.len() * if mode == "events" { BATCH } else { 1 };
    let per_second = (count as f64 / took.as_secs_f64()).round();
    println!(
        "{}",
        json!({"count": count, "per_second": per_second, "p50_ms": quantile(0.5), "p99_ms": quantile(0.99)})
    );
    Ok(())
}

fn in_process(dir: &str, threads: u64, time: Duration) -> Result<(Vec<Duration>, Duration)> {
    let engine = &Engine::open(dir, Settings::default())?;
    // Ranking for everybody fills the cache of users, as a server does when it starts.
    engine.recommend_many(&engine.users()?, &Request::default().track(false))?;
    let started = Instant::now();
    let client = |seed| {
        let (mut random, mut latencies) = (Random::seed_from_u64(seed), Vec::new());
        while let asked = Instant::now()
            && asked < started + time
        {
            engine
                .recommend(&Request { user: Some(random.random_range(1..=USERS).to_string()), ..Request::default() })?;
            latencies.push(asked.elapsed());
        }
        Ok(latencies)
    };
    let latencies: Result<Vec<_>> = std::thread::scope(|scope| {
        let clients: Vec<_> = (0..threads).map(|seed| scope.spawn(move || client(seed))).collect();
        clients.into_iter().map(|client| client.join().expect("it does not panic")).collect()
    });
    Ok((latencies?.concat(), started.elapsed()))
}

fn over_http(
    events: bool,
    port: u16,
    clients: u64,
    time: Duration,
    pause: Duration,
) -> Result<(Vec<Duration>, Duration)> {
    let (started, run) = (Instant::now(), now());
    let client = async move |seed| {
        let stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await?;
        stream.set_nodelay(true)?;
        let (mut random, mut latencies) = (Random::seed_from_u64(seed ^ run as u64), Vec::new());
        while started.elapsed() < time {
            let (path, body) = if events {
                let event = |at| {
                    let (user, item) = (random.random_range(1..=USERS), random.random_range(1..=ITEMS));
                    format!(r#"{{"user":"{user}","item":"{item}","id":"{run}-{seed}-{}-{at}"}}"#, latencies.len())
                };
                ("events", format!("[{}]", (0..BATCH).map(event).collect::<Vec<_>>().join(",")))
            } else {
                ("recommend", format!(r#"{{"user":"{}","n":10}}"#, random.random_range(1..=USERS)))
            };
            let asked = Instant::now();
            post(&stream, path, &body).await?;
            latencies.push(asked.elapsed());
            if !pause.is_zero() {
                tokio::time::sleep(pause).await;
            }
        }
        Result::Ok(latencies)
    };
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let clients: tokio::task::JoinSet<_> = (0..clients).map(|seed| async move { client(seed).await }).collect();
        let latencies: Vec<_> = clients.join_all().await.into_iter().collect::<Result<_>>()?;
        Ok((latencies.concat(), started.elapsed()))
    })
}

/// A client of the least work, since it shares the server's cores. Any answer but 200 ends the run.
async fn post(stream: &TcpStream, path: &str, body: &str) -> Result<()> {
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
    let (mut buffer, mut filled) = ([0; 4096], 0);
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
            return if status.starts_with("HTTP/1.1 200") { Ok(()) } else { Err(body.into()) };
        }
    }
}
