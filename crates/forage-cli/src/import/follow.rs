//! `forage import --follow`: an endless stream of events, stored in small commits.

use std::collections::{BTreeSet, HashMap};
use std::io::{self, BufRead, Read};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use forage::{Engine, Event, EventBatch, Location, Receipt};
use forage_data::{EventStream, Excerpt, MAX_ROW_BYTES, ReadOptions};
use forage_store::ImportReport;
use xxhash_rust::xxh3::xxh3_128;

use super::account;

/// A commit has the lines that come this soon after its first, up to so many lines or bytes.
const LINGER: Duration = Duration::from_millis(100);
const MOST_LINES: usize = 2000;
const MOST_BYTES: usize = 4 << 20;
/// With this many lines skipped before any is understood, the options are wrong, and the stream would be lost.
const HOPELESS: u64 = 100;
const RETRY_EVERY: Duration = Duration::from_secs(1);
/// How many different events are remembered, to tell a real repeat from the event before it.
const REMEMBERED: usize = 1 << 20;

pub fn run(location: &Location, options: &ReadOptions) -> anyhow::Result<ImportReport> {
    let mut store = location.open()?;
    let rules = store.transaction(|tx| {
        let mut rules = tx.event_rules()?;
        options.remember_in(&mut rules, options.min_rating);
        tx.set_event_rules(&rules).map(|()| rules)
    })?;
    let (engine, mut stream) = (Engine::for_observing(store)?, EventStream::new(options.after(&rules)));
    let (lines, mut ids, mut warned, mut report) = (read_lines(), Ids::new(), BTreeSet::new(), ImportReport::default());
    let is_understood = |report: &ImportReport| report.events + report.already_present > 0;
    while let Some(lines) = next_lines(&lines)? {
        let (lines, too_long): (Vec<_>, Vec<_>) = lines.into_iter().partition(|line| line.len() <= MAX_ROW_BYTES);
        let mut excerpt = Excerpt::default();
        let read = stream.read(&lines, &mut excerpt);
        let Excerpt { events, mut skipped, reading } = excerpt;
        let reason = || format!("it is longer than {MAX_ROW_BYTES} bytes");
        skipped.extend(too_long.iter().map(|line| (String::from_utf8_lossy(&line[..100]).into_owned(), reason())));
        reading.inspect(|reading| eprint!("{}", account::paragraph(&account::decisions("standard input", reading))));
        report.skipped += skipped.len() as u64;
        for (text, reason) in skipped {
            eprint!("{}", account::paragraph(&[format!("skipped: {reason}"), text]));
        }

        let receipt = store_patiently(&engine, &EventBatch::new(events.into_iter().map(|event| ids.give(event)))?)?;
        report.events += receipt.stored as u64;
        report.already_present += receipt.duplicates as u64;
        for warning in receipt.warnings.into_iter().filter(|warning| warned.insert(warning.kind)) {
            eprintln!("warning: {}; others like it are not reported", warning.detail);
        }
        read.context("standard input")?;
        if !is_understood(&report) && report.skipped >= HOPELESS {
            break;
        }
    }
    ensure!(is_understood(&report) || report.skipped == 0, "standard input: none of its lines could be used");
    Ok(report)
}

/// Reads standard input on a thread of its own. A line that is too long is cut short, but stays too long.
fn read_lines() -> Receiver<io::Result<Vec<u8>>> {
    let (sender, lines) = mpsc::sync_channel(64);
    std::thread::spawn(move || {
        let mut input = io::stdin().lock();
        let next = || {
            let mut line = Vec::new();
            input.by_ref().take(MAX_ROW_BYTES as u64 + 1).read_until(b'\n', &mut line)?;
            if line.len() > MAX_ROW_BYTES && !line.ends_with(b"\n") {
                input.skip_until(b'\n')?;
            }
            Ok(line)
        };
        let mut all = std::iter::repeat_with(next).take_while(|line| !line.as_ref().is_ok_and(Vec::is_empty));
        all.try_for_each(|line| sender.send(line))
    });
    lines
}

/// Waits for the lines of the next commit. There are none once the stream has ended.
fn next_lines(lines: &Receiver<io::Result<Vec<u8>>>) -> io::Result<Option<Vec<Vec<u8>>>> {
    let Some(first) = lines.recv().ok().transpose()? else { return Ok(None) };
    let (deadline, mut bytes, mut batch) = (Instant::now() + LINGER, first.len(), vec![first]);
    while batch.len() < MOST_LINES
        && bytes < MOST_BYTES
        && let Some(line) = lines.recv_timeout(deadline.saturating_duration_since(Instant::now())).ok().transpose()?
    {
        bytes += line.len();
        batch.push(line);
    }
    Ok(Some(batch))
}

/// Tries for as long as the database is busy or away. The pipe then fills up, which holds its writer back.
fn store_patiently(engine: &Engine, events: &EventBatch) -> forage::Result<Receipt> {
    while !events.is_empty() {
        match engine.observe_together(&[events]) {
            Err(error) if error.is_passing() => eprintln!("warning: {error}; trying again"),
            stored => return Ok(stored?.remove(0)),
        }
        std::thread::sleep(RETRY_EVERY);
    }
    Ok(Receipt::default())
}

/// Gives events ids, so that a commit can be tried again. One with a time gets the same id whenever its part of the
/// stream is read again, as after a consumer's restart.
struct Ids {
    /// How often each event has come.
    copies: HashMap<u128, u32>,
    /// For events without a time, which cannot be told from earlier ones.
    next: u128,
}

impl Ids {
    fn new() -> Self {
        let run = format!("{:?} {}", std::time::SystemTime::now(), std::process::id());
        Self { copies: HashMap::new(), next: xxh3_128(run.as_bytes()) }
    }

    fn give(&mut self, mut event: Event) -> Event {
        let Event { user, session, item, kind, value, time, .. } = &event;
        let id = match time {
            _ if event.id.is_some() => return event,
            None => {
                self.next = self.next.wrapping_add(1);
                format!("follow-{:x}", self.next)
            }
            Some(time) => {
                if self.copies.len() == REMEMBERED {
                    self.copies.clear();
                }
                let content = serde_json::json!([user, session, item, kind, value, time]).to_string();
                let hash = xxh3_128(content.as_bytes());
                format!("follow-{hash:x}-{}", self.copies.entry(hash).and_modify(|count| *count += 1).or_insert(1))
            }
        };
        event.id = Some(id);
        event
    }
}
