//! A throw-away PostgreSQL server, with a standby, a pooler or a faulty network. Other crates' tests include it too.

#![allow(dead_code, reason = "each crate's tests use a part")]

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65_534;
/// A server lasts until its standard input is written to or closed, so no test can leave it running. SIGQUIT stops
/// PostgreSQL at once, and SIGTERM is for the versions of PgBouncer that ignore it.
const WATCH: &str =
    r#">log 2>&1 & read -r why; kill -QUIT $!; kill $! 2>>log; wait; [ "$why" = keep ] || rm -r "$PWD""#;
const CERTIFY: &str = "key='-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes'
    openssl req -x509 $key -subj /CN=Tests -keyout ca.key -out ca.crt &&
    openssl req -x509 $key -subj /CN=localhost -CA ca.crt -CAkey ca.key -keyout data/server.key -out data/server.crt \
        -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE && chmod 600 data/server.key";

/// The folder that has a program. `None` if it is not installed, unless `FORAGE_TEST_ALL` is set.
fn folder_of(program: &str) -> Option<PathBuf> {
    let debian = std::fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders = debian.map(|version| version.path().join("bin")).chain(std::env::split_paths(&path));
    let found = folders.chain(["/usr/sbin".into()]).find(|folder| folder.join(program).is_file());
    if found.is_none() {
        assert!(std::env::var_os("FORAGE_TEST_ALL").is_none(), "{program} is not installed");
        // Not by a macro, whose output the test runner would hide.
        let _ = writeln!(std::io::stderr(), "{program} is not installed, so its tests are skipped");
    }
    found
}

/// PostgreSQL, or PgBouncer in front of it.
pub struct Postgres {
    /// `PATH` for its scripts.
    path: String,
    pub dir: PathBuf,
    port: u16,
    watcher: Option<Child>,
}

