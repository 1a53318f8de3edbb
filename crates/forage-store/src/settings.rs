//! Values that the engine keeps by name.

use crate::{Result, Store, Transaction};

impl Store {
    /// A value that the engine keeps under `key`.
    pub fn setting(&self, key: &str) -> Result<Option<Vec<u8>>> {
        self.value("SELECT value FROM settings WHERE key = ?1", [key])
    }
}

impl Transaction<'_> {
    /// Stores `value` under `key`, in place of any other.
    pub fn set_setting(&self, key: &str, value: &[u8]) -> Result<()> {
        let sql = "INSERT INTO settings VALUES (?1, ?2) ON CONFLICT (key) DO UPDATE SET value = excluded.value";
        self.execute(sql, (key, value)).map(drop)
    }
}
