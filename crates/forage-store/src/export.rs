//! Writing everything out as JSON Lines, in the form that [`Store::import`] reads.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use forage_data::{Input, ItemId, Outcome, UserId, format_time};
use serde::Serialize;
use serde_json::json;

use crate::slates::read_slate;
use crate::{Error, Result, Sources, Store};

/// How many lines each file of an export has. A file that would have none is not written.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Exported {
    pub events: u64,
    pub impressions: u64,
    pub items: u64,
    pub friends: u64,
}

struct Lines {
    path: PathBuf,
    file: BufWriter<File>,
    count: u64,
}

impl Lines {
    /// Fills one file, and returns its number of lines.
    fn write(folder: &Path, name: &str, fill: impl FnOnce(&mut Self) -> Result<()>) -> Result<u64> {
        let path = file(folder, name);
        let file = BufWriter::new(File::create_new(&path).map_err(Error::writing(&path))?);
        let mut lines = Self { path, file, count: 0 };
        fill(&mut lines)?;
        let Self { path, mut file, count } = lines;
        let finished = if count == 0 { std::fs::remove_file(&path) } else { file.flush() };
        finished.map(|()| count).map_err(Error::writing(&path))
    }

    fn add(&mut self, line: &impl Serialize) -> Result<()> {
        self.count += 1;
        let written = serde_json::to_writer(&mut self.file, line).map_err(std::io::Error::from);
        written.and_then(|()| self.file.write_all(b"\n")).map_err(Error::writing(&self.path))
    }
}

#[derive(Serialize)]
struct EventLine<'a> {
    user: Option<&'a str>,
    session: Option<String>,
    item: &'a str,
    #[serde(rename = "type")]
    kind: &'a str,
    value: Option<f32>,
    time: Option<String>,
    is_liked: bool,
}

impl Sources {
    /// Replaces each folder of an export among the event logs by its files.
    pub(crate) fn with_exports_opened(mut self) -> Self {
        for input in std::mem::take(&mut self.events) {
            let within = |name| match &input {
                Input::Path(path) => Some(file(path, name)).filter(|file| file.is_file()).map(Input::Path),
                Input::Frame(_) => None,
            };
            let (events, items, friends) = (["events", "impressions"].map(within), within("items"), within("friends"));
            let is_export = events.iter().chain([&items, &friends]).any(Option::is_some);
            self.events.extend(events.into_iter().flatten().chain((!is_export).then_some(input)));
            self.items.extend(items);
            self.friends.extend(friends);
        }
        self
    }
}

fn file(folder: &Path, name: &str) -> PathBuf {
    folder.join(format!("{name}.jsonl"))
}

impl Store {
    /// Writes the store, as it is at one moment, into a `folder` that is new or empty.
    pub fn export(&self, folder: &Path) -> Result<Exported> {
        let entries = std::fs::create_dir_all(folder).and_then(|()| folder.read_dir());
        if entries.map_err(Error::writing(folder))?.next().is_some() {
            return Err(Error::occupied(folder));
        }
        self.snapshot(|| {
            let items = self.items_from(ItemId(0))?;
            let names: Vec<&str> = items.iter().map(|item| &*item.id).collect();
            Ok(Exported {
                events: Lines::write(folder, "events", |lines| self.export_events(&names, lines))?,
                impressions: Lines::write(folder, "impressions", |lines| self.export_impressions(&names, lines))?,
                items: Lines::write(folder, "items", |lines| items.iter().try_for_each(|item| lines.add(item)))?,
                friends: Lines::write(folder, "friends", |lines| self.export_friends(lines))?,
            })
        })
    }

    /// The name as a user's and as a session's. At most one is given.
    fn user_or_session(&self, id: Option<UserId>) -> Result<(Option<String>, Option<String>)> {
        Ok(match id.map(|id| self.identity(id)).transpose()?.flatten() {
            Some((name, true)) => (None, Some(name)),
            user => (user.map(|(name, _)| name), None),
        })
    }

    fn export_events(&self, items: &[&str], lines: &mut Lines) -> Result<()> {
        let kinds = self.kinds()?;
        for id in (0..self.user_count()? as u32).map(UserId) {
            let (user, session) = self.user_or_session(Some(id))?;
            for (_, event) in self.events_of(id)? {
                let step = event.step;
                lines.add(&EventLine {
                    user: user.as_deref(),
                    // Only a number is kept of the session in which a user did something.
                    session: session.clone().or((step.session != 0).then(|| step.session.to_string())),
                    item: items[step.item.index()],
                    kind: &kinds[step.kind.index()],
                    value: event.value,
                    time: format_time(step.time),
                    is_liked: step.is_like(),
                })?;
            }
        }
        Ok(())
    }

    fn export_impressions(&self, items: &[&str], lines: &mut Lines) -> Result<()> {
        self.scan("SELECT * FROM slates ORDER BY id", |row| {
            let (_, slate) = read_slate(row)?;
            let (user, session) = self.user_or_session(slate.user)?;
            slate.slots.iter().try_for_each(|slot| {
                lines.add(&json!({
                    "user": user, "session": session, "item": items[slot.item.index()],
                    "type": if slot.outcome == Outcome::Skipped { "skip" } else { "impression" },
                    "time": format_time(slate.time), "position": slot.position, "propensity": slot.propensity,
                    // A user's click is among their events, and an import would store it twice.
                    "clicked": slate.user.is_none().then_some(slot.outcome == Outcome::Clicked),
                    "outcome": slot.outcome, "placement": slate.placement, "arm": slate.arm,
                    "recommendation": slate.token.map(|token| token.to_string()),
                }))
            })
        })
    }

    fn export_friends(&self, lines: &mut Lines) -> Result<()> {
        let sql = "SELECT one.name, other.name, weight FROM friends
                   JOIN users one ON one.id = user_id JOIN users other ON other.id = friend_id";
        self.scan(sql, |row| {
            let (user, friend, weight): (String, String, Option<f32>) = (row.get(0)?, row.get(1)?, row.get(2)?);
            lines.add(&json!({ "user": user, "friend": friend, "weight": weight }))
        })
    }
}
