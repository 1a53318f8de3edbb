//! Finding damage that the database itself does not notice, since it keeps no checksums.

use forage_data::ItemId;

use crate::names::Names;
use crate::packed::{Record, unpack};
use crate::slates::read_slate;
use crate::{Error, Result, Store};

const ITEM_PAGE: usize = 1024;

impl Store {
    /// Reads every user, item, event, slate and edge, and fails if one cannot be read or names what is not there.
    /// It keeps to the tables that every version has.
    pub fn check(&self) -> Result<()> {
        let require = |is_sound: bool, what| if is_sound { Ok(()) } else { Err(Error::Damaged(what)) };
        self.snapshot(|| {
            let (mut users, mut items, kinds) = (0, 0, self.kinds()?.len());
            self.scan("SELECT id, name FROM users ORDER BY id", |row| {
                users += 1;
                row.get::<Option<String>>(1).and(require(row.get::<u32>(0)? + 1 == users, "users"))
            })?;
            while let count @ 1.. = self.items(ItemId(items), ITEM_PAGE)?.len() {
                items += count as u32;
            }
            require(items == self.next_number(Names::Items)?, "items")?;

            let mut events = 0;
            self.for_each_run(|row| {
                let mut run = unpack::<Record>(row, 1)?;
                events += run.len();
                let is_known = |Record { step, .. }: Record| step.item.0 < items && step.kind.index() < kinds;
                require(row.get::<u32>(0)? < users && run.all(is_known), "events")
            })?;
            require(events == self.event_count()?, "events")?;

            self.scan("SELECT * FROM slates", |row| {
                let (_, slate) = read_slate(row)?;
                let has_items = slate.slots.iter().all(|slot| slot.item.0 < items);
                require(has_items && slate.user.is_none_or(|user| user.0 < users), "a slate")
            })?;
            self.scan("SELECT user_id, friend_id FROM friends", |row| {
                require(row.get::<u32>(0)? < users && row.get::<u32>(1)? < users, "friends")
            })
        })
    }
}
