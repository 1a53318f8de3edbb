//! Taking back events that should never have been sent.

use forage_store::Selection;

use crate::api::{Error, Forgotten, Result};
use crate::replica::Replica;
use crate::storage::{Change, Retraction};

/// Removes the events from the store. The caller then has memory counted afresh.
pub(crate) fn forget(replica: &Replica, selection: &Selection) -> Result<Forgotten> {
    check(selection)?;
    let mut writer = replica.writer();
    replica.flush_slates(&mut writer)?;
    writer.commit(|tx| {
        let forgotten = tx.forget(selection)?;
        Ok((Forgotten::from(&forgotten), Change::Retracted(Retraction::new(&forgotten))))
    })
}

pub(crate) fn preview_forget(replica: &Replica, selection: &Selection) -> Result<Forgotten> {
    check(selection)?;
    replica.caught_up()?.storage.read(|store| Ok(Forgotten::from(&store.select(selection)?)))
}

fn check(selection: &Selection) -> Result<()> {
    match *selection {
        _ if *selection == Selection::default() => {
            Err(Error::invalid("since", "or until, type, item, user or session must be given"))
        }
        Selection { since: Some(since), until: Some(until), .. } if since >= until => {
            Err(Error::invalid("until", "must be later than since"))
        }
        _ => Ok(()),
    }
}
