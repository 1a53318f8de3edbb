//! The write flow: each call checks what it is given, commits one transaction, and says what changed.

mod attribution;
mod batch;
mod events;
mod items;
mod users;

pub(crate) use events::{feedback, observe};
pub use items::Edit;
pub(crate) use items::{delete_item, edit_items};
pub(crate) use users::{delete_user, put_friends, remove_friend};

use forage_store::{ImportReport, Store};

use crate::api::{Import, Result};
use crate::replica::Replica;

/// Stores files as `forage import` does, and takes them into memory.
pub(crate) fn import(replica: &Replica, files: &Import) -> Result<ImportReport> {
    let import =
        |store: &mut Store| store.import(&files.sources(), &files.options, |_, _| std::ops::ControlFlow::Continue(()));
    // On a connection of its own where there can be one, so that this engine's live writes need not wait for it.
    let report = match replica.storage.location() {
        Some(location) => import(&mut location.open()?)?,
        None => import(replica.writer().store_mut())?,
    };
    replica.take_in_imports().map(|_| report)
}
