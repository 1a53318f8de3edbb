//! Writing everything out as JSON Lines, in the form that [`Store::import`] reads.
//!
//! A [`Manifest`] lists the files with their checksums. It gets its name before they do, so a folder that has only
//! some of them is always seen to be cut short.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use atomic_write_file::AtomicWriteFile;
use forage_data::{EventRules, Fields, ItemId, Outcome, UserId, format_time};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use xxhash_rust::xxh3::Xxh3Default;

use crate::ledger::StoredSale;
use crate::slates::read_slate;
use crate::{Error, Result, Store, private};

const MANIFEST: &str = "export.json";
/// Format 1 has no manifest.
const FORMAT: usize = 2;
pub(crate) const EVENTS: &str = "events.jsonl";
pub(crate) const IMPRESSIONS: &str = "impressions.jsonl";
pub(crate) const ITEMS: &str = "items.jsonl";
pub(crate) const FRIENDS: &str = "friends.jsonl";
pub(crate) const USERS: &str = "users.jsonl";
/// For checking an experiment. An import leaves it out.
const ASSIGNMENTS: &str = "assignments.jsonl";
const SCENARIOS: &str = "scenarios.jsonl";
const FILES: [&str; 7] = [EVENTS, IMPRESSIONS, ITEMS, FRIENDS, USERS, ASSIGNMENTS, SCENARIOS];

/// How many lines each file of an export has. A file that would have none is not written.
#[derive(Clone, Copy, Debug, Serialize)]
#[expect(missing_docs, reason = "each is named after its file")]
pub struct Exported {
    pub events: u64,
    pub impressions: u64,
    pub items: u64,
    pub friends: u64,
    pub users: u64,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Manifest {
    format: usize,
    /// Each file's XXH3 checksum, by its name.
    pub files: BTreeMap<String, String>,
    pub rules: EventRules,
    /// What the engine wants its next training to keep to.
    pub recipe: Option<Value>,
    /// From their own file, which has a checksum.
    #[serde(skip)]
    pub scenarios: BTreeMap<String, Fields>,
}

impl Manifest {
    /// The manifest of the export in `folder`, once its files have been checked. `None` if it is no export.
    pub fn read(folder: &Path) -> Result<Option<Self>> {
        let path = folder.join(MANIFEST);
        if !path.is_file() {
            return Self::of_format_1(folder);
        }
        let json = std::fs::read(&path).map_err(Error::reading(&path))?;
        let parsed: Value = serde_json::from_slice(&json).map_err(|_| Error::BadExport(path.clone()))?;
        let found = match parsed["format"].as_u64() {
            Some(found) => found as usize,
            None => return Self::of_format_1(folder),
        };
        if found > FORMAT {
            return Err(Error::Newer { place: path.display().to_string(), found, supported: FORMAT });
        }
        let mut manifest: Self = serde_json::from_value(parsed).map_err(|_| Error::BadExport(path))?;
        for (name, checksum) in manifest.files.iter().filter(|(name, _)| FILES.contains(&name.as_str())) {
            let (path, mut sink) = (folder.join(name), Checksummed(io::sink(), Xxh3Default::new()));
            if File::open(&path).and_then(|mut file| io::copy(&mut file, &mut sink)).is_err() || sink.sum() != *checksum
            {
                return Err(Error::BadExport(path));
            }
        }
        if manifest.files.contains_key(SCENARIOS) {
            let path = folder.join(SCENARIOS);
            let text = std::fs::read_to_string(&path).map_err(Error::reading(&path))?;
            let read = |line| serde_json::from_str(line).map(|ScenarioLine { scenario, fields }| (scenario, fields));
            manifest.scenarios =
                text.lines().map(read).collect::<Result<_, _>>().map_err(|_| Error::BadExport(path))?;
        }
        Ok(Some(manifest))
    }

    /// Without checksums, only a file that ends in the middle of a line can be seen to be cut short.
    fn of_format_1(folder: &Path) -> Result<Option<Self>> {
        let mut manifest = Self::default();
        for name in FILES.into_iter().filter(|name| folder.join(name).is_file()) {
            let (path, mut end) = (folder.join(name), Vec::new());
            let mut file = File::open(&path).map_err(Error::reading(&path))?;
            if file.seek(SeekFrom::End(-1)).and_then(|_| file.read_to_end(&mut end)).is_err()
                || !matches!(end[..], [b'\n' | b'}'])
            {
                return Err(Error::BadExport(path));
            }
            manifest.files.insert(name.to_owned(), String::new());
        }
        Ok(Some(manifest).filter(|manifest| manifest.files.keys().any(|name| name != USERS)))
    }
}

struct Checksummed<W>(W, Xxh3Default);

impl<W> Checksummed<W> {
    fn sum(&self) -> String {
        format!("{:016x}", self.1.digest())
    }
}

impl<W: Write> Write for Checksummed<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes).inspect(|&written| self.1.update(&bytes[..written]))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// One file of an export, which has no name yet.
struct Lines {
    path: PathBuf,
    file: BufWriter<Checksummed<AtomicWriteFile>>,
    count: u64,
}

