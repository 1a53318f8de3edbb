//! Listening, and stopping in good order.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use forage::{Background, Engine};
use forage_lab::Shop;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::Semaphore;
use tracing::{info, warn};

use crate::config::Config;
use crate::demo::Demo;
use crate::error::Error;
use crate::service::Service;
use crate::{router, writer};

const BACKLOG: u32 = 1024;
/// How long a connection may be idle. It is longer than a proxy's usual minute, so that the proxy hangs up first.
const IDLE: Duration = Duration::from_secs(75);
/// How long requests in progress are waited for on stopping, and a surplus connection for its request.
const GRACE: Duration = Duration::from_secs(10);
/// How many surplus connections are being refused at a time. Any more wait in the kernel's backlog.
const REFUSALS: usize = 256;
/// One in this many of the allowed connections is closed after one request, so that idle ones cannot take them all.
const ONE_SHOT: usize = 16;

/// How often the server looks whether one of its threads has crashed.
const WATCH_EVERY: Duration = Duration::from_millis(100);

/// Sends the server's log to standard error, as a JSON object a line.
pub fn log_to_stderr() {
    // Its report of a failed write would panic, and the log may be on the disk that is full.
    let log = tracing_subscriber::fmt().log_internal_errors(false).with_target(false).with_writer(std::io::stderr);
    log.json().flatten_event(true).init();
}

/// A thread that answers its own connections. Threads that shared them spent much of their time waking one another.
struct Worker {
    runtime: Runtime,
    /// Each connection holds a copy, so its count tells how many there are.
    load: Arc<()>,
}

impl Worker {
    fn new() -> std::io::Result<Self> {
        // Of this kind, so that a request that must block can hand the others to a new thread.
        Ok(Self { runtime: Builder::new_multi_thread().worker_threads(1).enable_all().build()?, load: Arc::default() })
    }
}

/// A bound address, on which an engine can be served.
pub struct Server {
    listener: TcpListener,
    runtime: Runtime,
    config: Config,
}

impl Server {
    /// Checks the settings and takes the address, so that a mistake shows before a large model is loaded.
    pub fn bind(mut config: Config) -> Result<Self, Error> {
        config.check()?;
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let address = config.listen;
        let listener = runtime.block_on(async {
            let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            // On Windows this would let a second server take the address.
            socket.set_reuseaddr(cfg!(unix))?;
            socket.bind(address)?;
            socket.listen(BACKLOG)
        });
        let listener = listener.map_err(|source| Error::Listen { address, source })?;
        config.listen = listener.local_addr()?;
        Ok(Self { listener, runtime, config })
    }

    /// With the port that was chosen, if it was given as 0.
    pub fn address(&self) -> SocketAddr {
        self.config.listen
    }

    /// Serves until SIGTERM or Ctrl-C. Then it finishes the requests in progress, and saves.
    pub fn run(self, engine: Arc<Engine>) -> Result<(), Error> {
        self.serve(engine, None)
    }

    /// The same for an engine that has been trained on `shop`, with the shop's page and its simulated visitors.
    pub fn run_demo(mut self, engine: Arc<Engine>, shop: Shop) -> Result<(), Error> {
        let demo = Demo::new(shop, &engine).map_err(Error::Demo)?;
        Demo::admit_its_pages(&mut self.config.browser);
        self.serve(engine, Some(demo))
    }

