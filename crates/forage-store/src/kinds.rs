//! Event types, and keeping junk from using up their numbers.
//!
//! A client that puts an id into `type` makes a new type with every event. So only [`MOST_KINDS`] are told apart, known
//! types get in regardless, and a type whose events have all been removed gives its place back. Its number is not given
//! out again, since engines keep each number's weight.

use foldhash::HashSet;
use forage_data::{KindId, UserId, bare_kind};

use crate::names::Names;
use crate::packed::{Record, unpack};
use crate::{Error, Result, Store, Transaction};

/// How many event types a store tells apart...
pub const MOST_KINDS: usize = 2048;
/// ...after which events of a further unknown type are stored under this one.
pub const OVERFLOW_KIND: &str = "other";
/// The numbers from here on are kept for known types.
const RESERVED: usize = 64_000;
/// An upgrade leaves no more than this many in use, so that there is room for [`MOST_KINDS`] more.
const MOST_UPGRADED: usize = RESERVED - MOST_KINDS;
/// A shop's real types are among the first. Those are never retired, which spares deletions a scan of all events.
const PERMANENT: usize = 64;
/// How many types have been retired.
const RETIRED: &str = "kinds.retired";

impl Store {
    /// The event types, indexed by [`KindId`]. A retired one has a placeholder for a name.
    pub fn kinds(&self) -> Result<Vec<String>> {
        self.collect("SELECT name FROM kinds ORDER BY id", (), |row| row.get(0))
    }

    /// The type of this name.
    pub fn find_kind(&self, name: &str) -> Result<Option<KindId>> {
        self.find(Names::Kinds, name)?.map(kind_id).transpose()
    }

    fn kind_count(&self) -> Result<usize> {
        self.next_number(Names::Kinds).map(|count| count as usize)
    }

    fn retired_count(&self) -> Result<usize> {
        Ok(self.json_setting(RETIRED)?.unwrap_or(0))
    }
}

impl Transaction<'_> {
    /// The type's number, which is new if the type is. Beyond [`MOST_KINDS`], a known type gets the number of its
    /// plainest spelling, and an unknown one that of [`OVERFLOW_KIND`].
    pub fn intern_kind(&self, name: &str) -> Result<KindId> {
        if let Some(kind) = self.find_kind(name)? {
            return Ok(kind);
        }
        let count = self.kind_count()?;
        let name = match count < RESERVED && count.saturating_sub(self.retired_count()?) < MOST_KINDS {
            true => name.into(),
            false if self.event_rules()?.is_known(name) => bare_kind(name),
            false => OVERFLOW_KIND.into(),
        };
        kind_id(self.intern(Names::Kinds, &name)?)
    }

    /// Retires those of these types that no event has any more. Their names go too, since junk may name a user.
    pub(crate) fn retire_unused_kinds(&self, kinds: impl Iterator<Item = KindId>) -> Result<()> {
        let mut unused: HashSet<KindId> = kinds.filter(|kind| kind.index() >= PERMANENT).collect();
        if unused.is_empty() {
            return Ok(());
        }
        self.for_each_step(|_, step| _ = unused.remove(&step.kind))?;
        for kind in &unused {
            let placeholder = format!("retired {:x}", crate::random());
            self.execute("UPDATE kinds SET name = ?2 WHERE id = ?1", (u32::from(kind.0), &*placeholder))?;
        }
        self.set_json_setting(RETIRED, &(self.retired_count()? + unused.len()))
    }

    /// The upgrade from schema 1, where junk could take every number. Types without events go, and the rest are
    /// numbered anew. If that leaves no room, the last unknown ones become [`OVERFLOW_KIND`].
    pub(crate) fn compact_kinds(&self) -> Result<()> {
        let names = self.kinds()?;
        if names.len() <= MOST_KINDS {
            return Ok(());
        }
        let mut is_used = vec![false; 1 << u16::BITS];
        self.for_each_step(|_, step| is_used[step.kind.index()] = true)?;
        self.execute("DELETE FROM kinds WHERE id >= ?1", [PERMANENT as i64])?;
        let (rules, mut numbers, mut count) = (self.event_rules()?, Vec::new(), PERMANENT);
        for (old, name) in names.iter().enumerate() {
            let name = match old < PERMANENT || count < MOST_UPGRADED {
                _ if old >= PERMANENT && !is_used[old] => names[0].as_str().into(),
                true => name.into(),
                false if rules.is_known(name) => bare_kind(name),
                false => OVERFLOW_KIND.into(),
            };
            let new = kind_id(self.intern(Names::Kinds, &name)?)?;
            count = count.max(new.index() + 1);
            numbers.push(new);
        }

        let mut users = HashSet::default();
        self.for_each_run(|row| {
            if unpack::<Record>(row, 1)?.any(|record| numbers.get(record.step.kind.index()) != Some(&record.step.kind))
            {
                users.insert(UserId(row.get(0)?));
            }
            Ok(())
        })?;
        for user in users {
            let mut records = self.records(user)?;
            for record in &mut records {
                record.step.kind = *numbers.get(record.step.kind.index()).ok_or(Error::Damaged("events"))?;
            }
            self.replace_records(user, &records)?;
        }
        Ok(())
    }
}

fn kind_id(number: u32) -> Result<KindId> {
    number.try_into().map(KindId).map_err(|_| Error::TooManyKinds)
}
