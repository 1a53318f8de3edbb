//! Values that are kept by name.

use std::collections::BTreeMap;

use forage_data::{EventRules, Fields};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, Result, Store, Transaction};

const SCENARIOS: &str = "scenarios";
const EVENT_RULES: &str = "import.rules";
/// It is older than the rest of the rules, and has a setting of its own.
const MIN_RATING: &str = "import.min_rating";

impl Store {
    /// The value under `key`.
    pub fn setting(&self, key: &str) -> Result<Option<Vec<u8>>> {
        self.value("SELECT value FROM settings WHERE key = ?1", [key])
    }

    pub(crate) fn json_setting<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        let parsed = self.setting(key)?.map(|json| serde_json::from_slice(&json));
        parsed.transpose().map_err(|_| Error::Damaged("a setting"))
    }

    /// The stored requests, by name.
    pub fn scenarios(&self) -> Result<BTreeMap<String, Fields>> {
        Ok(self.json_setting(SCENARIOS)?.unwrap_or_default())
    }

    /// What imports have settled about event types and ratings, which live events follow too.
    pub fn event_rules(&self) -> Result<EventRules> {
        match self.json_setting(EVENT_RULES)? {
            Some(rules) => Ok(rules),
            None => Ok(EventRules { imported_min_rating: self.min_rating()?, ..EventRules::default() }),
        }
    }

    /// The lowest rating that the last import of ratings took for a like.
    pub fn min_rating(&self) -> Result<Option<f32>> {
        Ok(self.setting(MIN_RATING)?.and_then(|bytes| bytes.try_into().ok()).map(f32::from_le_bytes))
    }
}

impl Transaction<'_> {
    /// Stores `value` under `key`, in place of any other.
    pub fn set_setting(&self, key: &str, value: &[u8]) -> Result<()> {
        let sql = "INSERT INTO settings VALUES (?1, ?2) ON CONFLICT (key) DO UPDATE SET value = excluded.value";
        self.execute(sql, (key, value)).map(drop)
    }

    pub(crate) fn set_json_setting(&self, key: &str, value: &impl Serialize) -> Result<()> {
        self.set_setting(key, &serde_json::to_vec(value).expect("it is plain data"))
    }

    pub(crate) fn remove_setting(&self, key: &str) -> Result<()> {
        self.execute("DELETE FROM settings WHERE key = ?1", [key]).map(drop)
    }

    /// Replaces the [`Store::scenarios`].
    pub fn set_scenarios(&self, scenarios: &BTreeMap<String, Fields>) -> Result<()> {
        self.set_json_setting(SCENARIOS, scenarios)
    }

    /// Adds those of these scenarios whose names are free.
    pub(crate) fn add_scenarios(&self, mut scenarios: BTreeMap<String, Fields>) -> Result<()> {
        if scenarios.is_empty() {
            return Ok(());
        }
        scenarios.extend(self.scenarios()?);
        self.set_scenarios(&scenarios)
    }

    /// Replaces the [`Store::event_rules`].
    pub fn set_event_rules(&self, rules: &EventRules) -> Result<()> {
        rules.imported_min_rating.map(|least| self.set_setting(MIN_RATING, &least.to_le_bytes())).transpose()?;
        self.set_json_setting(EVENT_RULES, rules)
    }
}
