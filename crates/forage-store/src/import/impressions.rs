//! Imported slates.

use foldhash::HashMap;
use forage_data::{ATTRIBUTION_WINDOW, ItemId, Millis, Outcome, Slate, UserId};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::packed::pack;
use crate::slates::read_slate;
use crate::{Result, Transaction};

/// Tells one file's slates from those that are stored.
pub(super) struct SlateImport {
    file: i64,
    previous: u64,
}

impl SlateImport {
    pub fn new(file: i64) -> Self {
        Self { file, previous: 0 }
    }

    /// Stores the slate, unless the store has as many like it as the file has had. Answers whether it did.
    pub fn add(&mut self, store: &Transaction, slate: &Slate) -> Result<bool> {
        let mut content = pack(&slate.slots);
        content.extend(slate.user.map_or(u32::MAX, |user| user.0).to_le_bytes());
        // A slate with no time is the same as a stored one only if all that came before it was too.
        let seed = if slate.time == 0 { self.previous } else { slate.time as u64 };
        self.previous = xxh3_64_with_seed(&content, seed);
        let fingerprint = self.previous as i64;

        let is_new = store.execute(
            "INSERT INTO imported_slates VALUES (?1, 1, ?2, 1) ON CONFLICT DO NOTHING",
            (fingerprint, self.file),
        )? == 1
            || {
                let count =
                    "UPDATE imported_slates SET in_file = CASE file WHEN ?2 THEN in_file + 1 ELSE 1 END, file = ?2
                         WHERE fingerprint = ?1";
                store.execute(count, (fingerprint, self.file))?;
                let grow = "UPDATE imported_slates SET stored = in_file WHERE fingerprint = ?1 AND in_file > stored";
                store.execute(grow, [fingerprint])? == 1
            };
        if is_new {
            store.add_slates([slate])?;
        }
        Ok(is_new)
    }
}

impl Transaction<'_> {
    /// Settles the impressions after slate `after` whose rows did not say what came of them. Each like answers the
    /// last impression of its item before it, and the rest were skipped.
    pub(super) fn answer_impressions(&self, after: i64) -> Result<()> {
        // The sum keeps the index of users out of it, which would have every older slate read.
        let sql = "SELECT DISTINCT user_id + 0 FROM slates WHERE id > ?1";
        let users = self.collect(sql, [after], |row| row.get::<Option<u32>>(0))?;
        for user in users {
            let mut likes: HashMap<ItemId, Vec<Millis>> = HashMap::default();
            let history = user.map(|user| self.history(UserId(user))).transpose()?.unwrap_or_default();
            history
                .iter()
                .filter(|step| step.is_like())
                .for_each(|step| likes.entry(step.item).or_default().push(step.time));

            let whose = self.dialect("user_id IS ?1", "(user_id = ?1 OR ?1 IS NULL AND user_id IS NULL)");
            let newest_first = &format!("SELECT * FROM slates WHERE {whose} AND id > ?2 ORDER BY time DESC, id DESC");
            self.for_each_row(newest_first, (user, after), |row| {
                let (id, mut slate) = read_slate(row)?;
                let mut has_changed = false;
                for slot in slate.slots.iter_mut().filter(|slot| slot.outcome == Outcome::Displayed) {
                    let times = likes.entry(slot.item).or_default();
                    let next_like = std::iter::from_fn(|| times.pop_if(|time| *time >= slate.time)).last();
                    let is_clicked = next_like.is_some_and(|time| time - slate.time < ATTRIBUTION_WINDOW);
                    slot.outcome = if is_clicked { Outcome::Clicked } else { Outcome::Skipped };
                    has_changed = true;
                }
                if has_changed {
                    self.update_slate(id, &slate)?;
                }
                Ok(())
            })?;
        }
        Ok(())
    }
}