    fn serve(self, engine: Arc<Engine>, demo: Option<Demo>) -> Result<(), Error> {
        let service = &Arc::new(Service::new(engine, self.config, demo));
        let stop_signal = self.runtime.block_on(async { stop_signal() })?;
        let workers: Vec<Worker> =
            (0..service.config.threads.max(1)).map(|_| Worker::new()).collect::<Result<_, _>>()?;
        let Service { engine, config, inbox, metrics, demo, .. } = &**service;
        let engines = [&**engine].into_iter().chain(demo.iter().map(|demo| &demo.rival));
        let learning: Result<Vec<Background>, _> =
            engines.map(|engine| engine.learn_in_background(config.threads)).collect();
        let learning = learning.map_err(Error::Learning)?;
        let crashed = std::thread::scope(|scope| {
            let mut threads = vec![("write", scope.spawn(|| writer::write_events(inbox, engine, metrics)))];
            threads.extend(
                demo.iter()
                    .map(|demo| ("visit", scope.spawn(|| demo.send_visitors(engine, || !service.is_stopping())))),
            );
            // A server that has silently stopped writing or learning is worse than one that is restarted.
            let has_crashed = || {
                threads.iter().any(|(_, thread)| thread.is_finished()) || learning.iter().any(Background::has_crashed)
            };
            let stop = async {
                let crash = async {
                    while !has_crashed() {
                        tokio::time::sleep(WATCH_EVERY).await;
                    }
                };
                tokio::select! {
                    () = stop_signal => {}
                    () = crash => {}
                }
            };
            info!(address = %config.listen, "listening on http://{}", config.listen);
            self.runtime.block_on(accept(self.listener, &workers, service, stop));
            inbox.close();
            Vec::from_iter(threads.into_iter().filter_map(|(name, thread)| thread.join().is_err().then_some(name)))
        });
        learning.into_iter().try_for_each(Background::stop).map_err(|error| match error {
            forage::Error::Crashed(name) => Error::Crashed(name),
            error if error.is_newer() => Error::Superseded(error),
            error => Error::Save(error),
        })?;
        if let Some(name) = crashed.first() {
            return Err(Error::Crashed(name));
        }
        info!("stopped");
        Ok(())
    }
}

async fn accept(
    listener: TcpListener,
    workers: &[Worker],
    service: &Arc<Service>,
    stop_signal: impl Future<Output = ()>,
) {
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(IDLE).max_buf_size(64 << 10).writev(false);
    let (api, refusal) = (router::router(service), router::refusals(service));
    let most = service.config.max_connections;
    let (served, open) = (Arc::new(Semaphore::new(most)), Arc::new(Semaphore::new(most + REFUSALS)));
    let connections = GracefulShutdown::new();
    let serve = async {
        while let Ok(place) = open.clone().acquire_owned().await {
            let stream = match listener.accept().await.and_then(|(stream, _)| stream.into_std()) {
                Ok(stream) => stream,
                Err(error) => {
                    warn!(%error, "cannot accept a connection");
                    tokio::time::sleep(Duration::from_millis(100)).await;
                    continue;
                }
            };
            // It fails only on a connection that is gone already.
            let _ = stream.set_nodelay(true);
            let (permit, mut http) = (served.clone().try_acquire_owned().ok(), http.clone());
            if permit.is_none() || served.available_permits() < most / ONE_SHOT {
                http.keep_alive(false).header_read_timeout(GRACE);
            }
            let router = TowerToHyperService::new(if permit.is_some() { &api } else { &refusal }.clone());
            let worker = workers.iter().min_by_key(|worker| Arc::strong_count(&worker.load)).expect("there is one");
            let (watcher, load) = (connections.watcher(), worker.load.clone());
            worker.runtime.spawn(async move {
                // A connection's failure is its client's affair.
                if let Ok(stream) = TcpStream::from_std(stream) {
                    let _ = watcher.watch(http.serve_connection(TokioIo::new(stream), router)).await;
                }
                drop((permit, place, load));
            });
        }
    };
    tokio::select! {
        () = serve => {}
        () = stop_signal => {}
    }
    info!("stopping");
    service.stop();
    drop(listener);
    if tokio::time::timeout(GRACE, connections.shutdown()).await.is_err() {
        warn!("some requests were still in progress");
    }
}

#[cfg(unix)]
fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    // Once this is handled, a write past a limit on file size fails as on a full disk, and does not kill the process.
    const SIGXFSZ: i32 = 25;
    drop(signal(SignalKind::from_raw(SIGXFSZ))?);
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

#[cfg(windows)]
fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move { interrupt.recv().await.unwrap_or(()) })
}
