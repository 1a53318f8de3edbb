//! Writing to the catalogue.

use std::collections::BTreeSet;

use forage_data::{Fields, Item};
use forage_store::ItemRecord;

use crate::api::{Result, usual_spelling};
use crate::catalog::edit::{check_size, overlay};
use crate::catalog::{Catalog, HIDDEN};
use crate::replica::Replica;
use crate::storage::Change;

/// What an item that is sent does to the fields that are stored.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Edit {
    /// They are all replaced, and an unknown item is added.
    Replace,
    /// Those given are changed or, if null, removed. An unknown item is refused.
    Patch,
}

/// Takes the edits one at a time and keeps each as text, since a batch of vectors is many times larger as JSON values.
pub(crate) fn edit_items(replica: &Replica, edits: impl Iterator<Item = Result<Item>>, edit: Edit) -> Result<()> {
    replica.commit(|tx| {
        let (mut stored, mut lost) = (Vec::new(), BTreeSet::new());
        for sent in edits {
            let sent = sent?;
            let catalog = &replica.catalog;
            let mut item = match (catalog.find(&sent.id), edit) {
                (Some(id), Edit::Replace) => Item { id: catalog.read().name(id), fields: Fields::new() },
                (None, Edit::Replace) => Item { id: usual_spelling(&sent.id), fields: Fields::new() },
                (_, Edit::Patch) => {
                    let id = catalog.require(&sent.id)?;
                    let fields = tx.fields(id)?;
                    Item { id: catalog.read().name(id), fields }
                }
            };
            overlay(&mut item.fields, sent)?;
            let record = ItemRecord::of(&item);
            check_size(&item, record.json.as_ref().map_or(0, String::len))?;
            lost.extend(lost_fields(catalog, &item));
            stored.push((tx.put_item_record(&record)?, record));
        }
        tx.keep_former_fields(lost)?;
        Ok(((), Change::Items(stored)))
    })
}

pub(crate) fn delete_item(replica: &Replica, id: &str) -> Result<()> {
    if replica.caught_up()?.catalog.find(id).is_none() {
        return Ok(());
    }
    let tombstone = Item { id: id.to_owned(), fields: Fields::from_iter([(HIDDEN.to_owned(), true.into())]) };
    edit_items(replica, [Ok(tombstone)].into_iter(), Edit::Replace)
}

/// The names of the fields that an item has now, and will not have once it is stored.
fn lost_fields(catalog: &Catalog, edited: &Item) -> Vec<String> {
    let items = catalog.read();
    let names = items.find(&edited.id).into_iter().flat_map(|id| items.entry(id).names());
    names.filter(|name| !edited.fields.contains_key(*name)).map(String::from).collect()
}
