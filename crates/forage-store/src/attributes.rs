//! What a shop says about its users, such as their country.

use std::collections::BTreeMap;

use foldhash::HashMap;
use forage_data::{Fields, UserId};

use crate::db::{Row, ToCell};
use crate::{Error, Result, Store, Transaction};

/// The most that one user's attributes may take as JSON.
pub const MAX_ATTRIBUTE_BYTES: usize = 64 << 10;

fn read(row: &Row, column: usize) -> Result<Fields> {
    serde_json::from_slice(&row.get::<Vec<u8>>(column)?).map_err(|_| Error::Damaged("a user's attributes"))
}

impl Store {
    /// A user's attributes, of which there may be none.
    pub fn user_attributes(&self, user: UserId) -> Result<Fields> {
        let found = self.collect("SELECT fields FROM user_attributes WHERE user_id = ?1", [user.0], |row| read(row, 0));
        Ok(found?.pop().unwrap_or_default())
    }

    /// Visits every user who has attributes, in id order.
    pub fn for_each_user_attributes(&self, mut visit: impl FnMut(UserId, Fields) -> Result<()>) -> Result<()> {
        let sql = "SELECT user_id, fields FROM user_attributes ORDER BY user_id";
        self.scan(sql, |row| visit(UserId(row.get(0)?), read(row, 1)?))
    }
}

impl Transaction<'_> {
    /// Sets the attributes given, removes those that are null, and keeps the rest. Returns the users who changed.
    pub fn put_user_attributes(&self, updates: &[(UserId, Fields)]) -> Result<Vec<UserId>> {
        let (mut known, mut news, mut changed) = (HashMap::default(), BTreeMap::new(), Vec::new());
        let users = Vec::from_iter(updates.iter().map(|(user, _)| user.0.cell()));
        self.for_each_row_in("SELECT user_id, fields FROM user_attributes WHERE user_id IN (", &users, |row| {
            known.insert(UserId(row.get(0)?), read(row, 1)?);
            Ok(())
        })?;
        for (user, update) in updates {
            let old = known.entry(*user).or_default();
            let mut new = old.clone();
            new.extend(update.clone());
            new.retain(|_, value| !value.is_null());
            let json = serde_json::to_string(&new).expect("fields are JSON already");
            if json.len() > MAX_ATTRIBUTE_BYTES {
                return Err(Error::TooManyAttributes(json.len()));
            }
            if new != *old {
                *old = new;
                news.insert(user.0, json);
                changed.push(*user);
            }
        }
        let cells = Vec::from_iter(news.iter().flat_map(|(user, json)| [user.cell(), json.cell()]));
        let clause = "ON CONFLICT (user_id) DO UPDATE SET fields = excluded.fields";
        self.upsert("user_attributes", clause, 2, &cells).map(|()| changed)
    }

    /// Removes a user's attributes, and returns them.
    pub(crate) fn take_attributes(&self, user: UserId) -> Result<Option<Fields>> {
        let sql = "DELETE FROM user_attributes WHERE user_id = ?1 RETURNING fields";
        Ok(self.collect(sql, [user.0], |row| read(row, 0))?.pop())
    }
}