impl Lines {
    fn new(path: PathBuf) -> Result<Self> {
        Ok(Self { file: BufWriter::new(Checksummed(private::create_file(&path)?, Xxh3Default::new())), path, count: 0 })
    }

    fn add(&mut self, line: &impl Serialize) -> Result<()> {
        self.count += 1;
        let written = serde_json::to_writer(&mut self.file, line).map_err(io::Error::from);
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
    /// In every line, since a reader learns the columns from the first lines.
    amount: Option<f64>,
    /// These three say what a purchase or a refund counted for.
    #[serde(skip_serializing_if = "Option::is_none")]
    recommendation: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    placement: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    arm: Option<&'a str>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct ImpressionLine<'a> {
    pub user: Option<Cow<'a, str>>,
    pub session: Option<Cow<'a, str>>,
    pub item: Cow<'a, str>,
    #[serde(rename = "type", default)]
    kind: Cow<'a, str>,
    pub time: Option<String>,
    #[serde(default)]
    pub position: u16,
    pub propensity: Option<f32>,
    /// Only where there is no user. A user's click is among their events, and a reader would take it twice.
    clicked: Option<bool>,
    pub outcome: Outcome,
    #[serde(default)]
    pub placement: Cow<'a, str>,
    #[serde(default)]
    pub arm: Cow<'a, str>,
    pub recommendation: Option<String>,
    /// The same in the lines of one slate. Format 1 has only `recommendation`, which an imported slate lacks.
    pub slate: Option<i64>,
    /// Whether the application chose the item, and not Forage.
    #[serde(default)]
    external: bool,
    /// Whether it was there only to be tried.
    #[serde(default)]
    explored: bool,
    /// The share of its slate's expected clicks that was given up to learn.
    #[serde(default)]
    cost: f32,
}

#[derive(Serialize, Deserialize)]
struct ScenarioLine {
    scenario: String,
    fields: Fields,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct UserLine {
    pub user: Option<String>,
    pub session: Option<String>,
    pub attributes: Fields,
}

fn name_of(names: &[impl AsRef<str>], index: usize) -> Result<&str> {
    names.get(index).map(AsRef::as_ref).ok_or(Error::Damaged("events"))
}

impl Store {
    /// Writes the store, as it is at one moment, into a `folder` that is new or empty. A store that imports it gives
    /// the `recipe` back as its [`imported_recipe`](Self::imported_recipe).
    pub fn export(&self, folder: &Path, recipe: Option<Value>) -> Result<Exported> {
        private::create_dir(folder)?;
        if folder.read_dir().map_err(Error::writing(folder))?.next().is_some() {
            return Err(Error::occupied(folder));
        }
        let [events, impressions, items, friends, users, assignments, scenarios] =
            FILES.map(|name| Lines::new(folder.join(name)));
        let mut files = [events?, impressions?, items?, friends?, users?, assignments?, scenarios?];
        let rules = self.snapshot(|| {
            let [events, impressions, items, friends, users, assignments, scenarios] = &mut files;
            let catalogue = self.items_from(ItemId(0))?;
            let names: Vec<&str> = catalogue.iter().map(|item| &*item.id).collect();
            self.export_events(&names, events)?;
            self.export_impressions(&names, impressions)?;
            catalogue.iter().try_for_each(|item| items.add(item))?;
            self.export_friends(friends)?;
            self.export_assignments(assignments)?;
            self.scenarios()?
                .into_iter()
                .try_for_each(|(scenario, fields)| scenarios.add(&ScenarioLine { scenario, fields }))?;
            self.for_each_user_attributes(|id, attributes| {
                let (user, session) = self.user_or_session(Some(id))?;
                users.add(&UserLine { user, session, attributes })
            })?;
            self.event_rules()
        })?;
        let [events, impressions, items, friends, users, ..] = files.each_ref().map(|file| file.count);

        let (mut manifest, mut finished) =
            (Manifest { format: FORMAT, rules, recipe, ..Manifest::default() }, Vec::new());
        for (name, Lines { path, file, .. }) in FILES.into_iter().zip(files).filter(|(_, file)| file.count > 0) {
            let file = file.into_inner().map_err(|error| Error::writing(&path)(error.into_error()))?;
            manifest.files.insert(name.to_owned(), file.sum());
            finished.push(file.0);
        }
        private::write_file(&folder.join(MANIFEST), &serde_json::to_vec_pretty(&manifest).expect("it is plain data"))?;
        finished.into_iter().try_for_each(AtomicWriteFile::commit).map_err(Error::writing(folder))?;
        Ok(Exported { events, impressions, items, friends, users })
    }

    /// The name as a user's and as a session's. At most one is given.
    fn user_or_session(&self, id: Option<UserId>) -> Result<(Option<String>, Option<String>)> {
        Ok(match id.map(|id| self.identity(id)).transpose()?.flatten() {
            Some((name, true)) => (None, Some(name)),
            user => (user.map(|(name, _)| name), None),
        })
    }

    fn export_events(&self, items: &[&str], lines: &mut Lines) -> Result<()> {
        let (kinds, rules) = (self.kinds()?, self.event_rules()?);
        let buyers = foldhash::HashSet::from_iter(
            self.collect("SELECT DISTINCT user_id FROM sales", (), |row| row.get::<u32>(0))?,
        );
        for id in (0..self.user_count()? as u32).map(UserId) {
            let (user, session) = self.user_or_session(Some(id))?;
            let mut sales = if buyers.contains(&id.0) { self.sales_of(id)? } else { Vec::new() };
            for (_, event) in self.events_of(id)? {
                let (step, kind) = (event.step, name_of(&kinds, event.step.kind.index())?);
                let sale = sales.iter().position(|sale| sale.is_of(&event, kind, &rules)).map(|at| sales.remove(at));
                let credit = sale.as_ref().and_then(|sale| sale.credit.as_ref());
                lines.add(&EventLine {
                    user: user.as_deref(),
                    // Only a number is kept of the session in which a user did something.
                    session: session.clone().or((step.session != 0).then(|| step.session.to_string())),
                    item: name_of(items, step.item.index())?,
                    kind,
                    value: event.value,
                    time: format_time(step.time),
                    is_liked: step.is_like(),
                    amount: event.amount,
                    recommendation: credit.map(|(token, _)| token.to_string()),
                    placement: credit.map(|(_, placement)| &**placement),
                    arm: sale.as_ref().and_then(StoredSale::arm),
                })?;
            }
        }
        // A damaged index hides a user's events without any error.
        if lines.count == self.event_count()? as u64 { Ok(()) } else { Err(Error::Damaged("events")) }
    }

    fn export_impressions(&self, items: &[&str], lines: &mut Lines) -> Result<()> {
        self.scan("SELECT * FROM slates ORDER BY id", |row| {
            let (id, slate) = read_slate(row)?;
            let (user, session) = self.user_or_session(slate.user)?;
            slate.slots.iter().try_for_each(|slot| {
                lines.add(&ImpressionLine {
                    user: user.as_deref().map(Cow::from),
                    session: session.as_deref().map(Cow::from),
                    item: name_of(items, slot.item.index())?.into(),
                    kind: if slot.outcome == Outcome::Skipped { "skip" } else { "impression" }.into(),
                    time: format_time(slate.time),
                    position: slot.position,
                    propensity: slot.propensity,
                    clicked: slate.user.is_none().then_some(slot.outcome == Outcome::Clicked),
                    outcome: slot.outcome,
                    placement: slate.placement.as_str().into(),
                    arm: slate.arm.as_str().into(),
                    recommendation: slate.token.map(|token| token.to_string()),
                    slate: Some(id.0),
                    external: slot.external,
                    explored: slot.explored,
                    cost: slate.cost,
                })
            })
        })
    }

    fn export_assignments(&self, lines: &mut Lines) -> Result<()> {
        // A session that has logged in has no name left, and goes under its user's.
        let sql =
            "SELECT coalesce(logins.user_id, assignments.user_id), experiment, arm, earliest, latest, recommendations
                   FROM assignments LEFT JOIN logins ON session_id = assignments.user_id";
        self.scan(sql, |row| {
            let (user, session) = self.user_or_session(Some(UserId(row.get(0)?)))?;
            lines.add(&json!({
                "user": user,
                "session": session,
                "experiment": row.get::<i64>(1)?,
                "arm": row.get::<String>(2)?,
                "time": format_time(row.get(3)?),
                "last_request": format_time(row.get(4)?),
                "recommendations": row.get::<i64>(5)?,
            }))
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