impl Postgres {
    /// A folder and a port, with nothing running yet.
    fn new(path: String) -> Self {
        let dir = tempfile::tempdir().unwrap().keep();
        if dir.metadata().unwrap().uid() == 0 {
            chown(&dir, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        Self { path, dir, port, watcher: None }
    }

    pub fn start() -> Option<Self> {
        let mut server = Self::new(format!("{}:{}", folder_of("initdb")?.display(), std::env::var("PATH").unwrap()));
        server.run(&format!("initdb -D data -U tester -A trust --no-sync --no-locale && {CERTIFY}"));
        server.restart();
        Some(server)
    }

    fn shell(&self, script: &str) -> Command {
        let (mut shell, owner) = (Command::new("sh"), self.dir.metadata().unwrap());
        shell.args(["-c", script]).current_dir(&self.dir).uid(owner.uid()).gid(owner.gid());
        shell.envs([("PATH", &*self.path), ("PGHOST", "localhost"), ("PGUSER", "tester")]);
        shell.env("PGPORT", self.port.to_string()).env("HOME", &self.dir);
        shell
    }

    /// Runs a script in the server's folder, as its owner.
    pub fn run(&self, script: &str) {
        let output = self.shell(script).output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }

    fn launch(&mut self, command: &str) {
        self.watcher = Some(self.shell(&format!("{command} {WATCH}")).stdin(Stdio::piped()).spawn().unwrap());
        let is_ready = |_| {
            std::thread::sleep(Duration::from_millis(50));
            self.shell("pg_isready -q -d postgres").status().unwrap().success()
        };
        assert!((0..2000).any(is_ready), "{:?}", std::fs::read_to_string(self.dir.join("log")));
    }

    /// Stops it as a crash would.
    pub fn stop(&mut self) {
        if let Some(mut watcher) = self.watcher.take() {
            writeln!(watcher.stdin.take().unwrap(), "keep").and_then(|()| watcher.wait()).unwrap();
        }
    }

    /// Stops it, if it is running, and starts it.
    pub fn restart(&mut self) {
        self.stop();
        self.launch("postgres -D data -k . -c fsync=off -c max_connections=300 --ssl=on");
    }

    /// The URL of a new, empty database.
    pub fn database(&self) -> String {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let name = format!("shop{}", COUNT.fetch_add(1, Relaxed));
        self.run(&format!("createdb -T template0 {name}"));
        format!("postgres://tester@localhost:{}/{name}", self.port)
    }

    /// What `psql` prints for a script, or its complaint.
    pub fn sql(&self, url: &str, script: &str) -> Result<String, String> {
        let mut psql = self.shell(&format!("psql -XAtq -v ON_ERROR_STOP=1 '{url}'"));
        let mut psql = psql.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        // It stops reading at the first error, which it reports itself.
        let _ = psql.stdin.take().unwrap().write_all(script.as_bytes());
        let (output, text) =
            (psql.wait_with_output().unwrap(), |bytes| String::from_utf8(bytes).unwrap().trim().to_owned());
        if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
    }

    /// A script that puts a database back as it is now, in one transaction.
    pub fn dump(&self, url: &str) -> String {
        let output = self.shell(&format!("pg_dump --clean '{url}'")).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        format!("BEGIN;\n{}COMMIT;\n", String::from_utf8(output.stdout).unwrap())
    }

    /// A second server that follows this one by asynchronous streaming replication.
    pub fn standby(&self) -> Self {
        let mut standby = Self::new(self.path.clone());
        standby.run(&format!("pg_basebackup -p {} -D data -R --no-sync -c fast", self.port));
        standby.restart();
        standby
    }

    /// Makes a standby the primary, with whatever it has received.
    pub fn promote(&mut self) {
        if self.watcher.is_none() {
            self.restart();
        }
        self.run("pg_ctl -D data -w promote");
    }

    /// PgBouncer in transaction mode, with this many connections to each database.
    pub fn pgbouncer(&self, connections: usize) -> Option<Self> {
        self.pooler(self.port, connections)
    }

    /// The same in front of whichever server a relay leads to.
    pub fn pgbouncer_through(&self, relay: &Relay, connections: usize) -> Option<Self> {
        self.pooler(relay.port, connections)
    }

    fn pooler(&self, port: u16, connections: usize) -> Option<Self> {
        let mut pooler = Self::new(format!("{}:{}", self.path, folder_of("pgbouncer")?.display()));
        let settings = format!(
            "[databases]\n* = host=127.0.0.1 port={} user=tester\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {}\n\
             unix_socket_dir =\nauth_type = any\npool_mode = transaction\nserver_login_retry = 0\ndefault_pool_size = {connections}\n",
            port, pooler.port
        );
        std::fs::write(pooler.dir.join("pgbouncer.ini"), settings).unwrap();
        pooler.launch("pgbouncer pgbouncer.ini");
        Some(pooler)
    }

    /// The URL of the same database at this server.
    pub fn in_front_of(&self, url: &str) -> String {
        with_port(url, self.port)
    }
}

fn with_port(url: &str, port: u16) -> String {
    format!("postgres://tester@localhost:{port}/{}", url.rsplit_once('/').unwrap().1)
}

/// One server for all the tests that do not restart it.
pub static POSTGRES: LazyLock<Option<Postgres>> = LazyLock::new(Postgres::start);

/// The network between Forage and a server. It can go silent, or lead to another server, as a failover makes it.
pub struct Relay {
    port: u16,
    target: Arc<AtomicUsize>,
    is_silent: Arc<AtomicBool>,
}

impl Relay {
    pub fn to(server: &Postgres) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (target, is_silent) = (Arc::new(AtomicUsize::new(server.port.into())), Arc::<AtomicBool>::default());
        let relay =
            Self { port: listener.local_addr().unwrap().port(), target: target.clone(), is_silent: is_silent.clone() };
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Ok(server) = TcpStream::connect(("127.0.0.1", target.load(Relaxed) as u16)) else { continue };
                for ends in [[&client, &server], [&server, &client]] {
                    let ([from, to], is_silent) = (ends.map(|end| end.try_clone().unwrap()), is_silent.clone());
                    std::thread::spawn(move || pass_on(from, to, &is_silent));
                }
            }
        });
        relay
    }

    pub fn in_front_of(&self, url: &str) -> String {
        with_port(url, self.port)
    }

    /// While it is silent it accepts connections, and drops all that is sent on them.
    pub fn set_silent(&self, is_silent: bool) {
        self.is_silent.store(is_silent, Relaxed);
    }

    pub fn lead_to(&self, server: &Postgres) {
        self.target.store(server.port.into(), Relaxed);
    }
}

fn pass_on(mut from: TcpStream, mut to: TcpStream, is_silent: &AtomicBool) {
    let mut buffer = [0; 1 << 14];
    let _ = to.set_nodelay(true);
    while let Ok(length @ 1..) = from.read(&mut buffer)
        && (is_silent.load(Relaxed) || to.write_all(&buffer[..length]).is_ok())
    {}
    let _ = to.shutdown(Shutdown::Both);
}
