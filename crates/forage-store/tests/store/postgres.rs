//! A throw-away PostgreSQL server, which other crates' tests include too.

use std::io::Write;
use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65_534;
/// The server lasts until its standard input is written to or closed, so no test can leave it running.
const WATCH: &str = r#""$0" -D data -p "$1" -k . -c fsync=off -c max_connections=300 $2 >log 2>&1 &
    read -r why; kill -QUIT $!; wait; [ "$why" = restart ] || rm -r "$PWD""#;
const CERTIFY: &str = "key='-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes'
    openssl req -x509 $key -subj /CN=Tests -keyout ca.key -out ca.crt &&
    openssl req -x509 $key -subj /CN=localhost -CA ca.crt -CAkey ca.key -keyout data/server.key -out data/server.crt \
        -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE && chmod 600 data/server.key";

pub struct Postgres {
    programs: PathBuf,
    pub dir: PathBuf,
    port: u16,
    watcher: Option<Child>,
}

impl Postgres {
    /// `None` if PostgreSQL is not installed, unless `FORAGE_TEST_ALL` is set.
    pub fn start() -> Option<Self> {
        let debian = std::fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
        let path = std::env::var_os("PATH").unwrap_or_default();
        let mut folders = debian.map(|version| version.path().join("bin")).chain(std::env::split_paths(&path));
        let Some(programs) = folders.find(|folder| folder.join("initdb").is_file()) else {
            assert!(std::env::var_os("FORAGE_TEST_ALL").is_none(), "PostgreSQL is not installed");
            // Not by a macro, whose output the test runner would hide.
            std::io::stderr().write_all(b"PostgreSQL is not installed, so its tests are skipped\n").unwrap();
            return None;
        };
        let dir = tempfile::tempdir().unwrap().keep();
        if dir.metadata().unwrap().uid() == 0 {
            chown(&dir, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let mut server = Self { programs, dir, port, watcher: None };
        let script = format!("\"$0\" -D data -U tester -A trust --no-sync --no-locale && {CERTIFY}");
        let made = server.shell(&script, "initdb").output().unwrap();
        assert!(made.status.success(), "{made:?}");
        server.restart();
        Some(server)
    }

    fn shell(&self, script: &str, program: &str) -> Command {
        let (mut shell, owner) = (Command::new("sh"), self.dir.metadata().unwrap());
        shell.args(["-c", script]).arg(self.programs.join(program)).current_dir(&self.dir);
        shell.uid(owner.uid()).gid(owner.gid()).arg(self.port.to_string());
        shell
    }

    /// Stops it as a crash would, if it is running, and starts it.
    pub fn restart(&mut self) {
        if let Some(mut watcher) = self.watcher.take() {
            writeln!(watcher.stdin.take().unwrap(), "restart").and_then(|()| watcher.wait()).unwrap();
        }
        self.watcher = Some(self.shell(WATCH, "postgres").arg("--ssl=on").stdin(Stdio::piped()).spawn().unwrap());
        let is_ready = |_| {
            std::thread::sleep(Duration::from_millis(50));
            self.shell("\"$0\" -q -h localhost -U tester -d postgres -p $1", "pg_isready").status().unwrap().success()
        };
        assert!((0..2000).any(is_ready), "{:?}", std::fs::read_to_string(self.dir.join("log")));
    }

    /// The URL of a new, empty database.
    pub fn database(&self) -> String {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let name = format!("shop{}", COUNT.fetch_add(1, Ordering::Relaxed));
        let script = format!("\"$0\" -h localhost -U tester -p $1 -T template0 {name}");
        assert!(self.shell(&script, "createdb").status().unwrap().success());
        format!("postgres://tester@localhost:{}/{name}", self.port)
    }
}

/// One server for all the tests that do not restart it.
pub static POSTGRES: LazyLock<Option<Postgres>> = LazyLock::new(Postgres::start);
